"""Which items go together: for each item, sums over the events near its own in a timeline.

Two events of one user that lie `k` places apart add the product of their amounts, times a weight
for `k`, to the entry of each item in the other's row. The weights depend only on the earlier
events, so adding events one at a time gives the same sums as building from all of them.
"""

from typing import NamedTuple

import numpy as np

from penchant.kernels.arrays import LANES, padded, width_token
from penchant.kernels.compiling import helper, kernel
from penchant.kernels.simd import VECTOR, prefetch
from penchant.kernels.timelines import TimelineEvents

NEXT, AFTER, BEFORE, WITH = range(4)
SUMS = 4  # in an entry
NEAR = 20  # events apart, for `AFTER` and `BEFORE`
REACH = 32  # and for `WITH`
BINS = 2048  # at most, for sorting a row

_AROUND = width_token(padded(2 * REACH + 1))
_LAGS = np.arange(REACH + 1).clip(min=1)
_AHEAD = np.array([[0], [0.5], [1]])  # for an earlier event, one of the same instant, a later one
_BY_LAG = np.stack(
    [(_LAGS <= NEAR) * each for each in (_AHEAD / _LAGS**3, _AHEAD / _LAGS, (1 - _AHEAD) / _LAGS)],
    axis=-1,
).astype(np.float32)
# A pair says less, the more events its user had before it.
_BY_PLACE = (1 / np.sqrt(np.arange(4096) + 10)).astype(np.float32)


class NeighbourRows(NamedTuple):
    """An item's neighbours. Those of row r start at `starts[r]` in `items` and `sums`."""

    starts: np.ndarray  # int64 [item]
    lengths: np.ndarray  # int32 [item]
    scales: np.ndarray  # float32 [item]: 1 / sqrt(2 + the size of all its amounts)
    items: np.ndarray  # int32 [entry]
    sums: np.ndarray  # float32 [entry, SUMS]


class Totals(NamedTuple):
    """Scratch for one row. `places` and `sums` are zero between uses."""

    places: np.ndarray  # int32 [item]: its line in the others, from 1
    items: np.ndarray  # int32 [item + 1]
    sums: np.ndarray  # float32 [item + 1, SUMS]


class Order(NamedTuple):
    """Scratch for putting the lines of `Totals` in order of strength."""

    strengths: np.ndarray  # float32 [item + 1]
    strength_bits: np.ndarray  # the same memory as int32, which sorts alike
    bins: np.ndarray  # int32 [item + 1]
    bin_ends: np.ndarray  # int32 [BINS + 1]
    keys: np.ndarray  # int64 [item + 1]: a strength's bits, and then its line


@helper
def _add_pair(
    sums: np.ndarray, line: int, events: TimelineEvents, first: int, own: int, other: int
) -> None:
    """Add what the event at `other` gives the row of the one at `own`."""
    mine, theirs = np.uint64(own), np.uint64(other)
    size = events.amounts[mine] * events.amounts[theirs]
    when, then = events.times[mine], events.times[theirs]
    kind, lag = np.uint32(then >= when) + np.uint32(then > when), np.uint32(abs(other - own))
    for column in range(WITH):
        sums[line, column] += size * _BY_LAG[kind, lag, column]
    place = min(max(own, other) - first, len(_BY_PLACE) - 1)
    sums[line, WITH] += size * _BY_PLACE[np.uint32(place)]


@helper
def _add_around(
    totals: Totals, count: int, events: TimelineEvents, first: int, stop: int, own: int
) -> int:
    """Add every event near the one at `own`. Returns the number of items met so far."""
    for other in range(max(first, own - REACH), min(stop, own + REACH + 1)):
        item = np.uint32(events.items[np.uint64(other)])
        if item != events.items[own]:
            line = totals.places[item]
            count += line == 0
            line = count if line == 0 else line
            totals.places[item], totals.items[np.uint32(line)] = line, item
            _add_pair(totals.sums, np.uint32(line), events, first, own, other)
    return count


