"""Days, time bins and drift, as the rating models' temporal terms see them."""

from typing import NamedTuple, Self

import numpy as np

from penchant.model.archive import Members, require
from penchant.model.present import usual_span
from penchant.tables.dates import MICROSECONDS_A_DAY

BINS = 30
FARTHEST_DAY = 2**27
DRIFT_EXPONENT = 0.4


def days_of(times: np.ndarray) -> np.ndarray:
    """Whole days since 1970, in UTC."""
    return times // MICROSECONDS_A_DAY


class Calendar(NamedTuple):
    """The first and last day of training. Other days count as the nearer of the two."""

    first: int
    last: int

    @classmethod
    def of(cls, times: np.ndarray) -> Self:
        return cls(*days_of(np.array(usual_span(times))).tolist())

    @classmethod
    def restore(cls, members: Members, name: str) -> Self:
        span = members.array(name, np.int64, (2,), low=-FARTHEST_DAY, high=FARTHEST_DAY)
        require(span[0] <= span[1], "its last day is before its first")
        return cls(*span.tolist())

    @property
    def length(self) -> int:
        return self.last - self.first + 1

    def bins(self, days: np.ndarray, count: int = BINS) -> np.ndarray:
        return (days.clip(*self) - self.first) * count // self.length

    def bin_middles(self) -> np.ndarray:
        """A day in each bin that has one."""
        ends = -(-np.arange(BINS + 1) * self.length // BINS)
        return self.first + (ends[:-1] + ends[1:] - 1) // 2

    def drift(self, days: np.ndarray, mean_days: np.ndarray) -> np.ndarray:
        """Measure how far each day is from its user's mean day: Koren's `dev_u(t)`."""
        gaps = days.clip(*self) - mean_days
        return (np.sign(gaps) * np.abs(gaps) ** DRIFT_EXPONENT).astype(np.float32)
