"""Sharing a side's rows among programs. It depends on the data alone, and so do all the sums."""

from typing import NamedTuple

import numpy as np

LONGEST_WHOLE_ROW = 512  # in pairs


class Schedule(NamedTuple):
    """`rows` to `lengths` describe the long rows, as in `split.Pieces`."""

    short_rows: np.ndarray
    rows: np.ndarray
    bounds: np.ndarray
    owners: np.ndarray
    firsts: np.ndarray
    lengths: np.ndarray


def schedule(offsets: np.ndarray) -> Schedule:
    """Order rows by falling length: a group ends together, and the last to start are quick."""
    sizes = np.diff(offsets)
    order = np.argsort(-sizes, kind="stable")
    rows, short_rows = np.split(order, [np.count_nonzero(sizes > LONGEST_WHOLE_ROW)])
    sizes = sizes[rows]
    # One program adds up a row's pieces, so there are never more pieces than pairs in one.
    counts = np.ceil(sizes / np.maximum(LONGEST_WHOLE_ROW, np.sqrt(sizes))).astype(np.int64)
    bounds = np.concatenate([[0], np.cumsum(counts)])
    owners = np.repeat(np.arange(len(rows)), counts)
    place = np.arange(len(owners)) - bounds[owners]
    starts, stops = (edge * sizes[owners] // counts[owners] for edge in (place, place + 1))
    firsts = offsets[rows[owners]] + starts
    return Schedule(short_rows, rows, bounds, owners, firsts, (stops - starts).astype(np.int32))


class Tile(NamedTuple):
    """What a program works on at once."""

    pairs: int
    rows: int
    columns: int
    warps: int

    @property
    def may_fuse(self) -> bool:
        """Whether a product and a sum may be fused into one rounding.

        Triton may deal the pairs among as many threads as there are rows, each with a copy of
        the row. With one pair apiece, each would add its exact product to the others' rounded
        ones: the copies would drift apart, and could disagree on when to stop.
        """
        return self.pairs > self.rows


def tile_for(width: int, *, interpreted: bool) -> Tile:
    """Choose a tile in which each thread holds four columns of a row: one 16-byte load a pair."""
    columns = 1 << (width - 1).bit_length()
    if interpreted:  # the interpreter's cost is by the operation, whatever its size
        return Tile(32, max(1, 2048 // columns), columns, 1)
    rows = max(1, 128 // columns)
    # More pairs at once spill registers, in one release of Triton or another.
    return Tile(max(2, 8 // rows), rows, columns, max(1, columns // 128))
