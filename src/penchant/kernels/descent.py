"""Stochastic gradient steps over one block of ratings."""

from typing import Any, NamedTuple

import numpy as np

from penchant.kernels.arrays import LANES
from penchant.kernels.compiling import helper, kernel
from penchant.kernels.rows import at
from penchant.kernels.simd import dot, load, prefetch, store, store_four_dots, zeros

BATCH = 8
_AHEAD = 12  # ratings between a prefetch and its use
_ZERO, _ONE = np.float32(0), np.float32(1)


class Ratings(NamedTuple):
    """Columns, block after block. One of length 1 stands for a constant."""

    users: np.ndarray  # int32
    items: np.ndarray  # int32
    targets: np.ndarray
    weights: np.ndarray
    visits: np.ndarray  # int32: a number for each user and day


class Core(NamedTuple):
    user_factors: np.ndarray
    item_factors: np.ndarray
    user_biases: np.ndarray
    item_biases: np.ndarray


class Temporal(NamedTuple):
    drifts: np.ndarray  # for each visit: dev_u(t)
    bins: np.ndarray  # int32, for each visit
    bin_biases: np.ndarray  # [item, bin]
    drift_biases: np.ndarray
    drift_factors: np.ndarray
    day_biases: np.ndarray  # for each visit


class Steps(NamedTuple):
    """Each term's float32 (rate, rate times penalty)."""

    user_factors: Any
    item_factors: Any
    user_biases: Any
    item_biases: Any
    bin_biases: Any
    drift_biases: Any
    drift_factors: Any
    day_biases: Any
    day_factors: Any


@helper
def _kept(step: Any, count: Any) -> np.float32:
    """However strong the penalty, it takes a term to zero and no further."""
    return max(_ONE - np.float32(count) * step[1], _ZERO)


@helper
def _step(table: np.ndarray, index: Any, step: Any, count: Any, gradient: np.float32) -> None:
    table[index] = _kept(step, count) * table[index] + step[0] * gradient


@helper
def _step_piece(
    table: np.ndarray, place: Any, step: Any, count: Any, by: np.float32, along: Any, piece: Any
) -> None:
    store(table, place, _kept(step, count) * load(table, place, piece) + (step[0] * by) * along)


@helper
def _lasting_taste(
    P: np.ndarray, shared: tuple[np.ndarray, np.ndarray] | None, place: Any, piece: tuple[int, ...]
) -> Any:
    """A piece of what `q_i` is multiplied by, without the terms that change with time."""
    taste = load(P, place, piece)
    if shared is not None:
        taste += load(shared[0], place, piece)
    return taste


@helper
def _batch_end(users: np.ndarray, first: int, last: int) -> int:
    user, stop = users[np.uint64(first)], min(first + BATCH, last)
    if users[np.uint64(stop - 1)] != user:
        stop = first + 1
        while users[np.uint64(stop)] == user:
            stop += 1
    return stop


@helper
def _batch_dots(
    dots: np.ndarray, v: Any, Q: np.ndarray, K: int, items: np.ndarray, first: int, stop: int
) -> None:
    """`v . q_i` for a batch. Its last item is repeated to make up a four."""
    for r in range(first, stop, 4):
        places = (
            items[np.uint64(r)] * K,
            items[np.uint64(min(r + 1, stop - 1))] * K,
            items[np.uint64(min(r + 2, stop - 1))] * K,
            items[np.uint64(min(r + 3, stop - 1))] * K,
        )
        store_four_dots(dots, r - first, v, Q, places)


