"""The recipes that the contract holds for, and the small synthetic shop they are fitted on."""

from dataclasses import replace
from functools import cache

import numpy as np

import penchant as pc
from penchant.model.recipe import predicts_ratings

RECIPES = {
    "eals": pc.EALS(factors=8),
    "eals-coordinate": pc.EALS(
        factors=6,
        epochs=12,
        regularization=0.3,
        half_life_days=200,
        seed=3,
        regularization_exponent=0.3,
        solver="coordinate",
        confidence="linear",
        alpha=0.5,
        epsilon=2,
        missing_weight=12,
        popularity_exponent=0.5,
    ),
    "ials": pc.ImplicitALS(factors=8, regularization=1),
    "ials-exact": pc.ImplicitALS(factors=17, regularization=1, solver="exact", confidence="binary"),
    "blend": pc.Blend(factors=8, regularization=1),
    "blend-everything": pc.Blend(
        factors=17,
        epochs=6,
        regularization=0.7,
        half_life_days=300,
        seed=4,
        regularization_exponent=0.4,
        solver="exact",
        confidence="linear",
        alpha=2,
        epsilon=2,
        ordered=True,
        visit_minutes=2000,
    ),
    "als": pc.ExplicitALS(factors=8),
    "als-plain": pc.ExplicitALS(factors=8, biases=False, solver="exact", half_life_days=300),
    "als-coordinate": pc.ExplicitALS(factors=5, solver="coordinate"),
    "sgd": pc.ExplicitSGD(factors=8),
    "sgd-plain": pc.ExplicitSGD(factors=8, biases=False),
    "sgd-everything": pc.ExplicitSGD(
        factors=6,
        epochs=60,
        regularization=0.04,
        half_life_days=300,
        seed=2,
        learning_rate=0.04,
        history=True,
        attributes=True,
        temporal=True,
        day_factors=True,
    ),
    "bayes": pc.BayesianMF(factors=8, epochs=120),
    "bayes-plain": pc.BayesianMF(
        factors=17,
        epochs=30,
        half_life_days=300,
        seed=2,
        history=False,
        attributes=False,
        temporal=False,
    ),
}

USERS = list(range(100, 160))
ITEMS = [f"sku-{number:02}" for number in range(40)]
START = np.datetime64("2024-01-01", "us")


def taste_of(id):
    """Users favour the items of their own taste, of which there are four."""
    return (id if isinstance(id, int) else int(id[4:])) % 4


@cache
def shop_columns(ratings):
    """Clicks hold repeats and dislikes; ratings run from 1 to 5."""
    rng = np.random.default_rng(0)
    rows = []
    for user in USERS:
        for item in ITEMS:
            liked = taste_of(user) == taste_of(item)
            if rng.random() < (0.6 if liked else 0.3 if ratings else 0.04):
                if ratings:
                    rows.append((user, item, rng.choice([4, 5] if liked else [1, 2, 3])))
                else:
                    value = rng.choice([1, 1, 2, 6] if liked else [1, -1])
                    rows.extend([(user, item, value)] * rng.integers(1, 3))
    users, items, values = zip(*rows, strict=True)
    days = rng.integers(90, size=len(rows)).astype("timedelta64[D]")
    return {"user": users, "item": items, "value": values, "time": START + days}


def shop(recipe):
    data = pc.read(shop_columns(predicts_ratings(recipe)))
    data = data.with_item_labels({"item": ITEMS[1:], "name": [f"Name {i}" for i in ITEMS[1:]]})
    return data.with_user_attributes({"user": USERS, "club": [f"c{taste_of(u)}" for u in USERS]})


def fallback_of(model):
    """The source of a cold user's list, on data with times."""
    return "trending" if isinstance(model.recipe, pc.Blend) else "popular"


def lighter(recipe):
    """For data sets of a few events."""
    return replace(recipe, epochs=min(recipe.epochs, 5))
