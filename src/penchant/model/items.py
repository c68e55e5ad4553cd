"""The item table: what a model knows of each item, beside its vector."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat
from typing import Any, Self

import numpy as np

from penchant.data.catalogue import Catalogue, DescribedItems
from penchant.data.catalogue_reading import label_column
from penchant.data.ids import IdIndex, Key, key_of, sort_key
from penchant.data.item_changes import ItemChange
from penchant.model.archive import Members
from penchant.model.catalogue_file import pack_catalogue, unpack_catalogue
from penchant.model.packing import pack_ids, pack_texts, unpack_ids, unpack_keys, unpack_texts
from penchant.model.ranking import NO_ROWS
from penchant.model.results import Recommendations


@dataclass(eq=False)
class ItemTable:
    """The dicts go by canonical id, and may hold items that have no row yet."""

    ids: IdIndex
    audience: np.ndarray  # float32 [item, 1]: users who endorse the item. With none it is cold.
    labels: dict[Key, str] = field(default_factory=dict)
    exposure: dict[Key, float] = field(default_factory=dict)
    hidden: dict[Key, Key] = field(default_factory=dict)  # to the id as it is handed back
    catalogue: Catalogue = field(default_factory=Catalogue)  # with a cell for every row

    @cached_property
    def hidden_rows(self) -> np.ndarray:
        return self.rows_of(list(self.hidden)) if self.hidden else NO_ROWS

    def count_with_events(self) -> int:
        """The number of items, without the cold ones where a catalogue may list any number."""
        return max(int(np.count_nonzero(self.audience)), 1) if self.catalogue else len(self.ids)

    def hidden_ids(self) -> list[Key]:
        return [self.hidden[key] for key in sorted(self.hidden, key=sort_key)]

    def rows_of(self, ids: Any) -> np.ndarray:
        """The sorted, distinct rows of those ids that are known."""
        rows = np.unique(self.ids.rows(ids))
        return rows[rows >= 0]

    def labels_of(self, ids: Any) -> list[str | None]:
        labels = self.labels
        return [labels.get(key_of(each)) for each in ids] if labels else [None] * len(ids)

    def named(self, rows: np.ndarray, scores: np.ndarray, source: str) -> Recommendations:
        """A list with ids and labels in the place of rows. Row -1 is past its end."""
        return self.all_named(rows[None], scores[None], [source])[0]

    def all_named(
        self, rows: np.ndarray, scores: np.ndarray, sources: list[str]
    ) -> list[Recommendations]:
        """`named` for each line of [list, place] arrays."""
        filled, lists, stop = rows >= 0, [], 0
        ids, numbers = self.ids.take(rows[filled]).tolist(), scores[filled].tolist()
        labels = self.labels_of(ids)
        for places, source in zip(filled.tolist(), sources, strict=True):
            own = slice(stop, stop := stop + places.count(True))
            lists.append(Recommendations(ids[own], numbers[own], labels[own], source))
        return lists

    def list_columns(
        self,
        owner: str,
        owners: np.ndarray,
        rows: np.ndarray,
        scores: np.ndarray,
        sources: np.ndarray | None = None,
    ) -> dict[str, np.ndarray]:
        """[list, place] arrays as one table. Its first column, `owner`, says whose each list is."""
        filled = rows >= 0
        lengths, rows = filled.sum(axis=1), rows[filled]
        columns = {
            owner: np.repeat(owners, lengths),
            "rank": np.broadcast_to(np.arange(1, filled.shape[1] + 1), filled.shape)[filled],
            "item": self.ids.take(rows),
            "score": scores[filled],
        }
        if sources is not None:
            columns["source"] = np.repeat(sources, lengths)
        if self.labels:
            distinct, places = np.unique(rows, return_inverse=True)
            columns["label"] = np.array(self.labels_of(self.ids.take(distinct)), object)[places]
        return columns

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

    def described(self) -> DescribedItems:
        return DescribedItems(self.ids, self.catalogue)

    def set_items(self, change: ItemChange, rows: np.ndarray) -> np.ndarray:
        """Make a fitted change, whose ids have these rows. Returns those with new content.

        A label that the catalogue supplied follows it, and any other label stays.
        """
        catalogue = self.catalogue
        before = self._titles(rows) if label_column(catalogue) in change.attributes else None
        changed = change.apply(catalogue, rows, len(self.ids))
        if label_column(catalogue) in changed:
            keys, labels = map(key_of, change.ids.values.tolist()), self.labels
            titles = zip(keys, before or repeat(None), self._titles(rows), strict=False)
            self.set_labels(
                {key: new for key, old, new in titles if labels.get(key) in (None, old)}
            )
        content = [changed[name] for name in catalogue.content() if name in changed]
        return np.unique(np.concatenate([NO_ROWS, *content])).astype(np.int32)

    def _titles(self, rows: np.ndarray) -> list[str | None]:
        return self.catalogue.columns[str(label_column(self.catalogue))].cells(rows)

    def copy(self, ids: IdIndex, audience: np.ndarray) -> Self:
        """The same facts, for these rows."""
        facts: Any = {name: dict(getattr(self, name)) for name in ("labels", "exposure", "hidden")}
        return replace(self, ids=ids, audience=audience, catalogue=self.catalogue.copy(), **facts)

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            **pack_ids("items", self.ids.values),
            "audience": self.audience,
            **pack_ids("labels.ids", self.labels),
            **pack_texts("labels", self.labels.values()),
            **pack_ids("exposure.ids", self.exposure),
            "exposure": np.array(list(self.exposure.values()), np.float64),
            **pack_ids("hidden", self.hidden.values()),
            **pack_catalogue(self.catalogue),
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
            unpack_catalogue(members, len(ids)),
        )
