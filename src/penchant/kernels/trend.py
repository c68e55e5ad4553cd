"""Decayed counts of each item's events, and the upkeep of a blend's tables as events arrive.

The trend's clock counts events, not seconds: a fit's events take it from 0 to 1. So a quiet month
or a mistyped date does not wipe out what was learned.
"""

import numpy as np

from penchant.kernels.compiling import helper, kernel
from penchant.kernels.neighbour_table import NEAR, NeighbourRows, add_event
from penchant.kernels.timelines import TimelineEvents

HALF_LIVES = np.array([1 / 400, 1 / 50, 1 / 50, 1 / 8])
# An event counts less the more events its user had before it, by this power.
DAMPING = np.array([0.25, 0.0, 0.75, 0.5])
TRENDS = len(HALF_LIVES)
_BUSY = 1000  # past this many events of one user, each counts less still


@helper
def _count_event(
    counts: np.ndarray, events: TimelineEvents, first: int, own: int, phase: float, sign: float
) -> None:
    item, place = events.items[own], own - first + 1
    for earlier in range(max(first, own - NEAR), own):
        if events.items[earlier] == item:  # reloading a page is no trend
            return
    amount, doublings = sign * events.amounts[own] * min(1.0, _BUSY / place), np.log2(place)
    for trend in range(TRENDS):
        halvings = (phase - events.phases[own]) / HALF_LIVES[trend] + DAMPING[trend] * doublings
        if halvings < 60:
            counts[item, trend] += amount * np.exp2(-halvings)


@kernel
def count_trends(
    counts: np.ndarray, events: TimelineEvents, offsets: np.ndarray, phase: float, sign: float
) -> None:
    """Add the timelines between `offsets`, as seen from `phase`; or with sign -1 take them out."""
    for user in range(len(offsets) - 1):
        for own in range(offsets[user], offsets[user + 1]):
            _count_event(counts, events, offsets[user], own, phase, sign)


@kernel
def count_new_event(
    counts: np.ndarray,
    sizes: np.ndarray,
    rows: NeighbourRows,
    rooms: np.ndarray,
    events: TimelineEvents,
    first: int,
    stop: int,
    own: int,
    phase: float,
    spare: np.ndarray,
) -> None:
    """Add the event at `own` to the trends and the neighbour table."""
    item = events.items[own]
    sizes[item] += abs(events.amounts[own])
    rows.scales[item] = 1 / np.sqrt(sizes[item] + 2)
    _count_event(counts, events, first, own, phase, 1.0)
    add_event(rows, rooms, events, first, stop, own, spare)
