"""Synthetic ratings with known parts."""

import numpy as np

import penchant as pc
from benchmarks.ratings_data import model_rmse

QUICK = pc.BayesianMF(factors=4, epochs=40)
START = np.datetime64("2024-01-01", "us")
NOISE = 0.5


class World:
    """Users belong to clubs and items to genres. A user's ratings fall on two days."""

    def __init__(self, users=400, items=80, each=12, *, moods=0.0, seed=0):
        rng = self.rng = np.random.default_rng(seed)
        self.clubs, self.genres = np.arange(users) % 4, np.arange(items) % 4
        tastes = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
        self.p = tastes[self.clubs] + 0.3 * rng.standard_normal((users, 2))
        self.q = tastes[self.genres] + 0.3 * rng.standard_normal((items, 2))
        user = np.repeat(np.arange(users), each)
        item = np.concatenate([rng.choice(items, each, replace=False) for _ in range(users)])
        visit = rng.integers(2, size=len(user))
        days = rng.integers(200, size=(users, 2))[user, visit]
        value = self.truth(user, item) + NOISE * rng.standard_normal(len(user))
        value += moods * rng.standard_normal((users, 2))[user, visit]
        time = START + days.astype("m8[D]")
        self.columns = {"user": user, "item": item, "value": value, "time": time}

    def truth(self, users, items):
        return 3 + np.vecdot(self.p[users], self.q[items])

    def data(self, **changes):
        return pc.read({name: c for name, c in (self.columns | changes).items() if c is not None})

    def split(self, **changes):
        return pc.split.random(self.data(**changes))


def error(train, test, recipe=QUICK):
    return model_rmse(pc.fit(train, recipe), test)
