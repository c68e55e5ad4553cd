"""Counting sorts, which lay events out by user and pairs out by item."""

import numpy as np

from penchant.kernels.compiling import kernel
from penchant.kernels.simd import VECTOR, prefetch

_AHEAD = 16  # entries. The CPU's own prefetching follows only a few places at once


@kernel
def count_keys(keys: np.ndarray, counts: np.ndarray) -> None:
    """Like `np.bincount`, which would first copy the keys to 64 bits."""
    for index in range(len(keys)):
        counts[np.uint32(keys[index])] += 1


@kernel
def group_positions(
    keys: np.ndarray, start: int, stop: int, cursors: np.ndarray, order: np.ndarray
) -> None:
    """Write each position from `start` to `stop` at its key's cursor, and advance the cursor."""
    for position in range(start, stop):
        key = np.uint32(keys[position])
        order[cursors[key]] = position
        cursors[key] += 1


@kernel
def group_column(
    keys: np.ndarray, column: np.ndarray, cursors: np.ndarray, grouped: np.ndarray
) -> None:
    """Write each entry of `column` at its key's cursor, and advance the cursor."""
    for position in range(len(keys)):
        key = np.uint32(keys[position])
        place = cursors[key]
        prefetch(grouped, place + _AHEAD, VECTOR)
        grouped[np.uint64(place)], cursors[key] = column[position], place + 1


@kernel
def transpose_pairs(
    start: int,
    stop: int,
    offsets: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    targets: np.ndarray,
    cursors: np.ndarray,
    new_columns: np.ndarray,
    new_weights: np.ndarray,
    new_targets: np.ndarray,
) -> None:
    """Move the pairs of some rows to their columns' cursors. Constants are left alone."""
    for row in range(start, stop):
        for pair in range(offsets[row], offsets[row + 1]):
            column = np.uint32(columns[pair])
            place = np.uint64(cursors[column])
            cursors[column] += 1
            new_columns[place] = row
            if len(weights) > 1:
                new_weights[place] = weights[pair]
            if len(targets) > 1:
                new_targets[place] = targets[pair]
