"""A synthetic shop with a ragged catalogue, and its model in every family, frozen and online."""

from collections import Counter
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

import penchant as pc
from penchant.model.recipe import predicts_ratings
from penchant.model.registry import PRESETS

USERS = list(range(50))
ITEMS = [f"i{number:03}" for number in range(280)]  # the last 20 have no events
LATE = ["late-sold", "late-listed"]  # arrive online: by an event, and by `set_items`
BRANDS = ["own", "acme", "Zoë", "7", "b", "c", "rare"]
TAGS = ["red", "blue", "new", "sale", "gift", "big"]
PRICES = [0.0, 4.99, 5.0, 12.5, 19.99, 20.0, 150.0]
KINDS = {
    "price": "number",
    "in_stock": "flag",
    "brand": "category",
    "tags": "categories",
    "title": "text",
    "size": "category",
}
FORMS = [(name, form) for name in PRESETS for form in ("frozen", "online")]


class Shop(NamedTuple):
    model: Any
    catalogue: dict
    users: Counter  # of each item


def _cells(rng, number):
    cells = {
        "price": PRICES[rng.integers(len(PRICES))],
        "in_stock": bool(rng.random() < 0.7),
        "brand": BRANDS[rng.choice(7, p=[0.4, 0.3, 0.1, 0.1, 0.05, 0.04, 0.01])],
        "tags": [tag for tag in TAGS if rng.random() < 0.3] or None,
        "title": f"thing {number // 2}",
    }
    cells = {name: None if rng.random() < 0.1 else cell for name, cell in cells.items()}
    # No cell is empty and one value is rare, so a cap on it sends a list far down the ranking.
    return cells | {"size": "huge" if number in (250, 255) else ["small", "large"][number % 2]}


def _events(rng, users, items, count, ratings):
    chances = 1 / (np.arange(len(items)) + 8)
    return {
        "user": rng.choice(users, count).tolist(),
        "item": rng.choice(items, count, p=chances / chances.sum()).tolist(),
        "value": rng.choice([1, 2, 3, 4, 5] if ratings else [1, 1, 1, 2, -1], count).tolist(),
        "time": (1.7e9 + 3600 * rng.integers(1000, size=count)).tolist(),
    }


@cache
def _fitted(name):
    rng, recipe = np.random.default_rng(0), replace(PRESETS[name], factors=6, epochs=3)
    events = _events(rng, USERS, ITEMS[:260], 1200, predicts_ratings(recipe))
    catalogue = {item: _cells(rng, number) for number, item in enumerate(ITEMS)}
    table = {"item": ITEMS} | {name: [catalogue[i][name] for i in ITEMS] for name in KINDS}
    model = pc.fit(pc.read(events).with_items(table, kinds=KINDS), recipe, threads=1)
    return model, catalogue, events


@cache
def shop(name, form):
    """Tests must leave it as it is."""
    model, catalogue, events = _fitted(name)
    ratings = predicts_ratings(model.recipe)
    if form == "online":
        rng, model = np.random.default_rng(1), pc.OnlineModel(model)
        more = _events(rng, [*USERS, 50], [LATE[0], *ITEMS[::-3]], 100, ratings)
        model.update(more["user"], more["item"], values=more["value"], times=more["time"])
        changed = {item: _cells(rng, at) for at, item in enumerate([LATE[1], *ITEMS[:200:5]])}
        model.set_items([{"item": item, **cells} for item, cells in changed.items()])
        model.hide(ITEMS[3:40:9])
        catalogue, events = catalogue | changed, {key: events[key] + more[key] for key in events}
    sums = Counter()
    for user, item, value in zip(events["user"], events["item"], events["value"], strict=True):
        sums[user, item] += value
    return Shop(model, catalogue, Counter(item for (_, item), total in sums.items() if total))
