"""Fitting and scoring each contender on one split."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from penchant.data.interactions import Interactions, log_of
from penchant.data.ranked_lists import RankedLists
from penchant.errors import PenchantError
from penchant.evaluation.comparison.contenders import SIMPLE_RULES, Contender
from penchant.evaluation.comparison.replays import ReplayComparison
from penchant.evaluation.protocols import Cut
from penchant.evaluation.replay import learns_online
from penchant.evaluation.scoring import outcome_on, subject_of
from penchant.metrics.criteria import Criteria
from penchant.metrics.given_lists import lists_outcome
from penchant.metrics.outcomes import Outcome
from penchant.model.frozen import Model

_WARM_UP_EVENTS = 2000


@dataclass(frozen=True, eq=False)
class Result:
    """One row of a comparison: a fitted contender, and how it fared."""

    name: str
    contender: Contender
    outcome: Outcome
    fit_seconds: float
    model: Model | None  # as trained; None for a baseline
    online: bool = False
    cautions: tuple[str, ...] = ()  # what its fit warned of

    @property
    def phrase(self) -> str:
        """Its name within a sentence."""
        if self.contender.lists:
            return PurePath(self.contender.lists.name).name
        return SIMPLE_RULES[self.name] if self.contender.kind == "rule" else self.contender.name


def results_of(
    contenders: Sequence[Contender],
    cut: Cut,
    criteria: Criteria,
    threads: int | None,
    *,
    on_start: Callable[[Contender], object],
    progress: bool | None = None,
) -> Iterator[Result]:
    """Fit and score each contender. In a replay, one that learns enters online and frozen."""
    test = log_of(cut.test)
    replay = ReplayComparison(cut.train, cut.test, criteria) if cut.kind == "replay" else None
    for contender in contenders:
        on_start(contender)
        _warm_up(contender, cut.train)
        started = time.perf_counter()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            fitted = contender.fit(cut.train)
            if isinstance(fitted, RankedLists):
                outcome = lists_outcome(fitted, log_of(cut.train), test, criteria)
        seconds, name = time.perf_counter() - started, contender.name
        cautions = tuple(f"{name}: {each.message}" for each in caught)
        if isinstance(fitted, RankedLists):
            yield Result(name, contender, outcome, np.nan, None, cautions=cautions)
            continue
        subject = subject_of(fitted)
        model = fitted if isinstance(fitted, Model) else None
        if replay is None:
            outcome = outcome_on(subject, test, criteria, threads)
        else:
            if learns_online(fitted):
                learned = replay.learning(fitted, progress)
                yield Result(name, contender, learned, seconds, model, online=True)
                name += " (frozen)"
            outcome = replay.frozen(subject, threads)
        yield Result(name, contender, outcome, seconds, model, cautions=cautions)


def _warm_up(contender: Contender, train: Interactions) -> None:
    """Compile or load the kernels, so that the first contender's time does not include that."""
    # The real fit reports whatever is wrong with the real data.
    with suppress(PenchantError), warnings.catch_warnings(action="ignore"):
        contender.fit(train.select(np.arange(len(train)) < _WARM_UP_EVENTS))
