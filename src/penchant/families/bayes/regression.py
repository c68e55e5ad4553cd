"""Drawing one side's prior, `x ~ N(B' f, L^-1)`, given its rows.

The features `f` come in groups, such as the values of one attribute. Each has its own strength, so
that a useless group cannot drown a good one. A group's columns are orthogonal, so that its part of
`B` is drawn without solving anything.
"""

from typing import Any

import numpy as np

from penchant.kernels.dense import gram
from penchant.kernels.problems import constant
from penchant.parallel import Workers, spans

_TASK_ROWS = 2**10
_WEAK = 0.1  # the strength of a group that has too few features to learn one
FIRST_SCATTER = 0.1  # the Wishart prior of `L`: this times the identity, as if seen in rows before


class Group:
    """Orthogonal features of every row, dense or in a SciPy CSR array, and their weights."""

    def __init__(self, features: Any, size: int, *, learns_strength: bool = True) -> None:
        self.learns_strength = learns_strength
        self.squares = np.asarray((features * features).sum(axis=0, dtype=np.float64))[:, None]
        self.weights = np.zeros((features.shape[1], size))
        # At first the group is expected to explain as much as it leaves.
        self.strength = self.squares.sum() / features.shape[0] if learns_strength else _WEAK
        self._pieces = [
            (slice(*span), features[slice(*span)])
            for span in spans(features.shape[0], max(_TASK_ROWS, features.shape[1]))
        ]

    def draw(
        self, rests: np.ndarray, root: np.ndarray, rng: np.random.Generator, workers: Workers
    ) -> None:
        """Draw the weights, and take their change off `rests`. `root' root` is `L^-1`."""
        pulls = workers.map(lambda piece: piece[1].T @ rests[piece[0]], self._pieces)
        totals = self.squares + self.strength
        drawn = sum(pulls, self.squares * self.weights) / totals
        drawn += rng.standard_normal(drawn.shape) @ root / np.sqrt(totals)
        change, self.weights = (drawn - self.weights).astype(np.float32), drawn

        def take_off(piece: tuple[slice, Any]) -> None:
            rests[piece[0]] -= piece[1] @ change

        workers.map(take_off, self._pieces)


class Regression:
    """The prior's present draw. `centres` holds each row's `B' f`."""

    def __init__(self, groups: list[Group], rows: int, precision: np.ndarray) -> None:
        self.groups, self.precision = groups, precision
        self.centres = np.zeros((rows, len(precision)), np.float32)

    def draw_centres(self, rows: np.ndarray, rng: np.random.Generator, workers: Workers) -> None:
        rests, root = rows - self.centres, np.linalg.inv(np.linalg.cholesky(self.precision))
        for group in self.groups:
            group.draw(rests, root, rng, workers)
        np.subtract(rows, rests, out=self.centres)

    def draw_spread(self, rows: np.ndarray, rng: np.random.Generator, workers: Workers) -> None:
        """Draw each group's strength, and then `L`."""
        size = len(self.precision)
        scatter = FIRST_SCATTER * np.eye(size) + gram(rows - self.centres, constant(1), workers)
        for group in self.groups:
            products = group.weights.T @ group.weights
            if group.learns_strength:
                spread = np.vdot(products, self.precision)
                group.strength = rng.chisquare(group.weights.size + 1) / (spread + _WEAK**2)
            scatter += group.strength * products
        freedom = size + len(rows) + sum(len(group.weights) for group in self.groups)
        self.precision = wishart(scatter, freedom, rng)


def wishart(scatter: np.ndarray, freedom: int, rng: np.random.Generator) -> np.ndarray:
    """A draw whose mean is `freedom * scatter^-1`, by Bartlett's decomposition."""
    size = len(scatter)
    root = np.tril(rng.standard_normal((size, size)), -1)
    root[np.diag_indices(size)] = np.sqrt(rng.chisquare(freedom - np.arange(size)))
    scaled = np.linalg.solve(np.linalg.cholesky(scatter).T, root)
    return scaled @ scaled.T
