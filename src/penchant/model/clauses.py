"""Conditions typed as text, such as `price<20`, in the form that `where` takes."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from penchant.data.attribute_cells import category_text, flag_in
from penchant.data.catalogue import Catalogue, CodedColumn, Column
from penchant.errors import SettingsError
from penchant.model.conditions import shown
from penchant.model.matching import column_named

_SIGNS = {
    **{"=": "$in", "==": "$in", "!=": "$nin"},
    **{"<": "$lt", "<=": "$lte", ">": "$gt", ">=": "$gte"},
}
_SIGN = re.compile(r"[=!<>]=|[=<>]")


def where_of(texts: Iterable[str], catalogue: Catalogue) -> dict[str, Any]:
    """All must hold. Each is `NAME=VALUE`, with another sign or `|` between values, or JSON."""
    parts = [
        _from_json(text) if text.lstrip()[:1] == "{" else _clause(text, catalogue) for text in texts
    ]
    return parts[0] if len(parts) == 1 else {"$and": parts}


def _from_json(text: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text, object_pairs_hook=_without_repeats))
    except (ValueError, RecursionError):
        raise SettingsError(
            f"The condition {shown(text)} is not valid JSON, or repeats a name. Write it as in "
            '{"$or": [{"brand": "own"}, {"price": {"$lt": 20}}]}.'
        ) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError
    return found


def _clause(text: str, catalogue: Catalogue) -> dict[str, Any]:
    sign = _SIGN.search(text)
    name, value = (text[: sign.start()].strip(), text[sign.end() :].strip()) if sign else ("", "")
    if not (sign and name and value):
        raise SettingsError(
            f"A condition is an attribute, one of = != < <= > >= and a value, as in 'price<20'; "
            f"got {shown(text)}. In a shell, put it in quotes."
        )
    column, operator = column_named(catalogue, name), _SIGNS[sign[0]]
    if operator not in ("$in", "$nin"):
        return {name: {operator: _typed(column, value)}}
    text = category_text(value, column.kind)
    whole = isinstance(column, CodedColumn) and text in column.vocabulary.codes
    values = [value] if whole else value.split("|")
    return {name: {operator: [_typed(column, each.strip()) for each in values]}}


def _typed(column: Column, text: str) -> Any:
    """The value that the text spells for this column. A rule refuses any that stays text."""
    if column.kind == "flag" and (flag := flag_in(text)) is not None:
        return flag
    if column.kind == "number":
        with suppress(ValueError):
            return float(text)
    return text
