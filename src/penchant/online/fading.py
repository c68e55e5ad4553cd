"""Noticing a refit in which a half-life has faded what the model knew."""

import numpy as np

from penchant.errors import DataError
from penchant.model.collapse import collapse_warning
from penchant.model.recipe import predicts_ratings
from penchant.model.state import ModelState
from penchant.model.weighting import HARMLESS_AGE, decaying_times, endorsed
from penchant.tables.dates import MICROSECONDS_A_DAY

_SAMPLE = 2**13  # pairs
_QUIET = 0.25  # of the earlier traffic
_LEAST_KEPT = 0.75  # of the agreement. Refits after steady traffic keep over 0.8.
_CHANCE = 0.2  # an agreement below this has nothing to lose


def refuse_faded(before: ModelState, after: ModelState) -> None:
    """Raise if a pause in the events made the refitted model lose its users' tastes."""
    recipe = before.scorer.recipe
    then, now = (state.scorer.calibration.newest for state in (before, after))
    days = (now - then) / MICROSECONDS_A_DAY
    if recipe.half_life_days is None or days <= HARMLESS_AGE * recipe.half_life_days:
        return
    if not _paused(decaying_times(after.history.pairs, recipe), then, now):
        return
    old, new = _agreement(before), _agreement(after)
    if (old > _CHANCE and new < _LEAST_KEPT * old) or _collapsed(after) > _collapsed(before):
        raise DataError(
            "The refit was given up, and the model stays as it was. After a pause, the newest "
            f"events come {days:,.0f} days after those of the last fit, and half_life_days="
            f"{recipe.half_life_days:g} would fade most of what the model knows. Check the "
            "events' times. If they are right, go on without a refit until more have come, or "
            "fit afresh with a longer half-life."
        )


def _paused(times: np.ndarray, then: int, now: int) -> bool:
    """Whether half of the way from `then` to `now` was much quieter than the time before it."""
    half = (now - then) // 2
    earlier, *halves = (
        np.count_nonzero((start < times) & (times <= start + half))
        for start in (then - half, then, now - half)
    )
    return bool(min(halves) < _QUIET * earlier)


def _collapsed(state: ModelState) -> bool:
    scorer = state.scorer
    return collapse_warning(scorer.recipe, scorer.user_vectors, scorer.item_vectors) is not None


def _agreement(state: ModelState) -> float:
    """How well the factors match the users' own pairs: 1 for always, and 0 for chance.

    They should put a liked item above someone else's, or a rating on the right side of the mean.
    Every user counts the same, so that one with very many events cannot stand for the rest.
    """
    scorer, offsets, rng = state.scorer, state.history.offsets, np.random.default_rng(0)
    users = rng.choice(np.flatnonzero(np.diff(offsets)), _SAMPLE)
    pairs = state.history.pairs[rng.integers(offsets[users], offsets[users + 1])]
    factors = slice(scorer.recipe.factors)
    tastes = scorer.user_vectors[users, factors]
    items = scorer.item_vectors[pairs.items, factors]
    if predicts_ratings(scorer.recipe):
        units = scorer.calibration
        above_mean = units.centre - units.mean + units.scale * np.vecdot(tastes, items)
        margins = above_mean * (pairs.values - units.mean)
    else:
        margins = np.vecdot(tastes, items - np.roll(items, 1, axis=0))
    return float(np.sum(np.sign(margins)[endorsed(pairs, scorer.recipe)]) / _SAMPLE)
