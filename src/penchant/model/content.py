"""The vectors that items' attributes suggest. docs/merchandising.md describes their use."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from penchant.data.catalogue import Catalogue
from penchant.kernels.arrays import aligned_zeros, places_in
from penchant.kernels.content import Centres, Features, add_products, find_centres, shares_of
from penchant.model.archive import Members
from penchant.model.terms import Terms
from penchant.parallel import Workers, balanced_spans, spans

RIDGE = 0.5
_STEPS = 15  # of conjugate gradient
_MOST_ENTRIES = 2**22  # of features, made at a time or fitted on. Past that, a fit samples items.
_TASK_ENTRIES = 2**15


@dataclass(eq=False)
class Content:
    """Each item's features, and the map from those to a row of `Scorer.item_vectors`.

    An item's *centre* is its share of what the map gives. Its row is that plus what its events
    teach. Only an online model changes one.
    """

    terms: Terms
    features: Features
    table: np.ndarray  # as in `Centres`
    shares: np.ndarray  # float32 [item]: 1 with no observed pair, and 0 with many

    @classmethod
    def of(cls, catalogue: Catalogue) -> Self | None:
        """Not yet `fitted`. None if the catalogue describes no item."""
        terms = Terms.of(catalogue)
        if not len(terms):
            return None
        from scipy import sparse

        # In blocks, since making a dense vector sparse takes several times its size.
        items = len(next(iter(catalogue.columns.values())))
        blocks = spans(items, max(_MOST_ENTRIES // (1 + sum(terms.vectors.values())), 1))
        parts = [terms.features(catalogue, slice(*block)) for block in blocks]
        features = features_of(sparse.vstack(parts, format="csr"))
        return cls(terms, features, aligned_zeros(0, 0), np.ones(len(features.starts), np.float32))

    def fitted(self, vectors: np.ndarray, pairs: np.ndarray, workers: Workers) -> Self:
        """With a map to the `vectors` of items that have observed pairs. `pairs` counts those."""
        rows = np.flatnonzero((pairs > 0) & self.described())
        entries = (self.features.stops[rows] - self.features.starts[rows]).sum()
        rows = rows[:: entries // _MOST_ENTRIES + 1]
        table = ridge_map(self.matrix(rows), vectors[rows], workers)
        return replace(self, table=table, shares=shares_of(pairs).astype(np.float32))

    def described(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Whether each item has any features."""
        return np.asarray(self.features.stops[rows] > self.features.starts[rows])

    @property
    def for_kernels(self) -> Centres:
        return Centres(self.features, self.table, self.shares)

    def matrix(self, rows: np.ndarray | slice = slice(None)) -> Any:
        """A copy of these items' features, as a SciPy [row, term] array."""
        from scipy import sparse

        starts, stops, terms, values = self.features
        starts, stops = starts[rows], stops[rows]
        offsets = np.append(0, np.cumsum(stops - starts))
        places = places_in(starts, stops - starts)
        shape = len(starts), len(self.terms)
        return sparse.csr_array((values[places], terms[places], offsets), shape)

    def centres(self, items: np.ndarray) -> np.ndarray:
        """To the same bits, whichever other items are asked for."""
        found = aligned_zeros(len(items), self.table.shape[1])
        find_centres(self.for_kernels, items.astype(np.int32, copy=False), found)
        return found

    def features_of(self, item: int) -> tuple[np.ndarray, np.ndarray]:
        """The item's terms, and their values."""
        own = slice(self.features.starts[item], self.features.stops[item])
        return self.features.terms[own], self.features.values[own]

    def amounts(self, item: int, query: np.ndarray) -> np.ndarray:
        """What each of the item's terms adds, through its centre, to its product with `query`."""
        terms, values = self.features_of(item)
        products = self.table[terms, : len(query)] @ query.astype(np.float64)
        return np.asarray(self.shares[item] * values * products)

    def arrays(self) -> dict[str, np.ndarray]:
        """Of features that lie item after item."""
        starts, stops, terms, values = self.features
        own = {"offsets": np.append(starts, stops[-1]), "terms": terms, "values": values}
        own |= {"table": self.table, "shares": self.shares}
        return {**self.terms.arrays(), **{f"content.{name}": each for name, each in own.items()}}

    @classmethod
    def restore(cls, members: Members, items: int, width: int) -> Self | None:
        """None if the file has none. `width` is that of the items' rows, with their padding."""
        if "content.table" not in members.names:
            return None
        terms, offsets = Terms.restore(members), members.offsets("content.offsets", items)
        shape = (int(offsets[-1]),)
        features = Features(
            offsets[:-1],
            offsets[1:],
            members.array("content.terms", np.int32, shape, low=0, high=len(terms) - 1),
            members.array("content.values", np.float32, shape, low=-1, high=1),
        )
        table = members.table("content.table", len(terms) + 1, width)
        shares = members.array("content.shares", np.float32, (items,), low=0, high=1)
        return cls(terms, features, table, shares)


def features_of(matrix: Any) -> Features:
    """From a SciPy CSR array."""
    offsets, terms = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
    return Features(offsets[:-1], offsets[1:], terms, matrix.data.astype(np.float32, copy=False))


def ridge_map(matrix: Any, vectors: np.ndarray, workers: Workers) -> np.ndarray:
    """The `W` that minimises `|vectors - mean - matrix W|^2 + RIDGE |W|^2`, and then the mean.

    Each column is solved by conjugate gradient, preconditioned by the diagonal.
    """
    table = aligned_zeros(matrix.shape[1] + 1, vectors.shape[1])
    if not len(vectors):
        return table
    solved, table[-1] = table[:-1], vectors.mean(axis=0, dtype=np.float64)
    by_item, by_term = features_of(matrix), features_of(matrix.T.tocsr())

    def times(features: Features, dense: np.ndarray) -> np.ndarray:
        totals = aligned_zeros(len(features.starts), dense.shape[1])
        tasks = balanced_spans(np.append(features.starts, features.stops[-1]), 1, _TASK_ENTRIES)
        workers.map(lambda span: add_products(*span, features, dense, totals), tasks)
        return totals

    def dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.asarray(np.einsum("tk,tk->k", left, right) + np.float32(1e-30))

    diagonal = RIDGE + np.bincount(by_item.terms, np.square(by_item.values), len(solved))
    scales = (1 / diagonal).astype(np.float32)[:, None]
    residual = times(by_term, vectors - table[-1])
    direction = scales * residual
    size = dots(residual, direction)
    for _ in range(_STEPS):
        curved = times(by_term, times(by_item, direction)) + RIDGE * direction
        step = size / dots(direction, curved)
        solved += step * direction
        residual -= step * curved
        steepest, before = scales * residual, size
        size = dots(residual, steepest)
        direction = steepest + size / before * direction
    return table
