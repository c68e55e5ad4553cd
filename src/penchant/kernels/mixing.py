"""The row problem where a missing pair weighs `a . b_j`, with `Z` numbers for each row.

A row's `G` is then a mix of the other side's `Z` Gram matrices, and each `m_j` is its own. Once
those are written out, any solver takes the row as it takes others, with `s = 1`.
"""

from typing import NamedTuple

import numpy as np

from penchant.kernels.compiling import helper, kernel
from penchant.kernels.conjugate import conjugate_rows
from penchant.kernels.coordinate import coordinate_rows
from penchant.kernels.exact import exact_rows
from penchant.kernels.problems import Effort, RowProblems
from penchant.kernels.rows import mix_grams, mix_missing


class Mixture(NamedTuple):
    """All float32."""

    own: np.ndarray  # flat [row, Z]
    other: np.ndarray  # flat [row of the other side, Z]
    grams: np.ndarray  # the other side's `Z` Gram matrices, one below another
    G: np.ndarray  # scratch for one row's


@helper
def _write_out(row: int, problems: RowProblems, mixture: Mixture) -> None:
    """`problems.other_missing` is scratch, with a place for each row of the other side."""
    Z = len(mixture.grams) // len(mixture.G)
    own = mixture.own[row * Z : (row + 1) * Z]
    columns = problems.columns[problems.offsets[row] : problems.offsets[row + 1]]
    mix_grams(own, mixture.grams, mixture.G)
    mix_missing(own, mixture.other, columns, problems.other_missing)


@kernel
def mixed_exact_rows(
    start: int,
    stop: int,
    problems: RowProblems,
    X: np.ndarray,
    Y: np.ndarray,
    mixture: Mixture,
    scratch: tuple[np.ndarray, ...],
) -> tuple[float, float]:
    loss = penalty = 0.0
    for row in range(start, stop):
        _write_out(row, problems, mixture)
        found = exact_rows(row, row + 1, problems, X, Y, mixture.G, scratch)
        loss, penalty = loss + found[0], penalty + found[1]
    return loss, penalty


@kernel
def mixed_coordinate_rows(
    start: int,
    stop: int,
    problems: RowProblems,
    X: np.ndarray,
    Y: np.ndarray,
    mixture: Mixture,
    scratch: np.ndarray,
) -> tuple[float, float]:
    loss = penalty = 0.0
    for row in range(start, stop):
        _write_out(row, problems, mixture)
        found = coordinate_rows(row, row + 1, problems, X, Y, mixture.G, scratch)
        loss, penalty = loss + found[0], penalty + found[1]
    return loss, penalty


@kernel
def mixed_conjugate_rows(
    start: int,
    stop: int,
    problems: RowProblems,
    X: np.ndarray,
    Y: np.ndarray,
    mixture: Mixture,
    diagonal: np.ndarray,
    free_columns: np.ndarray,
    effort: Effort,
    scratch: np.ndarray,
    width: tuple[int, ...],
) -> tuple[float, float]:
    """No one rotation makes every row's `G` diagonal, so the rest of it is passed too."""
    G, loss, penalty = mixture.G, 0.0, 0.0
    for row in range(start, stop):
        _write_out(row, problems, mixture)
        for f in range(len(G)):
            diagonal[f], G[f, f] = G[f, f], 0
        found = conjugate_rows(
            row, row + 1, problems, X, Y, diagonal, free_columns, effort, scratch, width, G
        )
        loss, penalty = loss + found[0], penalty + found[1]
    return loss, penalty
