"""Online learning for `ExplicitSGD`."""

import numpy as np

from penchant.families.ratings.calendar import BINS, DRIFT_EXPONENT
from penchant.families.ratings.learner import RowLearner
from penchant.families.sgd.recipe import BIAS_CAUTION, FACTOR_CAUTION, penalty_of, start_deviation
from penchant.families.sgd.scorer import ITEM_TABLES, USER_TABLES, SgdScorer
from penchant.kernels.content import shares_of
from penchant.kernels.direct import direct
from penchant.kernels.problems import ITEMS
from penchant.kernels.rating_rows import Days, History, Penalties, Rows, solve_row
from penchant.kernels.ridge import ridge_scratch
from penchant.kernels.starting import start_rows
from penchant.model.state import ModelState
from penchant.online.learner import LiveParts
from penchant.tables.dates import MICROSECONDS_A_DAY

_NO_NUMBERS, _NO_VECTORS = np.empty(0, np.float32), np.empty((0, 0), np.float32)


class SgdLearner(RowLearner):
    scorer: SgdScorer
    user_tables, item_tables = USER_TABLES, ITEM_TABLES
    events_per_turn = 16

    def __init__(self, start: ModelState, rows: LiveParts) -> None:
        super().__init__(start, rows)
        recipe = self.scorer.recipe
        self._user_penalties, self._item_penalties = (
            Penalties(
                FACTOR_CAUTION,
                penalty_of(recipe, f"{side}_factors"),
                BIAS_CAUTION,
                penalty_of(recipe, f"{side}_biases"),
            )
            for side in ("user", "item")
        )
        self._nothing = np.zeros(recipe.factors + 1)
        self._scratch = ridge_scratch(recipe.factors + recipe.biases), self._nothing.copy()
        self._solve_row = direct(solve_row)

    def follow_tables(self, first_user: int, first_item: int) -> None:
        super().follow_tables(first_user, first_item)
        scorer, recipe, features = self.scorer, self.scorer.recipe, self.scorer.features
        users = scorer.user_vectors, scorer.user_biases, scorer.warm_users, scorer.user_tags
        self._tables = (
            Rows(*users, scorer.item_vectors, recipe.factors, recipe.biases),
            features and History(features.vectors, features.log_keys, scorer.feature_rows),
            _days_of(scorer),
        )

    def _wake(self, user: int, item: int) -> None:
        """Give the item its starting values if both rows are zero, as neither could move."""
        scorer, recipe = self.scorer, self.scorer.recipe
        if scorer.item_vectors[item, 0]:
            return
        vectors = scorer.item_vectors[item : item + 1]
        if not vectors[:, : recipe.factors].any() and not scorer.user_vectors[user].any():
            hashes = self._rows.items["hashes"][item : item + 1]
            start_rows(vectors, recipe.factors, start_deviation(recipe), recipe.seed, ITEMS, hashes)

    def _refresh_user(self, row: int) -> None:
        scorer, given = self.scorer, self._nothing
        if scorer.features and scorer.recipe.attributes:
            places = scorer.features.attribute_rows(self._attributes_of(row))
            given = given.copy()
            given[:-1] = scorer.features.vectors[places, : len(given) - 1].sum(0, np.float64)
        self._solve(True, row, given, self._user_penalties)

    def _refresh_item(self, row: int) -> None:
        recipe, content, given = self.scorer.recipe, self.scorer.content, self._nothing
        if content:
            content.shares[row] = shares_of(self._rows.history.audience_size(row))
            given, free = given.copy(), recipe.factors + recipe.biases
            given[:free] = content.centres(np.array([row]))[0, :free]
        self._solve(False, row, given, self._item_penalties)

    def _solve(self, of_user: bool, row: int, given: np.ndarray, penalties: Penalties) -> None:
        ledger, scratch = self._rows.history.ledger, (self._gathered, *self._scratch)
        self._solve_row(of_user, row, given, penalties, ledger, *self._tables, *scratch)


def _days_of(scorer: SgdScorer) -> Days | None:
    if (visits := scorer.visits) is None:
        return None
    drift = np.empty(0), _NO_NUMBERS, _NO_VECTORS
    if scorer.recipe.temporal:
        drift = scorer.mean_days, scorer.drift_biases, scorer.drift_factors
    return Days(
        MICROSECONDS_A_DAY,
        *visits.calendar,
        BINS,
        DRIFT_EXPONENT,
        *drift,
        visits.keys,
        _NO_NUMBERS if visits.biases is None else visits.biases,
        _NO_VECTORS if visits.factors is None else visits.factors,
    )
