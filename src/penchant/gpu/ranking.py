"""Exact top-N on the GPU, over tiles of queries and items.

`torch.topk` breaks ties as it likes, so it is given integer keys, which hold a score above its
item's place and never tie. Only the `n` best blocks of a tile can hold its `n` best items, so keys
are made for those alone.
"""

import math

import numpy as np
import torch

from penchant.gpu.card import Card
from penchant.gpu.dense import multiply
from penchant.kernels.arrays import padded
from penchant.parallel import spans

_BLOCK = 64
_TILE_ITEMS = 2**17  # a multiple of _BLOCK
_TILE_BYTES = 2**29
_KEY_BYTES = 48  # a key, and the temporaries that make and sort it
_LOW = 2**32 - 1


class GpuRanker:
    """Ranks items on the GPU. It holds their vectors as columns, each at its item's place."""

    def __init__(
        self, card: Card, table: np.ndarray, columns: int, rows: np.ndarray | None = None
    ) -> None:
        """Rank `rows` of the table, or all of it, on its leading `columns`."""
        self.card = card
        self.rows = np.arange(len(table), dtype=np.int32) if rows is None else np.unique(rows)
        count = len(self.rows)
        self.places = np.full(len(table), -1, np.int32)
        self.places[self.rows] = np.arange(count)
        shape = padded(columns), -(-count // _BLOCK) * _BLOCK
        card.require_memory(4 * math.prod(shape) + _TILE_BYTES, f"Ranking {count:,} items")
        with card.in_use():
            self.vectors = card.empty(*shape).zero_()
            for start, stop in spans(count, max(1, _TILE_BYTES // (16 * columns))):
                tile = table[self.rows[start:stop], :columns]
                self.vectors[:columns, start:stop] = card.upload(tile).T

    def top(
        self,
        queries: np.ndarray,
        n: int,
        seen: tuple[np.ndarray, np.ndarray, np.ndarray],
        excluded: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Item rows and inner products, both [query, n], best first and the lower row on a tie.

        A place that nothing qualifies for has row -1.
        """
        rows = np.full((len(queries), n), -1, np.int32)
        scores = np.full((len(queries), n), -np.inf, np.float32)
        if not (len(queries) and len(self.rows)):
            return rows, scores
        starts, stops, items = seen
        with self.card.in_use():
            barred = self._barred(excluded)
            best = []
            for span in spans(len(queries), self._queries_at_once(n, stops - starts)):
                tile = slice(*span)
                pairs = self._seen_pairs(starts[tile], stops[tile], items)
                best.append(self._best_keys(queries[tile], n, pairs, barred))
            places, found = map(self.card.download, _from_keys(torch.cat(best)))
        kept, filled = slice(found.shape[1]), found > -np.inf
        scores[:, kept] = found
        rows[:, kept][filled] = self.rows[places[filled]]
        return rows, scores

    def _queries_at_once(self, n: int, seen_counts: np.ndarray) -> int:
        depth, items = self.vectors.shape
        items = min(items, _TILE_ITEMS)
        keys = min(n * _BLOCK, items) + items // _BLOCK + n + int(seen_counts.max())
        return max(1, _TILE_BYTES // (4 * (items + depth) + _KEY_BYTES * keys))

    def _barred(self, excluded: np.ndarray) -> list[torch.Tensor]:
        """For each tile of items, the columns that are excluded or are padding."""
        places, size = self.places[excluded], self.vectors.shape[1]
        places = np.concatenate([places[places >= 0], np.arange(len(self.rows), size)])
        cuts = places.searchsorted(np.arange(0, size + _TILE_ITEMS, _TILE_ITEMS))
        return list(self.card.upload(places % _TILE_ITEMS).split(np.diff(cuts).tolist()))

    def _seen_pairs(
        self, starts: np.ndarray, stops: np.ndarray, items: np.ndarray
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The query and the item's place of each pair; -1 for an item that is not ranked."""
        counts = stops - starts
        pairs = np.repeat(stops - np.cumsum(counts), counts) + np.arange(counts.sum())
        owners = np.repeat(np.arange(len(counts)), counts)
        return self.card.upload(owners), self.card.upload(self.places[items[pairs]])

    def _best_keys(
        self,
        queries: np.ndarray,
        n: int,
        seen: tuple[torch.Tensor, torch.Tensor],
        barred: list[torch.Tensor],
    ) -> torch.Tensor:
        depth, size = self.vectors.shape
        left = self.card.upload(np.pad(queries, [(0, 0), (0, depth - queries.shape[1])]))
        owners, places = seen
        best = self.card.empty(len(queries), 0, dtype=torch.int64)
        cells = self.card.empty(len(queries) * min(size, _TILE_ITEMS) + 1)
        for (start, stop), columns in zip(spans(size, _TILE_ITEMS), barred, strict=True):
            width = stop - start
            scores = cells[: len(queries) * width].view(-1, width)
            multiply(left, self.vectors[:, start:stop], scores)
            scores.index_fill_(1, columns, -math.inf)
            # Pairs of other tiles go to a spare cell: picking them out would make the host wait.
            here = (places >= start) & (places < stop)
            struck = torch.where(here, owners * width + (places - start), len(cells) - 1)
            cells.index_fill_(0, struck, -math.inf)
            best = _largest(torch.cat([best, _contenders(scores, start, n)], 1), n)
        return best


def _contenders(scores: torch.Tensor, start: int, n: int) -> torch.Tensor:
    """The keys of each query's `n` best blocks."""
    blocks = scores.view(len(scores), -1, _BLOCK)
    numbers, lanes = (torch.arange(size, device=scores.device) for size in blocks.shape[1:])
    chosen, _ = _from_keys(_largest(_keys(blocks.amax(2), numbers), n))
    places = (chosen[:, :, None] * _BLOCK + lanes).flatten(1)
    return _keys(scores.gather(1, places), start + places)


def _largest(keys: torch.Tensor, n: int) -> torch.Tensor:
    return keys.topk(min(n, keys.shape[1])).values


def _keys(scores: torch.Tensor, places: torch.Tensor) -> torch.Tensor:
    bits = (scores + 0.0).view(torch.int32)  # -0 ties with 0
    return _in_order(bits).long() * 2**32 + (_LOW - places)


def _from_keys(keys: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    return _LOW - (keys & _LOW), _in_order((keys >> 32).int()).view(torch.float32)


def _in_order(bits: torch.Tensor) -> torch.Tensor:
    """The bits of floats, changed so that they sort as integers. It is its own inverse."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)
