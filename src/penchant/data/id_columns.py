"""Converting cells to ids, and numbering them."""

import re
from decimal import Decimal
from itertools import islice
from typing import Any

import numpy as np

from penchant.data.ids import IdIndex, Key, id_array, key_of
from penchant.errors import DataError
from penchant.limits import MAX_ID_LENGTH, MAX_IDS
from penchant.parallel import Workers, spans
from penchant.tables.cells import (
    MISSING,
    BadCell,
    Cells,
    Fault,
    convert_others,
    faults_of_others,
)
from penchant.tables.threads import for_blocks, reading_thread_count

_LOST_DIGITS = ("has lost digits as a floating-point number", "Export the ids as integers or text")
_SCIENTIFIC = re.compile(r"-?[1-9](?:[.,]([0-9]+)|(?=[eE]\+[0-9]{2}))[eE]\+([0-9]{1,3})")
_ROUND = re.compile(r"[1-9]e\+0[5-9]")  # how R writes 100000, which has lost nothing
EXPORTED_GAPS = frozenset(("\\N", "#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!"))
# Ids like any other, except among integers.
_GAP_WORDS = frozenset(("null", "nan", "none", "na", "<na>", "n/a", "undefined", "-", "?"))
TOTAL_WORDS = frozenset(("total", "totals", "grand total", "sum"))
_PROSE = re.compile(r"(#+|//) |\S+ \S+ \S|[^\W\d][\w ]*: ")
_MOST_NOTES = 5


def is_gap(text: str) -> bool:
    """Whether `text`, among numbers, is how some program writes an empty cell."""
    return text in EXPORTED_GAPS or text.lower() in _GAP_WORDS


def _is_plain_text(text: str) -> bool:
    """A quick test that most text ids pass: they can only be their own key."""
    ordinary = text.isascii() and len(text) <= MAX_ID_LENGTH and text not in EXPORTED_GAPS
    return ordinary and bool(text.lstrip("0123456789+-.,eE"))


