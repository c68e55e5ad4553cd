"""He et al.'s incremental update: after each event, sweep its user's row and then its item's."""

from typing import NamedTuple

import numpy as np

from penchant.kernels.arrays import LANES
from penchant.kernels.compiling import helper, kernel, ordered_kernel
from penchant.kernels.content import FEW, Centres, find_centre, share_of, take_off_targets
from penchant.kernels.coordinate import sweep_row
from penchant.kernels.doubles import SIDE, swap_products
from penchant.kernels.events import Rule
from penchant.kernels.ledger import (
    LARGE_ITEM,
    LARGE_USER,
    Events,
    Gathered,
    Ledger,
    PairLists,
    gather_item,
    gather_user,
    is_due,
    record_event,
)
from penchant.kernels.ranking import Panels, place_vector
from penchant.kernels.rows import AHEAD, at, mix_grams, mix_missing
from penchant.kernels.simd import VECTOR, prefetch
from penchant.kernels.starting import start_row
from penchant.kernels.steepest import step_row

# Far beyond a useful factor, and small enough to take back out of a float64 Gram matrix.
LARGEST = 1e6


class LiveSide(NamedTuple):
    X: np.ndarray
    G: np.ndarray  # float64: the sum of m x x' over this side's rows; Z of them, one below another
    missing: np.ndarray  # float32, flat: Z numbers m for each row, or a constant
    mixed: np.ndarray  # float32 scratch, with a place for each row where Z is above 1
    hashes: np.ndarray
    number: int  # USERS or ITEMS
    fixed: int


class SweepSettings(NamedTuple):
    factors: int
    deviation: float
    seed: int
    regularization: float
    exponent: float
    sweeps: int
    has_gram: bool  # the rating recipes have no missing cells, and leave G at zero
    steepest: bool = False  # take RCD's gradient step, before any sweeps


class Scratch(NamedTuple):
    gathered: Gathered
    sweep: np.ndarray
    old: np.ndarray  # float32: a row as it was
    downhill: np.ndarray  # float32, as long as a row
    G: np.ndarray  # float64: a row's own, where Z is above 1
    centre: np.ndarray  # float32, as long as a row


@helper
def is_sound(x: np.ndarray) -> bool:
    """False for NaN too."""
    sound = True
    for f in range(len(x)):
        sound &= abs(x[f]) <= LARGEST
    return sound


@helper
def is_blank(x: np.ndarray, factors: int) -> bool:
    f = 0
    while f < factors and x[f] == 0:
        f += 1
    return f == factors


@helper
def copy_row(source: np.ndarray, target: np.ndarray) -> None:
    for f in range(len(source)):
        target[f] = source[f]


@ordered_kernel
def correct_gram(G: np.ndarray, m: float, x: np.ndarray, old: np.ndarray) -> None:
    for f in range(0, len(x), SIDE):
        for g in range(0, len(x), SIDE):
            swap_products(G, f, g, m, x, old)


@kernel
def correct_grams(side: LiveSide, row: int, x: np.ndarray, old: np.ndarray) -> None:
    """Follow a row's change from `old` to `x` in each of its side's Gram matrices."""
    K = len(x)
    Z = len(side.G) // K
    for z in range(Z):
        m = np.float64(at(side.missing, row * Z + z))
        if m > 0:
            correct_gram(side.G[z * K : (z + 1) * K], m, x, old)


@kernel
def _wake(side: LiveSide, row: int, settings: SweepSettings, old: np.ndarray) -> None:
    """Two rows that are both zero could never move, so a blank row takes its starting values."""
    x = side.X[row]
    if is_blank(x, settings.factors):
        copy_row(x, old)
        seed, id_hash = settings.seed, side.hashes[row]
        start_row(x, settings.factors, settings.deviation, seed, side.number, id_hash)
        if settings.has_gram:
            correct_grams(side, row, x, old)


@kernel
def _refresh(
    own: LiveSide, other: LiveSide, row: int, n: int, settings: SweepSettings, scratch: Scratch
) -> None:
    """Sweep a row over the `n` pairs that were gathered for it."""
    x, s, pairs = own.X[row], at(own.missing, row), scratch.gathered
    penalty = np.float32(settings.regularization * max(n, 1) ** settings.exponent)
    G, missing, Z = other.G, other.missing, len(other.G) // len(x)
    if Z > 1:
        s, G, missing, numbers = np.float32(1), scratch.G, other.mixed, own.missing[row * Z :][:Z]
        mix_grams(numbers, other.G, G)
        mix_missing(numbers, other.missing, pairs.columns[:n], missing)
    copy_row(x, scratch.old)
    if settings.steepest:
        columns, weights, targets = pairs.columns[:n], pairs.weights, pairs.targets
        step_row(x, other.X, G, columns, weights, targets, s, missing, penalty, scratch.downhill)
    for _ in range(settings.sweeps):
        sweep_row(
            x,
            other.X,
            G,
            n,
            pairs.columns[:n],
            pairs.weights,
            pairs.targets,
            s,
            missing,
            penalty,
            own.fixed,
            scratch.sweep,
        )
    if not is_sound(x):
        copy_row(scratch.old, x)
    elif settings.has_gram:
        correct_grams(own, row, x, scratch.old)


