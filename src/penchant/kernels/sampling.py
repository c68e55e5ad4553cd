"""Drawing rows from their Gaussian posteriors: the step that a Gibbs sweep spends its time on.

A row `x` holds K factors and then a bias, and meets `z_j = [y_j, 1]`. Its precision is
`A = L + tau sum_j w_j z_j z_j'`, and its mean solves `A x = L centre + tau sum_j w_j t_j z_j`.

Sums over a row's pairs are taken in 16 x 16 tiles, from a weighted copy of a batch's `y_j`, so that
a tile's loop is all multiply-adds. One small Cholesky factorisation is a chain of short, dependent
steps, so 16 rows are then factorised at once, each in a lane of its own.
"""

from typing import NamedTuple

import numpy as np

from penchant.kernels.arrays import LANES, aligned_zeros, padded
from penchant.kernels.compiling import helper, kernel
from penchant.kernels.rows import at
from penchant.kernels.simd import (
    TILE,
    VECTOR,
    add_outer,
    load,
    prefetch,
    store,
    store_four_dots,
    store_transposed,
    zeros,
)

_BATCH = 64  # pairs that stay in the nearest cache while every tile visits them
_AHEAD = 32  # pairs between a prefetch and its use
_AREA = LANES * LANES
_LEAST_PIVOT = np.float32(1e-5)  # as a share of the diagonal: just above the rounding noise in A
_ZERO = np.float32(0)


class Cells(NamedTuple):
    """One side's ratings. A cell holds those of one row that share all their time terms."""

    offsets: np.ndarray  # int64: row r owns the pairs from offsets[r] up to offsets[r + 1]
    columns: np.ndarray  # int32, for each pair: its row on the other side
    weights: np.ndarray  # float32, for each pair, or one constant
    targets: np.ndarray  # float32
    own: np.ndarray  # int32, for each pair: its cell on this side
    other: np.ndarray  # and on the other side


class Given(NamedTuple):
    """What a half-sweep holds fixed. All is float32."""

    factors: np.ndarray  # the other side's, padded
    other_offsets: np.ndarray  # for each of the other side's cells: its bias and time terms
    own_offsets: np.ndarray  # for each of this side's cells: its time terms
    precision: np.ndarray  # L
    noise_precision: np.float32  # tau
    blur: np.ndarray  # a covariance of every `z_j`, where those are averages and not draws
    probes: np.ndarray  # any number of rows `c`, to measure the sum of `c' A^-1 c`


