"""Online learning for the least-squares recipes."""

from dataclasses import replace

import numpy as np

from penchant.families.least_squares.recipes import EALS
from penchant.families.least_squares.scorer import LeastSquaresScorer
from penchant.kernels.arrays import aligned_copy, aligned_zeros
from penchant.kernels.coordinate import sweep_scratch
from penchant.kernels.dense import grams
from penchant.kernels.direct import direct
from penchant.kernels.incremental import (
    LiveSide,
    Scratch,
    SweepSettings,
    correct_grams,
    learn_events,
    refresh_items,
)
from penchant.kernels.ledger import Events
from penchant.kernels.problems import ITEMS, USERS
from penchant.limits import MAX_IDS
from penchant.model.recipe import predicts_ratings
from penchant.model.state import ModelState
from penchant.online.content import LiveContent
from penchant.online.learner import Learner, LiveParts, empty_gathered
from penchant.online.saved_arrays import carried_array
from penchant.parallel import Workers, single_threaded_blas

SWEEPS = 1

_GRAMS = ("user_gram", "item_gram")


class LeastSquaresLearner(Learner):
    scorer: LeastSquaresScorer
    events_per_turn = 128

    def __init__(self, start: ModelState, rows: LiveParts) -> None:
        assert isinstance(start.scorer, LeastSquaresScorer)
        self.scorer = scorer = replace(start.scorer)
        recipe, layout = scorer.recipe, scorer.layout
        self._rows, users, items = rows, rows.users, rows.items
        users.add(vectors=scorer.user_vectors, warm=scorer.warm_users)
        items.add(vectors=scorer.item_vectors)
        if isinstance(recipe, EALS):
            items.add(missing=scorer.missing)
        if scorer.scaling:
            users.add(missing=scorer.user_missing)
            for table in (users, items):
                table.add(mixed=np.zeros(table.count, np.float32))
        self._content = LiveContent(scorer.content, rows) if scorer.content else None
        trained = carried_array(start.carried, "trained_items", np.int64, 1, 1, MAX_IDS)
        self._trained_items = (
            start.item_table.count_with_events() if trained is None else int(trained[0])
        )
        self._settings = SweepSettings(
            recipe.factors,
            layout.start_deviation,
            recipe.seed,
            recipe.regularization,
            recipe.regularization_exponent,
            SWEEPS,
            has_gram=not predicts_ratings(recipe),
        )
        self._grams = (
            self._gram(start, USERS, scorer.user_vectors, scorer.user_missing),
            self._gram(start, ITEMS, scorer.item_vectors, scorer.counted_missing()),
        )
        scorer.item_gram = self._grams[ITEMS]
        self._make_scratch(0)
        self._learn_events = direct(learn_events)

    def _gram(
        self, start: ModelState, side: int, table: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Compute a side's Gram matrix, or take the one that a snapshot carries.

        The carried matrix has the rounding of past updates, which the next one depends on.
        """
        width = table.shape[1]
        if not self._settings.has_gram:
            return aligned_zeros(width, width, dtype=np.float64)
        with Workers(1) as workers, single_threaded_blas():
            exact = grams(table, weights, workers, np.float64)
        kept = carried_array(start.carried, _GRAMS[side], np.float64, exact.size, -1e300, 1e300)
        # It is only a cache, so one that has strayed is no reason to refuse the model.
        size = exact.reshape(-1, width, width).sum(axis=0).trace()
        if kept is not None and np.abs(kept - exact.ravel()).max() <= 1e-6 * (1 + size):
            return aligned_copy(kept.reshape(exact.shape))
        return exact

    def follow_tables(self, first_user: int, first_item: int) -> None:
        scorer, users, items = self.scorer, self._rows.users, self._rows.items
        recipe, layout = scorer.recipe, scorer.layout
        scorer.user_vectors, scorer.warm_users = users["vectors"], users["warm"]
        scorer.item_vectors = items["vectors"]
        scorer.content = self._content.follow_tables(first_item) if self._content else None
        if layout.biases:
            scorer.user_vectors[first_user:, layout.fixed(USERS)] = 1
            scorer.item_vectors[first_item:, layout.fixed(ITEMS)] = 1
        if (scaling := scorer.scaling) and (given := self._rows.missing_weights):
            scorer.user_missing, scorer.missing = users["missing"], items["missing"]
            user_ids, item_ids = self._rows.user_ids.values, self._rows.item_ids.values
            scorer.user_missing[first_user:] = scaling.rows(
                USERS, given.users, user_ids[first_user:]
            )
            scorer.missing[first_item:] = scaling.rows(ITEMS, given.items, item_ids[first_item:])
        elif isinstance(recipe, EALS):
            scorer.missing = items["missing"]
            scorer.missing[first_item:] = (recipe.missing_weight or 0) / self._trained_items
        self._sides = tuple(
            LiveSide(
                table["vectors"],
                self._grams[side],
                m.ravel(),
                table["mixed"] if scorer.scaling else m,
                table["hashes"],
                side,
                layout.fixed(side),
            )
            for side, table, m in (
                (USERS, users, scorer.user_missing),
                (ITEMS, items, scorer.missing),
            )
        )

    def take_gradient_steps(self) -> None:
        """Learn as the RCD baseline does from now on. A snapshot does not record this."""
        self._settings = self._settings._replace(sweeps=0, steepest=True)

    def reserve(self, longest: int) -> None:
        if longest > len(self._scratch.gathered.columns):
            self._make_scratch(2 * longest)

    def _make_scratch(self, longest: int) -> None:
        old = aligned_zeros(self.scorer.layout.width)
        G = aligned_zeros(len(old), len(old), dtype=np.float64)
        self._scratch = Scratch(
            empty_gathered(longest),
            sweep_scratch(longest),
            old,
            aligned_copy(old),
            G,
            aligned_copy(old),
        )

    def learn(self, events: Events, boost: float) -> None:
        history, content, (users, items) = self._rows.history, self.scorer.content, self._sides
        self._learn_events(
            history.ledger,
            history.rule,
            boost,
            events,
            users,
            items,
            self.scorer.warm_users,
            content.for_kernels if content else None,
            self._settings,
            self._scratch,
        )

    def drop_user(self, row: int) -> None:
        if self._settings.has_gram:
            vector = self.scorer.user_vectors[row]
            correct_grams(self._sides[USERS], row, np.zeros_like(vector), vector)

    def refresh_items(self, rows: np.ndarray) -> None:
        ledger, content = self._rows.history.ledger, self.scorer.content
        centres = content.for_kernels if content else None
        refresh_items(ledger, *self._sides, rows, centres, self._settings, self._scratch)

    def frozen(self) -> tuple[LeastSquaresScorer, dict[str, np.ndarray]]:
        names = ("user_vectors", "item_vectors", "warm_users", "missing", "user_missing")
        scorer = replace(self.scorer, **{n: aligned_copy(getattr(self.scorer, n)) for n in names})  # type: ignore[arg-type]
        scorer.item_gram = self._grams[ITEMS].copy()
        scorer.content = self._content.frozen() if self._content else None
        carried = {"trained_items": np.array([self._trained_items], np.int64)}
        if self._settings.has_gram:
            carried |= {name: G.flatten() for name, G in zip(_GRAMS, self._grams, strict=True)}
        return scorer, carried
