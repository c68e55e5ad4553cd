"""Training the vectors that users share: SVD++'s history, and attribute values."""

import numpy as np

from penchant.data.ids import IdIndex
from penchant.data.pairs import History
from penchant.families.ratings.features import Features
from penchant.families.ratings.gathering import NO_KEYS, held_values, separate_log, touched_items
from penchant.families.ratings.vocabulary import Vocabulary
from penchant.families.sgd.recipe import TERMS, ExplicitSGD, penalty_of
from penchant.kernels.arrays import LANES, aligned_zeros, padded
from penchant.kernels.descent import counted_squares
from penchant.kernels.features import Holdings, step_features, sum_features
from penchant.model.state import ModelState
from penchant.parallel import Workers
from penchant.training.training_set import TrainingSet


class FeatureTerms:
    """Trains the shared vectors, in the rows of `Features`. A user's tag is their row plus 1."""

    def __init__(
        self,
        data: TrainingSet,
        rated: History,
        recipe: ExplicitSGD,
        start: ModelState | None,
        workers: Workers,
    ) -> None:
        self.workers = workers
        counts, width = np.diff(rated.offsets), padded(recipe.factors)
        self.items, self.log_keys = IdIndex(np.empty(0, np.int64)), NO_KEYS
        self.vocabulary = Vocabulary([], {})
        self.kinds: dict[str, Holdings] = {}
        if recipe.history:
            self.items, self.log_keys = separate_log(data, start)
            self.kinds["history"] = _history(rated, self.log_keys, penalty_of(recipe, "history"))
        if recipe.attributes:
            penalties = penalty_of(recipe, "attributes") * counts
            self.kinds["attributes"] = self._attributes(data, counts > 0, penalties)

        rows = 1 + len(self.items) + len(self.vocabulary.values)
        self.strips = aligned_zeros(width // LANES, rows, LANES)
        self.sums, self.gradients = (aligned_zeros(len(counts), width) for _ in range(2))
        self.penalties = sum(
            np.bincount(kind.rows, np.repeat(kind.penalties, np.diff(kind.offsets)), rows)
            for kind in self.kinds.values()
        )

    def copy_from(self, trained: Features, kept: float) -> None:
        places = trained.vocabulary.places
        values = np.array([places.get(value, -1) for value in self.vocabulary.values], np.int64)
        values[values >= 0] += len(trained.items)
        sources = 1 + np.concatenate([[-1], trained.items.rows(self.items.values), values])
        self.strips[:] = trained.vectors[sources].reshape(len(sources), -1, LANES).swapaxes(0, 1)
        self.strips *= kept
        self.sum_up()

    def sum_up(self) -> None:
        """Bring each user's sum into line with the vectors."""
        self.workers.map(self._sum_strip, range(len(self.strips)))

    def step(self, rate: float, curvatures: np.ndarray) -> float:
        """Apply the gradients that an epoch gathered. Returns the penalty."""
        kinds = tuple(self.kinds.values())
        rates = np.array([rate * TERMS[name].rate for name in self.kinds])

        def step_strip(strip: int) -> float:
            vectors = self.strips[strip]
            step_features(strip, vectors, kinds, rates, curvatures, self.sums, self.gradients)
            self._sum_strip(strip)
            return counted_squares(vectors, self.penalties)

        return sum(self.workers.map(step_strip, range(len(self.strips))))

    def trained(self) -> Features:
        vectors = self.strips.swapaxes(0, 1).copy().reshape(self.strips.shape[1], -1)
        return Features(vectors, self.items, self.vocabulary, self.log_keys)

    def _sum_strip(self, strip: int) -> None:
        sum_features(strip, self.strips[strip], tuple(self.kinds.values()), self.sums)

    def _attributes(self, data: TrainingSet, rates: np.ndarray, penalties: np.ndarray) -> Holdings:
        self.vocabulary, offsets, rows = held_values(data, rates)
        return Holdings(offsets, rows + 1 + len(self.items), np.ones(len(rates)), penalties)


def _history(rated: History, log_keys: np.ndarray, penalty: float) -> Holdings:
    offsets, rows = touched_items(rated, log_keys)
    scales = np.maximum(np.diff(offsets), 1) ** -0.5
    return Holdings(offsets, rows, scales, np.full(len(scales), penalty))
