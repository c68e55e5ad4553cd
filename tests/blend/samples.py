"""Synthetic events for a blend, and ways to look inside one."""

from dataclasses import replace
from functools import cache

import numpy as np

import penchant as pc
from penchant.families.blend.groups import contexts_of
from penchant.model.frozen import state_of

SMALL = pc.Blend(factors=6, epochs=4, regularization=1)
START, MINUTE, DAY = 1_700_000_000, 60, 86_400  # seconds
KINDS = ["timed", "ordered", "neither"]


def shopping(users=40, items=70, visits=220, seed=0, regular=0.0):
    """Baskets and single clicks, with repeats, values, weights and dislikes, in order of time.

    User 0 makes this `regular` share of the visits, beside their own share.
    """
    rng, rows = np.random.default_rng(seed), []
    for time in np.sort(rng.integers(START, START + 90 * DAY, visits)):
        user, basket = rng.integers(users) * (rng.random() >= regular), rng.random() < 0.5
        for step in range(rng.integers(1, 7)):
            item = int(items // 2 * rng.random() ** 1.5) * 2 + (user + (rng.random() < 0.2)) % 2
            rows.append((user, item, time + step * MINUTE * (not basket)))
    columns = dict(zip(("user", "item", "time"), np.array(rows).T, strict=True))
    columns["value"] = rng.choice([1.0, 1, 1, 1, 1, 1, 2, 5, 0, -1], len(rows))
    columns["weight"] = rng.uniform(0.3, 2, len(rows)) * (rng.random(len(rows)) > 0.05)
    return rows_of(columns, np.argsort(columns["time"], kind="stable"))


def rows_of(columns, which):
    return {name: np.asarray(column)[which] for name, column in columns.items()}


def table(rows, names=("user", "item", "time")):
    return {name: np.array(each) for name, each in zip(names, zip(*rows, strict=True), strict=True)}


def of_kind(kind, columns, recipe=SMALL):
    """The columns and the recipe: with times, with order alone, or with neither."""
    kept = {name: each for name, each in columns.items() if name != "time" or kind == "timed"}
    return kept, replace(recipe, ordered=kind == "ordered")


def fitted(columns, recipe=SMALL, **options):
    return pc.fit(pc.read(columns), recipe, **options)


@cache
def trained(kind):
    return fitted(*of_kind(kind, shopping()))


def learn(live, columns):
    live.update(**{f"{name}s": column for name, column in columns.items()})
    return live


def scorer_of(model):
    return state_of(model.snapshot() if isinstance(model, pc.OnlineModel) else model).scorer


def with_weights(model, weights):
    state = state_of(model)
    weights = np.broadcast_to(weights, state.scorer.weights.shape).astype(float)
    return pc.Model(replace(state, scorer=replace(state.scorer, weights=weights)))


def by_signals(model, signals, weight=1):
    """The model that gives these signals this weight for every user, and the others none."""
    weights = np.zeros(scorer_of(model).weights.shape[2:])
    weights.T[signals] = np.linalg.solve(contexts_of(np.arange(3)), [weight] * 3)
    return with_weights(model, weights)


def with_random_weights(model, seed=0):
    """So that every signal counts, in every moment and context, whatever the data taught."""
    shape = scorer_of(model).weights.shape
    return with_weights(model, np.random.default_rng(seed).normal(0, 0.5, shape))


def timeline_of(model, user):
    """The ids of the user's items, in the order in which the blend keeps their events."""
    events = scorer_of(model).events_of(model.user_ids.tolist().index(user))
    return model.item_ids[events.items].tolist()


def neighbours_of(model):
    """The sums of each pair of item ids in the neighbour table."""
    rows, ids = scorer_of(model).ingredients.tallies.neighbours, model.item_ids.tolist()
    return {
        (item, ids[rows.items[entry]]): rows.sums[entry]
        for item, start, length in zip(ids, rows.starts, rows.lengths, strict=True)
        for entry in range(start, start + length)
    }


def bits_of(arrays):
    return {name: np.ascontiguousarray(array).tobytes() for name, array in arrays.items()}
