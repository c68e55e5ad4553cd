"""Scoring a model in training on held-out events."""

from penchant.data.interactions import Interactions, log_of
from penchant.errors import DataError
from penchant.metrics.criteria import Criteria
from penchant.metrics.held_out import HeldOut, held_out
from penchant.metrics.names import LOWER_IS_BETTER, RATING_METRICS
from penchant.metrics.outcomes import one_metric
from penchant.metrics.subjects import ModelSubject
from penchant.model.frozen import Model, state_of
from penchant.model.recipe import Recipe, predicts_ratings


class Validation:
    """Scores models that were all trained on the same pairs, by one metric.

    Unless `strict` is off, it refuses events on which every model would score alike.
    """

    def __init__(
        self,
        events: Interactions,
        metric: str,
        criteria: Criteria,
        threads: int | None,
        *,
        strict: bool = True,
    ) -> None:
        self.log = log_of(events)
        self.metric, self.criteria, self.threads, self.strict = metric, criteria, threads, strict
        self.sign = -1 if metric in LOWER_IS_BETTER else 1
        self._test: HeldOut | None = None
        if not len(self.log):
            raise DataError("There are no validation events. Hold out a larger part of the data.")
        if metric in RATING_METRICS and self.log.values is None:
            raise DataError(
                "The validation events have no ratings to compare predictions with. "
                "Name their value column with value= (--value)."
            )

    def score(self, model: Model) -> float:
        subject = ModelSubject(state_of(model))
        if self._test is None:
            test = held_out(subject, self.log, self.criteria)
            if self.strict:
                self._check(test)
            self._test = test
        return one_metric(subject, self._test, self.metric, self.criteria.k, self.threads)

    def judge(self, model: Model) -> float:
        """Score the model so that higher is better."""
        return self.sign * self.score(model)

    def _check(self, test: HeldOut) -> None:
        by_ratings = self.metric in RATING_METRICS
        if test.ratings is None if by_ratings else not (test.targets.items >= 0).any():
            raise DataError(
                "No validation event can tell one model from another: each is already in the "
                "training data, is not relevant, or has an item that the training data lacks. "
                "Hold out other or more events, and check what counts as relevant."
            )


def usual_metric(recipe: Recipe) -> str:
    return "rmse" if predicts_ratings(recipe) else "ndcg"
