"""The trainer of `BayesianMF`: an epoch is a Gibbs sweep."""

from dataclasses import replace

import numpy as np

from penchant.data.ids import IdIndex
from penchant.data.pairs import History, offsets_of
from penchant.families.bayes.averaging import Average
from penchant.families.bayes.chain import Side
from penchant.families.bayes.covariates import Covariates, scaled_rows
from penchant.families.bayes.directions import MOST_DIRECTIONS
from penchant.families.bayes.layout import Layout, lay_out
from penchant.families.bayes.recipe import BayesianMF
from penchant.families.bayes.regression import Regression
from penchant.families.bayes.scorer import BayesScorer
from penchant.families.bayes.summary import Summary
from penchant.families.ratings.calendar import Calendar
from penchant.families.ratings.features import Features
from penchant.families.ratings.gathering import (
    NO_KEYS,
    held_values,
    rated_only,
    separate_log,
    touched_items,
)
from penchant.families.ratings.vocabulary import Vocabulary
from penchant.kernels.arrays import padded
from penchant.kernels.problems import ITEMS, USERS
from penchant.memory import require_memory
from penchant.model.content import Content
from penchant.model.state import ModelState
from penchant.model.weighting import Calibration, calibrate, rule_of, terms_of
from penchant.parallel import Workers
from penchant.training.trainer import check_start
from penchant.training.training_set import TrainingSet

# The chain starts from a few epochs of ALS, with these precisions. It goes on to learn its own.
_SETTLING_EPOCHS = 4
_FIRST_NOISE, _FIRST_BIASES, _FIRST_FACTORS = 1.5, 5.0, 7.0  # the last times sqrt(factors)


class BayesTrainer:
    divergence_remedy = "Make the weights more alike, or raise half_life_days."

    def __init__(
        self,
        data: TrainingSet,
        recipe: BayesianMF,
        start: ModelState | None,
        workers: Workers,
        device: str,
    ) -> None:
        check_start(start, recipe, "a BayesianMF")
        self.recipe = recipe = _resolved(recipe, data)
        self.workers, self.sizes = workers, (len(data.users), len(data.items))
        _check_memory(data, recipe)
        self.calibration = calibrate(data.history.pairs, recipe, data.newest, workers)
        rated = rated_only(data.history, recipe)
        weights, targets = terms_of(rated.pairs, rule_of(recipe, self.calibration), workers)
        self.observations = _observations(rated, recipe, self.calibration)
        self.usual_weight = float(weights.sum(dtype=np.float64)) / self.observations
        times = rated.pairs.times
        self.calendar = Calendar.of(times) if recipe.temporal and times is not None else None
        self.layouts = lay_out(rated, weights, targets, len(data.items), self.calendar)

        rng = np.random.default_rng([recipe.seed, 0])
        self.logged_items, self.log_keys = IdIndex(np.empty(0, np.int64)), NO_KEYS
        self.vocabulary = Vocabulary([], {})
        self.content = Content.of(data.item_table.catalogue)
        self.covariates = self._of_users(data, rated, start, rng), self._of_items(rng)
        first = _first_precision(recipe.factors, self.layouts, self.observations / len(rated))
        self.sides = [
            Side(
                layout.cells,
                layout.cell_rows,
                layout.time_terms,
                Regression(known.groups, len(layout.rated), first),
                workers,
            )
            for layout, known in zip(self.layouts, self.covariates, strict=True)
        ]
        self.tau = _FIRST_NOISE / self.usual_weight
        if start is None:
            self._settle(rng)
        else:
            self._copy_from(start, data)
        for side in self.sides:
            side.prior.draw_centres(side.rows, rng, workers)
        self.average = Average(self.sides, [each.shares() for each in self.layouts], workers)

    def run_epoch(self, epoch: int, *, final: bool) -> float:
        """Sweep once. The loss is the weighted squared error of the draw."""
        rng = np.random.default_rng([self.recipe.seed, epoch])
        for which in (ITEMS, USERS):
            squares = self.sides[which].draw(self.sides[1 - which], self.tau, rng)
            if not np.isfinite(squares):
                return squares
        self.tau = rng.chisquare(self.observations + 1) / (squares + self.usual_weight)
        self.average.add(self.tau)
        return squares

    def scorer(self, *, copy: bool) -> BayesScorer:
        return Summary(
            self.recipe,
            self.calibration,
            self.usual_weight,
            self.calendar,
            self.layouts,
            self.covariates,
            Features(np.empty(0), self.logged_items, self.vocabulary, self.log_keys),
            self.content,
            self.average,
            self.workers,
        ).scorer()

    def _of_users(
        self, data: TrainingSet, rated: History, start: ModelState | None, rng: np.random.Generator
    ) -> Covariates:
        recipe, rows, counts = self.recipe, self.layouts[USERS].rated, np.ones(len(data.users))
        if recipe.history:
            self.logged_items, self.log_keys = separate_log(data, start)
            offsets, touched = touched_items(rated, self.log_keys)
            counts = np.diff(offsets)
        known = Covariates(rows, counts, recipe.factors + 1, self.workers)
        if recipe.history:
            table = scaled_rows(offsets, touched - 1, len(self.logged_items), -0.5)
            known.add_directions("history", table, rng)
        if recipe.attributes:
            self.vocabulary, offsets, held = held_values(data, np.diff(rated.offsets) > 0)
            names = [name for name, _ in self.vocabulary.values]
            known.add_values("attributes", scaled_rows(offsets, held, len(names), 0), names)
        return known

    def _of_items(self, rng: np.random.Generator) -> Covariates:
        recipe, (rows, cells, *_) = self.recipe, self.layouts[ITEMS]
        counts = np.zeros(self.sizes[ITEMS], np.int64)
        counts[rows] = np.diff(cells.offsets) if recipe.history else 1
        known = Covariates(rows, counts, recipe.factors + 1, self.workers)
        if recipe.history:
            raters = len(self.layouts[USERS].rated)
            table = scaled_rows(offsets_of(counts), cells.columns, raters, -0.5)
            known.add_directions("history", table, rng)
        if self.content is not None:
            known.add_directions("content", self.content.matrix(), rng)
        return known

    def _settle(self, rng: np.random.Generator) -> None:
        users, items = self.sides
        rows = 0.1 * rng.standard_normal(users.rows.shape, np.float32)
        rows[:, -1] = 0
        users.place(rows)
        for _ in range(_SETTLING_EPOCHS):
            items.settle(users, self.tau)
            users.settle(items, self.tau)

    def _copy_from(self, start: ModelState, data: TrainingSet) -> None:
        """Start from a trained model's rows, matched by id, and from its precisions."""
        trained = start.scorer
        assert isinstance(trained, BayesScorer)
        self.tau = trained.noise.usual_precision / self.usual_weight
        for which, old, new, vectors, prior in (
            (USERS, start.users, data.users, trained.user_vectors, trained.user_prior),
            (ITEMS, start.items, data.items, trained.item_vectors, trained.item_prior),
        ):
            side, sources = self.sides[which], old.rows(new.values)[self.layouts[which].rated]
            rows = np.zeros_like(side.rows)
            rows[sources >= 0] = vectors[sources[sources >= 0], : rows.shape[1]]
            side.place(rows)
            side.prior.precision = prior.precision


