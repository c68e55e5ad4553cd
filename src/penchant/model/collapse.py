"""Noticing a fit whose penalty or half-life has outweighed its data."""

import numpy as np

from penchant.data.pairs import Pairs
from penchant.model.recipe import Recipe, predicts_ratings, traits_of
from penchant.model.weighting import decaying_times
from penchant.tables.dates import MICROSECONDS_A_DAY

_FAINT = 0.02  # a liked item's target is 1
_LONG_PAUSE = 5  # half-lives, which leave 3% of a weight
_SAMPLE = 2**16  # pairs


def collapse_warning(
    recipe: Recipe, user_vectors: np.ndarray, item_vectors: np.ndarray
) -> str | None:
    """What to tell the user if every score is close to 0, where lists turn to noise."""
    if predicts_ratings(recipe) or not traits_of(recipe).rests_on_factors:  # other terms predict
        return None
    for rows in (slice(256), slice(None)):  # a few rows are enough to clear a sound fit
        users, items = (
            np.einsum("ij,ij->i", table[rows], table[rows]).max() ** 0.5
            for table in (user_vectors, item_vectors)
        )
        if users * items >= _FAINT:
            return None
    remedy = "Lower regularization, or raise the weights"
    if recipe.half_life_days is not None:
        remedy = "Raise half_life_days, or lower regularization"
    return (
        "The model learned next to nothing: regularization outweighs the events, so every score "
        f"is close to 0 and the lists may be mostly noise. {remedy}."
    )


def pause_warning(recipe: Recipe, pairs: Pairs, present: int) -> str | None:
    """What to tell the user if most pairs have faded across a long stretch with no events."""
    times = decaying_times(pairs[:: len(pairs) // _SAMPLE + 1], recipe)
    if recipe.half_life_days is None or not len(times):
        return None
    later = np.sort(np.append(times.clip(max=present), present))[len(times) // 2 :]
    days = np.diff(later) / MICROSECONDS_A_DAY
    if days.max() <= _LONG_PAUSE * recipe.half_life_days:
        return None
    start, end = later[days.argmax() :][:2].astype("M8[us]").astype("M8[D]")
    return (
        f"The events pause from {start} to {end}, so half_life_days={recipe.half_life_days:g} "
        "leaves most of them next to no weight. Check the later times, or raise half_life_days."
    )
