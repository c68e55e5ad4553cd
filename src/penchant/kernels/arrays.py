"""How factor tables lie in memory."""

import math
from functools import cache

import numpy as np

LANES = 16  # floats in one vector, and in one cache line


def padded(columns: int) -> int:
    return -(-columns // LANES) * LANES


def aligned_zeros(*shape: int, dtype: type = np.float32) -> np.ndarray:
    """An array that starts on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


@cache
def width_token(columns: int) -> tuple[int, ...]:
    """A tuple with an entry for each vector of a row.

    A tuple's length is part of its Numba type, so a kernel that takes one is compiled, and
    cached, for that width.
    """
    return (0,) * (columns // LANES)


def read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


def narrowed(numbers: np.ndarray) -> np.ndarray:
    """`numbers` as float32 if that is exact, as counts and star ratings are."""
    single = numbers.astype(np.float32, copy=False)
    return single if np.array_equal(single, numbers) else numbers.astype(np.float64, copy=False)


def aligned_copy(array: np.ndarray, rows: int | None = None) -> np.ndarray:
    """With zero rows added up to `rows`. Those take no memory until they are written."""
    shape = (len(array) if rows is None else rows, *array.shape[1:])
    copy = aligned_zeros(*shape, dtype=array.dtype)  # type: ignore[arg-type]
    copy[: len(array)] = array
    return copy


def places_in(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Every place in these stretches of an array, one stretch after another."""
    return np.arange(lengths.sum()) + np.repeat(starts - np.cumsum(lengths) + lengths, lengths)


def among(values: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """Whether each value is in a sorted array."""
    if not len(ordered):
        return np.zeros(values.shape, bool)
    return np.asarray(ordered.take(ordered.searchsorted(values), mode="clip") == values)
