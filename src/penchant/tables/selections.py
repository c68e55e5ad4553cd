"""The SQL that converts one column, for `engine.select_cells` to run.

DuckDB converts only the spellings that have a single meaning. All others go to Python as text,
so the rules for ids, numbers and times are the same for every source.
"""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from penchant.tables.table import Wanted
from penchant.tables.times import UNITS

_ISO = r"\d{4}-\d\d-\d\d[T ]([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?"
_DATE_AND_CLOCK = r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4} ([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d)?"
_INTEGER_TYPES = re.compile(r"U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)")


def tidied(text: str) -> str:
    """Strip a text cell of padding, and of the byte-order mark that joining files leaves in it."""
    text = text.strip().strip("\0\x1a\ufeff").strip().replace("\r\n", "\n")
    # Exports write ="007" to stop Excel from dropping the zeros.
    return text[2:-1] if text[:2] == '="' and text[2:].find('"') == len(text) - 3 > -1 else text


@dataclass(frozen=True)
class Selection:
    """Expressions for the fields of `Cells`. `other` counts only where `typed` is null."""

    other: str
    typed: str | None = None
    guard: str | None = None  # a condition for `typed`, written {0}, to count
    clock: str | None = None
    decode: Callable[[str], Any] = tidied
    single: bool = False  # doubles may be kept as float32 where that is exact


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def from_text(column: str, wanted: Wanted, sample: Sequence[str]) -> Selection:
    """Select a column of text. `sample` picks the form to convert quickly, never the result."""
    if wanted.kind == "id" and any(cell.isdecimal() for cell in sample):
        return _plain_integer(column)
    if wanted.kind == "number":
        # 1.234 may have a thousands separator, which only the whole column can tell.
        ambiguous = f"strlen({column}) BETWEEN 5 AND 8 AND {column} LIKE '%.___'"
        number = f"CASE WHEN {ambiguous} THEN NULL ELSE TRY_CAST({column} AS DOUBLE) END"
        return Selection(column, number, single=True)
    if wanted.kind == "time":
        return _time_from_text(column, wanted.time_format, sample)
    return Selection(column)


def _plain_integer(column: str) -> Selection:
    """Convert integers. The cast also takes 007, 7.4 and 1e2, so it must spell the text again."""
    return Selection(column, f"TRY_CAST({column} AS BIGINT)", guard=f"{{0}}::VARCHAR = {column}")


def _time_from_text(column: str, time_format: str | None, sample: Sequence[str]) -> Selection:
    if time_format and time_format not in UNITS:
        if not re.fullmatch(r"(?=.*%Y)(%[YmdHMS]|[-/.:T ])+", time_format):
            return Selection(column)
        parsed = f"try_strptime({column}, {literal(time_format)})"
        exact = f"isfinite({parsed}) AND strftime({parsed}, {literal(time_format)}) = {column}"
        return Selection(column, f"CASE WHEN {exact} THEN {parsed} END")
    if any(re.fullmatch(r"\d{17,19}", cell) for cell in sample):
        return _plain_integer(column)
    if time_format or any(re.fullmatch(r"\s*-?\d+(\.\d*)?([eE].*)?", cell) for cell in sample):
        return Selection(column, f"TRY_CAST({column} AS DOUBLE)")
    if not sample or any(re.match(r"\s*\d{4}-\d\d-\d\d", cell) for cell in sample):
        text = f"trim({column})" if any(cell != cell.strip() for cell in sample) else column
        return Selection(
            column,
            f"""CASE
            WHEN regexp_full_match({text}, '\\d{{4}}-\\d\\d-\\d\\d|{_ISO}(Z| UTC)?')
                THEN TRY_CAST({text} AS TIMESTAMP)
            WHEN regexp_full_match({text}, '{_ISO}[-+][01]\\d(:?[0-5]\\d)?')
                THEN make_timestamp(epoch_us(TRY_CAST({text} AS TIMESTAMPTZ))) END""",
        )
    matches = f"regexp_full_match({column}, '{_DATE_AND_CLOCK}')"
    seconds = f"epoch(split_part({column}, ' ', 2)::TIME)::INTEGER"
    return Selection(
        f"CASE WHEN {matches} THEN split_part({column}, ' ', 1) ELSE {column} END",
        clock=f"CASE WHEN {matches} THEN {seconds} ELSE 0 END",
    )


def from_type(
    column: str, sql_type: str, wanted: Wanted, sample: Sequence[str]
) -> Selection | None:
    """Select a column of Parquet or Arrow; None if its type cannot be what is wanted."""
    text = f"{column}::VARCHAR"
    if wanted.kind == "any":
        if sql_type.endswith("]") or sql_type.startswith(("STRUCT", "MAP")):
            return Selection(f"to_json({column})::VARCHAR", decode=json.loads)
        return from_type(column, sql_type, wanted._replace(kind="text"), sample)
    if sql_type in ("VARCHAR", "UUID", '"NULL"') or sql_type.startswith("ENUM"):
        if wanted.kind in ("id", "text"):
            return Selection(text, decode=str)
        return replace(from_text(f"({text})", wanted, sample), decode=str)
    if _INTEGER_TYPES.fullmatch(sql_type):
        return Selection(text, f"TRY_CAST({column} AS BIGINT)", decode=int)
    if sql_type in ("FLOAT", "DOUBLE"):
        return Selection(text, column, single=wanted.kind == "number")
    if sql_type.startswith("DECIMAL") and "[" not in sql_type:
        exact = wanted.kind in ("id", "text")
        return Selection(text, None if exact else f"{column}::DOUBLE", decode=Decimal)
    if sql_type == "BOOLEAN":
        return Selection(text, decode=lambda cell: cell == "true")
    if sql_type.startswith(("TIMESTAMP", "DATE")) and "[" not in sql_type and wanted.kind == "time":
        return Selection(text, f"TRY_CAST({column} AS TIMESTAMP)")  # the connection is in UTC
    return Selection(text) if wanted.kind == "text" and sql_type != "BLOB" else None
