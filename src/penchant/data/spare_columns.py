"""What the columns with no role may offer: times, values, event types, or an order's number."""

import re
from collections.abc import Iterator, Mapping
from itertools import groupby

import numpy as np

from penchant.data.roles import Column
from penchant.limits import MAX_VALUE
from penchant.tables.cells import MISSING, Cells, Fault, cells_of, faults_where
from penchant.tables.numbers import to_numbers
from penchant.tables.table import Table, plain_name
from penchant.tables.times import TimeReader

_MOST_COLUMNS = 100  # that are looked at
_MOST_NAMED = 4
_ID_NAME = re.compile(r"(\b|_)(?i:id|no|zip|phone|year|index|rank)$|[a-z](Id|ID)$|^$|^Unnamed")
_TIME_NAME = re.compile(r"(?i:(time(stamp)?|date|[ _]at)$|^date[ _]|^(day|week)$)|[a-z]At$")
_YEAR_AND_CLOCK = re.compile(r"(?=.*\b(19|20)\d\d\b).*\d:\d\d:\d\d")
_EVENT_NAME = re.compile(r"(event|(inter)?action|behaviou?r)(type|name)?|type")
_VALUE_NAME = re.compile(r"rating|stars|quantity|qty", re.IGNORECASE)
_ACTIONS = re.compile(r"view|click|cart|buy|purchase|like|play|skip", re.IGNORECASE)
_RECENT = np.array(["1995", "2040"], "M8[us]").view(np.int64)  # when a number passes for a time


def unused_columns(table: Table, roles: Mapping[str, int]) -> list[int]:
    return [at for at in range(len(table.columns)) if at not in roles.values()]


def suggestions(
    table: Table, roles: Mapping[str, int], given: Mapping[str, Column]
) -> Iterator[str]:
    """A sentence for each role that a spare column could fill, unless the role is switched off."""
    wanted = {
        role for role in ("time", "value") if role not in roles and given.get(role, 0) is None
    }
    wanted |= {"event"} if "value" in wanted else set()
    spare = unused_columns(table, roles)[:_MOST_COLUMNS] if wanted and table.head else []
    likely = {at: _likely_role(table, at) for at in spare}
    for role in sorted(wanted, reverse=True):
        found = [at for at in spare if likely[at] == role]
        found.sort(key=lambda at: not _VALUE_NAME.search(table.columns[at]))
        if found:
            yield _suggestion(table, role, found)


def _suggestion(table: Table, role: str, found: list[int]) -> str:
    name = table.columns[found[0]]
    choice = repr(name) if table.headed and re.fullmatch(r"[\w .:()/-]{1,60}", name) else found[0]
    use = f"{role}={choice} (--{role} {choice})"
    use += " and event_values= (--event-values)" if role == "event" else ""
    off = "value" if role == "event" else role
    return (
        f"Not used: {' or '.join(map(table.describe, found[:_MOST_NAMED]))} may hold the "
        f"{'event type' if role == 'event' else role}. Use it with {use}, or silence this with "
        f"{off}=False (--no-{off})."
    )


def _likely_role(table: Table, position: int) -> str | None:
    """Judge a column by its header and by most of its first cells."""
    name, texts = table.columns[position], [text for text in table.sample(position) if text]
    if _TIME_NAME.search(name) and not _VALUE_NAME.match(name) and not texts:
        return "time"
    cells = cells_of(texts, name)
    numbers, faults = to_numbers(cells, MAX_VALUE * 1e9, True, table.semicolons)
    numeric = _mostly_good(cells, faults)
    times, faults = TimeReader().convert(cells)
    if numeric and _ID_NAME.search(name):
        return None
    if _mostly_good(cells, faults) and (not numeric or _RECENT[0] < np.median(times) < _RECENT[1]):
        return "time"
    if _TIME_NAME.search(name) and any(re.search(r"\d", text) for text in texts):
        return "time"
    if 2 * sum(bool(_YEAR_AND_CLOCK.match(text[:40])) for text in texts) > len(texts):
        return "time"  # in a form that needs time_format
    if _VALUE_NAME.search(name) or (numeric and np.ptp(numbers) > 0):
        return "value"
    actions = 2 * sum(bool(_ACTIONS.search(text[:30])) for text in texts) > len(texts)
    named = _EVENT_NAME.fullmatch(plain_name(name))
    return "event" if (actions or named) and 1 < len(cells.others) <= 20 else None


def _mostly_good(cells: Cells, faults: list[Fault]) -> bool:
    return 2 * sum(len(fault.rows) for fault in faults if not fault.ambiguous) < cells.count


def order_column(table: Table, roles: Mapping[str, int]) -> int | None:
    """The column that numbers the orders, where only an order's first line has its time."""
    times = table.sample(roles["time"]) if "time" in roles else []
    if times.count("") < 2:
        return None
    for at in unused_columns(table, roles)[:_MOST_COLUMNS]:
        lines = groupby(zip(table.sample(at), times, strict=True), key=lambda line: line[0])
        orders = [(key, [time for _, time in group]) for key, group in lines]
        keys = {key for key, _ in orders}
        if len(keys) == len(orders) > 1 and "" not in keys:
            later = [time for _, (first, *rest) in orders if first for time in rest]
            if len(later) > 1 and not any(later):
                return at
    return None


def share_order_times(times: np.ndarray, faults: list[Fault], orders: Cells) -> list[Fault]:
    """Give a line with no time that of its order's first line. Returns the faults that remain."""
    missing, bad = np.zeros((2, len(times)), bool)
    for fault in faults:
        (missing if fault.cause == MISSING[0] else bad)[fault.rows] = True
    orders = orders.as_others()
    numbered = orders.by_row(None, np.array([each is not None for each in orders.others]))
    continues = missing & numbered & (np.diff(orders.other_codes, prepend=-1) == 0)
    source = np.maximum.accumulate(np.where(continues, 0, np.arange(len(times))))
    times[:] = times[source]
    others = [fault for fault in faults if fault.cause != MISSING[0]]
    return others + faults_where(missing & (missing | bad)[source], *MISSING)
