"""A whole family in one file, outside the package: the truncated SVD of who likes what.

Items' vectors are the leading right singular vectors. A user's is the sum of those they like.
"""

from dataclasses import dataclass, replace

import numpy as np

from penchant.kernels.arrays import aligned_copy, aligned_zeros, padded
from penchant.kernels.ledger import record_event
from penchant.model.family import Family
from penchant.model.recipe import FACTORS, Recipe, recipe_class, setting
from penchant.model.scorer import Breakdown, Queries, Scorer
from penchant.model.weighting import Calibration
from penchant.online.learner import Learner


@recipe_class
class Svd(Recipe):
    """The truncated singular value decomposition, by subspace iteration."""

    factors: int = setting(4, FACTORS)


@dataclass(eq=False)
class SvdScorer(Scorer):
    recipe: Svd
    calibration: Calibration
    user_vectors: np.ndarray
    item_vectors: np.ndarray
    warm_users: np.ndarray

    def __post_init__(self):
        self.columns = self.recipe.factors

    def queries(self, rows, occasion):
        vectors = self.user_vectors[rows, : self.columns] * (rows >= 0)[:, None]
        return Queries(vectors, np.zeros(len(rows)))

    def fold_in(self, asker, occasion):
        return Queries(self.vector_of(asker.pairs)[None, : self.columns].copy(), np.zeros(1))

    def explain(self, asker, occasion, item):
        liked = asker.pairs.items[asker.pairs.values > 0]
        return Breakdown(liked, self.item_vectors[liked] @ self.item_vectors[item], {})

    def vector_of(self, pairs):
        return self.item_vectors[pairs.items[pairs.values > 0]].sum(axis=0)

    def arrays(self):
        return {
            "user_vectors": self.user_vectors[:, : self.columns],
            "item_vectors": self.item_vectors[:, : self.columns],
            "warm_users": self.warm_users,
        }

    @classmethod
    def restore(cls, recipe, calibration, members, users, items):
        return cls(
            recipe,
            calibration,
            members.table("user_vectors", users, recipe.factors),
            members.table("item_vectors", items, recipe.factors),
            members.array("warm_users", np.bool_, (users,)),
        )


class SvdTrainer:
    divergence_remedy = "Use fewer factors."

    def __init__(self, data, recipe, start, workers, device):
        self.data, self.recipe, pairs = data, recipe, data.history.pairs
        self.likes = np.zeros((len(data.users), len(data.items)))
        self.likes[data.history.user_rows(), pairs.items] = pairs.values > 0
        self.basis = np.random.default_rng(recipe.seed).normal(
            size=(len(data.items), recipe.factors)
        )

    def run_epoch(self, epoch, *, final):
        self.basis, _ = np.linalg.qr(self.likes.T @ self.likes @ self.basis)
        return np.square(self.likes - self.likes @ self.basis @ self.basis.T).sum()

    def scorer(self, *, copy):
        users, items = (aligned_zeros(n, padded(self.recipe.factors)) for n in self.likes.shape)
        items[:, : self.basis.shape[1]] = self.basis
        users[:] = self.likes @ items
        calibration = Calibration(newest=self.data.newest or 0)
        return SvdScorer(self.recipe, calibration, users, items, self.data.warm_users(self.recipe))


class SvdLearner(Learner):
    """Users follow their events. A new item takes after its first user."""

    events_per_turn = 16

    def __init__(self, start, live):
        self.scorer, self.live = replace(start.scorer), live
        live.users.add(vectors=self.scorer.user_vectors, warm=self.scorer.warm_users)
        live.items.add(vectors=self.scorer.item_vectors)

    def follow_tables(self, first_user, first_item):
        scorer, users = self.scorer, self.live.users
        scorer.user_vectors, scorer.warm_users = users["vectors"], users["warm"]
        scorer.item_vectors = self.live.items["vectors"]

    def reserve(self, longest):
        pass

    def learn(self, events, boost):
        scorer, history = self.scorer, self.live.history
        for index, (user, item) in enumerate(zip(events.users, events.items, strict=True)):
            record_event(history.ledger, history.rule, boost, events, index)
            if not scorer.item_vectors[item].any():
                scorer.item_vectors[item] = scorer.user_vectors[user] / history.size(user)
            scorer.user_vectors[user] = scorer.vector_of(history.of(user))
            scorer.warm_users[user] = (history.of(user).values > 0).any()

    def refresh_items(self, rows):
        pass

    def frozen(self):
        names = ("user_vectors", "item_vectors", "warm_users")
        return replace(self.scorer, **{n: aligned_copy(getattr(self.scorer, n)) for n in names}), {}


def tunable(recipe, data):
    return recipe, {}


FAMILY = Family(
    presets={"svd": Svd()},
    scorer=f"{__name__}:SvdScorer",
    trainer=f"{__name__}:SvdTrainer",
    learner=f"{__name__}:SvdLearner",
    tuning=f"{__name__}:tunable",
)
