"""Reading the lists that another system has made: a table of user, rank and item."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from penchant.data.id_columns import IdColumn
from penchant.data.ids import IdIndex
from penchant.data.roles import USUAL
from penchant.errors import DataError
from penchant.limits import MAX_VALUE
from penchant.tables.bad_rows import BadRows, repeated_headers
from penchant.tables.cells import faults_where
from penchant.tables.numbers import to_numbers
from penchant.tables.sources import sources_in
from penchant.tables.table import Table, Wanted, plain_name

_RANK = ({"rank"}, {"position", "pos", "place", "slot", "ranking"})
_ONE_LIST = "Give each user one list"


@dataclass(frozen=True, eq=False)
class RankedLists:
    """A row for each place in a list, by user and then best first."""

    name: str
    users: IdIndex
    items: IdIndex
    user_rows: np.ndarray
    item_rows: np.ndarray


def read_lists(
    source: Any,
    event_columns: Mapping[str, str],
    *,
    delimiter: str | None = None,
    encoding: str | None = None,
) -> RankedLists:
    """The user and the item go by their usual headers, or by those that they have in the events."""
    headers: dict[str, Any] = {
        role: (*USUAL[role], {plain_name(event_columns.get(role, role))})
        for role in ("user", "item")
    }
    headers["rank"] = _RANK
    known = {name for tiers in headers.values() for tier in tiers for name in tier}
    first, *others = sources_in(source, known, delimiter, encoding)
    if others:
        raise DataError("The lists are in several parts. Join them into one table.")
    with first.opened() as table:
        if not table.columns:
            raise DataError(f"{table.name} is empty. Check the export.")
        return _lists_in(table, {role: _column(table, role, headers[role]) for role in headers})


def _column(table: Table, role: str, tiers: tuple[set[str], ...]) -> int:
    for names in tiers if table.headed else ():
        found = [at for at, name in enumerate(table.columns) if plain_name(name) in names]
        if len(found) == 1:
            return found[0]
        if found:
            break
    raise DataError(
        f"{table.name}: cannot tell which column holds the {role}. Lists need a row for each "
        "recommendation, under the headers user, rank and item, with rank 1 as the best. "
        + table.listing()
    )


def _lists_in(table: Table, columns: dict[str, int]) -> RankedLists:
    scan = table.scan(
        [Wanted(at, "number" if role == "rank" else "id") for role, at in columns.items()]
    )
    cells = dict(zip(columns, scan.cells, strict=True))
    if not cells["user"].count:
        raise DataError(f"{table.name} has no lists. Check the export.")
    bad = BadRows(table, cells["user"].count, scan.broken)

    def refuse(**faults: Any) -> None:
        for role, found in faults.items():
            bad.add(role, columns[role], cells[role], found)
        bad.refuse(skippable=False)

    again = repeated_headers(table, [columns["user"], columns["item"]], scan.cells[:2])
    user_ids, item_ids = (IdColumn(cells[role], table.from_text) for role in ("user", "item"))
    ranks, faults = to_numbers(cells["rank"], MAX_VALUE, False, table.semicolons)
    refuse(user=again + user_ids.faults, item=item_ids.faults, rank=faults)

    everything = np.ones(len(ranks), bool)  # with no mask, the cells would be used up
    (users, user_rows), (items, item_rows) = user_ids.index(everything), item_ids.index(everything)
    refuse(
        rank=faults_where(ranks % 1 > 0, "is not a whole number", "Number each list 1, 2, 3")
        + faults_where(_repeats(user_rows, ranks), "comes twice for its user", _ONE_LIST),
        item=faults_where(_repeats(user_rows, item_rows), "comes twice for its user", _ONE_LIST),
    )
    order = np.lexsort((ranks, user_rows))
    return RankedLists(table.name, users, items, user_rows[order], item_rows[order])


def _repeats(user_rows: np.ndarray, column: np.ndarray) -> np.ndarray:
    """Whether an earlier row has the same user and the same entry in `column`."""
    order, found = np.lexsort((column, user_rows)), np.zeros(len(column), bool)
    found[order[1:]] = (np.diff(user_rows[order]) == 0) & (np.diff(column[order]) == 0)
    return found
