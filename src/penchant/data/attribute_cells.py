"""An attribute's cells, as people write them, to a typed column of the catalogue."""

import ast
import json
import re
import unicodedata
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, partial
from numbers import Real
from typing import Any

import numpy as np

from penchant.data.catalogue import (
    CategoriesColumn,
    CodedColumn,
    Column,
    FlagColumn,
    NumberColumn,
    VectorColumn,
    Vocabulary,
)
from penchant.data.id_columns import EXPORTED_GAPS, is_gap
from penchant.data.side_tables import CODE, LABEL_NAMES
from penchant.limits import (
    MAX_CELL_ENTRIES,
    MAX_CELL_LENGTH,
    MAX_VALUE,
)
from penchant.tables.amounts import amounts, without_unit
from penchant.tables.cells import preview, text_of
from penchant.tables.table import plain_name

_FLAGS = {
    **dict.fromkeys(("true", "yes", "y", "t", "1", "1.0", "wahr", "ja", "vrai", "oui"), 1),
    **dict.fromkeys(("false", "no", "n", "f", "0", "0.0", "falsch", "nein", "faux", "non"), 0),
}
_AMOUNT_NAME = re.compile(
    r"(price|cost|amount|quantity|qty|(?<!ac)count|weight|onhand)$|^price|^(stock|inventory)$"
)
_FLAG_NAME = re.compile(
    r"^(?i:is|has)([\W_]|[A-Z][a-z])|\?$|"
    r"^(?i:in.?stock|on.?sale|available|active|enabled|visible|published)$"
)
_LIST_NAME = re.compile(r"(product|item)?(tags|categories|genres|keywords|collections)")
_ID_NAME = re.compile(r"(^|[\W_])(?i:id|code|sku|ean|upc|isbn|gtin|zip)$|[a-z](Id|ID|Code)$")
_GROUP_NAME = re.compile(
    r"(categor(y|ies)|brands?|genres?|tags?|department|dept|aisle|manufacturer|vendor|supplier)$"
)
_TEXT_NAMES = {*LABEL_NAMES, "productdescription", "summary", "abstract", "text", "overview"}
_COMMA = re.compile(r"(?<!\\),")  # WooCommerce writes one within a name as \,
# What programs add to a whole number or a date.
_PADDED = re.compile(r"(-?(?:0|[1-9]\d*))\.0|(\d{4}-\d\d-\d\d)[T ]00:00:00(?:\.0+)?")
_SEQUENCES = (list, tuple, np.ndarray)
_NOT_PLAIN = (*_SEQUENCES, Mapping, bytes)
_MOSTLY = 0.9  # of a column's cells, which makes the rest mistakes
_SAMPLE = 2000  # distinct cells that tell text from categories


class BadAttribute(Exception):
    """The arguments are the cell's place among the distinct ones, the cause and the remedy."""


