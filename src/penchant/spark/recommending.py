"""Exact top-N for many users: each batch of users meets the catalogue one piece at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as arrow
from pyspark import RDD, StorageLevel
from pyspark.sql import DataFrame, functions, types

from penchant.data.pairs import key_counts, offsets_of
from penchant.families.least_squares.row_layout import RowLayout
from penchant.families.least_squares.scorer import LeastSquaresScorer
from penchant.kernels.problems import ITEMS, USERS
from penchant.model.ranking import NO_ROWS, PanelRanker
from penchant.model.scorer import Occasion
from penchant.parallel import spans
from penchant.spark.factor_frames import lengths_of, vectors_of
from penchant.spark.frames import frame_of, gathered, objects_of
from penchant.spark.id_types import key_type, restored
from penchant.spark.matching import WantedIds, matched, refuse_unknown
from penchant.spark.shards import task_workers
from penchant.spark.state import SparkState
from penchant.spark.training import Facts

PIECE_BYTES = 2**25  # of items, or of users, that a task holds at once
_LIST_ENTRIES = 2**21  # in the lists that a task works on at once
_TILE_USERS = 256


@dataclass(frozen=True, eq=False)
class Piece:
    place: tuple[int, int]  # its partition and first row: pieces of items sort as their ids do
    table: pa.Table


def recommendations(
    state: SparkState,
    users: WantedIds | None,
    n: int,
    *,
    exclude_seen: bool,
    exclude: WantedIds | None,
    candidates: WantedIds | None,
    falls_back: bool,
) -> DataFrame:
    facts, (user_type, item_type) = state.facts, state.shape.id_types
    asked = state.select(USERS, ["user", "vector", "warm", *["items"] * exclude_seen])
    if users is not None:
        user_type = users.type
        if users.listed:  # so that the join need not shuffle everyone
            asked = users.filter(asked, state.canonical_ids(USERS))
        asked = matched(users.frame, "key", state, USERS, asked)
        asked = asked.drop("user", "key").withColumnRenamed("spelling", "user")
    if not falls_back:
        cold = asked.where(~functions.coalesce("warm", functions.lit(False)))
        refuse_unknown("user", cold.select(restored(cold["user"], user_type)))

    n = min(n, facts.items)
    catalogue = _pieces(_catalogue(state, exclude, candidates), 2**31)
    state.catalogues.append(catalogue.persist(StorageLevel.MEMORY_AND_DISK).id())
    pieces = catalogue.count()
    # With the catalogue as one partition, a task meets every piece, so no lists are shuffled.
    met = _pieces(asked, max(_LIST_ENTRIES // n, 1)).cartesian(catalogue.coalesce(1))
    schema = types.StructType()
    schema.add("user", key_type(user_type)).add("rank", "long").add("item", key_type(item_type))
    schema.add("score", "double").add("source", "string")
    lists = frame_of(
        state.session, met.mapPartitions(partial(best_lists, facts, n, pieces)), schema
    )
    return lists.withColumns({"user": restored(lists["user"], user_type), "item": state.ids(ITEMS)})


def _catalogue(
    state: SparkState, exclude: WantedIds | None, candidates: WantedIds | None
) -> DataFrame:
    """The items that qualify, in the order of a local model's rows, which settles ties."""
    items = state.select(ITEMS, ["item", "vector", "audience"])
    for wanted, how in ((candidates, "left_semi"), (exclude, "left_anti")):
        if wanted is not None:
            items = wanted.filter(items, state.canonical_ids(ITEMS), how)
    order = [functions.col("item")]
    if key_type(state.shape.id_types[ITEMS]) == types.StringType():
        integer = functions.when(order[0].rlike(r"^(0|-?[1-9][0-9]*)\z"), order[0])
        order.insert(0, integer.try_cast("decimal(38, 0)").asc_nulls_last())
    parts = 1 + 4 * RowLayout.of(state.facts.recipe).used * state.facts.items // PIECE_BYTES
    return items.repartitionByRange(parts, *order).sortWithinPartitions(*order)


def _pieces(frame: DataFrame, most_rows: int) -> RDD:
    # Numbered by the RDD: a lost piece is made again in a task that has another partition's id.
    tables = objects_of(frame, lambda _, batches: tables_of(most_rows, batches))
    return tables.mapPartitionsWithIndex(pieces_of)


def pieces_of(partition: int, tables: Iterable[pa.Table]) -> Iterator[Piece]:
    start = 0
    for table in tables:
        yield Piece((partition, start), table)
        start += len(table)


