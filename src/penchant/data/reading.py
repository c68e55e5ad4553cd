"""`read`: from files or a table to `Interactions`."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from penchant.data.event_reader import EventReader
from penchant.data.ids import IdIndex
from penchant.data.interactions import Interactions
from penchant.data.joining import joined
from penchant.data.log import EventLog
from penchant.data.meanings import Meanings, checked_meanings
from penchant.data.roles import Column, known_names
from penchant.errors import DataError, SettingsError
from penchant.tables.bad_rows import AmbiguousError
from penchant.tables.cells import text_of
from penchant.tables.numbers import checked_values
from penchant.tables.sources import Source, sources_in
from penchant.tables.table import Table
from penchant.tables.times import TimeReader


def read(
    source: Any,
    *,
    user: Column = None,
    item: Column = None,
    value: Column = None,
    weight: Column = None,
    time: Column = None,
    event: Column = None,
    event_values: Mapping[Any, float] | None = None,
    seen_events: Iterable | None = None,
    like_above: float | None = None,
    on_bad_rows: Literal["error", "skip"] = "error",
    delimiter: str | None = None,
    encoding: str | None = None,
    time_format: str | None = None,
) -> Interactions:
    """Read events: who met which item and, optionally, how much, how surely and when.

    Args:
        source: A file (delimited text, JSON Lines, Parquet or xlsx), a folder or list of them, a
            pandas, Polars or Arrow table, a dict of columns, or a sparse matrix of users by items.
        user, item, value, weight, time: Each role's column, by name or by position from 0. None
            recognises it from usual headers, or takes user, item, value and time in that order
            where there is no header. False leaves the role out.
        event, event_values: A column of event types, and the value of each type.
        seen_events: The only types that take an item out of the user's lists, as in `["buy"]`.
        like_above: Take ratings as interest. A pair's latest rating stands, as a like (1) above
            this and as a dislike (-1) otherwise.
        on_bad_rows: `"error"` stops at a row with a missing or unusable cell. `"skip"` leaves such
            rows out, and counts them in `skipped_rows`.
        delimiter: What separates cells, where the first lines do not tell.
        encoding: That of a text file which is not UTF-8.
        time_format: A `strptime` pattern, or `"seconds"`, `"milliseconds"` or `"excel"`.

    A column that looks like the time, the value or the event type, but goes unused, is named in a
    `UserWarning`.

    Raises:
        DataError: With the file, line, column, value and remedy.
    """
    if on_bad_rows not in ("error", "skip"):
        raise SettingsError(f'on_bad_rows must be "error" or "skip"; got {on_bad_rows!r}.')
    if user is False or item is False:
        raise SettingsError("Every event needs a user and an item: neither can be switched off.")
    values_of_events = _checked_event_values(event_values, event, value)
    columns = {"user": user, "item": item, "value": value, "weight": weight, "time": time}
    columns |= {"event": event, "value": False} if values_of_events else {"event": False}
    meanings = checked_meanings(values_of_events or {}, seen_events, like_above)
    reader = EventReader(columns, meanings, TimeReader(time_format), on_bad_rows == "skip")
    log = _read_all(source, reader, delimiter, encoding)
    for suggestion in log.suggestions:
        warnings.warn(suggestion, stacklevel=2)
    return Interactions(log)


def read_pairs(
    source: Any,
    *,
    user: Column = None,
    item: Column = None,
    time: Column = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    time_format: str | None = None,
) -> Interactions:
    """Read pairs to score: users, items and, if there are any, times."""
    columns: dict[str, Column] = {"user": user, "item": item, "time": time}
    reader = EventReader(columns, Meanings(), TimeReader(time_format), None)
    return Interactions(_read_all(source, reader, delimiter, encoding))


def _checked_event_values(given: Any, event: Column, value: Column) -> dict[str, float] | None:
    if given is None and (event is None or event is False):
        return None
    if not isinstance(given, Mapping) or not given or event is False:
        raise SettingsError(
            "event= and event_values= (--event and --event-values) go together, as in "
            'event="type", event_values={"view": 1, "buy": 5}.'
        )
    if value is not None and value is not False:
        raise SettingsError("Values come from value= or from event_values=. Leave one of them out.")
    values = checked_values(list(given.values()), "event_values").tolist()
    return dict(zip(map(text_of, given), values, strict=True))


def _read_all(
    source: Any, reader: EventReader, delimiter: str | None, encoding: str | None
) -> EventLog:
    sources = sources_in(source, known_names(reader.columns.values()), delimiter, encoding)
    parts = _Parts(reader)
    # Dates that a part leaves open may be settled by a later one.
    unsettled = [at for at, each in enumerate(sources) if not parts.add(at, each, len(sources) > 1)]
    for at in unsettled:
        parts.add(at, sources[at], may_wait=False)
    log = parts.joined()
    if log is None or (not len(log) and (log.skipped or not isinstance(sources[0].given, Table))):
        skipped = "; ".join(f"{n:,}: {why}" for why, n in (log.skipped if log else {}).items())
        raise DataError(
            f"{parts.name} has no events. "
            + (
                f"Every row was bad ({skipped}): check the columns."
                if skipped
                else "Check the export."
            )
        )
    return log


class _Parts:
    """The logs of a source's tables, which must agree on their columns."""

    def __init__(self, reader: EventReader) -> None:
        self.name = "The source"
        self._reader = reader
        self._logs: dict[int, EventLog] = {}
        self._first: Table | None = None
        self._all_text = True

    def add(self, at: int, source: Source, may_wait: bool) -> bool:
        with source.opened() as table:
            self.name = table.name if at == 0 else "The source"
            if not table.columns and not table.borrowed:
                return True
            first = self._first = self._first or table
            if first.headed and not table.headed and len(table.columns) == len(first.columns):
                table.columns, table.headed = first.columns, True  # one file, cut into pieces
            try:
                log = self._reader.read(table)
            except AmbiguousError:
                if may_wait:
                    return False
                raise
        self._all_text &= table.from_text
        earlier = next(iter(self._logs.values()), log)
        if (earlier.roles.keys() ^ log.roles.keys()) - {"weight"}:  # a part with none weighs 1
            raise DataError(
                f"{table.name} has columns for {', '.join(log.roles)}, but earlier parts have "
                f"{', '.join(earlier.roles)}. Give all the same columns, or switch a role off."
            )
        self._logs[at] = log
        return True

    def joined(self) -> EventLog | None:
        logs = [self._logs.pop(at) for at in sorted(self._logs)]
        if len(logs) < 2:
            return logs[0] if logs else None
        log = joined(logs)
        if not self._all_text:
            return log
        return replace(log, users=_of_one_type(log.users), items=_of_one_type(log.items))


def _of_one_type(index: IdIndex) -> IdIndex:
    """Turn integer ids into text if any id is text, as reading a single text file does."""
    if not any(isinstance(each, str) for each in index.values[-1:]):
        return index
    return IdIndex(np.array([str(each) for each in index.values], object))
