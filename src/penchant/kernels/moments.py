"""The means and covariances of signals over each case's candidates, for fitting a blend's mix."""

import numpy as np

from penchant.kernels.arrays import LANES
from penchant.kernels.compiling import kernel
from penchant.kernels.simd import (
    TILE,
    VECTOR,
    add_outer,
    load,
    multiply_add,
    store,
    store_transposed,
    zeros,
)


@kernel
def moments(
    signals: np.ndarray,
    chances: np.ndarray,
    chosen: np.ndarray,
    rows: np.ndarray,
    width: tuple[int, ...],
    leads: np.ndarray,
    spreads: np.ndarray,
) -> None:
    """For each case, the `chosen` sum of its centred signals, and their covariance.

    Both are taken about the mean under `chances`. `rows` is zeroed [candidate, padded signal]
    scratch, and the two results are padded likewise.
    """
    candidates, size = rows.shape
    for case in range(len(signals)):
        for line in range(candidates):
            for column in range(signals.shape[2]):
                rows[line, column] = signals[case, line, column]
        mean, lead = zeros(width), zeros(width)
        for line in range(candidates):
            mean = multiply_add(chances[case, line], load(rows, line * size, width), mean)
        for line in range(candidates):
            centred = load(rows, line * size, width) - mean
            lead = multiply_add(chosen[case, line], centred, lead)
            store(rows, line * size, centred * np.sqrt(chances[case, line]))
        store(leads, case * size, lead)

        first = case * size * size
        for left in range(0, size, LANES):
            for right in range(0, left + 1, LANES):
                tile = zeros(TILE)
                for at in range(0, candidates * size, size):
                    tile = add_outer(rows, at + left, load(rows, at + right, VECTOR), tile)
                store_transposed(spreads, first + right * size + left, size, tile)
                if right < left:
                    for lane in range(LANES):
                        for other in range(LANES):
                            mirrored = spreads[case, right + other, left + lane]
                            spreads[case, left + lane, right + other] = mirrored
