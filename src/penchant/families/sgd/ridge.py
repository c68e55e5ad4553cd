"""A small dense ridge regression, in float64."""

import numpy as np

from penchant.parallel import single_threaded_blas


def ridge_solution(
    vectors: np.ndarray, weights: np.ndarray, targets: np.ndarray, penalties: np.ndarray
) -> np.ndarray:
    """The `x` that minimises `sum weight * (target - vector . x)^2 + sum penalty * x^2`."""
    scaled, goals = _whitened(vectors, weights, targets, penalties)
    with single_threaded_blas():
        if len(scaled) < len(penalties):
            solved = np.linalg.solve(_penalised_gram(scaled.T), goals) @ scaled
        else:
            solved = np.linalg.solve(_penalised_gram(scaled), goals @ scaled)
    return solved / np.sqrt(penalties)


def ridge_shares(
    vectors: np.ndarray, weights: np.ndarray, targets: np.ndarray, penalties: np.ndarray
) -> np.ndarray:
    """Each observation's share of `ridge_solution`; the shares add up to it."""
    scaled, goals = _whitened(vectors, weights, targets, penalties)
    with single_threaded_blas():
        if len(scaled) < len(penalties):
            solved = np.linalg.solve(_penalised_gram(scaled.T), scaled)
        else:
            solved = scaled @ np.linalg.inv(_penalised_gram(scaled))
    return solved * goals[:, None] / np.sqrt(penalties)


def _whitened(
    vectors: np.ndarray, weights: np.ndarray, targets: np.ndarray, penalties: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The same problem with every weight and penalty 1. It can be solved in either dimension."""
    roots = np.sqrt(weights, dtype=np.float64)
    return vectors * roots[:, None] / np.sqrt(penalties), roots * targets


def _penalised_gram(scaled: np.ndarray) -> np.ndarray:
    matrix = scaled.T @ scaled
    # The floor keeps a penalty that is lost to rounding from leaving a singular matrix.
    matrix.flat[:: len(matrix) + 1] += max(1.0, 1e-14 * matrix.trace())
    return matrix
