"""Scores, fold-in and explanations of `ExplicitSGD`."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from penchant.data.pairs import Pairs
from penchant.families.ratings.calendar import BINS, days_of
from penchant.families.ratings.features import Features
from penchant.families.ratings.filing import read_numbers
from penchant.families.sgd.recipe import BIAS_CAUTION, FACTOR_CAUTION, ExplicitSGD, penalty_of
from penchant.families.sgd.ridge import ridge_shares, ridge_solution
from penchant.families.sgd.user_days import UserDays, read_mean_days
from penchant.kernels.content import FEW
from penchant.model.archive import Members
from penchant.model.content import Content
from penchant.model.recipe import Recipe
from penchant.model.scorer import Asker, Attributes, Breakdown, Occasion, Queries, Scorer
from penchant.model.weighting import Calibration, observed, rule_of, terms_of
from penchant.parallel import Workers

USER_TABLES = (
    "user_vectors",
    "user_biases",
    "warm_users",
    "user_tags",
    "mean_days",
    "drift_biases",
    "drift_factors",
)
ITEM_TABLES = ("item_vectors", "feature_rows")


def item_columns(recipe: ExplicitSGD) -> int:
    """Count an item's columns: `q_i`, `b_i`, and with `temporal` each time bin's bias."""
    return recipe.factors + 1 + BINS * recipe.temporal


class Shared(NamedTuple):
    """A user's vector, less `p_u`, by where it comes from."""

    of_pairs: np.ndarray  # a row for each pair
    of_log: np.ndarray
    of_attributes: np.ndarray

    def total(self) -> np.ndarray:
        return self.of_pairs.sum(axis=0) + self.of_log + self.of_attributes


