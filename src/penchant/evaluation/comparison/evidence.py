"""Who leads whom, and whether by more than chance, over one split or several windows of time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from penchant.data.ids import IdIndex, index_ids
from penchant.data.interactions import log_of
from penchant.evaluation.comparison.bootstrap import Bootstrap
from penchant.evaluation.comparison.results import Result
from penchant.evaluation.comparison.standings import Comparison
from penchant.evaluation.protocols import start_of
from penchant.metrics.names import LOWER_IS_BETTER
from penchant.metrics.outcomes import Tally

# Resampling fewer users than this gives intervals that are far too narrow.
LEAST_USERS = 30


@dataclass(frozen=True, eq=False)
class Window:
    """The scores of a comparison, without its models and events."""

    start: str  # empty unless the split is by time
    users: IdIndex
    tallies: dict[str, dict[str, Tally]]  # by the result's name, then by metric

    @classmethod
    def of(cls, comparison: Comparison) -> "Window":
        cut = comparison.cut
        tallies = {each.name: each.outcome.tallies for each in comparison.results}
        start = start_of(cut.test) if cut.kind in ("time", "replay") else ""
        return cls(start, log_of(cut.test).users, tallies)

    def score(self, result: Result, metric: str) -> float:
        tally = self.tallies[result.name].get(metric)
        return np.nan if tally is None else tally.mean()


class Lead(NamedTuple):
    """Two results on the same users. The interval is of how much better the first is."""

    first: float
    second: float
    low: float
    high: float
    users: int
    windows_won: int
    windows: int

    @property
    def is_clear(self) -> bool:
        """Resampling users cannot tell that a lead came from one unusual window."""
        is_steady = self.windows == 1 or self.windows_won > self.windows / 2
        return self.low > 0 and self.users >= LEAST_USERS and is_steady


class Evidence:
    """The windows are pooled. A user who is in several is resampled as one."""

    def __init__(self, latest: Comparison, earlier: Sequence[Window] = ()) -> None:
        self.latest, self.windows = latest, [Window.of(latest), *earlier]
        self._users = self.windows[0].users
        if earlier:
            self._users = index_ids(np.concatenate([e.users.values for e in self.windows]))[0]
        self._rows = [self._users.rows(each.users.values) for each in self.windows]
        self._bootstrap = Bootstrap(len(self._users), latest.seed)

    def score(self, result: Result, metric: str) -> float:
        return self._pooled(result, metric).mean()

    def ranked(self, metric: str) -> list[Result]:
        sign = 1 if metric in LOWER_IS_BETTER else -1
        return sorted(self.latest.ranked(metric), key=lambda each: sign * self.score(each, metric))

    def is_ahead(self, first: Result, second: Result, metric: str) -> bool:
        gap = self.score(first, metric) - self.score(second, metric)
        return gap < 0 if metric in LOWER_IS_BETTER else gap > 0

    def lead(self, first: Result, second: Result, metric: str) -> Lead:
        """Another system is judged on the users that it has a list for, so gaps flatter nobody.

        The best model is picked on these same events, so the interval allows for their number.
        """
        covered = np.ones(len(self._users), bool)
        for lists in filter(None, (first.contender.lists, second.contender.lists)):
            covered &= lists.users.rows(self._users.values) >= 0
        ours, theirs = (self._pooled(each, metric) for each in (first, second))
        ours, theirs = (t._replace(weights=t.weights * covered[t.users]) for t in (ours, theirs))
        sign = -1 if metric in LOWER_IS_BETTER else 1
        tries = len({each.contender for each in self.latest.ranked(metric) if each.model})
        low, high = sorted(sign * end for end in self._bootstrap.difference(ours, theirs, tries))
        gaps = [each.score(first, metric) - each.score(second, metric) for each in self.windows]
        users = len(np.unique(ours.users[ours.weights > 0]))
        won = sum(sign * gap > 0 for gap in gaps)
        return Lead(ours.mean(), theirs.mean(), low, high, users, won, len(gaps))

    def _pooled(self, result: Result, metric: str) -> Tally:
        parts = [
            (rows[tally.users], tally.amounts, tally.weights)
            for window, rows in zip(self.windows, self._rows, strict=True)
            if (tally := window.tallies[result.name].get(metric))
        ]
        users, amounts, weights = map(np.concatenate, zip(*parts, strict=True))
        return Tally(users, None, amounts, weights, result.outcome.tallies[metric].rooted)
