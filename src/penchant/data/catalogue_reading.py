"""Reading items' attributes: from a table whose first column is the id, or from records."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from penchant.data.attribute_cells import AttributeCells, BadAttribute, clean_cell
from penchant.data.catalogue import KINDS, Catalogue, CategoriesColumn, Column, DescribedItems
from penchant.data.id_columns import TOTAL_WORDS
from penchant.data.ids import IdIndex, Key, index_ids, key_of
from penchant.data.item_changes import ItemChange, NewCells, check_names, described_by
from penchant.data.side_tables import LABEL_NAMES, SideSource
from penchant.errors import DataError, SettingsError
from penchant.memory import require_memory
from penchant.tables.cells import Cells, nested_cells_of, quoted
from penchant.tables.table import Table, plain_name

_LEAVE_OUT = ", or choose other attributes with columns="


@dataclass
class _Gathered:
    """One attribute's cells from all the parts of a source."""

    distinct: list[Any] = field(default_factory=list)
    codes: list[np.ndarray] = field(default_factory=list)
    owners: list[np.ndarray] = field(default_factory=list)  # places in `_Source.ids`

    def add(self, cells: Cells, owners: np.ndarray, rows: Any = slice(None)) -> None:
        cells = cells.as_others()
        self.codes.append(cells.other_codes[rows] + len(self.distinct))
        self.distinct += map(clean_cell, cells.others)
        self.owners.append(owners[rows])


@dataclass
class _Source:
    name: str
    ids: IdIndex
    attributes: dict[str, _Gathered]
    is_table: bool = False
    semicolons: bool = False

    def columns(
        self, given: Any, known: Mapping[str, str]
    ) -> Iterator[tuple[str, np.ndarray, Column]]:
        """Each attribute that has a value or a kind: its name, each row's item, and the rows."""
        kinds = {**known, **_checked_kinds(given, self.attributes)}
        check_names(self.attributes)
        for name, each in self.attributes.items():
            owners, codes = np.concatenate(each.owners), np.concatenate(each.codes)
            cells = AttributeCells(name, each.distinct, codes, self.semicolons)
            if name not in kinds and all(cell is None for cell in each.distinct):
                continue
            try:
                yield name, owners, cells.column(kinds.get(name))
            except BadAttribute as bad:
                place, cause, remedy = bad.args
                if name not in kinds:
                    remedy += ", or give the attribute another kind with kinds= (--kind)"
                    remedy += _LEAVE_OUT * self.is_table
                owner = owners[np.argmax(codes == place)]
                raise self.refusal(owner, name, cells.cells[place], cause, remedy) from None

    def refusal(self, owner: int, name: str, cell: Any, cause: str, remedy: str) -> DataError:
        item = quoted(self.ids.values[owner])
        return DataError(f"{self.name}, item{item}: {name!r}{quoted(cell)} {cause}. {remedy}.")


def read_catalogue(
    side: SideSource, items: IdIndex, kinds: Any, known: Catalogue
) -> DescribedItems:
    """A whole catalogue. `items` tells which column holds the ids, and `known` some kinds."""
    source, attributes = _gathered(side, items, known), {}
    for name, owners, column in source.columns(kinds, known.kinds()):
        attributes[name] = _one_for_each_item(source, name, NewCells(owners, column))
    if not attributes:
        raise DataError(f"{source.name} has no attributes. Check the export.")
    return described_by([ItemChange(source.ids, attributes)])


def read_change(
    side: SideSource, items: IdIndex, kinds: Any, known: Catalogue, *, online: bool
) -> ItemChange:
    """A checked change to the `known` catalogue. A list of dicts is a series of changes."""
    source, attributes = _gathered(side, items, known), {}
    for name, owners, column in source.columns(kinds, known.kinds()):
        if source.is_table:
            attributes[name] = _one_for_each_item(source, name, NewCells(owners, column))
        else:
            attributes[name] = NewCells(owners, column).kept(_last_rows(owners))
        attributes[name].column.online[:] = online
    new = [cells.column.values for name, cells in attributes.items() if name not in known.columns]
    if width := sum(values[:1].nbytes + 1 for values in new):
        size = len(items) + len(source.ids)
        require_memory(width * size, f"Giving {size:,} items these attributes", "Give fewer.")
    return ItemChange(source.ids, attributes).checked(known)


def _last_rows(owners: np.ndarray) -> np.ndarray:
    last = np.full(owners.max(initial=0) + 1, -1)
    np.maximum.at(last, owners, rows := np.arange(len(owners)))
    return last[owners] == rows


def _one_for_each_item(source: _Source, name: str, cells: NewCells) -> NewCells:
    """An item's rows must agree, except that empty ones give way and categories add up."""
    filled, has_value = cells.column.filled(), np.zeros(len(source.ids), bool)
    has_value[cells.places[filled]] = True
    cells = cells.kept(filled | (_last_rows(cells.places) & ~has_value[cells.places]))
    (owners, column), last = cells, _last_rows(cells.places)
    if last.all():
        return cells
    row_of = np.zeros(len(source.ids), int)
    row_of[owners[last]] = np.flatnonzero(last)
    differs = (column.values != column.values[row_of[owners]]).reshape(len(owners), -1).any(axis=1)
    differs &= ~last  # NaN differs from itself
    if differs.any() and isinstance(column, CategoriesColumn):
        pooled: dict[int, list[str]] = {}
        for row, owner in enumerate(owners.tolist()):
            pooled.setdefault(owner, []).extend(column.cell(row) or ())
        lists = AttributeCells(name, list(pooled.values()), np.arange(len(pooled)))
        try:
            return NewCells(np.array(list(pooled)), lists.column("categories"))
        except BadAttribute as bad:
            raise source.refusal(list(pooled)[bad.args[0]], name, None, *bad.args[1:]) from None
    if differs.any():
        row = int(np.argmax(differs))
        cause = f"differs from the item's later one{quoted(column.cell(row_of[owners[row]]))}"
        remedy = "Give each item one row"
        if column.kind == "category":
            remedy += ", or keep them all by giving it the kind categories with kinds= (--kind)"
        remedy += _LEAVE_OUT * source.is_table
        raise source.refusal(owners[row], name, column.cell(row), cause, remedy)
    return cells.kept(last)


