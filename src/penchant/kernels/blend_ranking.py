"""Exact top-N of a blend: `a . row + b . row / norm + the item's own amount`.

A panel is met only if some item in it could reach the list whatever its factors' direction. The
factors' codes then set limits on each score, and the items that survive those are scored exactly.
With a catalogue, `_with_content` finishes a score.
"""

from typing import NamedTuple

import numpy as np

from penchant.kernels.bytewise import lanes_not_below
from penchant.kernels.codes import (
    LENGTH,
    MARGIN,
    PANEL,
    SCALE,
    SHIFTED,
    SLACK,
    WIDTH,
    encode_query,
    multiply_panel,
)
from penchant.kernels.compiling import helper, kernel, ordered_helper, ordered_kernel
from penchant.kernels.content import Features
from penchant.kernels.products import multiply_rows
from penchant.kernels.ranking import (
    FIRST_PLAIN,
    Coded,
    Panels,
    allowed_row,
    is_unlisted,
)
from penchant.kernels.signal_layout import COLUMNS, NEWNESS
from penchant.kernels.simd import Pack, load, lowest_bit, store, zeros
from penchant.kernels.survivors import (
    Survivors,
    admit,
    is_due,
    pick,
    settle,
    start,
    thin,
    write_list,
)

_NORMS, _NEWNESS = FIRST_PLAIN, FIRST_PLAIN + 1 + COLUMNS + NEWNESS  # of a panel's numbers
_ZERO, _ONE, _LEAST = np.float32(0), np.float32(1), np.float32(1e-30)
_ROUNDING = np.float32(1e-5)  # covers the rounding in the few steps that finish a score
LENGTHS = 8
# What is measured of a query: the lengths of its rows' factors, and of all of it; its largest
# amount; the most that likeness adds, and how much more if new.
_A, _B, _NEW_A, _NEW_B, _WHOLE, _AMOUNT, _LIKENESS, _NEW_LIKENESS = range(LENGTHS)


class Amounts(NamedTuple):
    """What each query adds for single items, as stretches of `items` and `amounts`."""

    starts: np.ndarray  # int64 [query]
    stops: np.ndarray
    items: np.ndarray  # int32. Those below zero are terms, as in `signals.build_queries`.
    amounts: np.ndarray  # float32


class Room(NamedTuple):
    """Scratch for the queries that share a pass over the panels."""

    added: np.ndarray  # float32 [query, slot], with the terms at its end: zero between uses
    lengths: np.ndarray  # float32 [query, LENGTHS]
    bases: np.ndarray  # float32 [query, PANEL]: a panel's scores, but for the factors' part


