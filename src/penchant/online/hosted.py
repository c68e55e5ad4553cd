"""The online model as the server, the command line and replay drive it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from penchant.data.ids import Key
from penchant.data.log import EventLog
from penchant.online.checking import CheckedEvents
from penchant.online.model import OnlineModel
from penchant.online.searching import matches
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
        return matches(ids, sizes, labels, text, limit)
