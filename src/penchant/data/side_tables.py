"""Reading labels, exposure, attributes and missing weights: tables that start with an id."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from penchant.data.id_columns import EXPORTED_GAPS, IdColumn, is_gap
from penchant.data.ids import IdIndex, Key, index_ids, key_of
from penchant.data.log import AttributeTable
from penchant.data.missing_weights import in_order
from penchant.data.roles import USUAL, USUAL_NAMES, find_column, known_names
from penchant.errors import DataError, SettingsError
from penchant.limits import MAX_ID_LENGTH, MAX_MISSING_COLUMNS, MAX_VALUE
from penchant.tables.bad_rows import BadRows, repeated_headers
from penchant.tables.cells import Cells, cells_of, faults_where, quoted, text_of
from penchant.tables.numbers import to_numbers
from penchant.tables.selections import tidied
from penchant.tables.sources import sources_in
from penchant.tables.table import Table, Wanted, plain_name

# In order of preference.
LABEL_NAMES = (
    *("label", "title", "name", "productname", "itemname", "producttitle", "movietitle"),
    *("displayname", "description"),
)
_EXPOSURES = ("exposure", "exposures", "impressions", "views", "shown")
_TOTALS = ("total", "grandtotal", "all")  # what a pivot table calls its margin
_ATTRIBUTES = ("age", "gender", "sex", "country", "city", "region", "occupation", "zip")
_SIDE_NAMES = USUAL_NAMES | {"id", "code", *LABEL_NAMES, *_EXPOSURES, *_ATTRIBUTES}
_CATALOGUE_NAMES = _SIDE_NAMES | {
    "price",
    "category",
    "brand",
    "tags",
    "genres",
    "instock",
    "stock",
}
_IDS = USUAL["item"][0] | {"id"}
_LABEL_JOINER = " - "
# Reads as a number, as postcodes and age bands may, but is none.
CODE = re.compile(r"0\d|[+(a-zA-Z]|\d+[eE]\d|.*-$")


@dataclass
class _ScannedTable:
    """One table of a side source, scanned."""

    table: Table
    bad: BadRows
    id_position: int
    ids: IdColumn
    columns: dict[int, Cells]

    def indexed(self, known: IdIndex) -> tuple[IdIndex, np.ndarray]:
        self.bad.refuse(skippable=False)
        ids, rows = self.ids.index(None)
        if ids.values.dtype != object or all(str(each).isascii() for each in ids.values):
            return ids, rows
        ids, moves = index_ids([_spelled_as_in(known, each) for each in ids.values])
        return ids, moves[rows]


@dataclass(frozen=True)
class SideSource:
    source: Any
    columns: Any
    delimiter: str | None
    encoding: str | None
    all_new: bool = False  # it is no mistake if the data has none of its items
    not_ids: Collection[str] = ()  # headers that are known to be attributes

    def labels(self, items: IdIndex) -> dict[Key, str]:
        labels: dict[Key, str] = {}
        for part in self.parts("item", items, "text", _preferring(LABEL_NAMES)):
            ids, rows = part.indexed(items)
            texts = [_texts(cells, part.table) for cells in part.columns.values()]
            last = _last_filled(rows, np.any([each.astype(bool) for each in texts], 0), len(ids))
            if not part.table.borrowed and len(ids) and (last < 0).all():
                raise DataError(
                    f"{part.table.name}, {part.table.describe(next(iter(part.columns)))} is empty. "
                    f"Choose the labels' column with columns=. {part.table.listing()}"
                )
            for each, row in zip(ids.values.tolist(), last.tolist(), strict=True):
                if row >= 0:
                    pieces = (column[row] for column in texts if column[row])
                    labels[key_of(each)] = _LABEL_JOINER.join(pieces)
        return labels

    def attributes(self, users: IdIndex) -> Iterator[AttributeTable]:
        for part in self.parts("user", users, "text", lambda table, rest: rest):
            ids, rows = part.indexed(users)
            columns: dict[str, np.ndarray] = {}
            for position, cells in part.columns.items():
                texts = _attribute_texts(cells, part.table)
                last = _last_filled(rows, texts.astype(bool), len(ids))
                name = part.table.columns[position]
                if (last >= 0).any():
                    name = f"column {position}" if not name or name in columns else name
                    columns[name] = np.append(texts, np.array([None]))[last]
            described = np.zeros(len(ids), bool)
            for column in columns.values():
                described |= column.astype(bool)
            if not described.any() and not part.table.borrowed:
                raise DataError(f"{part.table.name} has no attributes. Check the export.")
            kept = {name: column[described] for name, column in columns.items()}
            yield AttributeTable(IdIndex(ids.values[described]), kept)

    def exposure(self, items: IdIndex) -> dict[Key, float]:
        exposure: dict[Key, float] = {}
        for part in self.parts("item", items, "number", _preferring(_EXPOSURES)):
            if len(part.columns) != 1:
                raise SettingsError("Exposure comes from one column. Name only that in columns=.")
            ((position, cells),) = part.columns.items()
            numbers, faults = to_numbers(cells, MAX_VALUE, False, part.table.semicolons)
            part.bad.add("exposure", position, cells, faults)
            ids, rows = part.indexed(items)
            keys = [key_of(each) for each in ids.values.tolist()]
            pairs = zip(rows.tolist(), numbers.tolist(), strict=True)
            clashes = [exposure.setdefault(keys[row], number) != number for row, number in pairs]
            reason = ("differs from the item's earlier one", "Give each item one row")
            part.bad.add("exposure", position, cells, faults_where(np.array(clashes), *reason))
            part.bad.refuse(skippable=False)
        return exposure

    def missing_weights(
        self, side: str, known: IdIndex
    ) -> tuple[tuple[str, ...], dict[Key, np.ndarray]]:
        """The names of the columns after the id, and each id's numbers."""
        columns: tuple[str, ...] = ()
        weights: dict[Key, np.ndarray] = {}
        for part in self.parts(side, known, "number", _weight_columns):
            table, found = part.table, []
            _check_weighed_ids(part, side, known)
            for position, cells in part.columns.items():
                numbers, faults = to_numbers(cells, MAX_VALUE, False, table.semicolons)
                part.bad.add("weight", position, cells, faults)
                found.append(numbers)
            ids, rows = part.indexed(known)
            keys = [key_of(each) for each in ids.take(rows).tolist()]
            read = dict(zip(keys, np.column_stack(found).astype(np.float64), strict=True))
            if len(read) < len(keys) or not weights.keys().isdisjoint(read):
                twice = Counter([*weights, *keys]).most_common(1)[0][0]
                raise DataError(
                    f"{table.name} repeats the {side}{quoted(twice)}. Give each {side} one row of "
                    "missing weights, with a column for each month, region or the like."
                )
            names = tuple(table.columns[position] for position in part.columns)
            columns = columns or names
            weights |= in_order(columns, names, read, "the first file", table.name)
        return columns, weights

    def parts(
        self, side: str, ids: IdIndex, kind: Any, default: Callable[[Table, list[int]], list[int]]
    ) -> Iterator[_ScannedTable]:
        several = isinstance(self.columns, Iterable) and not isinstance(self.columns, str)
        named = None if self.columns is None else list(self.columns) if several else [self.columns]
        if named == []:
            raise SettingsError("columns= is empty. Name a column, or leave it out.")
        known = known_names(named or (), _CATALOGUE_NAMES if kind == "any" else _SIDE_NAMES)
        sources = sources_in(_as_columns(self.source), known, self.delimiter, self.encoding)
        for source in sources:
            with source.opened() as table:
                if kind == "any":
                    table.survey()
                if not table.columns and len(sources) > 1:
                    continue
                if len(table.columns) < 2:
                    raise DataError(
                        f"{table.name} needs a column of {side} ids and at least one beside it."
                    )
                attempts = []
                positions = _id_positions(table, side, ids)
                if kind == "any":
                    positions = [_catalogue_id(table, positions, ids, self.not_ids)]
                for id_position in positions:
                    if named:
                        chosen = [find_column(table, each, "columns=") for each in named]
                    else:
                        rest = [at for at in range(len(table.columns)) if at != id_position]
                        named_rest = [at for at in rest if not _holds_row_numbers(table, at)]
                        chosen = default(table, named_rest or rest)
                    attempts.append(_scanned(table, side, id_position, chosen, kind))
                    if matched := any(_known(attempts[-1].ids, ids)):
                        break
                # A file for other items is a mistake; attributes may all be of users yet to come.
                lone_file = not table.borrowed and len(sources) == 1
                if not matched and side == "item" and lone_file and len(ids) and not self.all_new:
                    attempts[0].bad.refuse(skippable=False)
                    raise DataError(
                        f"{table.name} mentions none of the data's items, not even the first"
                        f"{quoted(ids.values[0])}. Its first column must "
                        f"hold their ids, under a name such as item_id. {table.listing()}"
                    )
                yield attempts[-1 if matched else 0]


