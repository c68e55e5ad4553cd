"""Exact top-N by inner product or cosine. Of equal scores, the lower row wins.

Items' codes set limits on their inner products, and those that survive the limits are scored.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from penchant.kernels.bytewise import lanes_not_below
from penchant.kernels.codes import (
    LENGTH,
    MARGIN,
    PANEL,
    SCALE,
    SHIFTED,
    TAIL,
    WIDTH,
    encode,
    encode_query,
    multiply_alone,
    multiply_panel,
)
from penchant.kernels.compiling import helper, kernel
from penchant.kernels.heap import empty_heap, offer, sort_heap
from penchant.kernels.matching import Checks, passes
from penchant.kernels.products import multiply_rows
from penchant.kernels.simd import load, lowest_bit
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

FIRST_PLAIN = TAIL + 1


class Panels(NamedTuple):
    """Items in groups of `PANEL`, transposed so that a vector lane is an item."""

    codes: np.ndarray  # float32 [panel, word, lane], of the leading `coded` columns
    numbers: np.ndarray  # float32 [panel, number, lane]: scale, margin, tail, and plain columns
    rows: np.ndarray  # int32 [panel * PANEL + lane]: the item's row, or -1 for an empty slot
    bounds: np.ndarray  # float32 [panel]: at least the norm of each vector in the panel
    coded: int
    allowed: np.ndarray = np.zeros(0, np.uint8)  # a bit for each row that may show; if empty, all
    checks: Checks = Checks()  # which it must pass too


class Coded(NamedTuple):
    """Scratch for the queries that share a pass over the panels."""

    codes: np.ndarray  # float32 [query, word]
    measures: np.ndarray  # float32 [query, MEASURES], as `encode_query` leaves them
    active: np.ndarray  # int32 [query]
    found: np.ndarray  # float32 [5 * PANEL + query]


@helper
def place_vector(panels: Panels, slot: int, row: int, vector: np.ndarray) -> None:
    panel, lane = slot // PANEL, slot % PANEL
    words, numbers = panels.codes[panel], panels.numbers[panel]
    scale, margin, tail, length = encode(vector[: panels.coded], words, lane, np.bool_(True))
    numbers[SCALE, lane], numbers[MARGIN, lane], numbers[TAIL, lane] = scale, margin, tail
    panels.rows[slot], square = row, length * length
    for k in range(len(numbers) - FIRST_PLAIN):
        plain = numbers[FIRST_PLAIN + k, lane] = vector[panels.coded + k]
        square += np.float64(plain) * plain
    length = np.sqrt(square)
    if length > panels.bounds[panel]:
        panels.bounds[panel] = length


@kernel
def fill_panels(panels: Panels, table: np.ndarray, rows: np.ndarray) -> None:
    for slot in range(len(rows)):
        place_vector(panels, slot, rows[slot], table[rows[slot]])


@intrinsic
def _either(_: Any, condition: Any, first: Any, second: Any) -> Any:
    """`first if condition else second`, which LLVM may not turn into a branch."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen = builder.select(*args)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), generate


@helper
def _contains(ordered: np.ndarray, wanted: int) -> bool:
    first, size = 0, len(ordered)
    while size > 1:
        half = size >> 1
        first = _either(ordered[np.uint64(first + half)] <= wanted, first + half, first)
        size -= half
    return size == 1 and ordered[first] == wanted


@kernel
def find_in_stretches(
    starts: np.ndarray, stops: np.ndarray, ordered: np.ndarray, wanted: int, found: np.ndarray
) -> None:
    """Whether each sorted stretch of `ordered` holds `wanted`."""
    for line in range(len(found)):
        found[line] = _contains(ordered[starts[line] : stops[line]], wanted)


@helper
def allowed_row(panels: Panels, slot: int) -> int:
    """The row in a slot, or -1 if there is none or it may not be listed."""
    row = panels.rows[slot]
    if row < 0 or (len(panels.allowed) > 0 and not panels.allowed[row >> 3] >> (row & 7) & 1):
        return -1
    return row if passes(panels.checks, row) else -1


@helper
def is_unlisted(row: int, seen: np.ndarray, excluded: np.ndarray) -> bool:
    return _contains(seen, row) or _contains(excluded, row)


