"""One column of a table as it arrives, before it is taken as ids, numbers or times."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from penchant.errors import DataError


@dataclass(frozen=True)
class Cells:
    """A column in two parts: a typed array, and the other cells, which it could not hold.

    `others` lists each distinct one once, so that Python need not look at every row.
    """

    count: int
    typed: np.ndarray | None = None  # zero at the other rows; None where all rows are others
    other_rows: np.ndarray | None = None  # a mask, where there are rows of both kinds
    other_codes: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))
    others: list[Any] = field(default_factory=list)  # None is an empty cell
    clock: np.ndarray | None = None  # seconds cut off each date, which leaves few distinct ones

    def __getitem__(self, row: int) -> Any:
        if self.typed is None:
            return self.others[self.other_codes[row]]
        if self.other_rows is None or not self.other_rows[row]:
            return self.typed[row]
        return self.others[self.other_codes[np.count_nonzero(self.other_rows[:row])]]

    def by_row(self, typed: np.ndarray | None, others: np.ndarray) -> np.ndarray:
        """Merge results for the typed array and for each of `others` into one for every row."""
        if typed is None:
            return others[self.other_codes]
        if self.other_rows is None:
            return typed
        whole = typed.astype(np.result_type(typed, others), copy=typed is self.typed)
        whole[self.other_rows] = others[self.other_codes]
        return whole

    def as_others(self, mask: np.ndarray | None = None) -> "Cells":
        """Move the typed cells, or those under `mask`, to the others."""
        if self.typed is None or (mask is not None and not mask.any()):
            return self
        other_rows = np.ones(self.count, bool) if mask is None else mask
        moved, codes = other_rows, np.empty(self.count, np.int32)
        if self.other_rows is not None:
            moved, other_rows = moved & ~self.other_rows, moved | self.other_rows
            codes[self.other_rows] = self.other_codes
        distinct, inverse = np.unique(self.typed[moved], return_inverse=True)
        codes[moved] = inverse + len(self.others)
        others = self.others + [None if _is_empty(each) else each for each in distinct]
        if mask is None:
            return Cells(self.count, None, None, codes, others)
        typed = self.typed.copy()
        typed[moved] = 0
        return Cells(self.count, typed, other_rows, codes[other_rows], others)


@dataclass(frozen=True)
class Fault:
    """Rows that are unusable for one reason."""

    rows: np.ndarray
    cause: str  # completes "the value ...", as in "is missing"
    remedy: str
    ambiguous: bool = False  # the rows may well be right, so they are never skipped


class BadCell(Exception):
    """One cell is unusable. The arguments are the cause, remedy and `ambiguous` of its `Fault`."""


MISSING = ("is missing", "Fill it in")


def cells_of(column: Any, name: str) -> Cells:
    """The cells of a list, an array or a dataframe's column."""
    if isinstance(column, str | bytes | Mapping) or not isinstance(column, Iterable):
        raise DataError(f"{name} must be a list or an array; got {column!r:.80}.")
    if not hasattr(column, "__array__"):
        return _cells_of_objects(list(column), name)
    if hasattr(column, "factorize") and not isinstance(getattr(column, "dtype", None), np.dtype):
        return _cells_of_pandas(column, name)
    array = np.asarray(column)
    if array.ndim != 1:
        raise DataError(f"{name} must be a flat list; got an array of shape {array.shape}.")
    if np.ma.isMaskedArray(column):
        return _cells_of_objects(np.ma.asarray(column).tolist(), name)
    if array.dtype.kind in "biufM":
        return Cells(len(array), array)
    return _cells_of_objects(list(array) if array.dtype.kind == "m" else array.tolist(), name)


def nested_cells_of(column: Any, name: str) -> Cells:
    """As `cells_of`, where a cell may be a list too, or a row of a two-dimensional array."""
    if isinstance(column, Iterable) and not isinstance(column, str | bytes | Mapping):
        if getattr(column, "ndim", 1) == 2:
            column = list(np.asarray(column))
        elif str(getattr(getattr(column, "dtype", None), "kind", "O")) == "O":
            column = column.to_pylist() if hasattr(column, "to_pylist") else list(column)
        if isinstance(column, list) and any(
            issubclass(kind, Collection) and not issubclass(kind, str)
            for kind in set(map(type, column))
        ):
            cells = [_plain_cell(cell) for cell in column]
            return Cells(len(cells), None, None, np.arange(len(cells), dtype=np.int32), cells)
    return cells_of(column, name)


