"""Three libraries set to one objective: confidence `1 + 10 * count`, and a penalty of 10."""

import contextlib
import io

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from irspack import IALSRecommender
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

import penchant as pc
from benchmarks.speed.quality import implicit_loss
from benchmarks.speed.timing import THREADS

ALPHA, PENALTY = 10.0, 10.0
PEER_EPOCHS = 15
# Its Cholesky solver is iALS++ with one block, and no quicker than that.
IRSPACK_SOLVERS = {
    "CG": {"solver_type": "CG"},
    "iALS++ 32": {"solver_type": "IALSPP", "ialspp_subspace_dimension": 32},
    "iALS++ 64": {"solver_type": "IALSPP", "ialspp_subspace_dimension": 64},
}


def our_recipe(factors: int, epochs: int) -> pc.ImplicitALS:
    return pc.ImplicitALS(
        factors=factors,
        epochs=epochs,
        confidence="linear",
        alpha=ALPHA,
        regularization=PENALTY,
        regularization_exponent=0,
    )


def confidences(counts: csr_matrix) -> csr_matrix:
    weights = counts.copy()
    weights.data = 1 + ALPHA * weights.data
    return weights


def loss_of(counts: csr_matrix, factors: tuple) -> float:
    return implicit_loss(confidences(counts), 1.0, PENALTY, factors)


def _nothing(tables) -> None:
    pass


def train_implicit(weights: csr_matrix, factors: int, epochs: int, after_epoch=_nothing) -> tuple:
    """`weights` holds the confidences. `after_epoch` gets a function that returns both tables."""

    def tables() -> tuple:
        return model.user_factors, model.item_factors

    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(
            factors,
            PENALTY,
            dtype=np.float32,
            iterations=epochs,
            num_threads=THREADS,
            random_state=0,
        )
        model.fit(weights, show_progress=False, callback=lambda *_: after_epoch(tables))
    return tables()


def train_irspack(
    weights: csr_matrix, factors: int, epochs: int, solver: str, after_epoch=_nothing
) -> tuple:
    """`weights` holds the confidences less 1, which irspack adds as `alpha0`."""

    class Watched(IALSRecommender):
        def run_epoch(self) -> None:
            super().run_epoch()
            after_epoch(self.tables)

        def tables(self) -> tuple:
            return self.get_user_embedding(), self.get_item_embedding()

    with contextlib.redirect_stdout(io.StringIO()):  # its progress bar
        model = Watched(
            weights,
            n_components=factors,
            alpha0=1.0,
            reg=PENALTY,
            nu=0.0,
            loss_type="ORIGINAL",
            n_threads=THREADS,
            train_epochs=epochs,
            **IRSPACK_SOLVERS[solver],
        ).learn()
    return model.tables()
