"""Stochastic gradient steps over one block of ratings."""

from typing import Any, NamedTuple

import numpy as np

from penchant.kernels.arrays import LANES
from penchant.kernels.compiling import helper, kernel
from penchant.kernels.rows import at
from penchant.kernels.simd import dot, load, prefetch, store, zeros

BATCH = 8
_AHEAD = 8  # ratings between a prefetch and its use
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
def _taste(
    user: Any,
    day: Any,
    dev: np.float32,
    P: np.ndarray,
    shared: tuple[np.ndarray, np.ndarray] | None,
    temporal: Temporal | None,
    day_factors: np.ndarray | None,
    piece: tuple[int, ...],
) -> Any:
    """A piece of what `q_i` is multiplied by. `user` and `day` are offsets into their tables."""
    taste = load(P, user, piece)
    if shared is not None:
        taste += load(shared[0], user, piece)
    if temporal is not None:
        taste += dev * load(temporal.drift_factors, user, piece)
    if day_factors is not None:
        taste += load(day_factors, day, piece)
    return taste


@kernel
def descend(
    first: int,
    last: int,
    errors: np.ndarray,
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
    one another and the user's rows are written once. `errors` is scratch for them. `shared` holds
    each user's sum of history and attribute vectors, and gathers its gradient. So that no step
    overshoots, `weight * (1 + drift_reach * dev^2)` is held to `heaviest`, and so is a batch's
    weight. Rows are handled a `piece` at a time. An option that is None is compiled away.
    """
    users, items, targets, weights, visits = ratings
    P, Q, b_u, b_i = core
    K, stride = len(width) * LANES, len(piece) * LANES
    loss, dev = 0.0, _ZERO
    while first < last:
        u = np.uint32(users[np.uint64(first)])
        stop, limit = first, min(first + BATCH, last)
        squares = heft = pull = drift_pull = _ZERO
        while stop < limit and users[np.uint64(stop)] == u:
            prefetch(Q, at(items, stop + _AHEAD) * K, width)
            i, visit = np.uint32(items[np.uint64(stop)]), np.uint32(at(visits, stop))
            error, most = targets[np.uint64(stop)] - b_u[u] - b_i[i], heaviest
            if temporal is not None:
                dev, cell = temporal.drifts[visit], (i, np.uint32(temporal.bins[visit]))
                error -= temporal.bin_biases[cell] + temporal.day_biases[visit]
                error -= dev * temporal.drift_biases[u]
                most /= _ONE + drift_reach * dev * dev
            products = zeros(piece)
            for f in range(0, K, stride):
                taste = _taste(
                    u * K + f, visit * K + f, dev, P, shared, temporal, day_factors, piece
                )
                products += taste * load(Q, i * K + f, piece)
            error -= dot(products, zeros(piece) + 1)
            w = at(weights, stop)
            squares += w * error * error
            heft += min(w, most)
            errors[np.uint64(stop - first)] = min(w, most) * error
            stop += 1
        loss += float(squares)
        share = min(heaviest / heft, _ONE)
        count = share * np.float32(stop - first)

        for f in range(0, K, stride):
            g = drift_g = zeros(piece)
            for r in range(first, stop):
                i, visit = np.uint32(items[np.uint64(r)]), np.uint32(at(visits, r))
                e, q = errors[np.uint64(r - first)], load(Q, i * K + f, piece)
                g += e * q
                if temporal is not None:
                    dev = temporal.drifts[visit]
                    drift_g += (e * dev) * q
                taste = _taste(
                    u * K + f, visit * K + f, dev, P, shared, temporal, day_factors, piece
                )
                _step_piece(Q, i * K + f, steps.item_factors, 1, e, taste, piece)
                if day_factors is not None:
                    _step_piece(day_factors, visit * K + f, steps.day_factors, 1, e, q, piece)
            _step_piece(P, u * K + f, steps.user_factors, count, share, g, piece)
            if shared is not None:
                store(shared[1], u * K + f, load(shared[1], u * K + f, piece) + g)
            if temporal is not None:
                A = temporal.drift_factors
                _step_piece(A, u * K + f, steps.drift_factors, count, share, drift_g, piece)

        for r in range(first, stop):
            i, e = np.uint32(items[np.uint64(r)]), errors[np.uint64(r - first)]
            _step(b_i, i, steps.item_biases, 1, e)
            pull += e
            if temporal is not None:
                visit = np.uint32(at(visits, r))
                cell = (i, np.uint32(temporal.bins[visit]))
                _step(temporal.bin_biases, cell, steps.bin_biases, 1, e)
                _step(temporal.day_biases, visit, steps.day_biases, 1, e)
                drift_pull += e * temporal.drifts[visit]
        _step(b_u, u, steps.user_biases, count, share * pull)
        if temporal is not None:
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
