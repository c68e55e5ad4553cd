"""A small dense ridge regression in float64, whose observations come a block at a time.

The caller scales the problem so that every weight and penalty is 1. It writes each observation as
a line of `Ridge.lines`: `size` numbers and then the target.
"""

from typing import NamedTuple

import numpy as np

from penchant.kernels.arrays import aligned_zeros
from penchant.kernels.compiling import helper, kernel
from penchant.kernels.doubles import SIDE, add_tile, eliminate


class Ridge(NamedTuple):
    """Scratch. The three matrices are square, and a whole number of tiles wide."""

    lines: np.ndarray
    turned: np.ndarray
    gram: np.ndarray  # only the tiles on and above the diagonal count
    solution: np.ndarray


def ridge_scratch(size: int) -> Ridge:
    side = (size // SIDE + 1) * SIDE
    matrices = (aligned_zeros(side, side, dtype=np.float64) for _ in range(3))
    return Ridge(*matrices, aligned_zeros(side, dtype=np.float64))  # type: ignore[call-arg]


@kernel
def add_lines(gram: np.ndarray, size: int, lines: np.ndarray, count: int, first: bool) -> None:
    """Add the products of `count` lines to `gram`, which the `first` block starts afresh."""
    for f in range(0, size + 1, SIDE):
        for g in range(f, size + 1, SIDE):
            if first:
                for i in range(SIDE):
                    for k in range(SIDE):
                        gram[np.uint64(f + i), np.uint64(g + k)] = 0
            add_tile(gram, f, g, 1.0, lines, count)


@helper
def _solve(A: np.ndarray, size: int, x: np.ndarray) -> None:
    """Solve `(A[:size, :size] + I) x = A[:size, size]` by Cholesky, which overwrites `A`."""
    trace = 0.0
    for i in range(size):
        trace += A[i, i]
    # The floor keeps a penalty that is lost to rounding from leaving a singular matrix.
    penalty = max(1.0, 1e-14 * trace)
    for f in range(0, size, SIDE):
        for g in range(f, size + 1, SIDE):
            add_tile(A, f, g, -1.0, A, f)
        stop = np.uint64(f + SIDE)
        for i in range(np.uint64(f), stop):
            x[i] = inverse = 1 / np.sqrt(A[i, i] + penalty) if i < size else 0.0
            for k in range(i + np.uint64(1), stop):
                A[i, k] *= inverse
                for j in range(i + np.uint64(1), k + np.uint64(1)):
                    A[j, k] -= A[i, j] * A[i, k]
        for g in range(f + SIDE, size + 1, SIDE):
            eliminate(A, f, g, x)
    for i in range(size - 1, -1, -1):
        total, line, rest = A[i, size], A[i, i + 1 :], x[i + 1 : size]
        for k in range(len(rest)):
            total -= line[k] * rest[k]
        x[i] *= total


@kernel
def solve_ridge(ridge: Ridge, size: int, count: int) -> None:
    """Fill `solution`, given `count` observations. All but the last block are in `gram` already.

    With fewer observations than unknowns, it solves for their multiples instead.
    """
    lines, turned, gram, x = ridge
    block, few = len(lines), count < size
    if few:
        for k in range(size):
            for line in range(count):
                turned[k, line] = lines[line, k]
        add_lines(gram, count, turned, size, True)
        for line in range(count):
            gram[line, count] = lines[line, size]
    else:
        add_lines(gram, size, lines, (count - 1) % block + 1, count <= block)
    _solve(gram, count if few else size, turned[0] if few else x)
    if few:
        for k in range(size):
            x[k] = 0
        for line in range(count):
            multiple, numbers = turned[0, line], lines[line]
            for k in range(size):
                x[k] += multiple * numbers[k]
