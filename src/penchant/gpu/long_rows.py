"""Conjugate gradient for long rows, whose pairs are cut into pieces for many programs.

Each pass over the pairs is two launches: one writes every piece's sums, and the next adds a row's
pieces in order and takes the step. No program reads what another writes in the same launch.
"""

# Triton gives annotations a meaning of its own, so kernels have none but `constexpr`.
# mypy: disable-error-code="no-untyped-def"

from typing import NamedTuple

import torch
import triton
import triton.language as tl

from penchant.gpu.rows import (
    advance,
    begin,
    finish,
    load_rows,
    missing_scale,
    opening_sums,
    product_sums,
    row_terms,
    slots,
    store_rows,
)


class Pieces(NamedTuple):
    rows: torch.Tensor  # int64, for each long row: its row of the table
    bounds: torch.Tensor  # int64: long row i owns the pieces from bounds[i] up to bounds[i + 1]
    owners: torch.Tensor  # int64, for each piece: i
    firsts: torch.Tensor  # int64, for each piece: its first pair
    lengths: torch.Tensor  # int32, for each piece
    sums: torch.Tensor  # [piece, column]: its part of r, and later of A p
    squares: torch.Tensor  # [piece, column]: its part of M


class Search(NamedTuple):
    """Each long row's state between launches: four vectors and three numbers."""

    r: torch.Tensor
    M: torch.Tensor
    p: torch.Tensor
    move: torch.Tensor
    rz: torch.Tensor
    good_enough: torch.Tensor
    gain: torch.Tensor


@triton.jit
def _piece_terms(side, pieces, piece, valid):
    owner = tl.load(pieces.owners + piece, valid, 0)
    row = tl.load(pieces.rows + owner, valid, 0)
    first, length = (
        tl.load(pieces.firsts + piece, valid, 0),
        tl.load(pieces.lengths + piece, valid, 0),
    )
    return owner, row, missing_scale(side, row, valid), first, length


@triton.jit
def _total(parts, bounds, slot, wanted, width, P: tl.constexpr, R: tl.constexpr, K: tl.constexpr):
    first = tl.load(bounds + slot, wanted, 0)
    length = (tl.load(bounds + slot + 1, wanted, 0) - first).to(tl.int32)
    total = tl.zeros((1, R, K), tl.float32)
    done, longest = 0, tl.max(length)
    while done < longest:
        place = done + tl.arange(0, P)[:, None, None]
        total += tl.sum(
            load_rows(parts, first + place, place < length, width, K), 0, keep_dims=True
        )
        done += P
    return total


@triton.jit(do_not_specialize=["count"])
def open_pieces(
    side, pieces, X, Y, losses, count, width, P: tl.constexpr, R: tl.constexpr, K: tl.constexpr
):
    piece, valid = slots(count, R)
    _, row, s, first, length = _piece_terms(side, pieces, piece, valid)
    x = load_rows(X, row, valid, width, K)
    r, M, loss = opening_sums(side, Y, x, s, first, length, width, P, K)
    store_rows(pieces.sums, piece, valid, width, r, K)
    store_rows(pieces.squares, piece, valid, width, M, K)
    tl.store(losses + piece, loss, valid)


@triton.jit(do_not_specialize=["count"])
def begin_rows(
    side,
    pieces,
    search,
    X,
    eigenvalues,
    tolerance,
    count,
    width,
    P: tl.constexpr,
    R: tl.constexpr,
    K: tl.constexpr,
):
    slot, valid = slots(count, R)
    row = tl.load(pieces.rows + slot, valid, 0)
    _, _, free, D = row_terms(side, eigenvalues, row, valid, width, K)
    r = _total(pieces.sums, pieces.bounds, slot, valid, width, P, R, K)
    M = _total(pieces.squares, pieces.bounds, slot, valid, width, P, R, K)
    r, M, p, rz, good_enough = begin(load_rows(X, row, valid, width, K), D, free, r, M, tolerance)
    store_rows(search.r, slot, valid, width, r, K)
    store_rows(search.M, slot, valid, width, M, K)
    store_rows(search.p, slot, valid, width, p, K)
    store_rows(search.move, slot, valid, width, tl.zeros_like(p), K)
    tl.store(search.rz + slot, rz, valid)
    tl.store(search.good_enough + slot, good_enough, valid)
    tl.store(search.gain + slot, tl.zeros_like(rz), valid)


@triton.jit(do_not_specialize=["count"])
def multiply_pieces(
    side, pieces, search, Y, count, width, P: tl.constexpr, R: tl.constexpr, K: tl.constexpr
):
    piece, valid = slots(count, R)
    owner, _, s, first, length = _piece_terms(side, pieces, piece, valid)
    live = tl.load(search.rz + owner, valid, 0.0) > tl.load(search.good_enough + owner, valid, 0.0)
    p = load_rows(search.p, owner, live, width, K)
    Ap = product_sums(side, Y, p, s, first, tl.where(live, length, 0), width, P, K)
    store_rows(pieces.sums, piece, live, width, Ap, K)


@triton.jit(do_not_specialize=["count"])
def advance_rows(
    side,
    pieces,
    search,
    eigenvalues,
    count,
    width,
    P: tl.constexpr,
    R: tl.constexpr,
    K: tl.constexpr,
):
    slot, valid = slots(count, R)
    rz = tl.load(search.rz + slot, valid, 0.0)
    good_enough = tl.load(search.good_enough + slot, valid, 0.0)
    gain = tl.load(search.gain + slot, valid, 0.0)
    live = rz > good_enough
    row = tl.load(pieces.rows + slot, live, 0)
    _, _, free, D = row_terms(side, eigenvalues, row, live, width, K)
    r = load_rows(search.r, slot, live, width, K)
    M = load_rows(search.M, slot, live, width, K)
    M = tl.where(M > 0, M, 1.0)  # it is 0 only where it was masked
    p = load_rows(search.p, slot, live, width, K)
    move = load_rows(search.move, slot, live, width, K)
    Ap = D * p + _total(pieces.sums, pieces.bounds, slot, live, width, P, R, K)
    r, p, move, rz, gain = advance(Ap, free, M, r, p, move, rz, good_enough, gain)
    tl.debug_barrier()  # no warp overwrites what another has yet to read
    store_rows(search.r, slot, live, width, r, K)
    store_rows(search.p, slot, live, width, p, K)
    store_rows(search.move, slot, live, width, move, K)
    tl.store(search.gain + slot, gain, live)
    tl.store(search.rz + slot, rz, live)


@triton.jit(do_not_specialize=["count"])
def finish_rows(
    side,
    pieces,
    search,
    X,
    eigenvalues,
    losses,
    penalties,
    relaxation,
    count,
    width,
    P: tl.constexpr,
    R: tl.constexpr,
    K: tl.constexpr,
):
    slot, valid = slots(count, R)
    row = tl.load(pieces.rows + slot, valid, 0)
    _, penalty, free, D = row_terms(side, eigenvalues, row, valid, width, K)
    x, move = load_rows(X, row, valid, width, K), load_rows(search.move, slot, valid, width, K)
    gain = tl.load(search.gain + slot, valid, 0.0)
    x, loss, penalty = finish(x, D, free, penalty, move, gain, relaxation)
    tl.debug_barrier()  # no warp overwrites what another has yet to read
    store_rows(X, row, valid, width, x, K)
    tl.store(losses + slot, loss, valid)
    tl.store(penalties + slot, penalty, valid)
