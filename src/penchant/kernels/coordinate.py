"""He et al.'s element-wise sweep: each factor in turn moves to its exact minimum.

Factors are taken 16 at a time, which is one cache line of each `y_j`. There are two ways to move
them, with the same result: `_move_by_curvature` waits less for each factor, and `_move_by_columns`
does less for each pair.
"""

from typing import Any

import numpy as np

from penchant.kernels.arrays import LANES, aligned_zeros
from penchant.kernels.compiling import helper, kernel
from penchant.kernels.problems import RowProblems
from penchant.kernels.rows import AHEAD, at, clear, gram_product, score, squared_norm
from penchant.kernels.simd import (
    TILE,
    VECTOR,
    add_outer,
    dot,
    load,
    prefetch,
    store,
    store_transposed,
    zeros,
)

# Places in the scratch array, after a tile.
_GRADIENT = LANES * LANES
_MOVES = _GRADIENT + LANES
_PAIRS = _MOVES + LANES
_FLAT = np.float32(1e-6)  # curvature below this share of its positive part is rounding noise
FEWEST_BY_COLUMNS, _MOST_BY_COLUMNS = 48, 2**20  # pairs in a row; the most bounds the scratch


def sweep_scratch(longest_row: int) -> np.ndarray:
    stride = longest_row + 2 * LANES
    return aligned_zeros(_PAIRS + 3 * stride + LANES * min(stride, _MOST_BY_COLUMNS + 2 * LANES))


@helper
def _move(slope: Any, observed: Any, missing: Any, penalty: Any, movable: bool) -> np.float32:
    """One factor's move, from its curvature's observed and missing parts."""
    curvature = observed + missing + penalty
    if movable and curvature > _FLAT * missing:
        return slope * (np.float32(1) / curvature)
    return np.float32(0)


@helper
def _move_by_curvature(
    f: int, gradient: Any, problem: tuple, stride: int, scratch: np.ndarray
) -> None:
    """One pass over the pairs gives the 16 x 16 curvature, which couples the factors' moves."""
    Y, G, columns, s, penalty, fixed = problem
    scores, pulls, excess = _cached(scratch, stride)
    K = Y.shape[1]
    curvature = zeros(TILE)
    for pair in range(len(columns)):
        place = columns[pair] * K + f
        y = load(Y, place, VECTOR)
        gradient += (pulls[pair] - excess[pair] * scores[pair]) * y
        curvature = add_outer(Y, place, excess[pair] * y, curvature)
    store(scratch, 0, curvature)

    for k in range(LANES):
        store(scratch, _GRADIENT, gradient)
        missing = s * np.float32(G[f + k, f + k])
        move = _move(
            scratch[_GRADIENT + k], scratch[k * LANES + k], missing, penalty, f + k != fixed
        )
        scratch[_MOVES + k] = move
        coupling = load(scratch, k * LANES, VECTOR) + s * load(G, (f + k) * K + f, VECTOR)
        gradient -= move * coupling

    moves = load(scratch, _MOVES, VECTOR)
    for pair in range(len(columns)):
        scores[pair] += dot(moves, load(Y, columns[pair] * K + f, VECTOR))


@helper
def _move_by_columns(
    f: int, gradient: Any, problem: tuple, stride: int, scratch: np.ndarray
) -> None:
    """Lay each factor's numbers side by side, and update the scores of 16 pairs at a time."""
    Y, G, columns, s, penalty, fixed = problem
    scores, pulls, excess = _cached(scratch, stride)
    K, n, panel = Y.shape[1], len(columns), excess[stride:]
    for pair in range(0, n, LANES):
        for lane in range(LANES):
            prefetch(Y, at(columns, pair + lane + AHEAD) * K + f, VECTOR)
            store(scratch, lane * LANES, load(Y, at(columns, pair + lane) * K + f, VECTOR))
        store_transposed(panel, pair, stride, load(scratch, 0, TILE))

    move, moved, ones = np.float32(0), 0, zeros(VECTOR) + 1
    for k in range(LANES):
        slope = curvature = zeros(VECTOR)
        for pair in range(0, n, LANES):
            current = load(scores, pair, VECTOR) + move * load(panel, moved + pair, VECTOR)
            store(scores, pair, current)
            y, weights = load(panel, k * stride + pair, VECTOR), load(excess, pair, VECTOR)
            slope += (load(pulls, pair, VECTOR) - weights * current) * y
            curvature += (weights * y) * y
        store(scratch, _GRADIENT, gradient)
        missing = s * np.float32(G[f + k, f + k])
        total = scratch[_GRADIENT + k] + dot(slope, ones)
        move, moved = (
            _move(total, dot(curvature, ones), missing, penalty, f + k != fixed),
            k * stride,
        )
        scratch[_MOVES + k] = move
        gradient -= (move * s) * load(G, (f + k) * K + f, VECTOR)
    for pair in range(0, n, LANES):
        store(scores, pair, load(scores, pair, VECTOR) + move * load(panel, moved + pair, VECTOR))


