"""Turning the chain's averages into a model."""

from dataclasses import dataclass, replace

import numpy as np

from penchant.families.bayes.averaging import Average, SideAverage
from penchant.families.bayes.chain import solved
from penchant.families.bayes.clock import Moods
from penchant.families.bayes.covariates import Covariates, Effects
from penchant.families.bayes.layout import Layout
from penchant.families.bayes.prior import Prior
from penchant.families.bayes.recipe import BayesianMF
from penchant.families.bayes.scorer import BayesScorer, Noise, item_columns
from penchant.families.ratings.calendar import Calendar
from penchant.families.ratings.features import Features
from penchant.families.ratings.filing import split_keys
from penchant.kernels.arrays import aligned_zeros, padded
from penchant.kernels.dense import gram
from penchant.kernels.problems import ITEMS, USERS
from penchant.kernels.sampling import Given
from penchant.model.content import Content
from penchant.model.weighting import Calibration
from penchant.parallel import Workers

# The averages that a row is solved against have already learned from its ratings, so it allows for
# more than their covariance. Of 1 to 3, this predicted validation ratings best.
_CAUTION = 2.0
# Real ratings call for less than this. More comes from a chain that is still settling.
_MOST_WIDENING = 2.0


@dataclass
class Summary:
    """Pairs of fields hold the users' and then the items'."""

    recipe: BayesianMF
    calibration: Calibration
    usual_weight: float
    calendar: Calendar | None
    layouts: tuple[Layout, Layout]
    covariates: tuple[Covariates, Covariates]
    features: Features  # with no vectors yet
    content: Content | None  # with no map yet
    average: Average
    workers: Workers

    def scorer(self) -> BayesScorer:
        """Items keep their averages. Users are solved against those, as they would be online."""
        recipe, size, averages = self.recipe, self.recipe.factors + 1, self.average.sides
        effects = [
            known.effects(average.group_weights)
            for known, average in zip(self.covariates, averages, strict=True)
        ]
        priors = self._prior(USERS, effects[USERS]), self._prior(ITEMS, effects[ITEMS])
        (users, user_variances), (items, item_variances) = (
            self._posterior(side, priors[side], effects[side]) for side in (USERS, ITEMS)
        )
        priors, content = self._widened(priors, (user_variances, item_variances)), None
        if self.content is not None:
            content, priors = self._centred(self.content, effects[ITEMS], priors)
            items = priors[ITEMS].centre(0) + content.centres(np.arange(len(items)))[:, :size]
        items[self.layouts[ITEMS].rated] = averages[ITEMS].rows
        warm = np.zeros(len(users), bool)
        warm[self.layouts[USERS].rated] = True
        features = self._features(effects[USERS])
        # An item that no rater touched has no vector, and says nothing about its viewers.
        tags, logged = split_keys(features.log_keys)
        warm[tags[np.count_nonzero(features.vectors, axis=1)[logged] > 0] - 1] = True
        users[~warm] = 0

        moods, item_vectors = None, _padded(items, item_columns(self.recipe, self.calendar))
        if self.calendar is not None:
            offsets = [each.astype(np.float32) for each in averages[USERS].offsets]
            spreads = averages[USERS].spreads.astype(np.float32)
            moods = Moods(self.calendar, self.layouts[USERS].time_keys, offsets, spreads)
            tags, periods = split_keys(self.layouts[ITEMS].time_keys[0])
            item_vectors[tags - 1, size + periods] = averages[ITEMS].offsets[0]
        rater_vectors = None
        if recipe.history:
            rater_vectors = np.zeros((len(users), size), np.float32)
            rater_vectors[self.layouts[USERS].rated] = effects[ITEMS].tables["history"]
        return BayesScorer(
            recipe=recipe,
            calibration=self.calibration,
            noise=self._noise(),
            user_prior=priors[USERS],
            item_prior=priors[ITEMS],
            features=features,
            moods=moods,
            content=content,
            user_vectors=_padded(users, size),
            user_variances=user_variances,
            warm_users=warm,
            user_tags=np.arange(1, len(users) + 1, dtype=np.int32),
            rater_vectors=rater_vectors,
            item_vectors=item_vectors,
            item_variances=item_variances,
            feature_rows=np.arange(1, len(items) + 1, dtype=np.int32) * recipe.history,
        )

    def _centred(
        self, content: Content, effects: Effects, priors: tuple[Prior, Prior]
    ) -> tuple[Content, tuple[Prior, Prior]]:
        """The catalogue's map, moved so that an item with no attributes counts as a usual one."""
        weights, rated = effects.tables["content"], self.layouts[ITEMS].rated
        described = max(np.count_nonzero(content.described(rated)), 1)
        usual = self.covariates[ITEMS].tables["content"][rated].sum(axis=0) @ weights / described
        table = _padded(np.vstack([weights, -usual]), item_columns(self.recipe, self.calendar))
        base = priors[ITEMS].base + np.outer([1, 0, 0], usual)
        moved = replace(priors[ITEMS], base=base)
        return replace(content, table=table, shares=content.shares.copy()), (priors[USERS], moved)

    def _prior(self, side: int, effects: Effects) -> Prior:
        own, other = self.average.sides[side], self.average.sides[1 - side]
        vectors = other.rows.copy()
        vectors[:, -1] = 1
        moments, blur = gram(vectors, other.weights, self.workers), np.zeros_like(own.covariance)
        blur[:-1, :-1] = other.scatter - moments[:-1, :-1]
        blur = _squared(_root(blur))
        if side == USERS:  # the two rows' doubts also multiply, which must be counted once
            moments += blur
        counts = self.covariates[side].count_range
        precision = _squared(np.linalg.inv(np.linalg.cholesky(own.covariance)))
        base = np.vstack([effects.base, np.zeros(len(precision))])
        if side == USERS:  # a stranger counts as a usual user, and a new item as a rarely rated one
            base[2] = (
                own.rows.mean(axis=0, dtype=np.float64) - base[0] - np.log(counts[0]) * base[1]
            )
        return Prior(precision, base, counts, _CAUTION * blur, _squared(_root(moments)))

    def _posterior(
        self, side: int, prior: Prior, effects: Effects
    ) -> tuple[np.ndarray, np.ndarray]:
        """Every row's solution against the other side's averages, and its variance in a score."""
        known, layout, other = (
            self.covariates[side],
            self.layouts[side],
            self.average.sides[1 - side],
        )
        rows = prior.centre(known.counts).astype(np.float32)
        for name, table in known.tables.items():
            rows += table @ effects.tables[name]
        biases = other.rows[self.layouts[1 - side].cell_rows, -1]
        given = Given(
            _padded(other.rows[:, :-1], self.recipe.factors),
            biases + self._time_offsets(1 - side, other),
            self._time_offsets(side, self.average.sides[side]),
            prior.precision.astype(np.float32),
            np.float32(self.average.noise_precision),
            prior.blur.astype(np.float32),
            _root(prior.moments).astype(np.float32, order="C"),
        )
        variances = np.full(len(rows), prior.variance, np.float32)
        found = solved(layout.cells, given, rows[layout.rated], self.workers)
        rows[layout.rated], variances[layout.rated] = found
        return rows, variances

    def _widened(
        self, priors: tuple[Prior, Prior], variances: tuple[np.ndarray, ...]
    ) -> tuple[Prior, Prior]:
        """A row's solve takes all else as known, and the draws show how much doubt that leaves out.

        The rows that are least known lack the most. So every variance grows by one ratio: here in
        place, and through the priors' moments for the rows that are solved later.
        """
        of_draws = of_solves = 0.0
        for side, layout in enumerate(self.layouts):
            of_draws += float(np.vdot(priors[1 - side].blur, priors[side].moments)) / _CAUTION
            of_solves += float(self.average.sides[side].weights @ variances[side][layout.rated])
        ratio = min(max(of_draws / of_solves, 1.0), _MOST_WIDENING)
        for each in variances:
            each *= ratio
        users, items = (replace(prior, moments=ratio * prior.moments) for prior in priors)
        return users, items

    def _noise(self) -> Noise:
        tau, of_times = self.average.noise_precision, 0.0
        for layout, average in zip(self.layouts, self.average.sides, strict=True):
            for term, spread in zip(layout.time_terms, average.spreads, strict=True):
                of_times += np.average(1 / (1 / spread + tau * term.weights), weights=term.weights)
        return Noise(tau, self.usual_weight, float(of_times))

    def _time_offsets(self, side: int, average: SideAverage) -> np.ndarray:
        total = np.zeros(len(self.layouts[side].cell_rows), np.float32)
        for term, offsets in zip(self.layouts[side].time_terms, average.offsets, strict=True):
            total += offsets[term.of_cells]
        return total

    def _features(self, effects: Effects) -> Features:
        size = self.recipe.factors + 1
        vectors = np.concatenate([np.zeros((1, size), np.float32), *effects.tables.values()])
        return replace(self.features, vectors=vectors)


def _padded(rows: np.ndarray, columns: int) -> np.ndarray:
    table = aligned_zeros(len(rows), padded(columns))
    table[:, : rows.shape[1]] = rows
    return table


def _root(covariance: np.ndarray) -> np.ndarray:
    """The `R` with `R'R = covariance`, less any directions that noise has made negative."""
    values, vectors = np.linalg.eigh(covariance)
    return (vectors * np.sqrt(values.clip(0))).T


def _squared(root: np.ndarray) -> np.ndarray:
    product = root.T @ root
    return (product + product.T) / 2