def check_exposure(exposure: Mapping[Key, float], items: IdIndex) -> None:
    found = [exposure.get(key_of(each)) for each in items.values.tolist()]
    if None in found:
        raise DataError(
            f"Every item needs an exposure, and {found.count(None):,} of {len(items):,} have none, "
            f"among them the item{quoted(items.values[found.index(None)])}. "
            "Add them to the exposure table."
        )
    if found and not any(found):
        raise DataError("Every item has an exposure of 0. Check the column, or leave exposure out.")


def _as_columns(source: Any) -> Any:
    """A dict from id to label or number, as the table that it stands for."""
    if isinstance(source, Mapping) and source:
        values = list(source.values())
        if all(isinstance(each, str) or not isinstance(each, Iterable) for each in values):
            return {"id": list(source), "value": values}
    return source


def _preferring(names: Sequence[str]) -> Callable[[Table, list[int]], list[int]]:
    def choose(table: Table, rest: list[int]) -> list[int]:
        found = (at for name in names for at in rest if plain_name(table.columns[at]) == name)
        return [next(found, rest[0])]

    return choose


def _weight_columns(table: Table, rest: list[int]) -> list[int]:
    if not table.headed and not table.borrowed:
        raise DataError(
            f"{table.name} needs a header, since missing weights are matched by their columns' "
            "names. Bare numbers cannot be told from data, so write month_1 or 2024-01, not 1."
        )
    if len(rest) > MAX_MISSING_COLUMNS:
        raise DataError(
            f"{table.name} has {len(rest):,} columns of missing weights, and the limit is "
            f"{MAX_MISSING_COLUMNS}. Merge some, such as days into weeks."
        )
    if len({table.columns[at] for at in rest}) < len(rest):
        raise DataError(f"{table.name} has two columns of one name. {table.listing()}")
    if len(rest) > 1 and plain_name(last := table.columns[rest[-1]]) in _TOTALS:
        raise DataError(
            f"{table.name} ends in the column {last!r:.80}. A total of the others would outweigh "
            "them, so remove it. If it is no total, rename it."
        )
    return rest


