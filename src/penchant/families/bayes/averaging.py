"""The chain's running averages, which are what a model keeps.

Shifting, stretching or turning one side's factors changes no score, if the other side and the
biases make up for it. The chain wanders through all such frames, and a plain average of its rows
would in time shrink to nothing. So each sweep is first brought into a common frame.
"""

from typing import Any

import numpy as np

from penchant.families.bayes.chain import Side
from penchant.kernels.dense import gram
from penchant.parallel import Workers

# A turn leans towards the last one by this much of the factors' summed strength. Strong factors
# then follow the average, while those that hold only noise wander on and cancel out.
_LAG = 1.0


class SideAverage:
    def __init__(self, side: Side, weights: np.ndarray) -> None:
        """`weights` holds each row's share of all the ratings' weight."""
        self.side, self.weights = side, weights.astype(np.float32)
        size = side.rows.shape[1]
        # The means that rows were drawn around average to the same as the draws, with less noise.
        self.rows = np.zeros_like(side.rows)
        self.scatter = np.zeros((size - 1, size - 1))  # the covariance of the drawn factors
        # Of the prior. In an average of its precision, the factors that hold only noise would leak
        # their large values into the strong ones.
        self.covariance = np.zeros((size, size))
        self.group_weights = [np.zeros_like(group.weights) for group in side.prior.groups]
        self.offsets = [np.zeros_like(term.means) for term in side.time_terms]
        self.spreads = np.zeros(len(side.time_terms))

    def drawn(self, workers: Workers) -> tuple[np.ndarray, np.ndarray]:
        """The mean and covariance of the factors as they were last drawn."""
        middle = (self.weights @ self.side.rows)[:-1]
        return middle.astype(float), gram(self.side.rows[:, :-1] - middle, self.weights, workers)

    def add(self, share: float, frame: np.ndarray, shift: np.ndarray, scatter: np.ndarray) -> None:
        """Take in the sweep, with each row `x` as `x @ frame + shift`."""
        side, terms = self.side, self.side.time_terms
        group_weights = [group.weights @ frame for group in side.prior.groups]
        group_weights[0][0] += shift  # the weights of the constant feature
        averages = [self.rows, self.scatter, self.covariance, self.spreads]
        latest: list[Any] = [
            side.means @ frame.astype(np.float32) + shift.astype(np.float32),
            frame[:-1, :-1].T @ scatter @ frame[:-1, :-1],
            frame.T @ np.linalg.solve(side.prior.precision, frame),
            np.array([term.spread for term in terms]),
            *group_weights,
            *(term.means.copy() for term in terms),
        ]
        for average, new in zip(averages + self.group_weights + self.offsets, latest, strict=True):
            new -= average
            new *= share
            average += new


class Average:
    """Sweep `t` counts `t` times. That fades the burn-in out, with no length to choose for it."""

    def __init__(self, sides: list[Side], weights: list[np.ndarray], workers: Workers) -> None:
        self.sides = [SideAverage(*each) for each in zip(sides, weights, strict=True)]
        self.noise_precision = 0.0
        self._workers, self._sweeps = workers, 0
        self._turn = np.eye(sides[0].rows.shape[1] - 1)

    def add(self, noise_precision: float) -> None:
        """In the common frame, both sides' factors have mean 0 and the same covariance."""
        self._sweeps += 1
        share = 2 / (self._sweeps + 1)
        middles, scatters = zip(*(each.drawn(self._workers) for each in self.sides), strict=True)
        # One more row from the prior keeps a covariance whole where there are few rows.
        of_users, of_items = (
            scatter + np.linalg.inv(each.side.prior.precision)[:-1, :-1] / len(each.rows)
            for scatter, each in zip(scatters, self.sides, strict=True)
        )
        root, inverse_root = _powers(of_users, 0.5, -0.5)
        (middle,) = _powers(root @ of_items @ root, 0.5)
        stretches = _powers(inverse_root @ middle @ inverse_root, 0.5, -0.5)
        if self._sweeps > 1:
            self._face_average(middles[1], stretches[1])

        def add_side(own: int) -> None:
            frame = np.eye(len(self._turn) + 1)
            frame[:-1, :-1], frame[:-1, -1] = stretches[own] @ self._turn, middles[1 - own]
            shift = -middles[own] @ frame[:-1]
            shift[-1] /= 2  # both sides take up the product of the two means
            self.sides[own].add(share, frame, shift, scatters[own])

        self._workers.map(add_side, range(len(self.sides)))
        self.noise_precision += share * (noise_precision - self.noise_precision)

    def _face_average(self, middle: np.ndarray, stretch: np.ndarray) -> None:
        """Find the turn that brings the items' factors nearest to their average (Procrustes)."""
        items = self.sides[1]
        factors = items.side.means[:, :-1] - middle.astype(np.float32)
        overlap = stretch @ ((factors.T * items.weights) @ items.rows[:, :-1])
        lag = _LAG * np.linalg.norm(overlap, "nuc") * self._turn
        left, _, right = np.linalg.svd(overlap + lag)
        self._turn = left @ right


def _powers(covariance: np.ndarray, *exponents: float) -> list[np.ndarray]:
    values, vectors = np.linalg.eigh(covariance)
    values = values.clip(1e-14 * values[-1])
    return [(vectors * values**exponent) @ vectors.T for exponent in exponents]