@kernel
def _weigh(side: LiveSide, row: int, sign: int, settings: SweepSettings, spare: np.ndarray) -> None:
    """Put a row into its side's Gram matrix (1), or take it out (-1)."""
    if settings.has_gram:
        for f in range(len(spare)):
            spare[f] = 0
        new, old = (side.X[row], spare) if sign > 0 else (spare, side.X[row])
        correct_grams(side, row, new, old)


@kernel
def _refresh_about_centre(
    items: LiveSide,
    users: LiveSide,
    item: int,
    n: int,
    centres: Centres,
    settings: SweepSettings,
    scratch: Scratch,
) -> None:
    """`_refresh` what an item adds to its centre. With no pair, it is in no Gram matrix."""
    x, centre, pairs = items.X[item], scratch.centre, scratch.gathered
    if centres.shares[item] < 1:
        _weigh(items, item, -1, settings, scratch.old)
    centres.shares[item] = share_of(n)
    find_centre(centres, item, centre)
    if n == 0:
        for f in range(len(x)):
            x[f] = centre[f] + (f == items.fixed)
        return
    take_off_targets(centre, users.X, pairs.columns[:n], pairs.targets)
    for f in range(len(x)):
        x[f] -= centre[f]
    _weigh(items, item, 1, settings, scratch.old)
    _refresh(items, users, item, n, settings, scratch)
    _weigh(items, item, -1, settings, scratch.old)
    for f in range(len(x)):
        x[f] += centre[f]
    _weigh(items, item, 1, settings, scratch.old)


@kernel
def refresh_items(
    ledger: Ledger,
    users: LiveSide,
    items: LiveSide,
    rows: np.ndarray,
    centres: Centres | None,
    settings: SweepSettings,
    scratch: Scratch,
) -> None:
    """Those of `rows` that are due."""
    for item in rows:
        if is_due(ledger.by_item.heads[item], LARGE_ITEM):
            n = gather_item(ledger.by_item, item, scratch.gathered)
            if centres is not None:
                if n < FEW:
                    _refresh_about_centre(items, users, item, n, centres, settings, scratch)
                    continue
                centres.shares[item] = 0
            _refresh(items, users, item, n, settings, scratch)


@helper
def _fetch_ahead(lists: PairLists, row: int, Y: np.ndarray) -> None:
    """Start loading the vectors of a row's first pairs. A sweep looks ahead only for the rest."""
    head, K = lists.heads[row], Y.shape[1]
    for place in range(head.start, head.start + min(head.length, AHEAD)):
        for f in range(0, K, LANES):
            prefetch(Y, lists.keys[place] * K + f, VECTOR)


@kernel
def learn_events(
    ledger: Ledger,
    rule: Rule,
    boost: float,
    events: Events,
    users: LiveSide,
    items: LiveSide,
    warm: np.ndarray,
    centres: Centres | None,
    settings: SweepSettings,
    scratch: Scratch,
) -> None:
    """Every list that the events touch must have room for them."""
    for index in range(len(events.users)):
        if not record_event(ledger, rule, boost, events, index):
            continue
        user, item = events.users[index], events.items[index]
        head = ledger.by_user.heads[user]
        _fetch_ahead(ledger.by_user, user, items.X)
        _fetch_ahead(ledger.by_item, item, users.X)
        warm[user] = head.endorsed > 0
        if centres is not None and centres.shares[item] == 1:
            centres.shares[item] = share_of(1)
            _weigh(items, item, 1, settings, scratch.old)
        _wake(users, user, settings, scratch.old)
        _wake(items, item, settings, scratch.old)
        if is_due(head, LARGE_USER):
            n = gather_user(ledger, user, scratch.gathered)
            _refresh(users, items, user, n, settings, scratch)
        refresh_items(
            ledger, users, items, events.items[index : index + 1], centres, settings, scratch
        )


@kernel
def replace_vectors(panels: Panels, slots: np.ndarray, table: np.ndarray, rows: np.ndarray) -> None:
    for row in rows:
        place_vector(panels, slots[row], row, table[row])
