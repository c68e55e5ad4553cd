"""Each user's events in order. A blend keeps these beside the pairs."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from penchant.data.ids import IdIndex
from penchant.data.log import EventLog
from penchant.data.meanings import Meanings
from penchant.data.pairs import key_counts, offsets_of, scatter_by_key
from penchant.families.blend.recipe import Blend
from penchant.kernels.arrays import places_in, read_only
from penchant.kernels.grouping import group_positions
from penchant.kernels.timelines import TimelineEvents
from penchant.limits import MAX_VALUE, MAX_WEIGHT
from penchant.model.archive import Members
from penchant.parallel import Workers, balanced_spans

_RUN_EVENTS = 2**16


@dataclass(eq=False)
class Timelines:
    """Row r's events run from `starts[r]` up to `stops[r]` in each column, oldest first.

    The columns are those of `TimelineEvents`, and each event's weight and `unseen`. Where
    the data has no times, `times` counts the rows if they are in order, and is otherwise 0.
    """

    starts: np.ndarray
    stops: np.ndarray
    columns: dict[str, np.ndarray]

    @classmethod
    def of_lengths(cls, lengths: np.ndarray, columns: dict[str, np.ndarray]) -> Self:
        offsets = offsets_of(lengths)
        return cls(offsets[:-1], offsets[1:], columns)

    @property
    def events(self) -> TimelineEvents:
        return TimelineEvents(*map(self.columns.__getitem__, TimelineEvents._fields))

    @property
    def lengths(self) -> np.ndarray:
        return self.stops - self.starts

    def owners(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.starts), dtype=np.int32), self.lengths)

    def positions(self) -> np.ndarray:
        """Where in the columns each row's events are, row after row."""
        return places_in(self.starts, self.lengths)

    def usual_events(self) -> np.ndarray:
        """Which events of packed timelines set the pace: all but most of a very busy user's."""
        lengths, kept = self.lengths, np.ones(len(self.columns["times"]), bool)
        most = fair_share(int(np.minimum(lengths, 4096).sum()), len(lengths))
        for row in np.flatnonzero(lengths > most):
            step = lengths[row] // most + 1
            kept[self.starts[row] : self.stops[row]] = np.arange(lengths[row]) % step == 0
        return kept

    def packed(self) -> Self:
        """A copy whose columns hold these events alone, row after row."""
        places = self.positions()
        return self.of_lengths(self.lengths, {n: each[places] for n, each in self.columns.items()})

    def as_log(
        self, users: IdIndex, items: IdIndex, *, timed: bool, like_above: float | None
    ) -> EventLog:
        """The events of packed timelines, with two types that say which leave their item unseen."""
        rows, types = (self.owners(), self.columns["items"]), self.columns["unseen"].view(np.int8)
        values, weights, times = (self.columns[name] for name in ("values", "weights", "times"))
        meanings = Meanings(
            {"seen": 1, "unseen": 1}, ("seen",) if types.any() else None, like_above
        )
        return EventLog(
            users, items, *rows, values, weights, times if timed else None, types, meanings
        )

    def arrays(self) -> dict[str, np.ndarray]:
        """Of packed timelines."""
        kept = {f"events.{name}": each for name, each in self.columns.items()}
        return {"events.offsets": offsets_of(self.lengths), **kept}

    @classmethod
    def restore(cls, members: Members, users: int, items: int) -> Self:
        offsets = members.offsets("events.offsets", users)
        ranges: dict[str, tuple[type, float, float]] = {
            "items": (np.int32, 0, items - 1),
            "values": (np.float32, -MAX_VALUE, MAX_VALUE),
            "weights": (np.float32, 0, MAX_WEIGHT),
            "times": (np.int64, -(2**62), 2**62),
            "amounts": (np.float32, -MAX_WEIGHT, MAX_WEIGHT),
            "unseen": (np.bool_, 0, 1),
            "phases": (np.float32, 0, 100),
        }
        columns = {
            name: members.array(f"events.{name}", kind, (int(offsets[-1]),), low=low, high=high)
            for name, (kind, low, high) in ranges.items()
        }
        return cls(offsets[:-1], offsets[1:], columns)


def fair_share(events: int, users: int) -> int:
    """The most events of one user that make a trend, so that a bot cannot stand for the shop."""
    return max(events // 50, 5 * events // max(users, 1), 200)


def timelines_of(log: EventLog, timed: bool, recipe: Blend, workers: Workers) -> Timelines:
    """The events that teach something, as yet without amounts and phases.

    Those of one instant are put in the order of a hash, so that the rows' order teaches nothing.
    """
    times = log.times
    if times is None or not timed:
        times = np.arange(len(log)) if recipe.ordered else np.zeros(len(log), np.int64)
    offsets, order = grouped(log.user_rows, len(log.users), workers)
    user_hashes, item_hashes = _mixed(log.users.hashes() + recipe.seed), log.items.hashes()

    def sort_run(run: tuple[int, int]) -> None:
        events = order[offsets[run[0]] : offsets[run[1]]]
        users, when = log.user_rows[events], times[events]
        hashes = _mixed(
            _mixed(user_hashes[users] + when.view("u8")) + item_hashes[log.item_rows[events]]
        )
        events[:] = events[np.lexsort((hashes, when, users))]

    workers.map(sort_run, balanced_spans(offsets, 1, _RUN_EVENTS))
    for numbers in (log.values, log.weights):
        order = order if numbers is None else order[numbers[order] != 0]
    values, weights = (
        np.ones(len(order), np.float32) if each is None else each[order].astype(np.float32)
        for each in (log.values, log.weights)
    )
    columns = {"items": log.item_rows[order], "values": values, "weights": weights}
    unseen = log.meanings.unseen(log.types)
    columns["unseen"] = np.zeros(len(order), bool) if unseen is None else unseen[order]
    lengths = key_counts(log.user_rows[order], len(log.users))
    return Timelines.of_lengths(lengths, {**columns, "times": times[order]})


def grouped(keys: np.ndarray, size: int, workers: Workers) -> tuple[np.ndarray, np.ndarray]:
    """The offsets of each key's group, and the positions of `keys` by group."""
    order = np.empty(len(keys), np.int64)

    def scatter(_: int, cursors: np.ndarray) -> None:
        group_positions(read_only(keys), 0, len(keys), cursors, order)

    return scatter_by_key(keys, size, [(0, len(keys))], scatter, workers), order


def amounts_of(recipe: Blend, values: Any, weights: Any) -> np.ndarray:
    """What events count for: their signed confidence, in units of a typical event's."""
    sizes, epsilon = np.abs(values), recipe.epsilon or 1.0
    if recipe.confidence == "log":  # a typical value is ten times epsilon
        weights = weights * (1 + recipe.alpha * np.log1p(sizes / epsilon))
        weights /= 1 + recipe.alpha * math.log1p(10)
    elif recipe.confidence == "linear":
        weights = weights * (1 + recipe.alpha * sizes) / (1 + recipe.alpha)
    return (np.sign(values) * np.minimum(weights, MAX_WEIGHT)).astype(np.float32)


def _mixed(hashes: np.ndarray) -> np.ndarray:
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        hashes = (hashes ^ hashes >> 31) * np.uint64(multiplier)
    return hashes ^ hashes >> 31
