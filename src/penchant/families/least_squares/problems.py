"""Laying out both sides' row problems from the pairs."""

from itertools import pairwise

import numpy as np

from penchant.data.ids import key_of
from penchant.data.pairs import scatter_by_key, sorting_threads
from penchant.errors import DataError
from penchant.families.least_squares.recipes import EALS, LeastSquares
from penchant.families.least_squares.row_layout import RowLayout
from penchant.families.least_squares.weights import missing_weights, row_penalties
from penchant.kernels.grouping import transpose_pairs
from penchant.kernels.problems import ITEMS, USERS, RowProblems, collapsed, constant
from penchant.model.weighting import Calibration, rule_of, terms_of
from penchant.parallel import Workers
from penchant.training.training_set import TrainingSet

Sparse = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""Offsets, columns, weights and targets, as in `RowProblems`."""


def both_sides(
    data: TrainingSet, recipe: LeastSquares, calibration: Calibration, workers: Workers
) -> tuple[RowProblems, RowProblems]:
    """Lay out the users' row problems and the items'."""
    by_user = _observed_by_user(data, recipe, calibration, workers)
    by_item = _transposed(by_user, len(data.items), workers)
    frequencies = np.diff(by_item[0])
    if isinstance(recipe, EALS) and data.item_table.exposure:
        frequencies = _exposures(data)
    # With an exponent of 0, a catalogue's unsold items would each take a share too.
    sharing = frequencies > 0 if data.item_table.catalogue else True
    missing = missing_weights(recipe, frequencies, sharing)
    one, layout = constant(1), RowLayout.of(recipe)
    user_penalties, item_penalties = (
        row_penalties(recipe, np.diff(offsets)) for offsets, *_ in (by_user, by_item)
    )
    if len(missing) == 1:
        # Kept out of the Gram matrix, so that even a weight of 0 leaves one to rotate by.
        users = RowProblems(*by_user, missing, one, user_penalties, layout.fixed(USERS))
    else:
        users = RowProblems(*by_user, one, missing, user_penalties, layout.fixed(USERS))
    return users, RowProblems(*by_item, missing, one, item_penalties, layout.fixed(ITEMS))


def user_problems(
    data: TrainingSet, recipe: LeastSquares, calibration: Calibration, workers: Workers
) -> RowProblems:
    """The users' problems alone, where every missing cell weighs 1."""
    by_user = _observed_by_user(data, recipe, calibration, workers)
    penalties = row_penalties(recipe, np.diff(by_user[0]))
    return RowProblems(*by_user, constant(1), constant(1), penalties, -1)


def _observed_by_user(
    data: TrainingSet, recipe: LeastSquares, calibration: Calibration, workers: Workers
) -> Sparse:
    offsets, columns = data.history.offsets, data.history.pairs.items
    weights, targets = terms_of(data.history.pairs, rule_of(recipe, calibration), workers)
    if not weights.all():
        kept = weights > 0
        offsets = offsets - np.flatnonzero(~kept).searchsorted(offsets)
        columns, weights, targets = columns[kept], weights[kept], targets[kept]
    return offsets, columns, collapsed(weights), collapsed(targets)


def _transposed(sparse: Sparse, size: int, workers: Workers) -> Sparse:
    offsets, columns, *numbers = sparse
    moved = [np.empty_like(columns), *(np.empty_like(a) if len(a) > 1 else a for a in numbers)]
    threads = sorting_threads(len(columns), size, workers)
    cuts = [*offsets.searchsorted(np.arange(threads) * len(columns) // threads), len(offsets) - 1]
    rows = list(pairwise(map(int, cuts)))
    new_offsets = scatter_by_key(
        columns,
        size,
        [(int(offsets[start]), int(offsets[stop])) for start, stop in rows],
        lambda share, cursors: transpose_pairs(*rows[share], *sparse, cursors, *moved),
        workers,
    )
    return new_offsets, moved[0], moved[1], moved[2]


def _exposures(data: TrainingSet) -> np.ndarray:
    known, liked = data.item_table.exposure, data.item_table.audience[:, 0].tolist()
    keys = map(key_of, data.items.values.tolist())
    try:  # an item that only the catalogue has needs none
        return np.array(
            [known[key] if n else known.get(key, 0.0) for key, n in zip(keys, liked, strict=True)]
        )
    except KeyError as error:
        raise DataError(
            f"The item {error.args[0]!r} has no exposure. Give every item one, or none."
        ) from None