@kernel
def top_blends(
    panels: Panels,
    table: np.ndarray,
    slots: np.ndarray,
    features: Features | None,
    vectors: np.ndarray,
    amounts: Amounts,
    seen_starts: np.ndarray,
    seen_stops: np.ndarray,
    seen: np.ndarray,
    excluded: np.ndarray,
    scores: np.ndarray,
    rows: np.ndarray,
    room: Room,
    coded: Coded,
    survivors: Survivors,
) -> None:
    """As `ranking.top_products`. Each query is two rows of `vectors`, or with `features` four."""
    step, factors = 2 if features is None else 4, panels.coded
    codes, measures, active, found = coded
    for first in range(0, len(scores), len(room.added)):
        count, own = min(len(room.added), len(scores) - first), vectors[step * first :]
        for line in range(count):
            lengths = room.lengths[line]
            start(survivors, line)
            lengths[_AMOUNT] = _spread(slots, amounts, first + line, _ONE, room.added[line])
            lengths[_WHOLE] = 0
            for weight in own[step * line, factors:]:
                lengths[_WHOLE] += abs(weight)
            for part in range(step):
                at = step * line + part
                encode_query(own[at, :factors], codes, at, measures[at])
                lengths[_A + part] = measures[at, LENGTH]
                lengths[_WHOLE] += measures[at, LENGTH]
            if features is not None:
                _measure_likeness(amounts, first + line, lengths)

        for panel in range(len(panels.bounds)):
            size, numbers, bound = 0, panels.numbers[panel], panels.bounds[panel]
            norms = load(numbers, _NORMS * PANEL, WIDTH)
            newness, parts = zeros(WIDTH), 2  # a query's rows that this panel needs
            if features is not None:
                newness = load(numbers, _NEWNESS * PANEL, WIDTH)
                parts += 2 * (lanes_not_below(newness, _LEAST) != 0)
            for line in range(count):
                lengths, weights = room.lengths[line], own[step * line, factors:]
                base = load(room.added[line], panel * PANEL, WIDTH)
                for k in range(1, len(weights)):
                    base += weights[k] * load(numbers, (_NORMS + k) * PANEL, WIDTH)
                store(room.bases, line * PANEL, base)
                bounds = base + lengths[_A] * norms
                least = survivors.least[line] - lengths[_B] - _slack(lengths, bound)
                if features is not None:
                    most = lengths[_NEW_B] + lengths[_NEW_LIKENESS]
                    bounds += newness * (lengths[_NEW_A] * norms + most)
                    least -= lengths[_LIKENESS]
                for part in range(parts):
                    active[size + part] = step * line + part
                size += parts * (lanes_not_below(bounds, least) != 0)

            if size:
                store(found, 4 * PANEL, load(numbers, SCALE * PANEL, WIDTH) / norms)
            for head in range(0, size, 4):
                group = active[head : min(head + 4, size)]
                multiply_panel(panels.codes, panel, codes, group, found)
                for member in range(0, len(group), parts):
                    part = group[member] & 0x7FFFFFFF  # as in `top_products`
                    line = part // step
                    query, lengths = first + line, room.lengths[line]
                    middle, error = _limits(numbers, found, member, measures[part:])
                    middle += load(room.bases, line * PANEL, WIDTH)
                    if features is not None and parts == 4:
                        change, doubt = _limits(numbers, found, 2, measures[part + 2 :])
                        middle, error = middle + newness * change, error + newness * doubt
                    error += _slack(lengths, bound)
                    uppers, least = middle + error, survivors.least[line]
                    store(found, member * PANEL, middle - error)
                    store(found, (member + 1) * PANEL, uppers)
                    if features is not None:
                        uppers += newness * lengths[_NEW_LIKENESS] + lengths[_LIKENESS]
                    lanes = lanes_not_below(uppers, least)
                    if not lanes:
                        continue
                    added, stretch = room.added[line], seen[seen_starts[query] : seen_stops[query]]
                    while lanes:
                        lane = lowest_bit(lanes)
                        lanes &= lanes - 1
                        row, at = allowed_row(panels, panel * PANEL + lane), member * PANEL + lane
                        if row < 0:
                            continue
                        lower, upper = found[np.uint64(at)], found[np.uint64(at + PANEL)]
                        if features is not None:
                            columns, none = numbers[_NORMS:, lane], (_ZERO, _ZERO)
                            likeness = _with_content(_ZERO, none, columns, features, row, added)
                            lower, upper = lower + likeness, upper + likeness
                        if not (upper < least or is_unlisted(row, stretch, excluded)):
                            admit(survivors, line, lower, upper, row)
                    if is_due(survivors, line) and thin(survivors, line):
                        asked = own[step * line :]
                        _score(table, slots, factors, features, asked, added, survivors, line)

        for line in range(count):
            added = room.added[line]
            thin(survivors, line)
            _score(table, slots, factors, features, own[step * line :], added, survivors, line)
            write_list(survivors, line, scores[first + line], rows[first + line])
            _spread(slots, amounts, first + line, _ZERO, added)


@helper
def _slack(lengths: np.ndarray, bound: float) -> float:
    return _ROUNDING * (lengths[_WHOLE] * (bound + _ONE) + lengths[_AMOUNT]) + _LEAST


@helper
def _limits(
    numbers: np.ndarray, found: np.ndarray, member: int, measures: np.ndarray
) -> tuple[Pack, Pack]:
    """`a . factors + b . factors / norm` by the codes' products, and how far off that may be."""
    a, b = measures[0], measures[1]
    scales, margins = load(numbers, SCALE * PANEL, WIDTH), load(numbers, MARGIN * PANEL, WIDTH)
    of_a, of_b = scales * a[SCALE], load(found, 4 * PANEL, WIDTH) * b[SCALE]
    middle = (load(found, member * PANEL, WIDTH) - a[SHIFTED]) * of_a
    middle += (load(found, (member + 1) * PANEL, WIDTH) - b[SHIFTED]) * of_b
    return middle, (margins + a[MARGIN]) * of_a + (margins + b[MARGIN]) * of_b


