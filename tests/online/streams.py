"""Models of the synthetic shop, events to teach them, and ways to compare the results."""

from functools import cache

import numpy as np

import penchant as pc
from tests.contract.subjects import ITEMS, RECIPES, START, USERS, shop

FAMILIES = ["eals", "als", "sgd-everything", "blend", "bayes"]


@cache
def trained(name):
    return pc.fit(shop(RECIPES[name]), RECIPES[name])


def stream(count, seed=0):
    """With repeats, new users and items, weights of 0, and times both old and new."""
    rng = np.random.default_rng(seed)
    users = [*USERS[:20], 7, 8, "guest-a", "guest-b"]
    items = [*ITEMS[:20], "fresh-a", "fresh-b", 9]
    return {
        "users": [users[place] for place in rng.integers(len(users), size=count)],
        "items": [items[place] for place in rng.integers(len(items), size=count)],
        "values": rng.choice([1.0, 2, 4, 5], count),
        "weights": rng.choice([0, 0.5, 1, 1, 1], count),
        "times": START + rng.integers(60, 120, size=count).astype("timedelta64[D]"),
    }


def part(events, start, stop):
    return {name: column[start:stop] for name, column in events.items()}


def answers(model):
    """What a caller can see, in a form that compares to the last bit."""
    users, items = model.user_ids.tolist(), model.item_ids.tolist()
    return {
        "ids": (users, items, model.hidden_items, model.trained_until),
        "factors": (model.user_factors.tobytes(), model.item_factors.tobytes()),
        "lists": [model.recommend(user, 50) for user in [*users[::7], users[-1], "nobody"]],
        "dated": model.recommend(users[2], time=START + np.timedelta64(70, "D")),
        "predicted": model.predict(users[: len(items)], items[: len(users)]).tolist(),
        "similar": (model.similar_items(items[1]), model.similar_users(users[1])),
        "why": model.explain(users[1], items[-1]),
        "visitor": model.recommend_from_history(items[-3:], values=[5, 1, 4]),
        "history": [{k: c.tolist() for k, c in model.history(u).items()} for u in users[::7]],
    }


def pairs_of(model):
    """Every pair's value, by user and item."""
    histories = {user: model.history(user) for user in model.user_ids.tolist()}
    return {
        (user, item): value
        for user, history in histories.items()
        for item, value in zip(history["item"].tolist(), history["value"].tolist(), strict=True)
    }


def gram_errors(live):
    """How far each cached Gram matrix is from a recomputed one, beside its largest entry."""
    learner, errors = getattr(live._state.learner, "_factors", live._state.learner), []
    scorer = learner.scorer
    tables = (scorer.user_vectors.astype(float), scorer.item_vectors.astype(float))
    for cached, table, m in zip(learner._grams, tables, (1, scorer.missing), strict=True):
        exact = (table.T * m) @ table
        errors.append(np.abs(cached - exact).max() / max(np.abs(exact).max(), 1))
    return errors
