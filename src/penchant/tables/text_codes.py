"""Numbering the distinct texts of a column, a batch at a time."""

import secrets
from collections import defaultdict
from itertools import count

import numpy as np

from penchant.parallel import spans

SPARE_BYTES = 8
"""How far past its last cell a block of text must reach, so that it can be read by the word."""

_COMPILED_FROM = 2**20  # rows; below this, loading Numba costs more than it saves
_BATCH = 2**16


class TextCodes:
    """Codes in order of first appearance: from a dict, and later from a compiled hash table."""

    def __init__(self) -> None:
        self._code_of: dict[bytes, int] = defaultdict(count().__next__)
        self._rows = 0
        self._table: _HashTable | None = None

    def __len__(self) -> int:
        return len(self._code_of) if self._table is None else self._table.count

    def texts(self) -> list[bytes]:
        return list(self._code_of) if self._table is None else _pieces(*self._table.contents())

    def compile(self) -> None:
        lengths = np.fromiter(map(len, self._code_of), np.int64, len(self._code_of))
        text = np.frombuffer(bytearray().join([*self._code_of, bytes(SPARE_BYTES)]), np.uint8)
        self._table = _HashTable()
        self._table.codes(text, np.cumsum(lengths) - lengths, lengths)
        self._code_of.clear()

    def codes(self, text: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """The int32 code of each piece of `text`."""
        self._rows += len(starts)
        if self._table is None and self._rows >= _COMPILED_FROM:
            self.compile()
        if self._table is not None:
            return self._table.codes(text, starts, lengths)
        found = map(self._code_of.__getitem__, _pieces(text, starts, lengths))
        return np.fromiter(found, np.int32, len(starts))


def _pieces(text: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> list[bytes]:
    bounds = map(slice, starts.tolist(), (starts + lengths).tolist())
    return list(map(text.tobytes().__getitem__, bounds))


class _HashTable:
    """The arrays of `number_texts`, kept large enough for a batch in which every text is new."""

    def __init__(self) -> None:
        self._seed = np.uint64(secrets.randbits(64))  # the codes do not depend on it
        self._empty(4 * _BATCH)

    def _empty(self, slots: int) -> None:
        self.count = 0
        self._table = np.zeros(slots, np.int64)
        self._records = np.zeros(1, np.uint64)
        self._places = np.zeros(slots // 2 + 1, np.int64)
        self._places[0] = 1

    def contents(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The texts so far, as `codes` takes them."""
        places = self._places[: self.count]
        lengths = (self._records[places] >> np.uint64(32)).astype(np.int64)
        return self._records[: self._places[self.count] + 1].view(np.uint8), 8 * places + 8, lengths

    def codes(self, text: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        from penchant.kernels.text import number_texts

        words = np.ndarray(len(text) - 7, "<u8", text, strides=(1,))
        codes = np.empty(len(starts), np.int32)
        for batch in (slice(*span) for span in spans(len(starts), _BATCH)):
            self._make_room(len(codes[batch]), int(lengths[batch].sum()))
            self.count = number_texts(
                words,
                starts[batch].astype(np.int64, copy=False),
                lengths[batch].astype(np.int64, copy=False),
                self._seed,
                self._table,
                self._records,
                self._places,
                self.count,
                codes[batch],
            )
        return codes

    def _make_room(self, texts: int, size: int) -> None:
        if 2 * (self.count + texts) > len(self._table):
            contents = self.contents()
            self._empty(2 * len(self._table))
            self.codes(*contents)
        needed = int(self._places[self.count]) + size // 8 + 2 * texts + 1
        if needed > len(self._records):
            self._records.resize(needed + needed // 4, refcheck=False)
