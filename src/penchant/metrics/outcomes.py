"""How a model or baseline fared on each test pair, so that results can be resampled and grouped."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from penchant.data.log import EventLog
from penchant.metrics.held_out import held_out
from penchant.metrics.lists import find_hits, list_metrics
from penchant.metrics.percentiles import position_weights, positions
from penchant.metrics.subjects import Subject
from penchant.metrics.summary import rating_errors


@dataclass(frozen=True)
class Aim:
    """What counts as a hit."""

    k: int = 10
    exclude_seen: bool = True
    relevant: float | None = None


class Tally(NamedTuple):
    """A metric before it is averaged, with an entry for each list, pair or event."""

    users: np.ndarray  # rows of the test part
    items: np.ndarray | None  # rows of the training part, or -1; None where an entry is a list
    amounts: np.ndarray
    weights: np.ndarray
    rooted: bool = False  # the metric is the root of the mean

    def mean(self) -> float:
        return float(self.ratio(self.amounts @ self.weights, self.weights.sum()))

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
    tallies: dict[str, Tally]  # by metric; only those that have an entry
    found: Tally  # whether each relevant pair was in its list
    listed: np.ndarray  # [item]: the lists that hold it. Items met only in a replay come last.
    counts: dict[str, int]


def ranking_tallies(
    users: np.ndarray, items: np.ndarray, lists: np.ndarray, ranks: np.ndarray, k: int
) -> tuple[dict[str, Tally], Tally]:
    """From each relevant pair's user, item, list and rank: the lists' metrics, and `found`."""
    found = Tally(users, items, (ranks > 0).astype(np.float64), np.ones(len(ranks)))
    if not len(ranks):
        return {}, found
    owners = users[np.unique(lists, return_index=True)[1]]
    by_list, ones = list_metrics(lists, ranks, k), np.ones(len(owners))
    return {name: Tally(owners, None, each, ones) for name, each in by_list.items()}, found


def rating_tallies(users: np.ndarray, items: np.ndarray, errors: np.ndarray) -> dict[str, Tally]:
    ones = np.ones(len(errors))
    return {
        "rmse": Tally(users, items, errors**2, ones, rooted=True),
        "mae": Tally(users, items, np.abs(errors), ones),
    }


def held_out_outcome(subject: Subject, test: EventLog, aim: Aim, threads: int | None) -> Outcome:
    """Its means are the figures of `pc.evaluate`."""
    pairs = held_out(subject, test, exclude_seen=aim.exclude_seen, relevant=aim.relevant)
    targets, ratings = pairs.targets, pairs.ratings
    hits = find_hits(subject, targets, aim.k, threads)
    users = test.users.rows(targets.users)[targets.owners]
    tallies, found = ranking_tallies(users, targets.items, targets.owners, hits.ranks, aim.k)
    if tallies:
        places, weights = positions(subject, targets, threads), position_weights(targets)
        tallies["percentile_rank"] = Tally(users, targets.items, places, weights)
    if ratings is not None:
        rows = test.users.rows(ratings.users), subject.items.rows(ratings.items)
        tallies |= rating_tallies(*rows, rating_errors(subject, ratings))
    return Outcome(tallies, found, hits.listed, pairs.counts)
