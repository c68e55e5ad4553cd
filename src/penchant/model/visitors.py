"""Turning what a caller says about a visitor into pairs and attributes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from penchant.data.ids import id_list, key_of
from penchant.data.pairs import Pairs, decay_rate
from penchant.errors import DataError
from penchant.kernels.events import merge_events
from penchant.model.arguments import same_length, unknown_id
from penchant.model.ranking import NO_ROWS
from penchant.model.recipe import predicts_ratings, traits_of
from penchant.model.scorer import Attributes
from penchant.model.state import ModelState
from penchant.tables.numbers import checked_values


def visitor_events(state: ModelState, items: Any, values: Any) -> Pairs:
    """A visitor's events in the order given, without those of unknown items."""
    traits, rows = traits_of(state.scorer.recipe), state.items.rows(items)
    if values is None:
        if traits.predicts_ratings and not traits.uses_browsing and len(rows):
            raise DataError("This model predicts ratings. Give the visitor's ratings as values.")
        return unrated_events(state, rows[rows >= 0])
    values = state.meanings.likes(checked_values(values, "values"))
    same_length(rows, "items", values, "values")
    return Pairs(rows, values.astype(np.float64), np.ones(len(rows)))[rows >= 0]


def recent_rows(state: ModelState, recent: Any, falls_back: bool = True) -> np.ndarray:
    """The rows of the items in `recent=`, in order. Unknown ones are left out, or refused."""
    if recent is None:
        return NO_ROWS
    ids = id_list(recent, "recent")
    rows = state.items.rows(ids)
    if not falls_back and (rows < 0).any():
        raise unknown_id("item", ids[rows.argmin()])
    return rows[rows >= 0]


def unrated_events(state: ModelState, rows: np.ndarray) -> Pairs:
    """Each counts 1. To a rating model they are only seen, which SVD++ learns from."""
    weight = 0.0 if predicts_ratings(state.scorer.recipe) else 1.0
    return Pairs(rows, np.ones(len(rows)), np.full(len(rows), weight))


def with_events(state: ModelState, pairs: Pairs, events: Pairs, boost: float = 1.0) -> Pairs:
    """`pairs` after these events at the newest time, merged as they would be online."""
    recipe, newest = state.scorer.recipe, state.scorer.calibration.newest
    order = np.argsort(np.concatenate([pairs.items, events.items]), kind="stable")

    def column(old: Any, usual: float, new: Any, kind: type) -> np.ndarray:
        both: np.ndarray = np.empty(len(order), kind)
        both[: len(pairs)], both[len(pairs) :] = usual if old is None else old, new
        return both[order]

    now = newest if pairs.times is None else pairs.times.max(initial=newest)
    keys, times = (
        column(pairs.items, 0, events.items, np.int64),
        column(pairs.times, now, now, np.int64),
    )
    values = column(pairs.values, 0, events.values, np.float64)
    weights = column(pairs.weights, 1, events.weights, np.float64)
    boosts = column(pairs.boosts, 1, boost, np.float32)[np.diff(keys, append=-1) != 0]
    adds = not predicts_ratings(recipe) and state.meanings.like_above is None
    rate = decay_rate(recipe.half_life_days)
    size = merge_events(keys, values, weights, times, adds, rate)
    dated = None if pairs.times is None else times[:size]
    return Pairs(keys[:size].astype(np.int32), values[:size], weights[:size], dated, boosts)


def visitor_attributes(state: ModelState, attributes: object) -> Attributes:
    """A name that no user has is refused. A new value is not: visitors do bring those."""
    checked = {} if attributes is None else checked_attributes(attributes)
    if checked and not traits_of(state.scorer.recipe).uses_attributes:
        raise DataError(
            "This model does not use attributes. Leave them out, or fit "
            "BayesianMF or ExplicitSGD(attributes=True) on data with user attributes."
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
