"""Exact top-N of a blend: `a . row + b . row / norm + the item's own amount`.

A panel is scored only if some item in it could reach the list whatever its factors' direction.
"""

from typing import NamedTuple

import numpy as np

from penchant.kernels.arrays import width_token
from penchant.kernels.compiling import kernel, ordered_kernel
from penchant.kernels.ranking import PANEL, Panels, empty_heap, offer, score_panel, sort_heap
from penchant.kernels.simd import lanes_reaching, load, lowest_bit, store, zeros

_WIDTH = width_token(PANEL)
_SLACK = np.float32(1e-4)  # covers the rounding in a score and in its bound


class Amounts(NamedTuple):
    """What each query adds for single items, as stretches of `items` and `amounts`."""

    starts: np.ndarray  # int64 [query]
    stops: np.ndarray
    items: np.ndarray  # int32
    amounts: np.ndarray  # float32


class Room(NamedTuple):
    """Scratch for the queries that share a pass over the panels."""

    added: np.ndarray  # float32 [query, slot]: zero between uses
    norms: np.ndarray  # float32 [query, 3]
    active: np.ndarray  # int32 [2 * query]
    found: np.ndarray  # float32 [4 * PANEL]


@kernel
def top_blends(
    panels: Panels,
    slots: np.ndarray,
    norm_column: int,
    vectors: np.ndarray,
    amounts: Amounts,
    seen_starts: np.ndarray,
    seen_stops: np.ndarray,
    seen: np.ndarray,
    excluded: np.ndarray,
    scores: np.ndarray,
    rows: np.ndarray,
    room: Room,
) -> None:
    """As `ranking.top_products`. Query `q` is rows `2q` and `2q + 1` of `vectors`."""
    for first in range(0, len(scores), len(room.added)):
        count = min(len(room.added), len(scores) - first)
        for line in range(count):
            empty_heap(scores[first + line], rows[first + line])
            _spread(slots, amounts, first + line, room.added[line])
            _measure(vectors, first + line, norm_column, room.norms[line])

        for panel in range(len(panels.bounds)):
            size, base = 0, panel * panels.vectors.shape[1]
            norms = load(panels.vectors, (base + norm_column) * PANEL, _WIDTH)
            for line in range(count):
                query, lengths = first + line, room.norms[line]
                bounds = load(room.added[line], panel * PANEL, _WIDTH) + lengths[0] * norms
                for k in range(norm_column + 1, vectors.shape[1]):
                    bounds += vectors[2 * query, k] * load(
                        panels.vectors, (base + k) * PANEL, _WIDTH
                    )
                slack = _SLACK * (lengths[2] * (panels.bounds[panel] + 1) + abs(scores[query, 0]))
                room.active[size], room.active[size + 1] = 2 * query, 2 * query + 1
                least = np.float32(scores[query, 0] - lengths[1] - slack)
                size += 2 * (lanes_reaching(bounds, least) != 0)

            for start in range(0, size, 4):
                group = room.active[start : min(start + 4, size)]
                score_panel(panels.vectors, panel, vectors, group, room.found)
                for member in range(0, len(group), 2):
                    query = group[member] >> 1
                    cosines = load(room.found, (member + 1) * PANEL, _WIDTH) / norms
                    dense = load(room.found, member * PANEL, _WIDTH) + cosines
                    whole = dense + load(room.added[query - first], panel * PANEL, _WIDTH)
                    store(room.found, member * PANEL, whole)
                    lanes = lanes_reaching(whole, scores[query, 0])
                    while lanes:
                        lane = lowest_bit(lanes)
                        lanes &= lanes - 1
                        score, row = (
                            room.found[member * PANEL + lane],
                            panels.rows[panel * PANEL + lane],
                        )
                        stretch = seen[seen_starts[query] : seen_stops[query]]
                        offer(scores[query], rows[query], score, row, stretch, excluded)
            for line in range(count):
                store(room.added[line], panel * PANEL, zeros(_WIDTH))

        for line in range(count):
            sort_heap(scores[first + line], rows[first + line])


@kernel
def _spread(slots: np.ndarray, amounts: Amounts, query: int, added: np.ndarray) -> None:
    for entry in range(amounts.starts[query], amounts.stops[query]):
        slot = slots[np.uint32(amounts.items[np.uint64(entry)])]
        if slot >= 0:
            added[np.uint32(slot)] = amounts.amounts[np.uint64(entry)]


@kernel
def _measure(vectors: np.ndarray, query: int, factors: int, norms: np.ndarray) -> None:
    """The lengths of the factors in both of a query's rows, and of all of it."""
    first = second = rest = 0.0
    for k in range(factors):
        first += np.float64(vectors[2 * query, k]) ** 2
        second += np.float64(vectors[2 * query + 1, k]) ** 2
    for k in range(factors, vectors.shape[1]):
        rest += np.float64(vectors[2 * query, k]) ** 2
    norms[0], norms[1], norms[2] = np.sqrt(first), np.sqrt(second), np.sqrt(first + second + rest)


@ordered_kernel
def add_amounts(
    amounts: Amounts, items: np.ndarray, scores: np.ndarray, scratch: np.ndarray
) -> None:
    """Add to each query's score the amount of its own item. `scratch` has a zero for each item."""
    first = 0
    while first < len(items):
        start, stop, last = amounts.starts[first], amounts.stops[first], first + 1
        while last < len(items) and amounts.starts[last] == start and amounts.stops[last] == stop:
            last += 1
        for entry in range(start, stop):
            scratch[amounts.items[entry]] = amounts.amounts[entry]
        for query in range(first, last):
            scores[query] += scratch[items[query]] if items[query] >= 0 else 0
        for entry in range(start, stop):
            scratch[amounts.items[entry]] = 0
        first = last
