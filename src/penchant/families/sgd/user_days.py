"""The terms of an `ExplicitSGD` model that belong to a day on which a user rated."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from penchant.families.ratings.calendar import FARTHEST_DAY, Calendar
from penchant.families.ratings.filing import find_keys, keys_of, read_keys, read_numbers, split_keys
from penchant.families.sgd.recipe import ExplicitSGD
from penchant.model.archive import Members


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
        found, places = find_keys(self.keys, keys)
        return within[found], places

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
        calendar = Calendar.restore(members, "visits.span")
        keys = read_keys(members, "visits.keys", calendar.length)
        biases = factors = None
        if recipe.temporal:
            biases = read_numbers(members, "visits.biases", len(keys))
        if recipe.day_factors:
            factors = members.table("visits.factors", len(keys), recipe.factors)
        return cls(calendar, keys, biases, factors)


def read_mean_days(members: Members, count: int) -> np.ndarray:
    return members.array("mean_days", np.float64, (count,), low=-FARTHEST_DAY, high=FARTHEST_DAY)