@helper
def _cached(scratch: np.ndarray, stride: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each pair: `x . y_j`, `w_j t_j` and `w_j - s m_j`."""
    return scratch[_PAIRS:], scratch[_PAIRS + stride :], scratch[_PAIRS + 2 * stride :]


@helper
def sweep_row(
    x: np.ndarray,
    Y: np.ndarray,
    G: np.ndarray,
    n: int,
    columns: np.ndarray,
    weights: np.ndarray,
    targets: np.ndarray,
    s: np.float32,
    other_missing: np.ndarray,
    penalty: np.float32,
    fixed: int,
    scratch: np.ndarray,
) -> float:
    """Sweep `x` once, given its `n` pairs. Returns its objective without the penalty.

    Any further `columns` are the next rows', and are prefetched. `G` is float32 or float64, and as
    wide as the padded rows.
    """
    K = len(x)
    if n == 0:
        clear(x, fixed)
        return 0.0
    stride = (-(-n // LANES) | 1) * LANES  # an odd number of lines spreads over the cache's sets
    scores, pulls, excess = _cached(scratch, stride)
    for cached in (scores, pulls, excess):
        store(cached, (n - 1) // LANES * LANES, zeros(VECTOR))  # lanes past the last pair
    for pair in range(n):
        upcoming = at(columns, pair + AHEAD) * K
        for f in range(0, K, LANES):
            prefetch(Y, upcoming + f, VECTOR)
        scores[pair] = score(x, Y, columns[pair])
        pulls[pair] = at(weights, pair) * at(targets, pair)
        excess[pair] = at(weights, pair) - s * at(other_missing, columns[pair])

    loss, problem = 0.0, (Y, G, columns[:n], s, penalty, fixed)
    for f in range(0, K, LANES):
        earlier = gram_product(G, x, f, 0, f)
        Gx = earlier + gram_product(G, x, f, f, K)
        gradient = 0 - s * Gx - penalty * load(x, f, VECTOR)
        if FEWEST_BY_COLUMNS <= n <= _MOST_BY_COLUMNS:
            _move_by_columns(f, gradient, problem, stride, scratch)
        else:
            _move_by_curvature(f, gradient, problem, stride, scratch)
        store(x, f, load(x, f, VECTOR) + load(scratch, _MOVES, VECTOR))
        loss += s * dot(load(x, f, VECTOR), 2 * earlier + gram_product(G, x, f, f, f + LANES))

    for pair in range(n):
        w = at(weights, pair)
        loss += w * (at(targets, pair) - scores[pair]) ** 2 - (w - excess[pair]) * scores[pair] ** 2
    return loss


@kernel
def coordinate_rows(
    start: int,
    stop: int,
    problems: RowProblems,
    X: np.ndarray,
    Y: np.ndarray,
    G: np.ndarray,
    scratch: np.ndarray,
) -> tuple[float, float]:
    """Sweep `X[start:stop]`. Returns the rows' summed objective, and the penalty within it."""
    offsets, columns, weights, targets, own_missing, other_missing, penalties, fixed = problems
    loss = penalty = 0.0
    for row in range(start, stop):
        first, last = offsets[row], offsets[row + 1]
        loss += sweep_row(
            X[row],
            Y,
            G,
            last - first,
            columns[first:],
            weights[min(first, len(weights) - 1) :],
            targets[min(first, len(targets) - 1) :],
            at(own_missing, row),
            other_missing,
            penalties[row],
            fixed,
            scratch,
        )
        penalty += penalties[row] * squared_norm(X[row], fixed)
    return loss + penalty, penalty
