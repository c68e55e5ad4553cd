"""The models and baselines that a comparison fits."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from penchant.data.interactions import Interactions, log_of
from penchant.data.log import EventLog
from penchant.errors import DataError, SettingsError
from penchant.evaluation import baselines
from penchant.evaluation.baselines.base import Baseline
from penchant.evaluation.baselines.popularity import USUAL_DAYS, Trending
from penchant.evaluation.protocols import Cut, cut
from penchant.metrics.criteria import Criteria
from penchant.metrics.held_out import held_out
from penchant.metrics.outcomes import one_metric
from penchant.model.frozen import Model
from penchant.model.recipe import Recipe, predicts_ratings
from penchant.training.fitting import fit

BASELINES = (
    "popular",
    "trending",
    "buy_again",
    "biases",
    "item_neighbours",
    "user_neighbours",
    "bpr",
)

# Past these, a baseline is fitted only when it is asked for. A neighbourhood's cost grows with
# the square of the data, so it is left out at a few seconds' work, and BPR at about a minute's.
_MOST_PRODUCTS = 3_000_000_000
_MOST_BPR_EVENTS = 5_000_000
_TRENDING_DAYS = (USUAL_DAYS, 0.25, 1, 3, 14, 30, 90, 365, 3650)  # the first wins a tie


@dataclass(frozen=True, eq=False)
class Contender:
    """A model or baseline that is yet to be fitted."""

    name: str
    fit: Callable[[Interactions], Model | Baseline]
    predicts_ratings: bool
    recipe: Recipe | None = None  # None for a baseline
    remark: str = ""  # how its settings were chosen


def model_contenders(recipes: Mapping[str, Recipe], threads: int | None) -> list[Contender]:
    return [
        Contender(
            name,
            partial(fit, recipe=recipe, threads=threads, progress=False),
            predicts_ratings(recipe),
            recipe,
        )
        for name, recipe in recipes.items()
    ]


def check_baselines(names: Sequence[str]) -> None:
    for name in names:
        if name not in BASELINES:
            raise SettingsError(
                f"--baseline must be one of {', '.join(BASELINES)}; got {name!r:.80}."
            )


def fitting_baselines(
    models: Sequence[Contender], train: Interactions, criteria: Criteria
) -> dict[str, bool]:
    """The baselines that do what one of the models does, and whether each is quick enough."""
    log, tasks = log_of(train), {model.predicts_ratings for model in models}
    table = len(log.users) * len(log.items)
    users, items = distinct_pairs(log)
    quick = {
        "popular": True,
        "trending": True,
        "buy_again": True,
        "biases": True,
        "item_neighbours": _co_occurrences(users) + table < _MOST_PRODUCTS,
        "user_neighbours": _co_occurrences(items) + table < _MOST_PRODUCTS,
        "bpr": len(log) <= _MOST_BPR_EVENTS,
    }
    unfit = {
        "biases": True not in tasks,
        "bpr": False not in tasks,
        "trending": log.times is None,
        "buy_again": criteria.exclude_seen,
    }
    return {name: is_quick for name, is_quick in quick.items() if not unfit.get(name)}


def baseline_contenders(
    names: Sequence[str],
    models: Sequence[Contender],
    parts: Cut,
    criteria: Criteria,
    seed: int,
    threads: int | None,
) -> list[Contender]:
    """A neighbourhood takes the form of the models: for ranking, for ratings, or both."""
    tasks = sorted({model.predicts_ratings for model in models})
    found = [
        Contender("popular", baselines.popular, False),
        Contender("buy_again", baselines.buy_again, False),
        Contender("biases", baselines.biases, True),
        Contender("bpr", partial(baselines.bpr, seed=seed), False),
    ]
    found = [contender for contender in found if contender.name in names]
    if "trending" in names:
        found.append(_trending(parts, criteria, seed, threads))
    for make in (baselines.item_neighbours, baselines.user_neighbours):
        for ratings in tasks if make.__name__ in names else ():
            name = make.__name__ + (" (ratings)" if ratings else "")
            found.append(Contender(name, partial(make, ratings=ratings, threads=threads), ratings))
    return found


def _trending(parts: Cut, criteria: Criteria, seed: int, threads: int | None) -> Contender:
    """With the days that give the best ndcg when the training part is cut as the whole was."""
    try:
        inner = cut(parts.train, parts.kind, seed=seed)
        subject = Trending(inner.train)
    except DataError:  # too few events to cut again
        return Contender("trending", baselines.trending, False, remark=f"days={USUAL_DAYS}")
    pairs = held_out(subject, log_of(inner.test), criteria)
    days = max(
        _TRENDING_DAYS,
        key=lambda days: one_metric(subject.looking_back(days), pairs, "ndcg", criteria.k, threads),
    )
    remark = f"days={days}, picked on events held out of the training part"
    return Contender("trending", partial(baselines.trending, days=days), False, remark=remark)


def distinct_pairs(log: EventLog) -> tuple[np.ndarray, np.ndarray]:
    """The user's row and the item's row of each pair."""
    keys = log.user_rows.astype(np.int64) * len(log.items) + log.item_rows
    return np.divmod(np.unique(keys), len(log.items))


def _co_occurrences(rows: np.ndarray) -> float:
    return float(np.square(np.bincount(rows), dtype=np.float64).sum())
