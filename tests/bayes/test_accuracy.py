"""Default settings on public data."""

import numpy as np
import pytest

import penchant as pc
from benchmarks.ratings import RECIPES
from benchmarks.ratings_data import DATA_SETS, latest_small, mean_rmse, model_rmse, rejoined
from benchmarks.ratings_trust import held_by_intervals, thin_share

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("public_data")]

*OTHERS, BAYES = RECIPES.values()


@pytest.mark.parametrize("name", DATA_SETS)
def test_it_predicts_best_and_knows_how_well(name):
    splits, errors = DATA_SETS[name](), []
    for train, test in splits:
        model = pc.fit(train, BAYES)
        errors.append(model_rmse(model, test))
        held, thin = held_by_intervals(model, train, test)
        assert 0.87 <= held.mean() <= 0.93
        assert thin.sum() < 1000 or 0.87 <= held[thin].mean() <= 0.93
    limit = 0.815 if name == "MovieLens 1M" else min(mean_rmse(each, splits) for each in OTHERS)
    assert np.mean(errors) < limit


def test_films_with_few_ratings_take_few_places():
    data = rejoined(latest_small())
    assert thin_share(pc.fit(data, pc.BayesianMF()), data) <= 0.05
