"""Working out a blend's signals for one timeline, to list them or to weigh them into a query."""

from typing import NamedTuple

import numpy as np

from penchant.kernels.arrays import LANES
from penchant.kernels.compiling import helper, kernel
from penchant.kernels.content import Features
from penchant.kernels.neighbour_table import SUMS, NeighbourRows, find_entry
from penchant.kernels.signal_layout import (
    BROAD_TASTE,
    COLUMNS,
    COSINES,
    COUNT,
    DECAYS,
    DEPTH,
    DIRECTIONS,
    DISLIKED,
    DUE,
    FIRST_COLUMN,
    FIRST_LANE,
    FIRST_LIKENESS,
    FIRST_NEW_COLUMN,
    FIRST_NEW_DIRECTION,
    FIRST_NEW_LIKENESS,
    FIRST_OWN,
    GAINS,
    LATELY,
    NEW_COLUMNS,
    NEWNESS,
    OWN,
    OWN_SIGNALS,
    RECENT,
    RECENT_TASTE,
    REMEMBERED,
    REPEATED,
    SIGNALS,
    TASTE,
    THIS_SEASON,
    THIS_WEEK,
    TOGETHER,
)
from penchant.kernels.simd import (
    VECTOR,
    dot,
    load,
    load_four_times,
    prefetch,
    signed_log,
    store,
    zeros,
)
from penchant.kernels.timelines import TimelineEvents

_TOGETHER_GAINS = GAINS * (np.arange(LANES) < TOGETHER)
_REPEAT_GAINS = GAINS * (np.arange(LANES) >= TOGETHER)
_DAY = 86_400e6
_TINY = 1e-30


class Parts(NamedTuple):
    """What signals are made of."""

    factors: np.ndarray  # float32 [item, padded factors]
    item_rows: np.ndarray  # float32 [item]: the factors, their norm, `COLUMNS`, `NEW_COLUMNS`
    spectrum: np.ndarray  # float32 [padded factors]: the mean square of each factor
    whitening: np.ndarray  # float32, likewise: turns a sum of items into a taste
    neighbours: NeighbourRows
    habits: np.ndarray  # float32 [item, 2]: how often it is repeated, and after how many days
    norm_column: int
    latest_stands: bool  # a pair's value is that of its latest event, and not the sum


class Askers(NamedTuple):
    """Whom the signals are for."""

    starts: np.ndarray  # int64: each one's stretch of `events`
    stops: np.ndarray
    times: np.ndarray  # int64: when they ask
    in_order: np.ndarray  # bool: whether events of one instant count in the order that they stand
    tastes: np.ndarray  # float32 [asker, padded factors]
    events: TimelineEvents


class Sketch(NamedTuple):
    """Scratch for one asker's signals. `places`, `sums` and `profiles` are zero between uses."""

    shares: np.ndarray  # float32 [decay, RECENT]: each event's weight, the latest first
    directions: np.ndarray  # float32 [DIRECTIONS, padded factors]
    lengths: np.ndarray  # float32 [DIRECTIONS]: what each direction was divided by
    places: np.ndarray  # int32 [item]: its line in the rest, from 1
    items: np.ndarray  # int32 [line]
    sums: np.ndarray  # float32 [line, LANES]
    latest: np.ndarray  # int64 [line]: the time of the asker's latest event with the item
    values: np.ndarray  # float64 [line]: the value of the asker's pair
    own: np.ndarray  # float32 [line, OWN_SIGNALS]
    vector: np.ndarray  # float32 [LANES]
    profiles: np.ndarray  # float32 [term, decay + 1]: the decayed features, and whether in use
    terms: np.ndarray  # int32: those in use


