"""Several models and baselines on one split, with intervals."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from penchant.data.interactions import Interactions, log_of
from penchant.errors import DataError, PenchantError
from penchant.evaluation.comparison.bootstrap import Bootstrap
from penchant.evaluation.comparison.contenders import Contender, distinct_pairs
from penchant.evaluation.comparison.replays import ReplayComparison
from penchant.evaluation.protocols import Cut
from penchant.evaluation.scoring import outcome_on, subject_of
from penchant.metrics.criteria import Criteria
from penchant.metrics.names import LIST_METRICS, LOWER_IS_BETTER, METRICS, RATING_METRICS
from penchant.metrics.outcomes import Outcome
from penchant.model.frozen import Model

POPULAR_SHARE = 0.1  # of the items, by their number of users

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

    def score(self, metric: str) -> float | None:
        return self.outcome.tallies[metric].mean() if metric in self.outcome.tallies else None


def results_of(
    contenders: Sequence[Contender],
    cut: Cut,
    criteria: Criteria,
    threads: int | None,
    *,
    on_start: Callable[[Contender], object],
    progress: bool | None = None,
) -> Iterator[Result]:
    """Fit and score each contender. In a replay, a model enters both online and frozen."""
    test = log_of(cut.test)
    replay = ReplayComparison(cut.train, cut.test, criteria) if cut.kind == "replay" else None
    for contender in contenders:
        on_start(contender)
        _warm_up(contender, cut.train)
        started = time.perf_counter()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            fitted = contender.fit(cut.train)
        seconds, subject, name = time.perf_counter() - started, subject_of(fitted), contender.name
        model = fitted if isinstance(fitted, Model) else None
        if replay is None:
            outcome = outcome_on(subject, test, criteria, threads)
        else:
            if model is not None:
                learned = replay.learning(model, progress)
                yield Result(name, contender, learned, seconds, model, online=True)
                name += " (frozen)"
            outcome = replay.frozen(subject, threads)
        cautions = tuple(f"{contender.name}: {each.message}" for each in caught)
        yield Result(name, contender, outcome, seconds, model, cautions=cautions)


def _warm_up(contender: Contender, train: Interactions) -> None:
    """Compile or load the kernels, so that the first contender's time does not include that."""
    # The real fit reports whatever is wrong with the real data.
    with suppress(PenchantError), warnings.catch_warnings(action="ignore"):
        contender.fit(train.select(np.arange(len(train)) < _WARM_UP_EVENTS))


class Comparison:
    """Results on one split, best first, with their intervals and the verdict."""

    def __init__(
        self, found: Sequence[Result], cut: Cut, criteria: Criteria, metric: str, seed: int
    ) -> None:
        self.cut, self.criteria, self.metric = cut, criteria, metric
        self.metrics = [m for m in METRICS if any(m in each.outcome.tallies for each in found)]
        if metric not in self.metrics:
            raise DataError(
                f"No held-out pair is both relevant and new ({found[0].outcome.counts['repeats']:,}"
                " were seen in training), so there is nothing to rank. Try another --split, "
                "--include-seen or a lower --relevant."
            )
        self._bootstrap = Bootstrap(len(log_of(cut.test).users), seed)
        self.in_order_given = list(found)
        scored = self.ranked(metric)
        self.results = scored + [each for each in found if each not in scored]

    def ranked(self, metric: str) -> list[Result]:
        """Those that have the metric, best first."""
        sign = 1 if metric in LOWER_IS_BETTER else -1
        scored = [each for each in self.in_order_given if metric in each.outcome.tallies]
        return sorted(scored, key=lambda each: sign * each.outcome.tallies[metric].mean())

    @property
    def headlines(self) -> list[str]:
        """The chosen metric, and the usual one of the other task if a model is meant for that."""
        tasks = {each.contender.predicts_ratings for each in self.results if each.model}
        ratings = self.metric in RATING_METRICS
        other = "ndcg" if ratings else "rmse"
        return [self.metric, *([other] if (not ratings) in tasks and other in self.metrics else [])]

    @property
    def cautions(self) -> list[str]:
        return [caution for each in self.in_order_given for caution in each.cautions]

    def title(self, metric: str) -> str:
        return f"{metric}@{self.criteria.k}" if metric in LIST_METRICS else metric

    @cached_property
    def audience(self) -> np.ndarray:
        """Each training item's number of users."""
        return np.bincount(distinct_pairs(log_of(self.cut.train))[1])

    @cached_property
    def popular_items(self) -> np.ndarray:
        count = max(round(POPULAR_SHARE * len(self.audience)), 1)
        return np.argsort(-self.audience, kind="stable")[:count]

    def rows(self) -> list[dict[str, Any]]:
        """Every figure, best result first. A metric that a result lacks is NaN."""
        return [self._row(result) for result in self.results]

    def _row(self, result: Result) -> dict[str, Any]:
        row: dict[str, Any] = {
            "model": result.name,
            "kind": "model" if result.model else "baseline",
        }
        for metric in self.metrics:
            tally = result.outcome.tallies.get(metric)
            figures = (tally.mean(), *self._bootstrap.interval(tally)) if tally else (np.nan,) * 3
            row |= zip((metric, f"{metric}_low", f"{metric}_high"), figures, strict=True)
        listed = result.outcome.listed
        return row | {
            "coverage": float(np.mean(listed > 0)),
            "popular_share": float(listed[self.popular_items].sum() / max(listed.sum(), 1)),
            "fit_seconds": result.fit_seconds,
            **result.outcome.counts,
        }

    def verdict(self, metric: str) -> list[str]:
        """Who leads by this metric, and whether the lead is beyond chance."""
        best, *others = self.ranked(metric)
        kind = "" if best.model else ", a baseline,"
        sentences = [
            f"{best.name}{kind} has the best {self.title(metric)}, {best.score(metric):.4f}."
        ]
        # The runner-up matters, as do the best of the other kind and what learning online adds.
        twin = [each for each in others if each.contender is best.contender]
        other_kind = [each for each in others if (each.model is None) != (best.model is None)]
        for rival in dict.fromkeys(others[:1] + twin + other_kind[:1]):
            role = ""
            if rival in other_kind:
                role = "the best model, " if rival.model else "the best baseline, "
            first, second = (each.outcome.tallies[metric] for each in (best, rival))
            if metric in LOWER_IS_BETTER:
                first, second = second, first
            low, high = self._bootstrap.difference(first, second)
            sentences.append(
                f"Its lead over {role}{rival.name}{',' if role else ''} is "
                f"{'clear' if low > 0 else 'within chance'}: {first.mean() - second.mean():.4f} "
                f"(95% interval {low:z.4f} to {high:z.4f})."
            )
        return sentences
