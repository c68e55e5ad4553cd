"""Checking events and labels, so that applying them cannot fail."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from penchant.data.ids import Key, as_given, id_list, key_of
from penchant.data.log import EventLog
from penchant.errors import DataError
from penchant.limits import MAX_VALUE, MAX_WEIGHT
from penchant.model.arguments import same_length
from penchant.online.rating_scale import RatingScale
from penchant.tables.cells import (
    BadCell,
    Cells,
    Fault,
    cells_of,
    convert_others,
    quoted,
    refuse_faults,
    text_of,
)
from penchant.tables.numbers import to_numbers
from penchant.tables.times import TimeReader

NO_TIME = -(2**63)

_TIME_REMEDY = "Write it as 2024-01-31T09:30:00Z or as Unix seconds"
_NEEDS_RATING = "This model predicts ratings, so each event needs a value."


class BadEvent(DataError):
    def __init__(self, position: int, problem: str) -> None:
        super().__init__(f"events[{position}]: {problem}")
        self.position, self.problem = position, problem


@dataclass(frozen=True)
class CheckedEvents:
    """Events that have been checked. Ids are as `as_given` returns them, in a list or an array."""

    users: Any
    items: Any
    values: np.ndarray  # float64
    weights: np.ndarray  # float64
    times: np.ndarray  # int64 microseconds, or NO_TIME

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, part: slice) -> "CheckedEvents":
        return CheckedEvents(*(column[part] for column in vars(self).values()))


@dataclass(frozen=True)
class Checker:
    """What a model accepts as an event."""

    needs_values: bool
    event_values: Mapping[str, float]
    dated: bool  # the model's times are real dates, so 20240131 is one too and not a count
    scale: RatingScale | None

    def columns(
        self, users: Any, items: Any, values: Any, events: Any, weights: Any, times: Any
    ) -> CheckedEvents:
        for column in (users, items, values, events, weights, times):
            if isinstance(column, set | frozenset) and len(column) > 1:
                raise DataError("A set has no order, so its events would be mixed up. Give lists.")
        users, items = checked_ids(users, "users"), checked_ids(items, "items")
        same_length(users, "users", items, "items")
        if values is not None and events is not None:
            raise DataError("Give values or events, not both: an event's type sets its value.")
        given = {"value": values, "event": events, "weight": weights, "time": times}
        found = {}
        for role, column in given.items():
            if column is not None:
                cells = cells_of(column, f"{role}s")
                found[role], faults = self._converted(role, cells)
                refuse_faults(cells, faults, f"{role}s")
                same_length(users, "users", found[role], f"{role}s")
        values = found.get("value", found.get("event"))
        batch = self._filled(users, items, values, found.get("weight"), found.get("time"))
        return self.on_scale(batch)

    def log(self, log: EventLog) -> CheckedEvents:
        """This leaves `on_scale` to the caller, since a replay must take the data as it is."""
        users, items = log.users.take(log.user_rows), log.items.take(log.item_rows)
        return self._filled(users, items, log.values, log.weights, log.times)

    def records(self, events: Sequence[Mapping[str, Any]]) -> CheckedEvents:
        """Each record has a user and an item, and may have a value, event, weight and time."""
        count = len(events)
        batch = CheckedEvents([], [], np.ones(count), np.ones(count), np.full(count, NO_TIME))
        problems = []
        for position, event in enumerate(events):
            if problem := self._add_ids(batch, event) or self._clash(event):
                problems.append((position, problem))
                break
        columns = {"value": batch.values, "event": batch.values}
        for role, column in {**columns, "weight": batch.weights, "time": batch.times}.items():
            places = [place for place, event in enumerate(events) if event.get(role) is not None]
            if places:
                cells = cells_of([_flat(events[place][role]) for place in places], role)
                column[places], faults = self._converted(role, cells)
                for fault in faults:
                    row = int(fault.rows[0])
                    problem = f"{role}{quoted(cells[row])} {fault.cause}. {fault.remedy}."
                    problems.append((places[row], problem))
        if problems:
            raise BadEvent(*min(problems))
        return self.on_scale(batch)

    def on_scale(self, batch: CheckedEvents) -> CheckedEvents:
        """Raises `BadEvent` for the first rating that is far off the model's scale."""
        if self.scale and (strays := self.scale.strays(batch.values, batch.weights)).any():
            first = int(strays.argmax())
            raise BadEvent(first, self.scale.problem(batch.values[first]))
        return batch

    @staticmethod
    def _add_ids(batch: CheckedEvents, event: Mapping[str, Any]) -> str | None:
        for role, ids in (("user", batch.users), ("item", batch.items)):
            if event.get(role) is None:
                return f"{role} is missing. Fill it in."
            try:
                ids.append(as_given(event[role]))
            except DataError as error:
                return f"{role}: {error}"
        return None

    def _clash(self, event: Mapping[str, Any]) -> str | None:
        given = sum(event.get(role) is not None for role in ("value", "event"))
        if given == 2:
            return "Give a value or an event type, not both."
        return (
            _NEEDS_RATING if self.needs_values and not given and event.get("weight") != 0 else None
        )

    def _filled(
        self, users: Any, items: Any, values: Any, weights: Any, times: Any
    ) -> CheckedEvents:
        count = len(users)
        if self.needs_values and count and values is None and (weights is None or weights.any()):
            raise DataError(f"{_NEEDS_RATING} Give them as values (--value).")
        return CheckedEvents(
            users,
            items,
            np.ones(count) if values is None else values.astype(np.float64),
            np.ones(count) if weights is None else weights.astype(np.float64),
            np.full(count, NO_TIME) if times is None else times,
        )

    def _converted(self, role: str, cells: Cells) -> tuple[np.ndarray, list[Fault]]:
        if role == "time":
            reader = TimeReader(remedy=_TIME_REMEDY)
            return reader.read(cells, from_text=False) if self.dated else reader.convert(cells)
        if role == "event":
            cells = cells.as_others()
            values, faults = convert_others(cells, self._event_value, 0.0)
            return cells.by_row(None, np.array(values, np.float64)), faults
        return to_numbers(cells, MAX_VALUE if role == "value" else MAX_WEIGHT, role == "value")

    def _event_value(self, cell: Any) -> float:
        if (value := self.event_values.get(text_of(cell))) is not None:
            return value
        known = ", ".join(map(repr, self.event_values))
        raise BadCell(
            "is not an event type that the model knows",
            f"Use one of {known:.200}" if known else "Give a value, or fit with event_values",
        )


