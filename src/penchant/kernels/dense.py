"""Dense products over whole tables. Sums are taken in fixed blocks, in a fixed order."""

from collections.abc import Iterable
from functools import partial, reduce

import numpy as np

from penchant.kernels.arrays import LANES, aligned_zeros
from penchant.kernels.outer_products import joined_strips, outer_strips
from penchant.kernels.problems import constant
from penchant.kernels.rotation import rotate_rows, rotation_panels
from penchant.memory import require_memory
from penchant.parallel import Workers, spans

_BLAS_ROWS, _KERNEL_ROWS = 1024, 8192  # in one call, whose sum may be float32
_MOST_PARTS = 32  # bounds the partial sums held at once
_ROTATED_PRODUCTS = 2**24  # in one task, at most


def gram(
    table: np.ndarray, weights: np.ndarray, workers: Workers, precision: type = np.float32
) -> np.ndarray:
    """The float64 sum of `weight * row row'`. `weights` of length 1 stands for a constant."""
    count, width = table.shape
    if not count:
        return np.zeros((width, width))
    in_strips = precision is np.float32 and width > 0 and width % LANES == 0

    def block_sum(rows: slice) -> np.ndarray:
        block: np.ndarray = np.ascontiguousarray(table[rows], precision)
        shares = weights[rows] if len(weights) > 1 else constant(1)
        if in_strips:
            return outer_strips(block, np.ascontiguousarray(shares, np.float32))
        if len(weights) > 1:
            block = block * np.sqrt(shares[:, None], dtype=precision)
        return np.asarray(block.T @ block)

    def part_sum(span: tuple[int, int]) -> np.ndarray:
        step = _KERNEL_ROWS if in_strips else _BLAS_ROWS
        return _added(block_sum(slice(at, min(at + step, span[1]))) for at in range(*span, step))

    # A power of two shares out evenly. Each part costs a matrix, so four times the rows get twice
    # the parts.
    parts = min(2 ** ((count // 512).bit_length() // 2), _MOST_PARTS)
    total = _added(workers.map(part_sum, spans(count, -(-count // parts))))
    total = (joined_strips(total, width) if in_strips else total).astype(np.float64, copy=False)
    return total * weights[0] if len(weights) == 1 else total


def _added(terms: Iterable[np.ndarray]) -> np.ndarray:
    return reduce(partial(np.add, dtype=np.float64), terms)


def grams(
    table: np.ndarray, weights: np.ndarray, workers: Workers, precision: type = np.float32
) -> np.ndarray:
    """A `gram` for each column of `weights`, one below another, in the given precision."""
    width = table.shape[1]
    columns = weights[None] if weights.ndim == 1 else weights.T
    if weights.ndim == 2:  # online, each side's are held with a snapshot's copy
        require_memory(
            4 * len(columns) * width**2 * np.dtype(precision).itemsize,
            f"A model with {len(columns)} columns of missing weights and this many factors",
            "Use fewer columns or fewer factors.",
        )
    stack = aligned_zeros(len(columns) * width, width, dtype=precision)
    for matrix, column in zip(stack.reshape(-1, width, width), columns, strict=True):
        # Leaving out the rows of weight 0 takes a copy, which pays where they are most.
        few = weights.ndim == 2 and 2 * np.count_nonzero(column) < len(column)
        rows = np.flatnonzero(column) if few else slice(None)
        matrix[:] = gram(table[rows], column[rows], workers, precision)
    return stack


def eigenbasis(matrix: np.ndarray, factors: int) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues of the leading `factors` columns, largest first, and the rotation onto them.

    Both are float32 and as wide as `matrix`; the other columns are left where they are.
    """
    eigenvalues = np.zeros(len(matrix), np.float32)
    rotation = np.eye(len(matrix), dtype=np.float32)
    if np.isfinite(matrix).all():  # otherwise the epoch loop is about to report divergence
        values, vectors = np.linalg.eigh(matrix[:factors, :factors])
        # Below this, float32 sums could hide real curvature, and a step would overshoot.
        eigenvalues[:factors] = np.maximum(values[::-1], 1e-7 * values[-1])
        # A fixed sign keeps runs on different back ends in step.
        signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(factors)])
        rotation[:factors, :factors] = (vectors * signs)[:, ::-1]
    return eigenvalues, rotation


def rotate(table: np.ndarray, rotation: np.ndarray, workers: Workers) -> None:
    """In place."""
    panels = rotation_panels(rotation)
    parts = 2 * -(-table.size * len(rotation) // (2 * _ROTATED_PRODUCTS))
    blocks = spans(len(table), max(96, -(-len(table) // max(parts, 1))))
    workers.map(lambda span: rotate_rows(table[slice(*span)], panels), blocks)
