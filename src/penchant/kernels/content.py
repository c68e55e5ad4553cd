"""From items' sparse attribute features to the vectors that those suggest."""

from typing import Any, NamedTuple

import numpy as np

from penchant.kernels.compiling import ordered_helper, ordered_kernel

FEW = 20  # observed pairs, from which on an item's vector rests on its events alone


class Features(NamedTuple):
    """Sparse rows. Row r runs from `starts[r]` up to `stops[r]` in `terms` and `values`."""

    starts: np.ndarray  # int64
    stops: np.ndarray
    terms: np.ndarray  # int32
    values: np.ndarray  # float32


class Centres(NamedTuple):
    """An item's centre is `share * (mean + features . table)`, or zero if it has no features."""

    features: Features
    table: np.ndarray  # float32 [term, column], and then the mean as one more row
    shares: np.ndarray  # float32 [item]


def shares_of(pairs: Any) -> Any:
    """How much of what its attributes suggest an item keeps, with so many observed pairs."""
    return np.maximum(1 - pairs / FEW, 0.0) ** 2


@ordered_helper
def share_of(pairs: int) -> float:
    """`shares_of`, for kernels."""
    return max(1 - pairs / FEW, 0.0) ** 2


@ordered_helper
def _add_row(features: Features, row: int, table: np.ndarray, total: np.ndarray) -> None:
    for entry in range(features.starts[row], features.stops[row]):
        value, line = features.values[entry], table[features.terms[entry]]
        for k in range(len(total)):
            total[k] += value * line[k]


@ordered_kernel
def add_products(
    first: int, last: int, features: Features, table: np.ndarray, totals: np.ndarray
) -> None:
    """Add `features . table` to these rows of `totals`."""
    for row in range(first, last):
        _add_row(features, row, table, totals[row])


@ordered_kernel
def find_centre(centres: Centres, item: int, centre: np.ndarray) -> None:
    features, share, mean = centres.features, centres.shares[item], centres.table[-1]
    leans = share > 0 and features.stops[item] > features.starts[item]
    for k in range(len(centre)):
        centre[k] = mean[k] if leans else 0
    if leans:
        _add_row(features, item, centres.table, centre)
        for k in range(len(centre)):
            centre[k] *= share


@ordered_kernel
def find_centres(centres: Centres, items: np.ndarray, found: np.ndarray) -> None:
    for place in range(len(items)):
        find_centre(centres, items[place], found[place])


@ordered_kernel
def take_off_targets(
    centre: np.ndarray, users: np.ndarray, columns: np.ndarray, targets: np.ndarray
) -> None:
    """Leave in each of an item's targets what its centre does not already predict."""
    for pair in range(len(columns)):
        user, total = users[columns[pair]], np.float32(0)
        for k in range(len(centre)):
            total += centre[k] * user[k]
        targets[pair] -= total


@ordered_kernel
def take_off_all_targets(
    centres: Centres,
    users: np.ndarray,
    offsets: np.ndarray,
    columns: np.ndarray,
    targets: np.ndarray,
    centre: np.ndarray,
) -> None:
    """`take_off_targets` for every item's pairs. `centre` is scratch."""
    for item in range(len(offsets) - 1):
        if 0 < centres.shares[item] < 1:
            own = slice(offsets[item], offsets[item + 1])
            find_centre(centres, item, centre)
            take_off_targets(centre, users, columns[own], targets[own])
