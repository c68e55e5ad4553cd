"""The items that pass a list's filters, in the form that is quickest to rank."""

from typing import NamedTuple

import numpy as np

from penchant.kernels.arrays import among
from penchant.kernels.matching import SPARE_ROWS, Checks, collect_rows, share_passing
from penchant.model.ranking import NO_ROWS, MaskedRanker, PanelRanker

_SPARSE = 256  # where about one item in this many passes, or fewer, ranking just those pays
_CLEARLY = 24  # times that many in a small sample leave no need to count
_NO_CHECKS = Checks()


class Allowed(NamedTuple):
    """Those of `rows`, or of `bits`, or with neither all items; but for the `excluded`.

    The arrays are shared, and nothing writes to them while it is in use.
    """

    excluded: np.ndarray = NO_ROWS  # sorted int32
    rows: np.ndarray | None = None  # sorted int32
    bits: np.ndarray | None = None  # one for each item, from `packed`
    checks: Checks = _NO_CHECKS  # that narrow `bits`

    @classmethod
    def of(cls, bits: np.ndarray, checks: Checks, excluded: np.ndarray = NO_ROWS) -> "Allowed":
        """Where many pass, this finds out early, and leaves the checks to the ranking."""
        is_dense = share_passing(bits, checks) * _SPARSE > _CLEARLY
        rows = None if is_dense else _rows_in(bits, checks, 8 * len(bits) // _SPARSE)
        return cls(excluded, None, bits, checks) if rows is None else cls(excluded, rows)

    def as_rows(self) -> "Allowed":
        """The same items, with no bits."""
        if self.bits is None:
            return self
        return Allowed(self.excluded, _rows_in(self.bits, self.checks, 8 * len(self.bits)))

    def masking(self, whole: PanelRanker) -> PanelRanker:
        """A ranker of all items, made to heed the bits."""
        return whole if self.bits is None else MaskedRanker(whole, self.bits, self.checks)

    def most(self, items: int) -> int:
        """At least as many as pass, of a model with this many."""
        return items if self.rows is None else len(self.rows)

    def admits(self, rows: np.ndarray) -> np.ndarray:
        """Whether each of these rows passes."""
        passing = np.ones(rows.shape, bool)
        if self.bits is not None:
            passing = self.bits[rows >> 3] >> (rows & 7) & 1 != 0
        numbers, low, high, codes, verdicts = self.checks
        if len(numbers):
            passing &= (low <= numbers[rows]) & (numbers[rows] <= high)
        if len(codes):
            passing &= verdicts[codes[rows] + 1]
        if self.rows is not None:
            passing &= among(rows, self.rows)
        return passing & ~among(rows, self.excluded)

    def only(self, rows: np.ndarray) -> "Allowed":
        """Those that are also among these sorted rows."""
        return Allowed(NO_ROWS, rows[self.admits(rows)])

    def where(self, mask: np.ndarray) -> "Allowed":
        """Those that also pass this mask."""
        if self.rows is not None:
            return Allowed(self.excluded, self.rows[mask[self.rows]])
        bits = packed(mask) if self.bits is None else packed(mask) & self.bits
        return Allowed.of(bits, self.checks, self.excluded)

    def without(self, rows: np.ndarray) -> "Allowed":
        if not len(rows):
            return self
        return self._replace(excluded=np.union1d(self.excluded, rows))


def packed(mask: np.ndarray) -> np.ndarray:
    """Row `r` is bit `r % 8` of byte `r // 8`. Zeros fill the last 64-bit word."""
    bits = np.packbits(mask, bitorder="little")
    return np.concatenate([bits, np.zeros(-len(bits) % 8, np.uint8)])


def _rows_in(bits: np.ndarray, checks: Checks, most: int) -> np.ndarray | None:
    rows = np.empty(most + SPARE_ROWS, np.int32)
    count = collect_rows(bits.view(np.int64), checks, rows)
    return None if count < 0 else rows[:count].copy()
