"""Scores, intervals, fold-in, refreshes and explanations of `BayesianMF`."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from penchant.data.pairs import Pairs
from penchant.families.bayes.clock import Moods, period_count, periods_of
from penchant.families.bayes.prior import Evidence, Prior
from penchant.families.bayes.recipe import BayesianMF
from penchant.families.ratings.calendar import Calendar, days_of
from penchant.families.ratings.features import Features
from penchant.families.ratings.filing import LARGEST
from penchant.kernels.arrays import padded
from penchant.model.archive import Members, require
from penchant.model.content import Content
from penchant.model.recipe import Recipe
from penchant.model.scorer import Asker, Attributes, Breakdown, Occasion, Queries, Scorer
from penchant.model.weighting import Calibration, observed, rule_of, terms_of

USER_TABLES = ("user_vectors", "user_variances", "warm_users", "user_tags", "rater_vectors")
ITEM_TABLES = ("item_vectors", "item_variances", "feature_rows")


class Noise(NamedTuple):
    precision: float  # of a rating of weight 1
    usual_weight: float  # of a rating made now
    leftover: float  # what doubt about the learned time terms adds to the variance of a usual score

    @property
    def usual_precision(self) -> float:
        return self.precision * self.usual_weight


class Centre(NamedTuple):
    """The mean of a user's prior, by where it comes from."""

    of_count: np.ndarray
    of_pairs: np.ndarray  # a row for each pair
    of_log: np.ndarray
    of_attributes: np.ndarray

    def personal(self) -> np.ndarray:
        return self.of_pairs.sum(axis=0) + self.of_log + self.of_attributes

    def total(self) -> np.ndarray:
        return self.of_count + self.personal()


