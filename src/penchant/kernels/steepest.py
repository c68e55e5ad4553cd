"""RCD's move (Devooght, Kourtellis and Mantrach 2015): one gradient step for a row.

The row's objective is quadratic, so the line search is exact and takes one more pass.
"""

import numpy as np

from penchant.kernels.arrays import LANES
from penchant.kernels.compiling import kernel
from penchant.kernels.rows import AHEAD, at, clear, gram_product, score
from penchant.kernels.simd import VECTOR, dot, load, prefetch, store

_FLAT = 1e-6  # curvature below this share of its missing part is rounding noise


@kernel
def step_row(
    x: np.ndarray,
    Y: np.ndarray,
    G: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    targets: np.ndarray,
    s: np.float32,
    other_missing: np.ndarray,
    penalty: np.float32,
    downhill: np.ndarray,
) -> None:
    """Move `x`, which has no fixed column, to the lowest point along its gradient.

    `downhill` is scratch, as long as `x`.
    """
    K = len(x)
    if not len(columns):
        clear(x, -1)
        return
    for f in range(0, K, LANES):
        store(downhill, f, 0 - s * gram_product(G, x, f, 0, K) - penalty * load(x, f, VECTOR))
    for pair in range(len(columns)):
        j, upcoming, w = columns[pair], at(columns, pair + AHEAD), at(weights, pair)
        pull = w * at(targets, pair) - (w - s * at(other_missing, j)) * score(x, Y, j)
        for f in range(0, K, LANES):
            prefetch(Y, upcoming * K + f, VECTOR)
            store(downhill, f, load(downhill, f, VECTOR) + pull * load(Y, j * K + f, VECTOR))

    slope = missing = observed = 0.0
    for f in range(0, K, LANES):
        part = load(downhill, f, VECTOR)
        slope += dot(part, part)
        missing += s * dot(part, gram_product(G, downhill, f, 0, K))
    for pair in range(len(columns)):
        j = columns[pair]
        observed += (at(weights, pair) - s * at(other_missing, j)) * score(downhill, Y, j) ** 2
    curvature = observed + missing + penalty * slope
    if _FLAT * abs(missing) < curvature < np.inf:
        step = np.float32(slope / curvature)
        for f in range(0, K, LANES):
            store(x, f, load(x, f, VECTOR) + step * load(downhill, f, VECTOR))