def _plain_cell(cell: Any) -> Any:
    if isinstance(cell, set | frozenset):
        return sorted(cell, key=str)
    if hasattr(cell, "__array__") and not isinstance(cell, np.generic):
        cell = np.asarray(cell)
        return cell if cell.ndim else _plain_cell(cell.item())
    return None if _is_empty(cell) else cell


def _cells_of_pandas(column: Any, name: str) -> Cells:
    """Read a column of one of pandas' own types, whose integers a plain array would round."""
    if hasattr(column.dtype, "tz"):
        return Cells(len(column), column.to_numpy("datetime64[us]"))
    try:
        codes, distinct = column.factorize(use_na_sentinel=False)
    except (TypeError, NotImplementedError):
        return _cells_of_objects(column.tolist(), name)
    others = [None if _is_empty(each) else each for each in distinct.tolist()]
    return Cells(len(codes), None, None, codes.astype(np.int32), others)


def _cells_of_objects(objects: list[Any], name: str) -> Cells:
    types = set(map(type, objects))
    if types in ({int}, {float}):
        try:
            return Cells(len(objects), np.array(objects, np.int64 if int in types else np.float64))
        except OverflowError:
            pass
    # True equals 1, and a float equals an integer that may have more digits: keep them apart.
    mixed = not types <= {str, int, type(None)}
    keys = list(zip(map(type, objects), objects, strict=True)) if mixed else objects
    try:
        spellings = dict(zip(keys, objects, strict=True))
    except TypeError:
        raise DataError(f"{name} holds nested values. Give one plain value for each row.") from None
    code_of = {key: code for code, key in enumerate(spellings)}
    codes = np.fromiter(map(code_of.__getitem__, keys), np.int32, len(keys))
    others = [None if _is_empty(each) else each for each in spellings.values()]
    return Cells(len(objects), None, None, codes, others)


def _is_empty(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell
    if isinstance(cell, float | np.floating | np.datetime64):
        return bool(cell != cell)
    return type(cell).__name__ in ("NAType", "NaTType")  # pandas, which may not be installed


def text_of(cell: Any) -> str:
    """A cell as text, with a whole number written as one whatever its type."""
    if isinstance(cell, float | np.floating) and abs(float(cell)) < 2**53 and cell == int(cell):
        return str(int(cell))
    return "" if cell is None else str(cell).strip()


def preview(cell: Any) -> str:
    """A cell of any type as text, for judging its column. A collection is shown in brackets."""
    if isinstance(cell, list | tuple | set | dict | np.ndarray):
        return "[..., ...]"
    huge = isinstance(cell, int) and abs(cell) > 10**60  # Python refuses to print the longest
    return "" if huge or _is_empty(cell) else text_of(cell)[:1000]


def convert_others(
    cells: Cells, convert: Callable[[Any], Any], filler: Any
) -> tuple[list[Any], list[Fault]]:
    """Apply `convert` to each of `cells.others`, with `filler` where it raises `BadCell`."""
    results: list[Any] = []
    codes_of: dict[tuple, list[int]] = {}
    for cell in cells.others:
        try:
            if cell is None:
                raise BadCell(*MISSING)
            results.append(convert(cell))
        except BadCell as bad:
            codes_of.setdefault(bad.args, []).append(len(results))
            results.append(filler)
    faults = []
    for reason, codes in codes_of.items():
        faults += faults_of_others(cells, codes, *reason)
    return results, faults


def faults_of_others(cells: Cells, codes: list[int], *reason: Any) -> list[Fault]:
    chosen = np.zeros(len(cells.others), bool)
    chosen[codes] = True
    none = None if cells.typed is None else np.zeros(cells.count, bool)
    return faults_where(cells.by_row(none, chosen), *reason)


def faults_where(mask: np.ndarray, *reason: Any) -> list[Fault]:
    return [Fault(np.flatnonzero(mask), *reason)] if mask.any() else []


def refuse_faults(cells: Cells, faults: list[Fault], name: str) -> None:
    """Raise an error that names the first bad position of the list argument `name`, if any."""
    if faults:
        first = min(faults, key=lambda fault: fault.rows[0])
        row = int(first.rows[0])
        raise DataError(f"{name}[{row}]{quoted(cells[row])} {first.cause}. {first.remedy}.")


def quoted(cell: Any) -> str:
    """A cell as it is shown after its name in a message: short, and with no control characters."""
    if cell is None:
        return ""
    if isinstance(cell, int) and abs(cell) > 10**60:
        return " (a huge number)"
    text = str(cell)
    text = text if len(text) <= 60 else text[:60] + "..."
    return f" ({text!r})" if isinstance(cell, str) else f" ({repr(text)[1:-1]})"
