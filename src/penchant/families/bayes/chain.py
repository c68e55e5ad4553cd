"""The Gibbs chain's state on one side, and the half-sweep that draws it afresh."""

from functools import partial
from operator import call
from typing import Any

import numpy as np

from penchant.families.bayes.regression import Regression
from penchant.kernels.arrays import LANES, aligned_zeros, padded, width_token
from penchant.kernels.sampling import Cells, Given, solve_posteriors, solving_scratch, sum_errors
from penchant.kernels.time_offsets import NOISE_SHARE, OVERSHOOT, Offsets, draw_offsets
from penchant.parallel import Workers, balanced_spans

_TASK_WORK = 2**26  # pairs times the padded width squared: about a millisecond
_FIRST_SPREAD = 0.02  # the variance of a time term, before it is learned


class TimeTerm:
    """Scalar offsets with one learned variance, such as that of each day on which a user rated."""

    def __init__(self, of_cells: np.ndarray, cell_weights: np.ndarray) -> None:
        self.weights = np.bincount(of_cells, cell_weights)
        self.values, self.means = np.zeros(len(self.weights)), np.zeros(len(self.weights))
        self.of_cells, self._cell_weights = of_cells, cell_weights
        self.spread = _FIRST_SPREAD

    def draw(
        self,
        cells: slice,
        errors: np.ndarray,
        totals: np.ndarray,
        tau: float,
        rng: np.random.Generator,
    ) -> tuple[float, float]:
        """As `draw_offsets`, for the cells of some whole rows."""
        count = self.of_cells[cells.stop - 1] - self.of_cells[cells.start] + 1
        offsets = Offsets(self.of_cells, self._cell_weights, self.weights, self.values, self.means)
        noises = rng.standard_normal(count, np.float32)
        return draw_offsets(
            cells.start, cells.stop, offsets, self.spread, tau, noises, errors, totals
        )


class Side:
    """The users or the items that have ratings: their rows, their prior and their time terms."""

    def __init__(
        self,
        cells: Cells,
        cell_rows: np.ndarray,
        time_terms: list[TimeTerm],
        prior: Regression,
        workers: Workers,
    ) -> None:
        self.cells, self.time_terms, self.prior, self.workers = cells, time_terms, prior, workers
        count, size = prior.centres.shape
        self.rows = np.zeros((count, size), np.float32)  # factors, then the bias
        self.means = np.zeros_like(self.rows)  # what each row was last drawn around
        self._factors = aligned_zeros(count, padded(size - 1))
        self._cell_rows = cell_rows
        self._time_offsets = np.zeros(len(cell_rows), np.float32)
        self._spans = _tasks(cells, self._factors.shape[1])
        self._drawn = False

    def place(self, rows: np.ndarray) -> None:
        self.rows[:], self._factors[:, : rows.shape[1] - 1] = rows, rows[:, :-1]

    def given(self, other: "Side", tau: float) -> Given:
        offsets = other._time_offsets + other.rows[other._cell_rows, -1]
        precision = self.prior.precision.astype(np.float32)
        exact = np.zeros_like(precision), precision[:0]
        return Given(
            other._factors, offsets, self._time_offsets, precision, np.float32(tau), *exact
        )

    def settle(self, other: "Side", tau: float) -> None:
        """Move every row to its mean: a half-epoch of ALS."""
        self.place(solved(self.cells, self.given(other, tau), self.prior.centres, self.workers)[0])

    def _draw_prior(self, rng: np.random.Generator) -> None:
        if self._drawn:  # the starting rows are means, which spread less than draws do
            self.prior.draw_centres(self.rows, rng, self.workers)
            self.prior.draw_spread(self.rows, rng, self.workers)

    def draw(self, other: "Side", tau: float, rng: np.random.Generator) -> float:
        """Draw the rows, and then the time terms. Returns the weighted squared error.

        The other side's prior depends on neither, and has little work to share among threads, so
        it is drawn meanwhile.
        """
        given, errors = self.given(other, tau), np.zeros(len(self._cell_rows))
        size, width = self.rows.shape[1], width_token(self._factors.shape[1])
        biases, seed = np.empty(len(self.rows), np.float32), int(rng.integers(2**63))
        totals = np.zeros_like(self._time_offsets)

        def draw_rows(span: tuple[int, int]) -> list[float]:
            """The rows' squared error, and then the squared offsets of each time term."""
            part, own_rng = slice(*span), np.random.default_rng([seed, span[0]])
            means = np.matmul(self.prior.centres[part], given.precision, out=self.means[part])
            noises = own_rng.standard_normal(means.shape, np.float32)
            scratch, spare = solving_scratch(size, 0), np.empty(len(means) + LANES, np.float32)
            solve_posteriors(span[0], self.cells, given, means, noises, spare, scratch, width)
            rows = means + OVERSHOOT * (means - self.rows[part]) + NOISE_SHARE * noises
            self.rows[part] = rows
            self._factors[part, : size - 1], biases[part] = rows[:, :-1], rows[:, -1]
            error = sum_errors(
                *span, self.cells, given, self._factors, biases, errors, spare, width
            )
            cells = slice(*self._cell_rows.searchsorted(span).tolist())
            drawn = [term.draw(cells, errors, totals, tau, own_rng) for term in self.time_terms]
            return [error + sum(gained for gained, _ in drawn), *(sizes for _, sizes in drawn)]

        tasks: list[Any] = [
            partial(other._draw_prior, rng),
            *(partial(draw_rows, s) for s in self._spans),
        ]
        _, *parts = self.workers.map(call, tasks)
        squares, *of_terms = np.sum(parts, axis=0).tolist()
        self._time_offsets, self._drawn = totals, True
        for term, sizes in zip(self.time_terms, of_terms, strict=True):
            term.spread = (sizes + _FIRST_SPREAD) / rng.chisquare(len(term.values) + 1)
        return max(squares, 0.0)


def solved(
    cells: Cells, given: Given, centres: np.ndarray, workers: Workers
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's posterior mean, and its variance summed over the probes."""
    means, variances = centres @ given.precision, np.empty(len(centres), np.float32)
    width = given.factors.shape[1]

    def solve(span: tuple[int, int]) -> None:
        part, scratch = slice(*span), solving_scratch(centres.shape[1], len(given.probes))
        results = means[part], np.zeros_like(means[part]), variances[part]
        solve_posteriors(span[0], cells, given, *results, scratch, width_token(width))

    workers.map(solve, _tasks(cells, width))
    return means, variances


def _tasks(cells: Cells, width: int) -> list[tuple[int, int]]:
    """Wide rows get longer tasks, which still have enough of them to fill the lanes."""
    return balanced_spans(cells.offsets, width, _TASK_WORK // min(width, 4 * LANES) ** 2)
