"""The parts of a blend that are counted from the events: trends, habits and neighbours."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from penchant.data.pairs import offsets_of
from penchant.families.blend import neighbours
from penchant.families.blend.timelines import Timelines
from penchant.families.blend.trend import Clock
from penchant.kernels.habits import sum_repeats
from penchant.kernels.neighbour_table import NeighbourRows
from penchant.kernels.trend import TRENDS, count_trends
from penchant.model.archive import Members
from penchant.parallel import Workers
from penchant.tables.dates import MICROSECONDS_A_DAY

_LARGEST = 1e24


@dataclass(eq=False)
class Tallies:
    """What is counted from the events alone."""

    clock: Clock
    trends: np.ndarray  # float64 [item, TRENDS]: decayed counts
    sizes: np.ndarray  # float64 [item]: the summed size of its events' amounts
    habits: np.ndarray  # as in `signals.Parts`
    neighbours: NeighbourRows

    @classmethod
    def of(cls, timelines: Timelines, items: int, timed: bool, workers: Workers) -> Self:
        """From packed timelines, whose phases this sets."""
        times, offsets = timelines.columns["times"], offsets_of(timelines.lengths)
        usual = timelines.usual_events()
        clock = Clock.of(times[usual] if timed else None, len(timelines.starts))
        timelines.columns["phases"] = clock.phases_of(times) * usual  # the rest count as long ago
        events, trends = timelines.events, np.zeros((items, TRENDS))
        if timed:
            count_trends(trends, events, offsets, clock.phase, 1.0)
        sizes = np.bincount(events.items, np.abs(events.amounts), items)
        habits = _habits(timelines, items)
        return cls(clock, trends, sizes, habits, neighbours.built(timelines, sizes, workers))

    def arrays(self) -> dict[str, np.ndarray]:
        own = {"trends": self.trends, "sizes": self.sizes, "habits": self.habits}
        return {**own, **self.clock.arrays(), **neighbours.arrays_of(self.neighbours)}

    @classmethod
    def restore(cls, members: Members, items: int) -> Self:
        sizes = members.array("sizes", np.float64, (items,), low=0, high=_LARGEST)
        return cls(
            Clock.restore(members),
            members.array("trends", np.float64, (items, TRENDS), low=-_LARGEST, high=_LARGEST),
            sizes,
            members.array("habits", np.float32, (items, 2), low=0, high=1e9),
            neighbours.restore(members, sizes),
        )


def _habits(timelines: Timelines, items: int) -> np.ndarray:
    """Each item's rate of repeats and days between them, drawn towards those of all items."""
    totals, latest = np.zeros((items, 3)), np.full(items, -1, np.int64)
    sum_repeats(timelines.events, offsets_of(timelines.lengths), latest, totals)
    firsts, repeats, waits = totals.T
    usual_rate = repeats.sum() / max(firsts.sum(), 1)
    usual_wait = waits.sum() / max(repeats.sum(), 1)
    rates = np.log1p((repeats + 3 * usual_rate) / (firsts + 3))
    days = (waits + 3 * usual_wait) / (repeats + 3) / MICROSECONDS_A_DAY
    return np.column_stack([rates, days]).astype(np.float32)
