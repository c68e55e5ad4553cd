"""Reading one table as an event log."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from penchant.data.id_columns import IdColumn
from penchant.data.log import EventLog
from penchant.data.meanings import NO_TYPE, Meanings
from penchant.data.roles import Column, choose_roles, found_roles
from penchant.data.shapes import wrong_shape
from penchant.data.spare_columns import order_column, share_order_times, suggestions, unused_columns
from penchant.errors import DataError
from penchant.kernels.arrays import narrowed
from penchant.limits import MAX_VALUE, MAX_WEIGHT
from penchant.tables.bad_rows import BadRows, repeated_headers
from penchant.tables.cells import BadCell, Cells, Fault, convert_others, text_of
from penchant.tables.numbers import to_numbers
from penchant.tables.table import Table, Wanted, positional_names
from penchant.tables.times import TimeReader

_EARLIEST_UNIX_TIME = 5e8  # 1985
_SAMPLE = 1000  # rows
_KINDS: dict[str, Any] = {
    "user": "id",
    "item": "id",
    "value": "number",
    "weight": "number",
    "time": "time",
    "event": "text",
}


@dataclass(frozen=True)
class EventReader:
    """The options of one `read`, applied to each table of its source."""

    columns: Mapping[str, Column]
    meanings: Meanings
    times: TimeReader
    skip: bool | None  # None where the caller offers no skipping

    def read(self, table: Table) -> EventLog:
        doubt = self._check_shape(table)
        roles = choose_roles(table, self.columns)
        if self.meanings.like_above is not None and "value" not in roles:
            raise DataError(
                f"like_above (--like-above) needs ratings, and {table.name} has no column of "
                "them. Name it with value= (--value)."
            )
        wanted = [Wanted(at, _KINDS[role], self.times.time_format) for role, at in roles.items()]
        orders = order_column(table, roles)
        scan = table.scan(wanted if orders is None else [*wanted, Wanted(orders, "text")])
        bad = BadRows(table, scan.cells[0].count, scan.broken)
        again = repeated_headers(table, [roles["user"], roles["item"]], scan.cells[:2])
        bad.add("user", roles["user"], scan.cells[0], again)
        ids: dict[str, IdColumn] = {}
        arrays: dict[str, np.ndarray] = {}
        for role, position in roles.items():
            cells = scan.cells.pop(0)  # so that each is freed once converted
            if role in ("user", "item"):
                ids[role] = IdColumn(cells, table.from_text)
                faults = ids[role].faults + (ids[role].footnotes() if role == "user" else [])
            else:
                array, faults = self._converted(role, cells, table)
                if role == "time" and orders is not None:
                    faults = share_order_times(array, faults, scan.cells.pop())
                arrays[role] = array.copy() if table.borrowed and array is cells.typed else array
                del array
                if (
                    not table.headed
                    and self.columns.get("value", False) is None
                    and "value" in arrays
                ):
                    faults += self._times_as_values(role, arrays, roles)
            bad.add(role, position, cells, faults)
        del cells
        if doubt and bad:
            raise doubt
        if not self.skip:
            bad.refuse(skippable=self.skip is not None)
        keep, skipped = bad.skip()
        users, user_rows = ids.pop("user").index(keep)
        items, item_rows = ids.pop("item").index(keep)
        for role in arrays:
            arrays[role] = arrays[role] if keep is None else arrays[role][keep]
            arrays[role] = arrays[role] if role in ("time", "event") else narrowed(arrays[role])
        if "event" in arrays:
            arrays["value"] = narrowed(self.meanings.values_of(arrays["event"]))
        names = table.columns if table.headed else positional_names(len(table.columns))
        return EventLog(
            users,
            items,
            user_rows,
            item_rows,
            values=self.meanings.likes(arrays["value"]) if "value" in arrays else None,
            weights=arrays.get("weight"),
            times=arrays.get("time"),
            types=arrays.get("event"),
            meanings=self.meanings,
            roles={role: names[at] for role, at in roles.items()},
            skipped=skipped,
            unused=tuple(names[at] for at in unused_columns(table, roles) if at != orders),
            suggestions=tuple(suggestions(table, roles, self.columns)),
        )

    def _check_shape(self, table: Table) -> DataError | None:
        """Refuse a table that is not one event a row.

        Naming both the user and the item overrules a doubt, which is then returned, to be raised
        if any row proves bad.
        """
        guessed = all(column is None for role, column in self.columns.items() if role != "event")
        shape = wrong_shape(table, found_roles(table, self.columns), guessed)
        if shape is None:
            return None
        message = f"{table.name} {shape.description}. {shape.remedy}."
        if shape.certain:
            raise DataError(message)
        if self.columns["user"] is not None and self.columns["item"] is not None:
            return DataError(message)
        raise DataError(
            f"{message} Only if each row is one event already, name both its user and its item "
            "column with user= and item= (--user, --item)."
        )

    def _converted(self, role: str, cells: Cells, table: Table) -> tuple[np.ndarray, list[Fault]]:
        if role == "time":
            return self.times.read(cells, table.from_text)
        if role == "event":
            unknown = ("has no value", "Add it to event_values (--event-values)")
            return to_type_codes(cells, self.meanings, unknown)
        limit = MAX_VALUE if role == "value" else MAX_WEIGHT
        return to_numbers(cells, limit, role == "value", table.semicolons)

    def _times_as_values(
        self, role: str, arrays: Mapping[str, np.ndarray], roles: Mapping[str, int]
    ) -> list[Fault]:
        """Catch a file with no header whose third column, where the value belongs, holds times."""
        at, last = roles["value"], roles.get("time")
        if role != ("value" if last is None else "time"):
            return []
        if not (form := _form_of_time(arrays["value"][:_SAMPLE])):
            return []
        if last is None:
            remedy = f"Say which it is with time={at} (--time {at}) or value={at} (--value {at})"
            return [Fault(np.arange(1), f"looks like {form}", remedy, ambiguous=True)]
        if np.median(arrays["time"][:_SAMPLE]) >= _EARLIEST_UNIX_TIME * 1e6:
            return []
        cause = f"looks like a value, and column {at} like {form}"
        remedy = f"Say which is which, as in time={at}, value={last} (--time {at} --value {last})"
        return [Fault(np.arange(1), cause, remedy, ambiguous=True)]


def to_type_codes(
    cells: Cells, meanings: Meanings, unknown: tuple[str, str]
) -> tuple[np.ndarray, list[Fault]]:
    """The code of each cell's event type. `unknown` is the cause and remedy for any other."""
    cells, known = cells.as_others(), meanings.type_codes()

    def code_of(cell: Any) -> int:
        if text_of(cell) not in known:
            raise BadCell(*unknown)
        return known[text_of(cell)]

    codes, faults = convert_others(cells, code_of, NO_TYPE)
    return cells.by_row(None, meanings.code_array(codes)), faults


def _form_of_time(numbers: np.ndarray) -> str | None:
    """Name the kind of time that most of the numbers look like. Exports write 0 for none."""
    numbers = np.nan_to_num(numbers)
    year, month, day = numbers // 10**4, numbers // 100 % 100, numbers % 100
    dates = np.isin(year, range(1985, 2100)) & np.isin(month, range(1, 13))
    dates &= np.isin(day, range(1, 32))
    for form, alike in (("a Unix time", numbers >= _EARLIEST_UNIX_TIME), ("a date", dates)):
        if 2 * np.count_nonzero(alike) > len(numbers):
            return form
    return None