def _check_weighed_ids(part: _ScannedTable, side: str, known: IdIndex) -> None:
    """Where ids are small numbers, a table that is the wrong way round would match some."""
    table, other = part.table, "item" if side == "user" else "user"
    name = table.columns[part.id_position]
    if any(plain_name(name) in names for names in USUAL[other]):
        raise DataError(
            f"The {side}s' missing weights have their ids under {name!r:.80}, as if they were the "
            f"{other}s'. Give the users' table first and the items' second, or call that column id."
        )
    if table.borrowed and plain_name(name) not in _SIDE_NAMES and known.row(name) >= 0:
        raise DataError(
            f"The first column of the {side}s' missing weights is named after the {side} "
            f"{name!r:.80}. Give a column of ids and then one for each weight, as in "
            f'{{"{side}": [...], "north": [...], "south": [...]}}.'
        )


def _holds_row_numbers(table: Table, position: int) -> bool:
    """Whether a column has the header, or the lack of one, that pandas and R give row numbers."""
    name = table.columns[position]
    indexed = position == 0 and plain_name(name) == "index"
    return not name or indexed or plain_name(name).startswith("unnamed0")


def _id_positions(table: Table, side: str, ids: IdIndex) -> list[int]:
    """The columns to try as the id: the first, then those that are called one."""
    usual, less_usual = USUAL[side]
    names = [plain_name(name) for name in table.columns]
    called_id = [at for at, name in enumerate(names) if at and name in usual | {"id"}]
    if not _holds_row_numbers(table, 0):
        return [0, *called_id]
    others = [at for at in range(len(names)) if not _holds_row_numbers(table, at)]
    if len(others) < 2:
        return [0]
    if called_id:  # with no falling back, since row numbers match any small ids
        return called_id
    second = others[0]
    if names[second] in less_usual or names[second].endswith(("id", "code")):
        scan = table.scan([Wanted(0, "id"), Wanted(second, "id")])
        by_chance, found = (sum(_known(IdColumn(c, table.from_text), ids)) for c in scan.cells)
        # A brand's id, or a title such as 300, matches only a few.
        if found and 2 * found >= by_chance:
            return [second]
    return [0]


