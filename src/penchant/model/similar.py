"""The items most like an item, or like each item, by the cosine of their factors."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from penchant.model.allowed import Allowed
from penchant.model.arguments import known_row, list_length
from penchant.model.arranging import Arranger, Ranked
from penchant.model.ranking import NO_ROWS, PanelRanker, nearest
from penchant.model.results import Recommendations
from penchant.model.rules import Rules
from penchant.model.state import ModelState
from penchant.parallel import Workers, spans

_TILE_ITEMS = 256  # that share each panel while it is in the cache
_CHUNK_ENTRIES = 2**18  # list entries worked out before any is handed on
_SPARE = 8  # places past a list's end, to see how near the next items come
_ROUNDING = 2e-7  # of a cosine, for each factor: more than two ways of summing it can differ by


class Neighbours:
    """One request's rules, checked once and applied to any number of items."""

    def __init__(self, state: ModelState, n: int, rules: Rules) -> None:
        self._state, self._factors = state, state.scorer.recipe.factors
        self._table, self._warm = state.scorer.item_vectors, state.warm_items()
        allowed = rules.allowed(state).where(self._warm).as_rows()
        self._arranger = Arranger(state, rules, allowed, list_length(n))

    def of(self, item: object) -> Recommendations:
        asked = np.array([known_row(self._state.items, "item", item)], np.int32)
        rows, scores = self._arranger.lists(partial(self._scanned, asked), 1)
        return self._state.item_table.named(rows[0], scores[0], "model")

    def column_chunks(self, threads: int | None = None) -> Iterator[dict[str, np.ndarray]]:
        """Every item's list, in pieces of bounded size; always at least one piece."""
        table, arranger = self._state.item_table, self._arranger
        vectors = self._table[:, : self._factors]
        norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
        units = np.empty(vectors.shape, np.float32)
        np.divide(vectors, np.where(norms > 0, norms, 1)[:, None], out=units, casting="same_kind")
        ranker = PanelRanker(units, self._factors, arranger.allowed.where(norms > 0).rows)

        def lists_of(asked: np.ndarray) -> Ranked:
            return arranger.lists(partial(self._screened, ranker, units, asked), len(asked))

        items = np.flatnonzero(self._warm).astype(np.int32)
        with Workers(threads) as workers:
            for span in spans(len(items), max(1, _CHUNK_ENTRIES // arranger.n)) or [(0, 0)]:
                chunk = items[slice(*span)]
                tiles = np.array_split(chunk, 1 + len(chunk) // _TILE_ITEMS)
                rows, scores = map(np.concatenate, zip(*workers.map(lists_of, tiles), strict=True))
                yield table.list_columns("similar_to", table.ids.take(chunk), rows, scores)

    def _scanned(
        self, asked: np.ndarray, lines: np.ndarray | slice, depth: int, allowed: Allowed
    ) -> Ranked:
        """Each item's ranking, from a pass over all the allowed ones."""
        asked, allowed = asked[lines], allowed.as_rows()
        rows, scores = np.full((len(asked), depth), -1, np.int32), np.zeros((len(asked), depth))
        for line, row in enumerate(asked.tolist()):
            found, cosines = nearest(
                self._table, self._warm, self._factors, row, depth, allowed.excluded, allowed.rows
            )
            rows[line, : len(found)], scores[line, : len(found)] = found, cosines
        return rows, scores

    def _screened(
        self,
        ranker: PanelRanker,
        units: np.ndarray,
        asked: np.ndarray,
        lines: np.ndarray | slice,
        depth: int,
        allowed: Allowed,
    ) -> Ranked:
        """The same as `_scanned`, which is left only the items that the quicker `ranker` finds.

        Its cosines are rounded differently, so it is trusted only where the rest are well behind.
        """
        if allowed is not self._arranger.allowed or not len(asked):
            return self._scanned(asked, lines, depth, allowed)
        asked = asked[lines]
        itself = np.arange(len(asked)), np.arange(1, len(asked) + 1), asked
        near, cosines = ranker.top(units[asked], depth + _SPARE, itself, allowed.excluded)
        margin = _ROUNDING * (self._factors + 8)
        clear = (near[:, -1] < 0) | (cosines[:, -1] + margin < cosines[:, depth - 1])
        parts = [
            self._scanned(
                asked,
                slice(line, line + 1),
                depth,
                Allowed(NO_ROWS, np.sort(own[own >= 0])) if clear[line] else allowed,
            )
            for line, own in enumerate(near)
        ]
        rows, scores = map(np.concatenate, zip(*parts, strict=True))
        return rows, scores
