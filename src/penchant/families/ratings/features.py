"""The vectors that users share: one for each item in a history, and each attribute value."""

import json
from dataclasses import dataclass
from typing import Self

import numpy as np

from penchant.data.ids import IdIndex
from penchant.families.ratings.filing import read_keys, split_keys
from penchant.families.ratings.vocabulary import Vocabulary
from penchant.model.archive import Members, require
from penchant.model.packing import pack_ids, pack_texts, unpack_ids, unpack_texts
from penchant.model.scorer import Attributes


@dataclass(frozen=True, eq=False)
class Features:
    """The vectors that users share. Row 0 is zero; then come the items, then attribute values."""

    vectors: np.ndarray
    items: IdIndex  # with those that only the separate log has
    vocabulary: Vocabulary
    log_keys: np.ndarray  # the separate log: a tag, and a row of `vectors`

    def logged(self, tag: int) -> np.ndarray:
        first, last = self.log_keys.searchsorted([tag << 32, tag + 1 << 32])
        return split_keys(self.log_keys[first:last])[1]

    def attribute_rows(self, attributes: Attributes) -> np.ndarray:
        return np.array(self.vocabulary.places_of(attributes), np.int32) + 1 + len(self.items)

    def arrays(self, tags: np.ndarray, factors: int) -> dict[str, np.ndarray]:
        """List the arrays to save, without what belonged to users who have been removed."""
        return {
            "features.vectors": self.vectors[:, :factors],
            **pack_ids("features.items", self.items.values),
            **pack_texts("features.values", map(json.dumps, self.vocabulary.values)),
            **pack_texts("features.edges", map(json.dumps, self.vocabulary.edges.items())),
            "features.log_keys": self.log_keys[np.isin(split_keys(self.log_keys)[0], tags)],
        }

    @classmethod
    def restore(cls, members: Members, factors: int) -> Self:
        items = IdIndex(unpack_ids(members, "features.items"))
        values, edges = (
            map(json.loads, unpack_texts(members, f"features.{name}"))
            for name in ("values", "edges")
        )
        vocabulary = Vocabulary(
            [(name, value) for name, value in values],
            {name: sorted(map(float, cuts)) for name, cuts in edges},
        )
        require(len(vocabulary.places) == len(vocabulary.values), "an attribute value is repeated")
        return cls(
            members.table("features.vectors", 1 + len(items) + len(vocabulary.values), factors),
            items,
            vocabulary,
            read_keys(members, "features.log_keys", 1 + len(items)),
        )
