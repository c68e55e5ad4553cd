"""`pc.evaluate`."""

import warnings

from penchant.data.interactions import Interactions, log_of
from penchant.errors import SettingsError
from penchant.evaluation.baselines.base import Baseline
from penchant.metrics.criteria import Criteria
from penchant.metrics.held_out import held_out
from penchant.metrics.outcomes import held_out_outcome
from penchant.metrics.subjects import ModelSubject, Subject
from penchant.model.frozen import Model, state_of
from penchant.model.reader import Reader


def evaluate(
    model: Reader | Baseline,
    test: Interactions,
    *,
    k: int = 10,
    exclude_seen: bool = True,
    relevant: float | None = None,
) -> dict[str, float]:
    """Score a model, an online model or a baseline on held-out events, ranking every item.

    A test pair is relevant when its value is positive, or at least `relevant`. The result holds
    `hit_rate`, `precision`, `recall`, `ndcg`, `map` and `mrr` at `k`, averaged over the `users`
    who have a relevant pair; `coverage` and `percentile_rank`; and for a rating model `rmse` and
    `mae`. Cold users get the fallback list and cold items are misses; `cold_users` and
    `cold_items` count them. With `exclude_seen`, pairs seen in training are left out of the
    ranking metrics and counted as `repeats`.
    """
    subject, criteria = subject_of(model), Criteria(k, exclude_seen, relevant)
    pairs = held_out(subject, log_of(test), criteria)
    if not pairs.counts["users"] and pairs.ratings is None:
        warnings.warn(
            f"No test pair is both relevant and new ({pairs.counts['repeats']:,} were seen in "
            "training), so every metric is 0. Check the test part, relevant= and exclude_seen=.",
            stacklevel=2,
        )
    return held_out_outcome(subject, pairs, criteria.k, None).figures()


def subject_of(model: object) -> Subject:
    if isinstance(model, Baseline):
        return model._subject
    if not isinstance(model, Reader):
        raise SettingsError(
            f"model must be a Model, an OnlineModel or one of pc.baselines; got {model!r:.80}."
        )
    frozen = model if isinstance(model, Model) else model.snapshot()  # type: ignore[attr-defined]
    return ModelSubject(state_of(frozen))
