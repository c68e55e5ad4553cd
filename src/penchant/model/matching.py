"""Which items of a catalogue meet a condition."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from difflib import get_close_matches
from functools import lru_cache, reduce
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from penchant.data.attribute_cells import category_text
from penchant.data.catalogue import Catalogue, CategoriesColumn, CodedColumn, Column
from penchant.errors import SettingsError
from penchant.kernels.arrays import among, read_only
from penchant.kernels.matching import Checks, look_up
from penchant.model.allowed import Allowed, packed
from penchant.model.conditions import ORDERINGS, Comparison, Condition, shown

_ORDERINGS = dict(
    zip(ORDERINGS, (np.less, np.less_equal, np.greater, np.greater_equal), strict=True)
)
_CODED = CodedColumn, CategoriesColumn
_FEW_VALUES = 3  # up to here, a pass over the column for each is quicker than a look-up
_MOST_VERDICTS = 2**12  # that an answer may keep for the ranking to look up
_MARKS, _NARROW = 512, 1 / 8  # limits that so few of a sample meet are worth a pass
_KEPT_BYTES, _MOST_KEPT = 2**25, 256  # for the answers, and again for their parts


class _Test(NamedTuple):
    """A comparison in a column's own numbers. Two that are equal pass the same items."""

    column: Column
    version: int
    operator: str
    values: tuple[float, ...]


class _Tests(NamedTuple):
    needs_all: bool
    parts: "tuple[_Test | _Tests, ...]"