@ordered_kernel
def _score(
    table: np.ndarray,
    slots: np.ndarray,
    factors: int,
    features: Features | None,
    vectors: np.ndarray,
    added: np.ndarray,
    survivors: Survivors,
    line: int,
) -> None:
    """Give a list's survivors their exact scores."""
    rows, products = survivors.picked[0], survivors.products
    for turn in range(2):
        count = pick(survivors, line, turn)
        for part in range(0, 2 if features is None else 4, 2):
            multiply_rows(table, rows, count, vectors[part], vectors[part + 1], products[part:])
        for at in range(count):
            row = rows[at]
            score = products[0, at] + products[1, at] / table[row, factors] + added[slots[row]]
            if features is not None:
                new = products[2, at], products[3, at]
                score = _with_content(score, new, table[row, factors:], features, row, added)
            products[0, at] = score
        settle(survivors, line, count)
        thin(survivors, line)


@ordered_helper
def _with_content(
    score: float,
    new_products: tuple[float, float],
    columns: np.ndarray,
    features: Features,
    item: int,
    terms: np.ndarray,
) -> np.float32:
    """Add the likeness, and the change for a new item. `columns` is its row from the norm on."""
    newness, old, new = columns[1 + COLUMNS + NEWNESS], np.float32(0), np.float32(0)
    for entry in range(features.starts[item], features.stops[item]):
        place, value = len(terms) - 1 - 2 * features.terms[entry], features.values[entry]
        old += value * terms[np.uint64(place)]
        new += value * terms[np.uint64(place - 1)]
    if newness > 0:
        old += newness * (new - old + new_products[0] + new_products[1] / columns[0])
    return np.float32(score + old)


@helper
def _spread(
    slots: np.ndarray, amounts: Amounts, query: int, times: float, added: np.ndarray
) -> np.float32:
    """Put a query's amounts, `times` 1 or 0, in their places. Returns the largest size."""
    largest = _ZERO
    for entry in range(amounts.starts[query], amounts.stops[query]):
        item = amounts.items[np.uint64(entry)]
        amount = amounts.amounts[np.uint64(entry)] if times else _ZERO
        largest = abs(amount) if abs(amount) > largest else largest
        if item < 0:
            added[item] = amount
        elif slots[np.uint32(item)] >= 0:
            added[np.uint32(slots[np.uint32(item)])] = amount
    return largest


@helper
def _measure_likeness(amounts: Amounts, query: int, lengths: np.ndarray) -> None:
    old = new = 0.0
    for entry in range(amounts.starts[query], amounts.stops[query]):
        term, square = ~amounts.items[entry], np.float64(amounts.amounts[entry]) ** 2
        old += square if term >= 0 and term % 2 == 0 else 0
        new += square if term >= 0 and term % 2 == 1 else 0
    old, new = SLACK * np.sqrt(old), SLACK * np.sqrt(new)
    lengths[_LIKENESS], lengths[_NEW_LIKENESS] = old, new - old
    lengths[_WHOLE] += old + new


@ordered_kernel
def add_amounts(
    amounts: Amounts,
    features: Features | None,
    items: np.ndarray,
    products: np.ndarray,
    columns: np.ndarray,
    scores: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Add to each query's score the amount of its own item, and then any content.

    `products` is [query, its row], and `columns` holds each one's item from the norm on. `scratch`
    is like a line of `Room.added`.
    """
    first = 0
    while first < len(items):
        start, stop, last = amounts.starts[first], amounts.stops[first], first + 1
        while last < len(items) and amounts.starts[last] == start and amounts.stops[last] == stop:
            last += 1
        for entry in range(start, stop):
            scratch[amounts.items[entry]] = amounts.amounts[entry]
        for query in range(first, last):
            item = items[query]
            scores[query] += scratch[item] if item >= 0 else 0
            if features is not None and item >= 0:
                score, new = scores[query], (products[query, 2], products[query, 3])
                scores[query] = _with_content(score, new, columns[query], features, item, scratch)
        for entry in range(start, stop):
            scratch[amounts.items[entry]] = 0
        first = last