@helper
def _clear(totals: Totals, count: int) -> None:
    for line in range(1, count + 1):
        totals.places[np.uint32(totals.items[np.uint32(line)])] = 0
        for column in range(SUMS):
            totals.sums[np.uint32(line), column] = 0


@helper
def _strength(sums: np.ndarray, line: int, scale: float) -> float:
    return scale * (abs(sums[line, AFTER]) + abs(sums[line, BEFORE]) + abs(sums[line, WITH]))


@helper
def _strongest(order: Order, count: int, size: int) -> None:
    """Leave the `size` strongest of `count` lines at the start of `order.keys`, strongest first.

    Sorting them into bins first leaves little to compare, where a heap would guess most of its
    branches wrong. Of equal strengths, the later line comes first.
    """
    bits, bins, ends, keys = order.strength_bits, order.bins, order.bin_ends, order.keys
    most, least, used = bits[1], bits[1], min(count, BINS)
    for line in range(1, count + 1):
        most, least = max(most, bits[np.uint32(line)]), min(least, bits[np.uint32(line)])
    scale = np.float32((used - 1) / (most - least + 1))
    for line in range(1, count + 1):
        bins[np.uint32(line)] = np.int32(np.float32(most - bits[np.uint32(line)]) * scale)
    for place in range(used + 1):
        ends[place] = 0
    for line in range(1, count + 1):
        ends[np.uint32(bins[np.uint32(line)] + 1)] += 1
    last = 0  # the bin in which the row fills
    while ends[last] + ends[last + 1] < size:
        ends[last + 1] += ends[last]
        last += 1
    ends[last + 1] += ends[last]
    for line in range(count, 0, -1):  # the weaker bins land behind the rest, in any order
        own = np.uint32(min(bins[np.uint32(line)], last + 1))
        keys[np.uint32(ends[own])] = np.int64(bits[np.uint32(line)]) << 32 | line
        ends[own] += 1
    for index in range(1, ends[last]):
        key, place = keys[index], min(index, size)
        while place and keys[np.uint32(place - 1)] < key:
            keys[np.uint32(place)] = keys[np.uint32(place - 1)]
            place -= 1
        keys[np.uint32(place)] = key


