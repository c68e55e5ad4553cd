import dataclasses
import json

import numpy as np
import pytest

import penchant as pc
from penchant.model.registry import PRESETS, recipe_from_json, recipe_to_json


@pytest.mark.parametrize(
    "settings",
    [
        {"factors": 0},
        {"factors": 2.5},
        {"factors": True},
        {"factors": 10**6},
        {"epochs": "3"},
        {"regularization": 0},
        {"regularization": float("nan")},
        {"half_life_days": -1},
        {"seed": -1},
        {"solver": "newton"},
        {"confidence": None},
        {"alpha": float("inf")},
    ],
)
def test_a_bad_setting_is_named_when_the_recipe_is_made(settings):
    with pytest.raises(pc.SettingsError, match=f"{next(iter(settings))} must be"):
        pc.EALS(**settings)


def test_recipes_are_frozen_and_keyword_only():
    with pytest.raises(dataclasses.FrozenInstanceError):
        pc.EALS().factors = 3
    with pytest.raises(TypeError):
        pc.EALS(64)


@pytest.mark.parametrize("preset", PRESETS.values(), ids=PRESETS)
def test_recipes_survive_json(preset):
    recipe = dataclasses.replace(preset, factors=np.int64(3), half_life_days=np.float32(2))
    assert recipe_from_json(json.loads(json.dumps(recipe_to_json(recipe)))) == recipe


@pytest.mark.parametrize("described", [[], {"kind": "BPR"}, {"kind": "EALS", "rank": 3}])
def test_json_that_is_no_recipe_is_refused(described):
    with pytest.raises(pc.SettingsError):
        recipe_from_json(described)


def test_the_model_holds_the_settings_worked_out_from_the_data():
    data = pc.read({"user": [0] * 200, "item": range(200), "value": [2, 30, 30, 900] * 50})
    recipe = pc.fit(data, pc.EALS(factors=2, epochs=1)).recipe
    assert (recipe.missing_weight, recipe.epsilon) == pytest.approx((30, 3))
