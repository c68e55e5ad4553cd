"""Events as arrays: what `Interactions` holds, and what the rest of the package works on."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from penchant.data.catalogue import DescribedItems
from penchant.data.ids import IdIndex, Key
from penchant.data.meanings import Meanings
from penchant.data.missing_weights import MissingWeights


@dataclass(frozen=True, eq=False)
class AttributeTable:
    """One row for each user. A column is an object array of text, with None for an empty cell."""

    users: IdIndex
    columns: Mapping[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class EventLog:
    """Validated events in their original order. Nothing writes to these arrays.

    Every id in `users` and `items` has an event. The arrays are contiguous and own their data.
    """

    users: IdIndex
    items: IdIndex
    user_rows: np.ndarray  # int32
    item_rows: np.ndarray  # int32
    values: np.ndarray | None = None  # float32 where that loses nothing, otherwise float64
    weights: np.ndarray | None = None  # likewise
    times: np.ndarray | None = None  # int64 microseconds since 1970, UTC
    types: np.ndarray | None = None  # each event's code in `meanings`, or NO_TYPE
    meanings: Meanings = field(default_factory=Meanings)  # with `like_above`, values are 1 or -1

    # Side tables may mention ids that have no event.
    labels: Mapping[Key, str] | None = None
    exposure: Mapping[Key, float] | None = None
    missing_weights: MissingWeights | None = None
    attributes: AttributeTable | None = None
    catalogue: DescribedItems | None = None
    browsing: "EventLog | None" = None  # what users touched besides, from `with_history`

    # How the source was read: the column used for each role, rows skipped by cause, the columns
    # with no role, and sentences on those that could have one.
    roles: Mapping[str, str] = field(default_factory=dict)
    skipped: Mapping[str, int] = field(default_factory=dict)
    unused: tuple[str, ...] = ()
    suggestions: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.user_rows)
