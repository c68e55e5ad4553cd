"""The optional parts of an `ExplicitSGD` model that have no row for each user or item.

A user owns a varying number of days and of logged items. These are filed under sorted keys made
of the user's tag and a number, so that a user's row can move, go or be added without touching them.
"""

import json
from dataclasses import dataclass
from typing import Self

import numpy as np

from penchant.data.ids import IdIndex
from penchant.families.sgd.calendar import Calendar
from penchant.families.sgd.recipe import ExplicitSGD
from penchant.families.sgd.vocabulary import Vocabulary
from penchant.model.archive import Members, require
from penchant.model.packing import pack_ids, pack_texts, unpack_ids, unpack_texts
from penchant.model.scorer import Attributes

LARGEST = 1e12  # of a parameter in a file
_FARTHEST_DAY = 2**27


def keys_of(tags: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    return tags.astype(np.int64) << 32 | numbers


def split_keys(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split keys into their tags and their numbers."""
    return keys >> 32, keys & (2**32 - 1)


def _read_keys(members: Members, name: str, bound: int) -> np.ndarray:
    keys = members.array(name, np.int64, low=2**32)
    require((np.diff(keys) > 0).all(), f"{name} is out of order")
    require((split_keys(keys)[1] < bound).all(), f"{name} is out of range")
    return keys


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
            _read_keys(members, "features.log_keys", 1 + len(items)),
        )


@dataclass(frozen=True, eq=False)
class UserDays:
    """The terms of each day on which a user rated."""

    calendar: Calendar
    keys: np.ndarray  # a tag, and days since the first
    biases: np.ndarray | None  # with `temporal`
    factors: np.ndarray | None  # with `day_factors`

    def find(self, tags: np.ndarray, days: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of these are visits, and the places of those that are."""
        within = np.flatnonzero(days == days.clip(*self.calendar))
        keys = keys_of(tags[within], days[within] - self.calendar.first)
        places = self.keys.searchsorted(keys)
        found = places < len(self.keys)
        found[found] = self.keys[places[found]] == keys[found]
        return within[found], places[found]

    def arrays(self, tags: np.ndarray, factors: int) -> dict[str, np.ndarray]:
        """List the arrays to save, without what belonged to users who have been removed."""
        kept = np.isin(split_keys(self.keys)[0], tags)
        arrays = {"visits.span": np.array(self.calendar, np.int64), "visits.keys": self.keys[kept]}
        if self.biases is not None:
            arrays["visits.biases"] = self.biases[kept]
        if self.factors is not None:
            arrays["visits.factors"] = self.factors[kept, :factors]
        return arrays

    @classmethod
    def restore(cls, members: Members, recipe: ExplicitSGD) -> Self:
        span = members.array("visits.span", np.int64, (2,), low=-_FARTHEST_DAY, high=_FARTHEST_DAY)
        calendar = Calendar(*span.tolist())
        require(calendar.length > 0, "its last day is before its first")
        keys = _read_keys(members, "visits.keys", calendar.length)
        biases = factors = None
        if recipe.temporal:
            biases = read_numbers(members, "visits.biases", len(keys))
        if recipe.day_factors:
            factors = members.table("visits.factors", len(keys), recipe.factors)
        return cls(calendar, keys, biases, factors)


def read_numbers(members: Members, name: str, count: int) -> np.ndarray:
    return members.array(name, np.float32, (count,), low=-LARGEST, high=LARGEST)


def read_mean_days(members: Members, count: int) -> np.ndarray:
    return members.array("mean_days", np.float64, (count,), low=-_FARTHEST_DAY, high=_FARTHEST_DAY)
