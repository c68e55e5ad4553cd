"""Checking events and labels, so that applying them cannot fail."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from penchant.data.event_reader import to_type_codes
from penchant.data.ids import Key, as_given, id_list, key_of
from penchant.data.log import EventLog
from penchant.data.meanings import NO_TYPE, Meanings
from penchant.errors import DataError
from penchant.limits import MAX_VALUE, MAX_WEIGHT
from penchant.model.arguments import same_length
from penchant.model.rating_scale import RatingScale
from penchant.tables.cells import (
    Cells,
    Fault,
    cells_of,
    quoted,
    refuse_faults,
    text_of,
)
from penchant.tables.numbers import to_numbers
from penchant.tables.times import TimeReader

NO_TIME = -(2**63)

PlainEvent = tuple[Key, Key, float, float, int, bool | None]
"""One checked event, as a row of `CheckedEvents`."""

_NUMBERS = (float, int)
_PLAIN_SECONDS = 10**9, 4 * 10**9  # 2001 to 2096, which no other form of time looks like

_TIME_REMEDY = "Write it as 2024-01-31T09:30:00Z or as Unix seconds"
_NEEDS_RATING = "This model learns from ratings, so each event needs a value."
_UNKNOWN_TYPE = "is not an event type that the model knows"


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
    unseen: np.ndarray | None = None  # bool: what `Meanings.leaves_unseen` says of the event's type
    are_likes: bool = False  # `like_above` has been applied; otherwise learning applies it

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, part: slice) -> "CheckedEvents":
        columns = (self.users, self.items, self.values, self.weights, self.times)
        users, items, values, weights, times = (column[part] for column in columns)
        unseen = None if self.unseen is None else self.unseen[part]
        return CheckedEvents(users, items, values, weights, times, unseen, self.are_likes)


@dataclass(frozen=True)
class Checker:
    """What a model accepts as an event."""

    predicts_ratings: bool
    meanings: Meanings
    dated: bool  # the model's times are real dates, so 20240131 is one too and not a count
    scale: RatingScale | None

    def plain(
        self, user: Any, item: Any, value: Any, kind: Any, weight: Any, time: Any
    ) -> PlainEvent | None:
        """A quick check of one event, where None stands for what is not given.

        It returns None for all that is bad or unusual, which the other checks then deal with.
        """
        try:
            if not (type(user) is int and -(2**63) < user < 2**63):
                user = as_given(user)
            if not (type(item) is int and -(2**63) < item < 2**63):
                item = as_given(item)
        except DataError:
            return None
        unseen = None
        if kind is not None:
            meanings = self.meanings
            if value is not None or type(kind) is not str or kind not in meanings.event_values:
                return None
            value = meanings.event_values[kind]
            unseen = None if meanings.seen_events is None else meanings.leaves_unseen(kind)
        if value is None:
            if self._needs_values:
                return None
            value = 1.0
        elif type(value) not in _NUMBERS or not -MAX_VALUE <= value <= MAX_VALUE:
            return None
        if self.scale and not self.scale.floor <= value <= self.scale.ceiling:
            return None
        if weight is None:
            weight = 1.0
        elif type(weight) not in _NUMBERS or not 0 <= weight <= MAX_WEIGHT:
            return None
        if time is None:
            time = NO_TIME
        elif type(time) in _NUMBERS and _PLAIN_SECONDS[0] <= time < _PLAIN_SECONDS[1]:
            time = round(time * 1e6)
        else:
            return None
        return user, item, float(value), float(weight), time, unseen

    def single(
        self, users: Any, items: Any, values: Any, events: Any, weights: Any, times: Any
    ) -> PlainEvent | None:
        """`plain`, if the arguments of `columns` are lists of one entry."""
        if not (type(users) is type(items) is list and len(users) == len(items) == 1):
            return None
        for column in (values, events, weights, times):
            if column is not None and (
                type(column) is not list or len(column) != 1 or column[0] is None
            ):
                return None
        value, kind = values and values[0], events and events[0]
        return self.plain(
            users[0], items[0], value, kind, weights and weights[0], times and times[0]
        )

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
        types = found.get("event")
        values = found.get("value") if types is None else self.meanings.values_of(types)
        batch = self._filled(
            users,
            items,
            values,
            found.get("weight"),
            found.get("time"),
            self.meanings.unseen(types),
        )
        return self.on_scale(batch)

    def log(self, log: EventLog) -> CheckedEvents:
        """This leaves `on_scale` to the caller, since a replay must take the data as it is."""
        users, items = log.users.take(log.user_rows), log.items.take(log.item_rows)
        for name, rule in log.meanings.rules().items():
            if rule != self.meanings.rules().get(name):
                raise DataError(
                    f"The events were read with a {name} that the model was not fitted with. "
                    f"Leave {name} out, since the model keeps its own, or fit again with it."
                )
        unseen = replace(log.meanings, seen_events=self.meanings.seen_events).unseen(log.types)
        batch = self._filled(users, items, log.values, log.weights, log.times, unseen)
        if log.meanings.like_above is None:
            batch = replace(batch, values=self.meanings.likes(batch.values))
        return replace(batch, are_likes=True)

    def records(self, events: Sequence[Mapping[str, Any]]) -> CheckedEvents:
        """Each record has a user and an item, and may have a value, event, weight and time."""
        count = len(events)
        batch = CheckedEvents([], [], np.ones(count), np.ones(count), np.full(count, NO_TIME))
        problems = []
        for position, event in enumerate(events):
            if problem := self._add_ids(batch, event) or self._clash(event):
                problems.append((position, problem))
                break
        types = np.full(count, NO_TYPE)
        columns = {"value": batch.values, "event": types}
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
        values = np.where(types == NO_TYPE, batch.values, self.meanings.values_of(types))
        return self.on_scale(replace(batch, values=values, unseen=self.meanings.unseen(types)))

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
            _NEEDS_RATING if self._needs_values and not given and event.get("weight") != 0 else None
        )

    def _filled(
        self, users: Any, items: Any, values: Any, weights: Any, times: Any, unseen: Any
    ) -> CheckedEvents:
        count = len(users)
        if self._needs_values and count and values is None and (weights is None or weights.any()):
            raise DataError(f"{_NEEDS_RATING} Give them as values (--value).")
        return CheckedEvents(
            users,
            items,
            np.ones(count) if values is None else values.astype(np.float64),
            np.ones(count) if weights is None else weights.astype(np.float64),
            np.full(count, NO_TIME) if times is None else times,
            unseen,
        )

    def _converted(self, role: str, cells: Cells) -> tuple[np.ndarray, list[Fault]]:
        if role == "time":
            return TimeReader(remedy=_TIME_REMEDY, dated=self.dated).convert(cells)
        if role == "event":
            known = ", ".join(map(repr, self.meanings.event_values))
            remedy = (
                f"Use one of {known:.200}" if known else "Give a value, or fit with event_values"
            )
            return to_type_codes(cells, self.meanings, (_UNKNOWN_TYPE, remedy))
        return to_numbers(cells, MAX_VALUE if role == "value" else MAX_WEIGHT, role == "value")

    @property
    def _needs_values(self) -> bool:
        return self.predicts_ratings or self.meanings.like_above is not None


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
