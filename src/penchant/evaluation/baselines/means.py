"""Ratings from the mean and two biases."""

import numpy as np

from penchant.data.interactions import Interactions
from penchant.evaluation.baselines.base import Baseline, BaselineSubject
from penchant.model.ranking import NO_ROWS, PanelRanker, Seen

_PENALTY = 4.0  # a bias is shrunk as if by this many ratings at the mean
_SWEEPS = 15


def biases(data: Interactions) -> Baseline:
    """Predicts `mu + b_u + b_i`, fitted by penalised least squares. An unknown bias is 0."""
    return Baseline("biases", Biases(data))


class Biases(BaselineSubject):
    def __init__(self, data: Interactions) -> None:
        super().__init__(data, ratings=True)
        users, items, values = self.owners, self.pairs.items, self.pairs.values.astype(np.float64)
        weights = np.ones(len(values))
        if self.pairs.weights is not None:
            weights *= self.pairs.weights / self.pairs.weights.mean(dtype=np.float64)
        self.mean = float(np.average(values, weights=weights))
        self.range = (values.min(), values.max())

        # Each side has one entry more than it has rows: the 0 that row -1 finds.
        user_totals = np.bincount(users, weights, len(self.users) + 1) + _PENALTY
        item_totals = np.bincount(items, weights, len(self.items) + 1) + _PENALTY
        self.user_biases = np.zeros(len(user_totals))
        for _ in range(_SWEEPS):
            left = weights * (values - self.mean - self.user_biases[users])
            self.item_biases = np.bincount(items, left, len(item_totals)) / item_totals
            left = weights * (values - self.mean - self.item_biases[items])
            self.user_biases = np.bincount(users, left, len(user_totals)) / user_totals
        self._by_bias = PanelRanker(self.item_biases[:-1, None].astype(np.float32), 1)

    def unclipped(self, user_rows: np.ndarray, item_rows: np.ndarray) -> np.ndarray:
        return self.mean + self.user_biases[user_rows] + self.item_biases[item_rows]

    def ratings(self, users: np.ndarray, items: np.ndarray, times: np.ndarray | None) -> np.ndarray:
        return self.unclipped(self.users.rows(users), self.items.rows(items)).clip(*self.range)

    def warm_top(self, user_rows: np.ndarray, n: int, seen: Seen) -> np.ndarray:
        return self._by_bias.top(np.ones((len(user_rows), 1), np.float32), n, seen, NO_ROWS)[0]

    def warm_scores(self, user_rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        return np.tile(self.item_biases[items].astype(np.float32), (len(user_rows), 1))