class Matcher:
    """Finds which of a number of items meet a condition. Threads can share it.

    It keeps its latest answers, and the parts that they were made of. Each
    is filed under the versions of its columns, so none is ever stale.
    """

    def __init__(self, items: int) -> None:
        self.items = items
        room = min(_MOST_KEPT, 8 * _KEPT_BYTES // max(items, 1))
        # The finder holds no reference back, so a matcher that is replaced is freed at once.
        self._allowed = lru_cache(room)(_Finder(items, room).find)

    def matching(self, condition: Condition, catalogue: Catalogue) -> Allowed:
        """Good until the catalogue changes."""
        return self._allowed(_bound(condition, catalogue))


class _Finder:
    def __init__(self, items: int, room: int) -> None:
        self._all, self._bits = packed(np.ones(items, bool)), lru_cache(room)(self._compare)
        self._marks = lru_cache(room)(_marks_of)

    def find(self, tests: _Test | _Tests) -> Allowed:
        checks, others = _put_off(_needed(tests), self._marks)
        return Allowed.of(self._joined(True, map(self._passing, others)), checks)

    def _passing(self, tests: _Test | _Tests) -> np.ndarray:
        if isinstance(tests, _Tests):
            return self._joined(tests.needs_all, map(self._passing, tests.parts))
        return self._bits(tests)

    def _joined(self, needs_all: bool, parts: Iterator[np.ndarray]) -> np.ndarray:
        if (first := next(parts, None)) is None:
            return self._all if needs_all else np.zeros_like(self._all)
        return reduce(np.bitwise_and if needs_all else np.bitwise_or, parts, first)

    @staticmethod
    def _compare(test: _Test) -> np.ndarray:
        column, _, operator, values = test
        if operator in ORDERINGS:
            return packed(_ORDERINGS[operator](column.values, values[0]))
        held = holding(column, values)
        return packed(held if operator == "$in" else ~held)


def _put_off(
    parts: list[_Test | _Tests], marks_of: Callable[[Column, int], list[float]]
) -> tuple[Checks, list[_Test | _Tests]]:
    """One number's limits and one list of categories, as `Checks`; and the other parts.

    These vary the most between requests, so a pass over their columns would seldom serve again.
    Narrow limits also leave wider ones, at the column's marks, whose pass does.
    """
    checks, tests, wider = Checks(), [part for part in parts if isinstance(part, _Test)], []
    limits = [test for test in tests if test.operator in ORDERINGS]
    taken = [limit for limit in limits if limit.column is limits[0].column]
    if taken:
        lows, highs = zip(*map(_ends_of, taken), strict=True)
        column, version, *_ = taken[0]
        checks = Checks(read_only(column.values), max(lows), min(highs))
        marks = marks_of(column, version)
        first, last = bisect_left(marks, checks.low), bisect_right(marks, checks.high)
        if last - first <= _NARROW * _MARKS:
            ends = {"$gt": marks[:first][-1:], "$lt": marks[last : last + 1]}
            wider = [_Test(column, version, side, tuple(at)) for side, at in ends.items() if at]
    for test in tests:
        column, _, operator, values = test
        if isinstance(column, _CODED) and len(values) > 1:
            verdicts = _verdicts(column, values) ^ (operator == "$nin")
            if len(verdicts) <= _MOST_VERDICTS:
                checks = checks._replace(codes=read_only(column.values), verdicts=verdicts)
                taken.append(test)
                break
    return checks, [part for part in parts if part not in taken] + wider


def _marks_of(column: Column, version: int) -> list[float]:
    """A sorted sample of a column's numbers, to be filed under its version."""
    sample = column.values[:: 1 + len(column.values) // _MARKS]
    return list(np.sort(sample[~np.isnan(sample)]).tolist())


def _ends_of(limit: _Test) -> tuple[float, float]:
    """The least and the greatest number that pass."""
    (value,), is_strict = limit.values, limit.operator in ("$lt", "$gt")
    if limit.operator in ("$gt", "$gte"):
        return math.nextafter(value, math.inf) if is_strict else value, math.inf
    return -math.inf, math.nextafter(value, -math.inf) if is_strict else value


def _needed(tests: _Test | _Tests) -> list[_Test | _Tests]:
    """The parts that must each hold."""
    if isinstance(tests, _Tests) and tests.needs_all:
        return [each for part in tests.parts for each in _needed(part)]
    return [tests]


def column_named(catalogue: Catalogue, name: Any) -> Column:
    """The column of an attribute that a rule may name."""
    if not catalogue:
        raise SettingsError(
            f"A rule names the attribute {shown(name)}, and the model has no catalogue. "
            "Fit it with with_items (--items), or give it one with set_items (PUT /v1/items)."
        )
    if name not in catalogue.columns:
        names = list(catalogue.columns)
        near = get_close_matches(str(name)[:256], names, 1)
        listed = ", ".join(map(shown, names[:20])) + ", ..." * (len(names) > 20)
        hint = f"Did you mean {shown(near[0])}?" if near else f"It has {listed}."
        raise SettingsError(f"The catalogue has no attribute {shown(name)}. {hint}")
    if (column := catalogue.columns[name]).kind == "vector":
        raise SettingsError(f"{shown(name)} is a vector, which no rule can use. Name another.")
    return column


def holding(column: Column, values: Sequence[float]) -> np.ndarray:
    """Which items have any of these values, given as `values_at` gives them."""
    cells = column.values
    if isinstance(column, _CODED) and (len(values) > _FEW_VALUES or column.kind == "categories"):
        found = np.empty(len(cells), bool)
        look_up(_verdicts(column, values), cells, found)
        return found
    if len(values) > _FEW_VALUES:
        return among(cells, np.sort(values))
    found = cells == values[0] if values else np.zeros(len(cells), bool)
    for value in values[1:]:
        found |= cells == value
    return found


def _verdicts(column: CodedColumn | CategoriesColumn, values: Sequence[float]) -> np.ndarray:
    """Whether a cell has any of these values, by its code plus one."""
    verdicts = np.zeros(1 + len(column.vocabulary), bool)
    verdicts[1:][np.array(values, np.int64)] = True
    if not isinstance(column, CategoriesColumn):
        return verdicts
    held = np.logical_or.reduceat(verdicts[1:][column.members], column.offsets[:-1])
    return np.append(False, held)


def values_at(column: Column, row: int) -> list[float]:
    """An item's values in the column's own numbers. An empty cell has none."""
    cell = column.values.item(row)
    if cell == column.EMPTY or cell != cell:
        return []
    if isinstance(column, CategoriesColumn):
        return list(column.members[column.offsets[cell] : column.offsets[cell + 1]].tolist())
    return [cell]


def _bound(condition: Condition, catalogue: Catalogue) -> _Test | _Tests:
    if not isinstance(condition, Comparison):
        parts = tuple(_bound(part, catalogue) for part in condition.parts)
        return _Tests(condition.needs_all, parts)
    name, operator, given = condition
    column = column_named(catalogue, name)
    if operator in ORDERINGS and column.kind != "number":
        raise SettingsError(
            f"{shown(name)} is of the kind {column.kind}, and only numbers have an order. "
            "List the values that you want, or make it a number with kinds= (--kind)."
        )
    # Most texts come spelled as the column spells them.
    codes = column.vocabulary.codes if isinstance(column, _CODED) else {}
    values = {
        codes[value] if type(value) is str and value in codes else _own_number(column, name, value)
        for value in given
    }
    return _Test(
        column, column.version, operator, tuple(sorted(v for v in values if v is not None))
    )


def _own_number(column: Column, name: str, value: Any) -> float | None:
    """A value as the column holds it. None for a text that no item has."""
    is_flag = isinstance(value, bool | np.bool_)
    if isinstance(column, _CODED):
        if isinstance(value, str) or (not is_flag and math.isfinite(_number(value))):
            return column.vocabulary.codes.get(category_text(value, column.kind))
    elif column.kind == "flag" and is_flag:
        return int(value)
    elif column.kind == "number" and not is_flag and not math.isnan(number := _number(value)):
        return number
    wanted = {"number": "a number", "flag": "true or false"}.get(column.kind, "text")
    raise SettingsError(
        f"{shown(name)} is of the kind {column.kind}, so a rule must compare it with {wanted}; "
        f"got {shown(value)}."
    )


def _number(value: Any) -> float:
    """NaN for what is no number."""
    if isinstance(value, Real | Decimal):
        with suppress(OverflowError, ValueError):
            # By way of text, a float32 is 19.99 and not 19.989999771, as in the catalogue.
            return float(str(value) if isinstance(value, np.float32) else value)
    return math.nan
