"""The few numbers about all pairs that weighing any one of them needs."""

from functools import partial
from operator import add
from typing import NamedTuple

import numpy as np

from penchant.model.present import latest_times
from penchant.model.recipe import Recipe, predicts_ratings
from penchant.model.weighting import (
    Calibration,
    age_origin,
    decaying_times,
    endorsed,
    rating_calibration,
    rating_moments,
    rule_of,
)
from penchant.spark.events import UserPairs
from penchant.spark.shards import Shards

_DIGIT_BITS = 16


class Census(NamedTuple):
    users: int
    most_users: int  # in one block
    pairs: int
    endorsed: int
    newest: int | None
    fault: str | None


def census(pairs: Shards, recipe: Recipe) -> Census:
    return pairs.reduce(partial(_count, recipe), _add_counts)


def _count(recipe: Recipe, block: UserPairs) -> Census:
    pairs, users = block.history.pairs, len(block.users)
    liked = int(np.count_nonzero(endorsed(pairs, recipe)))
    return Census(users, users, len(pairs), liked, block.newest, block.fault)


def _add_counts(a: Census, b: Census) -> Census:
    return Census(
        a.users + b.users,
        max(a.most_users, b.most_users),
        a.pairs + b.pairs,
        a.endorsed + b.endorsed,
        max((each for each in (a.newest, b.newest) if each is not None), default=None),
        a.fault or b.fault,
    )


def _latest(recipe: Recipe, block: UserPairs) -> tuple[np.ndarray, int]:
    times = decaying_times(block.history.pairs, recipe)
    return latest_times(times), len(times)


def _pool_latest(a: tuple[np.ndarray, int], b: tuple[np.ndarray, int]) -> tuple[np.ndarray, int]:
    return latest_times(np.concatenate([a[0], b[0]])), a[1] + b[1]


def calibrate(pairs: Shards, recipe: Recipe, newest: int | None) -> Calibration:
    if recipe.half_life_days is not None:
        latest, count = pairs.reduce(partial(_latest, recipe), _pool_latest)
        newest = age_origin(recipe, latest, count, newest)
    plain = Calibration(newest=newest or 0)
    if not predicts_ratings(recipe):
        return plain
    rule = rule_of(recipe, plain)
    moments = pairs.reduce(lambda block: [rating_moments(block.history.pairs, rule)], add)
    return rating_calibration(recipe, plain.newest, moments)


class _Bins(NamedTuple):
    """Sizes that share their leading bits: how many, and the least and most as bit patterns."""

    counts: np.ndarray
    least: np.ndarray
    most: np.ndarray


def typical_value(pairs: Shards) -> float:
    """The exact median size of the values that are not zero, in at most four passes.

    Positive floats sort as their bits do, so each pass settles 16 more bits of the median.
    """
    least, most, rank, shift = 1, 2**63 - 1, None, 64
    while least != most:
        shift -= _DIGIT_BITS
        bins = pairs.reduce(partial(_bins, least, most, shift), partial(_add_bins, shift))
        ends = np.cumsum(bins.counts)
        rank = (ends[-1] - 1) // 2 if rank is None else rank
        at = ends.searchsorted(rank, side="right")
        rank -= ends[at] - bins.counts[at]
        least, most = int(bins.least[at]), int(bins.most[at])
    return float(np.int64(least).view(np.float64))


def _bins(least: int, most: int, shift: int, block: UserPairs) -> _Bins:
    bits = np.abs(block.history.pairs.values, dtype=np.float64).view(np.int64)
    bits, counts = np.unique(bits[(least <= bits) & (bits <= most)], return_counts=True)
    return _add_bins(shift, _Bins(counts, bits, bits))


def _add_bins(shift: int, *parts: _Bins) -> _Bins:
    counts, least, most = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(least, kind="stable")
    starts = np.flatnonzero(np.diff(least[order] >> shift, prepend=-1))
    return _Bins(
        np.add.reduceat(counts[order], starts),
        least[order][starts],
        np.maximum.reduceat(most[order], starts),
    )
