"""Converting cells to numbers, however their decimals and thousands are written."""

import math
import re
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from penchant.kernels.arrays import narrowed
from penchant.limits import MAX_VALUE
from penchant.tables.cells import (
    MISSING,
    BadCell,
    Cells,
    Fault,
    cells_of,
    convert_others,
    faults_where,
    refuse_faults,
)

_NOT_A_NUMBER = ("is not a number", "Correct it")
_TWO_READINGS = (
    "could hold either a decimal mark or a thousands separator",
    "Write the column with decimal points and no thousands separators",
    True,
)
_ACCOUNTING = re.compile(r"^(?:\((\d[^()]*)\)|(\d.*)-)$")  # (3) and 3- are both -3
_NO_CENTS = re.compile(r"(?<=\d[.,])[-\u2013\u2014]{1,2}$")
_TRUTHS = {"true": 1.0, "false": 0.0}

# For each decimal mark: a number written with it, with or without separators between thousands.
_WRITTEN_WITH = {
    mark: re.compile(
        rf"([-+]?(?:\d*|[1-9]\d{{0,2}}(?:[{other}'\u2019 \xa0\u202f]\d{{3}})+))"
        rf"(?:[{mark}](\d*))?([eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


def checked_values(values: Any, name: str) -> np.ndarray:
    """A list or array of values as new float64, or a `DataError` naming the first bad one."""
    cells = cells_of(values, name)
    numbers, faults = to_numbers(cells, MAX_VALUE, signed=True)
    refuse_faults(cells, faults, name)
    return numbers.astype(np.float64)


def to_numbers(
    cells: Cells, limit: float, signed: bool, semicolons: bool = False
) -> tuple[np.ndarray, list[Fault]]:
    """Floats for every row, and the rows where they are unusable.

    `semicolons` says that the file is of the kind that may have decimal commas.
    """
    typed = cells.typed
    if typed is not None and typed.dtype.kind == "M":
        return np.zeros(cells.count), faults_where(np.ones(cells.count, bool), *_NOT_A_NUMBER)
    if typed is not None and typed.dtype not in (np.float32, np.float64):
        typed = typed.astype(np.float64)
    marks = decimal_marks(cells) if cells.others else set()
    others, faults = convert_others(cells, partial(_number, marks, semicolons), 0.0)
    with np.errstate(over="ignore"):
        numbers = cells.by_row(typed, narrowed(np.array(others, np.float64)))
    lowest = -limit if signed else 0
    if len(numbers) and not (numbers.min() >= lowest and numbers.max() <= limit):
        faults += faults_where(np.isnan(numbers), *MISSING)
        faults += faults_where(
            np.abs(numbers) > limit, "is too large", f"Scale the column to at most {limit:g}"
        )
        if not signed:
            faults += faults_where(numbers < 0, "is negative", "Use 0 or more")
    return numbers, faults


def with_cents(text: str) -> str:
    """A price such as 12,- as 12,00. Its dash is no minus."""
    return _NO_CENTS.sub("00", text)


def _readings(text: str) -> dict[str, float]:
    """The number that `text` spells with each decimal mark that suits it."""
    found, text = {}, _ACCOUNTING.sub(r"-\1\2", with_cents(text.strip().replace("\u2212", "-")))
    for mark, pattern in _WRITTEN_WITH.items():
        parts = pattern.fullmatch(text)
        if parts and (parts[2] or parts[1].lstrip("+-")):
            whole = re.sub(r"[^-\d]", "", parts[1])
            found[mark] = float(f"{whole}.{parts[2] or 0}{parts[3] or ''}")
    return found


def decimal_marks(cells: Cells) -> set[str]:
    """The marks that the column is seen to use, which settle the meaning of 1,234 and 1.234."""
    marks: set[str] = set()
    for cell in cells.others:
        if isinstance(cell, str) and len(readings := _readings(cell)) == 1:
            marks.update(readings)
    typed = cells.typed
    if typed is not None and typed.dtype.kind == "f" and (np.floor(typed) < typed).any():
        marks.add(".")
    return marks


def _number(marks: set[str], semicolons: bool, cell: Any) -> float:
    if isinstance(cell, str):
        if readings := _readings(cell):
            return _settled(cell, readings, marks, semicolons)
        cell = _TRUTHS.get(cell.lower(), cell)
    if isinstance(cell, np.timedelta64) or not isinstance(cell, str | Real | Decimal | np.bool_):
        raise BadCell(*_NOT_A_NUMBER)
    try:
        return float(cell)
    except OverflowError:
        return math.inf
    except ValueError:
        raise BadCell(*_NOT_A_NUMBER) from None


def _settled(text: str, readings: dict[str, float], marks: set[str], semicolons: bool) -> float:
    if len(set(readings.values())) == 1:
        return next(iter(readings.values()))
    if marks == {"."} or (not marks and not semicolons and "." in text):
        return readings["."]
    if "," in text and (marks == {","} or (not marks and semicolons)):
        return readings[","]
    if marks == {","} and semicolons:
        return readings[","]
    raise BadCell(*_TWO_READINGS)
