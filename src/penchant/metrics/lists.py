"""The metrics of top-k lists."""

from typing import NamedTuple

import numpy as np

from penchant.metrics.held_out import Targets
from penchant.metrics.subjects import Subject


class Hits(NamedTuple):
    ranks: np.ndarray  # [pair]: the place in its user's list, from 1; 0 for a miss
    listed: np.ndarray  # [item]: the number of lists that hold it


def find_hits(subject: Subject, targets: Targets, k: int, threads: int | None = None) -> Hits:
    size = len(subject.items) + 1  # row -1 gets a key of its own
    keys = targets.owners * size + targets.items + 1
    ranks, listed, first = np.zeros(len(keys), np.int64), np.zeros(size - 1, np.int64), 0
    for rows in subject.lists(targets.users, k, targets.exclude_seen, threads) if len(keys) else ():
        lines, places = np.nonzero(rows >= 0)
        items = rows[lines, places]
        offered = (first + lines) * size + items + 1
        pairs = keys.searchsorted(offered).clip(max=len(keys) - 1)
        hit = keys[pairs] == offered
        ranks[pairs[hit]] = places[hit] + 1
        np.add.at(listed, items, 1)
        first += len(rows)
    return Hits(ranks, listed)


def list_metrics(owners: np.ndarray, ranks: np.ndarray, k: int) -> dict[str, np.ndarray]:
    """Each list's metrics, from the list that each relevant pair belongs to and its rank there.

    Lists are numbered from 0, and each has at least one pair. Rank 0 is a miss.
    """
    relevant = np.bincount(owners)
    found = np.flatnonzero((ranks > 0) & (ranks <= k))
    found = found[np.lexsort((ranks[found], owners[found]))]
    owners, ranks = owners[found], ranks[found]

    def total(amounts: np.ndarray | None) -> np.ndarray:
        return np.bincount(owners, amounts, len(relevant)).astype(np.float64)

    hits = total(None)
    hits_so_far = np.arange(1, len(owners) + 1) - owners.searchsorted(owners)
    longest = min(k, int(relevant.max(initial=0)))
    possible = relevant.clip(max=longest)
    best_gains = np.cumsum(1 / np.log2(np.arange(longest) + 2))
    return {
        "hit_rate": np.sign(hits),
        "precision": hits / float(k),
        "recall": hits / relevant,
        "ndcg": total(1 / np.log2(ranks + 1)) / best_gains[possible - 1],
        "map": total(hits_so_far / ranks) / possible,
        "mrr": total((hits_so_far == 1) / ranks),
    }
