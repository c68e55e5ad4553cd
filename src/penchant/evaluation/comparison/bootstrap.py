"""Intervals from resampling the test users."""

import numpy as np

from penchant.metrics.outcomes import Tally

RESAMPLES = 1000
# Drawing random groups of users gives the same spread as drawing users, at a bounded cost.
_MOST_GROUPS = 4096

Interval = tuple[float, float]


class Bootstrap:
    """Every tally meets the same draws of users, so that differences are paired."""

    def __init__(self, users: int, seed: int) -> None:
        random, self._count = np.random.default_rng(seed), min(users, _MOST_GROUPS)
        self._groups = random.permutation(users) % self._count
        chances = np.full(self._count, 1 / self._count)
        self._draws = random.multinomial(self._count, chances, RESAMPLES).astype(np.float64)

    def interval(self, tally: Tally) -> Interval:
        return _middle(self._means(tally))

    def difference(self, first: Tally, second: Tally) -> Interval:
        return _middle(self._means(first) - self._means(second))

    def _means(self, tally: Tally) -> np.ndarray:
        amounts, weights = tally.totals(self._groups[tally.users], self._count)
        return tally.ratio(self._draws @ amounts, self._draws @ weights)


def _middle(values: np.ndarray) -> Interval:
    """The middle 95%, of the draws that held a scored user."""
    low, high = np.nanpercentile(values, [2.5, 97.5])
    return float(low), float(high)
