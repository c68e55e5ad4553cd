"""Exact inner products.

One is always summed factor by factor, so a score has the same bits whether it comes from a list for
one user, a list for many, or a single pair.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from penchant.kernels.arrays import LANES
from penchant.kernels.compiling import ordered_kernel
from penchant.kernels.simd import (
    _FLOAT,
    _INT,
    VECTOR,
    Pack,
    _joined,
    _picked,
    multiply_add,
    prefetch,
    store,
    zeros,
)


@ordered_kernel
def pair_products(queries: np.ndarray, vectors: np.ndarray, products: np.ndarray) -> None:
    for pair in range(len(products)):
        total = np.float32(0)
        for k in range(queries.shape[1]):
            total = multiply_add(queries[pair, k], vectors[pair, k], total)
        products[pair] = total


@ordered_kernel
def multiply_rows(
    table: np.ndarray,
    rows: np.ndarray,
    count: int,
    p: np.ndarray,
    q: np.ndarray,
    products: np.ndarray,
) -> None:
    """The products of `count` rows with `p` and with `q`, in the first two lines of `products`.

    Each is summed factor by factor, in a lane of its own. `rows` has room for whole vectors.
    """
    K, whole = len(p), len(p) // 4 * 4
    for place in range(count, -(-count // LANES) * LANES):
        rows[place] = rows[0]
    for first in range(0, count, LANES):
        own = rows[first:]
        for place in range(LANES):
            for k in range(0, K, LANES):
                prefetch(table, own[place] * table.shape[1] + k, VECTOR)
        a = b = zeros(VECTOR)
        for k in range(0, whole, 4):
            for step, y in enumerate(_columns(table, own, k, (0, 0, 0, 0))):
                at = np.uint64(k + step)
                a, b = multiply_add(p[at], y, a), multiply_add(q[at], y, b)
        for k in range(whole, K):
            (y,) = _columns(table, own, k, (0,))
            a, b = multiply_add(p[k], y, a), multiply_add(q[k], y, b)
        store(products, first, a)
        store(products, products.shape[1] + first, b)


@intrinsic
def _columns(_: Any, table: Any, rows: Any, first: Any, token: Any) -> Any:
    """One or four columns from `first` on, as many as `token` is long, of 16 rows of `table`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole, listed = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip((table, rows), args, strict=False)
        )
        width, start = builder.extract_value(whole.shape, 1), builder.gep(whole.data, [args[2]])
        piece = ir.VectorType(_FLOAT, token.count)

        def piece_of(lane: int) -> Any:
            row = builder.sext(builder.load(builder.gep(listed.data, [_INT(lane)])), width.type)
            address = builder.gep(start, [builder.mul(row, width)])
            return builder.load(builder.bitcast(address, piece.as_pointer()), align=4)

        def chained(pieces: list[Any]) -> Any:
            if len(pieces) == 1:
                return pieces[0]
            halves = chained(pieces[: len(pieces) // 2]), chained(pieces[len(pieces) // 2 :])
            return _picked(builder, *halves, range(2 * halves[0].type.count))

        step = token.count
        vectors = [
            chained([piece_of(lane) for lane in range(at, LANES, step)]) for at in range(step)
        ]
        for bit in (1, 2)[: step // 2]:  # as in `store_transposed`, within each four lanes
            low = [(lane & ~bit) + (LANES if lane & bit else 0) for lane in range(LANES)]
            high = [lane + bit for lane in low]
            vectors = [
                _picked(builder, vectors[at & ~bit], vectors[at | bit], high if at & bit else low)
                for at in range(step)
            ]
        return _joined(builder, [_joined(builder, [each]) for each in vectors])

    return types.UniTuple(Pack(1), token.count)(table, rows, types.intp, token), generate
