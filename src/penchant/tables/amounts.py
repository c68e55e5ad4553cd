"""Numbers as a catalogue has them: perhaps with a currency, or a per cent sign."""

import re
from typing import Any

import numpy as np

from penchant.limits import MAX_ATTRIBUTE_NUMBER
from penchant.tables.cells import Cells, Fault
from penchant.tables.numbers import decimal_marks, to_numbers, with_cents

_CURRENCY = (
    r"[A-Z]{0,2}[$\xa2-\xa5\u20a0-\u20c0]|kr\.?|z\u0142|K\u010d|Ft|lei|Rs\.?|Fr\.|Euros?|"
    r"USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR|HUF|RON|TRY"
)
_WITH_UNIT = re.compile(rf"([-+(]?)\s*(?:({_CURRENCY})\s*(.+)|(.+?)\s*({_CURRENCY}|%)(\)?))")
_PLAIN = re.compile(r"-?\d{1,15}(\.(\d\d?|\d{4,20}))?")  # it has one reading
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+")
_COMMA_FOR_THOUSANDS = {"$", "US$", "\xa3", "\xa5", "\u20b9", "USD", "GBP", "JPY", "CNY", "INR"}
_LONGEST = 50  # characters
_FLAGS = ("true", "false")


def without_unit(text: str) -> tuple[str, str]:
    """The number's text, and the currency or sign that stood before or after it."""
    parts = _WITH_UNIT.fullmatch(text) if len(text) < _LONGEST else None
    if parts is None:
        return with_cents(text), ""
    number, unit = parts[1] + (parts[3] or parts[4] + parts[6]), parts[2] or parts[5]
    if unit in _COMMA_FOR_THOUSANDS and _THOUSANDS.fullmatch(number):
        number = number.replace(",", "")
    return with_cents(number), unit


def amounts(cells: list[Any], semicolons: bool) -> tuple[np.ndarray, list[Fault]]:
    """Each cell's number, and the cells that have none or whose unit is not the first one's."""
    numbers = np.zeros(len(cells))
    units: dict[str, int] = {}
    others: dict[int, Any] = {}
    has_point = False
    for at, cell in enumerate(cells):
        if isinstance(cell, np.float32):
            cell = float(str(cell))  # 19.99, not 19.989999771
        elif isinstance(cell, str) and not _PLAIN.fullmatch(cell):
            cell, unit = without_unit(cell)
            if unit:
                units.setdefault(unit, at)
        if isinstance(cell, float | np.int64) or (isinstance(cell, str) and _PLAIN.fullmatch(cell)):
            numbers[at] = float(cell)
            has_point = has_point or (isinstance(cell, str) and "." in cell)
        else:
            is_flag = isinstance(cell, bool | np.bool_ | str) and str(cell).lower() in _FLAGS
            others[at] = "a flag" if is_flag else cell
    other_rows = np.zeros(len(cells), bool)
    other_rows[list(others)] = True
    codes = np.arange(len(others), dtype=np.int32)
    written = Cells(len(cells), numbers, other_rows, codes, list(others.values()))
    # A spare cell of `others` belongs to no row, and only settles or unsettles the decimal mark.
    if has_point:
        written.others.append("0.5")
    elif units.keys() - {"%"}:
        marks = decimal_marks(written)
        semicolons = marks == {","}
        if not marks:
            written.others.extend(["0.5", "0,5"])  # a price of 1.500 is too unlikely to be guessed
    found, faults = to_numbers(written, MAX_ATTRIBUTE_NUMBER, True, semicolons)
    if len(units) > 1:
        (first, _), (_, at), *_ = units.items()
        reason = f"is not in {first}, as others are", "Give the whole column in one currency"
        faults.append(Fault(np.array([at]), *reason, ambiguous=True))
    return found, faults
