"""Neighbourhood models: sparse products, and the largest entries of each line."""

from typing import NamedTuple

import numpy as np

from penchant.kernels.compiling import helper, kernel
from penchant.kernels.heap import empty_heap, offer, replace_worst, sort_heap


class SparseRows(NamedTuple):
    offsets: np.ndarray  # int64
    columns: np.ndarray  # int32
    values: np.ndarray  # float32


@helper
def _add_product(left: SparseRows, row: int, right: SparseRows, line: np.ndarray) -> None:
    for a in range(left.offsets[row], left.offsets[row + 1]):
        middle, x = left.columns[a], left.values[a]
        for b in range(np.uint64(right.offsets[middle]), np.uint64(right.offsets[middle + 1])):
            line[np.uint32(right.columns[b])] += x * right.values[b]


@kernel
def add_products(left: SparseRows, rows: np.ndarray, right: SparseRows, table: np.ndarray) -> None:
    """Add `left[rows] @ right` to the dense `table`."""
    for place in range(len(rows)):
        _add_product(left, rows[place], right, table[place])


@helper
def _collect(
    line: np.ndarray,
    row: int,
    other: int,
    norms: np.ndarray,
    shrinkage: float,
    scores: np.ndarray,
    rows: np.ndarray,
) -> None:
    if line[other] > 0:
        score = np.float32(line[other] / (norms[row] * norms[other] + shrinkage))
        offer(scores, rows, score, other)
    line[other] = 0


@kernel
def nearest_rows(
    start: int,
    stop: int,
    matrix: SparseRows,
    transposed: SparseRows,
    norms: np.ndarray,
    shrinkage: float,
    line: np.ndarray,
    similarities: np.ndarray,
    neighbours: np.ndarray,
) -> None:
    """Each row's neighbours by `a . b / (|a| |b| + shrinkage)`, where that is positive.

    `line` is scratch: a zero for each row. Places left over get row -1.
    """
    for row in range(start, stop):
        scores, rows = similarities[row], neighbours[row]
        empty_heap(scores, rows)
        _add_product(matrix, row, transposed, line)
        line[row] = 0
        shared = matrix.columns[matrix.offsets[row] : matrix.offsets[row + 1]]
        visits = 0
        for middle in shared:
            visits += transposed.offsets[middle + 1] - transposed.offsets[middle]
        if visits > len(line):
            for other in range(len(line)):
                _collect(line, row, other, norms, shrinkage, scores, rows)
            continue
        for middle in shared:  # few entries were touched, so retrace the steps to find them
            for b in range(transposed.offsets[middle], transposed.offsets[middle + 1]):
                _collect(line, row, transposed.columns[b], norms, shrinkage, scores, rows)


@kernel
def top_columns(table: np.ndarray, scores: np.ndarray, columns: np.ndarray) -> None:
    """The columns of each line's largest entries, best first. NaN never qualifies."""
    for place in range(len(table)):
        line, best = table[place], columns[place]
        empty_heap(scores, best)
        for column in range(len(line)):
            if line[column] > scores[0]:
                replace_worst(scores, best, len(best), line[column], column)
        sort_heap(scores, best)
