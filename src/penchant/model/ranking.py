"""Exact top-N over a table of item vectors, by row number."""

from functools import cached_property
from typing import Protocol

import numpy as np

from penchant.kernels.arrays import aligned_zeros
from penchant.kernels.ranking import PANEL, Panels, fill_panels, top_cosines, top_products

Seen = tuple[np.ndarray, np.ndarray, np.ndarray]
"""(starts, stops, items): int64 bounds of each query's stretch of the sorted int32 `items`."""

NO_ROWS = np.empty(0, np.int32)


class Ranker(Protocol):
    def top(
        self, queries: np.ndarray, n: int, seen: Seen, excluded: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Item rows and inner products, both [query, n], best first and the lower row on a tie.

        A place that nothing qualifies for has row -1. `excluded` is sorted int32.
        """


class PanelRanker:
    """Keeps a copy of the vectors by falling norm, so that most panels need not be scored."""

    def __init__(self, table: np.ndarray, columns: int, rows: np.ndarray | None = None) -> None:
        """Rank `rows` of the table, or all of it, on its leading `columns`."""
        vectors = (table if rows is None else table[rows])[:, :columns]
        order = np.argsort(-np.einsum("ij,ij->i", vectors, vectors)).astype(np.int32)
        self.panels = empty_panels(len(order), columns)
        fill_panels(self.panels, table, order if rows is None else rows[order])
        self._items = len(table)

    @cached_property
    def slots(self) -> np.ndarray:
        """Each row's place in the panels, or -1."""
        slots, filled = np.full(self._items, -1, np.int32), np.flatnonzero(self.panels.rows >= 0)
        slots[self.panels.rows[filled]] = filled
        return slots

    def top(
        self, queries: np.ndarray, n: int, seen: Seen, excluded: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        count = len(queries)
        rows, scores = np.empty((count, n), np.int32), np.empty((count, n), np.float32)
        active, scratch = np.empty(count, np.int32), np.empty(4 * PANEL + count, np.float32)
        top_products(self.panels, queries, *seen, excluded, scores, rows, active, scratch)
        return rows, scores


def empty_panels(items: int, columns: int) -> Panels:
    count = -(-items // PANEL)
    return Panels(
        aligned_zeros(count, columns, PANEL),
        np.full(count * PANEL, -1, np.int32),
        np.zeros(count, np.float32),
    )


def nothing_seen(count: int) -> Seen:
    bounds = np.zeros(count, np.int64)
    return bounds, bounds, NO_ROWS


def nearest(
    table: np.ndarray,
    warm: np.ndarray,
    factors: int,
    row: int,
    n: int,
    excluded: np.ndarray = NO_ROWS,
    candidates: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The rows with the largest cosine to `row`, and those cosines.

    Rows that are not `warm` take no part. One with only dislikes is zero but for rounding, and a
    cosine would take that noise for a direction.
    """
    vector = table[row, :factors].astype(np.float64)
    norm = np.linalg.norm(vector)
    if norm == 0 or not warm[row]:
        return NO_ROWS, np.empty(0, np.float32)
    candidates = np.flatnonzero(warm) if candidates is None else candidates[warm[candidates]]
    candidates = candidates.astype(np.int32, copy=False)
    size = min(n, len(table))
    rows, scores = np.empty(size, np.int32), np.empty(size, np.float32)
    unit = (vector / norm).astype(np.float32)
    top_cosines(table, unit, candidates, np.union1d(excluded, np.int32(row)), scores, rows)
    return rows[rows >= 0], scores[rows >= 0]
