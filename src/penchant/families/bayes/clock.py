"""The stretches of time that have offsets of their own, and a trained model's offsets for users."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from penchant.families.ratings.calendar import BINS, Calendar, days_of
from penchant.families.ratings.filing import find_keys, keys_of, read_keys, read_numbers, split_keys
from penchant.model.archive import Members
from penchant.tables.dates import MICROSECONDS_A_DAY

SLOTS_A_DAY = 144  # of ten minutes
_PERIOD_DAYS = 70
_LENGTHS = {"days": SLOTS_A_DAY, "slots": 1}  # of a user's two kinds of stretch, in slots


def period_count(calendar: Calendar) -> int:
    """Each period is a column of the items' vectors, so a long span gets longer ones."""
    return min(-(-calendar.length // _PERIOD_DAYS), BINS)


def periods_of(days: np.ndarray, calendar: Calendar) -> np.ndarray:
    return calendar.bins(days, period_count(calendar))


def slots_of(times: np.ndarray, calendar: Calendar) -> np.ndarray:
    """Slots since the first day began. A time outside the calendar goes to its nearer end."""
    slots = times // (MICROSECONDS_A_DAY // SLOTS_A_DAY) - calendar.first * SLOTS_A_DAY
    return slots.clip(0, calendar.length * SLOTS_A_DAY - 1)


@dataclass(frozen=True, eq=False)
class Moods:
    """An offset for each day, and each ten minutes, in which a user rated, in that order."""

    calendar: Calendar
    keys: list[np.ndarray]  # a user's tag, and days or slots since the first
    offsets: list[np.ndarray]
    spreads: np.ndarray  # the variance that each kind adds where it has no offset

    def at(self, tags: np.ndarray, times: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Each user's summed offsets at their time, and the variance of those that are unknown."""
        totals, variances = np.zeros(len(tags)), np.full(len(tags), self.spreads.sum(dtype=float))
        if times is not None:
            days = days_of(times)
            within = np.flatnonzero(days == days.clip(*self.calendar))
            slots = slots_of(times[within], self.calendar)
            for kind, length in enumerate(_LENGTHS.values()):
                found, places = find_keys(self.keys[kind], keys_of(tags[within], slots // length))
                totals[within[found]] += self.offsets[kind][places]
                variances[within[found]] -= self.spreads[kind]
        return totals, variances

    def arrays(self, tags: np.ndarray) -> dict[str, np.ndarray]:
        """List the arrays to save, without what belonged to users who have been removed."""
        arrays = {"moods.span": np.array(self.calendar, np.int64), "moods.spreads": self.spreads}
        for name, keys, offsets in zip(_LENGTHS, self.keys, self.offsets, strict=True):
            kept = np.isin(split_keys(keys)[0], tags)
            arrays |= {f"moods.{name}.keys": keys[kept], f"moods.{name}.offsets": offsets[kept]}
        return arrays

    @classmethod
    def restore(cls, members: Members) -> Self:
        calendar, keys, offsets = Calendar.restore(members, "moods.span"), [], []
        for name, length in _LENGTHS.items():
            bound = calendar.length * SLOTS_A_DAY // length
            keys.append(read_keys(members, f"moods.{name}.keys", bound))
            offsets.append(read_numbers(members, f"moods.{name}.offsets", len(keys[-1])))
        spreads = members.array("moods.spreads", np.float32, (len(_LENGTHS),), low=0)
        return cls(calendar, keys, offsets, spreads)
