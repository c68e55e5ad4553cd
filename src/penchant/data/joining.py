"""Putting event logs, and their side tables, end to end."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from penchant.data.catalogue import DescribedItems
from penchant.data.id_columns import index_integers
from penchant.data.ids import IdIndex, index_ids
from penchant.data.item_changes import ItemChange, described_by
from penchant.data.log import AttributeTable, EventLog
from penchant.data.meanings import NO_TYPE, Meanings
from penchant.data.missing_weights import joined_missing_weights
from penchant.errors import DataError
from penchant.kernels.arrays import narrowed


def joined(logs: Sequence[EventLog]) -> EventLog:
    users, user_rows = _joined_ids([(log.users, log.user_rows) for log in logs])
    items, item_rows = _joined_ids([(log.items, log.item_rows) for log in logs])
    meanings, weights = _joined_meanings([log.meanings for log in logs]), None
    if any(log.weights is not None for log in logs):
        ones = np.ones(max(map(len, logs)), np.float32)
        each = [ones[: len(log)] if log.weights is None else log.weights for log in logs]
        weights = narrowed(np.concatenate(each))
    histories = _distinct(log.browsing for log in logs)
    skipped: dict[str, int] = {}
    for counts in _distinct(log.skipped for log in logs):
        for cause, count in counts.items():
            skipped[cause] = skipped.get(cause, 0) + count
    return EventLog(
        users,
        items,
        user_rows,
        item_rows,
        values=_joined_column([log.values for log in logs], "values"),
        weights=weights,
        times=_joined_column([log.times for log in logs], "times"),
        types=_joined_types(logs, meanings),
        meanings=meanings,
        labels=_merged(log.labels for log in logs),
        exposure=_merged(log.exposure for log in logs),
        missing_weights=joined_missing_weights(_distinct(log.missing_weights for log in logs)),
        attributes=joined_attributes(_distinct(log.attributes for log in logs)),
        catalogue=joined_catalogues(_distinct(log.catalogue for log in logs)),
        browsing=_joined_histories(histories),
        roles=logs[0].roles,
        skipped=skipped,
        unused=tuple(dict.fromkeys(name for log in logs for name in log.unused)),
        suggestions=tuple(dict.fromkeys(each for log in logs for each in log.suggestions)),
    )


def _distinct(tables: Iterable[Any]) -> list[Any]:
    """Drop repeats of one object: parts cut from the same data share their side tables."""
    return list({id(table): table for table in tables if table is not None}.values())


def _merged(mappings: Iterable[Mapping | None]) -> Mapping | None:
    present = _distinct(mappings)
    if len(present) < 2:
        return present[0] if present else None
    return {key: entry for mapping in present for key, entry in mapping.items()}


def _joined_ids(sides: list[tuple[IdIndex, np.ndarray]]) -> tuple[IdIndex, np.ndarray]:
    every_id = np.concatenate([ids.values for ids, _ in sides])
    if every_id.dtype == object:
        index, new_rows = index_ids(every_id)
    else:
        distinct, new_rows = index_integers(every_id)
        index = IdIndex(distinct)
    moves = np.split(new_rows, np.cumsum([len(ids) for ids, _ in sides])[:-1])
    return index, np.concatenate([move[rows] for move, (_, rows) in zip(moves, sides, strict=True)])


def _joined_column(columns: list[np.ndarray | None], name: str) -> np.ndarray | None:
    present = [column for column in columns if column is not None]
    if present and len(present) < len(columns):
        raise DataError(
            f"Only some of the parts have {name}. Give them to all, or read every part with "
            f"{name[:-1]}=False."
        )
    return np.concatenate(present) if present else None


def _joined_meanings(parts: Sequence[Meanings]) -> Meanings:
    """One part's `seen_events` holds for the others' types too."""
    merged = {event: value for each in parts for event, value in each.event_values.items()}
    for each in parts:
        for event, value in each.event_values.items():
            if merged[event] != value:
                raise DataError(
                    f"The parts value the event {event!r} at both {value:g} and "
                    f"{merged[event]:g}. Read them with the same event_values."
                )
    seen_events = {each.seen_events for each in parts} - {None}
    like_above = {each.like_above for each in parts}
    for name, rules in (("seen_events", seen_events), ("like_above", like_above)):
        if len(rules) > 1:
            raise DataError(f"The parts differ in {name}. Read them all with the same.")
    return Meanings(merged, next(iter(seen_events), None), like_above.pop())


def _joined_types(logs: Sequence[EventLog], meanings: Meanings) -> np.ndarray | None:
    if not meanings.event_values:
        return None
    codes, parts = meanings.type_codes(), []
    for log in logs:
        moves = meanings.code_array([*(codes[name] for name in log.meanings.event_values), NO_TYPE])
        parts.append(moves[-1:].repeat(len(log)) if log.types is None else moves[log.types])
    return np.concatenate(parts)


def joined_attributes(tables: list[AttributeTable]) -> AttributeTable | None:
    if len(tables) < 2:
        return tables[0] if tables else None
    users, _ = index_ids(np.concatenate([table.users.values for table in tables]))
    columns: dict[str, np.ndarray] = {}
    for table in tables:
        rows = users.rows(table.users.values)
        for name, column in table.columns.items():
            filled = column.astype(bool)
            columns.setdefault(name, np.full(len(users), None))[rows[filled]] = column[filled]
    return AttributeTable(users, columns)


def joined_catalogues(parts: list[DescribedItems]) -> DescribedItems | None:
    """An item's last cell that is not empty stands."""
    if len(parts) < 2:
        return parts[0] if parts else None
    return described_by(map(ItemChange.of, parts))


def _joined_histories(logs: list[EventLog]) -> EventLog | None:
    if len(logs) < 2:
        return logs[0] if logs else None
    return joined([replace(log, types=None, meanings=Meanings()) for log in logs])
