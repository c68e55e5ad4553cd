"""The rating recipes: time to the test RMSE of cmfrec and of libmf, and SGD on two threads.

Both sides' settings, and the peer's iterations, come from a few tries on validation ratings. We
add up to two epochs to ours, until we are at least as good on the test ratings. Both start from
arrays, and our time includes `pc.read`.
"""

import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_matrix
from threadpoolctl import threadpool_limits

import penchant as pc
from benchmarks import datasets, synthetic
from benchmarks.ratings_data import rmse
from benchmarks.speed.timing import THREADS, Plan, in_turns, print_table
from benchmarks.speed.workloads import NAMES, SHAPES

Columns = dict[str, np.ndarray]
_HELD_OUT = 100_000  # ratings of a synthetic set
_TRIES = 3  # numbers of epochs


class Peer(NamedTuple):
    fit: Callable[[], object]
    predict: Callable[[object, np.ndarray, np.ndarray], np.ndarray]


def cmfrec(train: Columns, factors: int, iterations: int, penalty: float) -> Peer:
    from cmfrec import CMF

    matrix = coo_matrix((train["value"], (train["user"], train["item"])))
    # The exact last iteration and the tables for new users take time and do not lower the RMSE.
    savings = {"finalize_chol": False, "precompute_for_predictions": False}

    def fit() -> CMF:
        with threadpool_limits(1, "blas"):
            return CMF(
                factors, penalty, scale_lam=True, niter=iterations, nthreads=THREADS, **savings
            ).fit(matrix)

    return Peer(fit, CMF.predict)


def libmf(train: Columns, factors: int, iterations: int, penalty: float, rate: float) -> Peer:
    with redirect_stdout(sys.stderr):
        from libmf.mf import MF

    table = np.column_stack([train["user"], train["item"], train["value"]]).astype("f4", order="C")
    penalties = {"lambda_p1": 0, "lambda_q1": 0, "lambda_p2": penalty, "lambda_q2": penalty}
    grid = {"nr_threads": THREADS, "nr_bins": 4 * THREADS}

    def fit() -> MF:
        model = MF(k=factors, nr_iters=iterations, eta=rate, quiet=True, **penalties, **grid)
        model.fit(table)
        return model

    def predict(model: MF, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        scores = np.vecdot(model.p_factors()[users], model.q_factors()[items])
        return np.nan_to_num(scores, nan=model.model.b)  # an unknown id has NaN factors

    return Peer(fit, predict)


def _als(epochs: int, regularization: float, exponent: float = 0.5) -> pc.ExplicitALS:
    return pc.ExplicitALS(
        epochs=epochs, regularization=regularization, regularization_exponent=exponent
    )


def _sgd(epochs: int, regularization: float, rate: float) -> pc.ExplicitSGD:
    return pc.ExplicitSGD(epochs=epochs, regularization=regularization, learning_rate=rate)


# By data set and factors: the peer, its settings, and our recipe with the fewest epochs to try.
_RACES = {
    ("ml-1m", 64): [
        (cmfrec, (5, 0.068), _als(3, 0.75)),
        (libmf, (10, 0.04, 0.07), _sgd(8, 0.025, 0.05)),
    ],
    ("ml-1m", 256): [
        (cmfrec, (5, 0.06), _als(3, 0.7)),
        (libmf, (8, 0.04, 0.07), _sgd(8, 0.025, 0.06)),
    ],
    ("long", 64): [
        (cmfrec, (5, 0.045), _als(5, 0.125, exponent=0.85)),
        (libmf, (8, 0.035, 0.1), _sgd(4, 0.015, 0.07)),
    ],
    ("short", 64): [
        (cmfrec, (9, 0.12), _als(6, 0.4, exponent=0.75)),
        (libmf, (8, 0.05, 0.1), _sgd(6, 0.035, 0.07)),
    ],
}


@cache
def _ratings(name: str) -> tuple[Columns, Columns]:
    """(train, test)."""
    if name == "ml-1m":
        parts = [part.columns() for part in datasets.movielens_1m()]
    else:
        columns = synthetic.ratings(*SHAPES[name])
        cuts = (slice(_HELD_OUT, None), slice(_HELD_OUT))
        parts = [{role: column[cut] for role, column in columns.items()} for cut in cuts]
    kinds = {"user": np.int32, "item": np.int32, "value": np.float32}
    return tuple({role: part[role].astype(kind) for role, kind in kinds.items()} for part in parts)


def _fit(train: Columns, recipe, threads: int | None = None) -> pc.Model:
    return pc.fit(pc.read(train), recipe, threads=threads, progress=False)


def _compile(train: Columns, recipe) -> None:
    _fit({role: column[:1000] for role, column in train.items()}, replace(recipe, epochs=2))


def _race(name: str, make_peer, settings: tuple, recipe, rounds: int) -> dict:
    train, test = _ratings(name)
    peer = make_peer(train, recipe.factors, *settings)

    def error(predict, model) -> float:
        return rmse(predict(model, test["user"], test["item"]).clip(1, 5), test["value"])

    _compile(train, recipe)
    # libmf's threads make its RMSE differ from fit to fit.
    goal = float(np.median([error(peer.predict, peer.fit()) for _ in range(rounds)]))
    for epochs in range(recipe.epochs, recipe.epochs + _TRIES):
        fit = partial(_fit, train, replace(recipe, epochs=epochs))
        if (reached := error(pc.Model.predict, fit())) <= goal:
            break
    theirs, ours = in_turns({"peer": peer.fit, "ours": fit}, rounds).values()
    return {
        "Recipe": f"`{type(recipe).__name__}`",
        "Peer": make_peer.__name__,
        "Data": NAMES[name],
        "Factors": recipe.factors,
        "Its RMSE (epochs)": f"{goal:.4f} ({settings[0]})",
        "Ours (epochs)": f"{reached:.4f} ({epochs})",
        "Its seconds": theirs.seconds,
        "Our seconds": ours.seconds,
        "Times faster": theirs.seconds / ours.seconds if reached <= goal else "not reached",
    }


def _two_threads(name: str, factors: int, rounds: int) -> dict:
    """The whole of `pc.fit`, at the default settings."""
    train, recipe = _ratings(name)[0], pc.ExplicitSGD(factors=factors)
    data, epochs = pc.read(train), {1: [], 2: []}
    _compile(train, recipe)
    fits = {
        threads: partial(pc.fit, data, recipe, threads=threads, on_epoch=log.append, progress=False)
        for threads, log in epochs.items()
    }
    one, two = in_turns(fits, rounds).values()
    epoch = float(np.median([each.seconds for each in epochs[1]]))
    return {
        "Data": NAMES[name],
        "Factors": factors,
        "One thread (s)": one.seconds,
        "Two (s)": two.seconds,
        "Times faster": one.seconds / two.seconds,
        # For each rating and factor: 2 in the score, 2 in a gradient, 3 in the item's step.
        "GFLOP/s on one": 7 * factors * len(data) / epoch / 1e9,
    }


def run(plan: Plan) -> None:
    if "LIBMF_OBJ" not in os.environ:
        raise SystemExit(
            "pip's libmf lacks its vector code. Use `make benchmark`, which builds it."
        )
    cases = [(n, k) for n in plan.data_sets for k in plan.factors if (n, k) in _RACES]
    print_table(
        _race(name, peer, settings, replace(recipe, factors=factors), plan.rounds)
        for name, factors in cases
        for peer, settings, recipe in _RACES[name, factors]
    )
    print_table(_two_threads(*case, plan.rounds) for case in cases)
