"""Small logs with missing weights of low rank, and the dense weights that they stand for."""

import numpy as np

import penchant as pc
from tests.oracle import Dense, random_events

MONTHS = ("may", "june", "july")
RECIPE = pc.EALS(factors=5, epochs=6, missing_weight=6.0, epsilon=0.5)


def random_weights(seed=0, rank=3):
    """For users 2 to 34 and items 1 to 24, of which the logs have up to 29 and 19."""
    rng = np.random.default_rng(seed)
    return tuple(
        {each: rng.choice([0, 0, 1, 2.5, 7], rank) for each in ids}
        for ids in (range(2, 35), range(1, 25))
    )


def table_of(weights, names=MONTHS):
    columns = np.array(list(weights.values())).T
    return {"id": list(weights), **dict(zip(names, columns, strict=False))}


def weighed(columns, weights):
    return pc.read(columns).with_missing_weights(*map(table_of, weights))


def sample(recipe=RECIPE, seed=0, rank=3):
    """The model, its oracle and the given weights."""
    columns, weights = random_events(seed=seed), random_weights(seed, rank)
    model = pc.fit(weighed(columns, weights), recipe)
    return model, Dense(columns, model.recipe, low_rank=weights), weights
