"""One Python object for each block, held by Spark, and the messages between blocks.

This is all that training knows of Spark. It uses RDDs, since only they promise that a cached
block stays where it is when it meets the messages sent to it.
"""

import gc
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from operator import itemgetter
from typing import Any

from pyspark import RDD, StorageLevel, TaskContext

from penchant.parallel import Workers, single_threaded_blas
from penchant.spark.session import delete_path, is_local, uncache

_MOST_AT_DRIVER = 32  # with more blocks than this, executors combine their results first
_modules_frozen = 0


class Inbox:
    """For each block, the (sender, message) pairs sent to it, in no particular order."""

    def __init__(self, addressed: RDD, count: int, kept: set["Shards"] | None = None) -> None:
        """Shuffle messages to their blocks. `addressed` holds (block, (sender, message))."""
        self.count = count
        self.kept = set() if kept is None else kept
        self.rdd = _detached(addressed.partitionBy(count, _block_number))

    def map(self, work: Callable[[Iterator], Any]) -> "Shards":
        return _mapped(work, [], self)


class Shards:
    def __init__(self, rdd: RDD, count: int, kept: set["Shards"], inbox: Inbox | None) -> None:
        self.rdd = rdd
        self.count = count
        self.kept = kept  # shared by all that descend from one inbox
        self._inbox = inbox

    def map(
        self, work: Callable[..., Any], *others: "Shards", inbox: Inbox | None = None
    ) -> "Shards":
        """Run `work(own value, the others' values, messages)` on each block. Only messages move."""
        return _mapped(work, [self, *others], inbox)

    def stream(self, work: Callable[..., Iterable], *others: "Shards") -> RDD:
        """A plain RDD of all that `work` yields for each block."""
        # The two steps are fused into one task, so the generator between them is never pickled.
        return self.map(work, *others).rdd.flatMap(iter)

    def send(self, address: Callable[[Any], Iterable[tuple[int, Any]]]) -> Inbox:
        """Send messages between blocks. `address(value)` yields (block, message)."""
        return Inbox(
            self.rdd.mapPartitionsWithIndex(partial(_sent, address)), self.count, self.kept
        )

    def keep(self) -> "Shards":
        """Cache the values and cut their lineage, both as they are first computed.

        With no checkpoint folder, a second executor holds a copy instead.
        """
        context = self.rdd.context
        reliable = context.getCheckpointDir() is not None
        copies = 1 if reliable or is_local(context) else 2
        self.rdd = _detached(self.rdd).persist(StorageLevel(True, True, False, True, copies))
        (self.rdd.checkpoint if reliable else self.rdd.localCheckpoint)()
        self.kept.add(self)
        return self

    def reduce(self, report: Callable[[Any], Any], combine: Callable[[Any, Any], Any]) -> Any:
        """Combine `report(value)` over the blocks, always in the same order."""
        reports = self.map(report).rdd
        if self.count > _MOST_AT_DRIVER:
            size = math.isqrt(self.count)
            grouped = reports.mapPartitionsWithIndex(
                lambda block, found: [(block // size, (block, each)) for each in found]
            )
            groups = Inbox(grouped, -(-self.count // size))
            reports = groups.map(lambda messages: reduce(combine, in_order(messages))).rdd
        result = reduce(combine, reports.collect())
        if self._inbox is not None and self in self.kept:
            self._inbox.rdd.cleanShuffleDependencies()
            self._inbox = None
        return result

    def release(self) -> None:
        if self not in self.kept:
            return
        self.kept.remove(self)
        context, folder = self.rdd.context, self.rdd.getCheckpointFile()
        uncache(context, self.rdd.id())
        if folder is not None:
            delete_path(context, folder)


def in_order(messages: Iterable[tuple[Any, Any]]) -> list[Any]:
    return [message for _, message in sorted(messages, key=itemgetter(0))]


def task_workers() -> Workers:
    """Make as many threads as `spark.task.cpus` grants."""
    task = TaskContext.get()
    return Workers(1 if task is None else max(int(task.cpus()), 1))


def _block_number(block: int) -> int:
    return block


def _detached(rdd: RDD) -> RDD:
    """The same data, with no Python reference to its parents, and in the default batch format.

    A shuffle's batches read just as the default ones do, but `union` would rewrite them all.
    """
    plain = RDD(rdd._jrdd, rdd.context, rdd.context.serializer)
    plain.partitioner = rdd.partitioner
    return plain


def _mapped(work: Callable[..., Any], inputs: list[Shards], inbox: Inbox | None) -> Shards:
    parts: list[Any] = [*inputs] if inbox is None else [*inputs, inbox]
    # A union of RDDs with one partitioner chains their matching partitions, in the order given.
    joined = reduce(RDD.union, [part.rdd for part in parts])
    assert joined.getNumPartitions() == parts[0].count
    task = partial(_run, work, len(inputs), inbox is not None)
    rdd = joined.mapPartitions(task, preservesPartitioning=True)
    # The first shuffle has the caller's own shuffles behind it, which are not ours to delete.
    return Shards(rdd, parts[0].count, parts[0].kept, inbox if parts[0].kept else None)


def _run(work: Callable[..., Any], values: int, has_inbox: bool, records: Iterable) -> Iterator:
    records = iter(records)
    arguments = [next(records) for _ in range(values)]
    if has_inbox:
        arguments.append(map(itemgetter(1), records))
    with single_threaded_blas():
        result = work(*arguments)
    del arguments
    for _ in records:  # Spark reuses a worker only if it has read to the end
        pass
    yield result
    _freeze_modules()


def _sent(address: Callable[[Any], Iterable], sender: int, values: Iterable) -> Iterator:
    for value in values:
        with single_threaded_blas():
            for block, message in address(value):
                yield block, (sender, message)
    _freeze_modules()


def _freeze_modules() -> None:
    """Keep loaded modules out of Spark's garbage collection, which would outlast the task."""
    global _modules_frozen
    if len(sys.modules) != _modules_frozen:
        _modules_frozen = len(sys.modules)
        gc.collect()
        gc.freeze()
