"""BPR: factors trained to rank a user's own items above the others."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from penchant.data.interactions import Interactions
from penchant.data.pairs import History, key_counts, offsets_of
from penchant.errors import DivergedError
from penchant.evaluation.baselines.base import Baseline, BaselineSubject
from penchant.kernels.arrays import read_only
from penchant.kernels.pairwise import bpr_steps
from penchant.kernels.positions import mark_seen
from penchant.model.ranking import NO_ROWS, PanelRanker, Seen
from penchant.model.recipe import EPOCHS, FACTORS, REGULARIZATION, SEED, Spec
from penchant.parallel import spans

_RATE = Spec(float, "", 1e-9, 1000)
_BLOCK = 2**18


def bpr(
    data: Interactions,
    *,
    factors: int = 64,
    epochs: int = 80,
    learning_rate: float = 0.05,
    regularization: float = 0.005,
    seed: int = 0,
) -> Baseline:
    """Bayesian personalised ranking (Rendle et al. 2009), by gradient descent on one thread.

    Each step raises `ln sigmoid(p_u . (q_i - q_j))` for a pair (u, i) with a positive value and a
    uniformly drawn item j that the user has no such pair for. An epoch visits every pair once.
    """
    FACTORS.checked("factors", factors)
    EPOCHS.checked("epochs", epochs)
    _RATE.checked("learning_rate", learning_rate)
    REGULARIZATION.checked("regularization", regularization)
    SEED.checked("seed", seed)
    subject = Pairwise(data, factors, seed)
    for _ in subject.epochs(epochs, learning_rate, regularization):
        pass
    return Baseline("bpr", subject)


class Pairwise(BaselineSubject):
    def __init__(self, data: Interactions, factors: int, seed: int) -> None:
        super().__init__(data)
        self._random = np.random.default_rng(seed)
        self.user_vectors, self.item_vectors = (
            self._random.standard_normal((len(side), factors), np.float32) * np.float32(0.01)
            for side in (self.users, self.items)
        )

    def epochs(self, count: int, rate: float, penalty: float) -> Iterator[int]:
        """Train, pausing after each epoch."""
        liked = History(offsets_of(key_counts(self.owners, len(self.users))), self.pairs)
        tables = self.user_vectors, self.item_vectors
        for epoch in range(1, count + 1):
            order = self._random.permutation(len(self.pairs))
            for span in spans(len(order), _BLOCK):
                triples = self._triples(order[slice(*span)], liked)
                bpr_steps(*triples, *tables, np.float32(rate), np.float32(penalty))
            if not np.abs(self.user_vectors).max() < 1e15:
                raise DivergedError(f"BPR diverged in epoch {epoch}. Lower learning_rate.")
            vars(self).pop("_ranker", None)
            yield epoch

    def warm_top(self, user_rows: np.ndarray, n: int, seen: Seen) -> np.ndarray:
        return self._ranker.top(self.user_vectors[user_rows], n, seen, NO_ROWS)[0]

    def warm_scores(self, user_rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.user_vectors[user_rows] @ self.item_vectors[items].T

    @cached_property
    def _ranker(self) -> PanelRanker:
        return PanelRanker(self.item_vectors, self.item_vectors.shape[1])

    def _triples(self, pairs: np.ndarray, liked: History) -> tuple[np.ndarray, ...]:
        """A pair whose drawn item the user likes too sits this epoch out."""
        users, items = self.owners[pairs], self.pairs.items[pairs]
        others = self._random.integers(len(self.items), size=len(pairs), dtype=np.int32)
        starts, stops, known = liked.offsets[users], liked.offsets[users + 1], liked.pairs.items
        clashes = np.empty(len(pairs), bool)
        mark_seen(starts, stops, read_only(known), others, clashes)
        return users[~clashes], items[~clashes], others[~clashes]
