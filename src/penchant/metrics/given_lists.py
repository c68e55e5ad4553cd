"""Scoring another system's lists by the rules that a model is scored by."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from penchant.data.ids import IdIndex
from penchant.data.log import EventLog
from penchant.data.pairs import key_counts, merge_pairs, offsets_of
from penchant.data.ranked_lists import RankedLists
from penchant.errors import DataError
from penchant.metrics.criteria import Criteria
from penchant.metrics.held_out import held_out, seen_in_training
from penchant.metrics.outcomes import Outcome, held_out_outcome
from penchant.metrics.subjects import Subject
from penchant.parallel import Workers, spans
from penchant.tables.cells import quoted

_CHUNK_ENTRIES = 2**20


def lists_outcome(
    lists: RankedLists, train: EventLog | None, test: EventLog, criteria: Criteria
) -> Outcome:
    """With no `train`, nothing counts as seen. A user with no list is cold, and finds nothing."""
    if train is None:
        criteria = replace(criteria, exclude_seen=False)
    _check_ids(lists, train, test)
    subject = _Given(lists, test if train is None else train, criteria.exclude_seen)
    pairs = held_out(subject, test, criteria)
    outcome = held_out_outcome(subject, pairs, criteria.k, None, lists_only=True)

    rows = lists.users.rows(pairs.targets.users)
    if len(rows) and (rows < 0).all():
        raise DataError(
            f"{lists.name} has a list for none of the {len(rows):,} users who have a relevant, new "
            "item in the test. Export the lists of all users."
        )
    outcome.counts["cold_users"] = int(np.count_nonzero(rows < 0))
    short = np.count_nonzero(subject.lengths[rows[rows >= 0]] < criteria.k)
    if short:
        unseen = " that their user has not seen" * criteria.exclude_seen
        warnings.warn(
            f"{short:,} of the {np.count_nonzero(rows >= 0):,} lists that were scored have fewer "
            f"than {criteria.k:,} items{unseen}. For a fair test, give longer lists or a lower k.",
            stacklevel=3,
        )
    return outcome


def _check_ids(lists: RankedLists, train: EventLog | None, test: EventLog) -> None:
    """Ids from another namespace would score 0, as if the system were useless."""
    if (test.users.rows(lists.users.values) < 0).all():
        raise DataError(
            f"{lists.name} has a list for none of the test's users. Its first user is"
            f"{quoted(lists.users.values[0])}, and the test's is{quoted(test.users.values[0])}. "
            "Use the events' ids."
        )
    logs = [test] if train is None else [train, test]
    if all((log.items.rows(lists.items.values) < 0).all() for log in logs):
        message = (
            f"{lists.name} lists none of the events' items. Its first item is"
            f"{quoted(lists.items.values[0])}, and theirs is{quoted(test.items.values[0])}. "
            "Use the events' ids."
        )
        if train is not None:
            raise DataError(message)
        warnings.warn(message, stacklevel=4)  # a small test may really share no item with them


class _Given(Subject):
    """Its items are those of the events, and then the others that are listed."""

    def __init__(self, lists: RankedLists, log: EventLog, exclude_seen: bool) -> None:
        rows = log.items.rows(lists.items.values)
        new = lists.items.values[rows < 0]
        rows[rows < 0] = len(log.items) + np.arange(len(new))
        self.users, self.items = log.users, IdIndex(np.concatenate([log.items.values, new]))
        with Workers(1) as workers:
            self.history = merge_pairs(log, adds=True, workers=workers)
        self.warm_users = np.ones(len(self.users), bool)
        self.audience = np.ones(len(self.items), np.float32)  # it may know what training lacks

        owners, items = lists.user_rows, rows[lists.item_rows]
        if exclude_seen:
            seen = seen_in_training(self, log.users.rows(lists.users.values)[owners], items)
            owners, items = owners[~seen], items[~seen]
        self.lengths = np.append(key_counts(owners, len(lists.users)), 0)  # row -1 has no list
        self._owners, self._starts = lists.users, offsets_of(self.lengths)[:-1]
        self._listed = np.append(items, np.int32(-1))

    def lists(
        self, users: np.ndarray, n: int, exclude_seen: bool, threads: int | None
    ) -> Iterator[np.ndarray]:
        rows = self._owners.rows(users)
        places = np.arange(max(min(n, self.lengths.max()), 1))
        for chunk in spans(len(rows), max(1, _CHUNK_ENTRIES // len(places))):
            some = rows[slice(*chunk), None]
            yield self._listed[
                np.where(places < self.lengths[some], self._starts[some] + places, -1)
            ]
