"""From a DataFrame's rows to each block of users' pairs, under the rules of a local fit."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from penchant.data.event_reader import EventReader
from penchant.data.ids import IdIndex
from penchant.data.log import EventLog
from penchant.data.meanings import Meanings
from penchant.data.pairs import History, Pairs, merge_pairs
from penchant.data.roles import USUAL, Column
from penchant.errors import DataError
from penchant.model.recipe import Recipe, predicts_ratings
from penchant.spark.frames import gathered
from penchant.spark.keys import NO_KEYS, blocks_of, grouped, hashes_of, index_keys
from penchant.spark.shards import in_order, task_workers
from penchant.tables.cells import Cells
from penchant.tables.table import Scan, Table, Wanted
from penchant.tables.times import TimeReader

_CHUNK_EVENTS = 2**21
_TIME_REMEDY = "Convert the column with to_timestamp"


@dataclass(frozen=True, eq=False)
class UserPairs:
    """The pairs of one block's users. Item rows count among the items that these users have."""

    users: pa.Array
    items: pa.Array
    item_blocks: np.ndarray
    history: History
    newest: int | None
    fault: str | None = None  # travels as data: Spark would retry an error, then bury it


class _Chunk(Table):
    name = "The DataFrame"

    def __init__(
        self, rows: pa.Table, names: Sequence[str], headed: bool, partition: int, start: int
    ) -> None:
        self.columns, self.headed = list(names), headed
        self._rows, self._partition, self._start = rows, partition, start

    def scan(self, wanted: Sequence[Wanted]) -> Scan:
        return Scan([_cells_of(self._rows.column(each.position)) for each in wanted])

    def place(self, row: int) -> str:
        return f"row {self._start + row} of partition {self._partition}"


def _cells_of(column: pa.ChunkedArray) -> Cells:
    is_text = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
    if not is_text and not column.null_count:
        return Cells(len(column), np.require(column.to_numpy(), requirements="W"))
    column = column.cast(pa.large_string()) if is_text else column
    encoded = column.combine_chunks().dictionary_encode(null_encoding="encode")
    others = [None if each == "" else each for each in encoded.dictionary.to_pylist()]
    return Cells(len(column), None, None, encoded.indices.to_numpy(), others)


def deal_events(
    names: Mapping[str, str],
    blocks: int,
    partition: int,
    batches: Iterable[pa.RecordBatch],
    *,
    value_is_guessed: bool = False,
) -> Iterator[tuple[int, tuple[tuple[int, int], Any]]]:
    """Check one partition's events, and address them to their users' blocks.

    `names` gives the column behind each role, in the order of the batches' columns. A message is
    a table of events; or, for block 0, a fault or the orders of day and month that were seen.
    """
    positions: dict[str, Column] = dict.fromkeys(USUAL, False)
    positions.update({role: at for at, role in enumerate(names)})
    if value_is_guessed:  # the reader then guesses the same, and refuses what look like times
        positions["value"] = None
    reader = EventReader(positions, Meanings(), TimeReader(remedy=_TIME_REMEDY), skip=None)
    columns, start = list(names.values()), 0
    for rows in gathered(batches, len, _CHUNK_EVENTS):
        try:
            log = reader.read(_Chunk(rows, columns, not value_is_guessed, partition, start))
        except DataError as error:
            yield 0, ((partition, start), str(error))
            return
        users, items = (
            _keys_of(ids, rows.column(role))
            for role, ids in (("user", log.users), ("item", log.items))
        )
        numbers = {"value": log.values, "weight": log.weights, "time": log.times}
        offsets, order = grouped(blocks_of(log.users.hashes(), blocks)[log.user_rows], blocks)
        for block in np.flatnonzero(np.diff(offsets)).tolist():
            share = order[offsets[block] : offsets[block + 1]]
            events = {
                "user": users.take(log.user_rows[share]),
                "item": items.take(log.item_rows[share]),
                **{role: each[share] for role, each in numbers.items() if each is not None},
            }
            yield block, ((partition, start), pa.table(events))
        start += len(rows)
    if reader.times.orders:
        yield 0, ((partition, start), reader.times.orders)


def _keys_of(ids: IdIndex, column: pa.ChunkedArray) -> pa.Array:
    if pa.types.is_integer(column.type):
        return pa.array(ids.values, pa.int64())
    return pa.array(map(str, ids.values.tolist()), pa.large_string())


def merge_users(recipe: Recipe, blocks: int, messages: Iterable[tuple[Any, Any]]) -> UserPairs:
    """Merge a block's events into pairs, in the DataFrame's order, which settles ties in time."""
    received = in_order(messages)
    faults = [each for each in received if isinstance(each, str)]
    if len(set().union(*(each for each in received if isinstance(each, set)))) > 1:
        faults.append(
            "The DataFrame has dates with the day first and dates with the month first. "
            f"{_TIME_REMEDY}."
        )
    tables = [each for each in received if isinstance(each, pa.Table)]
    if faults or not tables:
        none = np.empty(0, np.int32)
        history = History(np.zeros(1, np.int64), Pairs(none, np.empty(0, np.float32)))
        return UserPairs(NO_KEYS, NO_KEYS, none, history, None, faults[0] if faults else None)

    events = pa.concat_tables(tables, promote_options="permissive")
    (users, user_rows), (items, item_rows) = index_keys(events["user"]), index_keys(events["item"])
    values, weights, times = (
        events[role].to_numpy() if role in events.column_names else None
        for role in ("value", "weight", "time")
    )
    del received, tables, events
    numbered = (IdIndex(np.arange(len(keys))) for keys in (users, items))
    log = EventLog(next(numbered), next(numbered), user_rows, item_rows, values, weights, times)
    with task_workers() as workers:
        history = merge_pairs(
            log,
            adds=not predicts_ratings(recipe),
            half_life_days=recipe.half_life_days,
            workers=workers,
        )
    newest = None if times is None else int(times.max())
    return UserPairs(users, items, blocks_of(hashes_of(items), blocks), history, newest)