def tables_of(most_rows: int, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    for table in gathered(batches, lambda batch: batch.nbytes, PIECE_BYTES):
        for span in spans(len(table), most_rows):
            # Taken, since a slice would be pickled with all the rest of its table.
            yield table.take(np.arange(*span))


def best_lists(
    facts: Facts, n: int, pieces: int, meetings: Iterable[tuple[Piece, Piece]]
) -> Iterator[pa.RecordBatch]:
    """Rank for each piece of users, which meets all `pieces` of the catalogue in any order."""
    open_lists: dict[tuple[int, int], _Lists] = {}
    for users, items in meetings:
        if users.place not in open_lists:
            open_lists[users.place] = _Lists(facts, n, users.table)
        open_lists[users.place].meet(items)
        if open_lists[users.place].met == pieces:
            yield open_lists.pop(users.place).finished()


class _Lists:
    """The best items so far for some users."""

    def __init__(self, facts: Facts, n: int, users: pa.Table) -> None:
        self.facts, self.n, self.users, self.met = facts, n, users, 0
        self.layout = RowLayout.of(facts.recipe)
        self.warm = users["warm"].fill_null(False).to_numpy()
        vectors = vectors_of(users["vector"], self.layout)
        self.scorer = LeastSquaresScorer(
            facts.recipe, facts.calibration, vectors, vectors[:0], self.warm, vectors[:0, 0]
        )
        self.best: list[np.ndarray] = []  # [user, place]: products, ranks of the ids, and keys

    def meet(self, piece: Piece) -> None:
        items, n = piece.table, min(self.n, len(piece.table))
        shape = (len(self.users), n)
        rows, products = np.empty(shape, np.int32), np.empty(shape, np.float32)
        offsets, seen = self._seen(items["item"])

        def rank(table: np.ndarray, columns: int, users: np.ndarray, queries: np.ndarray) -> None:
            ranker = PanelRanker(table, columns)

            def rank_tile(span: tuple[int, int]) -> None:
                tile = users[slice(*span)]
                stretches = (offsets[tile], offsets[tile + 1], seen)
                found = ranker.top(queries[slice(*span)], n, stretches, NO_ROWS)
                rows[tile], products[tile] = found

            with task_workers() as workers:
                workers.map(rank_tile, spans(len(users), _TILE_USERS))

        warm, cold = np.flatnonzero(self.warm), np.flatnonzero(~self.warm)
        if len(warm):
            queries = self.scorer.queries(warm, Occasion()).vectors
            rank(vectors_of(items["vector"], self.layout), self.layout.used, warm, queries)
        if len(cold):
            audience = items["audience"].to_numpy().astype(np.float32).reshape(-1, 1)
            rank(audience, 1, cold, np.full((len(cold), 1), 1 / self.facts.users, np.float32))
        ranks = rows + np.int64(piece.place[0] << 32 | piece.place[1])
        self._merge([products, ranks, items["item"].to_numpy()[rows]])
        self.met += 1

    def _seen(self, items: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
        """Offsets by user into the sorted rows, among `items`, that each has seen."""
        if "items" not in self.users.column_names:
            return np.zeros(len(self.users) + 1, np.int64), NO_ROWS
        lists = self.users["items"]
        rows = arrow.index_in(arrow.list_flatten(lists), items).fill_null(-1).to_numpy()
        owners = np.repeat(np.arange(len(lists), dtype=np.int32), lengths_of(lists))[rows >= 0]
        ordered = np.sort(owners.astype(np.int64) << 32 | rows[rows >= 0])
        return offsets_of(key_counts(owners, len(lists))), ordered.astype(np.int32)

    def _merge(self, found: list[np.ndarray]) -> None:
        if self.best:
            found = [np.hstack(both) for both in zip(self.best, found, strict=True)]
            order = np.lexsort((found[1], -found[0]))[:, : self.n]
            found = [np.take_along_axis(each, order, axis=1) for each in found]
        self.best = found

    def finished(self) -> pa.RecordBatch:
        products, _, keys = self.best
        filled = products > -np.inf
        owners, places = np.nonzero(filled)
        warm, scores = self.warm[owners], products[filled].astype(np.float64)
        scores[warm] = self.scorer.clipped(self.facts.calibration.centre + scores[warm])
        columns: dict[str, Any] = {
            "user": self.users["user"].take(owners).combine_chunks(),
            "rank": places + 1,
            "item": pa.array(keys[filled], pa.string() if keys.dtype == object else pa.int64()),
            "score": scores,
            "source": pa.array(["popular", "model"]).take(warm.astype(np.int8)),
        }
        return pa.record_batch(columns)
