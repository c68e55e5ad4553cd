"""Batches of a DuckDB result as NumPy arrays, through the Arrow C stream interface.

DuckDB's own ways to stream a result need pandas or pyarrow, and `fetchnumpy` holds all of it twice.
The structures are those of https://arrow.apache.org/docs/format/CStreamInterface.html.
"""

import ctypes
from collections.abc import Generator
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_int, c_int64, c_void_p
from typing import Any

import numpy as np

from penchant.tables.spellings import SPARE_BYTES

_Release = CFUNCTYPE(None, c_void_p)
_Fetch = CFUNCTYPE(c_int, c_void_p, c_void_p)
_DTYPES = {b"i": "i4", b"l": "i8", b"f": "f4", b"g": "f8", b"tsu:": "M8[us]", b"U": "i8"}


class _Schema(ctypes.Structure):
    pass


class _Array(ctypes.Structure):
    pass


_Schema._fields_ = (
    *((name, c_char_p) for name in ("format", "name", "metadata")),
    *((name, c_int64) for name in ("flags", "n_children")),
    ("children", POINTER(POINTER(_Schema))),
    ("dictionary", c_void_p),
    ("release", _Release),
    ("private_data", c_void_p),
)
_Array._fields_ = (
    *((name, c_int64) for name in ("length", "null_count", "offset", "n_buffers", "n_children")),
    ("buffers", POINTER(c_void_p)),
    ("children", POINTER(POINTER(_Array))),
    ("dictionary", c_void_p),
    ("release", _Release),
    ("private_data", c_void_p),
)


class _Stream(ctypes.Structure):
    _fields_ = (
        ("get_schema", _Fetch),
        ("get_next", _Fetch),
        ("get_last_error", CFUNCTYPE(c_char_p, c_void_p)),
        ("release", _Release),
        ("private_data", c_void_p),
    )


_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class StreamError(Exception):
    """The query failed part of the way through."""


class ArrowColumn:
    """One column of a batch. Its memory is gone once the next batch is asked for."""

    def __init__(self, array: _Array, dtype: str) -> None:
        self._array = array
        self._dtype = dtype

    def values(self) -> np.ndarray:
        """A copy of the numbers or times, arbitrary where null."""
        array = self._array
        return self._buffer(1, self._dtype, array.offset + array.length)[array.offset :].copy()

    def nulls(self) -> np.ndarray | None:
        array = self._array
        if array.null_count == 0 or not array.buffers[0]:
            return None
        end = array.offset + array.length
        valid = np.unpackbits(self._buffer(0, "u1", (end + 7) // 8), bitorder="little")
        nulls = valid[array.offset : end] == 0
        return nulls if nulls.any() else None

    def texts(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A copy of the UTF-8 with spare bytes, and the start and length of some rows."""
        array = self._array
        offsets = self._buffer(1, "i8", array.offset + array.length + 1)[array.offset :]
        text = np.append(self._buffer(2, "u1", int(offsets[-1])), np.zeros(SPARE_BYTES, np.uint8))
        return text, offsets[:-1][rows], np.diff(offsets)[rows]

    def _buffer(self, which: int, dtype: str, count: int) -> np.ndarray:
        if count == 0:
            return np.empty(0, dtype)
        size = count * np.dtype(dtype).itemsize
        memory = (ctypes.c_char * size).from_address(self._array.buffers[which])
        return np.frombuffer(memoryview(memory), dtype)


def batches(relation: Any) -> Generator[tuple[int, list[ArrowColumn]], None, None]:
    """Each batch's number of rows, and its columns."""
    capsule = relation.__arrow_c_stream__()
    stream = _Stream.from_address(_capsule_pointer(capsule, b"arrow_array_stream"))

    def fetch(function: Any, into: Any) -> Any:
        if function(byref(stream), byref(into)):
            raise StreamError(
                (stream.get_last_error(byref(stream)) or b"").decode(errors="replace")
            )
        return into

    try:
        schema = fetch(stream.get_schema, _Schema())
        formats = [schema.children[at].contents.format for at in range(schema.n_children)]
        schema.release(byref(schema))
        while (batch := fetch(stream.get_next, _Array())).release:
            try:
                columns = [
                    ArrowColumn(batch.children[at].contents, _DTYPES[form])
                    for at, form in enumerate(formats)
                ]
                yield batch.length, columns
            finally:
                batch.release(byref(batch))
    finally:
        stream.release(byref(stream))
