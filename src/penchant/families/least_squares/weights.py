"""The weights of missing cells, the rows' penalties, and the settings left to the data."""

from dataclasses import replace
from typing import TypeGuard

import numpy as np

from penchant.data.pairs import Pairs, key_counts
from penchant.errors import DataError
from penchant.families.least_squares.recipes import EALS, Implicit, LeastSquares
from penchant.kernels.problems import constant
from penchant.model.recipe import predicts_ratings


def weighs_by_popularity(recipe: LeastSquares) -> TypeGuard[EALS]:
    """Whether each item has a missing weight of its own."""
    return isinstance(recipe, EALS)


def needs_typical_value(recipe: LeastSquares) -> bool:
    return isinstance(recipe, Implicit) and recipe.confidence == "log" and recipe.epsilon is None


def resolved(recipe: LeastSquares, *, items: int, typical: float | None) -> LeastSquares:
    """The recipe with the settings that were left to the data filled in."""
    filled: dict[str, float] = {}
    if typical is not None and needs_typical_value(recipe):
        filled["epsilon"] = min(max(typical / 10, 1e-12), 1e12)
    if weighs_by_popularity(recipe) and recipe.missing_weight is None:
        filled["missing_weight"] = min(512.0, 0.15 * items)
    return replace(recipe, **filled)  # type: ignore[arg-type]


def resolved_for(recipe: LeastSquares, pairs: Pairs, items: int) -> LeastSquares:
    """Fill in the settings that were left to the data, from pairs that are all at hand."""
    typical = _typical_value(pairs) if needs_typical_value(recipe) else None
    if weighs_by_popularity(recipe) and recipe.missing_weight is None:
        items = int(np.count_nonzero(key_counts(pairs.items, items)))  # a catalogue may add more
    return resolved(recipe, items=items, typical=typical)


def _typical_value(pairs: Pairs) -> float:
    """The median size of the values that are not zero."""
    sizes = np.abs(pairs.values)
    sizes.sort()  # quicker than a partition where, as with counts, most are equal
    zeros = sizes.searchsorted(sizes.dtype.type(0), side="right")
    return float(sizes[(zeros + len(sizes) - 1) // 2])


def popularity_powers(recipe: EALS, frequencies: np.ndarray) -> np.ndarray:
    return frequencies.astype(np.float64) ** recipe.popularity_exponent


def missing_weights(
    recipe: LeastSquares, frequencies: np.ndarray, sharing: np.ndarray | bool = True
) -> np.ndarray:
    """The weight of each item's missing cells, given its users or its exposure; or a constant."""
    if not weighs_by_popularity(recipe):
        return constant(0 if predicts_ratings(recipe) else 1)
    powers = popularity_powers(recipe, frequencies) * sharing
    if not powers.any():
        raise DataError("Every item's exposure is 0. Give at least one item a positive exposure.")
    return (recipe.missing_weight * powers / powers.sum()).astype(np.float32)


def row_penalties(recipe: LeastSquares, counts: np.ndarray | int) -> np.ndarray:
    """The penalty of rows with these numbers of observed pairs."""
    growth = np.maximum(counts, 1) ** recipe.regularization_exponent
    return (recipe.regularization * growth).astype(np.float32)
