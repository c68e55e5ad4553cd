"""The changes that the log records, and the one way in which they reach a model."""

import json
from collections.abc import Callable, Collection, Iterable
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from penchant.data.ids import Key, key_of
from penchant.data.meanings import Meanings
from penchant.online.checking import CheckedEvents
from penchant.online.hosted import HostedModel

# These words are stored in the log.
EVENT, HIDE, UNHIDE = "event", "hide", "unhide"
LABEL, ATTRIBUTES, FORGET = "label", "attributes", "forget"

Hasher = Callable[[Key], bytes]


class Entry(NamedTuple):
    """One checked change. Once its user is forgotten and erased, it keeps little but its kind."""

    kind: str
    user: Key | None = None
    item: Key | None = None
    value: float | None = None
    weight: float | None = None
    time: int | None = None  # microseconds
    detail: str | None = None  # an event's type, a label, or attributes as JSON
    event_id: Key | None = None  # on the way in only: the log keeps a hash

    # Filled in by the store.
    position: int = 0
    logged: int = 0
    user_hash: bytes | None = None


def apply(model: HostedModel, entries: Iterable[Entry], hasher: Hasher) -> None:
    """Make these changes to a model. Writes, restarts, refits and roll-outs all use this."""
    for kind, group in groupby(entries, attrgetter("kind")):
        run: list[Any] = list(group)
        named = [each for each in run if each.user is not None]
        if kind == EVENT and named:
            model.learn(_batch(named, model.state.meanings))
        elif kind == HIDE:
            model.hide([each.item for each in run])
        elif kind == UNHIDE:
            model.unhide([each.item for each in run])
        elif kind == LABEL:
            model.set_labels({each.item: each.detail for each in run})
        elif kind == ATTRIBUTES:
            for each in named:
                model.set_attributes(each.user, json.loads(each.detail))
        elif kind == FORGET:
            erased = {each.user_hash for each in run if each.user is None}
            for each in named:
                model.forget(each.user)
            for user in users_hashed(model, erased, hasher):
                model.forget(user)


def users_hashed(model: HostedModel, hashes: Collection[bytes], hasher: Hasher) -> list[Key]:
    """The model's users whose ids have these hashes, with those who only have attributes."""
    if not hashes:
        return []
    with model.reading() as state:
        users = dict.fromkeys([*map(key_of, state.users.values.tolist()), *state.attributes])
    return [user for user in users if hasher(user) in hashes]


def _batch(events: list[Entry], meanings: Meanings) -> CheckedEvents:
    _, users, items, values, weights, times, kinds, *_ = zip(*events, strict=True)
    numbers = np.array(values, np.float64), np.array(weights, np.float64)
    unseen = (
        None if meanings.seen_events is None else np.array([*map(meanings.leaves_unseen, kinds)])
    )
    return CheckedEvents(list(users), list(items), *numbers, np.array(times, np.int64), unseen)
