"""Online learning for `BayesianMF`."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from penchant.families.bayes.scorer import ITEM_TABLES, USER_TABLES, BayesScorer
from penchant.families.ratings.learner import RowLearner
from penchant.kernels.incremental import LARGEST
from penchant.kernels.ledger import Events
from penchant.online.growing import GrowingArrays
from penchant.parallel import single_threaded_blas


class BayesLearner(RowLearner):
    scorer: BayesScorer
    user_tables, item_tables = USER_TABLES, ITEM_TABLES
    events_per_turn = 4

    def follow_tables(self, first_user: int, first_item: int) -> None:
        super().follow_tables(first_user, first_item)
        scorer = self.scorer
        scorer.item_vectors[first_item:] = scorer.blank_item()
        scorer.item_variances[first_item:] = scorer.item_prior.variance

    def learn(self, events: Events, boost: float) -> None:
        with single_threaded_blas():  # once, and not for each solve
            super().learn(events, boost)

    def _refresh_user(self, row: int) -> None:
        pairs, attributes = self._rows.history.of(row), self._attributes_of(row)
        self._soundly(self._rows.users, self.scorer.refresh_user, row, pairs, attributes)

    def _refresh_item(self, row: int) -> None:
        raters = self._rows.history.raters(row, self._gathered)
        self._soundly(self._rows.items, self.scorer.refresh_item, row, raters)

    def _soundly(
        self, side: GrowingArrays, refresh: Callable[..., None], row: int, *arguments: object
    ) -> None:
        """Put the row's numbers back as they were if the refresh leaves them out of range."""
        tables = (getattr(self.scorer, name) for table, name in self._columns if table is side)
        changed = [table[row : row + 1] for table in tables if table.dtype == np.float32]
        before = [each.copy() for each in changed]
        with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
            refresh(row, *arguments)
        if not all(np.abs(each).max() <= LARGEST for each in changed):
            for each, old in zip(changed, before, strict=True):
                each[:] = old
