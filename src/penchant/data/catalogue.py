"""The catalogue: a typed column for each attribute of the items, laid out for quick filters."""

from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Any, ClassVar, Self

import numpy as np

from penchant.data.ids import IdIndex
from penchant.kernels.arrays import places_in

KINDS = ("number", "flag", "category", "categories", "text", "vector")
CONTENT_KINDS = ("category", "categories", "text", "vector")  # these shape an item's vector

_versions = count()


class Column:
    """One attribute, with an entry of `values` for each item. Only an online model changes one."""

    EMPTY: ClassVar[float]

    def __init__(self, kind: str, values: np.ndarray, online: np.ndarray | None = None) -> None:
        self.kind = kind
        self._hold(values, online)

    def _hold(self, values: np.ndarray, online: np.ndarray | None) -> None:
        self.values = values
        self.online = np.zeros(len(values), bool) if online is None else online  # set online
        self._room = self.values, self.online
        # No other column has had this number, and it changes when a cell does. New rows, which
        # are empty, leave it as it is.
        self.version = next(_versions)

    def __len__(self) -> int:
        return len(self.values)

    def filled(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return self.values[rows] != self.EMPTY

    def cell(self, row: int) -> Any:
        """The value as users get it, or None."""
        raise NotImplementedError

    def cells(self, rows: np.ndarray) -> list[Any]:
        return list(map(self.cell, rows.tolist()))

    def described(self) -> str:
        """The kind, with a vector's length."""
        return " of ".join([self.kind, *map(str, self.values.shape[1:])])

    def taken(self, rows: np.ndarray) -> Self:
        """A copy with these rows. Row -1 gives an empty one."""
        values, online = self._empty_rows(len(rows))
        known = np.flatnonzero(rows >= 0)
        values[known], online[known] = self.values[rows[known]], self.online[rows[known]]
        return self._with(values, online)

    def copy(self) -> Self:
        return self._with(self.values.copy(), self.online.copy())

    def grow(self, size: int) -> None:
        """Add empty rows, and keep room for more. Earlier views of `values` may be left behind."""
        first = len(self)
        if size >= len(self._room[0]):  # zeros take no memory until they are written to
            shape = (2 * size, *self.values.shape[1:])
            self._room = np.zeros(shape, self.values.dtype), np.zeros(2 * size, bool)
            self._room[0][:first], self._room[1][:first] = self.values, self.online
        self.values, self.online = self._room[0][:size], self._room[1][:size]
        self.values[first:] = self.EMPTY

    def prepare(self) -> None:
        """Do ahead of `assign` the slow work that readers need not wait for."""

    def assign(self, rows: np.ndarray, source: Self) -> np.ndarray:
        """Give these distinct rows the cells of `source`, in order. Returns those that changed."""
        old, new = self.values[rows], self._own_values(source)
        differs = (old != new) & ((old == old) | (new == new))
        differs = differs.any(axis=1) if differs.ndim > 1 else differs
        self.values[rows], self.online[rows] = new, source.online
        if differs.any():
            self.version = next(_versions)
        return rows[differs]

    def _own_values(self, source: Self) -> np.ndarray:
        return source.values

    def _with(self, values: np.ndarray, online: np.ndarray) -> Self:
        twin = copy(self)
        twin._hold(values, online)
        return twin

    def _empty_rows(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        shape = (size, *self.values.shape[1:])
        return np.full(shape, self.EMPTY, self.values.dtype), np.zeros(size, bool)


class NumberColumn(Column):
    """`values` is float64, with NaN for an empty cell."""

    EMPTY = np.nan

    def filled(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return ~np.isnan(self.values[rows])

    def cell(self, row: int) -> float | None:
        number = float(self.values[row])
        return None if number != number else number


class FlagColumn(Column):
    """`values` is int8: 1, 0, or -1 for an empty cell."""

    EMPTY = -1

    def cell(self, row: int) -> bool | None:
        return None if self.values[row] < 0 else bool(self.values[row])


class VectorColumn(Column):
    """`values` is float32 [item, length], with zeros for an empty cell."""

    EMPTY = 0

    def filled(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return np.asarray(self.values[rows].any(axis=1))

    def cell(self, row: int) -> list[float] | None:
        # By way of text, so that 0.1 comes back as 0.1.
        return [float(str(each)) for each in self.values[row]] if self.values[row].any() else None


class Vocabulary:
    """Distinct texts, or tuples of codes. An entry's code is its place, and never changes."""

    def __init__(self, entries: list[Any]) -> None:
        self.entries = entries

    def __len__(self) -> int:
        return len(self.entries)

    @cached_property
    def codes(self) -> dict[Any, int]:
        return {entry: code for code, entry in enumerate(self.entries)}

    def added(self, entries: Iterable[Any]) -> np.ndarray:
        """The int32 code of each entry, with a new one for any that has none. None is -1."""
        codes, known, found = self.codes, self.entries, []
        for entry in entries:
            found.append(code := -1 if entry is None else codes.setdefault(entry, len(known)))
            if code == len(known):
                known.append(entry)
        return np.array(found, np.int32)


class CodedColumn(Column):
    """A category or a text. `values` is int32: a code in `vocabulary`, or -1 for an empty cell.

    The vocabulary may hold entries that no item has any more.
    """

    EMPTY = -1

    def __init__(
        self, kind: str, values: np.ndarray, texts: list[str], online: np.ndarray | None = None
    ) -> None:
        super().__init__(kind, values, online)
        self.vocabulary = Vocabulary(texts)

    def cell(self, row: int) -> str | None:
        code = self.values[row]
        return None if code < 0 else self.vocabulary.entries[code]

    def cells(self, rows: np.ndarray) -> list[Any]:
        texts = self.vocabulary.entries
        return [None if code < 0 else texts[code] for code in self.values[rows].tolist()]

    def prepare(self) -> None:
        self.vocabulary.added(())

    def _own_values(self, source: Self) -> np.ndarray:
        return np.append(self.vocabulary.added(source.vocabulary.entries), -1)[source.values]

    def _with(self, values: np.ndarray, online: np.ndarray) -> Self:
        used, values = _used(values, len(self.vocabulary))
        texts = self.vocabulary.entries
        kept = texts.copy() if len(used) == len(texts) else [texts[at] for at in used.tolist()]
        return type(self)(self.kind, values, kept, online)


class CategoriesColumn(Column):
    """`values` is int32: the number of the item's set of categories, or -1 for an empty cell.

    Set `s` holds the `vocabulary` codes `members[offsets[s]:offsets[s + 1]]`: at least one, and
    none twice. Items share sets, so a filter can judge each set once.
    """

    EMPTY = -1

    def __init__(
        self,
        values: np.ndarray,
        offsets: np.ndarray,  # int64
        members: np.ndarray,  # int32
        texts: list[str],
        online: np.ndarray | None = None,
    ) -> None:
        super().__init__("categories", values, online)
        self.offsets, self.members, self.vocabulary = offsets, members, Vocabulary(texts)

    def cell(self, row: int) -> list[str] | None:
        if (at := self.values[row]) < 0:
            return None
        codes = self.members[self.offsets[at] : self.offsets[at + 1]].tolist()
        return [self.vocabulary.entries[code] for code in codes]

    def prepare(self) -> None:
        self.vocabulary.added(())
        self._sets.added(())

    @cached_property
    def _sets(self) -> Vocabulary:
        return Vocabulary(_stretches(self.offsets, self.members))

    def _own_values(self, source: Self) -> np.ndarray:
        members, known = self.vocabulary.added(source.vocabulary.entries), len(self._sets)
        sets = self._sets.added(_stretches(source.offsets, members[source.members]))
        if new := self._sets.entries[known:]:
            ends = self.offsets[-1] + np.cumsum([len(each) for each in new])
            codes = np.array([code for each in new for code in each], np.int32)
            self.offsets, self.members = (
                np.append(self.offsets, ends),
                np.append(self.members, codes),
            )
        return np.append(sets, -1)[source.values]

    def _with(self, values: np.ndarray, online: np.ndarray) -> Self:
        sets, values = _used(values, len(self.offsets) - 1)
        sizes = self.offsets[sets + 1] - self.offsets[sets]
        offsets = np.append(0, np.cumsum(sizes))
        places = places_in(self.offsets[sets], sizes)
        used, members = _used(self.members[places], len(self.vocabulary))
        texts = [self.vocabulary.entries[at] for at in used.tolist()]
        return type(self)(values, offsets, members, texts, online)


def _used(codes: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The codes in use, and `codes` as places among those."""
    used = np.zeros(size + 1, bool)
    used[codes] = True
    places = np.cumsum(used, dtype=np.int32) - 1
    places[-1] = -1
    return np.flatnonzero(used[:-1]), places[codes]


def _stretches(offsets: np.ndarray, members: np.ndarray) -> list[tuple[int, ...]]:
    bounds, codes = offsets.tolist(), members.tolist()
    return [tuple(codes[bounds[at] : bounds[at + 1]]) for at in range(len(bounds) - 1)]


@dataclass(eq=False)
class Catalogue:
    """Columns of one length, by attribute. With no columns it is false."""

    columns: dict[str, Column] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.columns)

    def kinds(self) -> dict[str, str]:
        return {name: column.kind for name, column in self.columns.items()}

    def content(self) -> Mapping[str, Column]:
        """The columns that shape an item's vector."""
        return {name: each for name, each in self.columns.items() if each.kind in CONTENT_KINDS}

    def attributes(self, row: int) -> dict[str, Any]:
        return {name: column.cell(row) for name, column in self.columns.items()}

    def taken(self, rows: np.ndarray) -> "Catalogue":
        """A copy with these rows. Row -1 gives an empty one."""
        return Catalogue({name: column.taken(rows) for name, column in self.columns.items()})

    def copy(self) -> "Catalogue":
        return Catalogue({name: column.copy() for name, column in self.columns.items()})

    def prepare(self, names: Iterable[str]) -> None:
        for name in names:
            if name in self.columns:
                self.columns[name].prepare()

    def grow(self, size: int) -> None:
        for column in self.columns.values():
            column.grow(size)


@dataclass(frozen=True, eq=False)
class DescribedItems:
    """A catalogue with ids of its own, as it is read or as a model has it."""

    ids: IdIndex
    catalogue: Catalogue

    def for_items(self, items: IdIndex) -> tuple[IdIndex, Catalogue]:
        """`items`, then those that only the catalogue has; and the catalogue for these rows."""
        rows = self.ids.rows(items.values)
        others = np.setdiff1d(np.arange(len(self.ids)), rows)
        if len(others):
            items = IdIndex(np.concatenate([items.values, self.ids.values[others]]))
        return items, self.catalogue.taken(np.concatenate([rows, others]))
