"""Scores, fold-in and explanations of the least-squares recipes."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from penchant.data.pairs import Pairs
from penchant.families.least_squares.low_rank import Scaling
from penchant.families.least_squares.recipes import EALS, LeastSquares
from penchant.families.least_squares.row_layout import RowLayout
from penchant.families.least_squares.weights import row_penalties
from penchant.kernels.dense import grams
from penchant.kernels.problems import ITEMS, USERS, constant
from penchant.limits import MAX_VALUE
from penchant.model.archive import Members
from penchant.model.content import Content
from penchant.model.recipe import Recipe
from penchant.model.scorer import Asker, Breakdown, Occasion, Queries, Scorer
from penchant.model.weighting import Calibration, endorsed, rule_of, terms_of
from penchant.parallel import Workers, single_threaded_blas


@dataclass(eq=False)
class LeastSquaresScorer(Scorer):
    recipe: LeastSquares
    calibration: Calibration
    user_vectors: np.ndarray  # as `RowLayout` describes, in standardised units
    item_vectors: np.ndarray
    warm_users: np.ndarray
    missing: np.ndarray  # float32: the weight of each item's missing cells, or one constant
    # With missing weights of low rank, this and `missing` hold Z numbers for each row.
    user_missing: np.ndarray = field(default_factory=lambda: constant(1))
    scaling: Scaling | None = None
    content: Content | None = None

    def __post_init__(self) -> None:
        self.layout = RowLayout.of(self.recipe)
        self.columns = self.layout.used

    @cached_property
    def item_gram(self) -> np.ndarray:
        """The float64 `G` of a user's row problem, or the Z matrices that it is mixed from."""
        if not self.scaling and not self.missing.any():
            return np.zeros((self.layout.width,) * 2)
        with Workers(1) as workers, single_threaded_blas():
            return grams(self.item_vectors, self.counted_missing(), workers, np.float64)

    def counted_missing(self, items: np.ndarray | None = None) -> np.ndarray:
        """`missing`, of all items or of these. One that rests on attributes alone counts for 0."""
        missing = self.missing if items is None else self.missing.take(items, axis=0, mode="clip")
        if not self.content:
            return missing
        shares = self.content.shares if items is None else self.content.shares[items]
        return np.asarray((missing.T * (shares < 1)).T)

    def queries(self, rows: np.ndarray, occasion: Occasion) -> Queries:
        if rows.min(initial=0) >= 0:
            return self._as_queries(self.user_vectors[rows])
        vectors = self.layout.blank_rows(USERS, len(rows))
        vectors[rows >= 0] = self.user_vectors[rows[rows >= 0]]
        return self._as_queries(vectors)

    def fold_in(self, asker: Asker, occasion: Occasion) -> Queries | None:
        if not endorsed(asker.pairs, self.recipe).any():
            return None
        _, shares = self.row_shares(asker.pairs, asker.row)
        vector = self.layout.blank_rows(USERS, 1)
        vector[0, : shares.shape[1]] = shares.sum(axis=0)
        return self._as_queries(vector)

    def explain(self, asker: Asker, occasion: Occasion, item: int) -> Breakdown:
        items, shares = self.row_shares(asker.pairs, asker.row)
        factors, scale = self.layout.factors, self.calibration.scale
        amounts = scale * (shares[:, :factors] @ self.item_vectors[item, :factors])
        if not self.layout.biases:
            return Breakdown(items, amounts, {})
        user_bias = float(self.user_vectors[asker.row, self.layout.bias(USERS)])
        item_bias = float(self.item_vectors[item, self.layout.bias(ITEMS)])
        biases = self.calibration.centre + scale * (user_bias + item_bias)
        return Breakdown(items, amounts, {"biases": biases})

    def blank_item(self) -> np.ndarray:
        return self.layout.blank_rows(ITEMS, 1)[0]

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = {
            "user_vectors": self.user_vectors[:, : self.columns],
            "item_vectors": self.item_vectors[:, : self.columns],
            "warm_users": self.warm_users,
            "missing": self.missing,
            **(self.content.arrays() if self.content else {}),
        }
        if self.scaling:
            arrays["user_missing"] = self.user_missing
            arrays["missing_means"] = self.scaling.means
            arrays["missing_multiples"] = self.scaling.multiples
        return arrays

    @classmethod
    def restore(
        cls, recipe: Recipe, calibration: Calibration, members: Members, users: int, items: int
    ) -> Self:
        assert isinstance(recipe, LeastSquares)
        layout = RowLayout.of(recipe)
        scorer = cls(
            recipe,
            calibration,
            members.table("user_vectors", users, layout.used),
            members.table("item_vectors", items, layout.used),
            members.array("warm_users", np.bool_, (users,)),
            *_restored_missing(recipe, members, users, items),
        )
        scorer.content = Content.restore(members, items, layout.width)
        return scorer

    def _as_queries(self, vectors: np.ndarray) -> Queries:
        scaled = vectors[:, : self.columns] * np.float32(self.calibration.scale)
        return Queries(scaled, np.full(len(vectors), self.calibration.centre))

    def row_shares(self, pairs: Pairs, row: int = -1) -> tuple[np.ndarray, np.ndarray]:
        """The observed items, and each one's share `A^-1 w t y` of the user's solved row."""
        weights, targets = terms_of(pairs, rule_of(self.recipe, self.calibration))
        kept = weights > 0
        items, weights = pairs.items[kept], weights[kept].astype(np.float64)
        free = self.layout.factors + self.layout.biases
        vectors = self.item_vectors[items].astype(np.float64)
        # Any column past the free ones holds the item's bias, which comes off the target.
        pulls = weights * (targets[kept] - vectors[:, free:].sum(axis=1))
        vectors = vectors[:, :free]
        with single_threaded_blas():
            G, missing = self.item_gram, self.counted_missing(items)
            if self.scaling:
                own = (self.user_missing[row] if row >= 0 else self.scaling.visitor).astype(float)
                G = np.tensordot(own, G.reshape(len(own), -1, G.shape[1]), 1)
                missing = missing @ own
            matrix, excess = G[:free, :free].copy(), weights - missing
            matrix += (vectors.T * excess) @ vectors
            # The floor keeps a penalty that is lost to rounding from leaving a singular matrix.
            penalty = max(float(row_penalties(self.recipe, len(items))), 1e-14 * matrix.trace())
            matrix[np.diag_indices(free)] += penalty
            return items, np.linalg.solve(matrix, vectors.T * pulls).T


def _restored_missing(recipe: Recipe, members: Members, users: int, items: int) -> tuple[Any, ...]:
    """The scorer's fields from `missing` on."""
    if not (rank := len(members.header.get("missing_weights", ()))):
        count = items if isinstance(recipe, EALS) else 1
        return (members.array("missing", np.float32, (count,), low=0),)
    bounds = {"low": 0, "high": 2 * MAX_VALUE}
    means = members.array("missing_means", np.float64, (2, rank), **bounds)
    return (
        members.array("missing", np.float32, (items, rank), **bounds),
        members.array("user_missing", np.float32, (users, rank), **bounds),
        Scaling(means, members.array("missing_multiples", np.float64, (2,), low=0, high=1e200)),
    )
