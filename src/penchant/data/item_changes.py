"""Changes to some cells of a catalogue, and the one rule by which they are made."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from penchant.data.attribute_cells import AttributeCells, BadAttribute
from penchant.data.catalogue import Catalogue, Column, DescribedItems
from penchant.data.ids import IdIndex, id_array, index_ids, key_of
from penchant.errors import DataError
from penchant.limits import MAX_ATTRIBUTE_NAME_LENGTH, MAX_ATTRIBUTES
from penchant.tables.cells import quoted
from penchant.tables.table import plain_name

_RESERVED = re.compile(r"\$|item\Z")  # for operators in rules, and for the id


class NewCells(NamedTuple):
    """One attribute's new values, and the distinct places of their items among a change's ids."""

    places: np.ndarray
    column: Column

    def kept(self, mask: np.ndarray) -> "NewCells":
        if mask.all():
            return self
        return NewCells(self.places[mask], self.column.taken(np.flatnonzero(mask)))


@dataclass(frozen=True, eq=False)
class ItemChange:
    """Items to add if they are new, and cells to set. An empty cell clears a value."""

    ids: IdIndex
    attributes: dict[str, NewCells]

    @classmethod
    def of(cls, items: DescribedItems) -> "ItemChange":
        """Every item and attribute, with the cells that have a value or were cleared online."""
        rows = np.arange(len(items.ids))
        attributes = {
            name: NewCells(rows, column).kept(column.filled() | column.online)
            for name, column in items.catalogue.columns.items()
        }
        return cls(items.ids, attributes)

    @classmethod
    def made_online(cls, items: DescribedItems) -> "ItemChange":
        """The cells that were set online, with their items."""
        masks = {name: column.online for name, column in items.catalogue.columns.items()}
        rows = np.flatnonzero(np.any(list(masks.values()), axis=0))
        attributes = {
            name: NewCells(np.flatnonzero(mask[rows]), column.taken(np.flatnonzero(mask)))
            for (name, mask), column in zip(
                masks.items(), items.catalogue.columns.values(), strict=True
            )
            if mask.any()
        }
        return cls(IdIndex(items.ids.take(rows)), attributes)

    def as_json(self) -> dict[str, Any]:
        return {
            "items": [key_of(each) for each in self.ids.values.tolist()],
            "attributes": {
                name: {
                    "kind": column.kind,
                    "places": places.tolist(),
                    "values": column.cells(np.arange(len(places))),
                }
                for name, (places, column) in self.attributes.items()
            },
        }

    @classmethod
    def from_json(cls, described: dict[str, Any]) -> "ItemChange":
        """What `as_json` gave, as a change made online."""
        attributes = {}
        for name, each in described["attributes"].items():
            column = _converted(name, each["values"], each["kind"])
            column.online[:] = True
            attributes[name] = NewCells(np.array(each["places"], int), column)
        return cls(IdIndex(id_array(described["items"])), attributes)

    def checked(self, catalogue: Catalogue) -> "ItemChange":
        """In the catalogue's kinds, or a `DataError` if a value or an attribute does not fit."""
        check_names([*catalogue.columns, *self.attributes])
        for name, near in _spellings(self.attributes, catalogue).items():
            if near != name:
                raise DataError(f"The catalogue spells {name!r} as {near!r}. Use that name.")
        change, misfits = self.fitted(catalogue)
        for name, (place, *_) in misfits.items():
            places, column = self.attributes[name]
            raise DataError(
                f"The catalogue's {name!r} is of the kind {catalogue.columns[name].described()}, "
                f"and the item{quoted(self.ids.values[places[place]])} is given one of the kind "
                f"{column.described()}{quoted(column.cell(place))}. Correct it, or give every "
                "part of the catalogue the same kinds= (--kind)."
            )
        return change

    def fitted(self, catalogue: Catalogue) -> tuple["ItemChange", dict[str, np.ndarray]]:
        """In the catalogue's names and kinds; and which cells of each had to be left out."""
        attributes, misfits, room = {}, {}, MAX_ATTRIBUTES - len(catalogue.columns)
        for given, name in _spellings(self.attributes, catalogue).items():
            new = self.attributes[given]
            fits, like = np.ones(len(new.places), bool), catalogue.columns.get(name)
            if like is None and new.column.values.shape[1:] == (0,):
                continue  # vectors, whose length is not known yet
            if like is None and (room := room - 1) < 0:
                fits[:] = False
            elif like is None or like.described() == new.column.described():
                attributes[name] = new
            else:
                column, fits = _in_kind_of(like, name, new.column)
                attributes[name] = NewCells(new.places[fits], column)
            if not fits.all():
                misfits[name] = np.flatnonzero(~fits)
        return ItemChange(self.ids, attributes), misfits

    def apply(self, catalogue: Catalogue, rows: np.ndarray, size: int) -> dict[str, np.ndarray]:
        """Set the cells of a fitted change, whose ids have `rows` among `size` items.

        Only a value set online replaces one set online. Returns each attribute's changed rows.
        """
        changed = {}
        for name, new in self.attributes.items():
            if name not in catalogue.columns:
                sources = np.full(size, -1)
                sources[rows[new.places]] = np.arange(len(new.places))
                catalogue.columns[name] = new.column.taken(sources)
                changed[name] = rows[new.places[new.column.filled()]]
                continue
            column = catalogue.columns[name]
            places, cells = new.kept(new.column.online | ~column.online[rows[new.places]])
            changed[name] = column.assign(rows[places], cells)
        return changed