@helper
def _depth(age: int, count: int) -> int:
    """How many neighbours are read for one of `count` recent events."""
    return max(DEPTH // (age + 1), 3 * DEPTH // count)


@helper
def _line_of(sketch: Sketch, item: int, count: int) -> tuple[int, int]:
    """The item's line, and the number of lines in use."""
    line = sketch.places[np.uint32(item)]
    count += line == 0
    line = count if line == 0 else line
    sketch.places[np.uint32(item)], sketch.items[np.uint32(line)] = line, item
    return line, count


@kernel
def share_out(askers: Askers, asker: int, shares: np.ndarray) -> int:
    """Weigh the recent events. Returns their number."""
    events, last = askers.events, askers.stops[asker] - 1
    count = min(last + 1 - askers.starts[asker], RECENT)
    for decay in range(len(DECAYS)):
        weight, total, age = 1.0, 0.0, 0
        while age < count:
            end, instant = age, 0.0
            while end == age or (
                end < count
                and not askers.in_order[asker]
                and events.times[last - end] == events.times[last - age]
            ):
                instant, weight, end = instant + weight, weight * DECAYS[decay], end + 1
            for each in range(age, end):
                shares[decay, each] = instant / (end - age) if instant > 1e-7 else 0.0
            total, age = total + instant, end
        for age in range(count):
            shares[decay, age] *= events.amounts[last - age] / total
    return count


@kernel
def point(parts: Parts, askers: Askers, asker: int, count: int, sketch: Sketch) -> None:
    """Work out the directions."""
    directions, width, last = sketch.directions, len(parts.spectrum), askers.stops[asker] - 1
    for k in range(width):
        directions[TASTE, k] = askers.tastes[asker, k]
        directions[BROAD_TASTE, k] = askers.tastes[asker, k] / parts.whitening[k]
        for direction in range(RECENT_TASTE, DIRECTIONS):
            directions[direction, k] = 0
    for age in range(count):
        item = askers.events.items[last - age]
        ahead = askers.events.items[last - min(age + 4, count - 1)]
        squares = zeros(VECTOR)
        for k in range(0, width, LANES):
            prefetch(parts.factors, ahead * width + k, VECTOR)
            piece = load(parts.factors, item * width + k, VECTOR)
            squares += piece * piece
        inverse = np.float32(1 / np.sqrt(dot(squares, zeros(VECTOR) + 1) + _TINY))
        for direction in range(RECENT_TASTE, DIRECTIONS):
            share = sketch.shares[1, age]
            if direction >= COSINES:
                share = sketch.shares[direction - COSINES, age] * inverse
            for k in range(0, width if share else 0, LANES):
                place, piece = direction * width + k, load(parts.factors, item * width + k, VECTOR)
                store(directions, place, load(directions, place, VECTOR) + share * piece)
    for k in range(width):
        directions[RECENT_TASTE, k] *= parts.whitening[k]
    for direction in range(DIRECTIONS):
        square = 0.0
        for k in range(width):
            scale = parts.spectrum[k] if direction < COSINES else 1.0
            square += scale * np.float64(directions[direction, k]) ** 2
        sketch.lengths[direction] = length = np.float32(np.sqrt(square + _TINY))
        for k in range(width):
            directions[direction, k] /= length


@kernel
def _sum_profiles(features: Features, askers: Askers, asker: int, sketch: Sketch) -> int:
    """Decay the recent items' features, to unit length. Returns the number of terms in use."""
    profiles, last, count = sketch.profiles, askers.stops[asker] - 1, 0
    for age in range(min(last + 1 - askers.starts[asker], RECENT)):
        item = askers.events.items[last - age]
        for entry in range(features.starts[item], features.stops[item]):
            term, value = np.uint32(features.terms[entry]), features.values[entry]
            sketch.terms[count] = term
            count += profiles[term, -1] == 0
            profiles[term, -1] = 1
            for decay in range(len(DECAYS)):
                profiles[term, decay] += sketch.shares[decay, age] * value
    for decay in range(len(DECAYS)):
        square = 0.0
        for term in sketch.terms[:count]:
            square += np.float64(profiles[term, decay]) ** 2
        length = np.float32(np.sqrt(square + _TINY))
        for term in sketch.terms[:count]:
            profiles[term, decay] /= length
    return count


@helper
def _erase_profiles(sketch: Sketch, count: int) -> None:
    for term in sketch.terms[:count]:
        for column in range(len(DECAYS) + 1):
            sketch.profiles[term, column] = 0


@kernel
def _sum_repeats(parts: Parts, askers: Askers, asker: int, sketch: Sketch) -> int:
    """Give the asker's own items the first lines. Returns their number."""
    events, last, now = askers.events, askers.stops[asker] - 1, askers.times[asker]
    count, time, week, season = 0, 0, 0.0, 0.0
    for age in range(min(last + 1 - askers.starts[asker], REMEMBERED)):
        if age == 0 or events.times[last - age] != time:
            time = events.times[last - age]
            days = max(now - time, 0) / _DAY
            week, season = np.exp2(-min(days / 7, 60)), np.exp2(-min(days / 60, 60))
        line, more = _line_of(sketch, events.items[last - age], count)
        if more > count:
            sketch.latest[line], sketch.values[line], count = time, events.values[last - age], more
        elif not parts.latest_stands:
            sketch.values[line] += events.values[last - age]
        amount = events.amounts[last - age]
        sketch.sums[line, COUNT] += amount
        sketch.sums[line, LATELY] += sketch.shares[1, age] if age < RECENT else 0.0
        sketch.sums[line, THIS_WEEK] += amount * week
        sketch.sums[line, THIS_SEASON] += amount * season
    for line in range(1, count + 1):
        liked, habit = sketch.values[line] > 0, parts.habits[sketch.items[line]]
        days = max(now - sketch.latest[line], 0) / _DAY
        sketch.own[line, OWN], sketch.own[line, DISLIKED] = 1, not liked
        sketch.own[line, REPEATED] = liked * habit[0]
        sketch.own[line, DUE] = liked * days / (days + habit[1] + 1e-3)
        for lane in range(TOGETHER, LANES):
            sketch.sums[line, lane] = liked * max(sketch.sums[line, lane], 0)
    return count


@kernel
def _sum_neighbours(
    rows: NeighbourRows, askers: Askers, asker: int, recent: int, count: int, sketch: Sketch
) -> int:
    """Returns the number of lines in use."""
    items, last = askers.events.items, askers.stops[asker] - 1
    for age in range(recent):
        source, ahead = items[last - age], rows.starts[items[last - min(age + 1, recent - 1)]]
        prefetch(rows.items, ahead, VECTOR)
        prefetch(rows.sums, ahead * SUMS, VECTOR)
        for lane in range(TOGETHER):
            sketch.vector[lane] = sketch.shares[lane // SUMS, age] * rows.scales[source]
        shares, start = load(sketch.vector, 0, VECTOR), rows.starts[source]
        for entry in range(start, start + min(rows.lengths[source], _depth(age, recent))):
            line, count = _line_of(sketch, rows.items[np.uint64(entry)], count)
            added = shares * load_four_times(rows.sums, entry * SUMS)
            store(sketch.sums, line * LANES, load(sketch.sums, line * LANES, VECTOR) + added)
    return count


@helper
def _logs(parts: Parts, sketch: Sketch, line: int) -> object:
    scale = parts.neighbours.scales[np.uint32(sketch.items[line])]
    gains = scale * load(_TOGETHER_GAINS, 0, VECTOR) + load(_REPEAT_GAINS, 0, VECTOR)
    return signed_log(gains * load(sketch.sums, line * LANES, VECTOR))


@kernel
def _sketch(
    parts: Parts, askers: Askers, asker: int, weights: np.ndarray, sketch: Sketch
) -> tuple[int, int]:
    """Work out the signals that have a weight. Returns the number of own lines, and of all."""
    recent, own = share_out(askers, asker, sketch.shares), np.int64(0)
    points = _any(weights[RECENT_TASTE:DIRECTIONS]) | _any(weights[SIGNALS:])
    point(parts, askers, asker, recent * points, sketch)
    if _any(weights[FIRST_LANE + TOGETHER : SIGNALS]):
        own = _sum_repeats(parts, askers, asker, sketch)
    recent *= _any(weights[FIRST_LANE : FIRST_LANE + TOGETHER])
    return int(own), _sum_neighbours(parts.neighbours, askers, asker, recent, own, sketch)


@helper
def _any(weights: np.ndarray) -> bool:
    found = False
    for weight in weights:
        found |= weight != 0
    return found


@helper
def _erase(sketch: Sketch, line: int) -> None:
    sketch.places[np.uint32(sketch.items[line])] = 0
    store(sketch.sums, line * LANES, zeros(VECTOR))


@kernel
def _weigh_new_items(parts: Parts, weight: np.ndarray, sketch: Sketch, vectors: np.ndarray) -> None:
    for direction in range(DIRECTIONS):
        vector = vectors[2 + np.int64(direction >= COSINES)]
        change = weight[FIRST_NEW_DIRECTION + direction] - weight[direction]
        for k in range(parts.norm_column):
            vector[k] += change * sketch.directions[direction, k]
    for column in range(NEW_COLUMNS):
        vectors[0, parts.norm_column + 1 + COLUMNS + column] = weight[FIRST_NEW_COLUMN + column]


@kernel
def build_queries(
    parts: Parts,
    features: Features | None,
    askers: Askers,
    weights: np.ndarray,
    sketch: Sketch,
    vectors: np.ndarray,
    offsets: np.ndarray,
    items: np.ndarray,
    amounts: np.ndarray,
) -> None:
    """Weigh each asker's signals by their line of `weights`.

    `vectors` is [asker, 2, column] and zero. The first meets an item's row, and the second the row
    over its norm. The other three get what is added for single items, as sparse rows.

    With `features`, `vectors` has two more, which count in proportion to an item's newness. The
    sparse rows then also hold each term's weights: at `~(2 * term)`, and below that for new items.
    """
    size = offsets[0] = 0
    for asker in range(len(weights)):
        weight = weights[asker]
        own, count = _sketch(parts, askers, asker, weight, sketch)
        for direction in range(DIRECTIONS):
            vector = vectors[asker, np.int64(direction >= COSINES)]
            for k in range(parts.norm_column):
                vector[k] += weight[direction] * sketch.directions[direction, k]
        for column in range(COLUMNS):
            vectors[asker, 0, parts.norm_column + 1 + column] = weight[FIRST_COLUMN + column]
        lanes = load(weight, FIRST_LANE, VECTOR)
        for line in range(1, count + 1):
            amount = dot(lanes, _logs(parts, sketch, line))
            for signal in range(OWN_SIGNALS if line <= own else 0):
                amount += weight[FIRST_OWN + signal] * sketch.own[line, signal]
            items[np.uint64(size)], amounts[np.uint64(size)] = sketch.items[line], amount
            size += 1
            _erase(sketch, line)
        if features is not None:
            _weigh_new_items(parts, weight, sketch, vectors[asker])
            terms = _sum_profiles(features, askers, asker, sketch)
            for term in sketch.terms[:terms]:
                for new, first in enumerate((FIRST_LIKENESS, FIRST_NEW_LIKENESS)):
                    items[size], amounts[size] = ~(2 * term + new), 0
                    for decay in range(len(DECAYS)):
                        amounts[size] += weight[first + decay] * sketch.profiles[term, decay]
                    size += 1
            _erase_profiles(sketch, terms)
        offsets[asker + 1] = size


@kernel
def _fill_content(
    parts: Parts, features: Features, item: int, sketch: Sketch, found: np.ndarray
) -> None:
    """`found` holds the item's other signals."""
    columns = parts.item_rows[item, parts.norm_column + 1 + COLUMNS :]
    for entry in range(features.starts[item], features.stops[item]):
        profile, value = sketch.profiles[np.uint32(features.terms[entry])], features.values[entry]
        for decay in range(len(DECAYS)):
            found[FIRST_LIKENESS + decay] += value * profile[decay]
    for old, new, count in (
        (0, FIRST_NEW_DIRECTION, DIRECTIONS),
        (FIRST_LIKENESS, FIRST_NEW_LIKENESS, len(DECAYS)),
    ):
        for signal in range(count):
            found[new + signal] = found[old + signal] * columns[NEWNESS]
            found[old + signal] *= 1 - columns[NEWNESS]
    for column in range(NEW_COLUMNS):
        found[FIRST_NEW_COLUMN + column] = columns[column]


@kernel
def fill_signals(
    parts: Parts,
    features: Features | None,
    askers: Askers,
    candidates: np.ndarray,
    wanted: np.ndarray,
    sketch: Sketch,
    signals: np.ndarray,
) -> None:
    """Fill in the `wanted` signals of the candidates. `signals` is [asker, candidate, signal]."""
    width = len(parts.spectrum)
    for asker in range(len(candidates)):
        own, count = _sketch(parts, askers, asker, wanted, sketch)
        terms = 0 if features is None else _sum_profiles(features, askers, asker, sketch)
        for place in range(candidates.shape[1]):
            item, found = candidates[asker, place], signals[asker, place]
            row, line = parts.item_rows[item], sketch.places[item]
            for direction in range(DIRECTIONS):
                products = zeros(VECTOR)
                for k in range(0, width, LANES):
                    piece = load(sketch.directions, direction * width + k, VECTOR)
                    products += piece * load(parts.factors, item * width + k, VECTOR)
                product = dot(products, zeros(VECTOR) + 1)
                found[direction] = product / (row[parts.norm_column] if direction >= COSINES else 1)
            for column in range(COLUMNS):
                found[FIRST_COLUMN + column] = row[parts.norm_column + 1 + column]
            if line:  # the others stay zero
                store(found, FIRST_LANE, _logs(parts, sketch, line))
            for signal in range(OWN_SIGNALS if 0 < line <= own else 0):
                found[FIRST_OWN + signal] = sketch.own[line, signal]
            if features is not None:
                _fill_content(parts, features, item, sketch, found)
        for line in range(1, count + 1):
            _erase(sketch, line)
        _erase_profiles(sketch, terms)


@kernel
def find_sums(rows: NeighbourRows, sources: np.ndarray, item: int, found: np.ndarray) -> None:
    """The item's entry in the row of each recent event, the latest first. `found` is zero."""
    for age in range(len(sources)):
        entry = find_entry(rows, sources[age], item, _depth(age, len(sources)))
        for column in range(SUMS if entry >= 0 else 0):
            found[age, column] = rows.sums[entry, column]