@dataclass(eq=False)
class AttributeCells:
    """A column's distinct cells, each None, a plain value or a sequence, and each row's."""

    name: str
    cells: list[Any]
    codes: np.ndarray
    semicolons: bool = False

    def column(self, kind: str | None) -> Column:
        """As `kind`, or as what the cells look like, of which one must then have a value."""
        kind = kind or self._kind()
        if kind == "number":
            return NumberColumn(kind, self._checked_numbers()[self.codes])
        if kind == "flag":
            return FlagColumn(kind, np.array(self._each(_flag, -1), np.int8)[self.codes])
        if kind == "vector":
            return VectorColumn(kind, self._vectors()[self.codes])
        texts = Vocabulary([])
        if kind != "categories":
            codes = texts.added(self._each(partial(_one_text, kind=kind), None))
            return CodedColumn(kind, codes[self.codes], texts.entries)
        sets = Vocabulary([])
        codes = sets.added(self._each(partial(_categories, commas=self._has_commas()), None))
        members = texts.added(text for each in sets.entries for text in each)
        offsets = np.cumsum([0, *map(len, sets.entries)], dtype=np.int64)
        return CategoriesColumn(codes[self.codes], offsets, members, texts.entries)

    def _has_commas(self) -> bool:
        """Whether commas divide the cells, as they do in a shop's export of tags."""
        return bool(_LIST_NAME.fullmatch(plain_name(self.name))) and not self._has_bars()

    def _has_bars(self) -> bool:
        return any(isinstance(cell, str) and "|" in cell for cell in self.cells)

    def _each(self, convert: Callable[[Any], Any], empty: Any) -> list[Any]:
        found: list[Any] = []
        try:
            for cell in self.cells:
                found.append(empty if cell is None else convert(cell))
        except _Unfit as unfit:
            raise BadAttribute(len(found), *unfit.args) from None
        return found

    def _kind(self) -> str:
        name = plain_name(self.name)
        filled = [cell for cell in self.cells if cell is not None]
        if name in _TEXT_NAMES and not any(map(_is_sequence, filled)):
            return "text"
        if _LIST_NAME.fullmatch(name):
            return "categories"
        present = [cell for cell in filled if not _is_blank(cell)]
        if any(map(_is_sequence, present)) or (present and all(map(_is_bracketed, present))):
            return _kind_of_lists(present)
        amount, named_id = _AMOUNT_NAME.search(name), _ID_NAME.search(self.name)
        group = _GROUP_NAME.search(name)
        if present and self._are_flags(present, bool(amount or named_id)):
            return "flag"
        if not present and amount:
            return "number"
        if present and not named_id and not group and self._are_numbers(present, bool(amount)):
            return "number"
        texts = [preview(cell) for cell in filled[:: len(filled) // _SAMPLE + 1]]
        words = sum(len(text.split()) for text in texts) / len(texts)
        parted = sum("|" in text for text in texts) / len(texts)
        varied = 2 * len(filled) > self._counts.sum()
        if varied and not group and words >= (3 if len(texts) >= 10 else 6) and parted < 0.5:
            return "text"
        return "categories" if self._has_bars() else "category"

    @cached_property
    def _counts(self) -> np.ndarray:
        """How many items have each cell, with 0 for an empty one."""
        counts = np.bincount(self.codes, minlength=len(self.cells))
        counts[[at for at, cell in enumerate(self.cells) if cell is None]] = 0
        return counts

    def _share(self, fits: Any) -> float:
        """Of the items that have a value, the share whose cell is one of those that fit."""
        counts = self._counts * [not _is_blank(cell) for cell in self.cells]
        return float(counts[np.asarray(fits, bool)].sum() / max(counts.sum(), 1))

    def _are_flags(self, present: list[Any], named_as_digits: bool) -> bool:
        if len(present) > 100 or not any(_spelling(cell) in _FLAGS for cell in present):
            return False
        if all(_spelling(cell) in _FLAGS for cell in present):
            if all(_spelling(cell)[0].isdigit() for cell in present):
                both = len(present) > 1 and not named_as_digits
                return both or bool(_FLAG_NAME.search(self.name))
            return present not in (["F"], ["T"], ["N"], ["NO"])  # sizes, sexes and countries
        worded = [_spelling(cell) in ("true", "false", "yes", "no") for cell in self.cells]
        return self._share(worded) >= _MOSTLY

    def _are_numbers(self, present: list[Any], amount: bool) -> bool:
        texts = [cell for cell in present[:: len(present) // _SAMPLE + 1] if isinstance(cell, str)]
        bare = [without_unit(text)[0] for text in texts]
        if not amount and 2 * sum(bool(CODE.match(text)) for text in bare) > len(bare):
            return False
        if not amount and any(isinstance(c, str) and re.fullmatch(r"0\d+", c) for c in present):
            return False
        _, wrong, _ = self._numbers
        share = self._share(~wrong)
        return share >= _MOSTLY or (amount and share > 0)

    @cached_property
    def _numbers(self) -> tuple[np.ndarray, np.ndarray, BadAttribute | None]:
        """Each cell's number, which cells are no number, and the first reason to refuse."""
        places = np.flatnonzero([not _is_blank(cell) for cell in self.cells])
        found, faults = amounts([self.cells[at] for at in places.tolist()], self.semicolons)
        numbers, wrong = np.full(len(self.cells), np.nan), np.zeros(len(self.cells), bool)
        numbers[places] = found
        for fault in faults:
            wrong[places[fault.rows]] |= not fault.ambiguous
        refusals = (BadAttribute(places[each.rows[0]], each.cause, each.remedy) for each in faults)
        return numbers, wrong, next(refusals, None)

    def _checked_numbers(self) -> np.ndarray:
        numbers, _, refusal = self._numbers
        if refusal:
            raise refusal
        return numbers

    def _vectors(self) -> np.ndarray:
        vectors = self._each(_vector, None)
        length = next((len(each) for each in vectors if each is not None), 0)
        table = np.zeros((len(vectors), length), np.float32)
        for at, vector in enumerate(vectors):
            if vector is not None and len(vector) != length:
                cause = f"has {len(vector):,} numbers, where others have {length:,}"
                raise BadAttribute(at, cause, "Give every item a vector of one length")
            if vector is not None:
                table[at] = vector
        return table


class _Unfit(Exception):
    """The arguments are the cause and the remedy."""


def clean_cell(cell: Any) -> Any:
    """None for an empty cell, and text in one spelling however it was saved."""
    if not isinstance(cell, str):
        is_nan = isinstance(cell, float) and cell != cell  # as Python writes a gap in JSON
        return None if is_nan or (_is_sequence(cell) and not len(cell)) else cell
    text = _tidy_text(cell)
    return None if text in ("", "NULL", "[]") or text in EXPORTED_GAPS else text


def category_text(value: Any, kind: str) -> str:
    """A value as a column of this kind spells it: 12, "12" and "12.0" are one category."""
    text = _tidy_text(value)
    padded = kind != "text" and text.endswith("0") and _PADDED.fullmatch(text)
    return padded[1] or padded[2] if padded else text


def _tidy_text(value: Any) -> str:
    text = value.strip() if type(value) is str else text_of(value)
    if text.isascii():
        return text
    text = text.encode(errors="replace").decode().replace("\xa0", " ")
    return unicodedata.normalize("NFC", text)  # macOS stores accents apart from their letters


def _is_sequence(cell: Any) -> bool:
    return isinstance(cell, _SEQUENCES)


def _is_bracketed(cell: Any) -> bool:
    return isinstance(cell, str) and cell[0] == "[" and cell[-1] == "]"


def _is_blank(cell: Any) -> bool:
    """Whether a cell stands for no number, flag or vector. As a category, `NA` is Namibia."""
    return cell is None or (isinstance(cell, str) and is_gap(cell))


def _spelling(cell: Any) -> str:
    return str(cell).lower() if isinstance(cell, str | bool | np.bool_) or _is_bit(cell) else ""


def _is_bit(cell: Any) -> bool:
    return isinstance(cell, Real) and cell in (0, 1)


def _flag(cell: Any) -> int:
    if _is_blank(cell):
        return -1
    if _spelling(cell) not in _FLAGS:
        raise _Unfit("is neither yes nor no", "Write true or false, yes or no, or 1 or 0")
    return _FLAGS[_spelling(cell)]


def _one_text(cell: Any, kind: str = "category") -> str | None:
    if type(cell) is not str and isinstance(cell, _NOT_PLAIN):
        raise _Unfit("is not one plain value", "Give one piece of text")
    huge = isinstance(cell, int) and abs(cell) > 10**1000  # Python refuses to print the longest
    if huge or len(text := category_text(cell, kind)) > MAX_CELL_LENGTH:
        raise _Unfit(f"is over the limit of {MAX_CELL_LENGTH:,} characters", "Shorten it")
    return text or None


def _entries(cell: Any) -> Any:
    """A list, or one written as JSON, Python or NumPy write it, or text divided at `|`."""
    if _is_bracketed(cell) and "]|" not in cell:
        for parse in (json.loads, _literal):
            with suppress(ValueError, SyntaxError, RecursionError, MemoryError):
                return list(parse(cell))
        inner = cell[1:-1]
        return inner.split(",") if "," in inner else inner.split()
    if isinstance(cell, str):
        return cell.split("|")
    return cell if _is_sequence(cell) else [cell]


def _literal(text: str) -> list[str]:
    """Quoted texts, with or without commas between them."""
    quoted = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
    if not re.fullmatch(rf"\[\s*+(?:(?:{quoted})[\s,]*+)*+\]", text):
        raise ValueError(text)
    return [ast.literal_eval(each) for each in re.findall(quoted, text)]


def _checked_entries(cell: Any) -> Any:
    entries = _entries(cell)
    if len(entries) > MAX_CELL_ENTRIES:
        raise _Unfit(f"is over the limit of {MAX_CELL_ENTRIES:,} entries", "Give fewer")
    return entries


def _entry_text(entry: Any) -> str | None:
    return (
        None if (isinstance(entry, float) and entry != entry) or entry is None else _one_text(entry)
    )


def _categories(cell: Any, commas: bool) -> tuple[str, ...] | None:
    if commas and isinstance(cell, str) and not _is_bracketed(cell):
        cell = [each.replace("\\,", ",") for each in _COMMA.split(cell)]
    texts = map(_entry_text, _checked_entries(cell))
    return tuple(dict.fromkeys(filter(None, texts))) or None


def _vector(cell: Any) -> np.ndarray | None:
    if _is_blank(cell):
        return None
    if isinstance(cell, str) and not _is_bracketed(cell):
        cell = "|".join(re.split(r"[\s,|]+", cell))
    try:
        vector = np.asarray(_checked_entries(cell), np.float64)
    except (TypeError, ValueError, OverflowError):
        vector = np.zeros(())
    if vector.ndim == 1 and np.isnan(vector).all():
        return None
    if vector.ndim != 1 or not np.abs(vector).max() <= MAX_VALUE:
        raise _Unfit(f"is not a list of numbers of at most {MAX_VALUE:g}", "Correct it")
    return vector


def _kind_of_lists(present: list[Any]) -> str:
    """Lists of numbers are vectors, unless they are whole and differ in length, as ids do."""
    lists = [(cell, _entries(cell)) for cell in present[:_SAMPLE]]
    whole = True
    for cell, entries in lists:
        for entry in list(entries[:4]):
            if isinstance(cell, str) and isinstance(entry, str) and not set("'\"") & set(cell):
                with suppress(ValueError):
                    entry = float(entry)
            if isinstance(entry, bool) or not isinstance(entry, Real | Decimal | None):
                return "categories"
            whole = whole and isinstance(entry, int | np.integer)
    lengths = {len(entries) for _, entries in lists}
    return "categories" if whole and (len(lengths) > 1 or lengths == {1}) else "vector"


def flag_in(text: str) -> bool | None:
    """The flag that a word such as `yes` spells, or None."""
    found = _FLAGS.get(text.strip().lower())
    return None if found is None else bool(found)
