"""Arrays, ids and rankers that gain rows at amortised constant cost."""

from typing import Any

import numpy as np

from penchant.data.ids import IdIndex, Key, key_of
from penchant.kernels.arrays import aligned_copy
from penchant.kernels.codes import PANEL
from penchant.kernels.direct import direct
from penchant.kernels.incremental import replace_vectors
from penchant.kernels.ranking import Panels
from penchant.model.ranking import PanelRanker


class GrowingArrays:
    """Copies of some arrays that have the same number of rows. `table[name]` is a view."""

    def __init__(self, **arrays: np.ndarray) -> None:
        self._buffers: dict[str, np.ndarray] = {}
        self.count = 0
        self.add(**arrays)

    def add(self, **arrays: np.ndarray) -> None:
        for name, array in arrays.items():
            self.count = len(array)
            self._buffers[name] = aligned_copy(array, 2 * len(array))

    def __getitem__(self, name: str) -> np.ndarray:
        return self._buffers[name][: self.count]

    def views(self) -> dict[str, np.ndarray]:
        return {name: self[name] for name in self._buffers}

    def grow(self, count: int) -> None:
        """New rows are zero. Earlier views may be left behind."""
        for name, buffer in self._buffers.items():
            if count > len(buffer):
                self._buffers[name] = aligned_copy(self[name], 2 * count)
        self.count = count

    def remove(self, row: int) -> None:
        """The last row takes its place."""
        self.count -= 1
        for buffer in self._buffers.values():
            buffer[row] = buffer[self.count]
            buffer[self.count] = 0


class GrowingIds(IdIndex):
    def __init__(self, ids: IdIndex) -> None:
        given = ids.values.tolist()
        plain = ids.values.dtype != object
        self._rows = {key: row for row, key in enumerate(given if plain else map(key_of, given))}
        self._others = 0 if plain else sum(not _fits_int64(each) for each in given)
        self._buffer = ids.values.copy()
        self._values = self._buffer

    def row(self, given: object) -> int:
        return self._rows.get(key_of(given), -1)

    def rows(self, ids: Any) -> np.ndarray:
        if isinstance(ids, np.ndarray) and ids.dtype.kind == "i":
            return np.array(self.known_rows(ids.tolist()), np.int32)
        return np.fromiter(map(self.row, ids), np.int32, len(ids))

    def known_row(self, given: Key) -> int:
        """`row`, for an id that has been through `as_given`."""
        row = self._rows.get(given)
        return self.row(given) if row is None else row

    def known_rows(self, ids: list[Key]) -> list[int]:
        rows = self._rows
        return [rows[each] if each in rows else rows.get(key_of(each), -1) for each in ids]

    def append(self, given: Key) -> None:
        count = len(self)
        if count == len(self._buffer):
            self._buffer = np.concatenate([self._buffer, np.zeros(count + 1, self._buffer.dtype)])
        if not _fits_int64(given):
            self._others += 1
            self._buffer = self._buffer.astype(object, copy=False)
        self._buffer[count] = given
        self._rows[key_of(given)] = count
        self._values = self._buffer[: count + 1]

    def remove(self, row: int) -> None:
        """The last id takes its place."""
        last = len(self) - 1
        leaving, moving = self._buffer[[row, last]].tolist()
        self._rows[key_of(moving)] = row
        del self._rows[key_of(leaving)]
        self._buffer[row] = moving
        self._buffer[last] = 0
        if not _fits_int64(leaving):
            self._others -= 1
            if not self._others:
                self._buffer = self._buffer.astype(np.int64)
        self._values = self._buffer[:last]

    def frozen(self) -> IdIndex:
        return IdIndex(self._values.copy())


def _fits_int64(given: Key) -> bool:
    return isinstance(given, int) and -(2**63) <= given < 2**63


class GrowingRanker(PanelRanker):
    """Each item keeps its slot. A panel's bound may then be loose, and is never too low."""

    def __init__(self, table: np.ndarray, columns: int, plain: int = 0) -> None:
        super().__init__(table, columns, plain=plain)
        codes, numbers, rows, bounds, *_ = self.panels
        rows = rows.reshape(-1, PANEL)
        self._panels = GrowingArrays(codes=codes, numbers=numbers, rows=rows, bounds=bounds)
        self._slots = GrowingArrays(slots=self.slots)
        self._replace = direct(replace_vectors)
        self.grow(len(table))

    def grow(self, count: int) -> None:
        """New items are not ranked until they have been through `refresh`."""
        first, panels = self._slots.count, self._panels
        self._slots.grow(count)
        self.slots = self._slots["slots"]
        self.slots[first:] = np.arange(first, count)
        filled = panels.count
        panels.grow(-(-count // PANEL))
        panels["rows"][filled:] = -1
        codes, numbers, rows, bounds = panels.views().values()
        self.panels = Panels(codes, numbers, rows.reshape(-1), bounds, self.panels.coded)

    def refresh(self, table: np.ndarray, rows: np.ndarray) -> None:
        self.table = table  # it moves when it grows
        self._replace(self.panels, self.slots, table, rows)
