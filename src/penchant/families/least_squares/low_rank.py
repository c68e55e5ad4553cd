"""Missing weights of low rank (He et al. 2019): scaling them, and training with them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from penchant.data.ids import Key, key_of
from penchant.data.missing_weights import MissingWeights
from penchant.data.pairs import key_counts
from penchant.errors import DataError
from penchant.families.least_squares.cpu_backend import CpuBackend, row_spans
from penchant.kernels.arrays import aligned_zeros, width_token
from penchant.kernels.conjugate import conjugate_scratch
from penchant.kernels.coordinate import sweep_scratch
from penchant.kernels.dense import eigenbasis, gram, grams, rotate
from penchant.kernels.exact import exact_scratch
from penchant.kernels.mixing import (
    Mixture,
    mixed_conjugate_rows,
    mixed_coordinate_rows,
    mixed_exact_rows,
)
from penchant.kernels.problems import ITEMS, USERS, Effort, RowProblems, constant
from penchant.limits import MAX_VALUE
from penchant.parallel import Workers
from penchant.training.training_set import TrainingSet

_NEGLIGIBLE = 1e-100  # a sum of weights below this cannot be scaled up without overflow


@dataclass(frozen=True, eq=False)
class Scaling:
    """How given numbers become a row's, fixed at a fit. Both arrays are float64, users first."""

    means: np.ndarray  # [side, Z]: what stands in for a row that was given none
    multiples: np.ndarray  # [side]

    @classmethod
    def of(cls, given: MissingWeights, data: TrainingSet, total: float) -> Self:
        """The mean user's numbers add up to 1, and their weights over the items to `total`.

        Items that only a catalogue mentions do not count.
        """
        users = data.users.values
        items = data.items.values[key_counts(data.history.pairs.items, len(data.items)) > 0]
        means = np.ones((2, len(given.columns)))
        for side, table, ids in ((USERS, given.users, users), (ITEMS, given.items, items)):
            if found := [table[key] for key in map(key_of, ids.tolist()) if key in table]:
                means[side] = np.mean(found, axis=0)
        size, typical = means[USERS].sum(), means[USERS] @ means[ITEMS]
        if typical < _NEGLIGIBLE:
            raise DataError(
                "Every missing pair weighs 0: no column of the missing weights is positive for "
                "both a user and an item that have events. Check the two tables."
            )
        return cls(means, np.array([1 / size, total * size / (typical * len(items))]))

    def rows(self, side: int, table: dict[Key, np.ndarray], ids: np.ndarray) -> np.ndarray:
        """The float32 [id, Z] numbers of these users or items."""
        mean = self.means[side]
        given = np.array([table.get(key_of(each), mean) for each in ids.tolist()])
        return self._scaled(side, given.reshape(-1, len(mean)))

    @property
    def visitor(self) -> np.ndarray:
        return self._scaled(USERS, self.means[USERS])

    def _scaled(self, side: int, numbers: np.ndarray) -> np.ndarray:
        return np.minimum(numbers * self.multiples[side], MAX_VALUE).astype(np.float32)


class LowRankBackend(CpuBackend):
    """`weights` are each side's scaled numbers, which replace the problems' missing weights."""

    def __init__(
        self,
        problems: tuple[RowProblems, RowProblems],
        tables: tuple[np.ndarray, np.ndarray],
        factors: int,
        workers: Workers,
        weights: tuple[np.ndarray, np.ndarray],
    ) -> None:
        super().__init__(problems, tables, factors, workers)
        self._weights = weights

    def half_epoch(
        self, side: int, solver: str, effort: Effort, growth: float = 1.0
    ) -> tuple[float, float]:
        problems, own, other = self.problems[side], self._tables[side], self._tables[1 - side]
        own_weights, other_weights = self._weights[side], self._weights[1 - side]
        width, workers, lengths = own.shape[1], self.workers, np.diff(problems.offsets)
        if solver == "cg":
            # Where the mean row's G is diagonal, a diagonal preconditions each row's well.
            usual = gram(other, other_weights @ own_weights.mean(axis=0), workers)
            _, rotation = eigenbasis(usual, self.factors)
            rotate(own, self._rotate_others(side, rotation, growth), workers)
        stack, free = grams(other, other_weights, workers), np.ones(width, np.float32)

        def solve(span: tuple[int, int]) -> tuple[float, float]:
            G, missing = aligned_zeros(width, width), np.empty(len(other), np.float32)
            mixture = Mixture(own_weights.ravel(), other_weights.ravel(), stack, G)
            rows = problems._replace(own_missing=constant(1), other_missing=missing)
            shared, longest = (*span, rows, own, other, mixture), int(lengths[slice(*span)].max())
            if solver == "exact":
                return mixed_exact_rows(*shared, exact_scratch(width))
            if solver == "coordinate":
                return mixed_coordinate_rows(*shared, sweep_scratch(longest))
            diagonal, scratch = aligned_zeros(width), conjugate_scratch(longest + width)
            return mixed_conjugate_rows(
                *shared, diagonal, free, effort, scratch, width_token(width)
            )

        parts = workers.map(solve, row_spans(problems, width, width))
        return sum(part[0] for part in parts), sum(part[1] for part in parts)
