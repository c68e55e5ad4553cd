"""The one score: `offset(user, time) + query(user, time) . item_vector`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from penchant.data.pairs import Pairs
from penchant.model.archive import Members
from penchant.model.recipe import Recipe, predicts_ratings
from penchant.model.weighting import Calibration

Attributes = Mapping[str, str]


class Queries(NamedTuple):
    """In the units of the user's values."""

    vectors: np.ndarray  # float32 [count, Scorer.columns], C-ordered
    offsets: np.ndarray  # float64 [count]


class Breakdown(NamedTuple):
    """Parts of a score, in the units of the user's values. What they leave is the remainder."""

    items: np.ndarray  # rows of past items
    amounts: np.ndarray
    terms: dict[str, float]


class Scorer(ABC):
    """A family's fitted parameters, addressed by row. Row -1 is a user who is not known.

    Item biases are further columns of `item_vectors`, which the query picks up.
    """

    recipe: Recipe
    calibration: Calibration
    user_vectors: np.ndarray  # float32, C-ordered; both begin with `recipe.factors` factors
    item_vectors: np.ndarray
    warm_users: np.ndarray  # bool: whether anything was learned about the user
    columns: int  # the leading columns of `item_vectors` that a query meets

    @abstractmethod
    def queries(self, rows: np.ndarray, times: np.ndarray | None) -> Queries:
        """`times` holds microseconds for each row."""

    @abstractmethod
    def fold_in(self, pairs: Pairs, attributes: Attributes, time: int | None) -> Queries | None:
        """One query for a visitor, or None if nothing given is of use."""

    @abstractmethod
    def explain(self, row: int, pairs: Pairs, attributes: Attributes, item: int) -> Breakdown:
        """For a warm user, or with row -1 for one whom `fold_in` serves from attributes."""

    @abstractmethod
    def arrays(self) -> dict[str, np.ndarray]:
        """What the model file keeps, beside the recipe and the calibration."""

    @classmethod
    @abstractmethod
    def restore(
        cls, recipe: Recipe, calibration: Calibration, members: Members, users: int, items: int
    ) -> Self:
        """The reverse of `arrays`. Kernels check no bounds, so this checks every index."""

    def blank_item(self) -> np.ndarray:
        """The vector of an item that is not known."""
        return np.zeros(self.item_vectors.shape[1], np.float32)

    def clipped(self, scores: np.ndarray) -> np.ndarray:
        if not predicts_ratings(self.recipe):
            return scores
        return scores.clip(self.calibration.lowest, self.calibration.highest)
