"""What every kind of source looks like to the readers of events and of side tables."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from penchant.tables.cells import Cells, Fault

SAMPLE_ROWS = 200
SAMPLE_COLUMNS = 128  # of a source that is not text

# As in RecBole's `user_id:token`, or in `rating (float)`.
_DECLARED_TYPE = re.compile(
    r"(?<=.)[:(\[] ?(token|u?int|integer|long|float|double|number|str|string|text)\d*(_seq)?[)\]]?$"
)


class Wanted(NamedTuple):
    """A column to scan, and what it will be taken as."""

    position: int
    kind: Literal["id", "number", "time", "text", "any"]  # "any" keeps lists as lists
    time_format: str | None = None


@dataclass
class Scan:
    cells: list[Cells]
    broken: list[Fault] = field(default_factory=list)  # rows that did not divide into cells


class Table(ABC):
    """One file, sheet or dataframe."""

    name: str
    columns: list[str]
    headed = True  # otherwise `columns` are made up from positions
    from_text = False  # the source does not say which type its ids have
    semicolons = False  # it is delimited by them, so a comma may be a decimal mark
    borrowed = False  # scans return the caller's own arrays, which must not be changed or kept

    @abstractmethod
    def scan(self, wanted: Sequence[Wanted]) -> Scan:
        """The cells of some columns, without blank rows."""

    def survey(self) -> None:  # noqa: B027
        """Where each row names its own columns, find them all, and not just the first rows'."""

    def rows_with(self, position: int, count: int) -> np.ndarray:
        """After `survey`, a mask of the scan's `count` rows that have this column, even empty."""
        return np.ones(count, bool)

    @cached_property
    def head(self) -> list[list[str]]:
        """The first rows as text, where the source can show them. They may differ in length."""
        return [row for row in self._first_rows() if any(row)]

    def _first_rows(self) -> Iterable[list[str]]:
        return []

    def sample(self, position: int) -> list[str]:
        """One column of `head`."""
        return [row[position] if position < len(row) else "" for row in self.head]

    def place(self, row: int) -> str:
        """Where a user finds a row of the scan."""
        return f"row {row} (counting from 0)"

    def describe(self, position: int) -> str:
        name = self.columns[position]
        return f"column {name[:60]!r}" if self.headed and name else f"column {position}"

    def listing(self) -> str:
        if not self.headed:
            return f"It has no header, and its columns are 0 to {len(self.columns) - 1}."
        more = ", ..." if len(self.columns) > 30 else ""
        return f"Its columns are {', '.join(repr(n[:60]) for n in self.columns[:30])}{more}."


def plain_name(name: str) -> str:
    """A header without case, spaces, punctuation or type: `User ID` and `user_id:int` match."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\W_]+", "", _DECLARED_TYPE.sub("", folded.strip()))


def positional_names(count: int) -> list[str]:
    return [f"column {position}" for position in range(count)]
