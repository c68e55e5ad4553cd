"""The order of tuning's trials: a wide search while they are cheap, then steps from the best."""

from collections.abc import Iterator
from contextlib import contextmanager

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution
from optuna.trial import TrialState

from penchant.evaluation.tuning.space import Point, Space
from penchant.evaluation.tuning.trials import Trials

_WIDE_SHARE = 0.5  # of the budget
_MOST_WIDE_TRIALS = 20  # for each axis
_RANDOM_TRIALS = 6  # before the sampler starts to model the scores
_STEP_SIZES = (1, 0.5, 0.25, 0.125)


def search(space: Space, trials: Trials, seed: int) -> None:
    _Steps(space, trials, _wide_search(space, trials, seed)).take()


def _wide_search(space: Space, trials: Trials, seed: int) -> Point:
    """Optuna's tree-structured Parzen estimator, at the factors and epochs of the start."""
    ranges: dict[str, BaseDistribution] = {
        name: FloatDistribution(
            axis.moved(space.start[name], axis.reach, -1),
            axis.moved(space.start[name], axis.reach, 1),
            log=axis.logarithmic,
        )
        for name, axis in space.axes.items()
        if axis.reach
    }
    best, most = space.start, max(_MOST_WIDE_TRIALS * len(ranges), 1)
    with _quiet_optuna():
        sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed % 2**32)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        study.enqueue_trial({name: space.start[name] for name in ranges})
        while not trials.done or (trials.spent < _WIDE_SHARE and len(trials.done) < most):
            asked = study.ask(ranges)
            point = {**space.start, **asked.params}
            trial = trials.run(space.recipe_at(point))
            best = point if trial is trials.best else best
            if trial.score is None:
                study.tell(asked, state=TrialState.PRUNED)
            elif trial.state == "complete":
                study.tell(asked, trials.validation.sign * trial.score)
            else:
                asked.report(trials.validation.sign * trial.score, trial.epochs)
                study.tell(asked, state=TrialState.PRUNED)
    return best


class _Steps:
    """Moves along one axis for as long as that helps, and takes smaller steps when none does."""

    def __init__(self, space: Space, trials: Trials, start: Point) -> None:
        self._space, self._trials, self._best = space, trials, start

    def take(self) -> None:
        for size in _STEP_SIZES:
            before = None
            while before is not self._best:
                before = self._best
                for name, axis in self._space.axes.items():
                    length = size if axis.reach else 1
                    if not self._walk(name, length):
                        self._walk(name, -length)

    def _walk(self, name: str, length: float) -> bool:
        start = self._best
        while True:
            point = self._stepped(self._best, name, length)
            if self._improves(point):
                continue
            # More factors often pay only under a stronger penalty.
            grew = name == "factors" and point[name] > self._best[name]
            if not (grew and self._improves(self._stepped(point, "regularization", 1))):
                return self._best is not start

    def _stepped(self, point: Point, name: str, length: float) -> Point:
        if (axis := self._space.axes.get(name)) is None:
            return point
        return {**point, name: axis.moved(point[name], axis.step, length)}

    def _improves(self, point: Point) -> bool:
        trials, recipe = self._trials, self._space.recipe_at(point)
        if trials.spent >= 1 or any(recipe == trial.recipe for trial in trials.done):
            return False
        if improved := trials.run(recipe) is trials.best:
            self._best = point
        return improved


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