def _catalogue_id(
    table: Table, positions: list[int], items: IdIndex, not_ids: Collection[str]
) -> int:
    """Of these columns, the one that holds most of the items, or else the first called an id."""
    positions = [at for at in positions if table.columns[at] not in not_ids] or positions
    if len(positions) == 1:
        return positions[0]
    name = plain_name(table.columns[positions[0]])
    if not name.endswith(("id", "code", "number", "no")) and name not in _IDS | USUAL["item"][1]:
        # Prices may match ids that are numbers, but nothing matches text by chance.
        positions = positions[1:] + positions[:1] * (items.values.dtype == object)
    scan = table.scan([Wanted(at, "id") for at in positions])
    counts = [sum(_known(IdColumn(cells, table.from_text), items)) for cells in scan.cells]
    return positions[counts.index(max(counts))]


def _scanned(
    table: Table, side: str, id_position: int, chosen: list[int], kind: Any
) -> _ScannedTable:
    scan = table.scan([Wanted(id_position, "id"), *(Wanted(at, kind) for at in chosen)])
    bad = BadRows(table, scan.cells[0].count, scan.broken)
    ids = IdColumn(scan.cells[0], table.from_text)
    # A repeated header would become a user, or an item of the catalogue. Other tables add none.
    adds = side == "user" or kind == "any"
    again = repeated_headers(table, [id_position, chosen[0]], scan.cells[:2]) if adds else []
    bad.add(side, id_position, scan.cells[0], again + ids.faults)
    columns = dict(zip(chosen, scan.cells[1:], strict=True))
    return _ScannedTable(table, bad, id_position, ids, columns)


def _known(column: IdColumn, ids: IdIndex) -> Iterator[bool]:
    """For each distinct id in the column, whether the data has it."""
    keep = np.ones(len(column), bool)
    for fault in column.faults:
        keep[fault.rows] = False
    return (ids.row(_spelled_as_in(ids, each)) >= 0 for each in column.index(keep)[0].values)


def _spelled_as_in(known: IdIndex, given: Key) -> Key:
    """Spell an id as `known` does, since two files may store its accents differently."""
    if isinstance(given, str) and not given.isascii():
        for spelling in (given, *(unicodedata.normalize(form, given) for form in ("NFC", "NFD"))):
            if len(spelling) <= MAX_ID_LENGTH and known.row(spelling) >= 0:
                return spelling
    return given


def _texts(cells: Cells, table: Table) -> np.ndarray:
    """Each row's text, or None."""
    cells = cells.as_others()
    texts = [text_of(cell).encode(errors="replace").decode() for cell in cells.others]
    if table.from_text:  # macOS stores accents apart from their letters
        texts = [unicodedata.normalize("NFC", tidied(t)).replace("\xa0", " ") for t in texts]
        texts = ["" if text == "NULL" or text in EXPORTED_GAPS else text for text in texts]
    return cells.by_row(None, np.array([text or None for text in texts], object))


def _attribute_texts(cells: Cells, table: Table) -> np.ndarray:
    """As `_texts`. In a file's column of numbers, 25, 25.0 and 2.5E+01 are one value."""
    texts = _texts(cells, table)
    if not table.from_text:
        return texts
    filled = np.array([bool(text) and not is_gap(text) for text in texts], bool)
    written = cells_of(texts[filled], "")
    numbers, faults = to_numbers(written, MAX_VALUE, True, table.semicolons)
    if faults or not filled.any() or any(map(CODE.match, written.others)):
        return texts
    plain = np.full(len(texts), None)
    plain[filled] = _texts(Cells(len(numbers), numbers.astype(np.float64)), table)
    return plain


def _last_filled(rows: np.ndarray, filled: np.ndarray, count: int) -> np.ndarray:
    """For each id, the last row of the table where it has a cell, or -1."""
    last = np.full(count, -1)
    np.maximum.at(last, rows[filled], np.flatnonzero(filled))
    return last
