"""What is popular and what is trending, as columns of the items' rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from penchant.kernels.trend import HALF_LIVES, TRENDS
from penchant.model.archive import Members, require
from penchant.model.present import usual_span

_MARKS = 1024
_LEADERS = 50  # items that get a signal for how far they lead the rest
_TIME_RANGE = 2**62


@dataclass(eq=False)
class Clock:
    """Counts events. Those of a fit take its phase from 0 to 1; with no times it stands still."""

    marks: np.ndarray  # float64 [2, mark]: rising times of the fit's events, and their phases
    events: int
    users: int  # of the fit
    phase: float = 1.0
    counted_at: float = 1.0  # the phase from which the trends' counts look back
    present: int = 0  # the newest time that more than a stray event has reached
    latest: int = 0  # the time of the last event learned
    horizon: int = 0  # the length of the last tenth, which is how far ahead the weights hold

    @classmethod
    def of(cls, times: np.ndarray | None, users: int) -> Self:
        if times is None:
            return cls(np.zeros((2, 0)), 1, users)
        _, present = usual_span(times)
        ordered = np.sort(np.minimum(times, present))  # or new events would come before the strays
        marks = np.unique(ordered[np.linspace(0, len(times) - 1, _MARKS + 1).astype(np.int64)])
        phases = ordered.searchsorted(marks, side="right") / len(times)
        horizon = present - int(ordered[len(times) * 9 // 10 - 1])
        clock = np.array([marks, phases])
        return cls(
            clock, len(times), users, present=present, latest=present, horizon=max(horizon, 0)
        )

    @property
    def runs(self) -> bool:
        return self.marks.size > 0

    def phases_of(self, times: np.ndarray) -> np.ndarray:
        """Of times among the fit's."""
        if not self.runs:
            return np.zeros(len(times), np.float32)
        return np.interp(times, *self.marks).astype(np.float32)

    def tick(self, time: int) -> float:
        """Count one more event. Returns its phase, which is in the past if it comes late."""
        self.events += 1
        self.phase += min(1 / self.events, HALF_LIVES.min() / 16)
        self.present, self.latest = max(self.present, min(time, self.latest)), time
        late = len(self.marks[0]) > 1 and time < self.marks[0, -2]
        return float(np.interp(time, *self.marks)) if late else self.phase

    @property
    def is_due(self) -> bool:
        """Whether the counts should now be brought up to the present phase."""
        return bool(self.phase - self.counted_at > HALF_LIVES.min() / 2)

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            "clock.marks": self.marks,
            "clock.phases": np.array([self.phase, self.counted_at]),
            "clock.times": np.array([self.present, self.latest, self.horizon]),
            "clock.counts": np.array([self.events, self.users]),
        }

    @classmethod
    def restore(cls, members: Members) -> Self:
        marks = members.array("clock.marks", np.float64, (2, None))
        phases = members.array("clock.phases", np.float64, (2,), low=1, high=100).tolist()
        times = members.array("clock.times", np.int64, (3,), low=-_TIME_RANGE, high=_TIME_RANGE)
        events, users = members.array("clock.counts", np.int64, (2,), low=1).tolist()
        clock = cls(marks, events, users, *phases, *times.tolist())
        sound = ((marks[1] >= 0) & (marks[1] <= 1)).all() and not clock.is_due
        require(sound, "its clock is out of range")
        return clock


def levels_of(audience: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """[item, 1 + TRENDS]: the logarithms of each item's audience and of its decayed counts."""
    levels = np.empty((len(counts), 1 + TRENDS))
    levels[:, :1], levels[:, 1:] = audience, 10 * counts
    return np.log1p(np.maximum(levels, 0))


def thresholds_of(levels: np.ndarray) -> np.ndarray:
    """The level at which an item joins the leaders."""
    place = max(len(levels) - _LEADERS, 0)
    return np.partition(levels, place, axis=0)[place]
