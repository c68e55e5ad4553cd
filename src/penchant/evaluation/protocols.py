"""Choosing a split that suits the data, and saying which it was."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from penchant.data.interactions import Interactions, log_of
from penchant.data.log import EventLog
from penchant.errors import DataError
from penchant.evaluation import split

# What a split by time needs of the newest events:
_LEAST_KNOWN = 0.8  # the share that come from returning users
_LEAST_RETURNING = 0.25  # the share of all users who return,
_ENOUGH_RETURNING = 1000  # or else their number


@dataclass(frozen=True, eq=False)
class Cut:
    """Events split into a training part and a test part, with words that say how."""

    kind: str
    train: Interactions
    test: Interactions
    held_out: str  # what the test part is, as in "each user's last event"
    reason: str  # why this kind was chosen, if nobody named it
    caution: str = ""  # how the test part shows through in training, if it does


def cut(
    data: Interactions,
    kind: str | None = None,
    *,
    share: float | None = None,
    at: str | None = None,
    seed: int = 0,
    ratings: bool = False,
    visits: bool = False,
) -> Cut:
    """Split the events as `kind` says, or else to suit them and the test.

    `ratings` says that the test predicts ratings, and `visits` that it ranks within visits.
    """
    reason = caution = ""
    if kind is None:
        kind, reason = _suitable(data, ratings, visits)
    if kind == "last":
        train, test = split.last(data)
        held_out = "each user's last event"
        held_out += ", in the order of the rows" if log_of(data).times is None else ""
        if not len(test):
            raise DataError(
                "No user has two events, so there is no last event to predict from earlier ones. "
                "Check the user column, or use more data."
            )
        if (share_tied := _share_tied(log_of(train), log_of(test))) > 0.5:
            caution = (
                f"{share_tied:.0%} of the held-out events have the same time as a training event "
                "of their user, as in one basket. The scores show how well a basket is completed, "
                "not how well the next one is predicted. For that, split by time."
            )
    elif kind in ("time", "replay"):
        train, test = split.by_time(data, 0.1 if share is None else share, at=at)
        held_out = f"the newest {len(test) / len(data):.0%} of the events, from {start_of(test)}"
        if (history := log_of(data).browsing) is not None and history.times is None:
            caution = (
                "The history log has no times, so all of it is trained on. If it runs past the "
                "cut, the models that use it have seen the future. Give it a time column."
            )
    else:
        assert kind == "random"
        share = 0.2 if share is None else share
        train, test = split.random(data, share, seed)
        held_out = f"a random {100 * share:.3g}% of the pairs"
    return Cut(kind, train, test, held_out, reason, caution)


def room_for(latest: Cut) -> int:
    """The most windows, if the oldest is to train on no fewer events than it tests on."""
    return max(len(latest.train) // len(latest.test), 1)


def check_room(latest: Cut, windows: int) -> None:
    size = len(latest.test)
    if windows > (room := room_for(latest)):
        raise DataError(
            f"The data has room for {room:,} of the {windows:,} windows of about {size:,} events. "
            "Lower --windows, or hold out less."
        )


def earlier_cuts(latest: Cut, count: int) -> Iterator[Cut]:
    """Cuts by time, newest first. Each tests on about as many events, just before the last's."""
    parts, size = latest, len(latest.test)
    for _ in range(count):
        end = start_of(parts.test)
        # Events that share a time stay together, so less may be left than was counted on.
        parts = cut(parts.train, latest.kind, share=min(size / len(parts.train), 0.5))
        yield replace(parts, held_out=f"the events from {start_of(parts.test)} until {end}")


def start_of(events: Interactions) -> str:
    return split.time_text(int(cast(np.ndarray, log_of(events).times).min()))


def _share_tied(train: EventLog, last: EventLog) -> float:
    """The share of last events that are no later than their user's newest training event."""
    if train.times is None or last.times is None:
        return 0.0
    newest = np.full(len(train.users), train.times.min())
    np.maximum.at(newest, train.user_rows, train.times)
    return float(np.mean(last.times == newest[train.users.rows(last.users.values)[last.user_rows]]))


def _suitable(data: Interactions, ratings: bool, visits: bool) -> tuple[str, str]:
    """A split by time leaks nothing from the future, but says little if few users come back."""
    log = log_of(data)
    if log.times is None or not len(log) or log.times.min() == log.times.max():
        return "last" if visits else "random", "the data has no order in time"
    if visits:  # a visitor need not have come before
        return "time", "events are ranked within their visits"
    old = log.times < np.quantile(log.times, 0.9, method="higher")
    known = np.zeros(len(log.users), bool)
    known[log.user_rows[old]] = True
    newest = log.user_rows[~old]
    returning = len(np.unique(newest[known[newest]]))
    enough = min(_LEAST_RETURNING * len(log.users), _ENOUGH_RETURNING)
    if known[newest].mean() >= _LEAST_KNOWN and returning >= enough:
        return "time", "enough users return in the newest events"
    # One rating from each user would be a small test, and mostly of users with little history.
    return (
        "random" if ratings else "last",
        "too few users return in the newest events for a split by time",
    )
