"""Rules that only count: best sellers, what is trending, and what each user usually buys."""

import numpy as np

from penchant.data.interactions import Interactions, log_of
from penchant.data.pairs import Pairs, key_counts, offsets_of
from penchant.errors import DataError
from penchant.evaluation.baselines.base import Baseline, BaselineSubject
from penchant.metrics.percentiles import seen_cells
from penchant.model.ranking import Seen
from penchant.model.recent_likes import RecentLikes
from penchant.model.trending import DAYS, window_start

USUAL_DAYS = 7
TRENDING_NEEDS_TIMES = (
    "trending needs the time of each event, and the data has no time column. "
    "Name it with time= (--time), or use the baseline popular."
)


def popular(data: Interactions) -> Baseline:
    """Ranks items by their number of users, counting pairs whose values add up to more than 0."""
    return Baseline("popular", _SameForAll(data))


def trending(data: Interactions, *, days: float = USUAL_DAYS) -> Baseline:
    """Ranks items by the users who liked them in the `days` up to the newest event.

    It is the order of `Model.trending`: ties go to the item with more users in all. Cold users get
    this list too.
    """
    DAYS.checked("days", days)
    return Baseline("trending", Trending(data).looking_back(days))


def buy_again(data: Interactions) -> Baseline:
    """Ranks the user's own items by their number of events, and then the popular items.

    Score it with `exclude_seen=False`. Ties go to the item with more users.
    """
    return Baseline("buy_again", _BuyAgain(data))


class _SameForAll(BaselineSubject):
    def warm_top(self, user_rows: np.ndarray, n: int, seen: Seen) -> np.ndarray:
        return self.fallback_top(n, seen)

    def warm_scores(self, user_rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        return np.tile(self.fallback[items], (len(user_rows), 1))


class Trending(_SameForAll):
    def __init__(self, data: Interactions) -> None:
        super().__init__(data)
        times = log_of(data).times
        if times is None:
            raise DataError(TRENDING_NEEDS_TIMES)
        self._newest, liked = int(times.max()), np.ones(len(self.pairs), bool)
        self._likes = RecentLikes(self.pairs, liked, since=-(2**63))

    def looking_back(self, days: float) -> "Trending":
        start = window_start(self._likes, self._newest, days)
        counts = self._likes.counts(days, start, len(self.items))
        self.fall_back_on(_levels(counts << 32 | self.audience.astype(np.int64)))
        return self


class _BuyAgain(BaselineSubject):
    """A score is the user's number of events, plus less than 1 for the item's popularity."""

    def __init__(self, data: Interactions) -> None:
        super().__init__(data)
        log, size = log_of(data), np.int64(len(self.items))
        liked = np.ones(len(log), bool)
        for column in (log.values, log.weights):
            liked &= True if column is None else column > 0
        keys, counts = np.unique((log.user_rows * size + log.item_rows)[liked], return_counts=True)
        counts = counts[keys.searchsorted(self.owners * size + self.pairs.items)]
        levels = _levels(self.audience)
        self.fall_back_on(levels / (2 * levels.max() + 1))

        best_first = np.lexsort((-levels[self.pairs.items], -counts, self.owners))
        self._favourites, self._counts = self.pairs.items[best_first], counts[best_first]
        self._offsets = offsets_of(key_counts(self.owners, len(self.users)))

    def warm_top(self, user_rows: np.ndarray, n: int, seen: Seen) -> np.ndarray:
        lists, (starts, stops, seen_items) = self.fallback_top(n, seen), seen
        for line, row in enumerate(user_rows):
            own = self._favourites[self._offsets[row] : self._offsets[row + 1]]
            own = own[~np.isin(own, seen_items[starts[line] : stops[line]])][:n]
            lists[line] = np.concatenate([own, lists[line][~np.isin(lists[line], own)]])[:n]
        return lists

    def warm_scores(self, user_rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        table = np.tile(self.fallback[items], (len(user_rows), 1))
        bounds = self._offsets[user_rows], self._offsets[user_rows + 1]
        lines, own = seen_cells((*bounds, self._favourites))
        columns = np.full(len(self.items), -1)
        columns[items] = np.arange(len(items))
        asked = columns[own] >= 0
        table[lines[asked], columns[own[asked]]] += seen_cells((*bounds, self._counts))[1][asked]
        return table

    def visit_scores(
        self, user: np.ndarray, since: Pairs, now: int | None, exclude_seen: bool
    ) -> np.ndarray:
        bought = np.bincount(since.items[since.values > 0], minlength=len(self.items))
        return super().visit_scores(user, since, now, exclude_seen) + bought.astype(np.float32)


def _levels(counts: np.ndarray) -> np.ndarray:
    """Small float32 scores in the order of `counts`, which float32 might not tell apart."""
    return np.unique(counts, return_inverse=True)[1].astype(np.float32)
