"""Testing items against the catalogue's columns."""

from typing import NamedTuple

import numpy as np

from penchant.kernels.arrays import read_only
from penchant.kernels.compiling import helper, kernel
from penchant.kernels.simd import lowest_bit

SPARE_ROWS = 1024
_PROBES = 67  # a prime, so that they fall in step with no pattern


class Checks(NamedTuple):
    """Two tests to make on a row when it matters. One whose column is empty passes every row."""

    numbers: np.ndarray = read_only(np.zeros(0))  # float64 [row], to be from `low` to `high`
    low: float = 0.0
    high: float = 0.0
    codes: np.ndarray = read_only(np.zeros(0, np.int32))  # [row]
    verdicts: np.ndarray = np.zeros(0, np.bool_)  # [code + 1]


@helper
def passes(checks: Checks, row: int) -> bool:
    numbers, low, high, codes, verdicts = checks
    if len(numbers) > 0 and not (low <= numbers[row]) & (numbers[row] <= high):
        return False
    return len(codes) == 0 or verdicts[codes[row] + 1]


@kernel
def share_passing(bits: np.ndarray, checks: Checks) -> float:
    """By a sample of evenly spaced rows."""
    count = 0
    for probe in range(_PROBES if len(bits) else 0):
        row = probe * 8 * len(bits) // _PROBES
        count += bits[row >> 3] >> (row & 7) & 1 != 0 and passes(checks, row)
    return count / _PROBES


@kernel
def collect_rows(words: np.ndarray, checks: Checks, rows: np.ndarray) -> int:
    """Put in `rows` those whose bits are set and that pass.

    Returns how many, or -1 if they would reach its last `SPARE_ROWS` places.
    """
    count = filled = 0
    for place in range(len(words)):
        word = words[place]
        while word:
            rows[filled] = 64 * place + lowest_bit(word)
            word &= word - 1
            filled += 1
        # Tested in batches, the cells are fetched from memory side by side.
        if filled - count > SPARE_ROWS - 64 or place == len(words) - 1:
            for at in range(count, filled):
                if passes(checks, rows[at]):
                    rows[count] = rows[at]
                    count += 1
            filled = count
            if count > len(rows) - SPARE_ROWS:
                return -1
    return count


@kernel
def look_up(verdicts: np.ndarray, codes: np.ndarray, found: np.ndarray) -> None:
    """`verdicts[codes + 1]`, for which NumPy would first copy the codes to 64 bits."""
    for row in range(len(codes)):
        found[row] = verdicts[np.uint32(codes[row] + 1)]
