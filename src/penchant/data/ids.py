"""What makes two ids the same, and the map between ids and row numbers."""

import hashlib
import math
import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import cached_property
from typing import Any
from uuid import UUID

import numpy as np

from penchant.errors import DataError
from penchant.limits import MAX_ID_LENGTH

Key = int | str
"""An id in canonical form: an integer where it spells one, otherwise its text."""

_INTEGER_TEXT = re.compile(r"(0|-?[1-9][0-9]*)(?:\.0+)?")
# Files hold a long integer as its text, in which a minus sign takes up one character.
_TOO_LOW, _TOO_HIGH = -(10 ** (MAX_ID_LENGTH - 1)), 10**MAX_ID_LENGTH


def key_of(given: object) -> Key:
    """The canonical form of an id: `7`, `"7"`, `7.0` and `"7.0"` give 7, `"007"` stays text."""
    if isinstance(given, str):
        return _key_of_text(given)
    if isinstance(given, int | np.integer) and not isinstance(given, bool):
        if not _TOO_LOW < int(given) < _TOO_HIGH:
            raise DataError(f"An id is over {MAX_ID_LENGTH} characters. Use shorter ids.")
        return int(given)
    if isinstance(given, float | np.floating) and math.isfinite(given):
        if abs(given) >= 2 ** (np.finfo(type(given)).nmant + 1):
            raise DataError(
                f"The id {given} is a float too large to have kept all its digits. "
                "Give ids as integers or as text."
            )
        return int(given) if given == int(given) else str(given)
    if isinstance(given, UUID) or (isinstance(given, Decimal) and given.is_finite()):
        return _key_of_text(str(given))
    raise DataError(f"{given!r:.80} is not an id. An id is an integer or a piece of text.")


def _key_of_text(text: str) -> Key:
    if not text:
        raise DataError("An id is empty. An id is an integer or a piece of text.")
    if len(text) > MAX_ID_LENGTH:
        raise DataError(f"The id {text[:40]!r}... is over {MAX_ID_LENGTH} characters. Shorten it.")
    if whole := _INTEGER_TEXT.fullmatch(text):
        return int(whole[1])
    try:
        text.encode()
    except UnicodeEncodeError:
        raise DataError(f"The id {text!a} is not valid Unicode. Check its encoding.") from None
    return str(text)


def as_given(given: object) -> Key:
    """The id as it is handed back: canonical, but text if it came as text."""
    key = key_of(given)
    return str(key) if isinstance(given, str) else key


def id_list(ids: Any, name: str) -> Any:
    """`ids` as a list or a 1-D array. A bare id is refused, never read letter by letter."""
    if isinstance(ids, str | bytes | Mapping) or not isinstance(ids, Iterable):
        raise DataError(f"{name} must be a list of ids; got {ids!r:.80}. Put one id in brackets.")
    if not hasattr(ids, "__array__"):
        return list(ids)
    array = np.asarray(ids)
    if array.ndim != 1:
        raise DataError(f"{name} must be a flat list of ids; got an array of shape {array.shape}.")
    return array


def id_array(ids: list[Key]) -> np.ndarray:
    """int64 where every id is an integer that fits, otherwise Python objects."""
    if all(type(each) is int and -(2**63) <= each < 2**63 for each in ids):
        return np.array(ids, dtype=np.int64)
    return np.array(ids, dtype=object)


def sort_key(key: Key) -> tuple[bool, Key]:
    """Integers in numeric order, then text by code point."""
    return isinstance(key, str), key


def id_hash(key: Key) -> int:
    """64 bits that depend on the id alone; they seed its starting factors."""
    if isinstance(key, int) and -(2**63) <= key < 2**63:
        return key % 2**64
    return int.from_bytes(hashlib.blake2b(str(key).encode(), digest_size=8).digest(), "little")


class IdIndex:
    """Distinct ids in row order. `values` is int64, or objects as `as_given` returns them.

    Events keep their ids in `sort_key` order, so that a fit does not depend on the order of rows.
    """

    def __init__(self, values: np.ndarray) -> None:
        self._values = values
        values.flags.writeable = False

    @property
    def values(self) -> np.ndarray:
        return self._values

    def __len__(self) -> int:
        return len(self._values)

    def row(self, given: object) -> int:
        """The id's row, or -1."""
        key = key_of(given)
        if self._values.dtype == object:
            return self._row_of_key.get(key, -1)
        ordered, rows = self._ordered
        if isinstance(key, str) or not -(2**63) <= key < 2**63:
            return -1
        place = int(ordered.searchsorted(key))
        return int(rows[place]) if place < len(ordered) and ordered[place] == key else -1

    def rows(self, ids: Any) -> np.ndarray:
        """The int32 row of each id in a list or array, or -1."""
        integers = isinstance(ids, np.ndarray) and ids.dtype.kind == "i"
        if not integers or self._values.dtype == object or not len(self):
            return np.fromiter(map(self.row, ids), np.int32, len(ids))
        ordered, rows = self._ordered
        places = ordered.searchsorted(ids).clip(max=len(ordered) - 1)
        return np.where(ordered[places] == ids, rows[places], np.int32(-1))

    def take(self, rows: np.ndarray) -> np.ndarray:
        return self._values[rows]

    def hashes(self) -> np.ndarray:
        """`id_hash` of every id."""
        if self.values.dtype != object:
            return self.values.astype(np.uint64)
        return np.fromiter((id_hash(key_of(each)) for each in self.values), np.uint64, len(self))

    @cached_property
    def _row_of_key(self) -> dict[Key, int]:
        return {key_of(each): row for row, each in enumerate(self._values)}

    @cached_property
    def _ordered(self) -> tuple[np.ndarray, np.ndarray]:
        rows = np.argsort(self._values, kind="stable").astype(np.int32)
        return self._values[rows], rows


def index_ids(ids: Any) -> tuple[IdIndex, np.ndarray]:
    """The distinct ids of a list or array, in `sort_key` order, and each entry's int32 row."""
    if isinstance(ids, np.ndarray) and ids.dtype.kind == "i":
        distinct, rows = np.unique(ids, return_inverse=True)
        return IdIndex(distinct.astype(np.int64)), rows.astype(np.int32)
    keys = [key_of(each) for each in ids]
    first_spelling = dict(zip(reversed(keys), reversed(ids), strict=True))
    ordered = sorted(first_spelling, key=sort_key)
    row_of_key = {key: row for row, key in enumerate(ordered)}
    index = IdIndex(id_array([as_given(first_spelling[key]) for key in ordered]))
    return index, np.fromiter(map(row_of_key.__getitem__, keys), np.int32, len(keys))
