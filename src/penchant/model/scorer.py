"""What a family supplies to score items: `offset + query . item_vector` for each question."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from penchant.data.pairs import NO_PAIRS, Pairs, offsets_of
from penchant.kernels.products import pair_products
from penchant.model.archive import Members
from penchant.model.content import Content
from penchant.model.ranking import NO_ROWS, Ranker, Seen
from penchant.model.recipe import Recipe, predicts_ratings
from penchant.model.weighting import Calibration

Attributes = Mapping[str, str]


class Occasion(NamedTuple):
    """When scores are asked for, and for what kind of list."""

    times: np.ndarray | None = None  # microseconds, one for each query
    exclude_seen: bool = True
    recent: np.ndarray = NO_ROWS  # items that the asker has just acted on, oldest first

    def part(self, which: slice | np.ndarray) -> "Occasion":
        return self if self.times is None else self._replace(times=self.times[which])


class Asker(NamedTuple):
    """One user or visitor, with all that is known of them."""

    row: int  # -1 if nothing was learned about them
    pairs: Pairs  # with `recent` merged in
    attributes: Attributes
    recent: Pairs = NO_PAIRS  # events that the model has not learned, oldest first


class Queries(NamedTuple):
    """In the units of the user's values."""

    vectors: (
        np.ndarray
    )  # float32, C-ordered; [count, Scorer.columns] unless the scorer ranks itself
    offsets: np.ndarray  # float64 [count]
    # Amounts added for single items: (starts, stops, items, amounts). It needs a `Scorer.top`.
    sparse: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray] | None = None

    def take(self, which: np.ndarray) -> "Queries":
        sparse = self.sparse and (self.sparse[0][which], self.sparse[1][which], *self.sparse[2:])
        return Queries(self.vectors[which], self.offsets[which], sparse)

    @staticmethod
    def joined(parts: "list[Queries]") -> "Queries":
        vectors, offsets, sparse = zip(*parts, strict=True)
        if sparse[0] is None:
            return Queries(np.concatenate(vectors), np.concatenate(offsets))
        starts, stops, items, amounts = map(np.concatenate, zip(*sparse, strict=True))
        shifts = offsets_of(np.array([len(each[2]) for each in sparse]))[:-1]
        shifts = shifts.repeat([len(each) for each in offsets])
        whole = starts + shifts, stops + shifts, items, amounts
        return Queries(np.concatenate(vectors), np.concatenate(offsets), whole)


class Breakdown(NamedTuple):
    """Parts of a score, in the units of the user's values. What they leave is the remainder."""

    items: np.ndarray  # rows of past items
    amounts: np.ndarray
    terms: dict[str, float]
    groups: dict[str, float] | None = None  # the same score, by group of signals
    # What each of the item's `Content` terms adds. None where that is `Content.amounts`.
    by_term: np.ndarray | None = None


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
    plain_columns = 0  # the last of those, which its own `top` wants as they are and not as codes
    findings: Sequence[str] = ()  # what the fit found, in sentences for the user
    cold_source: str | None = None  # names the list of row -1, if that is better than popularity
    content: Content | None = None  # with a catalogue that describes the items
    has_sparse_part = False  # so its queries are costly, and the GPU cannot rank them

    @abstractmethod
    def queries(self, rows: np.ndarray, occasion: Occasion) -> Queries:
        """A query for each user, from what was learned about them."""

    @abstractmethod
    def fold_in(self, asker: Asker, occasion: Occasion) -> Queries | None:
        """One query worked out from the asker's pairs and attributes; None if none is of use."""

    @abstractmethod
    def explain(self, asker: Asker, occasion: Occasion, item: int) -> Breakdown:
        """Split the score that `queries` gives a warm user, or `fold_in` anyone else."""

    @abstractmethod
    def arrays(self) -> dict[str, np.ndarray]:
        """What the model file keeps, beside the recipe and the calibration."""

    @classmethod
    @abstractmethod
    def restore(
        cls, recipe: Recipe, calibration: Calibration, members: Members, users: int, items: int
    ) -> Self:
        """The reverse of `arrays`. Kernels check no bounds, so this checks every index."""

    def top(
        self, ranker: Ranker, queries: Queries, n: int, seen: Seen, excluded: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """`Ranker.top`, of a ranker that holds `item_vectors`."""
        return ranker.top(queries.vectors, n, seen, excluded)

    def variances(self, users: np.ndarray, items: np.ndarray, occasion: Occasion) -> np.ndarray:
        """How far each pair's rating may be from its score, if the recipe `gives_intervals`."""
        raise NotImplementedError

    def activity(self, rows: np.ndarray) -> np.ndarray:
        """What an audience adds to these users' scores, if those say nothing of how busy one is."""
        return np.zeros(len(rows))

    def events_of(self, row: int) -> Pairs | None:
        """The user's events, oldest first and not merged, if the family keeps them."""
        return None

    def products(self, queries: Queries, items: np.ndarray) -> np.ndarray:
        """Each query's product with its own item, to the same bits as in a list. -1 is unknown."""
        vectors, products = self.item_vectors[items], np.empty(len(items), np.float32)
        vectors[items < 0] = self.blank_item()
        pair_products(queries.vectors, vectors, products)
        return products

    def product_table(self, queries: Queries, items: np.ndarray | slice) -> np.ndarray:
        """Every query's product with each of `items`, as [query, item]."""
        return queries.vectors @ self.item_vectors[items][:, : self.columns].T

    def blank_item(self) -> np.ndarray:
        """The vector of an item that is not known."""
        return np.zeros(self.item_vectors.shape[1], np.float32)

    def clipped(self, scores: np.ndarray) -> np.ndarray:
        if not predicts_ratings(self.recipe):
            return scores
        return scores.clip(self.calibration.lowest, self.calibration.highest)
