"""Ids inside tasks: Arrow arrays of 64-bit integers or of canonical text."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as arrow

from penchant.data.id_columns import index_integers
from penchant.data.ids import IdIndex
from penchant.data.pairs import key_counts, offsets_of
from penchant.kernels.arrays import read_only
from penchant.kernels.grouping import group_positions

NO_KEYS = pa.array([], pa.int64())
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def index_keys(keys: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """The distinct keys in sorted order, and each entry's int32 row among them."""
    if pa.types.is_integer(keys.type):
        distinct, rows = index_integers(keys.to_numpy())
        return pa.array(distinct), rows
    encoded = keys.combine_chunks().dictionary_encode()
    order = arrow.sort_indices(encoded.dictionary).to_numpy()
    row_of_code = np.empty(len(order), np.int32)
    row_of_code[order] = np.arange(len(order))
    return encoded.dictionary.take(order), row_of_code[encoded.indices.to_numpy()]


def hashes_of(keys: pa.Array) -> np.ndarray:
    return IdIndex(keys.to_numpy(zero_copy_only=False)).hashes()


def blocks_of(hashes: np.ndarray, count: int) -> np.ndarray:
    """Each id's block. Scrambling spreads ids that are all multiples of some number."""
    mixed = hashes * _GOLDEN
    mixed = (mixed ^ mixed >> np.uint64(32)) * _GOLDEN
    return ((mixed >> np.uint64(32)) % np.uint64(count)).astype(np.int32)


def grouped(groups: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """A stable sort of int32 numbers below `count`: each group's offset, and the order."""
    offsets = offsets_of(key_counts(groups, count))
    order = np.empty(len(groups), np.int64)
    group_positions(read_only(groups), 0, len(groups), offsets[:-1].copy(), order)
    return offsets, order
