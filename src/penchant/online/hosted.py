"""The online model as the server, the command line and replay drive it."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from penchant.data.ids import Key, key_of
from penchant.data.log import EventLog
from penchant.online.checking import CheckedEvents
from penchant.online.model import OnlineModel
from penchant.online.state import LiveState


class HostedModel(OnlineModel):
    """Lets a host check events first and learn them later, and look at the model's state.

    These calls are kept off `OnlineModel`, where they would be a promise to users.
    """

    learn = OnlineModel._apply
    take_side_tables = OnlineModel._describe
    refit_with = OnlineModel._refit

    def check_records(self, events: Sequence[Mapping[str, Any]]) -> CheckedEvents:
        """Raises `BadEvent` for the first bad one."""
        return self._checker.records(events)

    def check_log(self, log: EventLog) -> CheckedEvents:
        return self._checker.log(log)

    def check_scale(self, batch: CheckedEvents) -> CheckedEvents:
        """Raises `BadEvent` for a rating far off the scale, which `check_log` lets through."""
        return self._checker.on_scale(batch)

    @contextmanager
    def reading(self) -> Iterator[LiveState]:
        """The state, which does not change meanwhile."""
        with self._lock.reading:
            yield self._state

    @property
    def state(self) -> LiveState:
        """With no lock: for the thread that does the learning, and for single numbers."""
        return self._state

    def counts(self) -> dict[str, int]:
        with self.reading() as state:
            return state.counts()

    def search(self, side: str, text: str, limit: int) -> list[tuple[Key, str | None, int]]:
        """(id, label, number of pairs) of each "user" or "item" found. Learning does not wait."""
        with self.reading() as state:
            users = side == "user"
            ids = (state.users if users else state.items).values.copy()
            pool = state.history.by_user if users else state.history.by_item
            sizes = pool.lists.heads["observed"].copy()
            labels = {} if users else dict(state.item_table.labels)
        return _matches(ids, sizes, labels, text, limit)


def _matches(
    ids: np.ndarray, sizes: np.ndarray, labels: Mapping[Key, str], text: str, limit: int
) -> list[tuple[Key, str | None, int]]:
    """(id, label, size), ignoring case: whole matches, then beginnings, each largest first."""
    wanted = text.strip().casefold()

    def ranked() -> Iterator[tuple[int, int, int, Key, str | None]]:
        for row, (given, size) in enumerate(zip(ids.tolist(), sizes.tolist(), strict=True)):
            label = labels.get(key_of(given)) if labels else None
            names = (str(given).casefold(), (label or "").casefold())
            if wanted in names[0] or wanted in names[1]:
                whole = bool(wanted) and wanted in names
                begins = names[0].startswith(wanted) or names[1].startswith(wanted)
                yield -whole - begins, -size, row, given, label

    return [(given, label, -size) for _, size, _, given, label in heapq.nsmallest(limit, ranked())]
