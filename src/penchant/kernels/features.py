"""The vectors that users share: one for each item in a history, and each attribute value.

Columns do not affect one another here, so each call handles one strip of 16, and threads take a
strip each. `X` is that strip of the vectors; `Z` and `G` are whole tables with a row for each user.
"""

from typing import NamedTuple

import numpy as np

from penchant.kernels.arrays import LANES
from penchant.kernels.compiling import helper, kernel
from penchant.kernels.simd import VECTOR, load, store, zeros


class Holdings(NamedTuple):
    """One kind of feature. User `u` has the rows from `offsets[u]` up to `offsets[u + 1]`."""

    offsets: np.ndarray
    rows: np.ndarray  # int32
    scales: np.ndarray  # for each user: what their sum is multiplied by
    penalties: np.ndarray  # for each user: the penalty on each of their vectors


@helper
def _user_sum(X: np.ndarray, kinds: tuple[Holdings, ...], u: int) -> np.ndarray:
    z = zeros(VECTOR)
    for offsets, rows, scales, _ in kinds:
        total = zeros(VECTOR)
        for entry in range(offsets[u], offsets[u + 1]):
            total += load(X, rows[np.uint64(entry)] * LANES, VECTOR)
        z += scales[u] * total
    return z


@kernel
def sum_features(strip: int, X: np.ndarray, kinds: tuple[Holdings, ...], Z: np.ndarray) -> None:
    for u in range(len(Z)):
        store(Z, u * Z.shape[1] + strip * LANES, _user_sum(X, kinds, u))


@kernel
def step_features(
    strip: int,
    X: np.ndarray,
    kinds: tuple[Holdings, ...],
    rates: np.ndarray,
    curvatures: np.ndarray,
    Z: np.ndarray,
    G: np.ndarray,
) -> None:
    """Hand each user's summed gradient `G` to their features, and clear it.

    `G` was gathered while the sums stood at `Z`. By a user's turn, earlier users have moved the
    sum, and thousands of them would all correct the same error. So the gradient is carried along
    the user's `curvature` to where the sum will be after this step.
    """
    for u in range(len(Z)):
        place = u * Z.shape[1] + strip * LANES
        reach = 0.0
        for kind in range(len(kinds)):
            offsets, _, scales, _ = kinds[kind]
            reach += rates[kind] * (offsets[u + 1] - offsets[u]) * scales[u] ** 2
        moved = _user_sum(X, kinds, u) - load(Z, place, VECTOR)
        g = (load(G, place, VECTOR) - curvatures[u] * moved) / (1 + reach * curvatures[u])
        store(G, place, zeros(VECTOR))
        for kind in range(len(kinds)):
            offsets, rows, scales, penalties = kinds[kind]
            keep = np.float32(1 / (1 + rates[kind] * penalties[u] / (1 + reach * curvatures[u])))
            move = (keep * rates[kind] * scales[u]) * g
            for entry in range(offsets[u], offsets[u + 1]):
                x = rows[np.uint64(entry)] * LANES
                store(X, x, keep * load(X, x, VECTOR) + move)
