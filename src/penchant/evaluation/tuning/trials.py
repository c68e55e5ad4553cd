"""Trying recipes on validation data, within a budget."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from penchant.data.interactions import Interactions, log_of
from penchant.errors import DivergedError
from penchant.model.frozen import Model
from penchant.model.recipe import Recipe, traits_of
from penchant.parallel import Workers
from penchant.training.checkpoints import train_watched
from penchant.training.training_set import TrainingSet, training_set
from penchant.training.validation import Validation

_EARLIEST_STOP = 3  # before it, a strong penalty looks far worse than it ends
_NOISE = 0.002  # of the score: a difference this small is worth neither pruning for nor paying for


@dataclass(frozen=True)
class Trial:
    """One recipe tried. `state` is "complete", "pruned", "diverged" or "out of time".

    `score` is the validation score after `epochs` epochs, or None if it never got one.
    """

    recipe: Recipe
    score: float | None
    epochs: int
    seconds: float
    state: str


class Budget:
    def __init__(self, trials: int | None, seconds: float | None) -> None:
        self._trials, self._seconds = trials or math.inf, seconds or math.inf
        self._started = time.perf_counter()

    def spent(self, trials: int = 0) -> float:
        """The share used of whichever limit is nearer."""
        return max(trials / self._trials, (time.perf_counter() - self._started) / self._seconds)


class _OutOfTime(Exception):
    pass


class Trials:
    """Runs trials, and remembers them and the best."""

    def __init__(
        self,
        train: Interactions,
        validation: Validation,
        budget: Budget,
        on_trial: Callable[["Trials"], object],
    ) -> None:
        self.done: list[Trial] = []
        self.best: Trial | None = None
        self.validation = validation
        self._train, self._budget, self._on_trial = train, budget, on_trial
        self._best_curve: dict[int, float] = {}
        self._merged: tuple[float | None, TrainingSet] | None = None

    @property
    def spent(self) -> float:
        return self._budget.spent(len(self.done))

    def pairs_for(self, recipe: Recipe) -> TrainingSet:
        if self._merged is None or self._merged[0] != recipe.half_life_days:
            with Workers(self.validation.threads) as workers:
                data = training_set(log_of(self._train), recipe, workers)
            self._merged = recipe.half_life_days, data
        return self._merged[1]

    def run(self, recipe: Recipe) -> Trial:
        started, state = time.perf_counter(), "complete"
        curve: dict[int, float] = {}  # higher is better

        def look(epoch: int, model: Model) -> bool:
            nonlocal state
            curve[epoch] = self.validation.judge(model)
            if epoch < recipe.epochs and self._hopeless(recipe, epoch, curve[epoch]):
                state = "pruned"
            return state == "complete"

        def check_clock(epoch: int) -> None:
            if self.best is not None and epoch < recipe.epochs and self._budget.spent() >= 1:
                raise _OutOfTime

        data, threads = self.pairs_for(recipe), self.validation.threads
        try:
            train_watched(data, recipe, _stops(recipe), look, threads, on_epoch=check_clock)
        except DivergedError:
            state = "diverged"
        except _OutOfTime:
            state = "out of time"
        epochs = max(curve, default=0)
        score = self.validation.sign * curve[epochs] if curve else None
        trial = Trial(recipe, score, epochs, time.perf_counter() - started, state)
        if state == "complete" and self._beats_best(recipe, curve[epochs]):
            self.best, self._best_curve = trial, curve
        self.done.append(trial)
        self._on_trial(self)
        return trial

    def _hopeless(self, recipe: Recipe, epoch: int, score: float) -> bool:
        """Behind the best trial, by more than half of what that one had still to gain."""
        if self.best is None or self.best.recipe.epochs != recipe.epochs:
            return False
        then, final = self._best_curve[epoch], self._best_curve[recipe.epochs]
        return min(then, final) - score > abs(final - then) / 2 + _NOISE * abs(final)

    def _beats_best(self, recipe: Recipe, score: float) -> bool:
        if self.best is None:
            return True
        best, final = self.best.recipe, self._best_curve[self.best.epochs]
        costs_more = recipe.factors > best.factors or recipe.epochs > best.epochs
        return score > final + costs_more * _NOISE * abs(final)


def _stops(recipe: Recipe) -> set[int]:
    """Gradient descent settles only as its steps shrink, so it is judged later."""
    share = 0.3 if traits_of(recipe).improves_steadily else 0.6
    return {
        min(max(math.ceil(share * recipe.epochs), _EARLIEST_STOP), recipe.epochs),
        recipe.epochs,
    }
