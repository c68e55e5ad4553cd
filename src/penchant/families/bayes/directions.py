"""The leading singular directions of a sparse table, which make it a few dense features."""

from typing import Any, NamedTuple

import numpy as np

from penchant.kernels.dense import gram
from penchant.kernels.problems import constant
from penchant.parallel import Workers, balanced_spans

MOST_DIRECTIONS = 128
_POWER_STEPS = 2
_FAINT = 1e-6  # of the largest squared singular value; float32 can tell nothing below it
_TASK_ENTRIES = 2**16


class Directions(NamedTuple):
    """`features` is `table @ basis - middle`. Its columns are orthogonal, and each has mean 0."""

    features: np.ndarray
    basis: np.ndarray
    middle: np.ndarray


def leading_directions(table: Any, rng: np.random.Generator, workers: Workers) -> Directions:
    """By subspace iteration (Halko, Martinsson and Tropp 2011), on a float32 SciPy CSR array."""
    rows, columns = _pieces(table), _pieces(table.T.tocsr())

    def product(pieces: list[Any], dense: np.ndarray) -> np.ndarray:
        return np.concatenate(workers.map(lambda piece: piece @ dense, pieces))

    def whitened(dense: np.ndarray) -> np.ndarray:
        squares, turn = _principal_axes(dense, workers)
        return dense @ (turn / np.sqrt(squares))

    count = min(MOST_DIRECTIONS, *table.shape)
    features = rng.standard_normal((table.shape[0], count), np.float32)
    for _ in range(_POWER_STEPS):
        basis = whitened(product(columns, whitened(features)))
        features = product(rows, basis)
    floor = _FAINT * np.square(features).sum(axis=0).max(initial=0)
    middle = features.mean(axis=0, dtype=np.float64).astype(np.float32)
    features -= middle
    squares, turn = _principal_axes(features, workers)
    turn = turn[:, squares > floor]
    return Directions(features @ turn, basis @ turn, middle @ turn)


def _pieces(table: Any) -> list[Any]:
    return [table[start:stop] for start, stop in balanced_spans(table.indptr, 1, _TASK_ENTRIES)]


def _principal_axes(dense: np.ndarray, workers: Workers) -> tuple[np.ndarray, np.ndarray]:
    """The squared singular values that are not lost in rounding, and their directions."""
    squares, turn = np.linalg.eigh(gram(dense, constant(1), workers))
    kept = squares > _FAINT * squares.max(initial=0)
    return squares[kept].astype(np.float32), turn[:, kept].astype(np.float32)