def _flat(cell: Any) -> Any:
    return repr(cell) if isinstance(cell, list | dict) else cell


def checked_ids(ids: Any, name: str) -> Any:
    """A new list or array of the ids as they are handed back."""
    if isinstance(ids, np.ma.MaskedArray):
        ids = ids.tolist()
    ids = ids if type(ids) is list else id_list(ids, name)
    if isinstance(ids, np.ndarray) and ids.dtype.kind == "i":
        return ids.copy()
    checked: list[Key] = []
    try:
        checked.extend(
            each if type(each) is int and -(2**63) < each < 2**63 else as_given(each)
            for each in ids
        )
    except DataError as error:
        raise DataError(f"{name}[{len(checked)}]: {error}") from None
    return checked


def checked_labels(labels: object) -> dict[Key, str | None]:
    """By canonical id. None, which an empty label also gives, removes the label."""
    if not isinstance(labels, Mapping):
        raise DataError(
            f'labels must map item ids to text, as in {{"85123A": "Lantern"}}; got {labels!r:.80}.'
        )
    for item, label in labels.items():
        if not isinstance(label, str | None):
            raise DataError(f"The label of {item!r:.80} must be text or None; got {label!r:.80}.")
    return {
        key_of(item): text_of(label).encode(errors="replace").decode() or None
        for item, label in labels.items()
    }
