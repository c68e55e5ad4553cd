"""Recognising a table that does not hold one event in each row, from its first rows.

Such a table is never converted: the error names its shape and says how to reshape it.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from penchant.data.id_columns import is_gap
from penchant.data.roles import USUAL, USUAL_NAMES
from penchant.tables.table import Table, plain_name

Rows = Sequence[Sequence[str]]

_MELT = "Reshape it to one row for each event, as pandas does with melt() and dropna()"
_EXPLODE = "Reshape it to one row for each event, as pandas does with str.split() and explode()"
_LINES = "Write a line for each event, with the user repeated beside each item"
_MARKS = frozenset(("x", "y", "n", "t", "f", "yes", "no", "true", "false", "\u2713"))
_NUMBER = re.compile(r"[-+]?\d{1,40}(?:[.,]\d+)?(?:[eE][-+]?\d\d?)?")
_BRACKETED = re.compile(r"\[.*\]|\{(?!\W\$)(.*[:,].*|'.*')\}", re.DOTALL)
_SMALLEST_TIME = 1e7  # below 19000101, and below Unix times after April 1970
_LARGEST_SCORE = 10
_ID_NAMES = frozenset().union(*USUAL["user"], *USUAL["item"])
_PLAIN_NAMES = frozenset().union(*(tiers[0] for tiers in USUAL.values()))


class Shape(NamedTuple):
    description: str  # completes "orders.csv ..."
    remedy: str
    certain: bool = False  # otherwise naming both the user and the item overrules it


_GRID = Shape(
    "is a grid, with a row for each user and a column for each item, or the reverse", _MELT
)


def wrong_shape(table: Table, roles: Mapping[str, int], guessed: bool) -> Shape | None:
    """The table's shape, unless it is that of events.

    `roles` may lack the user or the item. `guessed` says that no option chose or dropped a column.
    """
    rows = table.head
    if not rows:
        return None
    names = [plain_name(name) for name in table.columns]
    shape = _numbered_columns(table, names, roles) or _list_lines(table, rows, roles, guessed)
    shape = shape or _list_cells(table, names, roles)
    usual = [name for name in names[1:] if name in USUAL_NAMES]
    if shape or len(usual) > 1 or _PLAIN_NAMES.intersection(usual):
        return shape
    return _grid(table, roles, guessed)


def _numbered_columns(table: Table, names: list[str], roles: Mapping[str, int]) -> Shape | None:
    """Headers such as item1, item2 and item3."""
    if not table.headed or not roles.keys() & {"user", "item"}:
        return None
    stems = [name.rstrip("0123456789") for name in names]
    chosen = {stems[roles[side]] for side in ("user", "item") if side in roles}
    if len(chosen) == 2:
        counts = Counter(stem for stem in stems if stem in chosen & _ID_NAMES)
    else:
        counts = Counter(stem for stem in stems if stem and stem not in chosen)
    for stem, count in counts.items():
        group = [at for at, each in enumerate(stems) if each == stem]
        numbered = any(names[at] != stem for at in group)
        if numbered and count >= (2 if stem in _ID_NAMES else 3):
            first, second = (repr(table.columns[at][:60]) for at in group[:2])
            return Shape(f"is a grid or wide table, with columns {first}, {second}, etc", _MELT)
    return None


def _list_lines(table: Table, rows: Rows, roles: Mapping[str, int], guessed: bool) -> Shape | None:
    """Lines that go on with as many items as the user has, or the basket holds."""
    if any(re.fullmatch(r"\d+:", row[0]) and not any(row[1:]) for row in rows):
        return Shape("has blocks of rows, each under a line with its id", _LINES, certain=True)
    # Under a header, the list starts in the last column that has a name.
    start = (
        max(at for at, name in enumerate(table.columns) if name or not at) if table.headed else 1
    )
    if table.headed and roles.get("item", start) != start:
        return None
    lines = [[cell for cell in row[start:] if cell] for row in rows]
    firsts, later = {line[0] for line in lines if line}, [c for line in lines for c in line[1:]]
    kinds = set(map(_kind, firsts))
    gaps = (not all(row[start:][: len(line)]) for row, line in zip(rows, lines, strict=True))
    if _share(gaps) > 0.1 or _share(_kind(cell) in kinds for cell in later) < 0.8:
        return None
    lengths = Counter(map(len, lines))
    usual = lengths[0] + lengths[1] if table.headed else max(lengths.values())
    odd, long = len(lines) - usual, max(lengths) > 3
    # A few rows with a value missing or one cell too many are only bad rows.
    ragged = odd >= len(lines) / 5 and (long or odd > 2)
    ragged &= long or len(lengths) > 2 or table.headed or kinds == {"text"}
    repeating = guessed and not table.headed and kinds == {"text"} and firsts.intersection(later)
    if ragged or repeating:
        return Shape("has a list of items on each line", _LINES)
    return None


def _list_cells(table: Table, names: list[str], roles: Mapping[str, int]) -> Shape | None:
    """A column of ids whose cells each hold several."""
    sides = [roles[side] for side in ("item", "user") if side in roles]
    users = table.sample(roles.get("user", 0))
    once_each = len(set(users)) == len(users)
    for at in sides if len(sides) == 2 else range(len(names)):
        cells = [cell for cell in table.sample(at) if cell]
        singular = re.sub("(s|list)$", "", names[at])
        plural = names[at] == "basket" or (singular != names[at] and singular in _ID_NAMES)
        bracketed = _share(map(_BRACKETED.fullmatch, cells)) > 0.8
        bracketed = bracketed and (plural or any(re.search("[,:'\" ]", cell) for cell in cells))
        if bracketed or any(_are_lists(cells, mark, plural, once_each) for mark in ",;| "):
            description = f"has a list in each cell of {table.describe(at)}"
            return Shape(description, _EXPLODE, certain=at in sides and (bracketed or plural))
    return None


def _are_lists(cells: list[str], mark: str, plural: bool, once_each: bool) -> bool:
    """Whether `mark` separates ids. `once_each` says that no user has a second row.

    Titles and composite ids have separators too, but their pieces keep to their places. The words
    of names do not, as in "milk chocolate" and "chocolate bar".
    """
    lists = [[piece.strip() for piece in cell.split(mark)] for cell in cells]
    if _share(len(pieces) > 1 for pieces in lists) < (0.2 if plural or mark != " " else 0.5):
        return False
    lengths = set(map(len, lists))
    coded = all(re.search(r"\d", piece) for pieces in lists for piece in pieces)
    if coded and (plural or len(lengths) > 2):
        return True
    if plural and (mark in ";|" or (mark == "," and once_each)):
        return True
    if mark == " " and not once_each:
        return False
    later = {piece for pieces in lists for piece in pieces[1:]}
    firsts = {pieces[0] for pieces in lists}
    moving = len(firsts) > 1 and _share(piece in later for piece in firsts) >= 0.5
    return moving and (len(lengths) > 1 or (min(lengths) > 2 and len(set(cells)) > len(cells) / 2))


def _grid(table: Table, roles: Mapping[str, int], guessed: bool) -> Shape | None:
    """Users down one side and items along the other, with scores or marks between."""
    if any("Column Labels" in row for row in (table.columns, *table.head[:2])):  # Excel's pivots
        return _GRID
    corner = plain_name(table.head[0][0])
    # Where ids are numbers, the row that holds them does not look like a header.
    labelled = not table.headed and (not corner or corner in _ID_NAMES)
    if labelled and _ID_NAMES.intersection(map(plain_name, table.sample(0)[1:2])):
        return Shape("runs sideways", "Transpose it, to have one row for each event", certain=True)
    first, *body = (table.sample(at)[labelled:] for at in range(min(len(table.columns), 30)))
    body = [column for column in body if any(column)]
    item = table.sample(roles.get("item") or 1)[labelled:] if len(body) > 1 else []
    if not item or any(_share(_kind(c) == "number" for c in column) < 0.8 for column in body):
        return None
    steps = [_number(cell) for cell in table.sample(3)]
    if not table.headed and steps == sorted(steps) and len(set(steps)) >= min(len(steps), 5):
        return None  # a count of steps, in the place of the time
    rows = len(first)
    distinct = len(set(first)) == rows >= 3  # as a grid's first column is
    wide = len(body) > 3  # more columns than there are roles
    fractions = all(_share(_number(cell) % 1 for cell in each) > 0.3 for each in (item, body[1]))
    gaps = not any(map(all, (item, *body[:2])))
    scores = len(body) > 2 and all(map(_are_scores, body[:3])) and (table.headed or rows > 4)
    marks = rows > 4 and all(_number(cell) in (0, 1) for cell in item + body[1])
    sizes = [max(map(_number, each)) for each in body]
    alike = len(body) > 2 and rows > 4 and max(sizes) < 2 * min(sizes) and not table.headed
    is_grid = distinct and (gaps or scores or marks)
    if not (table.headed and roles.keys() >= {"user", "item"}):  # headers outweigh weaker signs
        is_grid |= fractions or (wide and _are_scores(item))
        is_grid |= guessed and distinct and (wide or labelled or alike)
        is_grid |= guessed and alike and (wide or rows > 20)
    return _GRID._replace(certain=fractions and wide) if is_grid else None


def _are_scores(cells: list[str]) -> bool:
    return _share(abs(_number(cell)) <= _LARGEST_SCORE for cell in cells) > 0.5


def _kind(cell: str) -> str:
    """What a grid may hold is a "number". A "large" one is an id or a time."""
    if _NUMBER.fullmatch(cell):
        return "number" if abs(_number(cell)) < _SMALLEST_TIME else "large"
    return "number" if not cell or is_gap(cell) or cell.lower() in _MARKS else "text"


def _number(cell: str) -> float:
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else 0


def _share(tests: Iterable[object]) -> float:
    results = list(map(bool, tests))
    return sum(results) / len(results) if results else 0
