"""Classic ALS: build each row's normal equations and solve them by Cholesky.

It solves for the move from the current row, with a trace of damping on the diagonal. That keeps
float32 stable where the penalty is too small to, and leaves the point of convergence where it was.
"""

from typing import Any

import numpy as np

from penchant.kernels.arrays import LANES, aligned_zeros
from penchant.kernels.compiling import helper, kernel
from penchant.kernels.problems import RowProblems
from penchant.kernels.rows import at, clear, gram_product, score, squared_norm
from penchant.kernels.simd import TILE, VECTOR, add_outer, dot, load, store, zeros

_BATCH = 64  # pairs that stay in the cache while every tile of A visits them
_DAMPING = np.float32(1e-5)  # as a share of the diagonal: just above the rounding noise in A


def exact_scratch(columns: int) -> tuple[np.ndarray, ...]:
    sizes = (columns * columns, columns, columns, _BATCH, LANES * LANES)
    return tuple(aligned_zeros(size) for size in sizes)


@helper
def _add_tile(A: np.ndarray, K: int, f: int, g: int, tile: Any, spill: np.ndarray) -> None:
    store(spill, 0, tile)
    for k in range(LANES):
        place = (f + k) * K + g
        store(A, place, load(A, place, VECTOR) + load(spill, k * LANES, VECTOR))


@helper
def _factorise(A: np.ndarray, K: int, damping: np.ndarray, spill: np.ndarray) -> None:
    """Overwrite the upper triangle with U, where A = U'U.

    A pivot that is infinite or lost to rounding leaves a zero row, and that factor does not move.
    """
    for f in range(0, K, LANES):
        for g in range(f, K, LANES):
            tile = zeros(TILE)
            for k in range(f):
                tile = add_outer(A, k * K + f, 0 - load(A, k * K + g, VECTOR), tile)
            _add_tile(A, K, f, g, tile, spill)
        for i in range(f, f + LANES):
            pivot = A[i * K + i]
            scale = np.float32(1) / np.sqrt(pivot) if pivot > damping[i] / 2 else np.float32(0)
            for g in range(f, K, LANES):
                u = scale * load(A, i * K + g, VECTOR)
                store(A, i * K + g, u)
                for k in range(i + 1, f + LANES):
                    store(A, k * K + g, load(A, k * K + g, VECTOR) - A[np.uint64(i * K + k)] * u)


@helper
def _substitute(U: np.ndarray, K: int, r: np.ndarray) -> float:
    """Overwrite r with the solution of U'U move = r. Returns how far that lowers the objective."""
    gain = 0.0
    for i in range(K):
        r[i] = r[i] / U[i * K + i] if U[i * K + i] > 0 else 0
        gain += r[i] * r[i]
        solved, row, rest = r[i], U[i * K + i + 1 :], r[i + 1 :]
        for k in range(len(rest)):
            rest[k] -= solved * row[k]
    for i in range(K - 1, -1, -1):
        total, row, rest = r[i], U[i * K + i + 1 :], r[i + 1 :]
        for k in range(len(rest)):
            total -= row[k] * rest[k]
        r[i] = total / U[i * K + i] if U[i * K + i] > 0 else 0
    return gain


@kernel
def exact_rows(
    start: int,
    stop: int,
    problems: RowProblems,
    X: np.ndarray,
    Y: np.ndarray,
    G: np.ndarray,
    scratch: tuple[np.ndarray, ...],
) -> tuple[float, float]:
    """Solve `X[start:stop]`. Returns the rows' summed objective, and the penalty within it."""
    offsets, columns, weights, targets, own_missing, other_missing, penalties, fixed = problems
    A, r, damping, excess, spill = scratch
    K = X.shape[1]
    loss = penalty = 0.0
    for row in range(start, stop):
        first, last = offsets[row], offsets[row + 1]
        x, s = X[row], at(own_missing, row)
        if first == last:
            clear(x, fixed)
            continue
        for place in range(0, K * K, LANES):
            store(A, place, s * load(G, place, VECTOR))
        for f in range(0, K, LANES):
            missing = s * gram_product(G, x, f, 0, K)
            store(r, f, 0 - missing - penalties[row] * load(x, f, VECTOR))
            loss += dot(missing, load(x, f, VECTOR))
        loss += penalties[row] * squared_norm(x, fixed)

        for batch in range(first, last, _BATCH):
            js = columns[batch : min(batch + _BATCH, last)]
            for pair in range(len(js)):
                w, m = at(weights, batch + pair), s * at(other_missing, js[pair])
                predicted = score(x, Y, js[pair])
                error = at(targets, batch + pair) - predicted
                loss += w * error * error - m * predicted * predicted
                excess[pair] = w - m
                for f in range(0, K, LANES):
                    y = load(Y, js[pair] * K + f, VECTOR)
                    store(r, f, load(r, f, VECTOR) + (w * error + m * predicted) * y)
            for f in range(0, K, LANES):
                for g in range(f, K, LANES):
                    tile = zeros(TILE)
                    for pair in range(len(js)):
                        y = load(Y, js[pair] * K + g, VECTOR)
                        tile = add_outer(Y, js[pair] * K + f, excess[pair] * y, tile)
                    _add_tile(A, K, f, g, tile, spill)

        for f in range(K):
            damping[f] = np.inf if f == fixed else _DAMPING * max(A[f * K + f], s * G[f, f])
            A[f * K + f] += penalties[row] + damping[f]
        _factorise(A, K, damping, spill)
        loss -= _substitute(A, K, r)
        for f in range(K):
            x[f] += r[f]
            loss -= 0 if f == fixed else damping[f] * r[f] * r[f]
        penalty += penalties[row] * squared_norm(x, fixed)
    return loss, penalty
