"""Pieces shared by the solvers of the row problem."""

from typing import Any

import numpy as np

from penchant.kernels.arrays import LANES
from penchant.kernels.compiling import helper
from penchant.kernels.simd import VECTOR, dot, load, store, zeros

AHEAD = 20  # pairs between a prefetch and its use


@helper
def at(array: np.ndarray, index: int) -> Any:
    """`array[index]`, where an array of length 1 stands for a constant."""
    return array[np.uint64(min(index, len(array) - 1))]


@helper
def clear(x: np.ndarray, fixed: int) -> None:
    """Make `x` a cold row."""
    for f in range(0, len(x), LANES):
        store(x, f, zeros(VECTOR))
    if fixed >= 0:
        x[fixed] = 1


@helper
def score(x: np.ndarray, Y: np.ndarray, j: int) -> np.float32:
    K = len(x)
    products = zeros(VECTOR)
    for f in range(0, K, LANES):
        products += load(x, f, VECTOR) * load(Y, j * K + f, VECTOR)
    return dot(products, zeros(VECTOR) + 1)


@helper
def gram_product(G: np.ndarray, x: np.ndarray, f: int, start: int, stop: int) -> Any:
    """`G[f:f + 16, start:stop] @ x[start:stop]`, for a symmetric `G`."""
    K = len(x)
    even = odd = zeros(VECTOR)
    for k in range(start, stop, 2):
        even += x[np.uint64(k)] * load(G, k * K + f, VECTOR)
        odd += x[np.uint64(k + 1)] * load(G, (k + 1) * K + f, VECTOR)
    return even + odd


@helper
def squared_norm(x: np.ndarray, fixed: int) -> float:
    """Without the fixed column, which is not penalised."""
    total = 0.0
    for f in range(len(x)):
        total += 0.0 if f == fixed else x[f] * x[f]
    return total


@helper
def mix_grams(own: np.ndarray, grams: np.ndarray, G: np.ndarray) -> None:
    """`G = sum_z own[z] * grams[z]`, where the matrices lie one below another."""
    K = len(G)
    for f in range(K):
        for k in range(K):
            G[f, k] = 0
    for z in range(len(own)):
        share, part = own[z], grams[z * K :]
        for f in range(K if share else 0):
            for k in range(K):
                G[f, k] += share * part[f, k]


@helper
def mix_missing(
    own: np.ndarray, other: np.ndarray, columns: np.ndarray, missing: np.ndarray
) -> None:
    """`missing[j] = own . other[j]` for each `j` in `columns`. `other` is flat."""
    Z = len(own)
    for j in columns:
        total, numbers = np.float32(0), other[j * Z :]
        for z in range(Z):
            total += own[z] * numbers[z]
        missing[j] = total
