"""The trainer of the least-squares recipes on one machine."""

from typing import Any

import numpy as np

from penchant.data.ids import IdIndex
from penchant.families.least_squares.alternating import Alternation
from penchant.families.least_squares.centring import centred
from penchant.families.least_squares.cpu_backend import CpuBackend
from penchant.families.least_squares.low_rank import LowRankBackend, Scaling
from penchant.families.least_squares.problems import both_sides
from penchant.families.least_squares.recipes import EALS, LeastSquares
from penchant.families.least_squares.row_layout import RowLayout
from penchant.families.least_squares.scorer import LeastSquaresScorer
from penchant.families.least_squares.weights import resolved_for
from penchant.gpu import find_card, wants_gpu
from penchant.kernels.arrays import aligned_copy
from penchant.kernels.problems import ITEMS, USERS, constant
from penchant.model.content import Content
from penchant.model.state import ModelState
from penchant.model.weighting import calibrate
from penchant.parallel import Workers
from penchant.training.trainer import check_start
from penchant.training.training_set import TrainingSet


class LeastSquaresTrainer(Alternation):
    def __init__(
        self,
        data: TrainingSet,
        recipe: LeastSquares,
        start: ModelState | None,
        workers: Workers,
        device: str,
        content: Content | None = None,
    ) -> None:
        """`content` stands in for that of the data's catalogue."""
        pairs, layout = data.history.pairs, RowLayout.of(recipe)
        self.recipe = resolved_for(recipe, pairs, len(data.items))
        self.content = content or Content.of(data.item_table.catalogue)
        self.calibration = calibrate(pairs, recipe, data.newest, workers)
        self.warm_users = data.warm_users(recipe)
        problems = both_sides(data, self.recipe, self.calibration, workers)
        self.missing, self.user_missing = problems[ITEMS].own_missing, constant(1)
        self.scaling = None
        if (given := data.missing_weights) and isinstance(self.recipe, EALS):
            total = self.recipe.missing_weight or 0
            self.scaling = Scaling.of(given, data, total)
            self.user_missing = self.scaling.rows(USERS, given.users, data.users.values)
            self.missing = self.scaling.rows(ITEMS, given.items, data.items.values)
        elif isinstance(self.recipe, EALS) and data.item_table.catalogue:  # as if added online
            usual = (self.recipe.missing_weight or 0) / data.item_table.count_with_events()
            unsold = (np.diff(problems[ITEMS].offsets) == 0) & (self.missing == 0)
            self.missing = np.where(unsold, np.float32(usual), self.missing)

        users = layout.starting_rows(USERS, recipe.seed, data.users.hashes(), workers)
        items = layout.starting_rows(ITEMS, recipe.seed, data.items.hashes(), workers)
        if start is not None:
            check_start(start, recipe, "a least-squares")
            _copy_rows(users, data.users, start.scorer.user_vectors, start.users, layout)
            _copy_rows(items, data.items, start.scorer.item_vectors, start.items, layout)
        for table, side in zip((users, items), problems, strict=True):
            table[np.diff(side.offsets) == 0, : layout.factors] = 0
        self.tables: Any  # any back end
        if self.scaling:
            weights = self.user_missing, self.missing
            self.tables = LowRankBackend(problems, (users, items), layout.factors, workers, weights)
        elif wants_gpu(device):
            from penchant.gpu.solving import GpuBackend

            self.tables = GpuBackend(find_card(), problems, (users, items), layout.factors)
        else:
            self.tables = CpuBackend(problems, (users, items), layout.factors, workers)
        if self.content:  # the fit ends on the CPU
            self._ending = (
                self.tables
                if isinstance(self.tables, CpuBackend)
                else CpuBackend(problems, (users, items), layout.factors, workers)
            )
        super().__init__(self.tables, recipe, warm_start=start is not None)

    def scorer(self, *, copy: bool) -> LeastSquaresScorer:
        """Make a scorer of the parameters. With `copy`, further epochs leave it alone."""
        users, items = (aligned_copy(table) if copy else table for table in self.tables.tables())
        if content := self.content:
            backend, layout = self._ending.with_tables((users, items)), RowLayout.of(self.recipe)
            content = centred(backend, content, layout, self.recipe.solver)
        return LeastSquaresScorer(
            self.recipe,
            self.calibration,
            users,
            items,
            self.warm_users,
            self.missing,
            self.user_missing,
            self.scaling,
            content,
        )


def _copy_rows(
    table: np.ndarray, ids: IdIndex, trained: np.ndarray, trained_ids: IdIndex, layout: RowLayout
) -> None:
    """Copy a trained model's rows into the starting ones, matched by id.

    Rows that were cold keep their random start: from zero, a new block could never move.
    """
    sources = trained_ids.rows(ids.values)
    rows = np.flatnonzero(sources >= 0)
    rows = rows[np.count_nonzero(trained[:, : layout.factors], axis=1)[sources[rows]] > 0]
    table[rows, : layout.used] = trained[sources[rows], : layout.used]
