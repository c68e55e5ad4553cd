"""How much sooner `BayesianMF` reaches myFM's test RMSE on MovieLens 1M.

Both get 32 factors and the same facts: user, item, time, and who rated what in the training part.
myFM takes them as in its own MovieLens example, with a feature for each day. Neither gets the
users' attributes. A time is that of a whole fit, from the table of ratings. myFM uses one thread.
"""

import argparse
from functools import partial
from importlib import import_module

import numpy as np
from scipy import sparse

import penchant as pc
from benchmarks import datasets
from benchmarks.ratings_data import model_rmse, rmse
from benchmarks.speed.timing import THREADS, print_table, timed

FACTORS = 32
SWEEPS = (5, 10, 15, 20, 30, 40, 60, 80, 100, 150, 200)


def one_hot(values: np.ndarray, known: np.ndarray) -> sparse.csr_matrix:
    """The last column stands for any value that is not among the sorted `known`."""
    columns = np.where(np.isin(values, known), known.searchsorted(values), len(known))
    entries = np.ones(len(values)), columns, np.arange(len(values) + 1)
    return sparse.csr_matrix(entries, (len(values), len(known) + 1))


class MyFM:
    def __init__(self, train: dict[str, np.ndarray], samples: int) -> None:
        import myfm

        self.known = {name: np.unique(column) for name, column in self._columns(train).items()}
        days, users, items = self._one_hots(train)
        rated, self.blocks, groups = users.T @ items, [], [days.shape[1]]
        for table in (rated.tocsr(), rated.T.tocsr()):
            scales = sparse.diags(np.maximum(table.getnnz(axis=1), 1) ** -0.5)
            self.blocks.append(sparse.hstack([sparse.eye(table.shape[0]), scales @ table], "csr"))
            groups += table.shape
        features, relations = self._inputs(train)
        self.model = myfm.MyFMRegressor(rank=FACTORS, random_seed=0)
        self.model.fit(features, train["value"], relations, n_iter=samples, group_shapes=groups)
        self.range = train["value"].min(), train["value"].max()

    def rmse(self, test: dict[str, np.ndarray]) -> float:
        return rmse(self.model.predict(*self._inputs(test)).clip(*self.range), test["value"])

    def _inputs(self, rows: dict[str, np.ndarray]):
        from myfm import RelationBlock

        days, *sides = self._one_hots(rows)
        blocks = zip(sides, self.blocks, strict=True)
        return days, [RelationBlock(side.indices, block) for side, block in blocks]

    def _one_hots(self, rows: dict[str, np.ndarray]) -> list[sparse.csr_matrix]:
        return [one_hot(column, self.known[name]) for name, column in self._columns(rows).items()]

    @staticmethod
    def _columns(rows: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {"day": rows["time"].astype("M8[D]"), "user": rows["user"], "item": rows["item"]}


def myfm_result(train: pc.Interactions, test: pc.Interactions, samples: int) -> tuple[float, float]:
    """Its test RMSE and its seconds."""
    import_module("myfm")  # off the clock
    seconds, peer = timed(partial(MyFM, train.columns(), samples))
    return peer.rmse(test.columns()), seconds


def rows(samples: int):
    train, test = datasets.movielens_1m()
    columns = train.columns()
    goal, theirs = myfm_result(train, test, samples)

    def fit(sweeps: int, threads: int) -> pc.Model:
        recipe = pc.BayesianMF(factors=FACTORS, epochs=sweeps)
        return pc.fit(pc.read(columns), recipe, threads=threads, progress=False)

    def row(name: str, sweeps: int, threads: int, error: float, seconds: float) -> dict:
        sooner = theirs / seconds if error <= goal else "not reached"
        found = {"Sweeps": sweeps, "Threads": threads, "Test RMSE": f"{error:.4f}"}
        return {"": name, **found, "Seconds": seconds, "Times sooner": sooner}

    yield row("myFM", samples, 1, goal, theirs)
    # This search also compiles the kernels, so that none is compiled on the clock.
    enough = next((n for n in SWEEPS if model_rmse(fit(n, THREADS), test) <= goal), SWEEPS[-1])
    runs = {(enough, 1), (enough, THREADS), (pc.BayesianMF().epochs, THREADS)}
    for sweeps, threads in sorted(runs):
        seconds, model = timed(partial(fit, sweeps, threads))
        yield row("`BayesianMF`", sweeps, threads, model_rmse(model, test), seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=200, help="myFM's sweeps")
    print_table(rows(parser.parse_args().samples))
