"""ALS and BPR as online learners. Penchant has neither, so they are replayed here, in NumPy."""

from abc import ABC, abstractmethod

import numpy as np

import penchant as pc
from penchant.evaluation.baselines.pairwise import Pairwise
from penchant.kernels.pairwise import bpr_steps
from penchant.parallel import single_threaded_blas


class Rival(ABC):
    """Both sides' tables and pairs, users first. No pair may occur twice, and all count 1."""

    def __init__(self, train: pc.Interactions, events: pc.Interactions, tables) -> None:
        self.random = np.random.default_rng(0)
        self.tables, rows = [], []
        sides = zip(("user", "item"), (train.user_ids, train.item_ids), tables, strict=True)
        for role, known, table in sides:
            row_of = {each: row for row, each in enumerate(known.tolist())}
            ids = train.columns()[role].tolist() + events.columns()[role].tolist()
            rows.append([row_of.setdefault(each, len(row_of)) for each in ids])
            blank = np.zeros((len(row_of) - len(table), table.shape[1]), np.float32)
            self.tables.append(np.vstack([table, blank]))
        pairs = list(zip(*rows, strict=True))
        self.events = pairs[len(train) :]
        self.pairs = [[{} for _ in table] for table in self.tables]  # the other row, to its weight
        for user, item in pairs[: len(train)]:
            self.pairs[0][user][item] = self.pairs[1][item][user] = 1
        self.audience = np.array([len(users) for users in self.pairs[1]])

    def hits(self, k: int, weight: float) -> np.ndarray:
        """As in `pc.replay` with seen items left in: a new user gets the popular items."""
        found, (P, Q) = [], self.tables
        with single_threaded_blas():
            for user, item in self.events:
                scores = Q @ P[user] if self.pairs[0][user] else self.audience
                ahead = np.count_nonzero((scores > scores[item]) & (self.audience > 0))
                found.append(self.audience[item] > 0 and ahead < k)
                for side, row, other in ((0, user, item), (1, item, user)):
                    if not self.pairs[side][row]:
                        self.move(side, row, self.random.normal(0, 0.01, P.shape[1]))
                    self.pairs[side][row][other] = weight
                self.audience[item] += 1
                self.learn(user, item)
        return np.array(found)

    def pairs_of(self, side: int, row: int) -> tuple[np.ndarray, np.ndarray]:
        pairs = self.pairs[side][row]
        return np.fromiter(pairs, np.int32), np.fromiter(pairs.values(), np.float32)

    def move(self, side: int, row: int, vector: np.ndarray) -> None:
        self.tables[side][row] = vector

    @abstractmethod
    def learn(self, user: int, item: int) -> None: ...


class OnlineAls(Rival):
    """Solves the user's row exactly, and then the item's. `model` has uniform missing weights."""

    def __init__(self, train: pc.Interactions, events: pc.Interactions, model: pc.Model) -> None:
        super().__init__(train, events, (model.user_factors, model.item_factors))
        self.missing = model.recipe.missing_weight / len(model.item_ids)
        self.penalty = model.recipe.regularization * np.eye(model.recipe.factors)
        self.grams = [table.T.astype(float) @ table for table in self.tables]

    def move(self, side: int, row: int, vector: np.ndarray) -> None:
        both = np.array([vector, self.tables[side][row]], np.float32).astype(float)
        self.grams[side] += (both.T * [1, -1]) @ both
        super().move(side, row, vector)

    def learn(self, user: int, item: int) -> None:
        for side, row in ((0, user), (1, item)):
            columns, weights = self.pairs_of(side, row)
            Y = self.tables[1 - side][columns]
            observed = (Y.T * (weights - np.float32(self.missing))) @ Y
            matrix = self.missing * self.grams[1 - side] + observed + self.penalty
            self.move(side, row, np.linalg.solve(matrix, weights @ Y))


class OnlineBpr(Rival):
    """Takes as many steps as the user has items: one for the event, and others drawn by weight."""

    def __init__(self, train: pc.Interactions, events: pc.Interactions, bpr: Pairwise) -> None:
        super().__init__(train, events, (bpr.user_vectors, bpr.item_vectors))
        defaults = pc.baselines.bpr.__kwdefaults__
        self.rates = np.float32(defaults["learning_rate"]), np.float32(defaults["regularization"])

    def learn(self, user: int, item: int) -> None:
        own, weights = self.pairs_of(0, user)
        bounds = weights.cumsum(dtype=float)
        liked = own[bounds.searchsorted(bounds[-1] * self.random.random(len(own)))]
        liked[-1] = item
        others = self.random.integers(len(self.audience), size=len(own), dtype=np.int32)
        rivals = self.audience > 0
        rivals[own] = False
        kept = rivals[others]
        users = np.full(np.count_nonzero(kept), user, np.int32)
        bpr_steps(users, liked[kept], others[kept], *self.tables, *self.rates)
