"""The items that limits on their scores cannot yet rule out of a list.

A list's floor is a score that `n` items are sure to reach. An item survives while its upper limit
reaches the floor, so few but the list's own are ever scored. Limits are kept as keys: integers in
the order of the list, where of equal scores the lower row wins.
"""

from typing import NamedTuple

import numpy as np

from penchant.kernels.arrays import padded
from penchant.kernels.bytewise import bits_of, float_of
from penchant.kernels.codes import PANEL
from penchant.kernels.compiling import helper, kernel

_INFINITY = np.float32(np.inf)
_LAST_ROW = 2**31 - 1
_LOWEST = -0x7F7FFFFF << 31  # of the keys that can be listed: not minus infinity, and not NaN
_COUNT, _DUE, _FLOOR = range(3)


class Survivors(NamedTuple):
    n: int
    tallies: np.ndarray  # int64 [list, 3]: how many, at how many to thin them next, and the floor
    least: np.ndarray  # float32 [list]: the floor's score
    keys: np.ndarray  # int64 [list, lower or upper, place]; equal once the score is known
    picked: np.ndarray  # int32 [row or place, pick]: those of one list that are being scored
    products: np.ndarray  # float32 [4, pick]: scratch for that


def room_for_survivors(lists: int, n: int, items: int) -> Survivors:
    places = padded(min(6 * n, items) + 3 * PANEL)  # more than `thin` lets gather
    return Survivors(
        n,
        np.empty((lists, 3), np.int64),
        np.empty(lists, np.float32),
        np.empty((lists, 2, places), np.int64),
        np.empty((2, places), np.int32),
        np.empty((4, places), np.float32),
    )


@helper
def _key(score: float, if_nan: float, row: int) -> int:
    bits = np.int64(bits_of(score if score == score else if_nan))
    sign = bits >> 63
    return int(((bits & 0x7FFFFFFF ^ sign) - sign) << 31 | _LAST_ROW - row)


@helper
def _score_of(key: int) -> float:
    size = key >> 31
    return float(float_of(abs(size) | size & 0x80000000))


@helper
def start(survivors: Survivors, line: int) -> None:
    tally = survivors.tallies[line]
    tally[_COUNT], tally[_DUE], tally[_FLOOR] = 0, survivors.n, _LOWEST
    survivors.least[line] = _score_of(tally[_FLOOR])


@helper
def admit(survivors: Survivors, line: int, lower: float, upper: float, row: int) -> None:
    """A limit that is NaN says nothing. Ask `is_due` after each panel, and if so `thin`."""
    count, keys = np.uint64(survivors.tallies[line, _COUNT]), survivors.keys[line]
    keys[0, count] = _key(lower, -_INFINITY, row)
    keys[1, count] = _key(upper, _INFINITY, row)
    survivors.tallies[line, _COUNT] += 1


@helper
def is_due(survivors: Survivors, line: int) -> bool:
    return bool(survivors.tallies[line, _COUNT] >= survivors.tallies[line, _DUE])


@kernel
def thin(survivors: Survivors, line: int) -> bool:
    """Raise the floor, and drop those that it rules out.

    Returns whether too many are left to keep, which must then be scored and thinned again.
    """
    n, tally, keys = survivors.n, survivors.tallies[line], survivors.keys[line]
    lowers, uppers, floor = keys[0, : tally[_COUNT]], keys[1], tally[_FLOOR]
    ceiling, reaching = floor, 0
    for place in range(len(lowers)):
        ceiling = max(ceiling, lowers[place] + 1)
        reaching += lowers[place] >= floor
    # Counting has no branch to guess wrong, so bisection beats a heap or a selection.
    while reaching > n + n // 8 and floor + 1 < ceiling:
        middle, above = (floor + ceiling) >> 1, 0
        for place in range(len(lowers)):
            above += lowers[place] >= middle
        if above >= n:
            floor, reaching = middle, above
        else:
            ceiling = middle
    count, lowest = 0, ceiling
    for place in range(len(lowers)):
        lower, upper = lowers[place], uppers[place]
        lowers[np.uint64(count)], uppers[np.uint64(count)] = lower, upper
        count += upper >= floor
        lowest = min(lowest, lower if lower >= floor else ceiling)
    if reaching >= n:
        floor = lowest
    tally[_COUNT], tally[_DUE], tally[_FLOOR] = count, count + max(n, count // 2), floor
    survivors.least[line] = _score_of(floor)
    return count > 4 * n + PANEL


@kernel
def pick(survivors: Survivors, line: int, turn: int) -> int:
    """Put in `picked` those to score in turn 0 or 1. Returns how many.

    The likeliest go first, since their scores raise the floor and spare some of the others.
    """
    tally, keys, count = survivors.tallies[line], survivors.keys[line], 0
    for place in range(tally[_COUNT]):
        lower, at = keys[0, place], np.uint64(count)
        survivors.picked[0, at], survivors.picked[1, at] = ~lower & _LAST_ROW, place
        count += (lower != keys[1, place]) & ((turn > 0) | (lower >= tally[_FLOOR]))
    return count


@helper
def settle(survivors: Survivors, line: int, count: int) -> None:
    """Take the scores of those picked from `products[0]`."""
    keys = survivors.keys[line]
    for at in range(count):
        score, place = survivors.products[0, at], np.uint32(survivors.picked[1, at])
        key = _key(score, -_INFINITY, np.int64(survivors.picked[0, at]))
        keys[0, place] = keys[1, place] = key


@kernel
def write_list(survivors: Survivors, line: int, scores: np.ndarray, rows: np.ndarray) -> None:
    """Once all are scored: the best first, and row -1 in the places that are left."""
    count, run = survivors.tallies[line, _COUNT], 1
    keys, spare = survivors.keys[line, 0], survivors.keys[line, 1]
    while run < count:  # a merge sort
        for first in range(0, count, 2 * run):
            middle, last = min(first + run, count), min(first + 2 * run, count)
            left, right = first, middle
            for place in range(first, last):
                a = keys[np.uint64(left)] if left < middle else _LOWEST - 1
                b = keys[np.uint64(right)] if right < last else _LOWEST - 1
                spare[np.uint64(place)] = max(a, b)
                left, right = left + (a >= b), right + (a < b)
        keys, spare, run = spare, keys, 2 * run
    for place in range(len(rows)):
        if place < count:
            scores[place], rows[place] = _score_of(keys[place]), ~keys[place] & _LAST_ROW
        else:
            scores[place], rows[place] = -np.inf, -1
