"""Between DataFrames and RDDs of Python objects, by way of Arrow and never row by row."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark import RDD, TaskContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

_PACKED = "packed binary"

Packer = Callable[[int, Iterator[pa.RecordBatch]], Iterable[Any]]


def objects_of(frame: DataFrame, pack: Packer) -> RDD:
    """Turn a DataFrame into an RDD of what `pack(partition, batches)` yields."""
    return frame.mapInArrow(partial(_pickled, pack), _PACKED).rdd.map(_unpickled)


def frame_of(session: SparkSession, batches: RDD, schema: StructType) -> DataFrame:
    """Turn an RDD of record batches into a DataFrame."""
    packed = session.createDataFrame(batches.map(_as_row), _PACKED, verifySchema=False)
    return packed.mapInArrow(_batches, schema)


def gathered(
    batches: Iterable[pa.RecordBatch], size: Callable[[pa.RecordBatch], int], enough: int
) -> Iterator[pa.Table]:
    """Join batches into tables, each closed once its batches' `size` adds up to `enough`."""
    held, total = [], 0
    for batch in batches:
        held.append(batch)
        total += size(batch)
        if total >= enough:
            yield pa.Table.from_batches(held)
            held, total = [], 0
    if total:
        yield pa.Table.from_batches(held)


def _pickled(pack: Packer, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for each in pack(TaskContext.get().partitionId(), batches):
        yield pa.record_batch({"packed": [pickle.dumps(each, protocol=5)]})


def _unpickled(row: tuple[bytes]) -> Any:
    return pickle.loads(row[0])


def _as_row(batch: pa.RecordBatch) -> tuple[bytearray]:
    # Unlike a pickle, this leaves out the rest of the table that a batch is a slice of.
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return (bytearray(sink.getvalue()),)


def _batches(rows: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for packed in rows:
        for cell in packed.column(0):
            yield from pa.ipc.open_stream(cell.as_py())
