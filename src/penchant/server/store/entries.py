"""The changes that the log records, and the one way in which they reach a model."""

import json
import logging
from collections.abc import Callable, Collection, Iterable
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from penchant.data.ids import Key, key_of
from penchant.data.item_changes import ItemChange
from penchant.data.meanings import Meanings
from penchant.model.state import ModelState
from penchant.online.checking import CheckedEvents
from penchant.online.hosted import HostedModel

logger = logging.getLogger(__name__)

# These words are stored in the log.
EVENT, HIDE, UNHIDE = "event", "hide", "unhide"
LABEL, ATTRIBUTES, FORGET = "label", "attributes", "forget"
ITEMS = "items"
WEIGHT = "weight"  # of new events, as the entry's value
EXPIRE = "expire"  # visitors, by the terms in its detail
# These change the mark and not the model.
BEGIN, ADOPT, ABANDON, ASK_REFIT, ORIGIN = "begin", "adopt", "abandon", "ask refit", "origin"
BOOKKEEPING = frozenset((BEGIN, ADOPT, ABANDON, ASK_REFIT, ORIGIN))

Hasher = Callable[[Key], bytes]


class Entry(NamedTuple):
    """One checked change. Once its user is forgotten and erased, it keeps little but its kind."""

    kind: str
    user: Key | None = None
    item: Key | None = None
    value: float | None = None
    weight: float | None = None
    time: int | None = None  # microseconds
    detail: str | None = None  # an event's type, a label, or attributes or items as JSON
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
        elif kind == ITEMS:
            for each in run:
                note_misfits(model.change_items(ItemChange.from_json(json.loads(each.detail))))
        elif kind == WEIGHT:
            model.set_new_event_weight(run[-1].value)
        elif kind == EXPIRE:
            for each in run:
                model.expire_visitors(**json.loads(each.detail))
        elif kind == FORGET:
            erased = {each.user_hash for each in run if each.user is None}
            for each in named:
                model.forget(each.user)
            for user in users_hashed(model.state, erased, hasher):
                model.forget(user)


def note_misfits(counts: dict[str, int]) -> None:
    for name, count in counts.items():
        logger.warning(
            f"Values of {name!r} that were set online, and cannot be of the kind that this model "
            f"gives it: {count:,}. They were left out. Send them again, or fit with --kind."
        )


def users_hashed(state: ModelState, hashes: Collection[bytes], hasher: Hasher) -> list[Key]:
    """The model's users whose ids have these hashes, with those who are only in side tables."""
    if not hashes:
        return []
    weighed = state.missing_weights.users if state.missing_weights else ()
    users = dict.fromkeys([*map(key_of, state.users.values.tolist()), *state.attributes, *weighed])
    return [user for user in users if hasher(user) in hashes]


def _batch(events: list[Entry], meanings: Meanings) -> CheckedEvents:
    _, users, items, values, weights, times, kinds, *_ = zip(*events, strict=True)
    # The log may have got an event under another model, whose types had other values.
    values = tuple(map(meanings.event_values.get, kinds, values))
    numbers = np.array(values, np.float64), np.array(weights, np.float64)
    unseen = (
        None if meanings.seen_events is None else np.array([*map(meanings.leaves_unseen, kinds)])
    )
    return CheckedEvents(list(users), list(items), *numbers, np.array(times, np.int64), unseen)
