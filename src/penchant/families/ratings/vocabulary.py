"""Which attribute values get a vector of their own."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

MOST_DISTINCT_NUMBERS = 32  # a column with more is binned; fewer are likely to be codes
NUMBER_BINS = 8

Value = tuple[str, str | int]
"""A column's name, and a cell's text or the number of its bin."""


@dataclass(frozen=True, eq=False)
class Vocabulary:
    values: list[Value]
    edges: dict[str, list[float]]  # between the bins of each binned column

    @classmethod
    def of(cls, users: Iterable[Mapping[str, str]]) -> "Vocabulary":
        """List the values, with numbers in bins of about equally many users. Text stays text."""
        cells = Counter(cell for attributes in users for cell in attributes.items())
        numbers: dict[str, Counter[float]] = defaultdict(Counter)
        for (name, text), count in cells.items():
            if (number := _number(text)) is not None:
                numbers[name][number] += count
        edges = {
            name: _bin_edges(numbers[name])
            for name in sorted(numbers)
            if len(numbers[name]) > MOST_DISTINCT_NUMBERS
        }
        return cls(sorted({_value(*cell, edges) for cell in cells}, key=repr), edges)

    @cached_property
    def places(self) -> dict[Value, int]:
        return {value: place for place, value in enumerate(self.values)}

    def places_of(self, attributes: Mapping[str, str]) -> list[int]:
        """Find each value's place, leaving out those that no trained user had."""
        values = (_value(name, text, self.edges) for name, text in attributes.items())
        return sorted(self.places[value] for value in values if value in self.places)


def _value(name: str, text: str, edges: Mapping[str, list[float]]) -> Value:
    number = _number(text) if name in edges else None
    return name, text if number is None else bisect_right(edges[name], number)


def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _bin_edges(counts: Mapping[float, int]) -> list[float]:
    ordered = np.sort(np.repeat(list(counts), list(counts.values())))
    edges = ordered[np.arange(1, NUMBER_BINS) * len(ordered) // NUMBER_BINS]
    # A number that fills a bin by itself, such as 0, is also cut off from those above it.
    common = [edge for edge in edges.tolist() if counts[edge] * NUMBER_BINS >= len(ordered)]
    return np.union1d(edges, np.nextafter(common, np.finfo(float).max)).tolist()
