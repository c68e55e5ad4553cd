"""Conjugate gradient for short rows: a program takes a group of them from start to finish."""

# Triton gives annotations a meaning of its own, so kernels have none but `constexpr`.
# mypy: disable-error-code="no-untyped-def"

import triton
import triton.language as tl

from penchant.gpu.rows import (
    advance,
    begin,
    finish,
    load_rows,
    opening_sums,
    product_sums,
    row_terms,
    slots,
    store_rows,
)


@triton.jit(do_not_specialize=["count", "steps"])
def solve_whole(
    side,
    X,
    Y,
    eigenvalues,
    rows,
    losses,
    penalties,
    steps,
    tolerance,
    relaxation,
    count,
    width,
    P: tl.constexpr,
    R: tl.constexpr,
    K: tl.constexpr,
):
    """Improve `X[rows]`, and write each row's objective and penalty at its place in `rows`."""
    slot, valid = slots(count, R)
    row = tl.load(rows + slot, valid, 0)
    first = tl.load(side.offsets + row, valid, 0)
    length = (tl.load(side.offsets + row + 1, valid, 0) - first).to(tl.int32)
    s, penalty, free, D = row_terms(side, eigenvalues, row, valid, width, K)
    x = load_rows(X, row, valid, width, K)
    x = tl.where(length > 0, x, x - x * free)

    r, M, pair_loss = opening_sums(side, Y, x, s, first, length, width, P, K)
    r, M, p, rz, good_enough = begin(x, D, free, r, M, tolerance)
    move, gain = tl.zeros_like(x), tl.zeros_like(s)
    step, unsolved = 0, tl.where(rz > good_enough, length, 0)
    while (step < steps) & (tl.max(unsolved) > 0):
        Ap = D * p + product_sums(side, Y, p, s, first, unsolved, width, P, K)
        r, p, move, rz, gain = advance(Ap, free, M, r, p, move, rz, good_enough, gain)
        unsolved = tl.where(rz > good_enough, length, 0)
        step += 1

    x, loss, penalty = finish(x, D, free, penalty, move, gain, relaxation)
    tl.debug_barrier()  # no warp overwrites what another has yet to read
    store_rows(X, row, valid, width, x, K)
    tl.store(losses + slot, loss + pair_loss, valid)
    tl.store(penalties + slot, penalty, valid)
