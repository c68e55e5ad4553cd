"""The weighted sum of rows' outer products in float32, which is about twice as fast as by BLAS.

The sum is kept as strips of columns, so that each tile of it lies in one piece. Tiles wholly below
the diagonal are left out.
"""

import numpy as np

from penchant.kernels.arrays import LANES, aligned_zeros, width_token
from penchant.kernels.compiling import kernel
from penchant.kernels.rows import at
from penchant.kernels.simd import VECTOR, WIDE_REGISTERS, load, prefetch_far, store, zeros
from penchant.kernels.tiles import add_multiples

_BATCH = 64  # rows that stay in the cache while every tile visits them
_HEIGHT, _WIDTH = (8, 2 * LANES) if WIDE_REGISTERS else (4, LANES)  # of a tile
_ROW, _TILE = width_token(_WIDTH), width_token(_HEIGHT * _WIDTH)


def outer_strips(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`rows` is float32, C-ordered and padded. `weights` of length 1 stands for a constant."""
    count = -(-rows.shape[1] // _WIDTH)
    strips = aligned_zeros(count, count * _WIDTH, _WIDTH)
    # An odd number of lines in a row spreads a column over the cache's sets.
    _add_outer_products(rows, weights, strips, aligned_zeros(_BATCH, count * _WIDTH + LANES))
    return strips


def joined_strips(strips: np.ndarray, width: int) -> np.ndarray:
    """The symmetric matrix that `outer_strips`, or a sum of them, stands for."""
    upper = np.hstack(tuple(strips))[:width, :width]
    return np.where(np.tri(width, dtype=bool), upper.T, upper)


@kernel
def _add_outer_products(
    X: np.ndarray, weights: np.ndarray, strips: np.ndarray, batch: np.ndarray
) -> None:
    K, height, stride = X.shape[1], strips.shape[1], batch.shape[1]
    tiles = height * (height + _WIDTH) // (2 * _HEIGHT * _WIDTH)
    for start in range(0, len(X), _BATCH):
        count, ahead = min(_BATCH, len(X) - start), (start + _BATCH) * K
        for i in range(count):
            root = np.sqrt(at(weights, start + i))
            for f in range(0, K, LANES):
                store(batch, i * stride + f, root * load(X, (start + i) * K + f, VECTOR))
        for g in range(0, height, _WIDTH):
            for f in range(0, g + _WIDTH, _HEIGHT):
                for _ in range(_BATCH * K // (LANES * tiles) + 1):
                    prefetch_far(X, ahead, VECTOR)
                    ahead += LANES
                sums, place = zeros(_TILE), g * height + f * _WIDTH
                for i in range(count):
                    y = load(batch, i * stride + g, _ROW)
                    sums = add_multiples(batch, i * stride + f, 1, y, sums)
                store(strips, place, load(strips, place, _TILE) + sums)
