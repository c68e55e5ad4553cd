"""The fitted parts that signals are made of, and running the kernels that weigh and rank them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from penchant.families.blend import neighbours
from penchant.families.blend.tallies import Tallies
from penchant.families.blend.trend import levels_of, thresholds_of
from penchant.kernels import signals
from penchant.kernels.arrays import LANES, aligned_zeros, padded
from penchant.kernels.blend_ranking import Amounts, Room, add_amounts, top_blends
from penchant.kernels.ranking import PANEL, pair_products
from penchant.kernels.signals import COLUMNS, DECAYS, DIRECTIONS, RECENT, SIGNALS, Askers, Sketch
from penchant.model.ranking import PanelRanker, Seen
from penchant.model.scorer import Queries

_SMALLEST_NORM = 1e-15  # of an item's factors: a cosine is divided by it
# The most items that one timeline can reach: its own, and the neighbours of its recent ones.
_MOST_LINES = (
    signals.REMEMBERED
    + 3 * signals.DEPTH
    + sum(min(neighbours.WIDTH, signals.DEPTH // (age + 1)) for age in range(RECENT))
)
_SHARED_PASS = 16  # queries ranked together
_ALL = np.ones(SIGNALS)


class _Scratch(NamedTuple):
    sketch: Sketch
    room: Room


@dataclass(eq=False)
class Ingredients:
    """Scores items for `Askers`, given the weights. Threads can share it."""

    tallies: Tallies
    factors: np.ndarray  # the items' table of the least-squares model
    count: int  # of the factors in it
    spectrum: np.ndarray  # the mean square of each, after the fit
    thresholds: np.ndarray  # of the leading items, when the trends were last brought up to date
    rows: np.ndarray  # [item]: the factors, their norm and the item's own signals
    latest_stands: bool  # as in `signals.Parts`
    _spare: list[_Scratch] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        tallies: Tallies,
        factors: np.ndarray,
        count: int,
        audience: np.ndarray,
        spectrum: np.ndarray | None = None,
        thresholds: np.ndarray | None = None,
        *,
        latest_stands: bool,
    ) -> Self:
        if spectrum is None:
            squares = np.einsum("ik,ik->k", factors, factors, dtype=np.float64)
            spectrum = (squares / max(np.count_nonzero(tallies.sizes), 1)).astype(np.float32)
        if thresholds is None:
            thresholds = thresholds_of(levels_of(audience, tallies.trends))
        rows = aligned_zeros(len(factors), padded(count + 1 + COLUMNS))
        made = cls(tallies, factors, count, spectrum, thresholds, rows, latest_stands)
        made.refresh(slice(None), audience)
        return made

    @property
    def columns(self) -> int:
        return self.count + 1 + COLUMNS

    @cached_property
    def parts(self) -> signals.Parts:
        whitening = 1 / (
            self.spectrum + 0.3 * self.spectrum[: self.count].mean() + np.float32(1e-20)
        )
        tables = self.factors, self.rows, self.spectrum, whitening / whitening[: self.count].max()
        counted = self.tallies.neighbours, self.tallies.habits
        return signals.Parts(*tables, *counted, self.count, self.latest_stands)

    def refresh(self, items: np.ndarray | slice, audience: np.ndarray) -> None:
        """Bring these items' rows into line with their factors, audience and trends."""
        factors = self.factors[items, : self.count]
        levels = levels_of(audience[items], self.tallies.trends[items])
        norms = np.sqrt(np.square(factors, dtype=np.float64).sum(axis=1, keepdims=True))
        own = np.maximum(norms, _SMALLEST_NORM), levels, np.maximum(levels - self.thresholds, 0)
        self.rows[items, : self.count] = factors
        self.rows[items, self.count : self.columns] = np.hstack(own)

    def queries(self, askers: Askers, weights: np.ndarray) -> Queries:
        """A query's vector is two halves, which meet an item's row and that over its norm."""
        count = len(weights)
        vectors = np.zeros((count, 2, self.columns), np.float32)
        offsets = np.empty(count + 1, np.int64)
        size = count * min(len(self.rows), _MOST_LINES)
        items, amounts = np.empty(size, np.int32), np.empty(size, np.float32)
        with self._scratch() as (sketch, _):
            signals.build_queries(
                self.parts, askers, weights, sketch, vectors, offsets, items, amounts
            )
        sparse = offsets[:-1], offsets[1:], items[: offsets[-1]], amounts[: offsets[-1]]
        return Queries(vectors.reshape(count, 2 * self.columns), np.zeros(count), sparse)

    def signals(
        self, askers: Askers, candidates: np.ndarray, wanted: np.ndarray = _ALL
    ) -> np.ndarray:
        """The signals of each asker's candidates, as float32 [asker, candidate, signal]."""
        found = np.zeros((*candidates.shape, SIGNALS), np.float32)
        with self._scratch() as (sketch, _):
            signals.fill_signals(
                self.parts, askers, candidates, wanted.astype(np.float32), sketch, found
            )
        return found

    def recent_events(self, askers: Askers) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One asker's items from the latest back, their [decay, event] shares, and `lengths`."""
        with self._scratch() as (sketch, _):
            count = signals.share_out(askers, 0, sketch.shares)
            signals.point(self.parts, askers, 0, count, sketch)
            items = askers.events.items[askers.stops[0] - 1 - np.arange(count)]
            return items, sketch.shares[:, :count].astype(np.float64), sketch.lengths.copy()

    def top(
        self, ranker: PanelRanker, queries: Queries, n: int, seen: Seen, excluded: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        shape = len(queries.offsets), n
        rows, scores = np.empty(shape, np.int32), np.empty(shape, np.float32)
        asked = queries.vectors.reshape(-1, self.columns), Amounts(*queries.sparse or ())
        with self._scratch() as (_, room):
            top_blends(
                ranker.panels, ranker.slots, self.count, *asked, *seen, excluded, scores, rows, room
            )
        return rows, scores

    def products(self, queries: Queries, items: np.ndarray) -> np.ndarray:
        """To the same bits as `top`. An unknown item, -1, scores 0."""
        rows, products = self.rows[items], np.empty(2 * len(items), np.float32)
        pair_products(queries.vectors.reshape(-1, self.columns), rows.repeat(2, axis=0), products)
        scores = (products[::2] + products[1::2] / rows[:, self.count]) * (items >= 0)
        with self._scratch() as (_, room):
            add_amounts(Amounts(*queries.sparse or ()), items, scores, room.added[0])
        return scores

    def product_table(self, queries: Queries, items: np.ndarray | slice) -> np.ndarray:
        rows = self.rows[items][:, : self.columns]
        products = queries.vectors.reshape(-1, self.columns) @ rows.T
        table = products[::2] + products[1::2] / rows[:, self.count]
        added = np.zeros(len(self.rows), np.float32)
        starts, stops, touched, amounts = Amounts(*queries.sparse or ())
        for line, part in zip(table, map(slice, starts, stops), strict=True):
            added[touched[part]] = amounts[part]
            line += added[items]
            added[touched[part]] = 0
        return table

    @contextmanager
    def _scratch(self) -> Iterator[_Scratch]:
        """Kept between calls, since zeroing it would cost more than a list."""
        try:
            scratch = self._spare.pop()
        except IndexError:
            scratch = None
        if scratch is None or len(scratch.sketch.places) < len(self.rows):
            slots = PANEL * (1 + len(self.rows) * 9 // 8 // PANEL)
            scratch = _Scratch(empty_sketch(slots, len(self.spectrum)), _empty_room(slots))
        yield scratch
        self._spare.append(scratch)


def empty_sketch(items: int, width: int) -> Sketch:
    lines = 1 + min(items, _MOST_LINES)
    return Sketch(
        shares=aligned_zeros(len(DECAYS), RECENT),
        directions=aligned_zeros(DIRECTIONS, width),
        lengths=aligned_zeros(DIRECTIONS),
        places=np.zeros(items, np.int32),
        items=np.zeros(lines, np.int32),
        sums=aligned_zeros(lines, LANES),
        latest=np.zeros(lines, np.int64),
        values=np.zeros(lines),
        own=aligned_zeros(lines, signals.OWN_SIGNALS),
        vector=aligned_zeros(LANES),
    )


def _empty_room(slots: int) -> Room:
    floats = aligned_zeros(_SHARED_PASS, slots), aligned_zeros(_SHARED_PASS, 3)
    return Room(*floats, np.zeros(2 * _SHARED_PASS, np.int32), aligned_zeros(4 * PANEL))
