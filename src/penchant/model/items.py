"""The item table: what a model knows of each item, beside its vector."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from penchant.data.ids import IdIndex, Key, key_of, sort_key
from penchant.model.archive import Members
from penchant.model.packing import pack_ids, pack_texts, unpack_ids, unpack_keys, unpack_texts
from penchant.model.ranking import NO_ROWS


@dataclass(eq=False)
class ItemTable:
    """The dicts go by canonical id, and may hold items that have no row yet."""

    ids: IdIndex
    audience: np.ndarray  # float32 [item, 1]: users who endorse the item. With none it is cold.
    labels: dict[Key, str] = field(default_factory=dict)
    exposure: dict[Key, float] = field(default_factory=dict)
    hidden: dict[Key, Key] = field(default_factory=dict)  # to the id as it is handed back

    @cached_property
    def hidden_rows(self) -> np.ndarray:
        return self.rows_of(list(self.hidden)) if self.hidden else NO_ROWS

    def hidden_ids(self) -> list[Key]:
        return [self.hidden[key] for key in sorted(self.hidden, key=sort_key)]

    def rows_of(self, ids: Any) -> np.ndarray:
        """The sorted, distinct rows of those ids that are known."""
        rows = np.unique(self.ids.rows(ids))
        return rows[rows >= 0]

    def labels_of(self, ids: Any) -> list[str | None]:
        labels = self.labels
        return [labels.get(key_of(each)) for each in ids] if labels else [None] * len(ids)

    def hide(self, ids: list[Key]) -> None:
        for given, row in zip(ids, self.ids.rows(ids).tolist(), strict=True):
            spelling = given if row < 0 else self.ids.values[row : row + 1].tolist()[0]
            self.hidden.setdefault(key_of(given), spelling)
        self.hidden_rows = np.union1d(self.hidden_rows, self.rows_of(ids))

    def unhide(self, ids: list[Key]) -> None:
        for given in ids:
            self.hidden.pop(key_of(given), None)
        self.hidden_rows = np.setdiff1d(self.hidden_rows, self.rows_of(ids))

    def set_labels(self, labels: Mapping[Key, str | None]) -> None:
        for item, label in labels.items():
            if label is None:
                self.labels.pop(item, None)
            else:
                self.labels[item] = label

    def copy(self, ids: IdIndex, audience: np.ndarray) -> Self:
        """The same facts, for these rows."""
        facts: Any = {name: dict(getattr(self, name)) for name in ("labels", "exposure", "hidden")}
        return replace(self, ids=ids, audience=audience, **facts)

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            **pack_ids("items", self.ids.values),
            "audience": self.audience,
            **pack_ids("labels.ids", self.labels),
            **pack_texts("labels", self.labels.values()),
            **pack_ids("exposure.ids", self.exposure),
            "exposure": np.array(list(self.exposure.values()), np.float64),
            **pack_ids("hidden", self.hidden.values()),
        }

    @classmethod
    def restore(cls, members: Members) -> Self:
        ids = IdIndex(unpack_ids(members, "items"))
        labelled, exposed = unpack_keys(members, "labels.ids"), unpack_keys(members, "exposure.ids")
        exposure = members.array("exposure", np.float64, (len(exposed),), low=0).tolist()
        return cls(
            ids,
            members.array("audience", np.float32, (len(ids), 1), low=0),
            dict(zip(labelled, unpack_texts(members, "labels", len(labelled)), strict=True)),
            dict(zip(exposed, exposure, strict=True)),
            {key_of(each): each for each in unpack_ids(members, "hidden").tolist()},
        )
