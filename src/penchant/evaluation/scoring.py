"""`pc.evaluate`."""

import warnings
from collections.abc import Iterable
from dataclasses import asdict

from penchant.data.interactions import Interactions, log_of
from penchant.data.log import EventLog
from penchant.errors import DataError, SettingsError
from penchant.evaluation.baselines.base import Baseline
from penchant.metrics.criteria import Criteria
from penchant.metrics.held_out import held_out
from penchant.metrics.outcomes import Outcome, held_out_outcome
from penchant.metrics.subjects import ModelSubject, Subject
from penchant.metrics.visits import visit_outcome
from penchant.model.frozen import Model, state_of
from penchant.model.reader import Reader
from penchant.model.recipe import Recipe, Spec
from penchant.online.model import OnlineModel

_MOMENT = Spec(str, "", choices=("next", "within"))
_VISIT_MINUTES = 30


def evaluate(
    model: Model | OnlineModel | Baseline,
    test: Interactions,
    *,
    k: int = 10,
    exclude_seen: bool = True,
    relevant: float | None = None,
    moment: str = "next",
) -> dict[str, float]:
    """Score a model, an online model or a baseline on held-out events, ranking every item.

    A test pair is relevant when its value is positive, or at least `relevant`. The result holds
    `hit_rate`, `precision`, `recall`, `ndcg`, `map` and `mrr` at `k`, averaged over the `users`
    who have a relevant pair; `coverage` and `percentile_rank`; and for a rating model `rmse` and
    `mae`. Cold users get the fallback list and cold items are misses; `cold_users` and
    `cold_items` count them. With `exclude_seen`, pairs seen in training are left out of the
    ranking metrics and counted as `repeats`.

    `moment="next"` gives each user one list, for their next visit. `moment="within"` ranks up to
    3,000 `events` that follow their user's last by at most 30 minutes, or a `Blend`'s
    `visit_minutes`. Each is ranked from all that the user did before it, as by
    `recommend_from_history`, and there is no `rmse` or `mae`.
    """
    subject, log = subject_of(model), log_of(test)
    recipes = [model.recipe] if isinstance(model, Reader) else []
    criteria = Criteria(k, exclude_seen, relevant, visit_minutes(moment, recipes))
    if not len(log):
        raise DataError("There are no events to test on. Hold out a larger part of the data.")
    outcome = outcome_on(subject, log, criteria, None)
    if not outcome.tallies:
        warnings.warn(
            f"No test pair is both relevant and new ({outcome.counts['repeats']:,} were seen in "
            "training), so every metric is 0. Check the test part, relevant= and exclude_seen=.",
            stacklevel=2,
        )
    return outcome.figures()


def outcome_on(
    subject: Subject, test: EventLog, criteria: Criteria, threads: int | None
) -> Outcome:
    if criteria.visit_minutes is not None:
        return visit_outcome(subject, test, criteria, threads)
    return held_out_outcome(subject, held_out(subject, test, criteria), criteria.k, threads)


def visit_minutes(moment: str, recipes: Iterable[Recipe]) -> float | None:
    """The longest pause within a visit, from the first recipe that sets one. None for "next"."""
    if _MOMENT.checked("moment", moment) == "next":
        return None
    given = (asdict(recipe).get("visit_minutes") for recipe in recipes)
    return next((minutes for minutes in given if minutes is not None), _VISIT_MINUTES)


def subject_of(model: object) -> Subject:
    if isinstance(model, Baseline):
        return model._subject
    if not isinstance(model, Reader):
        raise SettingsError(
            f"model must be a Model, an OnlineModel or one of pc.baselines; got {model!r:.80}."
        )
    frozen = model if isinstance(model, Model) else model.snapshot()  # type: ignore[attr-defined]
    return ModelSubject(state_of(frozen))
