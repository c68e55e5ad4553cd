"""Intervals from resampling the test users."""

import numpy as np

from penchant.metrics.outcomes import Tally

RESAMPLES = 1000
# Drawing random groups of users gives the same spread as drawing users, at a bounded cost.
_MOST_GROUPS = 4096
_TAIL = 2.5  # percent on either side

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

    def difference(self, first: Tally, second: Tally, tries: int = 1) -> Interval:
        """Wide enough to hold for the luckiest of `tries` differences, by Bonferroni's rule."""
        return _middle(self._means(first) - self._means(second), _TAIL / tries)

    def _means(self, tally: Tally) -> np.ndarray:
        amounts, weights = tally.totals(self._groups[tally.users], self._count)
        return tally.ratio(self._draws @ amounts, self._draws @ weights)


def _middle(values: np.ndarray, tail: float = _TAIL) -> Interval:
    """Of the draws that held a scored user."""
    low, high = np.nanpercentile(values, [tail, 100 - tail])
    return float(low), float(high)
