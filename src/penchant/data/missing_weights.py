"""Missing weights of low rank, as they were given: the same few numbers for users and for items."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from penchant.data.ids import Key
from penchant.errors import DataError


@dataclass(frozen=True, eq=False)
class MissingWeights:
    """A missing pair weighs the inner product of its user's numbers and its item's.

    The dicts go by canonical id, and may hold ids that have no event.
    """

    columns: tuple[str, ...]
    users: dict[Key, np.ndarray]  # float64, a number for each column
    items: dict[Key, np.ndarray]

    def copy(self) -> Self:
        return replace(self, users=dict(self.users), items=dict(self.items))

    def update(self, later: "MissingWeights") -> None:
        """Take over the rows of other tables, which must have the same columns."""
        users, items = (
            in_order(self.columns, later.columns, rows, "the earlier missing weights", "the later")
            for rows in (later.users, later.items)
        )
        self.users.update(users)
        self.items.update(items)


def in_order(
    wanted: Sequence[str], columns: Sequence[str], rows: dict[Key, np.ndarray], *owners: str
) -> dict[Key, np.ndarray]:
    """`rows`, with their columns in the order wanted. `owners` name the two sets of columns."""
    for names, others, owner in zip((wanted, columns), (columns, wanted), owners, strict=True):
        if lone := [name for name in names if name not in others]:
            raise DataError(
                f"The column {lone[0]!r:.80} is only in {owner}. Tables of missing weights must "
                "all have the same columns after the id, under the same names."
            )
    if list(wanted) == list(columns):
        return rows
    order = np.array([columns.index(name) for name in wanted])
    return {key: numbers[order] for key, numbers in rows.items()}


def joined_missing_weights(parts: Sequence[MissingWeights]) -> MissingWeights | None:
    if len(parts) < 2:
        return parts[0] if parts else None
    whole = parts[0].copy()
    for part in parts[1:]:
        whole.update(part)
    return whole
