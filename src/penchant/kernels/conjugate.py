"""Preconditioned conjugate gradient on the row problem, in a basis where G is diagonal.

A pass over a row's pairs goes block by block: first the block's inner products with one vector,
then a weighted sum of its `y_j`, which are by then in the nearest cache. Apart, each half fits in
the CPU's registers.

Only a row's first pass would wait for memory. So with wide rows, every pass fetches a part of the
`y_j` that later rows will need, and memory is kept busy throughout.
"""

from typing import Any

import numpy as np

from penchant.kernels.arrays import LANES
from penchant.kernels.compiling import helper, kernel
from penchant.kernels.problems import Effort, RowProblems
from penchant.kernels.rows import at
from penchant.kernels.simd import (
    VECTOR,
    WIDE_REGISTERS,
    dot,
    load,
    prefetch,
    prefetch_far,
    store,
    store_four_dots,
    zeros,
)

_BLOCK = 16
_FAR = 256  # pairs between the fetch of a quarter and its use
_WIDE = 8  # vectors in a row, from which fetching by quarters pays
_TWO_SUMS = 12 if WIDE_REGISTERS else 3  # the most vectors in a row at which registers hold two
# Curvature below this share of what the diagonal predicts is rounding noise.
_FLAT = np.float32(1e-6)
_ZERO = np.float32(0)
_CACHED_FLOATS = 2**18  # the `y_j` of a row with more than this leave the cache between passes


def conjugate_scratch(longest_row: int) -> np.ndarray:
    return np.empty(_BLOCK + longest_row, np.float32)


@helper
def _block_dots(
    dots: np.ndarray, v: Any, Y: np.ndarray, columns: np.ndarray, start: int, stop: int
) -> None:
    """`v . y_j` for the pairs from `start` to `stop`. The last is repeated to make up a four."""
    K, last = Y.shape[1], stop - 1
    for pair in range(start, stop, 4):
        places = (
            columns[np.uint64(pair)] * K,
            columns[np.uint64(min(pair + 1, last))] * K,
            columns[np.uint64(min(pair + 2, last))] * K,
            columns[np.uint64(min(pair + 3, last))] * K,
        )
        store_four_dots(dots, pair - start, v, Y, places)


