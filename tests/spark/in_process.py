"""A stand-in for `Shards` and `Inbox` on plain lists, so that the block maths needs no JVM.

As on Spark, values and messages are pickled, and messages arrive in no particular order.
"""

import pickle
import random
from functools import reduce

import pyarrow as pa

from penchant.spark.events import deal_events
from penchant.spark.factor_frames import user_batches
from penchant.spark.local_model import local_model
from penchant.spark.training import train


def shipped(value):
    return pickle.loads(pickle.dumps(value, protocol=5))


class Inbox:
    def __init__(self, addressed, count, kept=None):
        self.count, self.kept = count, set() if kept is None else kept
        self.boxes = [[] for _ in range(count)]
        for block, message in addressed:
            self.boxes[block].append(shipped(message))
        for box in self.boxes:
            random.shuffle(box)

    def map(self, work):
        return Shards([work(iter(box)) for box in self.boxes], self.kept)


class Shards:
    def __init__(self, values, kept):
        self._pickles, self.kept = [pickle.dumps(each, protocol=5) for each in values], kept

    @property
    def values(self):
        return [pickle.loads(each) for each in self._pickles]

    def map(self, work, *others, inbox=None):
        inputs = [each.values for each in (self, *others)]
        inputs += [] if inbox is None else [map(iter, inbox.boxes)]
        return Shards(list(map(shipped(work), *inputs)), self.kept)

    def send(self, address):
        addressed = (
            (block, (sender, message))
            for sender, value in enumerate(self.values)
            for block, message in address(value)
        )
        return Inbox(addressed, len(self._pickles), self.kept)

    def keep(self):
        self.kept.add(self)
        return self

    def reduce(self, report, combine):
        return reduce(combine, map(report, self.values))

    def release(self):
        self.kept.remove(self)
        del self._pickles


def dealt(columns, blocks, partitions=3):
    """The inbox of a table with columns named after their roles."""
    table = pa.table(columns)
    size = -(-len(table) // partitions)
    names = {name: name for name in table.column_names}
    return Inbox(
        (
            message
            for partition in range(partitions)
            for message in deal_events(
                names, blocks, partition, table.slice(partition * size, size).to_batches(50)
            )
        ),
        blocks,
    )


def tables_of(trained, columns):
    names = ["user", "vector", "warm", "items", "values"]
    names += [f"{role}s" for role in ("weight", "time") if role in columns]
    users = [
        batch
        for block in zip(trained.pairs.values, trained.users.values, strict=True)
        for batch in user_batches(trained.facts.recipe, names, *block)
    ]
    items = [table for table in trained.items.values if len(table)]
    return pa.Table.from_batches(users), pa.concat_tables(items)


def fit(columns, recipe, blocks, partitions=3):
    trained = train(dealt(columns, blocks, partitions), recipe)
    return local_model(trained.facts, *tables_of(trained, columns), (False, False))
