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
from penchant.kernels.arrays import LANES, aligned_zeros, padded, read_only
from penchant.kernels.blend_ranking import LENGTHS, Amounts, Room, add_amounts, top_blends
from penchant.kernels.codes import PANEL
from penchant.kernels.content import Features
from penchant.kernels.products import pair_products
from penchant.kernels.signal_layout import (
    COLUMNS,
    DECAYS,
    DEPTH,
    DIRECTIONS,
    NEW_COLUMNS,
    NEWNESS,
    OWN_SIGNALS,
    RECENT,
    REMEMBERED,
    SIGNALS,
    SIGNALS_WITH_CONTENT,
)
from penchant.kernels.signals import Askers, Sketch
from penchant.kernels.survivors import room_for_survivors
from penchant.model.content import Content
from penchant.model.ranking import PanelRanker, Seen
from penchant.model.scorer import Queries

_SMALLEST_NORM = 1e-15  # of an item's factors: a cosine is divided by it
# The most items that one timeline can reach: its own, and the neighbours of its recent ones.
_MOST_LINES = (
    REMEMBERED + 3 * DEPTH + sum(min(neighbours.WIDTH, DEPTH // (age + 1)) for age in range(RECENT))
)
_SHARED_PASS = 16  # queries ranked together
# Newness is a power of the share that an item's centre has: under half after one user.
_NEWNESS_POWER, _LEAST_NEWNESS = 8, 0.02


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
    content: Content | None = None  # that of the factors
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
        content: Content | None = None,
    ) -> Self:
        if spectrum is None:
            sold = factors[content.shares < 1] if content else factors
            squares = np.einsum("ik,ik->k", sold, sold, dtype=np.float64)
            spectrum = (squares / max(np.count_nonzero(tallies.sizes), 1)).astype(np.float32)
        if thresholds is None:
            thresholds = thresholds_of(levels_of(audience, tallies.trends))
        rows = aligned_zeros(
            len(factors), padded(count + 1 + COLUMNS + NEW_COLUMNS * bool(content))
        )
        made = cls(tallies, factors, count, spectrum, thresholds, rows, latest_stands, content)
        made.refresh(slice(None), audience)
        return made

    @property
    def columns(self) -> int:
        return self.count + 1 + COLUMNS + NEW_COLUMNS * bool(self.content)

    @property
    def signal_count(self) -> int:
        return SIGNALS_WITH_CONTENT if self.content else SIGNALS

    @property
    def _features(self) -> Features | None:
        return self.content.features if self.content else None

    @property
    def _terms(self) -> int:
        return len(self.content.terms) if self.content else 0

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
        own = [np.maximum(norms, _SMALLEST_NORM), levels, np.maximum(levels - self.thresholds, 0)]
        if self.content:
            shares = self.content.shares[items, None].astype(np.float64)
            newness = shares**_NEWNESS_POWER
            newness = (newness * (newness > _LEAST_NEWNESS)).astype(np.float32)
            sizes = np.log(0.1 + norms / (np.sqrt(self.spectrum.sum()) + _SMALLEST_NORM))
            own += [newness, newness * sizes, shares == 1]
        self.rows[items, : self.count] = factors
        self.rows[items, self.count : self.columns] = np.hstack(own)

    def newness(self, item: int) -> float:
        column = self.count + 1 + COLUMNS + NEWNESS
        return float(self.rows[item, column]) if self.content else 0.0

    def queries(self, askers: Askers, weights: np.ndarray) -> Queries:
        """A query's vector holds the rows that `signals.build_queries` describes."""
        count = len(weights)
        vectors = np.zeros((count, 4 if self.content else 2, self.columns), np.float32)
        offsets = np.empty(count + 1, np.int64)
        size = count * (min(len(self.rows), _MOST_LINES) + 2 * self._terms)
        items, amounts = np.empty(size, np.int32), np.empty(size, np.float32)
        with self._scratch() as (sketch, _):
            signals.build_queries(
                self.parts,
                self._features,
                askers,
                weights,
                sketch,
                vectors,
                offsets,
                items,
                amounts,
            )
        sparse = offsets[:-1], offsets[1:], items[: offsets[-1]], amounts[: offsets[-1]]
        return Queries(
            vectors.reshape(count, vectors.shape[1] * self.columns), np.zeros(count), sparse
        )

    def signals(
        self, askers: Askers, candidates: np.ndarray, wanted: np.ndarray | None = None
    ) -> np.ndarray:
        """The signals of each asker's candidates, as float32 [asker, candidate, signal]."""
        found = np.zeros((*candidates.shape, self.signal_count), np.float32)
        wanted = (np.ones(self.signal_count) if wanted is None else wanted).astype(np.float32)
        with self._scratch() as (sketch, _):
            signals.fill_signals(
                self.parts, self._features, askers, candidates, wanted, sketch, found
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
        tables = ranker.panels, read_only(ranker.table), ranker.slots, self._features
        asked = read_only(queries.vectors.reshape(-1, self.columns)), Amounts(*queries.sparse or ())
        together = min(len(rows), _SHARED_PASS)
        coded = ranker.room_for_codes(4 * together)
        survivors = room_for_survivors(together, n, len(self.rows))
        with self._scratch() as (_, room):
            top_blends(*tables, *asked, *seen, excluded, scores, rows, room, coded, survivors)
        return rows, scores

    def products(self, queries: Queries, items: np.ndarray) -> np.ndarray:
        """To the same bits as `top`. An unknown item, -1, scores 0."""
        rows, parts = self.rows[items], queries.vectors.shape[1] // self.columns
        products = np.empty((len(items), parts), np.float32)
        vectors = queries.vectors.reshape(-1, self.columns)
        pair_products(vectors, rows.repeat(parts, axis=0), products.ravel())
        return self._finished(Amounts(*queries.sparse or ()), items, rows, products)

    def product_table(self, queries: Queries, items: np.ndarray | slice) -> np.ndarray:
        rows = self.rows[items][:, : self.columns]
        listed = np.arange(len(self.rows), dtype=np.int32)[items]
        starts, stops, *entries = Amounts(*queries.sparse or ())
        products = queries.vectors.reshape(-1, self.columns) @ rows.T
        products = products.reshape(
            len(starts), queries.vectors.shape[1] // self.columns, len(rows)
        )
        table, rows = np.empty((len(starts), len(rows)), np.float32), np.asfortranarray(rows)
        for line, bounds in enumerate(zip(starts, stops, strict=True)):
            amounts = Amounts(*(np.full(len(rows), each) for each in bounds), *entries)
            table[line] = self._finished(amounts, listed, rows, products[line].T)
        return table

    def _finished(
        self, amounts: Amounts, items: np.ndarray, rows: np.ndarray, products: np.ndarray
    ) -> np.ndarray:
        """The scores of some items, from their `rows` and their [item, part] dense products."""
        scores = (products[:, 0] + products[:, 1] / rows[:, self.count]) * (items >= 0)
        tables = amounts, self._features, items, products, rows[:, self.count :]
        with self._scratch() as (_, room):
            add_amounts(*tables, scores, room.added[0])
        return np.asarray(scores)

    @contextmanager
    def _scratch(self) -> Iterator[_Scratch]:
        """Kept between calls, since zeroing it would cost more than a list."""
        try:
            scratch = self._spare.pop()
        except IndexError:
            scratch = None
        if scratch is None or len(scratch.sketch.places) < len(self.rows):
            slots = PANEL * (1 + len(self.rows) * 9 // 8 // PANEL)
            sketch = empty_sketch(slots, len(self.spectrum), self._terms)
            scratch = _Scratch(sketch, _empty_room(slots + padded(2 * self._terms)))
        yield scratch
        self._spare.append(scratch)


def empty_sketch(items: int, width: int, terms: int = 0) -> Sketch:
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
        own=aligned_zeros(lines, OWN_SIGNALS),
        vector=aligned_zeros(LANES),
        profiles=aligned_zeros(terms, len(DECAYS) + 1),
        terms=np.zeros(terms + 1, np.int32),
    )


def _empty_room(slots: int) -> Room:
    return Room(*(aligned_zeros(_SHARED_PASS, size) for size in (slots, LENGTHS, PANEL)))
