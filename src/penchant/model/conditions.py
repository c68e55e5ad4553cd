"""The language of `where`: checking a rule's shape and size, whatever the catalogue."""

import reprlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from penchant.errors import SettingsError
from penchant.limits import MAX_RULE_COMPARISONS, MAX_RULE_DEPTH, MAX_RULE_VALUES

ORDERINGS = ("$lt", "$lte", "$gt", "$gte")
_OPERATORS = ("$eq", "$ne", "$in", "$nin", *ORDERINGS)
_EXAMPLE = '{"in_stock": True, "price": {"$lt": 20}}'


class Comparison(NamedTuple):
    attribute: str
    operator: str  # $in, $nin or one of `ORDERINGS`, which have one value
    values: tuple[Any, ...]


class Group(NamedTuple):
    needs_all: bool  # or else any one
    parts: "tuple[Condition, ...]"


Condition = Comparison | Group


class ConditionParser:
    """Parses the conditions of one list's rules, which share the limits on size."""

    def __init__(self) -> None:
        self._comparisons = self._values = 0

    def parse(self, where: Any, name: str, depth: int = 0) -> Condition:
        """`name` is the argument that errors speak of."""
        if not isinstance(where, Mapping):
            raise SettingsError(
                f"{name} takes attributes with their values, as in {_EXAMPLE}; got {shown(where)}."
            )
        parts: list[Condition] = []
        for key, given in where.items():
            if key in ("$and", "$or"):
                parts.append(self._group(key, given, name, depth + 1))
            elif not isinstance(key, str) or key.startswith("$"):
                raise SettingsError(
                    f"{name} has {shown(key)} in the place of an attribute, $and or $or. "
                    f"Write it as in {_EXAMPLE}."
                )
            elif isinstance(given, Mapping) and given:
                parts += [self._comparison(key, *each, name) for each in given.items()]
            else:
                parts.append(self._comparison(key, "$in" if is_list(given) else "$eq", given, name))
        return self._joined(True, parts)

    def _group(self, key: str, given: Any, name: str, depth: int) -> Condition:
        if depth > MAX_RULE_DEPTH:
            raise SettingsError(
                f"{name} nests $and and $or more than {MAX_RULE_DEPTH} deep. Flatten it."
            )
        if not isinstance(given, list | tuple):
            raise SettingsError(
                f'{key} takes a list of conditions, as in [{{"brand": "own"}}, '
                f'{{"in_stock": True}}]; got {shown(given)}.'
            )
        return self._joined(key == "$and", [self.parse(each, name, depth) for each in given])

    def _joined(self, needs_all: bool, parts: list[Condition]) -> Condition:
        if not parts:
            self._count(0)  # or a rule of empty groups would have no limit
        return parts[0] if len(parts) == 1 else Group(needs_all, tuple(parts))

    def _comparison(self, attribute: str, operator: Any, given: Any, name: str) -> Comparison:
        if operator not in _OPERATORS:
            raise SettingsError(
                f"{name} has {shown(operator)} for {shown(attribute)}. Use one of "
                f"{', '.join(_OPERATORS)}; $and and $or go outside the attributes."
            )
        takes_list = operator in ("$in", "$nin")
        if takes_list != is_list(given):
            wanted = "a list of values" if takes_list else "one value ($in and $nin take lists)"
            raise SettingsError(
                f"{operator} takes {wanted}; {name} has {shown(given)} for {shown(attribute)}."
            )
        self._count(len(given) if takes_list else 1)
        operator = {"$eq": "$in", "$ne": "$nin"}.get(operator, operator)
        return Comparison(attribute, operator, tuple(given) if takes_list else (given,))

    def _count(self, values: int) -> None:
        self._comparisons, self._values = self._comparisons + 1, self._values + values
        if self._comparisons > MAX_RULE_COMPARISONS:
            raise SettingsError(
                f"where and boost may hold {MAX_RULE_COMPARISONS} comparisons in all. "
                "Give an attribute's values as one list."
            )
        if self._values > MAX_RULE_VALUES:
            raise SettingsError(
                f"where and boost may hold {MAX_RULE_VALUES:,} values in all. "
                "Mark these items with a flag in the catalogue."
            )


def is_list(given: Any) -> bool:
    """Whether it is a list of any kind, such as a set or a dataframe's column."""
    if isinstance(given, list | tuple | set | frozenset | range):
        return True
    return hasattr(given, "__array__") and np.ndim(given) == 1


def shown(given: Any) -> str:
    """For a message. It stays short, however long or deeply nested the value is."""
    if isinstance(given, int) and abs(given) > 10**80:  # Python refuses to print the longest
        return "a huge number"
    return f"{given!r:.80}" if isinstance(given, str) else f"{reprlib.repr(given):.80}"
