"""Turning items' attributes into unit-length tf-idf features."""

import json
import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from penchant.data.catalogue import Catalogue, CategoriesColumn, CodedColumn, Column
from penchant.limits import MAX_CELL_ENTRIES, MAX_TERMS
from penchant.model.archive import Members, require
from penchant.model.packing import pack_texts, unpack_texts

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# A term that one item has links it to no other. It may yet link it to one that comes later, so a
# small catalogue keeps those too.
_LEAST_TERMS = 1024
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # in Thai, kana and Han, each sign is a word
_LETTER = f"[^\\W_{_UNSPACED}]"
# Accents, and the vowel signs of Hebrew, Arabic and India's scripts, which `\w` leaves out.
_MARKS = "".join(c for c in map(chr, range(0x300, 0xE00)) if unicodedata.category(c)[0] == "M")
_WORD = re.compile(f"[{_UNSPACED}]|{_LETTER}+(?:[{_MARKS}]{_LETTER}*)*")


@dataclass(frozen=True, eq=False)
class Terms:
    """What the features' columns stand for: first words and categories, then vectors' entries."""

    names: list[tuple[str, str]]  # an attribute, and a word or category of it
    weights: np.ndarray  # float32: the inverse document frequency of each name
    vectors: dict[str, int]  # the length of each vector attribute

    @classmethod
    def of(cls, catalogue: Catalogue) -> Self:
        counts: dict[tuple[str, str], int] = {}
        vectors, items = dict[str, int](), 0
        for attribute, column in sorted(catalogue.content().items()):
            items = len(column)
            if column.kind == "vector":
                vectors |= {attribute: column.values.shape[1]} if column.values.any() else {}
                continue
            cells, holders = np.unique(column.values, return_counts=True)
            found: dict[str, int] = {}
            for cell, count in zip(cells.tolist(), holders.tolist(), strict=True):
                for text in _texts_in(column, cell):
                    found[text] = found.get(text, 0) + count
            counts |= {(attribute, text): count for text, count in found.items()}
        room = min(max(sum(count > 1 for count in counts.values()), _LEAST_TERMS), MAX_TERMS)
        names = sorted(sorted(counts), key=counts.__getitem__, reverse=True)[:room]
        weights = np.log((items + 1) / np.array([counts[name] for name in names], np.float64))
        return cls(names, weights.astype(np.float32), vectors)

    def __len__(self) -> int:
        return len(self.names) + sum(self.vectors.values())

    @cached_property
    def _places(self) -> dict[str, dict[str, int]]:
        places: dict[str, dict[str, int]] = {}
        for place, (attribute, text) in enumerate(self.names):
            places.setdefault(attribute, {})[text] = place
        return places

    def name_of(self, term: int) -> tuple[str, str | None]:
        """An entry of a vector has no name of its own."""
        if term < len(self.names):
            return self.names[term]
        ends = len(self.names) + np.cumsum(list(self.vectors.values()))
        return list(self.vectors)[ends.searchsorted(term, side="right")], None

    def features(self, catalogue: Catalogue, rows: np.ndarray | slice) -> "csr_array":
        """Float32 [row, term]. An item's words and categories together weigh as much as a vector.

        A row is of length 1, or empty where none of the item's terms is known.
        """
        from scipy import sparse

        columns = catalogue.content()
        count = len(next(iter(columns.values())).values[rows])
        named = sparse.csr_array((count, len(self.names)), dtype=np.float32)
        for attribute, places in self._places.items():
            column = columns[attribute]
            cells, which = np.unique(column.values[rows], return_inverse=True)
            found = [
                sorted(places[text] for text in _texts_in(column, cell) if text in places)
                for cell in cells.tolist()
            ]
            terms = np.array([term for each in found for term in each], np.int32)
            table = self.weights[terms], terms, np.cumsum([0, *map(len, found)])
            named += sparse.csr_array(table, (len(cells), len(self.names)))[which]
        vectors = (
            sparse.csr_array(columns[name].values[rows].reshape(count, length))
            for name, length in self.vectors.items()
        )
        return _unit_rows(sparse.hstack([*map(_unit_rows, (named, *vectors))], format="csr"))

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            **pack_texts("content.names", map(json.dumps, self.names)),
            **pack_texts("content.vectors", self.vectors),
            "content.lengths": np.array(list(self.vectors.values()), np.int64),
            "content.weights": self.weights,
        }

    @classmethod
    def restore(cls, members: Members) -> Self:
        weights = members.array("content.weights", np.float32, low=1e-12, high=100)
        names = map(json.loads, unpack_texts(members, "content.names", len(weights)))
        lengths = members.array("content.lengths", np.int64, low=0, high=MAX_CELL_ENTRIES).tolist()
        vectors = dict(zip(unpack_texts(members, "content.vectors"), lengths, strict=True))
        terms = cls([(attribute, str(text)) for attribute, text in names], weights, vectors)
        kinds = members.header["catalogue"]
        require(
            all(kinds[name] in ("category", "categories", "text") for name in terms._places)
            and all(kinds[name] == "vector" for name in vectors),
            "its terms are not those of its catalogue",
        )
        return terms


def _texts_in(column: Column, cell: int) -> set[str]:
    """The words or categories of one of a column's `values`."""
    if cell < 0:
        return set()
    if isinstance(column, CategoriesColumn):
        codes = column.members[column.offsets[cell] : column.offsets[cell + 1]].tolist()
        return {column.vocabulary.entries[code] for code in codes}
    assert isinstance(column, CodedColumn)
    text = column.vocabulary.entries[cell]
    if column.kind == "category":
        return {text}
    return set(_WORD.findall(unicodedata.normalize("NFKC", text).casefold()))


def _unit_rows(table: "csr_array") -> "csr_array":
    """In place."""
    owners = np.repeat(np.arange(table.shape[0], dtype=np.int32), np.diff(table.indptr))
    table.data /= np.sqrt(np.bincount(owners, np.square(table.data, dtype=np.float64)))[owners]
    return table
