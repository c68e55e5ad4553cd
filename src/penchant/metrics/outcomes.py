"""How a model or baseline fared on each test case. Every metric is averaged here."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from penchant.metrics.held_out import HeldOut
from penchant.metrics.lists import find_hits, list_metrics
from penchant.metrics.names import LIST_METRICS, RATING_METRICS
from penchant.metrics.percentiles import positions
from penchant.metrics.subjects import Subject


class Tally(NamedTuple):
    """A metric before it is averaged, with an entry for each list, pair or event."""

    users: np.ndarray  # rows of the test part
    items: np.ndarray | None  # rows of the training part, or -1; None where an entry is a list
    amounts: np.ndarray
    weights: np.ndarray
    rooted: bool = False  # the metric is the root of the mean

    def mean(self) -> float:
        return float(self.ratio(np.sum(self.amounts * self.weights), self.weights.sum()))

    def totals(self, groups: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The two arguments of `ratio` for each group, given each entry's group."""
        amounts = np.bincount(groups, self.amounts * self.weights, count)
        return amounts, np.bincount(groups, self.weights, count)

    def ratio(self, amounts: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """NaN where there is nothing to average."""
        means = amounts / np.where(weights > 0, weights, np.nan)
        return np.sqrt(means) if self.rooted else means


@dataclass(frozen=True, eq=False)
class Outcome:
    """All that one test found, kept by case so that it can be resampled and grouped."""

    tallies: dict[str, Tally]  # by metric; only those that have an entry
    found: Tally  # whether each relevant pair was in its list
    listed: np.ndarray  # [item]: the lists that hold it. Items met only in a replay come last.
    counts: dict[str, int]

    def figures(self) -> dict[str, float]:
        """The result of `pc.evaluate`. With nothing to rank, the ranking metrics are 0."""
        zeros = dict.fromkeys([*LIST_METRICS, "coverage", "percentile_rank"], 0.0)
        means = {name: tally.mean() for name, tally in self.tallies.items()}
        return {**zeros, **means, "coverage": float(np.mean(self.listed > 0)), **self.counts}


class Ranked(NamedTuple):
    """Where each relevant pair or event stood. Users and items are as in a `Tally`."""

    users: np.ndarray
    items: np.ndarray
    lists: np.ndarray  # the list that should hold it, numbered from 0
    ranks: np.ndarray  # from 1; 0 for a miss
    values: np.ndarray
    positions: np.ndarray | None = None  # in the full ranking, from 0 to 1


class Rated(NamedTuple):
    """Each predicted rating less the true one."""

    users: np.ndarray
    items: np.ndarray
    errors: np.ndarray


def outcome_of(
    ranked: Ranked, rated: Rated | None, k: int, listed: np.ndarray, counts: dict[str, int]
) -> Outcome:
    users, items, lists, ranks, values, places = ranked
    tallies = {}
    if len(ranks):
        owners = users[np.unique(lists, return_index=True)[1]]
        for name, amounts in list_metrics(lists, ranks, k).items():
            tallies[name] = Tally(owners, None, amounts, np.ones(len(owners)))
    if len(ranks) and places is not None:
        weights = values.clip(min=0).astype(np.float64)  # `relevant` can admit values below 0
        tallies["percentile_rank"] = Tally(users, items, places, weights + (not weights.any()))
    found = Tally(users, items, (ranks > 0).astype(np.float64), np.ones(len(ranks)))
    return Outcome(tallies | _rating_tallies(rated), found, listed, counts)


def held_out_outcome(
    subject: Subject, test: HeldOut, k: int, threads: int | None, *, lists_only: bool = False
) -> Outcome:
    targets, hits = test.targets, find_hits(subject, test.targets, k, threads)
    places = None if lists_only or not len(hits.ranks) else positions(subject, targets, threads)
    ranked = Ranked(
        test.user_rows, targets.items, targets.owners, hits.ranks, targets.values, places
    )
    rated = None if lists_only else _rated(subject, test)
    return outcome_of(ranked, rated, k, hits.listed, test.counts)


def one_metric(subject: Subject, test: HeldOut, name: str, k: int, threads: int | None) -> float:
    """One of the figures of `pc.evaluate`, without the work that only the others need."""
    if name in RATING_METRICS:
        return _rating_tallies(_rated(subject, test))[name].mean()
    outcome = held_out_outcome(subject, test, k, threads, lists_only=name in LIST_METRICS)
    return outcome.figures()[name]


def _rated(subject: Subject, test: HeldOut) -> Rated | None:
    if (pairs := test.ratings) is None:
        return None
    predicted = subject.ratings(pairs.users, pairs.items, pairs.times)
    return Rated(pairs.owners, subject.items.rows(pairs.items), predicted - pairs.values)


def _rating_tallies(rated: Rated | None) -> dict[str, Tally]:
    if rated is None or not len(rated.errors):
        return {}
    users, items, errors = rated
    return {
        "rmse": Tally(users, items, errors**2, np.ones(len(errors)), rooted=True),
        "mae": Tally(users, items, np.abs(errors), np.ones(len(errors))),
    }
