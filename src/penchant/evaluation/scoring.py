"""`pc.evaluate`."""

import warnings
from collections.abc import Iterable
from dataclasses import asdict
from os import PathLike
from typing import Any

from penchant.data.interactions import Interactions, log_of
from penchant.data.log import EventLog
from penchant.data.ranked_lists import read_lists
from penchant.errors import DataError, SettingsError
from penchant.evaluation.baselines.base import Baseline
from penchant.metrics.criteria import Criteria
from penchant.metrics.given_lists import lists_outcome
from penchant.metrics.held_out import held_out
from penchant.metrics.outcomes import Outcome, held_out_outcome
from penchant.metrics.subjects import ModelSubject, Subject
from penchant.metrics.visits import visit_outcome
from penchant.model.frozen import Model, state_of
from penchant.model.reader import Reader
from penchant.model.recipe import Recipe, Spec
from penchant.online.model import OnlineModel
from penchant.tables.typed_tables import in_memory

_MOMENT = Spec(str, "", choices=("next", "within"))
_VISIT_MINUTES = 30


def evaluate(
    model: Model | OnlineModel | Baseline | Any,
    test: Interactions,
    *,
    k: int = 10,
    exclude_seen: bool = True,
    relevant: float | None = None,
    moment: str = "next",
    train: Interactions | None = None,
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

    In place of a model, give the lists that another system has made: a file, a dataframe or a dict
    with the columns `user`, `rank` and `item`. Given `train`, the events before the test, seen
    items and repeats are left out as they are for a model. `cold_users` counts the users with no
    list, who find nothing, and there is no `percentile_rank`.
    """
    log, is_table = log_of(test), not isinstance(model, Reader | Baseline)
    recipes = [model.recipe] if isinstance(model, Reader) else []
    criteria = Criteria(k, exclude_seen, relevant, visit_minutes(moment, recipes))
    if not len(log):
        raise DataError("There are no events to test on. Hold out a larger part of the data.")
    if is_table:
        source = model if isinstance(model, str | PathLike) else in_memory(model)
        if source is None:
            raise SettingsError(
                "model must be a Model, an OnlineModel, one of pc.baselines or a table of lists; "
                f"got {model!r:.80}."
            )
        if moment != "next":
            raise SettingsError('A table has one list for each user, so it needs moment="next".')
        known = None if train is None else log_of(train)
        outcome = lists_outcome(read_lists(source, log.roles), known, log, criteria)
    elif train is None:
        outcome = outcome_on(subject_of(model), log, criteria, None)
    else:
        raise SettingsError("train= goes with a table of lists. For a model, leave it out.")
    if not outcome.tallies:
        warnings.warn(
            f"No test pair is both relevant and new ({outcome.counts['repeats']:,} were seen in "
            "training), so every metric is 0. Check the test part, relevant= and exclude_seen=.",
            stacklevel=2,
        )
    figures = outcome.figures()
    if is_table:
        del figures["percentile_rank"]
    return figures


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


def subject_of(model: Reader | Baseline) -> Subject:
    if isinstance(model, Baseline):
        return model._subject
    frozen = model if isinstance(model, Model) else model.snapshot()  # type: ignore[attr-defined]
    return ModelSubject(state_of(frozen))
