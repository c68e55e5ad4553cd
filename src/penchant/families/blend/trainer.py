"""The trainer of a blend: learn the mix before the cut, then fit the parts on everything."""

from typing import cast

import numpy as np

from penchant.families.blend.cases import cut_of
from penchant.families.blend.findings import findings_of
from penchant.families.blend.ingredients import Ingredients
from penchant.families.blend.mixing import learn_mixes, weights_of
from penchant.families.blend.recipe import Blend
from penchant.families.blend.rehearsal import Rehearsal, on_own_axes
from penchant.families.blend.scorer import BlendScorer
from penchant.families.blend.tallies import Tallies
from penchant.families.blend.timelines import amounts_of, timelines_of
from penchant.families.least_squares.trainer import LeastSquaresTrainer
from penchant.model.state import ModelState
from penchant.parallel import Workers
from penchant.training.trainer import check_start
from penchant.training.training_set import TrainingSet


class BlendTrainer:
    """Its epochs are those of the final factors. The first also learns everything else."""

    def __init__(
        self,
        data: TrainingSet,
        recipe: Blend,
        start: ModelState | None,
        workers: Workers,
        device: str,
    ) -> None:
        check_start(start, recipe, "a Blend")
        self._data, self._recipe, self._workers, self._device = data, recipe, workers, device
        self._factors = LeastSquaresTrainer(data, recipe, start, workers, device)
        self.divergence_remedy = self._factors.divergence_remedy
        if (log := data.log) is not None:
            self._timed = log.times is not None and bool(np.ptp(log.times))
        else:  # a refit, of a model that has kept its events
            before = cast(BlendScorer, cast(ModelState, start).scorer)
            self._timed, ids = before.clock.runs, (data.users, data.items)
            log = before.timelines.packed().as_log(*ids, timed=self._timed, like_above=None)
        self._timelines = timelines_of(log, self._timed, recipe, workers)

    def run_epoch(self, epoch: int, *, final: bool) -> float:
        if epoch == 1:
            self._learn_all_but_the_factors()
        return self._factors.run_epoch(epoch, final=final)

    def scorer(self, *, copy: bool) -> BlendScorer:
        factors = on_own_axes(self._factors.scorer(copy=copy), self._workers)
        parts = factors.item_vectors, self._recipe.factors, self._data.item_table.audience
        likes = self._data.meanings.like_above is not None
        ingredients = Ingredients.of(
            self._tallies, *parts, latest_stands=likes, content=factors.content
        )
        return BlendScorer(factors, ingredients, self._timelines, self._weights, self._findings)

    def _learn_all_but_the_factors(self) -> None:
        data, recipe, timelines, timed = self._data, self._recipe, self._timelines, self._timed
        random, columns = np.random.default_rng(recipe.seed), timelines.columns
        cuts, by_time = cut_of(timelines, timed, recipe.ordered, random)
        # Never warm-started: the factors of an earlier model have seen what comes after the cut.
        shared = self._workers, self._device, self._factors.content
        rehearsal = Rehearsal(data, recipe, timelines, cuts, timed, *shared)
        resolved = cast(Blend, self._factors.recipe)
        columns["amounts"] = amounts_of(resolved, columns["values"], columns["weights"])
        self._tallies = Tallies.of(timelines, len(data.items), timed, self._workers)
        mixes = learn_mixes(rehearsal, by_time, random)
        self._weights, self._findings = weights_of(mixes), findings_of(rehearsal, mixes, by_time)