def solving_scratch(size: int, probes: int) -> tuple[np.ndarray, ...]:
    width = padded(size - 1)
    tiles = (width // LANES) * (width // LANES + 1) // 2
    sums = aligned_zeros(LANES, tiles * _AREA + 2 * width + LANES)
    matrix = aligned_zeros(size + 4 + probes, width + 1, LANES)  # with 3 spare rows
    copies = aligned_zeros(_BATCH * width)
    return sums, matrix, aligned_zeros(3 * size, LANES), aligned_zeros(_AREA), copies


@helper
def _sum_row(
    row: int, cells: Cells, given: Given, sums: np.ndarray, copies: np.ndarray, width: tuple
) -> None:
    """Write the lower tiles of `sum w y y'`, then the sums of `w y`, `w t y`, `w` and `w t`."""
    offsets, columns, weights, targets, own, other = cells
    Y, K = given.factors, len(width) * LANES
    first, last = offsets[row], offsets[row + 1]
    border, pull = zeros(width), zeros(width)
    weight = pulled = _ZERO
    for batch in range(first, max(last, first + 1), _BATCH):
        end = min(batch + _BATCH, last)
        w, root = weights[0], np.sqrt(weights[0])
        for pair in range(batch, end):
            prefetch(Y, at(columns, pair + _AHEAD) * K, width)
            index = np.uint64(pair)
            if len(weights) > 1:
                w, root = weights[index], np.sqrt(weights[index])
            t = targets[index] - given.other_offsets[np.uint32(other[index])]
            t = w * (t - given.own_offsets[np.uint32(own[index])])
            y = load(Y, columns[index] * K, width)
            store(copies, (pair - batch) * K, root * y)
            border += w * y
            pull += t * y
            weight += w
            pulled += t
        place = 0
        for f in range(0, K, LANES):
            for g in range(0, f + LANES, LANES):
                tile = zeros(TILE) if batch == first else load(sums, place, TILE)
                for j in range(0, (end - batch) * K, K):
                    tile = add_outer(copies, j + f, load(copies, j + g, VECTOR), tile)
                store(sums, place, tile)
                place += _AREA
    place = len(sums) - 2 * K - LANES
    store(sums, place, border)
    store(sums, place + K, pull)
    sums[place + 2 * K], sums[place + 2 * K + 1] = weight, pulled


@helper
def _to_lanes(sums: np.ndarray, place: int, A: np.ndarray, entry: int, spill: np.ndarray) -> None:
    """Spread each row's 16 sums at `place` over 16 entries of A, in that row's lane."""
    for lane in range(LANES):
        store(spill, lane * LANES, load(sums, lane * sums.shape[1] + place, VECTOR))
    store_transposed(A, entry * LANES, LANES, load(spill, 0, TILE))


@helper
def _lay_out(sums: np.ndarray, A: np.ndarray, size: int, spill: np.ndarray) -> None:
    """Fill the lower triangle of A with the sums, and the row below it with the right side's."""
    stride, bias = A.shape[1], size - 1
    K, place = stride - 1, 0
    for f in range(0, K, LANES):
        for g in range(0, f + LANES, LANES):
            for i in range(f, min(f + LANES, bias)):
                _to_lanes(sums, place + (i - f) * LANES, A, i * stride + g, spill)
            place += _AREA
    for g in range(0, K, LANES):
        _to_lanes(sums, place + g, A, bias * stride + g, spill)
        _to_lanes(sums, place + K + g, A, size * stride + g, spill)
    for lane in range(LANES):
        A[bias, bias, lane] = sums[lane, place + 2 * K]
        A[size, bias, lane] = sums[lane, place + 2 * K + 1]


@helper
def _factorise(A: np.ndarray, size: int, rows: int, spill: np.ndarray) -> None:
    """Overwrite A with its lower Cholesky factor C, but for a diagonal that holds reciprocals.

    The rows from `size` up to `rows` are right sides `r`, and each becomes `C^-1 r`.
    """
    step = A.shape[1] * LANES
    for j in range(size):
        top, column = j * step, j * LANES
        store(spill, 0, load(A, top + column, VECTOR))
        for i in range(top, rows * step, 4 * step):
            a, b = load(A, i + column, VECTOR), load(A, i + step + column, VECTOR)
            c, d = load(A, i + 2 * step + column, VECTOR), load(A, i + 3 * step + column, VECTOR)
            for k in range(0, column, LANES):
                known = load(A, top + k, VECTOR)
                a -= known * load(A, i + k, VECTOR)
                b -= known * load(A, i + step + k, VECTOR)
                c -= known * load(A, i + 2 * step + k, VECTOR)
                d -= known * load(A, i + 3 * step + k, VECTOR)
            if i == top:
                store(spill, LANES, a)
                for lane in range(LANES):
                    pivot = max(spill[LANES + lane], _LEAST_PIVOT * spill[lane])
                    spill[lane] = np.float32(1) / np.sqrt(pivot)
                a = zeros(VECTOR) + 1
            scale = load(spill, 0, VECTOR)
            store(A, i + column, scale * a)
            store(A, i + step + column, scale * b)
            store(A, i + 2 * step + column, scale * c)
            store(A, i + 3 * step + column, scale * d)


@helper
def _substitute(C: np.ndarray, size: int, lanes: np.ndarray) -> None:
    """Multiply by `C'^-1` the solved right side, into `lanes[:size]`, and the rest in place."""
    step = C.shape[1] * LANES
    for i in range(size - 1, -1, -1):
        mean = load(C, size * step + i * LANES, VECTOR)
        noise = load(lanes, (size + i) * LANES, VECTOR)
        for k in range(size - 1, i, -1):
            entry = load(C, k * step + i * LANES, VECTOR)
            mean -= entry * load(lanes, k * LANES, VECTOR)
            noise -= entry * load(lanes, (size + k) * LANES, VECTOR)
        scale = load(C, i * step + i * LANES, VECTOR)
        store(lanes, i * LANES, scale * mean)
        store(lanes, (size + i) * LANES, scale * noise)


@kernel
def solve_posteriors(
    start: int,
    cells: Cells,
    given: Given,
    means: np.ndarray,
    noises: np.ndarray,
    variances: np.ndarray,
    scratch: tuple[np.ndarray, ...],
    width: tuple[int, ...],
) -> None:
    """Work out the posteriors of `len(means)` rows, from row `start` on.

    `means` comes in as each row's `L centre`, and goes out as its mean. `noises` comes in as
    standard normal numbers, and goes out as draws from `N(0, A^-1)`. `variances` gets the sum
    over the probes.
    """
    sums, A, lanes, spill, copies = scratch
    L, tau, probes = given.precision, given.noise_precision, given.probes
    size, step = len(L), A.shape[1] * LANES
    rows = size + 1 + len(probes)
    for block in range(0, len(means), LANES):
        count = min(LANES, len(means) - block)
        for lane in range(count):
            _sum_row(start + block + lane, cells, given, sums[lane], copies, width)
            for k in range(size):
                lanes[k, lane] = means[block + lane, k]
                lanes[size + k, lane] = noises[block + lane, k]
        _lay_out(sums, A, size, spill)
        weights = load(A, (size - 1) * (step + LANES), VECTOR)
        for i in range(size):
            for k in range(i + 1):
                place = i * step + k * LANES
                entry = load(A, place, VECTOR) + given.blur[i, k] * weights
                store(A, place, tau * entry + L[i, k])
            place = size * step + i * LANES
            store(A, place, tau * load(A, place, VECTOR) + load(lanes, i * LANES, VECTOR))
            for probe in range(len(probes)):
                store(A, place + (1 + probe) * step, zeros(VECTOR) + probes[probe, i])
        _factorise(A, size, rows, spill)
        _substitute(A, size, lanes)

        total = zeros(VECTOR)
        for i in range(size + 1, rows):
            for k in range(size):
                entry = load(A, i * step + k * LANES, VECTOR)
                total += entry * entry
        store(spill, 0, total)
        for lane in range(count):
            variances[block + lane] = spill[lane]
            for k in range(size):
                means[block + lane, k] = lanes[k, lane]
                noises[block + lane, k] = lanes[size + k, lane]


@kernel
def sum_errors(
    start: int,
    stop: int,
    cells: Cells,
    given: Given,
    factors: np.ndarray,
    biases: np.ndarray,
    sums: np.ndarray,
    dots: np.ndarray,
    width: tuple[int, ...],
) -> float:
    """Add each rating's weighted error to its cell in `sums`. Returns the weighted squares.

    `dots` is scratch for a vector.
    """
    offsets, columns, weights, targets, own, other = cells
    Y, K = given.factors, len(width) * LANES
    squares = 0.0
    for row in range(start, stop):
        x, bias, last = load(factors, row * K, width), biases[row], offsets[row + 1] - 1
        for block in range(offsets[row], last + 1, LANES):
            end = min(block + LANES, last + 1)
            for pair in range(block, end, 4):
                places = (
                    columns[np.uint64(pair)] * K,
                    columns[np.uint64(min(pair + 1, last))] * K,
                    columns[np.uint64(min(pair + 2, last))] * K,
                    columns[np.uint64(min(pair + 3, last))] * K,
                )
                store_four_dots(dots, pair - block, x, Y, places)
            block_squares, w = _ZERO, weights[0]
            for pair in range(block, end):
                prefetch(Y, at(columns, pair + _AHEAD) * K, width)
                place = np.uint64(pair)
                if len(weights) > 1:
                    w = weights[place]
                cell = np.uint32(own[place])
                held = given.own_offsets[cell] + given.other_offsets[np.uint32(other[place])]
                error = targets[place] - held - bias - dots[np.uint64(pair - block)]
                sums[cell] += w * error
                block_squares += w * error * error
            squares += block_squares  # type: ignore[assignment]
    return squares
