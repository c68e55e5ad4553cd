"""The metrics by name: all of them for `evaluate`, or one to choose a model by."""

import numpy as np

from penchant.errors import SettingsError
from penchant.metrics.held_out import HeldOut, HeldOutRatings
from penchant.metrics.lists import LIST_METRICS, averaged, find_hits, list_metrics
from penchant.metrics.percentiles import percentile_rank
from penchant.metrics.subjects import Subject

RATING_METRICS = ("rmse", "mae")
LOWER_IS_BETTER = (*RATING_METRICS, "percentile_rank")


def checked_metric(name: object, *, ratings: bool) -> str:
    """The name of a metric to choose by. `ratings` says whether any model predicts them."""
    known = (*LIST_METRICS, "percentile_rank", *RATING_METRICS)
    if not isinstance(name, str) or name not in known:
        hint = " The length of the list goes in k (-k)." if "@" in str(name) else ""
        raise SettingsError(f"metric must be one of {', '.join(known)}; got {name!r:.80}.{hint}")
    if name in RATING_METRICS and not ratings:
        raise SettingsError(
            f"{name} needs a model that predicts ratings. Choose one, or a metric such as ndcg."
        )
    return name


def rating_errors(subject: Subject, ratings: HeldOutRatings) -> np.ndarray:
    return subject.ratings(ratings.users, ratings.items, ratings.times) - ratings.values


def rating_metrics(errors: np.ndarray) -> dict[str, float]:
    return {"rmse": float(np.sqrt(np.mean(errors**2))), "mae": float(np.mean(np.abs(errors)))}


def top_metrics(subject: Subject, test: HeldOut, k: int, threads: int | None) -> dict[str, float]:
    hits = find_hits(subject, test.targets, k, threads)
    found = averaged(list_metrics(test.targets.owners, hits.ranks, k))
    return {**found, "coverage": float(np.mean(hits.listed > 0))}


def all_metrics(subject: Subject, test: HeldOut, k: int, threads: int | None) -> dict[str, float]:
    found = top_metrics(subject, test, k, threads)
    found["percentile_rank"] = percentile_rank(subject, test.targets, threads)
    if test.ratings is not None:
        found |= rating_metrics(rating_errors(subject, test.ratings))
    return {**found, **test.counts}


def one_metric(subject: Subject, test: HeldOut, name: str, k: int, threads: int | None) -> float:
    """Works out no more than this metric needs."""
    if name in RATING_METRICS:
        assert test.ratings is not None
        return rating_metrics(rating_errors(subject, test.ratings))[name]
    if name == "percentile_rank":
        return percentile_rank(subject, test.targets, threads)
    return top_metrics(subject, test, k, threads)[name]
