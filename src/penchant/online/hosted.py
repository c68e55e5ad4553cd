"""The online model as the server, the command line and replay drive it."""

from collections.abc import Mapping, Sequence
from typing import Any

from penchant.data.catalogue import DescribedItems
from penchant.data.catalogue_reading import read_change
from penchant.data.ids import Key
from penchant.data.item_changes import ItemChange
from penchant.data.log import EventLog
from penchant.data.side_tables import SideSource
from penchant.model.ranking import NO_ROWS
from penchant.model.state import ModelState
from penchant.online.checking import CheckedEvents
from penchant.online.emphasis import Emphasis
from penchant.online.model import OnlineModel
from penchant.online.state import LiveState

_FIELDS = ("user", "item", "value", "event", "weight", "time")


class HostedModel(OnlineModel):
    """Lets a host check events first and learn them later, and look at the model's state.

    These calls are kept off `OnlineModel`, where they would be a promise to users.
    """

    reading = OnlineModel._reading
    learn = OnlineModel._apply
    take_side_tables = OnlineModel._describe
    refit_with = OnlineModel._refit

    def check_records(self, events: Sequence[Mapping[str, Any]]) -> CheckedEvents:
        """Raises `BadEvent` for the first bad one."""
        return self._checker.records(events)

    def check_each(self, events: Sequence[Mapping[str, Any]]) -> list[tuple[float, float, int]]:
        """The value, weight and time of each of `check_records`' events."""
        plain = [self._checker.plain(*map(event.get, _FIELDS)) for event in events]
        if None not in plain:
            return [event[2:5] for event in plain if event]
        batch = self.check_records(events)
        columns = batch.values.tolist(), batch.weights.tolist(), batch.times.tolist()
        return list(zip(*columns, strict=True))

    def check_log(self, log: EventLog) -> CheckedEvents:
        return self._checker.log(log)

    def check_scale(self, batch: CheckedEvents) -> CheckedEvents:
        """Raises `BadEvent` for a rating far off the scale, which `check_log` lets through."""
        return self._checker.on_scale(batch)

    def check_items(self, side: SideSource, kinds: Any, *, online: bool) -> ItemChange:
        """What `set_items` would change. Unless `online`, it yields to values set online."""
        with self.reading() as state:
            items, known = state.items, state.item_table.catalogue.taken(NO_ROWS)
        return read_change(side, items, kinds, known, online=online)

    def change_items(self, change: ItemChange) -> dict[str, int]:
        """Make a change that was checked against any model.

        Returns how many values of each attribute were left out, as they cannot be of its kind.
        """
        with self._lock.turn:
            fitted, misfits = change.fitted(self._state.item_table.catalogue)
            self._change_items(fitted)
        return {name: len(places) for name, places in misfits.items()}

    def keep_items_of(self, old: ModelState) -> dict[str, int]:
        """Take over the values that were set online, or all if this model has no catalogue."""
        chosen = ItemChange.made_online if self._state.item_table.catalogue else ItemChange.of
        if not old.item_table.catalogue:
            return {}
        items = DescribedItems(old.items, old.item_table.catalogue.copy())
        return self.change_items(chosen(items))

    def idle_visitors(self, before: int, most: int) -> list[Key]:
        """Users first seen online who have few items, and no event from the time `before` on."""
        with self.reading() as state:
            return state.idle_visitors(before, most)

    def expire_visitors(self, before: int, most: int) -> None:
        for visitor in self.idle_visitors(before, most):
            self.forget(visitor)

    def set_new_event_weight(self, weight: float) -> None:
        """As if the model were saved, and loaded with this weight."""
        with self._lock.turn:
            state = LiveState(self._state.frozen(), Emphasis(weight))
            with self._lock.writing:
                self._state = state

    @property
    def state(self) -> LiveState:
        """With no lock: for the thread that does the learning, and for single numbers."""
        return self._state

    def counts(self) -> dict[str, int]:
        with self.reading() as state:
            return state.counts()