def _resolved(recipe: BayesianMF, data: TrainingSet) -> BayesianMF:
    found = {"attributes": bool(data.attributes), "temporal": data.history.timed}
    unset = {name: value for name, value in found.items() if getattr(recipe, name) is None}
    return replace(recipe, **unset)  # type: ignore[arg-type]


def _first_precision(factors: int, layouts: tuple[Layout, Layout], unfaded: float) -> np.ndarray:
    """Little data gets a looser one: factors that ALS shrinks to nothing are slow to regrow."""
    longest = unfaded * max(np.diff(layout.cells.offsets).max() for layout in layouts)
    of_factors = min(_FIRST_FACTORS * factors**0.5, _FIRST_NOISE * longest**0.5)
    return np.diag([of_factors] * factors + [_FIRST_BIASES])


def _observations(rated: History, recipe: BayesianMF, calibration: Calibration) -> float:
    """How many ratings tell of the noise. A weight scales a rating's precision, and so it still
    counts as one; a rating that a half-life has faded counts as less.
    """
    if recipe.half_life_days is None:
        return len(rated)
    unweighted = replace(rated.pairs, weights=None, boosts=None)
    decays, _ = terms_of(unweighted, rule_of(recipe, replace(calibration, mean_weight=1.0)))
    return float(decays.sum(dtype=np.float64))


def _check_memory(data: TrainingSet, recipe: BayesianMF) -> None:
    row = 4 * (10 * padded(recipe.factors + 1) + 3 * MOST_DIRECTIONS * recipe.history)
    require_memory(
        row * (len(data.users) + len(data.items)) + 80 * len(data.history),
        f"Sampling from {len(data.history):,} ratings of {len(data.users):,} users and "
        f"{len(data.items):,} items at {recipe.factors} factors",
        "Use fewer factors, history=False, a larger machine, or ExplicitALS.",
    )