def _gathered(side: SideSource, items: IdIndex, known: Catalogue) -> _Source:
    records = _as_records(side.source)
    if records is None:
        return _from_tables(replace(side, not_ids=known.columns), items)
    if side.columns is not None:
        raise SettingsError("columns= is for tables. Leave what you do not want out of the dicts.")
    return _from_records(records)


def _as_records(source: Any) -> list[Mapping] | None:
    """A list of dicts, one dict, or a dict of dicts by id, as a list of dicts."""
    if isinstance(source, list | tuple) and all(isinstance(each, Mapping) for each in source):
        return list(source)
    if not isinstance(source, Mapping) or not source:
        return None
    if all(isinstance(each, Mapping) for each in source.values()):
        return [{**attributes, "item": item} for item, attributes in source.items()]
    plain = [isinstance(each, str) or not hasattr(each, "__iter__") for each in source.values()]
    return [source] if any(plain) else None


def _from_records(records: list[Mapping]) -> _Source:
    named: dict[str, tuple[list[int], list[Any]]] = {"item": ([], [])}
    for place, record in enumerate(records):
        if "item" not in record:
            raise DataError(
                f'items[{place}] has no "item". Give its id, as in {{"item": "A1", "price": 5}}.'
            )
        for name, cell in record.items():
            places, cells = named.get(name) or named.setdefault(name, ([], []))
            places.append(place)
            cells.append(cell)
    ids, owners = index_ids(named.pop("item")[1])
    source = _Source("The list", ids, {})
    for name, (places, cells) in named.items():
        gathered = source.attributes.setdefault(str(name), _Gathered())
        gathered.add(nested_cells_of(cells, repr(name)), owners[places])
    return source


def _from_tables(side: SideSource, items: IdIndex) -> _Source:
    every_id: list[np.ndarray] = []
    source = _Source("", items, {}, is_table=True)
    for part in side.parts("item", items, "any", lambda table, rest: rest):
        (ids, owners), table = part.indexed(items), part.table
        source.name = "The catalogue" if every_id else table.name
        source.ids, source.semicolons = ids, source.semicolons or table.semicolons
        if len(owners) and table.from_text:
            _refuse_other_rows(table, ids.values[owners[0]], ids.values[owners[-1]], items)
        names = [table.columns[at] or f"column {at}" for at in part.columns]
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise DataError(f"{table.name} has several columns called {twice!r:.80}. Rename one.")
        owners = owners + sum(len(each) for each in every_id)
        for name, (at, cells) in zip(names, part.columns.items(), strict=True):
            gathered = source.attributes.setdefault(name, _Gathered())
            gathered.add(cells, owners, table.rows_with(at, len(owners)))
        every_id.append(ids.values)
    if not every_id:
        raise DataError("Every part of the catalogue is empty. Check the export.")
    if len(every_id) > 1:
        source.ids, moves = index_ids(np.concatenate(every_id))
        for gathered in source.attributes.values():
            gathered.owners = [moves[each] for each in gathered.owners]
    return source


def _refuse_other_rows(table: Table, first: Key, last: Key, items: IdIndex) -> None:
    """An unrecognised header, or a row of totals, would become an item."""
    if not table.headed and isinstance(first, str) and items.row(first) < 0:
        raise DataError(
            f"{table.name} starts with a row{quoted(first)} that could be a header or a new item. "
            "Give it a header that calls the first column item, or name attributes with columns=."
        )
    if str(last).lower().rstrip(":") in TOTAL_WORDS and items.row(last) < 0:
        raise DataError(f"{table.name} ends with a row of totals{quoted(last)}. Remove it.")


def _checked_kinds(kinds: Any, attributes: Mapping[str, Any]) -> Mapping[str, str]:
    kinds = {} if kinds is None else kinds
    if not isinstance(kinds, Mapping) or not all(
        isinstance(kind, str) and kind in KINDS for kind in kinds.values()
    ):
        raise SettingsError(
            f"kinds (--kind) must give an attribute one of {', '.join(KINDS)}, as in "
            f'{{"title": "text"}}; got {kinds!r:.80}.'
        )
    if unknown := [name for name in kinds if name not in attributes]:
        raise SettingsError(
            f"kinds (--kind) names {unknown[0]!r:.80}, and the attributes given are "
            f"{', '.join(repr(name[:60]) for name in list(attributes)[:30])}. Check the spelling."
        )
    return kinds


def label_column(catalogue: Catalogue) -> str | None:
    """The attribute that is called title, name or the like."""
    texts = [name for name, kind in catalogue.kinds().items() if kind in ("text", "category")]
    return next((name for each in LABEL_NAMES for name in texts if plain_name(name) == each), None)


def labels_in(catalogue: Catalogue, ids: IdIndex) -> dict[Key, str]:
    if (name := label_column(catalogue)) is None:
        return {}
    column = catalogue.columns[name]
    rows = np.flatnonzero(column.filled())
    keys = map(key_of, ids.take(rows).tolist())
    return dict(zip(keys, column.cells(rows), strict=True))
