"""A fit names ratings and times that lie far from the rest."""

import warnings

import numpy as np
import pytest

import penchant as pc

STARS = np.random.default_rng(0).integers(1, 11, 600) / 2


def warnings_of(values, recipe, half_life_days=None, **columns):
    rows = np.arange(len(values))
    data = pc.read({"user": rows // 20, "item": rows % 20, "rating": values, **columns})
    with warnings.catch_warnings(record=True, action="always") as caught:
        pc.fit(data, recipe(factors=2, epochs=2, half_life_days=half_life_days))
    return [str(each.message) for each in caught if "next to nothing" not in str(each.message)]


@pytest.mark.parametrize("stray", [45, -3])
def test_a_stray_rating_is_named(stray):
    (warning,) = warnings_of(np.append(STARS, stray), pc.ExplicitALS)
    assert f"from 0.5 to 5, but one is {stray}." in warning


def test_other_data_gets_no_warning():
    assert not warnings_of(STARS, pc.ExplicitALS)
    assert not warnings_of(np.append(STARS.clip(4), 1), pc.ExplicitALS)
    assert not warnings_of([*np.exp(np.arange(600) / 100).tolist(), 5000], pc.ExplicitALS)
    assert not warnings_of(np.append(STARS, 45), pc.ExplicitALS, weight=[1] * 600 + [0])
    assert not warnings_of(np.append(STARS, 45), pc.EALS)


@pytest.mark.parametrize(("late", "warned"), [(0, False), (5, False), (30, True), (400, False)])
def test_a_pause_that_fades_most_events_is_named(late, warned):
    times = np.datetime64("2024-01-01") + np.arange(600)
    times[600 - late :] = np.datetime64("2099-12-31")
    found = warnings_of(STARS, pc.EALS, half_life_days=30, time=times)
    assert ["from 2025-07-23 to 2099-12-31" in each for each in found] == [True] * warned
