"""Loss and accuracy from two factor tables, whoever trained them."""

import numpy as np
from scipy.sparse import csr_matrix

from benchmarks.speed.workloads import Workload
from penchant.parallel import Workers, single_threaded_blas, spans

_BLOCK = 2**10
_RANKED_USERS = 2000


def implicit_loss(
    weights: csr_matrix, missing: np.ndarray | float, penalty: float, factors: tuple
) -> float:
    """In float64. Observed cells have target 1; the others weigh their item's `missing`."""
    users, items = (table.astype(np.float64) for table in factors)
    missing = np.broadcast_to(missing, len(items))
    loss = np.sum((users.T @ users) * ((items.T * missing) @ items))
    loss += penalty * (np.vdot(users, users) + np.vdot(items, items))
    cells = weights.tocoo()

    def observed_part(span: tuple[int, int]) -> float:
        row, column, weight = (a[slice(*span)] for a in (cells.row, cells.col, cells.data))
        score = np.einsum("ij,ij->i", factors[0][row], factors[1][column], dtype=np.float64)
        return weight @ (1 - score) ** 2 - missing[column] @ score**2

    with Workers() as workers:
        return float(loss + sum(workers.map(observed_part, spans(cells.nnz, _BLOCK))))


def recall_at_20(data: Workload, factors: tuple) -> float:
    """Over an even sample of the test users, with their training items left out."""
    users, items = factors
    tested = np.flatnonzero(data.test.getnnz(axis=1))
    tested = tested[:: -(-len(tested) // _RANKED_USERS)]

    def recalls(rows: np.ndarray) -> list[float]:
        scores = users[rows] @ items.T
        scores[data.train[rows].nonzero()] = -np.inf
        relevant = data.test[rows].tolil().rows
        return [
            np.mean(row[held_out] > np.partition(row, -21)[-21])
            for row, held_out in zip(scores, relevant, strict=True)
        ]

    # BLAS's own threads would still be spinning when a peer's next epoch starts.
    with Workers() as workers, single_threaded_blas():
        return float(np.mean(np.concatenate(workers.map(recalls, np.array_split(tested, 20)))))
