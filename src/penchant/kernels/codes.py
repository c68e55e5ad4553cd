"""Vectors as 8-bit codes, whose products set limits on the vectors' own products.

A vector is its `scale` times its codes, each of which is off by at most a half. So for codes `a`
and `b`, the vectors' product is within `margin(a) + margin(b)` of `a . b`, times both scales, where
`margin(a) = sum(|a| + 1/2) / 2`. Margins are a little wider, to cover rounding in float32 too.

Codes lie in 32-bit words, kept in float32 arrays. A word holds four, or, on a CPU with no quick
product of bytes, one that is not rounded.
"""

import numpy as np

from penchant.kernels.arrays import LANES, width_token
from penchant.kernels.bytewise import (
    HAS_VNNI,
    IN_A_WORD,
    add_products,
    as_floats,
    bits_of,
    float_of,
    lanes_not_below,
    word_of,
)
from penchant.kernels.compiling import helper, ordered_helper
from penchant.kernels.simd import VECTOR, WIDE_REGISTERS, load, prefetch, store, zeros

# Items met at once. Four queries' worth of them must fit in the CPU's vector registers.
PANEL = 64 if WIDE_REGISTERS else 16
WIDTH = width_token(PANEL)

# The instructions multiply unsigned bytes by signed ones, so an item's codes are shifted up.
_ITEM_SHIFT = 128 if IN_A_WORD > 1 else 0
_ITEM_PEAK = 127
_QUERY_PEAK = 127 if HAS_VNNI else 64  # as `add_products` needs
_STEP = 0.5 if IN_A_WORD > 1 else 0.0
_ROUNDING = 2.0**-16  # for each factor: 256 times what one float32 operation can lose
_SMALLEST, _LARGEST = 2.0**-40, 2.0**40  # between these, no limit underflows or overflows
SLACK = 1.001  # covers the rounding in a score and in its bound by norms
_AHEAD = 32  # words fetched early
_ZERO = np.float32(0)
MEASURES = 6  # of a query. An item has the first three among its panel's numbers.
SCALE, MARGIN, TAIL, LENGTH, SHIFTED, _HEAD_SHIFTED = range(MEASURES)


def words_for(factors: int) -> int:
    return -(-factors // IN_A_WORD)


@helper
def encode(
    vector: np.ndarray, words: np.ndarray, line: int, is_item: bool
) -> tuple[float, float, float, float]:
    """Write a query's codes to a row of `words`, or an item's to a column.

    Returns the scale, the margin, and at least the norms of the tail and of the whole. The tail
    fills the second half of the words. All but the scale are endless for a vector that is huge or
    not finite.
    """
    peak, shift = (_ITEM_PEAK, _ITEM_SHIFT) if is_item else (_QUERY_PEAK, 0)
    count, bits = len(vector), bits_of(_ZERO)
    length, total, square, tail = -(-count // IN_A_WORD), _ZERO, _ZERO, _ZERO
    for k in range(count):
        size = abs(vector[k])
        bits = max(bits, bits_of(size))  # as integers, NaN is the largest
        total += size
        square += size * size
        tail += size * size if k >= length // 2 * IN_A_WORD else _ZERO
    largest = float_of(bits)
    if not largest <= _LARGEST:
        return 1.0, np.inf, np.inf, np.inf  # so its codes do not matter
    gain = np.float32(peak / (largest if largest > _SMALLEST else _SMALLEST))
    for word in range(length):
        row, column = (word, line) if is_item else (line, word)
        words[np.uint64(row), np.uint64(column)] = word_of(vector, word * IN_A_WORD, gain, shift)
    scale = 1 / np.float64(gain) if largest > 0 else 0.0
    margin = (_STEP + _ROUNDING * (count + 16)) * (np.float64(total * gain) + count)
    lost = count * _SMALLEST * _SMALLEST  # more than underflow takes from a sum of squares
    return scale, margin, SLACK * np.sqrt(tail + lost), SLACK * np.sqrt(square + lost)


@helper
def encode_query(vector: np.ndarray, words: np.ndarray, line: int, measures: np.ndarray) -> None:
    """`measures` gets what `encode` returns, and what the items' shift adds to a product."""
    found = encode(vector, words, line, np.bool_(False))
    measures[SCALE], measures[MARGIN], measures[TAIL], measures[LENGTH] = found
    total = 0
    for word in range(words.shape[1]):
        if word == words.shape[1] // 2:
            measures[_HEAD_SHIFTED] = _ITEM_SHIFT * total
        four = bits_of(words[line, word])
        total += np.int8(four) + np.int8(four >> 8) + np.int8(four >> 16) + (four >> 24)
    measures[SHIFTED] = _ITEM_SHIFT * total


@ordered_helper
def multiply_panel(
    codes: np.ndarray, panel: int, queries: np.ndarray, group: np.ndarray, found: np.ndarray
) -> None:
    """Products of codes for a group of two to four queries, which share each load."""
    K, last = codes.shape[1], len(group) - 1
    a = b = c = d = zeros(WIDTH)
    p, q = queries[group[0]], queries[group[1]]
    r, s = queries[group[min(2, last)]], queries[group[last]]
    for k in range(K):
        prefetch(codes, (panel * K + k + _AHEAD) * PANEL, WIDTH)
        y = load(codes, (panel * K + k) * PANEL, WIDTH)
        a, b = add_products(p[k], y, a), add_products(q[k], y, b)
        c, d = add_products(r[k], y, c), add_products(s[k], y, d)
    store(found, 0, as_floats(a))
    store(found, PANEL, as_floats(b))
    store(found, 2 * PANEL, as_floats(c))
    store(found, 3 * PANEL, as_floats(d))


@ordered_helper
def multiply_alone(
    codes: np.ndarray,
    panel: int,
    numbers: np.ndarray,
    query: np.ndarray,
    measures: np.ndarray,
    least: float,
    found: np.ndarray,
) -> int:
    """Products of codes for one query, in the lanes that might reach `least`. Returns their bits.

    One query waits on memory, so the tails' codes are read only where their norms leave hope.
    """
    K, head = codes.shape[1], zeros(WIDTH)
    for k in range(K // 2):
        prefetch(codes, ((panel + 1) * K + k) * PANEL, WIDTH)
        head = add_products(query[k], load(codes, (panel * K + k) * PANEL, WIDTH), head)
    store(found, 0, head)
    margins = load(numbers, MARGIN * PANEL, WIDTH) + measures[MARGIN]
    scales = load(numbers, SCALE * PANEL, WIDTH) * measures[SCALE]
    uppers = (as_floats(head) - measures[_HEAD_SHIFTED] + margins) * scales
    lanes: int = lanes_not_below(
        uppers + load(numbers, TAIL * PANEL, WIDTH) * measures[TAIL], least
    )
    for first in range(0, PANEL, LANES):
        if lanes >> first & (1 << LANES) - 1:
            whole = load(found, first, VECTOR)
            for k in range(K // 2, K):
                y = load(codes, (panel * K + k) * PANEL + first, VECTOR)
                whole = add_products(query[np.uint64(k)], y, whole)
            store(found, first, as_floats(whole))
    return lanes
