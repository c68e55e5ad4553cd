"""Deciding a table's layout from its first lines: the delimiter, the header and the first row.

DuckDB can guess these too, but its guesses drop rows and change ids without a word.
"""

import re
from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import dataclass
from itertools import islice

from penchant.tables.records import SPACES, split_records
from penchant.tables.table import SAMPLE_ROWS, plain_name

_SAMPLE_CHARACTERS = 2**18
_HEADER_DEPTH = 50

# In order of preference. Text seldom holds the first two, and often holds the last.
_DELIMITERS = ("\t", "::", ";", "|", ",", SPACES)
_NUMBER = re.compile(r"[-+]?(?=[.,]?\d)\d*+(?:[.,]\d*+)?(?:[eE][-+]?\d+)?")
FENCE = "```"  # Markdown puts it round pasted text
COMMENT = re.compile(rf"(?:#+|%+|//)(?:\s|$)|{FENCE}")


@dataclass(frozen=True)
class TextLayout:
    """Where the table lies among some rows."""

    start: int  # how many rows come before the data, blank ones and the header included
    header: list[str] | None
    width: int
    sample: list[list[str]]  # the first rows of data
    recognised: int  # how many of the header's names are known


def first_lines(lines: Iterable[str]) -> list[str]:
    sample, filled, characters = [], 0, 0
    for line in lines:
        sample.append(line)
        filled += bool(line.strip())
        characters += min(len(line), _SAMPLE_CHARACTERS // 16) + 16
        if filled == SAMPLE_ROWS or characters > _SAMPLE_CHARACTERS:
            break
    return sample


def find_layout(
    lines: list[str], known: Container[str], delimiter: str | None
) -> tuple[str, TextLayout]:
    """The delimiter and layout of a file that starts with `lines`. `known` holds plain names."""
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?\1*', lines[0], re.IGNORECASE)):
        delimiter, lines = delimiter or declared[1], ["", *lines[1:]]
    candidates = [delimiter] if delimiter else [d for d in _DELIMITERS if d in "".join(lines)]
    rows = {d: [cells for _, cells in split_records(lines, d)] for d in candidates or [","]}
    if SPACES in rows:  # NumPy writes a header as a comment, whose mark is no column
        rows[SPACES] = [_without_mark(row, known) for row in rows[SPACES]]
    layouts = {d: layout_of_rows(rows[d], known) for d in rows}
    votes = {d: _agreeing_rows(rows[d]) for d in rows}

    def merit(candidate: str) -> tuple[bool, bool, bool, bool, float, int]:
        plausible = votes[candidate] > 0 and votes[candidate] * 2 >= max(votes.values())
        named = layouts[candidate].recognised >= 2
        return (
            named and (plausible or candidate != SPACES),
            plausible,
            candidate != SPACES,
            candidate in _DELIMITERS[:2],
            votes[candidate],
            layouts[candidate].width,
        )

    best = max(rows, key=merit)
    return best, layouts[best]


def _without_mark(row: list[str] | None, known: Container[str]) -> list[str] | None:
    marked = row and row[0] in ("#", "%") and _recognised(row, known) >= 2
    return row[1:] if row and marked else row


def _agreeing_rows(rows: list[list[str] | None]) -> float:
    """How many rows share the commonest width. Those cut inside quotes count for less."""
    votes: dict[int, float] = {}
    for row in rows:
        if row and len(row) > 1 and any(row):
            cut_quote = any(cell.count('"') % 2 for cell in row)
            votes[len(row)] = votes.get(len(row), 0) + (0.6 if cut_quote else 1)
    return max(votes.values(), default=0)


def layout_of_rows(rows: Iterable[list[str] | None], known: Container[str]) -> TextLayout:
    """The header and the start of the data, below any titles. None is a row that is broken."""
    filled: list[tuple[int, list[str]]] = []
    first_broken = None
    for at, row in enumerate(rows):
        if row is None:
            first_broken = at if first_broken is None else first_broken
        elif any(cells := [cell.strip() for cell in row]):
            filled.append((at, cells))
    if not filled:
        return TextLayout(0, None, 0 if first_broken is None else 1, [], 0)
    table = [cells for _, cells in filled]
    forms = [tuple(map(_form, cells)) for cells in table]
    first = _known_header(table, forms, known)
    headed = first is not None
    if first is None:
        first = _below_titles(table, forms)
        headed = _is_header(table[first], table[first + 1 :], known)
    if headed:
        header = table[first]
        if table[first + 1 :] and _is_rule(table[first + 1]):
            first += 1
        recognised = _recognised(header, known)
        return TextLayout(filled[first][0] + 1, header, len(header), table[first + 1 :], recognised)
    widths = Counter(map(len, table[first:]))
    width = max(widths, key=lambda each: (each > 1, widths[each]))
    start = filled[first][0] if first_broken is None else min(filled[first][0], first_broken)
    return TextLayout(start, None, width, table[first:], 0)


def _is_rule(row: list[str]) -> bool:
    """Database shells and Markdown draw a line under the header."""
    return "--" in "".join(row) and not "".join(row).strip("-+:| ")


def _form(cell: str) -> str:
    """A cell's pattern of digits and letters: `u17` and `u204` have the same."""
    if _NUMBER.fullmatch(cell):
        return "0"
    return re.sub(r"[^\W\d]+", "a", re.sub(r"\d+", "0", cell[:100]))


def _recognised(row: list[str], known: Container[str]) -> int:
    return sum(name in known for name in {plain_name(cell[:200]) for cell in row})


def _known_header(
    table: list[list[str]], forms: list[tuple[str, ...]], known: Container[str]
) -> int | None:
    """The row with most known names, if it has two and no data lies above it."""
    best, most = None, 1
    for at, row in islice(enumerate(table), _HEADER_DEPTH):
        if (count := _recognised(row, known)) > most:
            best, most = at, count
        elif sum(map(bool, row)) > 1 and (forms[at][0] == "0" or forms[at] == forms[-1]):
            break
    return best


def _below_titles(table: list[list[str]], forms: list[tuple[str, ...]]) -> int:
    """The first row that is neither a comment nor a lone cell unlike the ids beneath it."""
    id_forms = {form[0] for form in forms if sum(map(bool, form)) > 1} | {"0"}
    for at, row in enumerate(table):
        lone = sum(map(bool, row)) == 1 and row[0] and forms[at][0] not in id_forms
        if not lone and not COMMENT.match(row[0]):
            return at
    return 0


def _is_header(row: list[str], below: list[list[str]], known: Container[str]) -> bool:
    """Whether a first row with at most one known name is unlike the rows beneath it."""
    unlike = False
    for position, cell in enumerate(row):
        column = [each[position] for each in below if position < len(each) and each[position]]
        form, forms = _form(cell), [_form(each) for each in column]
        if form == "0" or ("0" in form and form in forms):
            return False
        if cell and column:
            numbers = sum(each == "0" or ("0" in each and "0" not in form) for each in forms)
            unlike |= cell not in column and numbers >= 0.8 * len(column)
    return unlike or _recognised(row, known) > 0
