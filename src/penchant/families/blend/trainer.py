"""The trainer of a blend: learn the mix before the cut, then fit the parts on everything."""

from typing import cast

import numpy as np

from penchant.families.blend.cases import cut_of
from penchant.families.blend.findings import findings_of
from penchant.families.blend.ingredients import Ingredients, Tallies
from penchant.families.blend.mixing import learn_mixes, weights_of
from penchant.families.blend.recipe import Blend
from penchant.families.blend.rehearsal import Rehearsal, on_own_axes
from penchant.families.blend.scorer import BlendScorer
from penchant.families.blend.timelines import amounts_of, timelines_of
from penchant.families.least_squares.trainer import LeastSquaresTrainer
from penchant.families.least_squares.weights import resolved_for
from penchant.model.state import ModelState
from penchant.parallel import Workers
from penchant.training.trainer import check_start
from penchant.training.training_set import TrainingSet


class BlendTrainer:
    """Its epochs are those of the final factors. Everything else is learned before the first."""

    def __init__(
        self,
        data: TrainingSet,
        recipe: Blend,
        start: ModelState | None,
        workers: Workers,
        device: str,
    ) -> None:
        check_start(start, recipe, "a Blend")
        if (log := data.log) is not None:
            timed = log.times is not None and bool(np.ptp(log.times))
        else:  # a refit, of a model that has kept its events
            before = cast(BlendScorer, cast(ModelState, start).scorer)
            timed, ids = before.clock.runs, (data.users, data.items)
            log = before.timelines.packed().as_log(*ids, timed=timed, like_above=None)
        timelines = timelines_of(log, timed, recipe, workers)
        del log
        random, columns = np.random.default_rng(recipe.seed), timelines.columns
        cuts, by_time = cut_of(timelines, timed, recipe.ordered, random)
        # Never from `start`, whose factors have seen what comes after the cut.
        rehearsal = Rehearsal(data, recipe, timelines, cuts, timed, workers, device)
        recipe = cast(Blend, resolved_for(recipe, data.history.pairs, len(data.items)))
        columns["amounts"] = amounts_of(recipe, columns["values"], columns["weights"])
        self._tallies = Tallies.of(timelines, len(data.items), timed, workers)
        mixes = learn_mixes(rehearsal, by_time, random)
        self._kept = timelines, weights_of(mixes), findings_of(rehearsal, mixes, by_time)
        del rehearsal, mixes
        self._factors = LeastSquaresTrainer(data, recipe, start, workers, device)
        self._audience, self._workers = data.item_table.audience, workers
        self.divergence_remedy = self._factors.divergence_remedy

    def run_epoch(self, epoch: int, *, final: bool) -> float:
        return self._factors.run_epoch(epoch, final=final)

    def scorer(self, *, copy: bool) -> BlendScorer:
        factors = on_own_axes(self._factors.scorer(copy=copy), self._workers)
        parts = factors.item_vectors, factors.recipe.factors, self._audience
        return BlendScorer(factors, Ingredients.of(self._tallies, *parts), *self._kept)
