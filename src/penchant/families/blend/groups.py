"""The signals by group, and the weights that they have before anything is learned."""

import math

import numpy as np

from penchant.kernels import signal_layout as at
from penchant.kernels.neighbour_table import SUMS, WITH
from penchant.kernels.signal_layout import SIGNALS, SIGNALS_WITH_CONTENT
from penchant.kernels.trend import TRENDS

NEXT_VISIT, WITHIN_A_VISIT = 0, 1  # the moments
# A weight is a constant plus a slope in log(events). Users with no events have their own.
CONSTANT, SLOPE, COLD = range(3)
CONTEXTS = 3

DISLIKE = -30.0  # the weight of a disliked item, which outweighs any other signals
POPULAR = at.FIRST_COLUMN
TRENDING = POPULAR + 1, POPULAR + 2  # the two that make good rules by themselves
TIMES_BOUGHT = at.FIRST_LANE + at.COUNT
_COLUMNS = np.arange(at.FIRST_COLUMN, at.FIRST_LANE).reshape(2, 1 + TRENDS)
_TOGETHER = at.FIRST_LANE + np.arange(at.TOGETHER).reshape(-1, SUMS)

_CONTEXTS = np.array([[0, 0, 1], *([1, math.log(n), 0] for n in range(1, at.REMEMBERED + 1))])

GROUPS = {
    "popular": _COLUMNS[:, 0],
    "trending": _COLUMNS[:, 1:].ravel(),
    "taste": np.array([at.TASTE, at.BROAD_TASTE]),
    "recent": np.arange(at.RECENT_TASTE, at.DIRECTIONS),
    "together": _TOGETHER.ravel(),
    "repeat": np.arange(at.FIRST_LANE + at.TOGETHER, SIGNALS),
    "content": np.arange(SIGNALS, SIGNALS_WITH_CONTENT),
}
MEANINGS = {
    "popular": "what is popular",
    "trending": "what is trending",
    "taste": "each user's long-run taste",
    "recent": "what is like their recent items",
    "together": "what goes together",
    "repeat": "what they take again",
    "content": "the items' attributes",
}
NEWNESS = at.FIRST_NEW_COLUMN + at.NEWNESS
# These order new items among themselves. `NEWNESS` and the signal after them set their level.
AMONG_NEW = np.array([*range(at.FIRST_NEW_DIRECTION, NEWNESS), at.FIRST_NEW_COLUMN + at.NEW_SIZE])


def groups_in(size: int) -> dict[str, np.ndarray]:
    """The groups of a blend with so many signals. Without a catalogue it lacks the last."""
    return {name: signals for name, signals in GROUPS.items() if signals[0] < size}


def usable(*, timed: bool, ordered: bool, repeats: bool, size: int = SIGNALS) -> np.ndarray:
    """Which signals mean something on this kind of data. `repeats`: own items can be listed."""
    found = np.ones(SIGNALS_WITH_CONTENT, bool)
    if not timed:
        by_time = [at.FIRST_LANE + at.THIS_WEEK, at.FIRST_LANE + at.THIS_SEASON]
        found[[*GROUPS["trending"], *by_time, at.FIRST_OWN + at.DUE]] = False
    if not timed and not ordered:  # every decay then gives the plain mean, and one will do
        found[[*range(at.COSINES, at.DIRECTIONS - 1), at.FIRST_LANE + at.LATELY]] = False
        found[_TOGETHER[:, :WITH]] = False
        for first in (
            at.FIRST_LIKENESS,
            at.FIRST_NEW_DIRECTION + at.COSINES,
            at.FIRST_NEW_LIKENESS,
        ):
            found[first : first + len(at.DECAYS) - 1] = False
    found[GROUPS["repeat"]] &= repeats
    return found[:size]


def built_in(strength: float, size: int = SIGNALS) -> np.ndarray:
    """[context, signal] weights that rank by popularity at strength 0, and by a usual mix at 1."""
    weights = np.zeros(SIGNALS_WITH_CONTENT)
    weights[[at.TASTE, at.DIRECTIONS - 1, at.COSINES + 1]] = 0.3, 1, 2
    weights[_TOGETHER[1:, 1:]] = 0.3
    weights[[POPULAR, *TRENDING]] = -0.5, 0.2, 0.3
    weights[[TIMES_BOUGHT, at.FIRST_LANE + at.THIS_SEASON]] = 0.5
    slowest = len(at.DECAYS) - 1
    weights[at.FIRST_LIKENESS + slowest] = 1
    weights[[at.FIRST_NEW_DIRECTION + at.TASTE, at.FIRST_NEW_LIKENESS + slowest]] = 0.7, 3
    weights *= strength
    weights[POPULAR] += 1
    weights[at.FIRST_OWN + at.DISLIKED] = DISLIKE
    return np.array([weights, np.zeros_like(weights), weights])[:, :size]


def alone(signal: int, size: int = SIGNALS) -> np.ndarray:
    """[context, signal] weights that rank by one signal, and where it is silent by popularity."""
    weights = np.zeros((CONTEXTS, size))
    weights[COLD, POPULAR] = 1 if signal == at.TASTE else 1e-4
    weights[CONSTANT, POPULAR] = 0 if signal == at.TASTE else 1e-4
    weights[[CONSTANT, COLD], signal] = 1
    return weights


def spreads(size: int = SIGNALS) -> np.ndarray:
    """How far each weight is likely to be from its built-in value."""
    found = np.full(SIGNALS_WITH_CONTENT, 0.5)
    found[at.COSINES : at.DIRECTIONS] = found[at.FIRST_OWN :] = 2
    found[at.FIRST_NEW_DIRECTION : at.FIRST_NEW_DIRECTION + at.COSINES] = 0.5
    return found[:size]


def contexts_of(lengths: np.ndarray) -> np.ndarray:
    """[asker, CONTEXTS], from the number of events of each."""
    return _CONTEXTS.take(lengths, axis=0, mode="clip")


def weights_for(contexts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each asker's float32 weights. Summed in a fixed order, whoever else is asking."""
    return (contexts[:, :, None] * weights).sum(axis=1).astype(np.float32)
