"""Training the vectors that users share: SVD++'s history, and attribute values."""

import numpy as np

from penchant.data.ids import IdIndex, id_array, key_of
from penchant.data.pairs import History, offsets_of
from penchant.families.sgd.parts import Features, keys_of, split_keys
from penchant.families.sgd.recipe import TERMS, ExplicitSGD, penalty_of
from penchant.families.sgd.vocabulary import Vocabulary
from penchant.kernels.arrays import LANES, aligned_zeros, padded
from penchant.kernels.descent import counted_squares
from penchant.kernels.features import Holdings, step_features, sum_features
from penchant.model.state import ModelState
from penchant.parallel import Workers
from penchant.training.training_set import TrainingSet

_NO_KEYS = np.empty(0, np.int64)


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
        self.items, self.log_keys = IdIndex(np.empty(0, np.int64)), _NO_KEYS
        self.vocabulary = Vocabulary([], {})
        self.kinds: dict[str, Holdings] = {}
        if recipe.history:
            self.items, self.log_keys = _separate_log(data, start)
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
        nothing: dict[str, str] = {}
        users = [data.attributes.get(key_of(u), nothing) for u in data.users.values.tolist()]
        self.vocabulary = Vocabulary.of(users[row] for row in np.flatnonzero(rates))
        distinct = {id(each): each for each in users}
        places = {key: self.vocabulary.places_of(each) for key, each in distinct.items()}
        rows = np.array([place for each in users for place in places[id(each)]], np.int32)
        offsets = offsets_of(np.array([len(places[id(each)]) for each in users]))
        return Holdings(offsets, rows + 1 + len(self.items), np.ones(len(users)), penalties)


def _separate_log(data: TrainingSet, start: ModelState | None) -> tuple[IdIndex, np.ndarray]:
    """The rated items and then those only logged, and the log's keys.

    Data that brings no log of its own keeps that of the model it starts from.
    """
    log = data.browsing
    if log is not None:
        counted = np.ones(len(log), bool) if log.weights is None else log.weights > 0
        users = data.users.rows(log.users.values)[log.user_rows[counted]]
        ids, items = log.items, log.item_rows[counted]
    elif start is not None and (features := getattr(start.scorer, "features", None)):
        tags, rows = split_keys(features.log_keys)
        users, ids, items = _rows_of_tags(tags, start, data.users), features.items, rows - 1
    else:
        return data.items, _NO_KEYS
    users, items = users[users >= 0], items[users >= 0]
    rows = data.items.rows(ids.values)
    unrated = np.unique(items[rows[items] < 0])
    rows[unrated] = len(data.items) + np.arange(len(unrated))
    every = IdIndex(id_array(data.items.values.tolist() + ids.take(unrated).tolist()))
    return every, _distinct(keys_of(users + 1, rows[items] + 1))


def _rows_of_tags(tags: np.ndarray, start: ModelState, users: IdIndex) -> np.ndarray:
    """The row in `users` of each tag of `start`, or -1."""
    owned = np.append(start.scorer.user_tags, 2**31 - 1)  # type: ignore[attr-defined]
    rows, order = np.append(users.rows(start.users.values), -1), np.argsort(owned)
    owners = order[owned[order].searchsorted(tags)]
    return np.where(owned[owners] == tags, rows[owners], -1)


def _distinct(keys: np.ndarray) -> np.ndarray:
    """Sort the keys and drop repeats. `np.unique` hashes, which is several times slower."""
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=-1) > 0]


def _history(rated: History, log_keys: np.ndarray, penalty: float) -> Holdings:
    offsets, rows = rated.offsets, rated.pairs.items + 1
    if len(log_keys):
        keys = np.concatenate([keys_of(rated.user_rows() + 1, rows), log_keys])
        tags, rows = split_keys(_distinct(keys))
        offsets = tags.searchsorted(np.arange(len(offsets)) + 1)
    scales = np.maximum(np.diff(offsets), 1) ** -0.5
    return Holdings(offsets, rows.astype(np.int32), scales, np.full(len(scales), penalty))
