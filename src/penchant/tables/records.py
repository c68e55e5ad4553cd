"""Splitting a text file into lines, and lines into cells, in Python."""

import codecs
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from penchant.errors import DataError
from penchant.limits import MAX_LINE_LENGTH

SPACES = " "
"""The delimiter that stands for any run of white space."""

QUOTING_DELIMITERS = (",", ";")
"""Files with any other delimiter are often written without quoting, and hold stray quotes."""

Record = tuple[int, list[str] | None]
"""The line where a record starts, and its cells, or None if a quote in it is never closed."""

_INSIDE_QUOTES = r'(?:[^"]++|"")*+'
_STILL_OPEN = re.compile(_INSIDE_QUOTES)
_OPENING = re.compile(rf' *+"{_INSIDE_QUOTES}')


@dataclass(frozen=True)
class TextFile:
    path: Path
    name: str
    encoding: str

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")

    def lines(self) -> Iterator[str]:
        """Each line without its ending, of whichever kind."""
        number = 0
        with open(self.path, encoding=self.encoding) as file:
            try:
                for line in iter(partial(file.readline, MAX_LINE_LENGTH + 1), ""):
                    number += 1
                    line = line.removesuffix("\n")
                    if len(line) > MAX_LINE_LENGTH:
                        raise DataError(
                            f"{self.name}, line {number} is over {MAX_LINE_LENGTH:,} characters "
                            "long. Put each row on a line of its own."
                        )
                    yield line.removeprefix("\ufeff") if number == 1 else line
            except UnicodeError as error:
                raise self.not_text(self._where(error, number)) from None

    def _where(self, error: UnicodeError, last_good: int) -> str:
        if not isinstance(error, UnicodeDecodeError):
            return ""
        # The decoder runs a block ahead of the lines handed out.
        line = last_good + error.object.count(b"\n", 0, error.start) + 1
        return f" (line {line}, byte 0x{error.object[error.start]:02x})"

    def not_text(self, where: str = "") -> DataError:
        return DataError(
            f"{self.name} is not {self.encoding} text{where}. Save it as UTF-8, or name its "
            'encoding, such as encoding="cp1252", "latin-1" or "utf-16" (--encoding).'
        )


def split_records(lines: Iterable[str], delimiter: str) -> Iterator[Record]:
    """Records in order, blank ones too. A cell in double quotes may hold delimiters and lines."""
    splitter = _QuotedSplitter(delimiter)
    plain_delimiter = None if delimiter == SPACES else delimiter
    numbered = enumerate(lines, 1)
    for number, line in numbered:
        if '"' not in line:
            yield number, line.split(plain_delimiter)
            continue
        while True:
            cells, taken = splitter.across_lines(line, numbered)
            if cells is not None:
                yield number, cells
                break
            # The quote is stray. Each line that it swallowed is a record of its own, and the
            # last of them, being the first with another quote, may open a real one.
            lone = deque([(number, line), *taken])
            number, line = lone.pop() if taken else (0, "")
            yield from ((at, splitter.one_line(text)) for at, text in lone)
            if not taken:
                break


class _QuotedSplitter:
    def __init__(self, delimiter: str) -> None:
        self.delimiter = delimiter
        self.always_quotes = delimiter in QUOTING_DELIMITERS
        self.gap = re.compile(r"\s+" if delimiter == SPACES else re.escape(delimiter))
        end = r"(\s+|\Z)" if delimiter == SPACES else rf" *+({self.gap.pattern}|\Z)"
        self.quoted = re.compile(rf' *+"({_INSIDE_QUOTES})"{end}')

    def one_line(self, line: str) -> list[str] | None:
        cells, _, strays = self._split(self._trimmed(line), may_continue=False)
        unclosed = any(cell.count('"') % 2 for cell in strays)
        return None if unclosed and self.always_quotes else cells

    def across_lines(
        self, line: str, following: Iterator[tuple[int, str]]
    ) -> tuple[list[str] | None, list[tuple[int, str]]]:
        """The record that starts at `line`, if it is well quoted, and the further lines read."""
        cells, rest, strays = self._split(self._trimmed(line), may_continue=True)
        taken: list[tuple[int, str]] = []
        length = len(line)
        while rest is not None and not strays:
            pieces = [line[line.rindex(rest) :] if not taken else rest]
            for number, more in following:
                taken.append((number, more))
                pieces.append(more)
                length += len(more) + 1
                if length > MAX_LINE_LENGTH:
                    return None, taken
                if not _STILL_OPEN.fullmatch(more):
                    break
            else:
                return None, taken
            further, rest, strays = self._split("\n".join(pieces), may_continue=True)
            cells += further
        if strays or (taken and not self.always_quotes and self._are_rows(line, taken, len(cells))):
            return None, taken
        return cells, taken

    def _trimmed(self, line: str) -> str:
        return line.strip() if self.delimiter == SPACES else line

    def _are_rows(self, line: str, taken: list[tuple[int, str]], width: int) -> bool:
        """Whether lines between two quotes look like whole rows, and not like one long cell."""
        counts = [text.count(self.delimiter) for text in (line, *(t for _, t in taken)) if text]
        return len(set(counts)) == 1 and sum(counts) >= width

    def _split(self, text: str, may_continue: bool) -> tuple[list[str], str | None, list[str]]:
        """The cells, the text from a quote that is still open, and cells that misuse a quote."""
        cells: list[str] = []
        strays: list[str] = []
        at = 0
        while True:
            if quoted := self.quoted.match(text, at):
                cells.append(quoted[1].replace('""', '"'))
                if not quoted[2]:
                    return cells, None, strays
                at = quoted.end()
                continue
            opening = _OPENING.match(text, at)
            if opening and may_continue and opening.end() == len(text):
                return cells, text[at:], strays
            gap = self.gap.search(text, at)
            cells.append(text[at : gap.start() if gap else None])
            if opening:
                strays.append(cells[-1])
            if not gap:
                return cells, None, strays
            at = gap.end()