@kernel
def top_products(
    panels: Panels,
    table: np.ndarray,
    queries: np.ndarray,
    seen_starts: np.ndarray,
    seen_stops: np.ndarray,
    seen: np.ndarray,
    excluded: np.ndarray,
    scores: np.ndarray,
    rows: np.ndarray,
    coded: Coded,
    survivors: Survivors,
) -> None:
    """Fill each query's line of `scores` and `rows`, best first; unfilled places get row -1.

    `panels` holds the codes of `table`. `excluded`, and each query's stretch of `seen`, are sorted.
    """
    codes, measures, active, found = coded
    norms, least = found[4 * PANEL :], survivors.least
    for query in range(len(queries)):
        start(survivors, query)
        encode_query(queries[query], codes, query, measures[query])
        norms[query] = measures[query, LENGTH]

    for panel in range(len(panels.bounds)):
        # By Cauchy-Schwarz, only these queries can find anything here.
        count, bound = 0, panels.bounds[panel]
        for query in range(len(queries)):
            active[np.uint64(count)] = query
            count += norms[query] * bound >= least[query]
        numbers = panels.numbers[panel]
        for first in range(0, count, 4):
            group, hopeful = active[first : min(first + 4, count)], -1
            if len(group) > 1:
                multiply_panel(panels.codes, panel, codes, group, found)
            else:
                asked = codes[group[0]], measures[group[0]], least[group[0]]
                hopeful = multiply_alone(panels.codes, panel, numbers, *asked, found)
            for member in range(len(group)):
                query = group[member] & 0x7FFFFFFF  # so that no index is tested for its sign
                own = measures[query]
                products = load(found, member * PANEL, WIDTH) - own[SHIFTED]
                margins = load(numbers, MARGIN * PANEL, WIDTH) + own[MARGIN]
                scales = load(numbers, SCALE * PANEL, WIDTH) * own[SCALE]
                lanes = hopeful & lanes_not_below((products + margins) * scales, least[query])
                if not lanes:
                    continue
                stretch = seen[seen_starts[query] : seen_stops[query]]
                while lanes:
                    lane = np.uint8(lowest_bit(lanes))
                    lanes &= lanes - 1
                    row = allowed_row(panels, panel * PANEL + lane)
                    if row >= 0 and not is_unlisted(row, stretch, excluded):
                        product = found[np.uint32(member * PANEL + lane)] - own[SHIFTED]
                        margin = numbers[MARGIN, lane] + own[MARGIN]
                        scale = numbers[SCALE, lane] * own[SCALE]
                        lower, upper = (product - margin) * scale, (product + margin) * scale
                        admit(survivors, query, lower, upper, row)
                if is_due(survivors, query) and thin(survivors, query):
                    _score(table, queries[query], survivors, query)

    for query in range(len(queries)):
        thin(survivors, query)
        _score(table, queries[query], survivors, query)
        write_list(survivors, query, scores[query], rows[query])


@kernel
def _score(table: np.ndarray, query: np.ndarray, survivors: Survivors, line: int) -> None:
    for turn in range(2):
        count = pick(survivors, line, turn)
        multiply_rows(table, survivors.picked[0], count, query, query, survivors.products)
        settle(survivors, line, count)
        thin(survivors, line)


@kernel
def top_cosines(
    table: np.ndarray,
    unit: np.ndarray,
    candidates: np.ndarray,
    excluded: np.ndarray,
    scores: np.ndarray,
    rows: np.ndarray,
) -> None:
    """The candidate rows nearest to `unit`, over its columns. Zero rows have no direction.

    Norms are taken on the way, so none can go stale.
    """
    empty_heap(scores, rows)
    for row in candidates:
        y = table[row]
        product = square = np.float32(0)
        for k in range(len(unit)):
            product += unit[k] * y[k]
            square += y[k] * y[k]
        if square > 0:
            score = max(min(product / np.sqrt(square), np.float32(1)), np.float32(-1))
            if score >= scores[0] and not _contains(excluded, row):
                offer(scores, rows, score, row)
    sort_heap(scores, rows)
