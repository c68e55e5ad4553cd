"""A trained side's averaged prior, and the row problem that fold-in and online updates solve."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from penchant.families.ratings.filing import LARGEST
from penchant.model.archive import Members, require
from penchant.parallel import single_threaded_blas


class Evidence(NamedTuple):
    """A row's ratings."""

    vectors: np.ndarray  # the other side's factors, and then 1
    precisions: np.ndarray
    targets: np.ndarray  # what the other terms leave of each rating


@dataclass(frozen=True, eq=False)
class Prior:
    """In float64. A row holds its factors and then its bias."""

    precision: np.ndarray  # L
    # Three rows: the centre's constant, its change with the log of the count, and what a row with
    # no history adds. That fades out by the lowest count, below which the features are untried.
    base: np.ndarray
    counts: np.ndarray  # the lowest and highest count in training. Others go to the nearer
    # The covariance allowed for in the other side's averaged rows, for a usual rating. A solve
    # that took them for exact would overfit.
    blur: np.ndarray
    moments: np.ndarray  # of the other side's vectors: how much each direction counts in a score

    def centre(self, counts: Any) -> np.ndarray:
        """The part of a row's centre that its count decides."""
        logs = np.log(np.clip(counts, *self.counts))
        unknown = np.maximum(1 - np.sqrt(np.divide(counts, self.counts[0])), 0)
        return self.base[0] + np.stack([logs, unknown], axis=-1) @ self.base[1:]

    @cached_property
    def variance(self) -> float:
        """What a row with no ratings adds to the variance of a usual score."""
        with single_threaded_blas():
            return float(np.linalg.solve(self.precision, self.moments).trace())

    def solve(self, centre: np.ndarray, evidence: Evidence) -> tuple[np.ndarray, float]:
        """The row's posterior mean, and what it adds to the variance of a usual score."""
        vectors, precisions, targets = evidence
        with single_threaded_blas():
            covariance = np.linalg.inv(self._posterior_precision(evidence))
            mean = covariance @ (self.precision @ centre + (precisions * targets) @ vectors)
        return mean, max(float(np.vdot(covariance, self.moments)), 0.0)

    def influences(self, evidence: Evidence, item: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The solved row's product with `item` is `first @ targets + second @ centre`."""
        with single_threaded_blas():
            solved = np.linalg.solve(self._posterior_precision(evidence), item)
            return evidence.precisions * (evidence.vectors @ solved), self.precision @ solved

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        parts = ("precision", "base", "counts", "blur", "moments")
        return {f"{name}.{part}": getattr(self, part) for part in parts}

    @classmethod
    def restore(cls, members: Members, name: str, size: int) -> Self:
        def read(part: str, *shape: int, low: float = -LARGEST) -> np.ndarray:
            return members.array(f"{name}.{part}", np.float64, shape, low=low, high=LARGEST)

        precision, blur, moments = (read(p, size, size) for p in ("precision", "blur", "moments"))
        for matrix, floor in ((precision, 1 / LARGEST), (blur, -1e-9), (moments, -1e-9)):
            sound = np.array_equal(matrix, matrix.T) and np.linalg.eigvalsh(matrix)[0] > floor
            require(sound, f"{name} holds a matrix that is not a covariance")
        return cls(precision, read("base", 3, size), read("counts", 2, low=1), blur, moments)

    def _posterior_precision(self, evidence: Evidence) -> np.ndarray:
        scaled = evidence.vectors * np.sqrt(evidence.precisions)[:, None]
        return self.precision + scaled.T @ scaled + evidence.precisions.sum() * self.blur
