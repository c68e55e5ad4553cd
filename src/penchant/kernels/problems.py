"""The one row problem that every least-squares recipe comes down to. This imports no Numba.

With the other side's rows `y_j` fixed, a row `x` minimises

    sum_j [w_j (t_j - x.y_j)^2 - s m_j (x.y_j)^2] + s x'Gx + penalty |x|^2

where `j` runs over its observed pairs and `G = sum m_j y_j y_j'` over every row of the other side.
"""

from typing import NamedTuple

import numpy as np

USERS, ITEMS = 0, 1  # the two sides


class RowProblems(NamedTuple):
    """The problems of one side's rows. A float32 array of length 1 stands for a constant."""

    offsets: np.ndarray  # int64: row r owns the pairs from offsets[r] up to offsets[r + 1]
    columns: np.ndarray  # int32, for each pair: j
    weights: np.ndarray  # for each pair, or constant: w_j
    targets: np.ndarray  # for each pair, or constant: t_j
    own_missing: np.ndarray  # for each row, or constant: s
    other_missing: np.ndarray  # for each row of the other side, or constant: m_j
    penalties: np.ndarray  # for each row
    fixed: int  # the column of x that stays 1 to pick up the other side's bias, or -1


class Effort(NamedTuple):
    """How hard conjugate gradient works on each row."""

    steps: int
    tolerance: float  # stop once the error is about this share of the row, in the energy norm
    relaxation: float  # the move is multiplied by this; the loss falls for any value in (0, 2)


TIGHT = Effort(steps=100, tolerance=3e-4, relaxation=1.0)


def constant(value: float) -> np.ndarray:
    return np.array([value], np.float32)


def collapsed(numbers: np.ndarray) -> np.ndarray:
    """A constant, if the numbers are all the same."""
    return constant(numbers[0]) if len(numbers) and numbers.min() == numbers.max() else numbers
