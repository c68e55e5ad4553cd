"""Solving one user's or item's row of `ExplicitSGD` from its ratings, with all other terms held."""

from typing import NamedTuple

import numpy as np

from penchant.kernels.compiling import helper, kernel
from penchant.kernels.incremental import LARGEST
from penchant.kernels.ledger import Gathered, Ledger, PairLists, gather_item, gather_user
from penchant.kernels.ridge import Ridge, add_lines, solve_ridge


class Rows(NamedTuple):
    """The scorer's tables of the same names."""

    user_vectors: np.ndarray
    user_biases: np.ndarray
    warm_users: np.ndarray
    user_tags: np.ndarray
    item_vectors: np.ndarray
    factors: int
    biases: bool


class History(NamedTuple):
    """From `Features`, and the scorer's `feature_rows`."""

    vectors: np.ndarray
    log_keys: np.ndarray
    feature_rows: np.ndarray


class Days(NamedTuple):
    """The terms that change with time. A table that the recipe does not use is empty."""

    day: int  # its length, in the units of times
    first: int
    last: int
    bins: int
    drift_exponent: float
    mean_days: np.ndarray
    drift_biases: np.ndarray
    drift_factors: np.ndarray
    keys: np.ndarray  # of the visits
    biases: np.ndarray
    factors: np.ndarray


class Penalties(NamedTuple):
    """A row's penalty is its caution, and so much more for each rating."""

    factor_caution: float
    factor_rate: float
    bias_caution: float
    bias_rate: float


@helper
def _place_of(ordered: np.ndarray, key: int) -> int:
    """Where the key is, or would go."""
    start, size = 0, len(ordered)
    while size > 1:  # with no branch to mispredict
        half = size >> 1
        start += half * (ordered[np.uint64(start + half)] < key)
        size -= half
    return start + (size == 1 and ordered[start] < key)


@helper
def _add(total: np.ndarray, multiple: float, vector: np.ndarray) -> None:
    for f in range(len(total)):
        total[f] += multiple * vector[f]


@helper
def _add_history(history: History, tag: int, items: np.ndarray, held: np.ndarray) -> bool:
    """Add the `x_j` of the items that a user rated or has logged. Returns whether any is logged."""
    vectors, keys, feature_rows = history
    base = np.int64(tag) << 32
    logged = keys[_place_of(keys, base) : _place_of(keys, base + 2**32)]
    count = len(logged)
    for key in logged:
        _add(held, 1.0, vectors[key - base])
    for item in items:
        place = _place_of(logged, base + feature_rows[item])
        if place == len(logged) or logged[place] != base + feature_rows[item]:
            _add(held, 1.0, vectors[feature_rows[item]])
            count += 1
    scale = 1 / np.sqrt(max(count, 1))
    for f in range(len(held)):
        held[f] *= scale
    return len(logged) > 0


@helper
def _gather_times(
    by_user: PairLists, of_user: bool, row: int, others: np.ndarray, times: np.ndarray
) -> None:
    """In two short loops, so that the waits for memory overlap."""
    for pair in range(len(others)):
        user, item = (row, np.int64(others[pair])) if of_user else (np.int64(others[pair]), row)
        head = by_user.heads[user]
        if of_user and head.length == len(others):
            times[pair] = head.start + pair
        else:
            times[pair] = head.start + _place_of(by_user.keys[head.start :][: head.length], item)
    for pair in range(len(others)):
        times[pair] = by_user.entries[times[pair]].time