class IdColumn:
    """A column of ids. `faults` tells which rows are bad, and `index` numbers those kept."""

    def __init__(self, cells: Cells, from_text: bool) -> None:
        self._from_text = from_text
        self._cells = cells = _with_integers_typed(cells)
        self._keys, self.faults = convert_others(cells, self._key, None)
        if from_text:
            self._find_placeholders()

    def __len__(self) -> int:
        return self._cells.count

    def _key(self, cell: Any) -> Key:
        if type(cell) is str and _is_plain_text(cell):
            return cell
        if self._from_text and isinstance(cell, str):
            if cell in EXPORTED_GAPS:
                raise BadCell(*MISSING)
            if _ROUND.fullmatch(cell):
                cell = int(Decimal(cell))
            elif "+" in cell and (parts := _SCIENTIFIC.fullmatch(cell)):
                # Spreadsheets shorten long numbers like this; NumPy writes all the digits.
                number = Decimal(cell.replace(",", "."))
                if len(parts[1] or "") < int(parts[2]) or abs(number) >= 2**53:
                    raise BadCell(*_LOST_DIGITS)
                cell = int(number) if number == int(number) else cell
        try:
            return key_of(cell)
        except DataError:
            if isinstance(cell, float | np.floating) and np.isfinite(cell):
                raise BadCell(*_LOST_DIGITS) from None
            if type(cell) is int or (isinstance(cell, str) and len(cell) > MAX_ID_LENGTH):
                raise BadCell(f"is over {MAX_ID_LENGTH:,} characters long", "Shorten it") from None
            raise BadCell("is not an id", "Use an integer or a piece of text") from None

    def _find_placeholders(self) -> None:
        words: dict[int, str] = {}
        for code, key in enumerate(self._keys):
            if isinstance(key, str):
                if key.lower() not in _GAP_WORDS | TOTAL_WORDS:
                    return
                words[code] = key.lower()
        if words and (self._cells.typed is not None or any(type(k) is int for k in self._keys)):
            total = ("marks a row of totals", "Remove the row")
            for group, reason in ((_GAP_WORDS, MISSING), (TOTAL_WORDS, total)):
                codes = [code for code, word in words.items() if word in group]
                self.faults += faults_of_others(self._cells, codes, *reason)

    def footnotes(self) -> list[Fault]:
        """Find rare rows of prose among integers: comments or footers that hold a separator."""
        texts = (code for code, key in enumerate(self._keys) if type(key) is str)
        codes = list(islice(texts, _MOST_NOTES + 1))
        if not self._from_text or not 0 < len(codes) <= _MOST_NOTES:
            return []
        if not all(_PROSE.match(self._keys[code]) for code in codes):
            return []
        faults = faults_of_others(self._cells, codes, "looks like a note", "Remove the row")
        return [each for each in faults if len(each.rows) <= min(_MOST_NOTES, len(self) // 5)]

    def index(self, keep: np.ndarray | None) -> tuple[IdIndex, np.ndarray]:
        """The distinct ids of the rows under a mask, in `sort_key` order, and each one's row.

        With no mask, this may use up the cells.
        """
        cells = self._cells
        typed, other_rows, codes = cells.typed, cells.other_rows, cells.other_codes
        if keep is not None:
            if typed is None or other_rows is not None:
                codes = codes[keep if other_rows is None else keep[other_rows]]
            typed = None if typed is None else typed[keep]
            other_rows = None if other_rows is None else other_rows[keep]
        if typed is not None and not len(codes):
            integers, rows = index_integers(typed, overwrite=self._from_text)
            return IdIndex(integers), rows
        if typed is None or other_rows is None:
            index, _, row_of_code = self._merged([], codes)
            return index, row_of_code[codes]
        integers, typed_rows = index_integers(typed[~other_rows])
        index, row_of_integer, row_of_code = self._merged(integers.tolist(), codes)
        rows = np.empty(len(typed), np.int32)
        rows[~other_rows] = row_of_integer[typed_rows]
        rows[other_rows] = row_of_code[codes]
        return index, rows

    def _merged(
        self, integers: list[int], codes: np.ndarray
    ) -> tuple[IdIndex, np.ndarray, np.ndarray]:
        """One index for `integers` and the spellings that `codes` use, and the rows of each."""
        used = np.zeros(len(self._keys), bool)
        used[codes] = True
        keys, in_use = self._keys, np.flatnonzero(used).tolist()
        came_as_text: dict[Any, bool] = dict.fromkeys(integers, False)
        whole = [code for code in in_use if type(keys[code]) is int]
        for code in whole:
            came_as_text.setdefault(keys[code], isinstance(self._cells.others[code], str))
        row_of_integer = {key: row for row, key in enumerate(sorted(came_as_text))}
        textual = sorted((code for code in in_use if type(keys[code]) is str), key=keys.__getitem__)
        texts = np.array(keys, object)[textual]
        fresh = np.ones(len(texts), bool)
        fresh[1:] = texts[1:] != texts[:-1]
        _check_count(len(row_of_integer) + int(fresh.sum()))
        row_of_code = np.full(len(keys), -1, np.int32)
        row_of_code[whole] = [row_of_integer[keys[code]] for code in whole]
        row_of_code[textual] = len(row_of_integer) + np.cumsum(fresh) - 1
        if self._from_text:
            came_as_text = dict.fromkeys(came_as_text, bool(textual))
        ids = [str(key) if came_as_text[key] else key for key in row_of_integer]
        return (
            IdIndex(np.append(np.array(ids, object), texts[fresh]) if textual else id_array(ids)),
            np.array([row_of_integer[key] for key in integers], np.int32),
            row_of_code,
        )


def _with_integers_typed(cells: Cells) -> Cells:
    """The same cells, with nothing left in the typed array but signed integers."""
    typed = cells.typed
    if typed is None or typed.dtype.kind == "i":
        return cells
    if typed.dtype.kind == "f":
        whole = (np.abs(typed) < 2 ** (np.finfo(typed.dtype).nmant + 1)) & (
            np.floor(typed) == typed
        )
        cells = cells.as_others(~whole)
    elif typed.dtype == np.uint64:
        cells = cells.as_others(typed >= 2**63)
    elif typed.dtype.kind != "u":
        return cells.as_others()
    integers = np.asarray(cells.typed, np.int64)
    return Cells(cells.count, integers, cells.other_rows, cells.other_codes, cells.others)


def index_integers(ids: np.ndarray, overwrite: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """As `np.unique` with its inverse, in int64 and int32, but much quicker and smaller."""
    if len(ids) < 2048:
        distinct = np.unique(ids).astype(np.int64)
        return distinct, distinct.searchsorted(ids).astype(np.int32)
    low, high = int(ids.min()), int(ids.max())
    rows = ids if overwrite and ids.dtype == np.int32 else np.empty(len(ids), np.int32)
    if high - low < len(ids):
        present = np.zeros(high - low + 1, bool)
        for_blocks(len(ids), lambda block: present.__setitem__(ids[block] - np.int64(low), True))
        _check_count(int(np.count_nonzero(present)))
        row_of_id = np.cumsum(present, dtype=np.int32) - 1
        for_blocks(
            len(ids),
            lambda block: row_of_id.take(ids[block] - np.int64(low), 0, rows[block], "clip"),
        )
        return np.flatnonzero(present) + low, rows
    with Workers(reading_thread_count()) as workers:
        pieces = workers.map(
            lambda span: _sorted_distinct(ids[slice(*span)]), spans(len(ids), 2**22)
        )
    distinct = _sorted_distinct(np.concatenate(pieces)).astype(np.int64)
    _check_count(len(distinct))
    # A hash table with no probing: the few ids that lose their slot are found by bisection.
    bits = (4 * len(distinct)).bit_length()
    row_of_slot = np.zeros(2**bits, np.int32)
    row_of_slot[_slots(distinct, bits)] = np.arange(len(distinct))

    def look_up(block: slice) -> None:
        found = row_of_slot[_slots(ids[block], bits)]
        lost = distinct[found] != ids[block]
        found[lost] = distinct.searchsorted(ids[block][lost])
        rows[block] = found

    for_blocks(len(ids), look_up)
    return distinct, rows


def _sorted_distinct(ids: np.ndarray) -> np.ndarray:
    ordered = np.sort(ids)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])]


def _slots(ids: np.ndarray, bits: int) -> np.ndarray:
    mixed = ids.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed >> np.uint64(64 - bits)).view(np.int64)


def _check_count(count: int) -> None:
    if count > MAX_IDS:
        raise DataError(f"There are over {MAX_IDS:,} users or items. Split the data.")