@kernel
def descend(
    first: int,
    last: int,
    scratch: np.ndarray,
    ratings: Ratings,
    core: Core,
    shared: tuple[np.ndarray, np.ndarray] | None,
    temporal: Temporal | None,
    day_factors: np.ndarray | None,
    steps: Steps,
    heaviest: np.float32,
    drift_reach: np.float32,
    width: tuple[int, ...],
    piece: tuple[int, ...],
) -> float:
    """One step for each rating. Returns the weighted squared errors, as they were met.

    Up to `BATCH` ratings of a user are scored before any takes its step, so they do not wait for
    one another and the user's rows are written once. `scratch` holds two such batches. `shared`
    holds each user's sum of history and attribute vectors, and gathers its gradient. So that no
    step overshoots, `weight * (1 + drift_reach * dev^2)` is held to `heaviest`, and so is a batch's
    weight. Rows take their steps a `piece` at a time. An option that is None is compiled away.
    """
    users, items, targets, weights, visits = ratings
    P, Q, b_u, b_i = core
    K, stride = len(width) * LANES, len(piece) * LANES
    errors, drift_dots = scratch, scratch[BATCH:]
    loss, dev = 0.0, _ZERO
    while first < last:
        u, stop = np.uint32(users[np.uint64(first)]), _batch_end(users, first, last)
        prefetch(P, at(users, stop + _AHEAD) * K, width)
        _batch_dots(errors, _lasting_taste(P, shared, u * K, width), Q, K, items, first, stop)
        if temporal is not None:
            drift = load(temporal.drift_factors, u * K, width)
            _batch_dots(drift_dots, drift, Q, K, items, first, stop)

        squares = heft = pull = drift_pull = _ZERO
        bias = b_u[u]
        for r in range(first, stop):
            i, visit = np.uint32(items[np.uint64(r)]), np.uint32(at(visits, r))
            place, most = np.uint64(r - first), heaviest
            error = targets[np.uint64(r)] - bias - b_i[i] - errors[place]
            if temporal is not None:
                dev, cell = temporal.drifts[visit], (i, np.uint32(temporal.bins[visit]))
                error -= temporal.bin_biases[cell] + temporal.day_biases[visit]
                error -= dev * (temporal.drift_biases[u] + drift_dots[place])
                most /= _ONE + drift_reach * dev * dev
            if day_factors is not None:
                error -= dot(load(day_factors, visit * K, width), load(Q, i * K, width))
            w = at(weights, r)
            squares += w * error * error
            heft += min(w, most)
            errors[place] = e = min(w, most) * error
            pull += e
            _step(b_i, i, steps.item_biases, 1, e)  # no other rating of the batch has this item
        loss += float(squares)
        share = min(heaviest / heft, _ONE)
        count = share * np.float32(stop - first)

        for f in range(0, K, stride):
            g = drift_g = zeros(piece)
            lasting = _lasting_taste(P, shared, u * K + f, piece)
            for r in range(first, stop):
                prefetch(Q, at(items, r + _AHEAD) * K + f, piece)
                i, visit = np.uint32(items[np.uint64(r)]), np.uint32(at(visits, r))
                e, q, taste = errors[np.uint64(r - first)], load(Q, i * K + f, piece), lasting
                g += e * q
                if temporal is not None:
                    dev = temporal.drifts[visit]
                    drift_g += (e * dev) * q
                    taste += dev * load(temporal.drift_factors, u * K + f, piece)
                if day_factors is not None:
                    taste += load(day_factors, visit * K + f, piece)
                _step_piece(Q, i * K + f, steps.item_factors, 1, e, taste, piece)
                if day_factors is not None:
                    _step_piece(day_factors, visit * K + f, steps.day_factors, 1, e, q, piece)
            _step_piece(P, u * K + f, steps.user_factors, count, share, g, piece)
            if shared is not None:
                store(shared[1], u * K + f, load(shared[1], u * K + f, piece) + g)
            if temporal is not None:
                A = temporal.drift_factors
                _step_piece(A, u * K + f, steps.drift_factors, count, share, drift_g, piece)

        _step(b_u, u, steps.user_biases, count, share * pull)
        if temporal is not None:
            for r in range(first, stop):
                e, visit = errors[np.uint64(r - first)], np.uint32(at(visits, r))
                cell = (np.uint32(items[np.uint64(r)]), np.uint32(temporal.bins[visit]))
                _step(temporal.bin_biases, cell, steps.bin_biases, 1, e)
                _step(temporal.day_biases, visit, steps.day_biases, 1, e)
                drift_pull += e * temporal.drifts[visit]
            _step(temporal.drift_biases, u, steps.drift_biases, count, share * drift_pull)
        first = stop
    return loss


@kernel
def counted_squares(table: np.ndarray, counts: np.ndarray) -> float:
    """The sum over rows of `count * |row|^2`."""
    total = 0.0
    for row in range(len(table)):
        square = np.float32(0)
        for f in range(table.shape[1]):
            square += table[row, f] * table[row, f]
        total += counts[row] * square
    return total


@kernel
def deal_into_blocks(
    start: int,
    stop: int,
    offsets: np.ndarray,
    item_groups: np.ndarray,
    by_user: Ratings,
    dealt: Ratings,
    cursors: np.ndarray,
) -> None:
    """Sort the ratings of some users by their items' groups, within the places that they fill.

    `cursors` comes in as zeros, one for each group, and ends as where each group's block stops.
    """
    for pair in range(offsets[start], offsets[stop]):
        cursors[item_groups[np.uint32(by_user.items[np.uint64(pair)])]] += 1
    place = offsets[start]
    for group in range(len(cursors)):
        cursors[group], place = place, place + cursors[group]
    for user in range(start, stop):
        for pair in range(np.uint64(offsets[user]), np.uint64(offsets[user + 1])):
            item = by_user.items[pair]
            group = item_groups[np.uint32(item)]
            r = np.uint64(cursors[group])
            cursors[group] += 1
            dealt.users[r], dealt.items[r], dealt.targets[r] = user, item, by_user.targets[pair]
            if len(dealt.weights) > 1:
                dealt.weights[r] = by_user.weights[pair]
            if len(dealt.visits) > 1:
                dealt.visits[r] = by_user.visits[pair]
