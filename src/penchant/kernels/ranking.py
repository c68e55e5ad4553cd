"""Exact top-N by inner product or cosine. Of equal scores, the lower row wins.

An inner product is always summed factor by factor, so a score has the same bits whether it comes
from a list for one user, a list for many, or a single pair.
"""

from typing import NamedTuple

import numpy as np

from penchant.kernels.arrays import width_token
from penchant.kernels.compiling import helper, kernel, ordered_helper, ordered_kernel
from penchant.kernels.simd import (
    WIDE_REGISTERS,
    lanes_reaching,
    load,
    lowest_bit,
    multiply_add,
    store,
    zeros,
)

# Items scored at once. Four users' worth of them must fit in the CPU's vector registers.
PANEL = 64 if WIDE_REGISTERS else 16
_WIDTH = width_token(PANEL)
_SLACK = 1.001  # covers the rounding in a score and in its bound


class Panels(NamedTuple):
    """Item vectors, transposed in groups of `PANEL` so that a vector lane is an item."""

    vectors: np.ndarray  # float32 [panel, factor, lane]
    rows: np.ndarray  # int32 [panel * PANEL + lane]: the item's row, or -1 for an empty slot
    bounds: np.ndarray  # float32 [panel]: at least the norm of each vector in the panel


@helper
def place_vector(panels: Panels, slot: int, row: int, vector: np.ndarray) -> None:
    panel, lane = slot // PANEL, slot % PANEL
    square = 0.0
    for k in range(panels.vectors.shape[1]):
        panels.vectors[panel, k, lane] = vector[k]
        square += np.float64(vector[k]) ** 2
    panels.rows[slot] = row
    panels.bounds[panel] = max(panels.bounds[panel], np.sqrt(square))


@kernel
def fill_panels(panels: Panels, table: np.ndarray, rows: np.ndarray) -> None:
    for slot in range(len(rows)):
        place_vector(panels, slot, rows[slot], table[rows[slot]])


@helper
def _contains(ordered: np.ndarray, wanted: int) -> bool:
    start, size = 0, len(ordered)
    while size > 1:
        half = size >> 1
        start += half if ordered[np.uint64(start + half)] <= wanted else 0
        size -= half
    return size == 1 and ordered[start] == wanted


@helper
def _beats(score: float, row: int, other_score: float, other_row: int) -> bool:
    return (score > other_score) | ((score == other_score) & (row < other_row))


@helper
def _replace_worst(scores: np.ndarray, rows: np.ndarray, size: int, score: float, row: int) -> None:
    """In a heap whose root is its worst entry."""
    parent, child = 0, 1
    while child < size:
        if child + 1 < size:
            child += _beats(scores[child], rows[child], scores[child + 1], rows[child + 1])
        if not _beats(score, row, scores[child], rows[child]):
            break
        scores[parent], rows[parent] = scores[child], rows[child]
        parent, child = child, 2 * child + 1
    scores[parent], rows[parent] = score, row


@helper
def offer(
    scores: np.ndarray,
    rows: np.ndarray,
    score: float,
    row: int,
    seen: np.ndarray,
    excluded: np.ndarray,
) -> None:
    """Let an item into the heap if it is good enough and allowed. Row -1 is an empty slot."""
    if (
        row >= 0
        and _beats(score, row, scores[0], rows[0])
        and not _contains(seen, row)
        and not _contains(excluded, row)
    ):
        _replace_worst(scores, rows, len(rows), score, row)


@helper
def empty_heap(scores: np.ndarray, rows: np.ndarray) -> None:
    for place in range(len(rows)):
        scores[place], rows[place] = -np.inf, -1


@helper
def sort_heap(scores: np.ndarray, rows: np.ndarray) -> None:
    for size in range(len(rows) - 1, 0, -1):
        score, row = scores[size], rows[size]
        scores[size], rows[size] = scores[0], rows[0]
        _replace_worst(scores, rows, size, score, row)


@ordered_helper
def score_panel(
    vectors: np.ndarray, panel: int, queries: np.ndarray, group: np.ndarray, found: np.ndarray
) -> None:
    """Scores for a group of up to four queries, which share each load from the panel."""
    K, last = vectors.shape[1], len(group) - 1
    a = b = c = d = zeros(_WIDTH)
    p = queries[group[0]]
    if last == 0:
        for k in range(K):
            a = multiply_add(p[k], load(vectors, (panel * K + k) * PANEL, _WIDTH), a)
    else:
        q, r, s = queries[group[1]], queries[group[min(2, last)]], queries[group[last]]
        for k in range(K):
            y = load(vectors, (panel * K + k) * PANEL, _WIDTH)
            a, b = multiply_add(p[k], y, a), multiply_add(q[k], y, b)
            c, d = multiply_add(r[k], y, c), multiply_add(s[k], y, d)
    store(found, 0, a)
    store(found, PANEL, b)
    store(found, 2 * PANEL, c)
    store(found, 3 * PANEL, d)


@kernel
def top_products(
    panels: Panels,
    queries: np.ndarray,
    seen_starts: np.ndarray,
    seen_stops: np.ndarray,
    seen: np.ndarray,
    excluded: np.ndarray,
    scores: np.ndarray,
    rows: np.ndarray,
    active: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Fill each query's line of `scores` and `rows`, best first; unfilled places get row -1.

    `excluded`, and each query's stretch of `seen`, are sorted. `active` is scratch for an int32 a
    query, and `scratch` for 4 * PANEL floats and one more a query.
    """
    found, norms = scratch, scratch[4 * PANEL :]
    for query in range(len(queries)):
        empty_heap(scores[query], rows[query])
        square = 0.0
        for k in range(panels.vectors.shape[1]):
            square += np.float64(queries[query, k]) ** 2
        norms[query] = _SLACK * np.sqrt(square)

    for panel in range(len(panels.bounds)):
        # By Cauchy-Schwarz, only these queries can find anything here.
        count = 0
        for query in range(len(queries)):
            active[count] = query
            count += norms[query] * panels.bounds[panel] >= scores[query, 0]
        for first in range(0, count, 4):
            group = active[first : min(first + 4, count)]
            score_panel(panels.vectors, panel, queries, group, found)
            for member in range(len(group)):
                query = group[member]
                lanes = lanes_reaching(load(found, member * PANEL, _WIDTH), scores[query, 0])
                while lanes:
                    lane = lowest_bit(lanes)
                    lanes &= lanes - 1
                    score, row = found[member * PANEL + lane], panels.rows[panel * PANEL + lane]
                    stretch = seen[seen_starts[query] : seen_stops[query]]
                    offer(scores[query], rows[query], score, row, stretch, excluded)

    for query in range(len(queries)):
        sort_heap(scores[query], rows[query])


@ordered_kernel
def pair_products(queries: np.ndarray, vectors: np.ndarray, products: np.ndarray) -> None:
    for pair in range(len(products)):
        total = np.float32(0)
        for k in range(queries.shape[1]):
            total = multiply_add(queries[pair, k], vectors[pair, k], total)
        products[pair] = total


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
            offer(scores, rows, score, row, excluded[:0], excluded)
    sort_heap(scores, rows)
