"""Test events as pairs, lined up with the rows of the subject that they test."""

from dataclasses import dataclass, replace

import numpy as np

from penchant.data.log import EventLog
from penchant.data.meanings import Meanings
from penchant.data.pairs import merge_pairs
from penchant.kernels.arrays import read_only
from penchant.kernels.positions import mark_seen
from penchant.metrics.criteria import Criteria
from penchant.metrics.subjects import Subject
from penchant.parallel import Workers


@dataclass(frozen=True, eq=False)
class Targets:
    """The relevant pairs that a list should hold, sorted by user and item."""

    users: np.ndarray  # the ids of those who have such a pair
    owners: np.ndarray  # [pair]: a place in `users`
    items: np.ndarray  # [pair]: the subject's row, or -1 for a cold item
    values: np.ndarray  # [pair]
    exclude_seen: bool


@dataclass(frozen=True, eq=False)
class HeldOutRatings:
    """The pairs whose ratings are to be predicted."""

    users: np.ndarray  # [pair]: ids
    items: np.ndarray
    owners: np.ndarray  # [pair]: the user's row in the test part
    times: np.ndarray | None
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class HeldOut:
    targets: Targets
    user_rows: np.ndarray  # [target]: the user's row in the test part
    ratings: HeldOutRatings | None
    counts: dict[str, int]


def held_out(subject: Subject, test: EventLog, criteria: Criteria) -> HeldOut:
    """Merge the test events into pairs. They serve any subject trained on the same pairs."""
    with Workers(1) as workers:
        # Without decay, or a model's half-life would choose the pairs that it is tested on.
        merged = merge_pairs(test, adds=not subject.predicts_ratings, workers=workers)
    pairs, owners = merged.pairs, merged.user_rows()
    user_rows = subject.users.rows(test.users.values)[owners]
    item_rows = subject.items.rows(test.items.values)[pairs.items]
    values = pairs.values.astype(np.float64)

    repeated = seen_in_training(subject, user_rows, item_rows) & criteria.exclude_seen
    item_rows[~subject.warm_items()[item_rows]] = -1

    counted = np.ones(len(pairs), bool) if pairs.weights is None else pairs.weights > 0
    wanted = counted & ~repeated & criteria.is_relevant(values)
    chosen = np.flatnonzero(wanted)
    chosen = chosen[np.lexsort((item_rows[chosen], owners[chosen]))]
    users, places = np.unique(owners[chosen], return_inverse=True)
    targets = Targets(
        test.users.take(users), places, item_rows[chosen], values[chosen], criteria.exclude_seen
    )

    ratings, scored = None, wanted
    if subject.predicts_ratings and test.values is not None and counted.any():
        scored, rated = counted, pairs[counted]
        ratings = HeldOutRatings(
            test.users.take(owners[counted]),
            test.items.take(rated.items),
            owners[counted],
            rated.times,
            values[counted],
        )
    counts = {
        "users": len(users),
        "cold_users": len(np.unique(owners[scored & ~subject.warm(user_rows)])),
        "cold_items": len(np.unique(pairs.items[scored & (item_rows < 0)])),
        "repeats": int(repeated.sum()),
    }
    return HeldOut(targets, owners[chosen], ratings, counts)


def marks_seen(log: EventLog, trained: Meanings) -> np.ndarray:
    """Whether each event takes its item out of its user's lists, by the `trained` rule."""
    unseen = replace(log.meanings, seen_events=trained.seen_events).unseen(log.types)
    if unseen is None:
        return np.ones(len(log), bool)
    return ~unseen if log.weights is None else ~unseen | (log.weights == 0)


def marked_earlier(log: EventLog, order: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """For the events in this order, whether an earlier one of the same pair is among `marks`."""
    keys = log.user_rows[order] * np.int64(len(log.items)) + log.item_rows[order]
    pairs, first_marks = np.unique(keys, return_inverse=True)[1], np.full(len(keys), len(keys))
    np.minimum.at(first_marks, pairs[marks], np.flatnonzero(marks))
    return first_marks[pairs] < np.arange(len(keys))


def seen_in_training(subject: Subject, user_rows: np.ndarray, item_rows: np.ndarray) -> np.ndarray:
    starts, stops, seen = subject.history.seen(user_rows)
    found = np.empty(len(user_rows), bool)
    mark_seen(starts, stops, read_only(seen), item_rows, found)
    return found
