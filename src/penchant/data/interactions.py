"""`Interactions`: the public, immutable face of an event log."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from penchant.data import side_tables
from penchant.data.catalogue import Catalogue
from penchant.data.catalogue_reading import read_catalogue
from penchant.data.ids import IdIndex
from penchant.data.joining import joined, joined_attributes, joined_catalogues
from penchant.data.log import EventLog
from penchant.data.missing_weights import MissingWeights, in_order
from penchant.errors import DataError

Columns = str | int | Sequence[str | int] | None


class Interactions:
    """Events, each a user meeting an item, in their original order. `penchant.read` makes one.

    It never changes: `select` and the `with_` methods return new data.
    """

    __slots__ = ("_log",)

    def __init__(self, log: EventLog) -> None:
        if not isinstance(log, EventLog):
            raise DataError("Make Interactions with penchant.read(source).")
        self._log = log

    def __len__(self) -> int:
        return len(self._log)

    def __repr__(self) -> str:
        log = self._log
        return (
            f"<Interactions: {len(log):,} events, {len(log.users):,} users, "
            f"{len(log.items):,} items>"
        )

    @property
    def user_ids(self) -> np.ndarray:
        """The distinct users: integers in numeric order, then text."""
        return self._log.users.values

    @property
    def item_ids(self) -> np.ndarray:
        """The distinct items: integers in numeric order, then text."""
        return self._log.items.values

    @property
    def skipped_rows(self) -> int:
        """How many bad rows `on_bad_rows="skip"` left out."""
        return sum(self._log.skipped.values())

    def columns(self) -> dict[str, np.ndarray]:
        """New arrays: `user`, `item` and, where present, `value`, `weight` and `time` (UTC)."""
        log = self._log
        columns = {"user": log.users.take(log.user_rows), "item": log.items.take(log.item_rows)}
        for name, numbers in (("value", log.values), ("weight", log.weights)):
            if numbers is not None:
                columns[name] = numbers.astype(np.float64)
        if log.times is not None:
            columns["time"] = log.times.astype("datetime64[us]")
        return columns

    def select(self, mask: Any) -> "Interactions":
        """The events where `mask` is true, with the same side tables."""
        keep = np.asarray(mask)
        if keep.shape != (len(self),) or (keep.dtype != bool and len(self)):
            raise DataError(
                f"select takes one true or false for each of the {len(self):,} events; "
                f"got {keep.dtype} of shape {keep.shape}."
            )
        return Interactions(selected(self._log, keep.astype(bool, copy=False)))

    def with_items(
        self,
        source: Any,
        *,
        columns: Columns = None,
        kinds: Mapping[str, str] | None = None,
        delimiter: str | None = None,
        encoding: str | None = None,
    ) -> "Interactions":
        """Add the catalogue: an item's id, then its attributes, or those named in `columns`.

        Items with no events join the model too. An attribute is a "number", "flag", "category",
        "categories", "text" or "vector", as its cells suggest or as `kinds` says. One called
        title, name or the like labels the items that have no label.
        """
        earlier = [self._log.catalogue] if self._log.catalogue else []
        side = side_tables.SideSource(source, columns, delimiter, encoding, all_new=bool(earlier))
        known = earlier[0].catalogue if earlier else Catalogue()
        catalogue = joined_catalogues(
            [*earlier, read_catalogue(side, self._log.items, kinds, known)]
        )
        return Interactions(replace(self._log, catalogue=catalogue))

    def with_item_labels(
        self,
        source: Any,
        *,
        columns: Columns = None,
        delimiter: str | None = None,
        encoding: str | None = None,
    ) -> "Interactions":
        """Add names to show for items, from a file or table whose first column is the id.

        The label is the column called name, title or the like, or else the second; several
        `columns` are joined. The last label of an item that is not empty wins.
        """
        side = side_tables.SideSource(source, columns, delimiter, encoding)
        labels = {**(self._log.labels or {}), **side.labels(self._log.items)}
        return Interactions(replace(self._log, labels=labels))

    def with_user_attributes(
        self,
        source: Any,
        *,
        columns: Columns = None,
        delimiter: str | None = None,
        encoding: str | None = None,
    ) -> "Interactions":
        """Add facts about users, such as age or country: all columns after the id, or `columns`.

        A user who has attributes and no events is served from the attributes.
        """
        side = side_tables.SideSource(source, columns, delimiter, encoding)
        earlier = [self._log.attributes] if self._log.attributes else []
        attributes = joined_attributes([*earlier, *side.attributes(self._log.users)])
        return Interactions(replace(self._log, attributes=attributes))

    def with_item_exposure(
        self,
        source: Any,
        *,
        columns: Columns = None,
        delimiter: str | None = None,
        encoding: str | None = None,
    ) -> "Interactions":
        """Add how often each item was shown, which `EALS` uses in place of its popularity.

        Every item needs one. It is the column called exposure or the like, or else the second.
        """
        side = side_tables.SideSource(source, columns, delimiter, encoding)
        exposure = {**(self._log.exposure or {}), **side.exposure(self._log.items)}
        side_tables.check_exposure(exposure, self._log.items)
        return Interactions(replace(self._log, exposure=exposure))

    def with_missing_weights(
        self, users: Any, items: Any, *, delimiter: str | None = None, encoding: str | None = None
    ) -> "Interactions":
        """Say who could have seen what, for `EALS`: two tables, of users and of items.

        Each has an id and then the same columns of numbers, none negative, such as one for each
        month or region. A missing pair weighs the inner product of its user's row and its item's,
        scaled so that a user's weights add up to `missing_weight` on average. A user or item with
        no row takes the mean of the others. These tables replace any that were added before.
        """
        (columns, by_user), (item_columns, by_item) = (
            side_tables.SideSource(source, None, delimiter, encoding).missing_weights(side, ids)
            for source, side, ids in (
                (users, "user", self._log.users),
                (items, "item", self._log.items),
            )
        )
        by_item = in_order(columns, item_columns, by_item, "the users' table", "the items' table")
        weights = MissingWeights(columns, by_user, by_item)
        return Interactions(replace(self._log, missing_weights=weights))

    def with_history(self, interactions: "Interactions") -> "Interactions":
        """Add a separate implicit log, such as views, for a rating model with `history`."""
        return Interactions(replace(self._log, browsing=log_of(interactions)))


def log_of(data: object) -> EventLog:
    """The arrays behind `data`, for the rest of the package."""
    if not isinstance(data, Interactions):
        raise DataError(
            f"Expected Interactions, not {type(data).__name__}. Read it with penchant.read first."
        )
    return data._log


def selected(log: EventLog, keep: np.ndarray) -> EventLog:
    """The events that a mask or an array of positions picks, without the ids left unused."""
    users, user_rows = used_ids(log.users, log.user_rows[keep])
    items, item_rows = used_ids(log.items, log.item_rows[keep])
    return replace(
        log,
        users=users,
        items=items,
        user_rows=user_rows,
        item_rows=item_rows,
        values=None if log.values is None else log.values[keep],
        weights=None if log.weights is None else log.weights[keep],
        times=None if log.times is None else log.times[keep],
        types=None if log.types is None else log.types[keep],
    )


def used_ids(index: IdIndex, rows: np.ndarray) -> tuple[IdIndex, np.ndarray]:
    used = np.zeros(len(index), bool)
    used[rows] = True
    if used.all():
        return index, rows
    return IdIndex(index.values[used]), (np.cumsum(used, dtype=np.int32) - 1)[rows]


def concat(parts: Iterable[Interactions]) -> Interactions:
    """The events of `parts`, one after another. Where side tables differ, the later part wins.

    All parts or none must have values, and likewise times. A part with no weights weighs 1.
    """
    if not isinstance(parts, Iterable):
        raise DataError("concat takes a list of Interactions, as in concat([train, test]).")
    logs = [log_of(part) for part in parts]
    if not logs:
        raise DataError("concat needs at least one part.")
    log = joined(logs)
    if log.exposure is not None:
        side_tables.check_exposure(log.exposure, log.items)
    return Interactions(log)
