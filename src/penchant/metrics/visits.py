"""Scoring within a visit: each event is ranked from all that its user did before it."""

from dataclasses import replace

import numpy as np

from penchant.data.log import EventLog
from penchant.data.pairs import Pairs
from penchant.errors import DataError
from penchant.kernels.neighbours import top_columns
from penchant.metrics.criteria import Criteria
from penchant.metrics.held_out import marked_earlier, marks_seen, seen_in_training
from penchant.metrics.outcomes import Outcome, Ranked, outcome_of
from penchant.metrics.percentiles import position_in, seen_cells
from penchant.metrics.subjects import Subject
from penchant.parallel import Workers, single_threaded_blas

MOST_EVENTS = 3000


def visit_outcome(
    subject: Subject, test: EventLog, criteria: Criteria, threads: int | None
) -> Outcome:
    """Any subject that was trained on the same pairs is tested on the same events."""
    visits = _Visits(subject, test, criteria)
    events, repeated = visits.events, visits.repeated & criteria.exclude_seen
    within = visits.following() & visits.weighed
    cases = np.flatnonzero(within & ~repeated & criteria.is_relevant(events.values))
    if not len(cases):
        raise DataError(
            f"No test event is relevant, new and within {criteria.visit_minutes:g} minutes of its "
            'user\'s event before, so there is nothing to rank. Use moment="next" (--moment next), '
            "or hold out more events."
        )
    cases = np.sort(np.random.default_rng(0).permutation(cases)[:MOST_EVENTS])
    items = events.items[cases]
    items[~subject.warm_items()[items]] = -1
    with Workers(threads) as workers, single_threaded_blas():
        standings = workers.map(lambda at: visits.standing(cases[at], items[at]), range(len(cases)))
    lists, ranks, places = zip(*standings, strict=True)

    users = visits.owners[cases]
    counts = {
        "users": len(np.unique(users)),
        "cold_users": len(np.unique(users[~subject.warm(visits.user_rows[users])])),
        "cold_items": len(np.unique(test.item_rows[visits.order[cases[items < 0]]])),
        "repeats": int(np.count_nonzero(within & repeated)),
        "events": len(cases),
    }
    lines, values = np.arange(len(cases)), events.values[cases]
    ranked = Ranked(users, items, lines, np.array(ranks), values, np.array(places))
    listed = np.bincount(np.concatenate(lists), minlength=len(subject.items))
    return outcome_of(ranked, None, criteria.k, listed, counts)


class _Visits:
    """The test events by user, each user's oldest first, with the subject's item rows."""

    def __init__(self, subject: Subject, test: EventLog, criteria: Criteria) -> None:
        self.subject, self.test, self.criteria = subject, test, criteria
        self.order = order = _by_user_and_time(test)
        self.owners, self.user_rows = test.user_rows[order], subject.users.rows(test.users.values)
        self.events = Pairs(
            subject.items.rows(test.items.values)[test.item_rows[order]],
            np.ones(len(test)) if test.values is None else test.values[order],
            times=None if test.times is None else test.times[order],
        )
        self.weighed = np.ones(len(test), bool) if test.weights is None else test.weights[order] > 0
        self._marks = marks_seen(test, subject.meanings)[order]
        self.repeated = seen_in_training(subject, self.user_rows[self.owners], self.events.items)
        self.repeated |= marked_earlier(test, order, self._marks)
        self._lessons = self.events
        if test.meanings.like_above is None:  # the subject keeps its own rule, as it does online
            self._lessons = replace(self.events, values=subject.meanings.likes(self.events.values))
        rates = subject.predicts_ratings or subject.meanings.like_above is not None
        lacks_ratings = rates and test.values is None
        self._teaches = self.weighed & (self.events.items >= 0) & (not lacks_ratings)

    def following(self) -> np.ndarray:
        """Whether each event follows another of its user closely. With no times, any will do."""
        history, rows, times = self.subject.history, self.user_rows, self.events.times
        starts, stops = history.offsets[rows], history.offsets[rows + 1]
        if times is None:
            return (np.diff(self.owners, prepend=-1) == 0) | (stops > starts)[self.owners]
        owners = self.owners.astype(np.int64)
        if history.pairs.times is not None:
            past_owners, past_times = seen_cells((starts, stops, history.pairs.times))
            owners, times = np.append(past_owners, owners), np.append(past_times, times)
        assert self.criteria.visit_minutes is not None
        order, close = np.lexsort((times, owners)), np.zeros(len(times), bool)
        soon = np.diff(times[order]) <= 60e6 * self.criteria.visit_minutes
        close[order[1:]] = soon & (np.diff(owners[order]) == 0)
        return close[len(close) - len(self.owners) :]

    def standing(self, event: int, item: int) -> tuple[np.ndarray, int, float]:
        """The user's list just before this event, and the item's rank and position."""
        subject, owner = self.subject, self.owners[event]
        earlier = slice(self.owners.searchsorted(owner), event)
        since, now = self._lessons[earlier], None
        if self.events.times is not None:
            now = int(self.events.times[event])
        user, exclude_seen = self.test.users.values[owner : owner + 1], self.criteria.exclude_seen
        scores = subject.visit_scores(user, since[self._teaches[earlier]], now, exclude_seen)
        scores[subject.hidden_rows] = np.nan
        if exclude_seen:
            past = subject.history.of(self.user_rows[owner])
            past = past if now is None or past.times is None else past[past.times <= now]
            scores[past.items if past.unseen is None else past.items[~past.unseen]] = np.nan
            scores[since.items[self._marks[earlier] & (since.items >= 0)]] = np.nan

        top = np.empty((1, min(self.criteria.k, len(scores))), np.int32)
        top_columns(scores[None], np.empty(top.size, np.float32), top)
        listed = top[top >= 0]
        if item < 0 or np.isnan(scores[item]):
            return listed, 0, 1.0
        hits = np.flatnonzero(listed == item)
        return listed, hits[0] + 1 if len(hits) else 0, position_in(scores, item)


def _by_user_and_time(log: EventLog) -> np.ndarray:
    """Events of one instant go by a hash, since files often sort them by item id."""
    if log.times is None:
        return log.user_rows.argsort(kind="stable")
    mixed = np.zeros(len(log), np.uint64)
    for column in (log.times, log.user_rows, log.item_rows, 0):
        mixed = (mixed + np.asarray(column).astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    ties = [column for column in (log.weights, log.values) if column is not None]
    return np.lexsort((*ties, mixed, log.times, log.user_rows))
