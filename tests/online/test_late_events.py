"""A few events dated long after the rest must not age the model, nor stretch its calendar."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import penchant as pc
from penchant.model.present import latest_times, present_of, usual_span

DAY = np.timedelta64(1, "D")
RECIPES = {
    "orders": pc.EALS(factors=32, half_life_days=30),
    "ratings": pc.ExplicitALS(factors=8, half_life_days=60),
}


@cache
def fitted(name):
    train, test = pc.split.by_time(pc.read(f"examples/{name}.csv"))
    return train, test, pc.fit(train, RECIPES[name])


def late_events(name, days, users=None):
    """An event for each of `days` after the training data, by that many different users."""
    train, _, model = fitted(name)
    columns, rng = train.columns(), np.random.default_rng(0)
    picks = rng.integers(len(train), size=len(days))
    return {
        "user": columns["user"][picks[np.arange(len(days)) % (users or len(days))]],
        "item": columns["item"][picks],
        "value": columns["value"][picks],
        "time": model.trained_until + np.array(days) * DAY,
    }


def quality(name, model):
    found = pc.evaluate(model, fitted(name)[1])
    return 1 / found["rmse"] if "rmse" in found else found["ndcg"]


@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.parametrize(
    "days",
    [[30], [700], [70_000], [700] * 60, range(10, 400, 10)],
    ids=["month", "years", "typo", "burst", "trickle"],
)
def test_a_few_late_events_leave_a_refit_and_a_fit_as_good(name, days):
    train, _, model = fitted(name)
    late, live = pc.read(late_events(name, days)), pc.OnlineModel(model)
    live.update(late)
    live.refit()
    for each in (live.snapshot(), pc.fit(pc.concat([train, late]), RECIPES[name])):
        assert quality(name, each) > 0.93 * quality(name, model)
        assert each.trained_until == late.columns()["time"].max()


def test_events_that_teach_nothing_or_were_forgotten_age_nothing():
    model = fitted("orders")[2]
    live = pc.OnlineModel(model)
    live.update(pc.read(late_events("orders", [700] * 2000) | {"weight": [0] * 2000}))
    live.update(["bot"] * 500, range(500), times=[model.trained_until + 900 * DAY] * 500)
    live.forget("bot")
    live.refit()
    assert quality("orders", live.snapshot()) > 0.93 * quality("orders", model)


@pytest.mark.parametrize(
    ("name", "gap", "count", "users"),
    [
        ("orders", 30, 150, None),
        ("orders", 30, 600, 3),
        ("orders", 700, 150, None),
        ("orders", 700, 600, None),
        ("ratings", 700, 150, None),
        ("ratings", 700, 600, 5),
    ],
)
def test_a_refit_that_fades_is_refused_and_the_model_stays(name, gap, count, users):
    live = pc.OnlineModel(fitted(name)[2])
    live.update(pc.read(late_events(name, [gap] * count, users)))
    before = live.user_factors
    with pytest.raises(pc.DataError, match=f"stays as it was.* {gap} days after"):
        live.refit()
    assert (live.user_factors == before).all()


@pytest.mark.parametrize("name", RECIPES)
def test_a_refit_after_months_of_steady_events_ages_the_old_ones(name):
    train, _, whole = fitted(name)
    early = train.columns()["time"] < whole.trained_until - 270 * DAY
    live = pc.OnlineModel(pc.fit(train.select(early), RECIPES[name]))
    live.update(train.select(~early))
    live.refit()
    assert live._state.scorer.calibration.newest == whole.trained_until.astype(int)


def test_a_refit_that_learns_nothing_warns_as_a_fit_does():
    with pytest.warns(UserWarning, match="next to nothing"):
        live = pc.OnlineModel(pc.fit(fitted("orders")[0], pc.EALS(factors=8, half_life_days=2)))
    with pytest.warns(UserWarning, match="next to nothing"):
        live.refit()


@pytest.mark.parametrize("days", [700, 70_000, -19_000])
def test_one_wrong_date_does_not_stretch_the_calendar(days):
    train, recipe = fitted("ratings")[0], pc.ExplicitSGD(factors=4, epochs=3, temporal=True)
    clean = pc.fit(train, recipe)
    stray = pc.read(late_events("ratings", [days]) | {"item": ["new"]})
    live = pc.OnlineModel(clean)
    live.update(stray)
    live.refit()
    for model in (live, pc.fit(pc.concat([train, stray]), recipe)):
        assert model._state.scorer.visits.calendar == clean._state.scorer.visits.calendar


@given(st.integers(500, 3000), st.lists(st.integers(2000, 10**9), max_size=10), st.randoms())
def test_the_present_is_the_end_of_the_steady_times(count, delays, random):
    times = [*range(0, 10 * count, 10), *(10 * count + 10 * delay for delay in delays)]
    times = np.random.default_rng(random.getrandbits(8)).permutation(times)
    end = 10 * (count - 1)
    assert present_of(latest_times(times), len(times), int(times.max()), 50) == end
    assert usual_span(times) == (0, end)


def test_the_latest_times_of_parts_can_be_pooled():
    times = np.random.default_rng(0).integers(10**15, size=2_500_000)
    pooled = latest_times(np.concatenate([latest_times(p) for p in np.array_split(times, 3)]))
    assert pooled.tolist() == latest_times(times).tolist()
    assert pooled.tolist() == np.sort(times)[::-1][: len(pooled)].tolist()
