"""Running a solver's kernel over many rows on the CPU."""

import numpy as np

from penchant.kernels.arrays import aligned_zeros, width_token
from penchant.kernels.conjugate import conjugate_rows, conjugate_scratch
from penchant.kernels.coordinate import coordinate_rows, sweep_scratch
from penchant.kernels.dense import eigenbasis, gram, rotate
from penchant.kernels.exact import exact_rows, exact_scratch
from penchant.kernels.problems import Effort, RowProblems
from penchant.parallel import Workers, balanced_spans

_ROW_COST = 6  # in pairs
_CHUNK_FLOATS = 2**22  # factors visited by one task: about a millisecond's work


def solve_rows(
    problems: RowProblems,
    own: np.ndarray,
    other: np.ndarray,
    curvature: np.ndarray,
    solver: str,
    effort: Effort,
    workers: Workers,
) -> tuple[float, float]:
    """Improve every row of `own`. Returns their summed objective, and the penalty within it.

    `curvature` is the Gram matrix, or for "cg" its diagonal, with the tables rotated to match.
    """
    width = own.shape[1]
    matrix = aligned_zeros(*curvature.shape)
    matrix[:] = curvature
    free = (np.arange(width) != problems.fixed).astype(np.float32)
    lengths = np.diff(problems.offsets)

    def solve(span: tuple[int, int]) -> tuple[float, float]:
        shared = (*span, problems, own, other, matrix)
        longest = int(lengths[slice(*span)].max())
        if solver == "exact":
            return exact_rows(*shared, exact_scratch(width))
        if solver == "coordinate":
            return coordinate_rows(*shared, sweep_scratch(longest))
        return conjugate_rows(*shared, free, effort, conjugate_scratch(longest), width_token(width))

    row_cost = {"cg": _ROW_COST, "coordinate": width // 2, "exact": width}[solver]
    parts = workers.map(solve, balanced_spans(problems.offsets, row_cost, _CHUNK_FLOATS // width))
    return sum(part[0] for part in parts), sum(part[1] for part in parts)


class CpuBackend:
    """Holds both sides' problems and tables, users first, and trains the tables in place."""

    def __init__(
        self,
        problems: tuple[RowProblems, RowProblems],
        tables: tuple[np.ndarray, np.ndarray],
        factors: int,
        workers: Workers,
    ) -> None:
        self.problems = problems
        self._tables = tables
        self.factors = factors
        self.workers = workers

    def half_epoch(self, side: int, solver: str, effort: Effort) -> tuple[float, float]:
        problems, own, other = self.problems[side], self._tables[side], self._tables[1 - side]
        curvature = gram(other, problems.other_missing, self.workers)
        if solver == "cg":
            curvature, rotation = eigenbasis(curvature, self.factors)
            rotate(own, rotation, self.workers)
            rotate(other, rotation, self.workers)
        return solve_rows(problems, own, other, curvature, solver, effort, self.workers)

    def tables(self) -> tuple[np.ndarray, np.ndarray]:
        return self._tables
