"""Dense products over whole tables. Sums are taken in fixed blocks, in a fixed order."""

import numpy as np

from penchant.kernels.arrays import aligned_zeros
from penchant.kernels.rotation import rotate_rows
from penchant.parallel import Workers, spans

_BLOCK = 1024
_MOST_PARTS = 32  # bounds the partial sums held at once
_ROTATED_PRODUCTS = 2**22  # in one task


def gram(
    table: np.ndarray, weights: np.ndarray, workers: Workers, precision: type = np.float32
) -> np.ndarray:
    """The float64 sum of `weight * row row'`. `weights` of length 1 stands for a constant."""

    def partial_sum(span: tuple[int, int]) -> np.ndarray:
        total = np.zeros((table.shape[1],) * 2)
        for start in range(*span, _BLOCK):
            rows = slice(start, min(start + _BLOCK, span[1]))
            block: np.ndarray = table[rows].astype(precision, copy=False)
            if len(weights) > 1:
                block = block * np.sqrt(weights[rows, None], dtype=precision)
            total += block.T @ block
        return total

    parts = workers.map(partial_sum, spans(len(table), max(_BLOCK, -(-len(table) // _MOST_PARTS))))
    total = sum(parts, np.zeros((table.shape[1],) * 2))
    return total * weights[0] if len(weights) == 1 else total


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
    aligned = aligned_zeros(*rotation.shape)
    aligned[:] = rotation
    blocks = spans(len(table), max(64, _ROTATED_PRODUCTS // rotation.size))
    workers.map(lambda span: rotate_rows(table[slice(*span)], aligned), blocks)
