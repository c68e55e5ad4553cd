"""Hu et al.'s percentile rank: how far down the full ranking the test pairs lie."""

import numpy as np

from penchant.kernels.arrays import places_in
from penchant.kernels.positions import share_ahead
from penchant.metrics.held_out import Targets
from penchant.metrics.subjects import Subject
from penchant.model.ranking import Seen
from penchant.parallel import Workers, single_threaded_blas, spans

# Unlike a top-k list, a position needs every score. Past this many, a sample of items stands in.
EXACT_SCORES = 2**28
_LEAST_SAMPLE = 4096
_TILE_SCORES = 2**21


def positions(subject: Subject, targets: Targets, threads: int | None = None) -> np.ndarray:
    """Each pair's position from 0 to 1. An item that no list can hold is at the bottom."""
    rivals = _rival_items(subject, len(targets.users))
    is_rival = np.zeros(len(subject.items), bool)
    is_rival[rivals] = True
    ranked = np.flatnonzero((targets.items >= 0) & ~np.isin(targets.items, subject.hidden_rows))
    owners, found = targets.owners[ranked], np.ones(len(targets.items))

    def place(span: tuple[int, int]) -> None:
        pairs = ranked[slice(*owners.searchsorted(span))]
        users, lines = targets.users[slice(*span)], targets.owners[pairs] - span[0]
        items = np.union1d(rivals, targets.items[pairs])
        columns = items.searchsorted(targets.items[pairs])
        table = subject.scores(users, items, targets.exclude_seen)
        own = table[lines, columns]
        table[:, ~is_rival[items]] = np.nan
        if targets.exclude_seen:
            seen_lines, seen = seen_cells(subject.history.seen(subject.users.rows(users)))
            competing = is_rival[seen]
            table[seen_lines[competing], items.searchsorted(seen[competing])] = np.nan
        ahead = np.empty(len(pairs))
        share_ahead(table, lines, columns, own, ahead)
        found[pairs] = ahead

    tile = int(np.clip(_TILE_SCORES // max(len(rivals), 1), 8, 128))
    with Workers(threads) as workers, single_threaded_blas():
        workers.map(place, spans(len(targets.users), tile))
    return found


def position_in(scores: np.ndarray, column: int) -> float:
    """The share of the other scores that a list would put first. NaN does not compete."""
    line, columns, position = np.zeros(1, np.int64), np.array([column], np.int64), np.empty(1)
    share_ahead(scores[None], line, columns, scores[columns], position)
    return float(position[0])


def seen_cells(seen: Seen) -> tuple[np.ndarray, np.ndarray]:
    """For each item that some users have seen, the user's place among them and the item's row."""
    starts, stops, items = seen
    lengths = (stops - starts).clip(min=0)
    return np.repeat(np.arange(len(starts)), lengths), items[places_in(starts, lengths)]


def _rival_items(subject: Subject, users: int) -> np.ndarray:
    """Every item that can be listed, or a sample spread evenly from popular to rare."""
    items = np.setdiff1d(np.arange(len(subject.items), dtype=np.int32), subject.hidden_rows)
    size = max(_LEAST_SAMPLE, EXACT_SCORES // users)
    if len(items) <= size:
        return items
    by_popularity = items[np.argsort(subject.audience[items], kind="stable")]
    return np.sort(by_popularity[(2 * np.arange(size) + 1) * len(items) // (2 * size)])
