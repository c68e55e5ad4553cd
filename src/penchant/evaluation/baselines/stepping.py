"""RCD: the loss of `EALS` with one weight for all missing pairs, lowered by gradient steps."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from penchant.data.interactions import Interactions, log_of
from penchant.evaluation.baselines.base import Baseline
from penchant.families.least_squares.learner import LeastSquaresLearner
from penchant.families.least_squares.recipes import EALS
from penchant.families.least_squares.trainer import LeastSquaresTrainer
from penchant.kernels.arrays import aligned_copy, aligned_zeros
from penchant.kernels.dense import gram
from penchant.kernels.problems import ITEMS, USERS
from penchant.kernels.random_rows import step_rows
from penchant.metrics.subjects import ModelSubject
from penchant.model.frozen import Model
from penchant.online.hosted import HostedModel
from penchant.parallel import Workers, single_threaded_blas, spans
from penchant.training.fitting import check_learnable, check_memory
from penchant.training.training_set import training_set

_BLOCK = 1024  # rows between chances for Ctrl-C


def rcd(
    data: Interactions,
    *,
    factors: int = 64,
    epochs: int = 40,
    missing_weight: float | None = None,
    regularization: float = 0.8,
    regularization_exponent: float = 0.5,
    seed: int = 0,
) -> Baseline:
    """Randomised block coordinate descent (Devooght, Kourtellis and Mantrach 2015), on one thread.

    It lowers the loss of `EALS(confidence="binary", popularity_exponent=0)`, whose settings these
    are. In an epoch each user and item, in random order, takes one gradient step with an exact
    line search. `pc.replay` accepts it, and gives each event's user and item one such step.
    """
    recipe = EALS(
        factors=factors,
        epochs=epochs,
        confidence="binary",
        missing_weight=missing_weight,
        popularity_exponent=0,
        regularization=regularization,
        regularization_exponent=regularization_exponent,
        seed=seed,
    )
    training = RcdTraining(data, recipe)
    for _ in training.epochs(epochs):
        pass
    return Baseline("rcd", training.subject())


class RcdSubject(ModelSubject):
    def online(self, new_event_weight: float | None) -> HostedModel:
        """A copy that goes on learning by RCD's steps."""
        live = HostedModel(Model(self.state), new_event_weight=new_event_weight)
        cast(LeastSquaresLearner, live.state.learner).take_gradient_steps()
        return live


class RcdTraining:
    """Starts from the rows that `recipe` would start from."""

    def __init__(self, data: Interactions, recipe: EALS) -> None:
        log = replace(log_of(data), exposure=None, missing_weights=None, catalogue=None)
        check_memory(log, recipe, copies=2)
        with Workers(1) as workers:
            self._data = training_set(log, recipe, workers)
            check_learnable(self._data, recipe)
            self._start = LeastSquaresTrainer(self._data, recipe, None, workers, "cpu")
        self._random = np.random.default_rng(recipe.seed)

    def epochs(self, count: int) -> Iterator[int]:
        """Train, pausing after each epoch."""
        problems, tables = self._start.tables.problems, self._start.tables.tables()
        with Workers(1) as workers, single_threaded_blas():
            grams = [
                gram(tables[side], problems[1 - side].other_missing, workers, np.float64)
                for side in (USERS, ITEMS)
            ]
        cached, scratch = aligned_copy(np.array(grams)), aligned_zeros(2, tables[USERS].shape[1])
        for epoch in range(1, count + 1):
            order = self._random.permutation(sum(map(len, tables)))
            for span in spans(len(order), _BLOCK):
                step_rows(order[slice(*span)], problems, tables, cached, scratch)
            yield epoch

    def subject(self) -> RcdSubject:
        """The factors so far. Further epochs leave them alone."""
        return RcdSubject(self._data.state(self._start.scorer(copy=True), []))
