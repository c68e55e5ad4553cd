"""Half-epochs on the GPU. Pairs and tables go there once, and stay for the whole fit."""

from typing import Any

import numpy as np
import torch
import triton

from penchant.gpu import dense
from penchant.gpu import long_rows as split
from penchant.gpu.card import BUILD_OPTIONS, Card
from penchant.gpu.rows import Side
from penchant.gpu.schedule import Schedule, schedule, tile_for
from penchant.gpu.short_rows import solve_whole
from penchant.kernels.dense import eigenbasis
from penchant.kernels.problems import Effort, RowProblems

_STEPS_BETWEEN_CHECKS = 8  # asking whether the long rows are solved makes the host wait


class SideSolver:
    """One side's problems on the card, with the working memory to solve them."""

    def __init__(self, card: Card, problems: RowProblems, plan: Schedule, width: int) -> None:
        self.card, self.width = card, width
        self.tile = tile_for(width, interpreted=card.interpreted)
        strides = np.array([len(array) > 1 for array in problems[2:6]], np.int32)
        free = (np.arange(width) != problems.fixed).astype(np.float32)
        self.side = Side(*map(card.upload, (*_arrays(problems), strides, free)))
        self.short_rows = card.upload(plan.short_rows)
        short, long, pieces = len(plan.short_rows), len(plan.rows), len(plan.owners)
        self.pieces = split.Pieces(
            *map(card.upload, plan[1:]), *(card.empty(pieces, width) for _ in range(2))
        )
        self.search = split.Search(
            *(card.empty(long, width) for _ in range(4)), *(card.empty(long) for _ in range(3))
        )
        self.losses = [card.empty(count) for count in (short, long, pieces)]
        self.penalties = [card.empty(count) for count in (short, long)]

    @staticmethod
    def bytes_needed(problems: RowProblems, plan: Schedule, width: int) -> int:
        rows, long, pieces = len(problems.penalties), len(plan.rows), len(plan.owners)
        # Beside the vectors: objectives and penalties, and a float64 copy while they are summed.
        working = 4 * width * (2 * pieces + 4 * long) + 16 * (rows + pieces + long)
        return working + sum(array.nbytes for array in (*_arrays(problems), *plan))

    def solve(
        self, own: torch.Tensor, other: torch.Tensor, eigenvalues: torch.Tensor, effort: Effort
    ) -> tuple[float, float]:
        """Improve every row of `own`. Returns their summed objective, and the penalty within it."""
        effort = Effort(int(effort.steps), float(effort.tolerance), float(effort.relaxation))
        if count := len(self.short_rows):
            outputs = self.losses[0], self.penalties[0]
            tables = own, other, eigenvalues
            self._launch(solve_whole, count, *tables, self.short_rows, *outputs, *effort)
        if len(self.pieces.rows):
            self._solve_split(own, other, eigenvalues, effort)
        totals = [
            sum(part.sum(dtype=torch.float64) for part in parts)
            for parts in (self.losses, self.penalties)
        ]
        loss, penalty = self.card.download(torch.stack(totals)).tolist()
        return loss, penalty

    def _solve_split(
        self, own: torch.Tensor, other: torch.Tensor, eigenvalues: torch.Tensor, effort: Effort
    ) -> None:
        rows, pieces = len(self.pieces.rows), len(self.pieces.owners)
        state = self.pieces, self.search
        self._launch(split.open_pieces, pieces, self.pieces, own, other, self.losses[2])
        self._launch(split.begin_rows, rows, *state, own, eigenvalues, effort.tolerance)
        for step in range(effort.steps):
            if step and step % _STEPS_BETWEEN_CHECKS == 0 and not self._any_unsolved():
                break
            self._launch(split.multiply_pieces, pieces, *state, other)
            self._launch(split.advance_rows, rows, *state, eigenvalues)
        outputs = self.losses[1], self.penalties[1]
        self._launch(split.finish_rows, rows, *state, own, eigenvalues, *outputs, effort.relaxation)

    def _any_unsolved(self) -> bool:
        return bool(self.card.download((self.search.rz > self.search.good_enough).any()))

    def _launch(self, kernel: Any, count: int, *arguments: object) -> None:
        *shape, warps = self.tile
        options = {"num_warps": warps, "enable_fp_fusion": self.tile.may_fuse, **BUILD_OPTIONS}
        kernel[(triton.cdiv(count, self.tile.rows),)](
            self.side, *arguments, count, self.width, *shape, **options
        )


def _arrays(problems: RowProblems) -> list[np.ndarray]:
    return [getattr(problems, name) for name in Side._fields if name in RowProblems._fields]


class GpuBackend:
    """Holds both sides' problems and tables, users first.

    Within a half-epoch only the Gram matrix, its eigenvectors and the loss cross to or from the
    host. The CPU finds the eigenvectors, so that both devices rotate by the same rule.
    """

    def __init__(
        self,
        card: Card,
        problems: tuple[RowProblems, RowProblems],
        tables: tuple[np.ndarray, np.ndarray],
        factors: int,
    ) -> None:
        self.card, self.factors, self._host_tables = card, factors, tables
        users, items = tables
        sides = [(side, schedule(side.offsets), users.shape[1]) for side in problems]
        working = dense.SCRATCH_BYTES + sum(SideSolver.bytes_needed(*side) for side in sides)
        card.require_memory(
            users.nbytes + items.nbytes + working,
            f"Fitting {len(problems[0].columns):,} pairs of {len(users):,} users and "
            f"{len(items):,} items at {factors} factors",
        )
        with card.in_use():
            self._tables = [card.upload(table) for table in tables]
            self._solvers = [SideSolver(card, *side) for side in sides]

    def half_epoch(
        self, side: int, solver: str, effort: Effort, growth: float = 1.0
    ) -> tuple[float, float]:
        assert solver == "cg"
        rows, own, other = self._solvers[side], self._tables[side], self._tables[1 - side]
        with self.card.in_use():
            gram = self.card.download(dense.gram(other, rows.side.other_missing))
            basis = eigenbasis(growth**2 * gram, self.factors)
            eigenvalues, rotation = map(self.card.upload, basis)
            dense.rotate(own, rotation / growth)
            dense.rotate(other, rotation * growth)
            return rows.solve(own, other, eigenvalues, effort)

    def tables(self) -> tuple[np.ndarray, np.ndarray]:
        for table, host_table in zip(self._tables, self._host_tables, strict=True):
            self.card.download(table, host_table)
        return self._host_tables
