"""Multiplying rows by a square matrix in place. For narrow rows this is twice as fast as BLAS.

The result is built in tiles of four rows, which stay in registers. Where tiles do not divide the
width, the last one overlaps its neighbour.
"""

import numpy as np

from penchant.kernels.arrays import LANES, aligned_zeros, width_token
from penchant.kernels.compiling import kernel
from penchant.kernels.simd import VECTOR, WIDE_REGISTERS, load, prefetch, store, zeros

_BATCH = 32  # rows that stay in the nearest cache while every tile visits them
_MOST_VECTORS = 5 if WIDE_REGISTERS else 1  # in a tile's row


def rotate_rows(rows: np.ndarray, rotation: np.ndarray) -> None:
    """Both are float32, C-ordered and padded."""
    vectors = len(rotation) // LANES
    tiles = -(-vectors // _MOST_VECTORS)
    tile = width_token(LANES * -(-vectors // tiles))
    _rotate(rows.reshape(-1), rotation, aligned_zeros(_BATCH, len(rotation)), tile)


@kernel
def _rotate(X: np.ndarray, R: np.ndarray, turned: np.ndarray, tile: tuple[int, ...]) -> None:
    """`X` is flat, and `turned` is scratch."""
    K, W = len(R), len(tile) * LANES
    for start in range(0, len(X), _BATCH * K):
        size = min(_BATCH * K, len(X) - start)
        last = start + size - K
        for edge in range(0, K, W):
            column = min(edge, K - W)
            for row in range(start, start + size, 4 * K):
                four = (row, min(row + K, last), min(row + 2 * K, last), min(row + 3 * K, last))
                for each in four:
                    prefetch(X, each + _BATCH * K + column, tile)
                a = b = c = d = zeros(tile)
                for k in range(K):
                    y = load(R, k * K + column, tile)
                    a += X[np.uint64(four[0] + k)] * y
                    b += X[np.uint64(four[1] + k)] * y
                    c += X[np.uint64(four[2] + k)] * y
                    d += X[np.uint64(four[3] + k)] * y
                place = row - start + column
                store(turned, place, a)
                store(turned, place + K, b)
                store(turned, place + 2 * K, c)
                store(turned, place + 3 * K, d)
        for offset in range(0, size, LANES):
            store(X, start + offset, load(turned, offset, VECTOR))
