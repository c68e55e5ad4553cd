"""The rating recipes' default settings on public data."""

from functools import cache

import pytest

from benchmarks.ratings import RECIPES, cost_of_random_attributes
from benchmarks.ratings_data import DATA_SETS, mean_rmse

pytestmark = pytest.mark.usefixtures("public_data")

# In the order of RECIPES, but for BayesianMF.
# The last two rows are the better of Surprise's SVD and its baseline.
LIMITS = {
    "MovieLens 100K": [0.918, 0.910, 0.902, 0.899],
    "MovieLens 1M": [0.850, 0.843, 0.836, 0.835],
    "MovieTweetings": [1.587] * 4,
    "ml-latest-small": [0.874] * 4,
}


@cache
def splits(name):
    return DATA_SETS[name]()


@pytest.mark.parametrize("name", LIMITS)
def test_rmse(name):
    for recipe, limit in zip(list(RECIPES.values())[:-1], LIMITS[name], strict=True):
        assert mean_rmse(recipe, splits(name)) <= limit, recipe


@pytest.mark.parametrize("name", ["MovieLens 100K", "MovieLens 1M"])
def test_random_attributes_cost_next_to_nothing(name):
    assert cost_of_random_attributes(splits(name)) <= 0.002