def described_by(changes: Iterable[ItemChange], *, strict: bool = True) -> DescribedItems:
    """The catalogue that these changes make of an empty one."""
    changes, catalogue = list(changes), Catalogue()
    ids, rows = changes[0].ids, [np.arange(len(changes[0].ids))]
    if len(changes) > 1:
        ids, moves = index_ids(np.concatenate([each.ids.values for each in changes]))
        rows = np.split(moves, np.cumsum([len(each.ids) for each in changes])[:-1])
    for change, its_rows in zip(changes, rows, strict=True):
        fitted = change.checked(catalogue) if strict else change.fitted(catalogue)[0]
        fitted.apply(catalogue, its_rows, len(ids))
    return DescribedItems(ids, catalogue)


def check_names(names: Iterable[str]) -> None:
    distinct = dict.fromkeys(names)
    if len(distinct) > MAX_ATTRIBUTES:
        raise DataError(
            f"A catalogue has at most {MAX_ATTRIBUTES} attributes; got {len(distinct):,}. Choose "
            "some with columns=, and give an embedding as one column of lists."
        )
    for name in distinct:
        is_text = name.encode(errors="ignore").decode() == name
        if not (is_text and 0 < len(name) <= MAX_ATTRIBUTE_NAME_LENGTH) or _RESERVED.match(name):
            raise DataError(
                f"{name!r:.80} cannot name an attribute. A name has 1 to "
                f"{MAX_ATTRIBUTE_NAME_LENGTH} characters, does not start with $, and is not "
                "'item'. Rename it, or leave it out with columns=."
            )


def _spellings(names: Iterable[str], catalogue: Catalogue) -> dict[str, str]:
    """Each name as the catalogue spells it, which may differ in case or punctuation."""
    usual = {plain_name(name) or name: name for name in catalogue.columns}
    known = catalogue.columns
    return {name: name if name in known else usual.get(plain_name(name), name) for name in names}


def _converted(name: str, cells: list[Any], kind: str) -> Column:
    return AttributeCells(name, cells, np.arange(len(cells))).column(kind)


def _in_kind_of(like: Column, name: str, column: Column) -> tuple[Column, np.ndarray]:
    """Those cells of `column` that can be of another's kind, and a mask of which they are."""
    rows = np.flatnonzero(column.filled())
    cells = column.cells(rows)

    def fit(cells: list[Any]) -> bool:
        try:
            return _converted(name, cells, like.kind).described() == like.described()
        except BadAttribute:
            return False

    mask, converted = np.ones(len(column), bool), like.taken(np.full(len(column), -1))
    if not fit(cells):
        verdicts = {key: fit([cell]) for key, cell in {repr(c): c for c in cells}.items()}
        mask[rows] = [verdicts[repr(cell)] for cell in cells]
    if good := list(compress(cells, mask[rows])):
        converted.assign(rows[mask[rows]], _converted(name, good, like.kind))
    converted.online[:] = column.online
    return converted.taken(np.flatnonzero(mask)), mask