@dataclass(eq=False, kw_only=True)
class BayesScorer(Scorer):
    """In standardised units. A row holds factors, then a bias, then an item's periods' offsets."""

    recipe: BayesianMF
    calibration: Calibration
    noise: Noise
    user_prior: Prior
    item_prior: Prior
    features: Features  # what each item in a history, and each attribute value, adds to a centre
    moods: Moods | None
    content: Content | None = None  # its shares stay 1: ratings outweigh a prior by themselves
    user_vectors: np.ndarray
    user_variances: np.ndarray  # what doubt about the row adds to the variance of a usual score
    warm_users: np.ndarray
    user_tags: np.ndarray  # int32: what `features` and `moods` file a user's entries under
    rater_vectors: Any  # with `history`: what each user adds to the centres of the items they rate
    item_vectors: np.ndarray
    item_variances: np.ndarray
    feature_rows: np.ndarray  # int32: where `features` holds each item

    def __post_init__(self) -> None:
        self.size = self.recipe.factors + 1
        self.columns = item_columns(self.recipe, self.moods.calendar if self.moods else None)

    def queries(self, rows: np.ndarray, occasion: Occasion) -> Queries:
        users = _taken(self.user_vectors[:, : self.size], rows, self._stranger)
        return self._as_queries(users, rows, occasion.times)

    def fold_in(self, asker: Asker, occasion: Occasion) -> Queries | None:
        """Solve a visitor's query. Pairs of weight 0 have no rating, and count as history."""
        row, pairs = asker.row, asker.pairs
        centre = self._user_centre(row, pairs, asker.attributes)
        if not observed(pairs, self.recipe).any() and not centre.personal().any():
            return None
        solved, _ = self.user_prior.solve(centre.total(), self._user_evidence(row, pairs))
        return self._as_queries(solved[None].astype(np.float32), np.array([row]), occasion.times)

    def variances(self, users: np.ndarray, items: np.ndarray, occasion: Occasion) -> np.ndarray:
        total = self._moods_at(users, occasion.times)[1]
        total += 1 / self.noise.usual_precision + self.noise.leftover
        total += _taken(self.user_variances, users, self.user_prior.variance)
        total += _taken(self.item_variances, items, self.item_prior.variance)
        return self.calibration.scale**2 * total

    def refresh_user(self, row: int, pairs: Pairs, attributes: Attributes) -> None:
        """Solve the user's row from all their ratings, with every other term held."""
        pairs = pairs[observed(pairs, self.recipe)]
        centre = self._user_centre(row, pairs, attributes)
        solved = self.user_prior.solve(centre.total(), self._user_evidence(row, pairs))
        self.user_vectors[row, : self.size], self.user_variances[row] = solved
        self.warm_users[row] = len(pairs) or centre.of_log.any()

    def refresh_item(self, row: int, raters: Pairs) -> None:
        """Solve the item's row, with every other term held. `raters.items` holds users' rows."""
        raters = raters[observed(raters, self.recipe)]
        users, centre = raters.items, self.item_prior.centre(len(raters))
        if self.rater_vectors is not None and len(users):
            summed = self.rater_vectors[users, : self.size].sum(axis=0, dtype=np.float64)
            centre += summed / len(users) ** 0.5
        if self.content:
            centre += self.content.centres(np.array([row]))[0, : self.size]
        evidence = self._evidence(raters, users, row, self.user_vectors[users, : self.size])
        solved = self.item_prior.solve(centre, evidence)
        self.item_vectors[row, : self.size], self.item_variances[row] = solved

    def explain(self, asker: Asker, occasion: Occasion, item: int) -> Breakdown:
        """An item's amount is what its rating adds, and what having rated it at all adds."""
        recipe, scale, factors = self.recipe, self.calibration.scale, self.recipe.factors
        row, pairs = asker.row, asker.pairs
        if not len(asker.recent):
            pairs = pairs[observed(pairs, recipe)]
        centre = self._user_centre(row, pairs, asker.attributes)
        evidence = self._user_evidence(row, pairs)
        whole = scale * self.item_vectors[item, : self.columns].astype(np.float64)
        # The user's bias is among the biases, so only their factors are split.
        of_targets, of_centre = self.user_prior.influences(evidence, np.append(whole[:factors], 0))
        bias = self.user_prior.solve(centre.total(), evidence)[0][-1]
        if row >= 0 and not len(asker.recent):
            bias = self.user_vectors[row, factors]

        terms = {
            "biases": self.calibration.centre + scale * float(bias) + whole[factors],
            "prior": of_centre @ centre.of_count,
        }
        if len(self._logged(row)):
            terms["history"] = of_centre @ centre.of_log
        if recipe.attributes:
            terms["attributes"] = of_centre @ centre.of_attributes
        if self.moods is not None:
            mood = self._moods_at(np.array([row]), occasion.times)[0][0]
            terms["time"] = scale * mood + whole[self._period_columns(1, occasion.times)[0]]
        amounts = of_targets * evidence.targets + centre.of_pairs @ of_centre
        return Breakdown(pairs.items, amounts, {name: float(each) for name, each in terms.items()})

    def blank_item(self) -> np.ndarray:
        vector = super().blank_item()
        vector[: self.size] = self.item_prior.centre(0)
        return vector

    def arrays(self) -> dict[str, np.ndarray]:
        widths = {"user_vectors": self.size, "item_vectors": self.columns}
        return {
            **{
                name: table[:, : widths[name]] if name in widths else table
                for name in USER_TABLES + ITEM_TABLES
                if (table := getattr(self, name)) is not None
            },
            "noise": np.array(self.noise),
            **self.user_prior.arrays("user_prior"),
            **self.item_prior.arrays("item_prior"),
            **self.features.arrays(self.user_tags, self.size),
            **(self.moods.arrays(self.user_tags) if self.moods else {}),
            **(self.content.arrays() if self.content else {}),
        }

    @classmethod
    def restore(
        cls, recipe: Recipe, calibration: Calibration, members: Members, users: int, items: int
    ) -> Self:
        assert isinstance(recipe, BayesianMF)
        size, moods = recipe.factors + 1, Moods.restore(members) if recipe.temporal else None
        columns = item_columns(recipe, moods.calendar if moods else None)
        features = Features.restore(members, size)
        noise = Noise(*members.array("noise", np.float64, (3,), low=0, high=LARGEST**2).tolist())
        require(noise.usual_precision > LARGEST**-2, "noise is out of range")

        def numbers(name: str, *shape: int, low: float = 0) -> np.ndarray:
            return members.array(name, np.float32, shape, low=low, high=LARGEST)

        return cls(
            recipe=recipe,
            calibration=calibration,
            noise=noise,
            user_prior=Prior.restore(members, "user_prior", size),
            item_prior=Prior.restore(members, "item_prior", size),
            features=features,
            moods=moods,
            content=Content.restore(members, items, padded(columns)),
            user_vectors=members.table("user_vectors", users, size),
            user_variances=numbers("user_variances", users),
            warm_users=members.array("warm_users", np.bool_, (users,)),
            user_tags=members.array("user_tags", np.int32, (users,), low=0, high=2**31 - 2),
            rater_vectors=(
                numbers("rater_vectors", users, size, low=-LARGEST) if recipe.history else None
            ),
            item_vectors=members.table("item_vectors", items, columns),
            item_variances=numbers("item_variances", items),
            feature_rows=members.array(
                "feature_rows", np.int32, (items,), low=0, high=len(features.items)
            ),
        )

    @property
    def _stranger(self) -> np.ndarray:
        return self.user_prior.centre(0)

    def _as_queries(self, users: np.ndarray, rows: np.ndarray, times: np.ndarray | None) -> Queries:
        factors, scale = self.recipe.factors, self.calibration.scale
        vectors = np.zeros((len(rows), self.columns), np.float32)
        vectors[:, :factors], vectors[:, factors] = users[:, :factors], 1
        if self.moods is not None:
            vectors[np.arange(len(rows)), self._period_columns(len(rows), times)] = 1
        vectors *= np.float32(scale)
        offsets = users[:, factors] + self._moods_at(rows, times)[0]
        return Queries(vectors, self.calibration.centre + scale * offsets)

    def _period_columns(self, count: int, times: np.ndarray | None) -> np.ndarray:
        """No time means the last period."""
        if times is None or self.moods is None:
            return np.full(count, self.columns - 1)
        return self.size + periods_of(days_of(times), self.moods.calendar)

    def _moods_at(
        self, rows: np.ndarray, times: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        if self.moods is None:
            return np.zeros(len(rows)), np.zeros(len(rows))
        return self.moods.at(_taken(self.user_tags, rows, 0), times)

    def _logged(self, row: int) -> np.ndarray:
        return self.features.logged(int(self.user_tags[row]) if row >= 0 else 0)

    def _user_centre(self, row: int, pairs: Pairs, attributes: Attributes) -> Centre:
        vectors, rated = self.features.vectors[:, : self.size], self.feature_rows[pairs.items]
        logged = self._logged(row)
        logged = np.setdiff1d(logged, rated) if len(logged) else logged
        count = len(rated) + len(logged)
        scale = np.float64(max(count, 1) ** -0.5)
        return Centre(
            self.user_prior.centre(count),
            scale * vectors[rated],
            scale * vectors[logged].sum(axis=0, dtype=np.float64),
            vectors[self.features.attribute_rows(attributes)].sum(axis=0, dtype=np.float64),
        )

    def _user_evidence(self, row: int, pairs: Pairs) -> Evidence:
        others = self.item_vectors[pairs.items, : self.size]
        return self._evidence(pairs, np.full(len(pairs), row), pairs.items, others)

    def _evidence(
        self, pairs: Pairs, users: np.ndarray, items: Any, others: np.ndarray
    ) -> Evidence:
        """A rating made in a mood that was never learned is that much noisier."""
        weights, targets = terms_of(pairs, rule_of(self.recipe, self.calibration))
        moods, doubts = self._moods_at(users, pairs.times)
        vectors = others.astype(np.float64)
        rests = targets - moods - vectors[:, -1]
        if self.moods is not None:
            rests -= self.item_vectors[items, self._period_columns(len(pairs), pairs.times)]
        vectors[:, -1] = 1
        precisions = self.noise.precision * weights
        return Evidence(vectors, precisions / (1 + doubts * self.noise.usual_precision), rests)


def item_columns(recipe: BayesianMF, calendar: Calendar | None) -> int:
    return recipe.factors + 1 + (period_count(calendar) if calendar else 0)


def _taken(table: np.ndarray, rows: np.ndarray, blank: Any) -> np.ndarray:
    """These rows of a table, with `blank` for row -1."""
    if rows.min(initial=0) >= 0:
        return table[rows]
    taken = np.full((len(rows), *table.shape[1:]), blank, table.dtype)
    taken[rows >= 0] = table[rows[rows >= 0]]
    return taken
