"""He et al.'s incremental update: after each event, sweep its user's row and then its item's."""

from typing import NamedTuple

import numpy as np

from penchant.kernels.compiling import helper, kernel, ordered_kernel
from penchant.kernels.coordinate import sweep_row
from penchant.kernels.events import Rule
from penchant.kernels.ledger import (
    LARGE_ITEM,
    LARGE_USER,
    Events,
    Gathered,
    Ledger,
    gather_item,
    gather_user,
    is_due,
    record_event,
)
from penchant.kernels.ranking import Panels, place_vector
from penchant.kernels.rows import at
from penchant.kernels.starting import start_row

# Far beyond a useful factor, and small enough to take back out of a float64 Gram matrix.
LARGEST = 1e6


class LiveSide(NamedTuple):
    X: np.ndarray
    G: np.ndarray  # float64: the sum of m x x' over this side's rows
    missing: np.ndarray  # float32 m for each row, or a constant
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


class Scratch(NamedTuple):
    gathered: Gathered
    sweep: np.ndarray
    old: np.ndarray  # float32: a row as it was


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
    """Products of float32 are exact in float64, so `G` stays symmetric to the last bit."""
    for f in range(len(x)):
        new_f, old_f, line = np.float64(x[f]), np.float64(old[f]), G[f]
        for k in range(len(x)):
            line[k] += m * (new_f * x[k] - old_f * old[k])


@kernel
def _wake(side: LiveSide, row: int, settings: SweepSettings, old: np.ndarray) -> None:
    """Two rows that are both zero could never move, so a blank row takes its starting values."""
    x = side.X[row]
    if is_blank(x, settings.factors):
        copy_row(x, old)
        seed, id_hash = settings.seed, side.hashes[row]
        start_row(x, settings.factors, settings.deviation, seed, side.number, id_hash)
        if settings.has_gram:
            correct_gram(side.G, np.float64(at(side.missing, row)), x, old)


@kernel
def _refresh(
    own: LiveSide, other: LiveSide, row: int, n: int, settings: SweepSettings, scratch: Scratch
) -> None:
    """Sweep a row over the `n` pairs that were gathered for it."""
    x, s, pairs = own.X[row], at(own.missing, row), scratch.gathered
    penalty = np.float32(settings.regularization * max(n, 1) ** settings.exponent)
    copy_row(x, scratch.old)
    for _ in range(settings.sweeps):
        sweep_row(
            x,
            other.X,
            other.G,
            n,
            pairs.columns[:n],
            pairs.weights,
            pairs.targets,
            s,
            other.missing,
            penalty,
            own.fixed,
            scratch.sweep,
        )
    if not is_sound(x):
        copy_row(scratch.old, x)
    elif settings.has_gram:
        correct_gram(own.G, np.float64(s), x, scratch.old)


@kernel
def refresh_items(
    ledger: Ledger,
    users: LiveSide,
    items: LiveSide,
    rows: np.ndarray,
    settings: SweepSettings,
    scratch: Scratch,
) -> None:
    """Those of `rows` that are due."""
    for item in rows:
        if is_due(ledger.by_item.heads[item], LARGE_ITEM):
            n = gather_item(ledger.by_item, item, scratch.gathered)
            _refresh(items, users, item, n, settings, scratch)


@kernel
def learn_events(
    ledger: Ledger,
    rule: Rule,
    boost: float,
    events: Events,
    users: LiveSide,
    items: LiveSide,
    warm: np.ndarray,
    settings: SweepSettings,
    scratch: Scratch,
) -> None:
    """Every list that the events touch must have room for them."""
    for index in range(len(events.users)):
        if not record_event(ledger, rule, boost, events, index):
            continue
        user, item = events.users[index], events.items[index]
        head = ledger.by_user.heads[user]
        warm[user] = head.endorsed > 0
        _wake(users, user, settings, scratch.old)
        _wake(items, item, settings, scratch.old)
        if is_due(head, LARGE_USER):
            n = gather_user(ledger.by_user, user, scratch.gathered)
            _refresh(users, items, user, n, settings, scratch)
        refresh_items(ledger, users, items, events.items[index : index + 1], settings, scratch)


@kernel
def replace_vectors(panels: Panels, slots: np.ndarray, table: np.ndarray, rows: np.ndarray) -> None:
    for row in rows:
        place_vector(panels, slots[row], row, table[row])
