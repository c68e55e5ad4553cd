"""Replayed events, scored alike for a model that learns them and for others that do not."""

from bisect import bisect_left
from collections import defaultdict

import numpy as np

from penchant.data.interactions import Interactions, log_of
from penchant.evaluation.baselines.base import Baseline
from penchant.evaluation.replay import replay_ranks
from penchant.metrics.criteria import Criteria
from penchant.metrics.held_out import Targets, marked_earlier, marks_seen
from penchant.metrics.lists import find_hits
from penchant.metrics.outcomes import Outcome, Ranked, Rated, outcome_of
from penchant.metrics.subjects import Subject
from penchant.model.frozen import Model
from penchant.progress import progress_bar

_PROGRESS_STEPS = 50


class ReplayComparison:
    """Arrays here, and the tallies that come of them, are in order of time."""

    def __init__(self, train: Interactions, events: Interactions, criteria: Criteria) -> None:
        known, log = log_of(train), log_of(events)
        assert log.times is not None
        self.events, self.log, self.criteria = events, log, criteria
        self.order = log.times.argsort(kind="stable")
        self.users = log.user_rows[self.order]
        item_rows = known.items.rows(log.items.values)
        self.items = item_rows[log.item_rows[self.order]]
        self._catalogue = len(known.items) + int(np.count_nonzero(item_rows < 0))

        pairs = self.users.astype(np.int64) * len(log.items) + log.item_rows[self.order]
        _, self._firsts, self._pairs = np.unique(pairs, return_index=True, return_inverse=True)
        self._known_users = known.users.rows(log.users.values)[self.users]
        size = np.int64(len(known.items))
        trained = (known.user_rows * size + known.item_rows)[marks_seen(known, known.meanings)]
        in_training = np.isin(self._known_users * size + self.items, trained) & (self.items >= 0)
        self._marks = marks_seen(log, known.meanings)[self.order]
        self._seen = in_training | marked_earlier(log, self.order, self._marks)

        ones = np.ones(len(log))
        self._values = ones if log.values is None else log.values[self.order]
        self._weighed = (ones if log.weights is None else log.weights[self.order]) > 0
        self._repeated = self._seen & self._weighed & criteria.exclude_seen
        relevant = criteria.is_relevant(self._values)
        self.counted = self._weighed & relevant & ~self._repeated

    def learning(self, model: Model | Baseline, progress: bool | None) -> Outcome:
        with progress_bar("Replaying", _PROGRESS_STEPS, progress) as advance:

            def show(events: int) -> None:
                advance(f"{events:,} events", done=_PROGRESS_STEPS * events // len(self.log))

            replayed = replay_ranks(model, self.events, self.criteria, on_progress=show)
        ranks, errors = replayed.ranks[self.order], replayed.errors[self.order]
        return self._outcome(ranks, errors, replayed.listed)

    def frozen(self, subject: Subject, threads: int | None) -> Outcome:
        """The scores never change, but with `exclude_seen` a user's events leave the list."""
        # Unlike `self.items`, with those that the subject has from a catalogue.
        items = subject.items.rows(self.log.items.values)[self.log.item_rows[self.order]]
        ranks = self._first_ranks(subject, items, threads)[self._pairs]
        if self.criteria.exclude_seen:
            ranks = _moved_up(self.users, ranks * ~self._seen, self._marks)
        ranks[(ranks > self.criteria.k) | ~subject.warm_items()[items]] = 0

        errors, log = np.full(len(ranks), np.nan), self.log
        if subject.predicts_ratings and log.times is not None:
            ids = log.users.take(self.users), log.items.take(log.item_rows[self.order])
            predicted = subject.ratings(*ids, log.times[self.order])
            errors[self._weighed] = (predicted - self._values)[self._weighed]

        listed = np.zeros(max(self._catalogue, len(subject.items)), np.int64)
        users, events = np.unique(self.users[self.counted], return_counts=True)
        lists = subject.lists(
            log.users.take(users), self.criteria.k, self.criteria.exclude_seen, threads
        )
        for rows in lists if len(users) else ():
            lines, places = np.nonzero(rows >= 0)
            np.add.at(listed, rows[lines, places], events[lines])
            events = events[len(rows) :]
        return self._outcome(ranks, errors, listed)

    def _first_ranks(self, subject: Subject, items: np.ndarray, threads: int | None) -> np.ndarray:
        """Each distinct pair's rank before any event, as deep as it could rise from."""
        users, items = self.users[self._firsts], items[self._firsts]
        # Users with many events need long lists, which the others are spared.
        depths = 4 ** np.ceil(np.log2(np.bincount(users)) / 2)[users] * self.criteria.exclude_seen
        ranks = np.zeros(len(users), np.int64)
        for depth in np.unique(depths):
            chosen = np.flatnonzero((depths == depth) & (items >= 0))
            chosen = chosen[np.lexsort((items[chosen], users[chosen]))]
            distinct, owners = np.unique(users[chosen], return_inverse=True)
            ids, values = self.log.users.take(distinct), np.ones(len(chosen))
            targets = Targets(ids, owners, items[chosen], values, self.criteria.exclude_seen)
            ranks[chosen] = find_hits(subject, targets, self.criteria.k + int(depth), threads).ranks
        return ranks

    def _outcome(self, ranks: np.ndarray, errors: np.ndarray, listed: np.ndarray) -> Outcome:
        counted, rated = self.counted, ~np.isnan(errors)
        users, items = self.users[counted], self.items[counted]
        ranked = Ranked(users, items, np.arange(len(users)), ranks[counted], self._values[counted])
        wrong_by = Rated(self.users[rated], self.items[rated], errors[rated])
        new_items = self.log.item_rows[self.order][counted & (self.items < 0)]
        counts = {
            "users": len(np.unique(users)),
            "cold_users": len(np.unique(self.users[counted & (self._known_users < 0)])),
            "cold_items": len(np.unique(new_items)),
            "repeats": int(self._repeated.sum()),
            "events": len(users),
        }
        return outcome_of(ranked, wrong_by, self.criteria.k, listed, counts)


def _moved_up(users: np.ndarray, ranks: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """Each rank, less the better-ranked items that the same user's earlier events marked seen."""
    moved = np.zeros_like(ranks)
    gone: dict[int, list[int]] = defaultdict(list)
    for event in np.flatnonzero(ranks).tolist():
        earlier, rank = gone[int(users[event])], int(ranks[event])
        ahead = bisect_left(earlier, rank)
        if marks[event]:
            earlier.insert(ahead, rank)
        moved[event] = rank - ahead
    return moved
