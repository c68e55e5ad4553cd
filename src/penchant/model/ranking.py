"""Exact top-N over a table of item vectors, by row number."""

from functools import cached_property
from typing import Protocol

import numpy as np

from penchant.kernels.arrays import aligned_zeros, read_only
from penchant.kernels.codes import MEASURES, PANEL, words_for
from penchant.kernels.matching import Checks
from penchant.kernels.ranking import (
    FIRST_PLAIN,
    Coded,
    Panels,
    fill_panels,
    find_in_stretches,
    top_cosines,
    top_products,
)
from penchant.kernels.survivors import room_for_survivors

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
    """Keeps the vectors' codes by falling norm, which rule out nearly every item for a list.

    The rest are scored from the table itself, which must not change behind the ranker's back.
    """

    def __init__(
        self, table: np.ndarray, columns: int, rows: np.ndarray | None = None, plain: int = 0
    ) -> None:
        """Rank `rows` of the table, or all of it, on its leading `columns`.

        The last `plain` of those are kept as they are, for a scorer that has a `top` of its own.
        """
        self.table = table = np.ascontiguousarray(table, np.float32)
        vectors = (table if rows is None else table[rows])[:, :columns]
        order = np.argsort(-np.einsum("ij,ij->i", vectors, vectors)).astype(np.int32)
        self.panels = _empty_panels(len(order), columns - plain, plain)
        fill_panels(self.panels, read_only(table), order if rows is None else rows[order])

    @cached_property
    def slots(self) -> np.ndarray:
        """Each row's place in the panels, or -1."""
        slots, filled = (
            np.full(len(self.table), -1, np.int32),
            np.flatnonzero(self.panels.rows >= 0),
        )
        slots[self.panels.rows[filled]] = filled
        return slots

    def top(
        self, queries: np.ndarray, n: int, seen: Seen, excluded: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        queries = np.ascontiguousarray(queries[:, : self.panels.coded], np.float32)
        count = len(queries)
        rows, scores = np.empty((count, n), np.int32), np.empty((count, n), np.float32)
        room = self.room_for_codes(count), room_for_survivors(count, n, len(self.panels.rows))
        tables = read_only(self.table), read_only(queries)  # one compiled form serves all
        top_products(self.panels, *tables, *seen, excluded, scores, rows, *room)
        return rows, scores

    def room_for_codes(self, queries: int) -> Coded:
        return Coded(
            np.empty((queries, self.panels.codes.shape[1]), np.float32),
            np.empty((queries, MEASURES), np.float32),
            np.empty(queries, np.int32),
            np.empty(5 * PANEL + queries, np.float32),
        )


class MaskedRanker(PanelRanker):
    """Another ranker's panels, of which it lists only the rows that `Panels` would allow."""

    def __init__(self, whole: PanelRanker, bits: np.ndarray, checks: Checks) -> None:
        self.panels = Panels(*whole.panels[:-2], bits, checks)
        self.table, self._whole = whole.table, whole

    @property
    def slots(self) -> np.ndarray:  # type: ignore[override]
        return self._whole.slots


def _empty_panels(items: int, coded: int, plain: int) -> Panels:
    count = -(-items // PANEL)
    return Panels(
        aligned_zeros(count, words_for(coded), PANEL),
        aligned_zeros(count, FIRST_PLAIN + plain, PANEL),
        np.full(count * PANEL, -1, np.int32),
        np.zeros(count, np.float32),
        coded,
    )


def nothing_seen(count: int) -> Seen:
    bounds = np.zeros(count, np.int64)
    return bounds, bounds, NO_ROWS


def have_seen(seen: Seen, row: int) -> np.ndarray:
    """Whether each query's stretch holds this item."""
    found = np.empty(len(seen[0]), bool)
    find_in_stretches(*seen, row, found)
    return found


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