@helper
def _fetch_quarter(Y: np.ndarray, j: int, quarter: int, width: tuple[int, ...]) -> None:
    if len(width) >= _WIDE:
        lines = -(-len(width) // 4)
        for line in range(lines):
            prefetch_far(Y, (j * len(width) + quarter * lines + line) * LANES, VECTOR)


@helper
def _fetch_half(
    Y: np.ndarray, columns: np.ndarray, pair: int, half: int, width: tuple[int, ...]
) -> None:
    """Half of a `y_j` that the first pass will soon need, and a quarter of a later one."""
    j = at(columns, pair + (_BLOCK if len(width) >= _WIDE else 2 * _BLOCK))
    lines = -(-len(width) // 2)
    for line in range(lines):
        prefetch(Y, (j * len(width) + half * (len(width) - lines) + line) * LANES, VECTOR)
    _fetch_quarter(Y, at(columns, pair + _FAR), half, width)


@helper
def _times(matrix: np.ndarray, v: Any, scratch: np.ndarray, width: tuple[int, ...]) -> Any:
    """The product with a symmetric matrix. It overwrites the end of `scratch`."""
    K, product = len(matrix), zeros(width)
    numbers = scratch[len(scratch) - K :]
    store(numbers, 0, v)
    for k in range(K):
        product += numbers[k] * load(matrix, k * K, width)
    return product


@kernel
def conjugate_rows(
    start: int,
    stop: int,
    problems: RowProblems,
    X: np.ndarray,
    Y: np.ndarray,
    eigenvalues: np.ndarray,
    free_columns: np.ndarray,
    effort: Effort,
    scratch: np.ndarray,
    width: tuple[int, ...],
    off_diagonal: np.ndarray | None,
) -> tuple[float, float]:
    """Improve `X[start:stop]`. Returns the rows' summed objective, and the penalty within it.

    `free_columns` is 0 for the fixed column and 1 elsewhere. Where `G` is not diagonal,
    `eigenvalues` is its diagonal, `off_diagonal` is the rest, and `scratch` is a row longer.
    """
    offsets, columns, weights, targets, own_missing, other_missing, penalties, _ = problems
    K = len(width) * LANES
    dots, excess = scratch, scratch[_BLOCK:]  # excess holds w_j - s m_j
    free = load(free_columns, 0, width)
    loss = penalty = 0.0
    for row in range(start, stop):
        first, last = offsets[row], offsets[row + 1]
        x = load(X, row * K, width)
        if first == last:
            store(X, row * K, x - x * free)
            continue
        s = at(own_missing, row)
        D = s * load(eigenvalues, 0, width) + penalties[row] * free

        # One pass gives the objective, the residual r and the preconditioner M.
        r = zeros(width) - D * x
        if off_diagonal is not None:
            r -= s * _times(off_diagonal, x, scratch, width)
        M = D + (1 - free)
        loss -= dot(r, x)
        for block in range(first, last, _BLOCK):
            end = min(block + _BLOCK, last)
            _block_dots(dots, load(X, row * K, width), Y, columns, block, end)
            block_loss = _ZERO
            for pair in range(block, end):
                _fetch_half(Y, columns, pair, 0, width)
                j = columns[np.uint64(pair)]
                y = load(Y, j * K, width)
                w, m = at(weights, pair), s * at(other_missing, j)
                score = dots[np.uint64(pair - block)]
                error = at(targets, pair) - score
                r += (w * error + m * score) * y
                if len(width) <= _TWO_SUMS:
                    _fetch_half(Y, columns, pair, 1, width)
                    M += (max(w - m, _ZERO) * y) * y
                block_loss += w * error * error - m * score * score
                excess[np.uint64(pair - first)] = w - m
            loss += block_loss
            if len(width) > _TWO_SUMS:
                for pair in range(block, end):
                    _fetch_half(Y, columns, pair, 1, width)
                    y = load(Y, columns[np.uint64(pair)] * K, width)
                    M += (max(excess[np.uint64(pair - first)], _ZERO) * y) * y

        inverse = free / M
        p = inverse * r
        rz = dot(r, p)
        good_enough = effort.tolerance**2 * dot(M * x, x * free)
        move = zeros(width)
        gain = 0.0
        for step in range(effort.steps):
            if rz <= good_enough:
                break
            Ap = D * p
            if off_diagonal is not None:
                Ap += s * _times(off_diagonal, p, scratch, width)
            curvature = dot(p, Ap)
            for block in range(first, last, _BLOCK):
                end = min(block + _BLOCK, last)
                _block_dots(dots, p, Y, columns, block, end)
                for pair in range(block, end):
                    if (last - first) * K > _CACHED_FLOATS:
                        prefetch(Y, at(columns, pair + 2 * _BLOCK) * K, width)
                    else:
                        _fetch_quarter(Y, at(columns, pair + _FAR), 2 + step % 2, width)
                    along = dots[np.uint64(pair - block)]
                    pull = excess[np.uint64(pair - first)] * along
                    curvature += pull * along
                    if step + 1 < effort.steps:  # the last step needs the curvature alone
                        Ap += pull * load(Y, columns[np.uint64(pair)] * K, width)
            if not curvature > _FLAT * dot(M * p, p):
                break
            alpha = rz / curvature
            move += alpha * p
            gain += alpha * rz
            if step + 1 == effort.steps:
                break
            r -= alpha * Ap
            z = inverse * r
            previous, rz = rz, dot(r, z)
            p = z + (rz / previous) * p

        x += effort.relaxation * move
        store(X, row * K, x)
        loss -= effort.relaxation * (2 - effort.relaxation) * gain
        penalty += penalties[row] * dot(x * free, x)
    return loss, penalty
