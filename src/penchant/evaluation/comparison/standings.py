"""The results on one split side by side, with intervals."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from penchant.data.interactions import log_of
from penchant.data.ratings import looks_like_ratings
from penchant.errors import DataError
from penchant.evaluation.comparison.bootstrap import Bootstrap
from penchant.evaluation.comparison.contenders import distinct_pairs
from penchant.evaluation.comparison.results import Result
from penchant.evaluation.protocols import Cut
from penchant.metrics.criteria import Criteria
from penchant.metrics.names import LIST_METRICS, LOWER_IS_BETTER, MEANINGS, METRICS, RATING_METRICS
from penchant.model.registry import PRESETS

POPULAR_SHARE = 0.1  # of the items, by their number of users


class Comparison:
    """Results on one split, best first, with their intervals."""

    def __init__(
        self, found: Sequence[Result], cut: Cut, criteria: Criteria, metric: str, seed: int
    ) -> None:
        self.cut, self.criteria, self.metric, self.seed = cut, criteria, metric, seed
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
        tasks = {e.contender.predicts_ratings for e in self.results if e.model}
        ratings = self.metric in RATING_METRICS
        other = "ndcg" if ratings else "rmse"
        return [self.metric, *([other] if (not ratings) in tasks and other in self.metrics else [])]

    @property
    def tables(self) -> dict[str, list[str]]:
        """The metric that orders each table, and those beside it. Lists and ratings stay apart."""
        lists, ratings = ["ndcg", "hit_rate", "recall"], list(RATING_METRICS)
        found: dict[str, list[str]] = {}
        for group in (ratings, lists) if self.metric in ratings else (lists, ratings):
            first = group[0] if found else self.metric
            if first in self.metrics:
                found[first] = [each for each in group if each != first]
        return found

    def competes(self, result: Result, metric: str) -> bool:
        """A baseline for ratings has no place among the lists."""
        for_ratings = result.model is None and result.contender.predicts_ratings
        return metric in RATING_METRICS or not for_ratings

    def meanings(self, metrics: Sequence[str]) -> dict[str, str]:
        """The columns of a table of these metrics, in plain words."""
        words = {self.title(each): MEANINGS[each].format(k=self.criteria.k) for each in metrics}
        words["95% interval"] = "Where the score would likely fall with other users like these."
        if metrics[0] not in RATING_METRICS:
            words["coverage"] = "The share of all items that are in some list."
            words["popular"] = (
                f"The share of places in the lists that go to the most popular {POPULAR_SHARE:.0%} "
                "of the items."
            )
        return words | {"fit": "The time that training took."}

    @property
    def counts(self) -> dict[str, int]:
        return next(each for each in self.results if each.model).outcome.counts

    @property
    def cautions(self) -> list[str]:
        found = [caution for each in self.in_order_given for caution in each.cautions]
        for each in self.results:
            if each.contender.lists and (missing := each.outcome.counts["cold_users"]):
                found.append(
                    f"{each.phrase} has no list for {missing:,} of the {self.counts['users']:,} "
                    "users tested. The table counts them as misses, and the advice leaves them out."
                )
        if any(each.model and each.contender.name not in PRESETS for each in self.results):
            found.append(
                "A recipe that was tuned on this data was chosen on these held-out events, so its "
                "score will flatter it. For a fair test, tune on the older events alone."
            )
        if self.cut.kind in ("last", "random"):
            found.append(
                "This split does not keep the future out of training, as a split by time does, so "
                "expect worse figures in use."
            )
        if self.cut.kind == "replay" and not all(each.model for each in self.results):
            found.append(
                "In a replay only the models learn, so their lead over a rule that you would keep "
                "up to date is generous. Their (frozen) rows compare like with like."
            )
        for_lists = any(each not in RATING_METRICS for each in self.headlines)
        if (
            for_lists
            and self.criteria.relevant is None
            and looks_like_ratings(log_of(self.cut.train))
        ):
            found.append(
                "In the lists, even an item that got a low rating counts as a hit. To count only "
                "good ratings, add a rule such as --relevant 4, or --like-above 3.5."
            )
        return found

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
        return [self.row(result) for result in self.results]

    def row(self, result: Result) -> dict[str, Any]:
        kind = result.contender.kind
        row: dict[str, Any] = {
            "model": result.name,
            "kind": kind if kind in ("model", "lists") else "baseline",
        }
        for metric in self.metrics:
            tally = result.outcome.tallies.get(metric)
            figures = (tally.mean(), *self._bootstrap.interval(tally)) if tally else (np.nan,) * 3
            row |= zip((metric, f"{metric}_low", f"{metric}_high"), figures, strict=True)
        listed = result.outcome.listed
        # A model has the catalogue's unsold items too, and a baseline has not.
        items = max(len(e.outcome.listed) for e in self.results if e.model or e is result)
        return row | {
            "coverage": int(np.count_nonzero(listed)) / items,
            "popular_share": float(listed[self.popular_items].sum() / max(listed.sum(), 1)),
            "fit_seconds": result.fit_seconds,
            **result.outcome.counts,
        }
