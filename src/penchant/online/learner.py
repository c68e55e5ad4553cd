"""What an online model asks of a family of recipes."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from penchant.data.catalogue import Catalogue
from penchant.data.ids import IdIndex, Key
from penchant.data.missing_weights import MissingWeights
from penchant.kernels.ledger import Events, Gathered
from penchant.model.scorer import Attributes, Scorer
from penchant.online.growing import GrowingArrays
from penchant.online.history import GrowingHistory

if TYPE_CHECKING:
    from penchant.online.content import LiveContent


class LiveParts(NamedTuple):
    """The parts of a live state that its learner works on."""

    users: GrowingArrays
    items: GrowingArrays
    user_ids: IdIndex
    item_ids: IdIndex
    history: GrowingHistory
    attributes: Mapping[Key, Attributes]
    missing_weights: MissingWeights | None
    catalogue: Catalogue  # changes in place, and has grown before `follow_tables` is called


class Learner(ABC):
    """Keeps its parameters as columns of the model's two tables, and changes them in place.

    A family's class is called with the frozen state to start from, and the `LiveParts`.
    """

    scorer: Scorer  # reads the parameters as they stand
    events_per_turn: int  # between readers' turns: a millisecond or two of work
    _rows: LiveParts
    _content: "LiveContent | None" = None  # with a catalogue that describes the items

    @abstractmethod
    def follow_tables(self, first_user: int, first_item: int) -> None:
        """Take new views of the tables, whose length changed. Rows from these on are new zeros."""

    @abstractmethod
    def reserve(self, longest: int) -> None:
        """Make scratch for lists of up to this length."""

    @abstractmethod
    def learn(self, events: Events, boost: float) -> None:
        """Record each event in turn, and refresh its user and its item."""

    @abstractmethod
    def refresh_items(self, rows: np.ndarray) -> None:
        """Recompute these items' factors after one of their pairs was removed."""

    @abstractmethod
    def frozen(self) -> tuple[Scorer, dict[str, np.ndarray]]:
        """A copy of the scorer, and what else a snapshot must carry."""

    def learn_batch(self, events: Events, boost: float, dated: np.ndarray) -> np.ndarray:
        """`learn`, told which events came with a time. Returns the items whose rows changed."""
        self.learn(events, boost)
        return events.items

    def drop_user(self, row: int) -> None:  # noqa: B027
        """Take the user out of any sums, just before their row is removed."""

    def follow_attributes(self, row: int, old: Attributes, new: Attributes) -> None:  # noqa: B027
        """Rescore a user whose attributes changed. The row is -1 for one with no events."""

    def follow_items(self, rows: np.ndarray) -> np.ndarray:
        """Hear of items whose categories, text or vectors were just set in the catalogue.

        It gets up to `events_per_turn` rows at a time, and returns those whose vectors changed.
        """
        if not self._content:
            return rows[:0]
        moved = self._content.describe(rows)
        self.reserve(self._rows.history.longest_of_items(moved))
        self.refresh_items(moved)
        return moved

    def drop_unheld_values(self) -> None:  # noqa: B027
        """Erase the attribute values that no user has now: an address could name someone."""


def empty_gathered(longest: int) -> Gathered:
    return Gathered(*(np.zeros(longest, kind) for kind in (np.int32, "f4", "f4", np.int64)))
