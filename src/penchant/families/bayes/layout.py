"""Laying out the ratings for the chain: by user and by item, and in cells of time."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from penchant.data.pairs import History, key_counts, offsets_of
from penchant.families.bayes.chain import TimeTerm
from penchant.families.bayes.clock import SLOTS_A_DAY, periods_of, slots_of
from penchant.families.ratings.calendar import Calendar, days_of
from penchant.families.ratings.filing import keys_of, split_keys
from penchant.kernels.problems import collapsed
from penchant.kernels.sampling import Cells


class Layout(NamedTuple):
    """One side's rows that have ratings. The chain numbers them from 0, and leaves out the rest."""

    rated: np.ndarray  # their rows in the model
    cells: Cells
    cell_rows: np.ndarray
    time_terms: list[TimeTerm]
    time_keys: list[np.ndarray]  # for each time term: a row in the model plus 1, and a time

    def shares(self) -> np.ndarray:
        """Each row's share of the ratings' weight."""
        weights = np.broadcast_to(self.cells.weights, self.cells.targets.shape)
        totals = np.add.reduceat(weights, self.cells.offsets[:-1], dtype=np.float64)
        return totals / totals.sum()


def lay_out(
    history: History,
    weights: np.ndarray,
    targets: np.ndarray,
    items: int,
    calendar: Calendar | None,
) -> tuple[Layout, Layout]:
    """The users' layout and the items'. A user's cells are ten minutes, and an item's periods."""
    counts = np.diff(history.offsets), key_counts(history.pairs.items, items)
    rated = [np.flatnonzero(each) for each in counts]
    offsets = [offsets_of(each[each > 0]) for each in counts]
    rows = [
        (np.cumsum(each > 0, dtype=np.int32) - 1)[of_pairs]
        for each, of_pairs in zip(counts, (history.user_rows(), history.pairs.items), strict=True)
    ]
    cells, cell_rows = list(rows), [np.arange(len(each)) for each in rated]
    terms: list[list[TimeTerm]] = [[], []]
    keys: list[list[np.ndarray]] = [[], []]
    if calendar is not None:
        times = history.pairs.times
        assert times is not None
        moments = slots_of(times, calendar), periods_of(days_of(times), calendar)
        for side, lengths in enumerate(((SLOTS_A_DAY, 1), (1,))):
            found, places = np.unique(keys_of(rows[side], moments[side]), return_inverse=True)
            cells[side], (cell_rows[side], when) = places.astype(np.int32), split_keys(found)
            cell_weights = np.bincount(places, weights)
            for length in lengths:
                longer = keys_of(rated[side][cell_rows[side]] + 1, when // length)
                found, places = np.unique(longer, return_inverse=True)
                terms[side].append(TimeTerm(places, cell_weights))
                keys[side].append(found)

    order = csr_array((np.arange(len(targets)), rows[1], offsets[0])).tocsc().data
    weights = collapsed(weights)
    by_item = weights if len(weights) == 1 else weights[order]
    both = (
        Cells(offsets[0], rows[1], weights, targets, *cells),
        Cells(
            offsets[1], rows[0][order], by_item, targets[order], *(c[order] for c in cells[::-1])
        ),
    )
    users, by_items = map(Layout, rated, both, cell_rows, terms, keys)
    return users, by_items
