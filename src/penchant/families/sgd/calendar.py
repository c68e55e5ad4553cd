"""Days, time bins and drift, as the temporal terms of `ExplicitSGD` see them."""

from typing import NamedTuple

import numpy as np

from penchant.tables.dates import MICROSECONDS_A_DAY

BINS = 30
_DRIFT_EXPONENT = 0.4


def days_of(times: np.ndarray) -> np.ndarray:
    """Whole days since 1970, in UTC."""
    return times // MICROSECONDS_A_DAY


class Calendar(NamedTuple):
    """The first and last day of training. Other days count as the nearer of the two."""

    first: int
    last: int

    @property
    def length(self) -> int:
        return self.last - self.first + 1

    def bins(self, days: np.ndarray) -> np.ndarray:
        return (days.clip(*self) - self.first) * BINS // self.length

    def bin_middles(self) -> np.ndarray:
        """A day in each bin that has one."""
        ends = -(-np.arange(BINS + 1) * self.length // BINS)
        return self.first + (ends[:-1] + ends[1:] - 1) // 2

    def drift(self, days: np.ndarray, mean_days: np.ndarray) -> np.ndarray:
        """Measure how far each day is from its user's mean day: Koren's `dev_u(t)`."""
        gaps = days.clip(*self) - mean_days
        return (np.sign(gaps) * np.abs(gaps) ** _DRIFT_EXPONENT).astype(np.float32)
