"""What an online model asks of a family of recipes."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from penchant.data.ids import IdIndex, Key
from penchant.kernels.ledger import Events, Gathered
from penchant.model.scorer import Attributes, Scorer
from penchant.online.growing import GrowingArrays
from penchant.online.history import GrowingHistory


class LiveParts(NamedTuple):
    """The parts of a live state that its learner works on."""

    users: GrowingArrays
    items: GrowingArrays
    user_ids: IdIndex
    item_ids: IdIndex
    history: GrowingHistory
    attributes: Mapping[Key, Attributes]


class Learner(ABC):
    """Keeps its parameters as columns of the model's two tables, and changes them in place."""

    scorer: Scorer  # reads the parameters as they stand
    events_per_turn: int  # between readers' turns: a millisecond or two of work

    @abstractmethod
    def follow_tables(self, first_user: int, first_item: int) -> None:
        """The tables have changed length. Rows from these on are new, and hold zeros."""

    @abstractmethod
    def reserve(self, longest: int) -> None:
        """Make scratch for lists of up to this length."""

    @abstractmethod
    def learn(self, events: Events, boost: float) -> None:
        """Record each event in turn, and refresh its user and its item."""

    @abstractmethod
    def refresh_items(self, rows: np.ndarray) -> None:
        """These items have lost a pair."""

    @abstractmethod
    def frozen(self) -> tuple[Scorer, dict[str, np.ndarray]]:
        """A copy of the scorer, and what else a snapshot must carry."""

    def drop_user(self, row: int) -> None:  # noqa: B027
        """The row is about to be removed from the users' table."""

    def follow_attributes(self, row: int, old: Attributes, new: Attributes) -> None:  # noqa: B027
        """A user's attributes have changed. The row is -1 if they have none."""

    def drop_unheld_values(self) -> None:  # noqa: B027
        """A user has been forgotten, and an attribute value such as an address could name them."""


def empty_gathered(longest: int) -> Gathered:
    return Gathered(*(np.zeros(longest, kind) for kind in (np.int32, "f4", "f4", np.int64)))
