"""A blend's parts as fitted before the cut, answering for cases that come after it."""

from copy import copy
from dataclasses import replace
from typing import NamedTuple, Self, cast

import numpy as np

from penchant.data.ids import IdIndex
from penchant.families.blend.cases import Cases
from penchant.families.blend.groups import contexts_of, weights_for
from penchant.families.blend.ingredients import Ingredients
from penchant.families.blend.recipe import Blend
from penchant.families.blend.tallies import Tallies
from penchant.families.blend.timelines import Timelines, amounts_of
from penchant.families.least_squares.cpu_backend import solve_rows
from penchant.families.least_squares.problems import user_problems
from penchant.families.least_squares.scorer import LeastSquaresScorer
from penchant.families.least_squares.trainer import LeastSquaresTrainer
from penchant.kernels.arrays import aligned_copy
from penchant.kernels.dense import eigenbasis, rotate
from penchant.kernels.problems import TIGHT
from penchant.kernels.signal_layout import REMEMBERED
from penchant.kernels.signals import Askers
from penchant.metrics.lists import list_metrics
from penchant.model.content import Content
from penchant.model.ranking import NO_ROWS, PanelRanker, Seen, nothing_seen
from penchant.parallel import Workers, spans
from penchant.training.epochs import run_epochs
from penchant.training.training_set import TrainingSet, training_set

JUDGED = 10  # places of a list
_BATCH = 48  # cases whose signals fit in a core's cache
_AS_IF_NEW = 0.25  # of the items, which stand in for new ones
_FOLD_IN = TIGHT._replace(steps=4)


class Batch(NamedTuple):
    """Some cases, ready to be scored."""

    askers: Askers
    contexts: np.ndarray
    seen: Seen
    answers: np.ndarray  # sorted int64: the case's place in the batch, and then an item
    weights: np.ndarray  # [case]

    def hits(self, items: np.ndarray) -> np.ndarray:
        """Which of these [case, place] items are answers."""
        return _among(items, self.answers)

    def has_seen(self, items: np.ndarray) -> np.ndarray:
        stretches = Timelines(self.seen[0], self.seen[1], {})
        keys = stretches.owners().astype(np.int64) << 32 | self.seen[2][stretches.positions()]
        return _among(items, keys)

    @property
    def answer_counts(self) -> np.ndarray:
        return np.bincount(self.answers >> 32, minlength=len(self.weights))


def _among(items: np.ndarray, keys: np.ndarray) -> np.ndarray:
    asked = np.arange(len(items))[:, None] << 32 | items
    return np.append(keys, -2)[keys.searchsorted(asked)] == asked


