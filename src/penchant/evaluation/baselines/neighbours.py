"""Item and user neighbourhoods, for ranking or for ratings."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from penchant.data.interactions import Interactions
from penchant.data.pairs import Pairs
from penchant.evaluation.baselines.base import Baseline, BaselineSubject
from penchant.evaluation.baselines.means import Biases
from penchant.kernels.neighbours import SparseRows, add_products, nearest_rows, top_columns
from penchant.metrics.percentiles import seen_cells
from penchant.model.ranking import Seen
from penchant.model.recipe import Spec
from penchant.parallel import Workers, spans

_NEIGHBOURS = Spec(int, "", 1, 10_000)
_SHRINKAGE = 10.0  # distrusts a cosine between two short rows
_DAMPING = 0.4  # as if one more neighbour this similar had rated just as the biases predict
_TABLE_CELLS = 2**21


def item_neighbours(
    data: Interactions, *, neighbours: int = 100, ratings: bool = False, threads: int | None = None
) -> Baseline:
    """Scores an item by its summed cosine to the user's items, each voting for its `neighbours`.

    With `ratings`, it predicts the biases plus the mean residual of the user's ratings of the
    item's neighbours, weighted by the cosine of the items' residuals.

    A fit compares every two items of each user, so its time grows with the square of a history.
    """
    return Baseline("item_neighbours", _fitted(data, True, neighbours, ratings, threads))


def user_neighbours(
    data: Interactions, *, neighbours: int = 100, ratings: bool = False, threads: int | None = None
) -> Baseline:
    """Scores an item by the summed cosine of those among the user's `neighbours` who have it.

    With `ratings`, it predicts the biases plus the mean residual of those neighbours' ratings,
    weighted by the cosine of the users' residuals.

    A fit compares every two users of each item, so its time grows with the square of the data.
    """
    return Baseline("user_neighbours", _fitted(data, False, neighbours, ratings, threads))


def _fitted(
    data: Interactions, of_items: bool, neighbours: int, ratings: bool, threads: int | None
) -> BaselineSubject:
    _NEIGHBOURS.checked("neighbours", neighbours)
    with Workers(threads) as workers:
        kind = _RatingNeighbours if ratings else _Neighbours
        return kind(data, of_items, int(neighbours), workers)


class _Tabulated(BaselineSubject):
    """Ranks from dense tables of scores, a few users at a time."""

    @abstractmethod
    def table(self, user_rows: np.ndarray) -> np.ndarray:
        """A new float32 [user, item] table over all items."""

    def parts(self, users: int) -> Iterator[slice]:
        return (slice(*span) for span in spans(users, max(1, _TABLE_CELLS // len(self.items))))

    def warm_top(self, user_rows: np.ndarray, n: int, seen: Seen) -> np.ndarray:
        found = np.empty((len(user_rows), n), np.int32)
        for part in self.parts(len(user_rows)):
            table = self.table(user_rows[part])
            table[seen_cells((seen[0][part], seen[1][part], seen[2]))] = np.nan
            top_columns(table, np.empty(n, np.float32), found[part])
        return found

    def warm_scores(self, user_rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        tables = (self.table(user_rows[part]) for part in self.parts(len(user_rows)))
        return np.concatenate([table.take(items, axis=1) for table in tables])


class _Neighbours(_Tabulated):
    def __init__(self, data: Interactions, of_items: bool, count: int, workers: Workers) -> None:
        super().__init__(data)
        matrix = _matrix(self, np.ones(len(self.pairs)))
        similar = _similarities(matrix.T.tocsr() if of_items else matrix, count, workers)
        self._votes = _Product(matrix, similar) if of_items else _Product(similar, matrix)
        self._matrix, self._count = matrix, count
        self._similar_items = similar if of_items else None
        # Items that get no vote follow in order of popularity.
        self._tie_breaks = np.float32(1e-7) * self.audience / self.audience.max()

    def table(self, user_rows: np.ndarray) -> np.ndarray:
        return self._votes.rows(user_rows) + self._tie_breaks

    def visit_scores(
        self, user: np.ndarray, since: Pairs, now: int | None, exclude_seen: bool
    ) -> np.ndarray:
        row, past = self.users.row(user[0]), self.history.of(self.users.row(user[0]))
        liked = np.union1d(past.items[past.values > 0], since.items[since.values > 0])
        if self._similar_items is not None:
            return self._similar_items[liked].sum(axis=0) + self._tie_breaks
        shared = self._by_item[liked].sum(axis=0)
        shared[row : row + 1] = 0  # nobody is their own neighbour
        others = np.flatnonzero(shared)
        lengths = self._matrix.indptr[others + 1] - self._matrix.indptr[others]
        cosines = shared[others] / (np.sqrt(lengths * float(len(liked))) + _SHRINKAGE)
        best = np.argsort(-cosines, kind="stable")[: self._count]
        return cosines[best].astype(np.float32) @ self._matrix[others[best]] + self._tie_breaks

    @cached_property
    def _by_item(self) -> csr_array:
        return self._matrix.T.tocsr()


class _RatingNeighbours(_Tabulated, Biases):
    def __init__(self, data: Interactions, of_items: bool, count: int, workers: Workers) -> None:
        super().__init__(data)
        residuals = self.pairs.values - self.unclipped(self.owners, self.pairs.items)
        self._scale = float(residuals.std()) or 1.0
        matrix, rated = (_matrix(self, each) for each in (residuals / self._scale, residuals**0))
        similar = _similarities(matrix.T.tocsr() if of_items else matrix, count, workers)
        self._sums, self._weights = (
            _Product(each, similar.T.tocsr()) if of_items else _Product(similar, each)
            for each in (matrix, rated)
        )

    def ratings(self, users: np.ndarray, items: np.ndarray, times: np.ndarray | None) -> np.ndarray:
        user_rows, item_rows = self.users.rows(users), self.items.rows(items)
        predicted = self.unclipped(user_rows, item_rows)
        known = np.flatnonzero((user_rows >= 0) & (item_rows >= 0))
        known = known[np.argsort(user_rows[known], kind="stable")]
        distinct, lines = np.unique(user_rows[known], return_inverse=True)
        for part in self.parts(len(distinct)):
            within = slice(*lines.searchsorted([part.start, part.stop]))
            cells = lines[within] - part.start, item_rows[known[within]]
            predicted[known[within]] += self._corrections(distinct[part])[cells]
        return predicted.clip(*self.range)

    def table(self, user_rows: np.ndarray) -> np.ndarray:
        return self._corrections(user_rows) + self.item_biases[:-1].astype(np.float32)

    def _corrections(self, user_rows: np.ndarray) -> np.ndarray:
        return self._scale * self._sums.rows(user_rows) / (self._weights.rows(user_rows) + _DAMPING)


class _Product:
    """Of two sparse matrices, worked out a few rows at a time."""

    def __init__(self, left: csr_array, right: csr_array) -> None:
        self._left, self._right, self._width = _rows(left), _rows(right), right.shape[1]

    def rows(self, rows: np.ndarray) -> np.ndarray:
        table = np.zeros((len(rows), self._width), np.float32)
        add_products(self._left, rows, self._right, table)
        return table


def _matrix(subject: BaselineSubject, values: np.ndarray) -> csr_array:
    shape = (len(subject.users), len(subject.items))
    return csr_array((values.astype(np.float32), (subject.owners, subject.pairs.items)), shape)


def _rows(matrix: csr_array) -> SparseRows:
    offsets, columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
    return SparseRows(offsets, columns, matrix.data)


def _similarities(matrix: csr_array, count: int, workers: Workers) -> csr_array:
    """Row by row, the `count` largest shrunk cosines to other rows."""
    size = matrix.shape[0]
    sides = _rows(matrix), _rows(matrix.T.tocsr())
    norms = np.sqrt(matrix.multiply(matrix).sum(axis=1), dtype=np.float32)
    shape = (size, min(count, size))
    scores, others = np.empty(shape, np.float32), np.empty(shape, np.int32)

    def fill(span: tuple[int, int]) -> None:
        nearest_rows(*span, *sides, norms, _SHRINKAGE, np.zeros(size, np.float32), scores, others)

    workers.map(fill, spans(size, 64))
    found = others >= 0
    return csr_array((scores[found], (np.nonzero(found)[0], others[found])), (size, size))
