"""Running a solver's kernel over many rows on the CPU."""

from copy import copy
from typing import Self

import numpy as np

from penchant.kernels.arrays import aligned_zeros, width_token
from penchant.kernels.conjugate import conjugate_rows, conjugate_scratch
from penchant.kernels.coordinate import coordinate_rows, sweep_scratch
from penchant.kernels.dense import eigenbasis, gram, rotate
from penchant.kernels.exact import exact_rows, exact_scratch
from penchant.kernels.problems import Effort, RowProblems
from penchant.kernels.rotation import rotate_rows, rotation_panels
from penchant.parallel import Workers, tapering_spans

_ROW_COST = 6  # in pairs
_CHUNK_FLOATS = 2**22  # factors visited by one task: about a millisecond's work


def row_spans(problems: RowProblems, row_cost: int, width: int) -> list[tuple[int, int]]:
    """Ranges of rows to hand out, where a row costs as much as `row_cost` further pairs."""
    return tapering_spans(problems.offsets, row_cost, _CHUNK_FLOATS // width)


def solve_rows(
    problems: RowProblems,
    own: np.ndarray,
    other: np.ndarray,
    curvature: np.ndarray,
    solver: str,
    effort: Effort,
    workers: Workers,
    rotation: np.ndarray | None = None,
) -> tuple[float, float]:
    """Improve every row of `own`. Returns their summed objective, and the penalty within it.

    `curvature` is the Gram matrix, or for "cg" its diagonal, with the tables rotated to match.
    Any `rotation` that `own` still needs is made range by range, while the rows are in the cache.
    """
    width = own.shape[1]
    matrix = aligned_zeros(*curvature.shape)
    matrix[:] = curvature
    free = (np.arange(width) != problems.fixed).astype(np.float32)
    panels = None if rotation is None else rotation_panels(rotation)

    def solve(span: tuple[int, int]) -> tuple[float, float]:
        start, stop = span
        if panels is not None:
            rotate_rows(own[start:stop], panels)
        shared = (start, stop, problems, own, other, matrix)
        longest = int((problems.offsets[start + 1 : stop + 1] - problems.offsets[start:stop]).max())
        if solver == "exact":
            return exact_rows(*shared, exact_scratch(width))
        if solver == "coordinate":
            return coordinate_rows(*shared, sweep_scratch(longest))
        scratch = conjugate_scratch(longest)
        return conjugate_rows(*shared, free, effort, scratch, width_token(width), None)

    row_cost = {"cg": _ROW_COST, "coordinate": width // 2, "exact": width}[solver]
    parts = workers.map(solve, row_spans(problems, row_cost, width))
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
        self.also_rotated: list[np.ndarray] = []  # tables whose columns must follow the factors

    def with_tables(self, tables: tuple[np.ndarray, np.ndarray]) -> Self:
        twin = copy(self)
        twin._tables = tables
        return twin

    def half_epoch(
        self, side: int, solver: str, effort: Effort, growth: float = 1.0
    ) -> tuple[float, float]:
        problems, own, other = self.problems[side], self._tables[side], self._tables[1 - side]
        curvature = gram(other, problems.other_missing, self.workers)
        rotation = None
        if solver == "cg":
            curvature, rotation = eigenbasis(growth**2 * curvature, self.factors)
            rotation = self._rotate_others(side, rotation, growth)
        return solve_rows(problems, own, other, curvature, solver, effort, self.workers, rotation)

    def tables(self) -> tuple[np.ndarray, np.ndarray]:
        return self._tables

    def _rotate_others(self, side: int, rotation: np.ndarray, growth: float) -> np.ndarray:
        """Rotate every table but this side's, and return what that one must be multiplied by."""
        rotate(self._tables[1 - side], rotation * growth, self.workers)
        for table in self.also_rotated:
            rotate(table, rotation, self.workers)
        return rotation / growth
