"""The columns of a least-squares model's two tables.

With biases, a user's row is `[p, b_u, 1]` and an item's is `[q, 1, b_i]`, so that a score is one
inner product and a bias is solved like any factor. Zeros pad rows to a whole number of vectors.
"""

from dataclasses import dataclass

import numpy as np

from penchant.families.least_squares.recipes import ExplicitALS, LeastSquares
from penchant.kernels.arrays import aligned_zeros, padded
from penchant.kernels.starting import start_rows
from penchant.parallel import Workers, spans


@dataclass(frozen=True)
class RowLayout:
    factors: int
    biases: bool

    @classmethod
    def of(cls, recipe: LeastSquares) -> "RowLayout":
        return cls(recipe.factors, isinstance(recipe, ExplicitALS) and recipe.biases)

    @property
    def used(self) -> int:
        return self.factors + 2 * self.biases

    @property
    def width(self) -> int:
        return padded(self.used)

    @property
    def start_deviation(self) -> float:
        return 0.1 / self.factors**0.5

    def bias(self, side: int) -> int:
        """The column of the side's bias, or -1."""
        return self.factors + side if self.biases else -1

    def fixed(self, side: int) -> int:
        """The column in which the side holds 1, or -1."""
        return self.bias(1 - side)

    def blank_rows(self, side: int, count: int) -> np.ndarray:
        """Make rows for users or items about which nothing is known."""
        table = aligned_zeros(count, self.width)
        if self.biases:
            table[:, self.fixed(side)] = 1
        return table

    def starting_rows(
        self, side: int, seed: int, hashes: np.ndarray, workers: Workers | None = None
    ) -> np.ndarray:
        table = self.blank_rows(side, len(hashes))
        # From a smaller start, strong factors get further ahead of those that fit ratings' noise.
        deviation = self.start_deviation * (0.3 if self.biases else 1)

        def fill(span: tuple[int, int]) -> None:
            rows = slice(*span)
            start_rows(table[rows], self.factors, deviation, seed, side, hashes[rows])

        list((workers.map if workers else map)(fill, spans(len(hashes), 2**14)))
        return table