@helper
def _find_change(rows: Rows, days: Days, user: int, day: int, change: np.ndarray) -> float:
    """Write how the user's factors differ on this day. Returns how their bias does."""
    offset, nearest = 0.0, min(max(day, days.first), days.last)
    for f in range(len(change)):
        change[f] = 0
    if len(days.mean_days):
        gap = nearest - days.mean_days[user]
        drift = np.copysign(abs(gap) ** days.drift_exponent, gap)
        _add(change, drift, days.drift_factors[user])
        offset += drift * days.drift_biases[user]
    if day == nearest:
        key = (np.int64(rows.user_tags[user]) << 32) + day - days.first
        place = _place_of(days.keys, key)
        if place < len(days.keys) and days.keys[place] == key:
            if len(days.biases):
                offset += days.biases[place]
            if len(days.factors):
                _add(change, 1.0, days.factors[place])
    return offset


@helper
def _bin_of(days: Days, day: int) -> int:
    length = days.last - days.first + 1
    return min(max(day - days.first, 0), length - 1) * days.bins // length


@kernel
def solve_row(
    of_user: bool,
    row: int,
    given: np.ndarray,
    penalties: Penalties,
    ledger: Ledger,
    rows: Rows,
    history: History | None,
    days: Days | None,
    gathered: Gathered,
    ridge: Ridge,
    held: np.ndarray,
) -> None:
    """A row that would come out of range stays as it was.

    The row is the solution plus a user's history, and plus `given`: the sum of a user's attribute
    vectors, or an item's centre. That has a number for each factor and the bias, as has `held`.
    """
    K, lines = rows.factors, ridge.lines
    size, logged = K + rows.biases, False
    n = (
        gather_user(ledger, row, gathered)
        if of_user
        else gather_item(ledger.by_item, row, gathered)
    )
    for f in range(K + 1):
        held[f] = 0
    if history is not None and of_user:
        logged = _add_history(history, rows.user_tags[row], gathered.columns[:n], held[:K])
    _add(held, 1.0, given)
    factor_scale = 1 / np.sqrt(penalties.factor_caution + n * penalties.factor_rate)
    bias_scale = 1 / np.sqrt(penalties.bias_caution + n * penalties.bias_rate)

    if days is not None:
        _gather_times(ledger.by_user, of_user, row, gathered.columns[:n], gathered.order)
    change, line = ridge.solution[:K], 0
    visit: tuple = (-1, 0)  # the last one worked out, as a user's ratings share a few days
    offset, column = 0.0, 0
    for f in range(K):
        change[f] = 0
    for pair in range(n):
        if line == len(lines):
            add_lines(ridge.gram, size, lines, line, pair == line)
            line = 0
        other = np.int64(gathered.columns[pair])
        user, item = (row, other) if of_user else (other, row)
        root, numbers = np.sqrt(np.float64(gathered.weights[pair])), lines[line]
        known, scale = 0.0, root * factor_scale
        if days is not None:
            day = gathered.order[pair] // days.day
            if (user, day) != visit:
                visit, offset = (user, day), _find_change(rows, days, user, day, change)
                column = K + 1 + _bin_of(days, day)
            known = offset + (rows.item_vectors[item, column] if len(days.mean_days) else 0)
        if of_user:
            vector = rows.item_vectors[item]
            known += vector[K]
            for f in range(K):
                known += (held[f] + change[f]) * vector[f]
                numbers[f] = scale * vector[f]
        else:
            vector = rows.user_vectors[user]
            known += rows.user_biases[user] + held[K]
            for f in range(K):
                known += held[f] * (vector[f] + change[f])
                numbers[f] = scale * (vector[f] + change[f])
        numbers[K] = root * bias_scale
        numbers[size] = root * (gathered.targets[pair] - known)
        line += 1
    solve_ridge(ridge, size, n)

    sound = True
    for f in range(size):
        held[f] += ridge.solution[f] * (factor_scale if f < K else bias_scale)
        sound &= abs(held[f]) <= LARGEST
    if of_user:
        rows.warm_users[row] = n > 0 or logged
    if sound:
        vector = rows.user_vectors[row, :K] if of_user else rows.item_vectors[row, :size]
        for f in range(len(vector)):
            vector[f] = held[f]
        if of_user:
            rows.user_biases[row] = held[K]