@dataclass(eq=False)
class SgdScorer(Scorer):
    """Scores with SGD's tables, in standardised units. One that the recipe does not use is None.

    In each of `USER_TABLES` and `ITEM_TABLES`, a row of zeros is one about which nothing is known.
    """

    recipe: ExplicitSGD
    calibration: Calibration
    user_vectors: np.ndarray  # `p_u` plus the user's history and attribute vectors
    user_biases: np.ndarray
    warm_users: np.ndarray
    user_tags: np.ndarray  # int32: what `features` and `visits` file a user's entries under
    item_vectors: np.ndarray
    feature_rows: np.ndarray  # int32: where `features` holds each item's `x_j`
    features: Features | None = None
    visits: UserDays | None = None
    mean_days: Any = None
    drift_biases: Any = None
    drift_factors: Any = None
    content: Content | None = None

    def __post_init__(self) -> None:
        self.columns = item_columns(self.recipe)

    def queries(self, rows: np.ndarray, occasion: Occasion) -> Queries:
        vectors, offsets = self._time_terms(rows, occasion.times)
        known = slice(None) if rows.min(initial=0) >= 0 else rows >= 0
        factors = self.recipe.factors
        vectors[known, :factors] += self.user_vectors[rows[known], :factors]
        offsets[known] += self.user_biases[rows[known]]
        return self._as_queries(vectors, offsets)

    def fold_in(self, asker: Asker, occasion: Occasion) -> Queries | None:
        """Solve a visitor's query. Pairs of weight 0 have no rating, and count as history."""
        row, pairs = asker.row, asker.pairs
        shared = self._shared(row, pairs, asker.attributes)
        if not observed(pairs, self.recipe).any() and not shared.total().any():
            return None
        vector, bias = self._solve_user(row, pairs, shared)
        vectors, offsets = self._time_terms(np.array([row]), occasion.times)
        vectors[0, : len(vector)] += vector
        return self._as_queries(vectors, offsets + bias)

    def lean_on(self, content: Content, ratings: np.ndarray, workers: Workers) -> None:
        """Fit the map, and move the centre of the items' penalty. `ratings` counts each one's.

        An item moves as far as an online refresh would, if its raters' factors were typical.
        """
        factors, free = self.recipe.factors, self.recipe.factors + self.recipe.biases
        learned = self.item_vectors * (np.arange(self.item_vectors.shape[1]) < free)
        self.content = content = content.fitted(learned, ratings, workers)
        squares = np.ones(free)
        squares[:factors] = np.square(self.user_vectors[self.warm_users, :factors]).mean(axis=0)
        for count in range(FEW):
            rows, penalties = np.flatnonzero(ratings == count), self._penalties("item", count)
            kept = penalties / (penalties + count * squares)
            self.item_vectors[rows, :free] += kept * content.centres(rows)[:, :free]

    def explain(self, asker: Asker, occasion: Occasion, item: int) -> Breakdown:
        """Split `p_u` among the ratings as its refresh would; the rest is the remainder."""
        recipe, scale, factors = self.recipe, self.calibration.scale, self.recipe.factors
        row, pairs = asker.row, asker.pairs[observed(asker.pairs, recipe)]
        shared = self._shared(row, pairs, asker.attributes)
        vectors, weights, targets = self._user_problem(row, pairs, shared)
        user_bias = float(self.user_biases[row]) if row >= 0 else 0.0
        penalties = self._penalties("user", len(pairs))[:factors]
        shares = ridge_shares(vectors, weights, targets - user_bias, penalties)

        whole = scale * self.item_vectors[item, : self.columns].astype(np.float64)
        terms = {}
        if recipe.biases:
            terms["biases"] = self.calibration.centre + scale * user_bias + float(whole[factors])
        if len(self._logged(row)):
            terms["history"] = float(shared.of_log @ whole[:factors])
        if recipe.attributes:
            terms["attributes"] = float(shared.of_attributes @ whole[:factors])
        if recipe.temporal:
            changes, offsets = self._time_terms(np.array([row]), occasion.times)
            terms["time"] = float(changes[0] @ whole - whole[factors] + scale * offsets[0])
        return Breakdown(pairs.items, (shares + shared.of_pairs) @ whole[:factors], terms)

    def arrays(self) -> dict[str, np.ndarray]:
        factors = self.recipe.factors
        widths = {"user_vectors": factors, "drift_factors": factors, "item_vectors": self.columns}
        arrays = {
            name: table[:, : widths[name]] if name in widths else table
            for name in USER_TABLES + ITEM_TABLES
            if (table := getattr(self, name)) is not None
        }
        for part in (self.features, self.visits):
            if part is not None:
                arrays |= part.arrays(self.user_tags, factors)
        return arrays | (self.content.arrays() if self.content else {})

    @classmethod
    def restore(
        cls, recipe: Recipe, calibration: Calibration, members: Members, users: int, items: int
    ) -> Self:
        assert isinstance(recipe, ExplicitSGD)
        features = None
        if recipe.history or recipe.attributes:
            features = Features.restore(members, recipe.factors)
        feature_items = len(features.items) if features else 0
        scorer = cls(
            recipe,
            calibration,
            members.table("user_vectors", users, recipe.factors),
            read_numbers(members, "user_biases", users),
            members.array("warm_users", np.bool_, (users,)),
            members.array("user_tags", np.int32, (users,), low=0, high=2**31 - 2),
            members.table("item_vectors", items, item_columns(recipe)),
            members.array("feature_rows", np.int32, (items,), low=0, high=feature_items),
            features,
            UserDays.restore(members, recipe) if recipe.temporal or recipe.day_factors else None,
        )
        if recipe.temporal:
            scorer.mean_days = read_mean_days(members, users)
            scorer.drift_biases = read_numbers(members, "drift_biases", users)
            scorer.drift_factors = members.table("drift_factors", users, recipe.factors)
        scorer.content = Content.restore(members, items, scorer.item_vectors.shape[1])
        return scorer

    def _as_queries(self, vectors: np.ndarray, offsets: np.ndarray) -> Queries:
        vectors *= np.float32(self.calibration.scale)
        return Queries(vectors, self.calibration.centre + self.calibration.scale * offsets)

    def _time_terms(
        self, rows: np.ndarray, times: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Query vectors and offsets that hold all but the users' own constant terms."""
        factors, visits = self.recipe.factors, self.visits
        vectors, offsets = np.zeros((len(rows), self.columns), np.float32), np.zeros(len(rows))
        vectors[:, factors] = 1
        if visits is None:
            return vectors, offsets
        days = np.full(len(rows), visits.calendar.last) if times is None else days_of(times)
        known = np.flatnonzero(rows >= 0)
        users = rows[known]
        if self.recipe.temporal:
            vectors[np.arange(len(rows)), factors + 1 + visits.calendar.bins(days)] = 1
            drifts = visits.calendar.drift(days[known], self.mean_days[users])
            vectors[known, :factors] = drifts[:, None] * self.drift_factors[users, :factors]
            offsets[known] = drifts * self.drift_biases[users]
        if times is not None:
            found, places = visits.find(self.user_tags[users], days[known])
            if visits.biases is not None:
                offsets[known[found]] += visits.biases[places]
            if visits.factors is not None:
                vectors[known[found], :factors] += visits.factors[places, :factors]
        return vectors, offsets

    def _logged(self, row: int) -> np.ndarray:
        if self.features is None or row < 0:
            return np.empty(0, np.int64)
        return self.features.logged(int(self.user_tags[row]))

    def _shared(self, row: int, pairs: Pairs, attributes: Attributes) -> Shared:
        factors = self.recipe.factors
        if self.features is None:
            return Shared(np.zeros((len(pairs), factors)), np.zeros(factors), np.zeros(factors))
        vectors, rated = self.features.vectors[:, :factors], self.feature_rows[pairs.items]
        logged = np.setdiff1d(self._logged(row), rated)
        scale = np.float64(max(len(rated) + len(logged), 1) ** -0.5)
        return Shared(
            scale * vectors[rated],
            scale * vectors[logged].sum(axis=0, dtype=np.float64),
            vectors[self.features.attribute_rows(attributes)].sum(axis=0, dtype=np.float64),
        )

    def _user_problem(
        self, row: int, pairs: Pairs, shared: Shared
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The items' factors, the weights, and what the ratings leave for `p_u` and `b_u`."""
        factors = self.recipe.factors
        weights, targets = terms_of(pairs, rule_of(self.recipe, self.calibration))
        items = self.item_vectors[pairs.items, : self.columns].astype(np.float64)
        held, offsets = self._time_terms(np.full(len(pairs), row), pairs.times)
        held[:, :factors] += shared.total()
        return items[:, :factors], weights, targets - offsets - np.vecdot(held, items)

    def _solve_user(self, row: int, pairs: Pairs, shared: Shared) -> tuple[np.ndarray, float]:
        """Solve the user's whole vector, and their bias."""
        factors = self.recipe.factors
        vectors, weights, targets = self._user_problem(row, pairs, shared)
        if self.recipe.biases:
            vectors = np.column_stack([vectors, np.ones(len(pairs))])
        penalties = self._penalties("user", np.count_nonzero(weights))
        solved = ridge_solution(vectors, weights, targets, penalties)
        return solved[:factors] + shared.total(), float(solved[factors:].sum())

    def _penalties(self, side: str, count: Any) -> np.ndarray:
        """Give the penalties on the factors, then any bias, of a row with `count` ratings."""
        recipe = self.recipe
        penalties = np.full(recipe.factors + recipe.biases, FACTOR_CAUTION)
        penalties += count * penalty_of(recipe, f"{side}_factors")
        penalties[recipe.factors :] = BIAS_CAUTION + count * penalty_of(recipe, f"{side}_biases")
        return penalties
