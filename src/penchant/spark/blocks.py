"""Laying the pairs out once, as sparse blocks for each side.

A block's columns point into a table of just those rows of the other side that it needs: first
those from the other side's block 0, then those from its block 1, and so on.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from penchant.data.pairs import key_counts, offsets_of
from penchant.kernels.events import Rule
from penchant.kernels.problems import collapsed
from penchant.model.recipe import Recipe
from penchant.model.weighting import endorsed, terms_of
from penchant.spark.events import UserPairs
from penchant.spark.keys import NO_KEYS, grouped, index_keys

_NO_ROWS = np.empty(0, np.int32)
_NO_NUMBERS = np.empty(0, np.float32)


class Routes(NamedTuple):
    """Block `b` of the other side needs `rows[offsets[b] : offsets[b + 1]]`."""

    offsets: np.ndarray
    rows: np.ndarray


@dataclass(frozen=True, eq=False)
class Block:
    keys: pa.Array
    offsets: np.ndarray  # this and the next three as in `RowProblems`
    columns: np.ndarray
    weights: np.ndarray
    targets: np.ndarray
    arrivals: np.ndarray  # where the rows from each block of the other side start
    routes: Routes
    audience: np.ndarray  # for each item, the users who endorse it; empty for users


class Share(NamedTuple):
    """What one block of users knows about one block of items."""

    keys: pa.Array
    audience: np.ndarray
    items: np.ndarray  # for each observed pair: its place in `keys`
    users: np.ndarray  # and its user's place among the rows that will be sent
    weights: np.ndarray
    targets: np.ndarray


class _Observed:
    """The pairs that training learns from, by user, and where each belongs on the items' side."""

    def __init__(self, rule: Rule, count: int, block: UserPairs) -> None:
        weights, targets = terms_of(block.history.pairs, rule)
        kept = slice(None) if weights.all() else weights > 0
        self.users, self.items = block.history.user_rows()[kept], block.history.pairs.items[kept]
        self.weights, self.targets = weights[kept], targets[kept]
        self.pair_offsets, self.pair_order = grouped(block.item_blocks[self.items], count)
        self.item_offsets, self.item_order = grouped(block.item_blocks, count)

    def bound_for(self, block: int) -> tuple[np.ndarray, np.ndarray]:
        """The pairs whose item is in a block, and a mask of each user's first among them."""
        pairs = self.pair_order[self.pair_offsets[block] : self.pair_offsets[block + 1]]
        return pairs, np.diff(self.users[pairs], prepend=np.int32(-1)) != 0


def user_block(rule: Rule, count: int, block: UserPairs) -> Block:
    observed = _Observed(rule, count, block)
    needed = key_counts(observed.items, len(block.items))[observed.item_order] > 0
    before = offsets_of(needed)
    column_of_item = np.empty(len(block.items), np.int32)
    column_of_item[observed.item_order] = before[:-1]
    sent = [observed.users[pairs[first]] for pairs, first in map(observed.bound_for, range(count))]
    return Block(
        block.users,
        offsets_of(key_counts(observed.users, len(block.users))),
        column_of_item[observed.items],
        collapsed(observed.weights),
        collapsed(observed.targets),
        arrivals=before[observed.item_offsets],
        routes=_routes(sent),
        audience=_NO_ROWS,
    )


def item_shares(
    recipe: Recipe, rule: Rule, count: int, block: UserPairs
) -> Iterator[tuple[int, Share]]:
    observed, history = _Observed(rule, count, block), block.history.pairs
    audience = key_counts(history.items[endorsed(history, recipe)], len(block.items))
    place_of_item = np.empty(len(block.items), np.int32)
    for to in np.flatnonzero(np.diff(observed.item_offsets)).tolist():
        items = observed.item_order[observed.item_offsets[to] : observed.item_offsets[to + 1]]
        place_of_item[items] = np.arange(len(items))
        pairs, first = observed.bound_for(to)
        share = Share(
            block.items.take(items),
            audience[items],
            place_of_item[observed.items[pairs]],
            np.cumsum(first, dtype=np.int32) - 1,
            collapsed(observed.weights[pairs]),
            collapsed(observed.targets[pairs]),
        )
        yield to, share


def item_block(count: int, messages: Iterable[tuple[int, Share]]) -> Block:
    shares = dict(sorted(messages, key=itemgetter(0)))
    keys, rows = index_keys(pa.chunked_array([each.keys for each in shares.values()] or [NO_KEYS]))
    audience, arrivals = np.zeros(len(keys), np.int64), np.zeros(count + 1, np.int64)
    sent, owners, columns = [_NO_ROWS] * count, [_NO_ROWS], [_NO_ROWS]
    arrived = 0
    for sender, share in shares.items():
        own, rows = np.split(rows, [len(share.keys)])
        audience[own] += share.audience
        sent[sender] = own[key_counts(share.items, len(own)) > 0]
        owners.append(own[share.items])
        columns.append(share.users + arrived)
        arrived += int(share.users.max(initial=-1)) + 1
        arrivals[sender + 1 :] = arrived
    offsets, order = grouped(np.concatenate(owners), len(keys))

    def by_item(name: str) -> np.ndarray:
        parts = [np.broadcast_to(getattr(each, name), len(each.items)) for each in shares.values()]
        return collapsed(np.concatenate([_NO_NUMBERS, *parts])[order])

    return Block(
        keys,
        offsets,
        np.concatenate(columns)[order],
        by_item("weights"),
        by_item("targets"),
        arrivals,
        _routes(sent),
        audience,
    )


def _routes(sent: list[np.ndarray]) -> Routes:
    return Routes(offsets_of(np.array([len(rows) for rows in sent])), np.concatenate(sent))