@kernel
def build_rows(
    start: int,
    stop: int,
    events: TimelineEvents,
    user_offsets: np.ndarray,
    item_offsets: np.ndarray,
    owners: np.ndarray,
    positions: np.ndarray,
    rows: NeighbourRows,
    totals: Totals,
    order: Order,
) -> None:
    """Fill these items' rows with their strongest neighbours, strongest first.

    `positions` holds the events' places by item, and `owners` each event's user. `rows.lengths`
    comes in as each row's room.
    """
    for item in range(start, stop):
        count = 0
        for index in range(item_offsets[item], item_offsets[item + 1]):
            own, ahead = positions[index], positions[min(index + 2, len(positions) - 1)]
            prefetch(owners, ahead, VECTOR)
            prefetch(events.items, ahead - REACH, _AROUND)
            prefetch(events.amounts, ahead - REACH, _AROUND)
            for half in (0, LANES // 2):  # a vector of times fills two cache lines
                prefetch(events.times, ahead - REACH + half, _AROUND)
            first, last = user_offsets[owners[own]], user_offsets[owners[own] + 1]
            count = _add_around(totals, count, events, first, last, own)
        for line in range(1, count + 1):
            scale = rows.scales[np.uint32(totals.items[np.uint32(line)])]
            order.strengths[np.uint32(line)] = _strength(totals.sums, np.uint32(line), scale)

        size = min(count, rows.lengths[item])
        if size:
            _strongest(order, count, size)
        for place in range(size):
            line, entry = order.keys[place] & 2**32 - 1, rows.starts[item] + place
            rows.items[entry] = totals.items[line]
            for column in range(SUMS):
                rows.sums[entry, column] = totals.sums[line, column]
        rows.lengths[item] = size
        _clear(totals, count)


@helper
def find_entry(rows: NeighbourRows, item: int, other: int, depth: int) -> int:
    """Where `other` is among the first `depth` entries of the item's row, or -1."""
    start, found = rows.starts[item], np.int32(0)
    listed = rows.items[start : start + min(depth, rows.lengths[item])]
    for place in range(len(listed)):  # with no early exit, so that it is vectorised
        found |= np.int32(place + 1) if listed[place] == np.int32(other) else np.int32(0)
    return start + found - 1 if found else -1


@kernel
def _add_to_row(
    rows: NeighbourRows,
    rooms: np.ndarray,
    events: TimelineEvents,
    first: int,
    own: int,
    other: int,
    spare: np.ndarray,
) -> None:
    """In a full row, a new neighbour takes the last place if it is the stronger of the two."""
    item, neighbour = events.items[own], events.items[other]
    entry = find_entry(rows, item, neighbour, rooms[item])
    if entry >= 0:
        _add_pair(rows.sums, entry, events, first, own, other)
    else:
        for column in range(SUMS):
            spare[0, column] = 0
        _add_pair(spare, 0, events, first, own, other)
        entry = rows.starts[item] + min(rows.lengths[item], rooms[item] - 1)
        if rows.lengths[item] < rooms[item]:
            rows.lengths[item] += 1
        elif _strength(spare, 0, rows.scales[neighbour]) <= _strength(
            rows.sums, entry, rows.scales[rows.items[entry]]
        ):
            return
        rows.items[entry] = neighbour
        for column in range(SUMS):
            rows.sums[entry, column] = spare[0, column]

    # It moves up past weaker entries, so that the row stays roughly in order.
    strength = _strength(rows.sums, entry, rows.scales[neighbour])
    while entry > rows.starts[item] and strength > _strength(
        rows.sums, entry - 1, rows.scales[rows.items[entry - 1]]
    ):
        rows.items[entry], rows.items[entry - 1] = rows.items[entry - 1], neighbour
        for column in range(SUMS):
            above, below = rows.sums[entry - 1, column], rows.sums[entry, column]
            rows.sums[entry - 1, column], rows.sums[entry, column] = below, above
        entry -= 1


@helper
def add_event(
    rows: NeighbourRows,
    rooms: np.ndarray,
    events: TimelineEvents,
    first: int,
    stop: int,
    own: int,
    spare: np.ndarray,
) -> None:
    """Count the event at `own` with each one near it, in both rows."""
    for other in range(max(first, own - REACH), min(stop, own + REACH + 1)):
        if events.items[other] != events.items[own]:
            _add_to_row(rows, rooms, events, first, own, other, spare)
            _add_to_row(rows, rooms, events, first, other, own, spare)


@kernel
def subtract_user(
    rows: NeighbourRows,
    events: TimelineEvents,
    first: int,
    stop: int,
    by_item: np.ndarray,
    totals: Totals,
) -> None:
    """Take out all that a user's events added. `by_item` holds their places, sorted by item."""
    count = 0
    for index in range(len(by_item)):
        item = events.items[by_item[index]]
        count = _add_around(totals, count, events, first, stop, by_item[index])
        if index + 1 < len(by_item) and events.items[by_item[index + 1]] == item:
            continue
        start = kept = rows.starts[item]
        for entry in range(start, start + rows.lengths[item]):
            line, before = totals.places[rows.items[entry]], rows.sums[entry, WITH]
            # An entry that was this user's alone leaves no trace.
            if line and (before - totals.sums[line, WITH]) * before <= 1e-4 * before * before:
                continue
            rows.items[kept] = rows.items[entry]
            for column in range(SUMS):
                rows.sums[kept, column] = rows.sums[entry, column] - totals.sums[line, column]
            kept += 1
        rows.lengths[item] = kept - start
        _clear(totals, count)
        count = 0
