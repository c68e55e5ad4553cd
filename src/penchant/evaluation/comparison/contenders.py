"""The models and baselines that a comparison fits."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from penchant.data.interactions import Interactions, log_of
from penchant.data.log import EventLog
from penchant.data.ranked_lists import RankedLists
from penchant.errors import DataError, SettingsError
from penchant.evaluation import baselines
from penchant.evaluation.baselines.base import Baseline
from penchant.evaluation.baselines.popularity import USUAL_DAYS, Trending
from penchant.evaluation.protocols import Cut, cut
from penchant.metrics.criteria import Criteria
from penchant.metrics.held_out import held_out
from penchant.metrics.outcomes import one_metric
from penchant.model.frozen import Model
from penchant.model.recipe import Recipe, predicts_ratings, traits_of
from penchant.model.registry import summary_of
from penchant.training.fitting import fit

BASELINES = {
    "popular": "Shows everyone the items that the most users have: the best sellers.",
    "trending": "Shows everyone the items that the most users have chosen lately.",
    "buy_again": "Shows each user the items that they have chosen most often.",
    "biases": "Predicts the average rating, moved by how high the user and the item tend to be.",
    "item_neighbours": "Goes by the items that most often share users with the user's own.",
    "user_neighbours": "Goes by the users who have the most in common with this one.",
    "bpr": "Learns tastes by putting a chosen item above a random one. A common published method.",
    "rcd": "Learns tastes as eals does, by simpler steps. A published rival, fitted on request.",
}
# The baselines that need no model to run, as a sentence names them.
SIMPLE_RULES = {
    "popular": "the most popular items",
    "trending": "what is trending",
    "buy_again": "each user's usual items",
    "biases": "plain averages",
}

# Past these, a baseline is fitted only when it is asked for. A neighbourhood's cost grows with
# the square of the data, so it is left out at a few seconds' work, and BPR at about a minute's.
_MOST_PRODUCTS = 3_000_000_000
_MOST_BPR_EVENTS = 5_000_000
_FOR_RATINGS = " (ratings)"
_TRENDING_DAYS = (USUAL_DAYS, 0.25, 1, 3, 14, 30, 90, 365, 3650)  # the first wins a tie


@dataclass(frozen=True, eq=False)
class Contender:
    """A model or baseline that is yet to be fitted, or another system's lists."""

    name: str
    fit: Callable[[Interactions], Model | Baseline | RankedLists]
    predicts_ratings: bool
    recipe: Recipe | None = None  # of a model
    remark: str = ""  # how its settings were chosen
    days: float | None = None  # that `trending` looks back
    lists: RankedLists | None = None

    @property
    def kind(self) -> Literal["model", "lists", "rule", "reference"]:
        if self.recipe or self.lists:
            return "model" if self.recipe else "lists"
        return "rule" if self.name in SIMPLE_RULES else "reference"

    @property
    def baseline(self) -> str | None:
        """Its name for --baseline."""
        return None if self.recipe or self.lists else self.name.removesuffix(_FOR_RATINGS)

    @property
    def summary(self) -> str:
        if self.baseline:
            return BASELINES[self.baseline] + " Predicts ratings." * (self.name != self.baseline)
        return summary_of(self.recipe) if self.recipe else "The lists of another system."


def lists_contender(lists: RankedLists) -> Contender:
    return Contender(f"{lists.name} (lists)", lambda train: lists, False, lists=lists)


def model_contenders(recipes: Mapping[str, Recipe], threads: int | None) -> list[Contender]:
    return [
        Contender(
            name,
            partial(_fitted, recipe=recipe, threads=threads),
            predicts_ratings(recipe),
            recipe,
        )
        for name, recipe in recipes.items()
    ]


def _fitted(data: Interactions, recipe: Recipe, threads: int | None) -> Model:
    """Missing weights go to the recipes that can use them, so that others can be compared."""
    if not traits_of(recipe).uses_missing_weights:
        data = Interactions(replace(log_of(data), missing_weights=None))
    return fit(data, recipe, threads=threads, progress=False)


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
        Contender("rcd", partial(baselines.rcd, seed=seed), False),
    ]
    found = [contender for contender in found if contender.name in names]
    if "trending" in names:
        found.append(_trending(parts, criteria, seed, threads))
    for make in (baselines.item_neighbours, baselines.user_neighbours):
        for ratings in tasks if make.__name__ in names else ():
            name = make.__name__ + _FOR_RATINGS * ratings
            found.append(Contender(name, partial(make, ratings=ratings, threads=threads), ratings))
    return found


def _trending(parts: Cut, criteria: Criteria, seed: int, threads: int | None) -> Contender:
    """With the days that give the best ndcg when the training part is cut as the whole was."""
    share = len(parts.test) / (len(parts.train) + len(parts.test))
    try:
        inner = cut(parts.train, parts.kind, share=share, seed=seed)
        subject = Trending(inner.train)
    except DataError:  # too few events to cut again
        return _looking_back(USUAL_DAYS, "")
    pairs = held_out(subject, log_of(inner.test), criteria)
    days = max(
        _TRENDING_DAYS,
        key=lambda days: one_metric(subject.looking_back(days), pairs, "ndcg", criteria.k, threads),
    )
    return _looking_back(days, ", picked on events held out of the training part")


def _looking_back(days: float, how: str) -> Contender:
    fit = partial(baselines.trending, days=days)
    return Contender("trending", fit, False, remark=f"days={days}{how}", days=days)


def distinct_pairs(log: EventLog) -> tuple[np.ndarray, np.ndarray]:
    """The user's row and the item's row of each pair."""
    keys = log.user_rows.astype(np.int64) * len(log.items) + log.item_rows
    return np.divmod(np.unique(keys), len(log.items))


def _co_occurrences(rows: np.ndarray) -> float:
    return float(np.square(np.bincount(rows), dtype=np.float64).sum())
