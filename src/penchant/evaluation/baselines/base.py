"""What the baselines share."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np

from penchant.data.interactions import Interactions, log_of
from penchant.data.pairs import Pairs, key_counts, merge_pairs
from penchant.errors import DataError
from penchant.metrics.subjects import Subject
from penchant.model.ranking import NO_ROWS, PanelRanker, Seen, nothing_seen
from penchant.parallel import Workers, single_threaded_blas, spans

_CHUNK_ENTRIES = 2**18
_TILE_USERS = 128


class Baseline:
    """A simple rival to a model, for `pc.evaluate`."""

    __slots__ = ("_name", "_subject")

    def __init__(self, name: str, subject: Subject) -> None:
        self._name, self._subject = name, subject

    def __repr__(self) -> str:
        sizes = f"{len(self._subject.users):,} users, {len(self._subject.items):,} items"
        return f"<Baseline: {self._name}, {sizes}>"


class BaselineSubject(Subject):
    """A fitted baseline. It holds the training pairs, and gives cold users the popular items."""

    def __init__(self, data: Interactions, *, ratings: bool = False) -> None:
        log = log_of(data)
        if ratings and log.values is None:
            raise DataError(
                "This baseline predicts ratings, and the data has no value column. "
                "Name it with value= (--value), or use pc.baselines.popular."
            )
        if ratings and log.meanings.like_above is not None:
            raise DataError(
                "This baseline predicts ratings, and like_above (--like-above) has made them "
                "likes and dislikes. Leave it out, or use pc.baselines.popular."
            )
        self.meanings = log.meanings
        with Workers(1) as workers:
            self.history = merge_pairs(log, adds=not ratings, workers=workers)
        self.users, self.items, self.predicts_ratings = log.users, log.items, ratings
        pairs = self.history.pairs
        learned = np.ones(len(pairs), bool) if ratings else pairs.values > 0
        if pairs.weights is not None:
            learned &= pairs.weights > 0
        if not learned.any():
            raise DataError(
                "There is nothing to learn from: the data has no pair with a positive value and "
                "weight. Check those columns, or ignore values with value=False."
            )
        self.pairs, self.owners = pairs[learned], self.history.user_rows()[learned]
        self.warm_users = key_counts(self.owners, len(self.users)) > 0
        self.audience = key_counts(self.pairs.items, len(self.items)).astype(np.float32)
        self.fall_back_on(self.audience)

    def fall_back_on(self, scores: np.ndarray) -> None:
        """Set the float32 item scores that cold users get."""
        self.fallback, self._fallback_ranker = scores, PanelRanker(scores[:, None].copy(), 1)

    @abstractmethod
    def warm_top(self, user_rows: np.ndarray, n: int, seen: Seen) -> np.ndarray:
        """Item rows as [user, place]."""

    @abstractmethod
    def warm_scores(self, user_rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Scores as [user, item]."""

    def fallback_top(self, n: int, seen: Seen) -> np.ndarray:
        return self._fallback_ranker.top(np.ones((len(seen[0]), 1), np.float32), n, seen, NO_ROWS)[
            0
        ]

    def lists(
        self, users: np.ndarray, n: int, exclude_seen: bool, threads: int | None
    ) -> Iterator[np.ndarray]:
        n = min(n, len(self.items))

        def seen(rows: np.ndarray) -> Seen:
            return self.history.seen(rows) if exclude_seen else nothing_seen(len(rows))

        def top(rows: np.ndarray) -> np.ndarray:
            found, warm = np.empty((len(rows), n), np.int32), self.warm(rows)
            found[warm] = self.warm_top(rows[warm], n, seen(rows[warm]))
            found[~warm] = self.fallback_top(n, seen(rows[~warm]))
            return found

        with Workers(threads) as workers, single_threaded_blas():
            for chunk in spans(len(users), max(1, _CHUNK_ENTRIES // n)):
                rows = self.users.rows(users[slice(*chunk)])
                tiles = [rows[slice(*tile)] for tile in spans(len(rows), _TILE_USERS)]
                yield np.concatenate(workers.map(top, tiles))

    def scores(self, users: np.ndarray, items: np.ndarray, exclude_seen: bool = True) -> np.ndarray:
        rows = self.users.rows(users)
        table = np.ascontiguousarray(self.warm_scores(rows.clip(min=0), items), np.float32)
        table[~self.warm(rows)] = self.fallback[items]
        return table

    def visit_scores(
        self, user: np.ndarray, since: Pairs, now: int | None, exclude_seen: bool
    ) -> np.ndarray:
        """The scores as trained, unless the baseline has a way to take in new events."""
        return self.scores(user, np.arange(len(self.items)))[0]
