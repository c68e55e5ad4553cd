"""Multiplying rows by a square matrix in place, which is up to twice as fast as by BLAS.

The result is built in tiles of a few rows, which stay in registers. Where tiles do not divide the
width, the last one overlaps its neighbour.
"""

import numpy as np

from penchant.kernels.arrays import LANES, aligned_copy, aligned_zeros, width_token
from penchant.kernels.compiling import kernel
from penchant.kernels.simd import VECTOR, WIDE_REGISTERS, load, prefetch_far, store, zeros
from penchant.kernels.tiles import add_multiples, store_rows

_BATCH = 24  # rows that stay in the nearest cache while every panel visits them
_MOST_VECTORS = 5 if WIDE_REGISTERS else 1  # in a tile's row


def rotation_panels(rotation: np.ndarray) -> np.ndarray:
    """A padded matrix cut into strips of columns, each as wide as a tile and in one piece."""
    K = len(rotation)
    count = -(-K // (LANES * _MOST_VECTORS))
    W = LANES * -(-K // (LANES * count))
    edges = [min(edge, K - W) for edge in range(0, K, W)]
    return aligned_copy(np.stack([rotation[:, at : at + W] for at in edges], dtype=np.float32))


def rotate_rows(rows: np.ndarray, panels: np.ndarray) -> None:
    """`rows` is float32, C-ordered and padded."""
    _, K, W = panels.shape
    tile = width_token(W * (4 if W > 4 * LANES else 6))
    _rotate(rows.reshape(-1), panels, aligned_zeros(2, _BATCH * K), width_token(W), tile)


@kernel
def _rotate(
    X: np.ndarray,
    panels: np.ndarray,
    scratch: np.ndarray,
    row: tuple[int, ...],
    tile: tuple[int, ...],
) -> None:
    """`X` is flat. A batch is copied out first, so that a tile never reads past the end."""
    K, W = panels.shape[1], len(row) * LANES
    held, turned = scratch[0], scratch[1]
    for start in range(0, len(X), _BATCH * K):
        size, ahead = min(_BATCH * K, len(X) - start), start + _BATCH * K
        for offset in range(0, size, LANES):
            store(held, offset, load(X, start + offset, VECTOR))
        for edge in range(0, K, W):
            for first in range(0, size, len(tile) // len(row) * K):
                prefetch_far(X, ahead, tile)
                ahead += len(tile) * LANES
                sums = zeros(tile)
                for k in range(K):
                    y = load(panels, edge * K + k * W, row)
                    sums = add_multiples(held, first + k, K, y, sums)
                store_rows(turned, first + min(edge, K - W), K, sums, row)
        for offset in range(0, size, LANES):
            store(X, start + offset, load(turned, offset, VECTOR))
