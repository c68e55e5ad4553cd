"""The recipes and the small synthetic shop that fits on Spark are checked on."""

import numpy as np
import pytest

import penchant as pc
from penchant.model.recipe import predicts_ratings
from tests.contract.subjects import shop_columns

RECIPES = {
    "eals": pc.EALS(factors=8),
    "eals-coordinate": pc.EALS(factors=6, solver="coordinate", half_life_days=40, seed=3),
    "ials": pc.ImplicitALS(factors=8, regularization=1),
    "ials-exact": pc.ImplicitALS(factors=8, regularization=1, solver="exact", confidence="linear"),
    "als": pc.ExplicitALS(factors=8),
    "als-plain": pc.ExplicitALS(factors=8, biases=False, solver="exact", half_life_days=300),
}
each_recipe = pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)


def shop(recipe):
    """With weights, a user and an item that are only seen, and a purchase that is returned."""
    columns = {name: list(each) for name, each in shop_columns(predicts_ratings(recipe)).items()}
    columns["weight"] = [[1, 1, 2.5, 0, 0.1][at % 5] for at in range(len(columns["user"]))]
    day = columns["time"][0]
    for row in [(7, "sku-01", 3, day, 0), (100, "12", 3, day, 0), (8, "9", 2, day, 1)]:
        for column, cell in zip(columns.values(), row, strict=True):
            column.append(cell)
    for column, cell in zip(columns.values(), (8, "9", -2, day, 1), strict=True):
        column.append(cell)
    return {name: np.array(each) for name, each in columns.items()}


def every_score(model):
    users, items = np.meshgrid(model.user_ids, model.item_ids)
    return model.predict(users.ravel(), items.ravel())


def assert_same_data(found, local):
    assert found.user_ids.tolist() == local.user_ids.tolist()
    assert found.item_ids.tolist() == local.item_ids.tolist()
    assert (found.recipe, found.trained_until) == (local.recipe, local.trained_until)
    assert found.recommend("nobody", 100) == local.recommend("nobody", 100)
    for user in local.user_ids:
        np.testing.assert_equal(found.history(user), local.history(user))
        assert found.recommend(user).source == local.recommend(user).source
