"""Scores, fold-in and the saved form of a blend."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np

from penchant.data.pairs import Pairs
from penchant.families.blend.explaining import breakdown_of
from penchant.families.blend.groups import CONTEXTS, WITHIN_A_VISIT, contexts_of, weights_for
from penchant.families.blend.ingredients import Ingredients
from penchant.families.blend.recipe import Blend
from penchant.families.blend.tallies import Tallies
from penchant.families.blend.timelines import Timelines, amounts_of
from penchant.families.blend.trend import Clock
from penchant.families.least_squares.scorer import LeastSquaresScorer
from penchant.kernels.arrays import aligned_zeros
from penchant.kernels.signal_layout import COLUMNS, REMEMBERED
from penchant.kernels.signals import Askers
from penchant.kernels.timelines import TimelineEvents
from penchant.model.archive import Members
from penchant.model.ranking import PanelRanker, Ranker, Seen
from penchant.model.recipe import Recipe
from penchant.model.scorer import Asker, Breakdown, Occasion, Queries, Scorer
from penchant.model.weighting import Calibration

_LARGEST = 1e6  # of a weight in a file
_ACTIVITY_HALF_LIFE = 1 / 8  # of the fit's events, as for the slowest trend


@dataclass(eq=False)
class BlendScorer(Scorer):
    factors: LeastSquaresScorer
    ingredients: Ingredients
    timelines: Timelines
    weights: np.ndarray  # float64 [moment, may repeat, context, signal]
    findings: Sequence[str] = ()

    has_sparse_part = True

    def __post_init__(self) -> None:
        self.recipe: Blend = cast(Blend, self.factors.recipe)
        self.calibration, self.columns = self.factors.calibration, self.ingredients.columns
        self.user_vectors, self.warm_users = self.factors.user_vectors, self.factors.warm_users
        self.item_vectors, self.content = self.ingredients.rows, self.factors.content
        self.plain_columns = self.columns - self.ingredients.count
        self.cold_source = "trending" if self.clock.runs else "popular"

    @property
    def clock(self) -> Clock:
        return self.ingredients.tallies.clock

    def queries(self, rows: np.ndarray, occasion: Occasion) -> Queries:
        if len(rows) > 1:  # `predict` asks for one user many times in a row
            firsts = np.diff(rows, prepend=-2) != 0
            if occasion.times is not None:
                firsts[1:] |= np.diff(occasion.times) != 0
            if not firsts.all():
                return self.queries(rows[firsts], occasion.part(firsts)).take(firsts.cumsum() - 1)
        return self.ingredients.queries(*self._for_users(rows, occasion))

    def fold_in(self, asker: Asker, occasion: Occasion) -> Queries | None:
        if not len(asker.recent):
            return None
        return self.ingredients.queries(*self._for_asker(asker, occasion))

    def explain(self, asker: Asker, occasion: Occasion, item: int) -> Breakdown:
        if len(asker.recent):
            askers, weights = self._for_asker(asker, occasion)
        else:
            askers, weights = self._for_users(np.array([asker.row]), occasion)
        return breakdown_of(
            self.ingredients, askers, weights[0], self.factors.row_shares(asker.pairs), item
        )

    def top(
        self, ranker: Ranker, queries: Queries, n: int, seen: Seen, excluded: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return self.ingredients.top(cast(PanelRanker, ranker), queries, n, seen, excluded)

    def products(self, queries: Queries, items: np.ndarray) -> np.ndarray:
        return self.ingredients.products(queries, items)

    def product_table(self, queries: Queries, items: np.ndarray | slice) -> np.ndarray:
        return self.ingredients.product_table(queries, items)

    def activity(self, rows: np.ndarray) -> np.ndarray:
        """The logarithm of each user's decayed count of events.

        A score is the logarithm of an item's odds in one choice, and a busy user makes more.
        """
        every = self.timelines
        own = Timelines(every.starts[rows], every.stops[rows], every.columns)
        phases = own.columns["phases"][own.positions()].astype(np.float64)
        ages = (self.clock.phase - phases) * self.clock.runs
        counts = np.bincount(own.owners(), np.exp2(-ages / _ACTIVITY_HALF_LIFE), len(rows))
        return np.asarray(np.log(np.maximum(counts, np.finfo(float).tiny)))

    def events_of(self, row: int) -> Pairs | None:
        part = (
            slice(self.timelines.starts[row], self.timelines.stops[row]) if row >= 0 else slice(0)
        )
        items, values, weights, times = (
            self.timelines.columns[name][part] for name in ("items", "values", "weights", "times")
        )
        return Pairs(items, values, weights, times if self.clock.runs else None)

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            **self.factors.arrays(),
            **self.timelines.arrays(),
            **self.ingredients.tallies.arrays(),
            "spectrum": self.ingredients.spectrum,
            "thresholds": self.ingredients.thresholds,
            "mix": self.weights,
        }

    @classmethod
    def restore(
        cls, recipe: Recipe, calibration: Calibration, members: Members, users: int, items: int
    ) -> Self:
        factors = LeastSquaresScorer.restore(recipe, calibration, members, users, items)
        ingredients = Ingredients.of(
            Tallies.restore(members, items),
            factors.item_vectors,
            recipe.factors,
            members.array("audience", np.float32, (items, 1), low=0),
            members.array("spectrum", np.float32, (factors.layout.width,), low=0, high=1e24),
            members.array("thresholds", np.float64, (COLUMNS // 2,), low=0, high=_LARGEST),
            latest_stands="like_above" in members.header,
            content=factors.content,
        )
        shape = (2, 2, CONTEXTS, ingredients.signal_count)
        weights = members.array("mix", np.float64, shape, low=-_LARGEST, high=_LARGEST)
        findings = [str(each) for each in members.header.get("findings", ())]
        return cls(
            factors, ingredients, Timelines.restore(members, users, items), weights, findings
        )

    def _for_users(self, rows: np.ndarray, occasion: Occasion) -> tuple[Askers, np.ndarray]:
        """The askers, and each one's weights. Row -1 has no events."""
        count, events = len(rows), self.timelines.events
        starts, stops = np.zeros(count, np.int64), np.zeros(count, np.int64)
        tastes = np.zeros((count, self.user_vectors.shape[1]), np.float32)
        known: Any = slice(None) if rows.min(initial=0) >= 0 else rows >= 0
        own = rows[known]
        starts[known], stops[known] = self.timelines.starts[own], self.timelines.stops[own]
        tastes[known] = self.user_vectors[own]
        times, within = np.full(count, self.clock.present), np.zeros(count, bool)
        if self.clock.runs and len(events.times):
            lasts = np.where(stops > starts, events.times[stops - 1], times)
            times = np.maximum(times, lasts)
            if occasion.times is not None:
                gaps = np.abs(occasion.times - lasts)
                within = (gaps < self.recipe.visit_minutes * 60e6) & (stops > starts)
                # The weights know nothing of users who have all been away for longer.
                times = np.minimum(occasion.times, times + self.clock.horizon)
        weights = self.weights[within.view(np.int8), int(not occasion.exclude_seen)]
        askers = Askers(starts, stops, times, within, tastes, events)
        return askers, weights_for(contexts_of(stops - starts), weights)

    def _for_asker(self, asker: Asker, occasion: Occasion) -> tuple[Askers, np.ndarray]:
        """As `_for_users`, within a visit whose events have not been learned."""
        (starts, stops, times, *_), _ = self._for_users(np.array([asker.row]), occasion)
        recent = asker.recent[asker.recent.values != 0]
        learned, count = slice(max(starts[0], stops[0] - REMEMBERED), stops[0]), len(recent)
        amounts = amounts_of(self.recipe, recent.values, 1.0)
        values = recent.values.astype(np.float32)
        added = recent.items, values, amounts, np.full(count, times[0]), np.zeros(count, np.float32)
        events = TimelineEvents(
            *(
                np.concatenate([old[learned], new])
                for old, new in zip(self.timelines.events, added, strict=True)
            )
        )
        tastes = aligned_zeros(1, self.user_vectors.shape[1])
        if taste := self.factors.fold_in(asker, occasion):
            tastes[:, : self.recipe.factors] = taste.vectors
        in_order = np.array([self.clock.runs or self.recipe.ordered])
        askers = Askers(
            np.zeros(1, np.int64), np.array([len(events.items)]), times, in_order, tastes, events
        )
        weights = self.weights[WITHIN_A_VISIT, int(not occasion.exclude_seen)]
        return askers, weights_for(contexts_of(stops - starts + count), weights)
