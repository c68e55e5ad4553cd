"""Batches of a DuckDB result as NumPy arrays, through nanoarrow.

DuckDB's own ways to stream a result need pandas or pyarrow, and `fetchnumpy` holds all of it twice.
"""

from collections.abc import Generator
from typing import Any

import numpy as np

from penchant.tables.text_codes import SPARE_BYTES


class StreamError(Exception):
    """The query failed part of the way through."""


class ArrowColumn:
    """One column of a batch."""

    def __init__(self, array: Any) -> None:
        self._view = array.view()
        self._is_time = array.schema.format == "tsu:"
        self._rows = slice(array.offset, array.offset + len(array))

    def values(self) -> np.ndarray:
        """A copy of the numbers or times, arbitrary where null."""
        values = np.array(self._view.buffer(1))[self._rows]
        return values.view("M8[us]") if self._is_time else values

    def nulls(self) -> np.ndarray | None:
        """A mask of the null rows, or None if there are none."""
        if not self._view.null_count:
            return None
        bits = np.frombuffer(self._view.buffer(0), np.uint8)
        return np.unpackbits(bits, bitorder="little")[self._rows] == 0

    def texts(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A copy of the UTF-8 with spare bytes, and the start and length of some rows."""
        offsets = np.frombuffer(self._view.buffer(1), np.int64)[self._rows.start :]
        text = np.frombuffer(self._view.buffer(2), np.uint8)
        spare = np.zeros(SPARE_BYTES, np.uint8)
        return np.append(text, spare), offsets[:-1][rows], np.diff(offsets)[rows]


def batches(relation: Any) -> Generator[tuple[int, list[ArrowColumn]], None, None]:
    """Each batch's number of rows, and its columns."""
    from nanoarrow import c_array_stream

    try:
        with c_array_stream(relation) as stream:
            for batch in stream:
                yield len(batch), list(map(ArrowColumn, batch.children))
    except RuntimeError as error:  # nanoarrow's own class is private
        raise StreamError(getattr(error, "message", error)) from error