class Rehearsal:
    def __init__(
        self,
        data: TrainingSet,
        recipe: Blend,
        timelines: Timelines,
        cuts: np.ndarray,
        timed: bool,
        workers: Workers,
        device: str,
        content: Content | None = None,
    ) -> None:
        """Nothing past `cuts` reaches the parts. Of `data`, only the ids and meanings are used."""
        self.timelines, self.cuts, self.timed, self.workers = timelines, cuts, timed, workers
        self._items, self._has_times = data.items, data.newest is not None
        self.has_order = timed or recipe.ordered
        self._like_above = data.meanings.like_above
        early = replace(timelines, stops=cuts).packed()
        before = self._pairs_of(early, data.users, recipe)
        trainer = LeastSquaresTrainer(before, recipe, None, workers, device, content)
        run_epochs(trainer, max(recipe.epochs * 3 // 5, 1), progress=False)
        self.factors = on_own_axes(trainer.scorer(copy=False), workers)
        self.recipe = recipe = cast(Blend, self.factors.recipe)
        early.columns["amounts"] = amounts_of(
            recipe, early.columns["values"], early.columns["weights"]
        )
        tallies = Tallies.of(early, len(data.items), timed, workers)
        self._audience, content = before.item_table.audience, self.factors.content
        ingredients = Ingredients.of(
            tallies,
            self.factors.item_vectors,
            recipe.factors,
            self._audience,
            latest_stands=self._like_above is not None,
            content=content,
        )
        unsold = content.shares == 1 if content else False
        self._rank(ingredients, (self._audience[:, 0] > 0) | unsold)

    def as_if_new(self, random: np.random.Generator) -> Self:
        """One that ranks only some of the items, and knows those by their attributes alone."""
        real, twin = self.ingredients, copy(self)
        content, audience = cast(Content, real.content), self._audience[:, 0]
        chosen = (audience > 0) & content.described() & (random.random(len(audience)) < _AS_IF_NEW)
        content = content.fitted(real.factors, audience * ~chosen, self.workers)
        factors, rows = aligned_copy(real.factors), aligned_copy(real.rows)
        factors[chosen] = content.centres(np.flatnonzero(chosen))
        ingredients = replace(real, factors=factors, rows=rows, content=content)
        ingredients.refresh(np.flatnonzero(chosen), np.zeros_like(self._audience))
        twin._rank(ingredients, chosen)
        return twin

    def _rank(self, ingredients: Ingredients, known: np.ndarray) -> None:
        self.ingredients, self.known_items = ingredients, np.flatnonzero(known).astype(np.int32)
        plain = ingredients.columns - ingredients.count
        self._ranker = PanelRanker(ingredients.rows, ingredients.columns, self.known_items, plain)

    def batches(self, cases: Cases, *, in_order: bool, exclude_seen: bool) -> list[Batch]:
        count, starts = len(cases.users), self.timelines.starts[cases.users]
        if not count:
            return []
        tastes = aligned_copy(self.factors.user_vectors[cases.users])
        tastes[cases.stops == starts] = 0
        known = replace(
            self.timelines, starts=np.maximum(starts, cases.stops - REMEMBERED), stops=cases.stops
        )
        seen = nothing_seen(count)
        if known.lengths.any():
            pairs = self._pairs_of(known.packed(), IdIndex(np.arange(count)), self.recipe)
            seen = pairs.history.seen(np.arange(count)) if exclude_seen else seen
            if (cases.stops != self.cuts[cases.users]).any():
                self._fold_in(pairs, tastes)
        contexts, ordered = contexts_of(cases.stops - starts), np.full(count, in_order)
        askers = starts, cases.stops, cases.times, ordered, tastes

        def batch(first: int, last: int) -> Batch:
            part, answers = slice(first, last), slice(*cases.owners.searchsorted([first, last]))
            return Batch(
                Askers._make([*(each[part] for each in askers), self.timelines.events]),
                contexts[part],
                (seen[0][part], seen[1][part], seen[2]),
                cases.owners[answers] - first << 32 | cases.items[answers],
                cases.weights[part],
            )

        return [batch(*span) for span in spans(count, _BATCH)]

    def top(self, batch: Batch, weights: np.ndarray, n: int) -> np.ndarray:
        """[case, n] items under these [context, signal] weights. -1 fills a short list."""
        queries = self.ingredients.queries(batch.askers, weights_for(batch.contexts, weights))
        n = min(n, len(self.known_items))
        return self.ingredients.top(self._ranker, queries, n, batch.seen, NO_ROWS)[0]

    def ndcg(self, batches: list[Batch], weights: np.ndarray) -> np.ndarray:
        """Each case's NDCG under these weights."""

        def gains(batch: Batch) -> np.ndarray:
            top = self.top(batch, weights, JUDGED)
            lines, places = np.nonzero(batch.hits(top))
            ranks = np.zeros(len(batch.answers), np.int64)
            ranks[batch.answers.searchsorted(lines << 32 | top[lines, places])] = places + 1
            return list_metrics(batch.answers >> 32, ranks, JUDGED)["ndcg"]

        return np.concatenate([np.empty(0), *self.workers.map(gains, batches)])

    def _pairs_of(self, timelines: Timelines, users: IdIndex, recipe: Blend) -> TrainingSet:
        log = timelines.as_log(
            users, self._items, timed=self._has_times, like_above=self._like_above
        )
        return training_set(log, recipe, self.workers)

    def _fold_in(self, pairs: TrainingSet, tastes: np.ndarray) -> None:
        problems = user_problems(pairs, self.recipe, self.factors.calibration, self.workers)
        items, content = self.factors.item_vectors, self.factors.content
        sold = items[content.shares < 1] if content else items
        curvature = np.einsum("ik,ik->k", sold, sold)
        solve_rows(problems, tastes, items, curvature, "cg", _FOLD_IN, self.workers)


def on_own_axes(scorer: LeastSquaresScorer, workers: Workers) -> LeastSquaresScorer:
    """With the items' factors uncorrelated, as the "cg" solver leaves them. No score changes."""
    if scorer.recipe.solver == "cg":
        return scorer
    users, items = aligned_copy(scorer.user_vectors), aligned_copy(scorer.item_vectors)
    _, rotation = eigenbasis(scorer.item_gram, scorer.recipe.factors)
    content = scorer.content and replace(scorer.content, table=aligned_copy(scorer.content.table))
    for table in (users, items, *([content.table] if content else [])):
        rotate(table, rotation, workers)
    if content:  # to the bits that an item added online would have
        items[content.shares == 1] = content.centres(np.flatnonzero(content.shares == 1))
    return replace(scorer, user_vectors=users, item_vectors=items, content=content)
