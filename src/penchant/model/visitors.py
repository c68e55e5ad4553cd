"""Turning what a caller says about a visitor into pairs and attributes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from penchant.data.ids import id_list, key_of
from penchant.data.pairs import Pairs
from penchant.errors import DataError
from penchant.kernels.events import merge_events
from penchant.model.arguments import same_length
from penchant.model.recipe import predicts_ratings, traits_of
from penchant.model.scorer import Attributes
from penchant.model.state import ModelState
from penchant.tables.numbers import checked_values


def visitor_pairs(state: ModelState, items: Any, values: Any) -> Pairs:
    """Repeats merge as they do in training, and unknown items are left out."""
    recipe = state.scorer.recipe
    rows = state.items.rows(id_list(items, "items"))
    weights = np.ones(len(rows))
    if values is not None:
        values = checked_values(values, "values")
        same_length(rows, "items", values, "values")
    else:
        values = np.ones(len(rows))
        if predicts_ratings(recipe) and len(rows):
            if not traits_of(recipe).uses_browsing:
                raise DataError(
                    "This model predicts ratings. Give the visitor's ratings as values."
                )
            weights[:] = 0  # SVD++ learns from the items alone

    order = np.argsort(rows, kind="stable")[np.count_nonzero(rows < 0) :]
    keys, values, weights = rows[order].astype(np.int64), values[order], weights[order]
    times = np.zeros(len(keys), np.int64)
    size = merge_events(keys, values, weights, times, not predicts_ratings(recipe), 0.0)
    return Pairs(keys[:size].astype(np.int32), values[:size], weights[:size])


def visitor_attributes(state: ModelState, attributes: object) -> Attributes:
    """A name that no user has is refused. A new value is not: visitors do bring those."""
    checked = {} if attributes is None else checked_attributes(attributes)
    if checked and not traits_of(state.scorer.recipe).uses_attributes:
        raise DataError(
            "This model does not use attributes. Leave them out, or fit "
            "ExplicitSGD(attributes=True) on data with user attributes."
        )
    described = state.attributes.values()
    for name in checked:
        if not any(name in each for each in described):
            names = sorted({known for each in described for known in each})
            raise DataError(
                f"This model has no attribute {name!r:.80}. "
                f"It has {', '.join(map(repr, names)) or 'none':.400}."
            )
    return checked


def checked_attributes(attributes: object) -> Attributes:
    """Values as text, the way a side table holds them. None and "" mean no value."""
    if not isinstance(attributes, Mapping):
        raise DataError(
            f'attributes must map names to values, as in {{"age": 25}}; got {attributes!r:.80}.'
        )
    return {
        _as_text(name): _as_text(value)
        for name, value in attributes.items()
        if not _is_empty(value)
    }


def _is_empty(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float | np.floating) and bool(np.isnan(value)))


def _as_text(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    try:
        return str(key_of(value.strip() if isinstance(value, str) else value))
    except DataError:
        raise DataError(
            f"{value!r:.80} cannot name an attribute or be its value. Use short text or a number."
        ) from None
