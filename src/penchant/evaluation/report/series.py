"""The numbers behind the report's charts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import cast

import numpy as np

from penchant.data.interactions import log_of
from penchant.evaluation.comparison.replays import ReplayComparison
from penchant.evaluation.comparison.results import Result
from penchant.evaluation.comparison.standings import Comparison
from penchant.evaluation.scoring import outcome_on, subject_of
from penchant.metrics.names import RATING_METRICS
from penchant.metrics.outcomes import Tally
from penchant.model.frozen import Model
from penchant.parallel import Workers
from penchant.training.checkpoints import train_watched
from penchant.training.training_set import training_set
from penchant.training.validation import Validation

_GROUPS = 5
_CURVE_POINTS = 10
_REPLAY_POINTS = 20
_LEAST_A_POINT = 200  # events


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    y_label: str
    lines: Mapping[Result, tuple[Sequence[float], Sequence[float]]]
    ticks: Sequence[str] = ()  # the names of x = 0, 1, 2 and so on
    level: tuple[Result, float] | None = None
    names_ends: bool = False  # the legend gives the figure that each line ends on


def learning_curves(comparison: Comparison, metric: str, threads: int | None) -> list[Chart]:
    """Each model is trained again, since pausing to score it would spoil the time of its fit."""
    ranked = [each for each in comparison.ranked(metric) if comparison.competes(each, metric)]
    trained = _meant_for(metric, [each for each in ranked if each.model and not each.online])
    score = _scoring(comparison, metric, threads)
    lines = {result: _curve(comparison, result, score, threads) for result in trained}
    rival = next((each for each in ranked if each.model is None), None)
    level = None if rival is None else (rival, rival.outcome.tallies[metric].mean())
    title = comparison.title(metric)
    losses = {result: _relative_losses(result.model) for result in lines if result.model}
    return [
        Chart(f"{title} by epoch", "epoch", title, lines, level=level, names_ends=True),
        Chart("Training loss", "epoch", "share of the first epoch's", losses),
    ]


def _relative_losses(model: Model) -> tuple[Sequence[float], Sequence[float]]:
    return range(1, len(model.losses) + 1), [each / (model.losses[0] or 1) for each in model.losses]


def _scoring(comparison: Comparison, metric: str, threads: int | None) -> Callable[[Model], float]:
    """The metric as the table has it."""
    cut, criteria = comparison.cut, comparison.criteria
    if cut.kind == "replay":
        replay = ReplayComparison(cut.train, cut.test, criteria)
        return lambda model: replay.frozen(subject_of(model), threads).figures()[metric]
    if criteria.visit_minutes is not None:
        test = log_of(cut.test)
        return lambda model: outcome_on(subject_of(model), test, criteria, threads).figures()[
            metric
        ]
    return lambda model: Validation(cut.test, metric, criteria, threads, strict=False).score(model)


def _curve(
    comparison: Comparison, result: Result, score: Callable[[Model], float], threads: int | None
) -> tuple[list[float], list[float]]:
    """Looking leaves the training as it was, so the curve ends on the table's figure."""
    recipe = result.contender.recipe
    assert recipe is not None
    scores: dict[float, float] = {}

    def look(epoch: int, model: Model) -> bool:
        scores[epoch] = score(model)
        return True

    with Workers(threads) as workers:
        pairs = training_set(log_of(comparison.cut.train), recipe, workers)
    stops = set(np.linspace(1, recipe.epochs, _CURVE_POINTS).round().astype(int).tolist())
    train_watched(pairs, recipe, stops, look, threads, finishing=False)
    return list(scores), list(scores.values())


def by_activity(comparison: Comparison, metric: str) -> Chart:
    train, test = log_of(comparison.cut.train), log_of(comparison.cut.test)
    lengths = np.append(np.bincount(train.user_rows), 0)[train.users.rows(test.users.values)]
    tallies = {e: e.outcome.tallies[metric] for e in _meant_for(metric, comparison.ranked(metric))}
    sizes = {result: lengths[tally.users] for result, tally in tallies.items()}
    title = comparison.title(metric)
    return _grouped(
        f"{title} by user activity", "the user's training events", title, tallies, sizes
    )


def by_popularity(comparison: Comparison, metric: str) -> Chart:
    """A list's metric has no one item, so ranking is shown by whether each pair was found."""
    ratings, audience = metric in RATING_METRICS, np.append(comparison.audience, 0)
    tallies = {
        result: result.outcome.tallies[metric] if ratings else result.outcome.found
        for result in _meant_for(metric, comparison.ranked(metric))
    }
    new = len(audience) - 1  # another system may list items that training lacks
    sizes = {e: audience[cast(np.ndarray, t.items).clip(max=new)] for e, t in tallies.items()}
    name = metric if ratings else f"share found in the top {comparison.criteria.k:,}"
    title = f"{metric if ratings else 'Hits'} by item popularity"
    return _grouped(title, "the item's users in training", name, tallies, sizes)


def along_replay(comparison: Comparison, metric: str) -> Chart:
    lines = {}
    for result in _meant_for(metric, comparison.ranked(metric)):
        tally = result.outcome.tallies[metric]
        events = len(tally.amounts)
        count = min(max(events // _LEAST_A_POINT, min(events, 3)), _REPLAY_POINTS)
        groups = np.arange(events) * count // events
        means = tally.ratio(*tally.totals(groups, count))
        lines[result] = list(np.bincount(groups).cumsum()), list(means)
    title = comparison.title(metric)
    return Chart(f"{title} as events arrive", "events scored so far", title, lines)


def _meant_for(metric: str, results: Sequence[Result]) -> list[Result]:
    """Rating models would crowd a chart of ranking, unless one leads or they are all there is."""
    ratings = metric in RATING_METRICS
    meant = [
        each for each in results if each.contender.predicts_ratings == ratings or each is results[0]
    ]
    return meant if any(each.model for each in meant) else list(results)


def _grouped(
    title: str,
    x_label: str,
    y_label: str,
    tallies: dict[Result, Tally],
    sizes: dict[Result, np.ndarray],
) -> Chart:
    """In groups of about equal shares of the test, with size 0 in a group of its own."""
    sample = next(iter(sizes.values()))
    known, starts = sample[sample > 0], [0] if (sample == 0).any() else []
    if len(known):
        starts += np.quantile(known, np.arange(_GROUPS) / _GROUPS, method="lower").tolist()
    starts = sorted(set(starts))
    ticks = [
        "new" if low == 0 else f"{low:,}" if high == low + 1 else f"{low:,}\u2013{high - 1:,}"
        for low, high in pairwise([*starts, sample.max() + 1])
    ]
    lines = {}
    for result, tally in tallies.items():
        groups = (np.searchsorted(starts, sizes[result], side="right") - 1).clip(min=0)
        lines[result] = range(len(starts)), list(tally.ratio(*tally.totals(groups, len(starts))))
    return Chart(title, x_label, y_label, lines, ticks)
