"""Building a column's `Cells` from batches."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from penchant.kernels.arrays import narrowed
from penchant.tables.cells import Cells
from penchant.tables.text_codes import TextCodes


class CellBatch(NamedTuple):
    """Some rows of one column."""

    rows: int
    typed: np.ndarray | None  # zero at the other rows
    other_rows: np.ndarray | None  # a mask; None if there are no others, or the column has no type
    others: tuple[np.ndarray, np.ndarray, np.ndarray] | None  # UTF-8, starts and lengths
    clock: np.ndarray | None = None


def narrowest(values: np.ndarray, single: bool) -> np.ndarray:
    """Integers in 32 bits if they fit, and doubles too if `single` allows it and that is exact."""
    if values.dtype == np.int64 and values.min() >= -(2**31) and values.max() < 2**31:
        return values.astype(np.int32)
    if values.dtype == np.float64 and single:
        with np.errstate(over="ignore"):
            return narrowed(values)
    return values


class CellBuilder:
    def __init__(self) -> None:
        self.text_codes = TextCodes()
        self._count = self._other_count = 0
        self._typed, self._other_rows, self._codes, self._clock = (_Growing() for _ in range(4))

    def add(self, batch: CellBatch) -> None:
        if batch.typed is not None:
            self._typed.put(self._count, batch.typed)
        if batch.others is not None:
            codes = self.text_codes.codes(*batch.others)
            self._codes.put(self._other_count, codes)
            self._other_count += len(codes)
            if batch.other_rows is not None:
                self._other_rows.put(self._count, batch.other_rows)
        if batch.clock is not None:
            self._clock.put(self._count, batch.clock)
        self._count += batch.rows

    def cells(self, decode: Callable[[str], Any]) -> Cells:
        typed = self._typed.padded(self._count)
        decoded = (decode(text.decode()) if text else None for text in self.text_codes.texts())
        return Cells(
            self._count,
            typed,
            None if typed is None else self._other_rows.padded(self._count),
            np.empty(0, np.int32) if self._codes.array is None else self._codes.array,
            [None if cell == "" else cell for cell in decoded],
            self._clock.array,
        )


class _Growing:
    """An array that grows in place, in the narrowest type that is exact."""

    def __init__(self) -> None:
        self.array: np.ndarray | None = None

    def put(self, start: int, piece: np.ndarray) -> None:
        if self.array is None:
            self.array = np.zeros(0, piece.dtype)
        elif not np.can_cast(piece.dtype, self.array.dtype):
            self.array = self.array.astype(piece.dtype)
        self.array.resize(start + len(piece), refcheck=False)
        self.array[start:] = piece

    def padded(self, length: int) -> np.ndarray | None:
        if self.array is not None:
            self.array.resize(length, refcheck=False)
        return self.array
