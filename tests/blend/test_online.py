"""A blend's timelines, trends and neighbours as events arrive and users are forgotten."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import penchant as pc
from penchant.families.blend.groups import GROUPS
from penchant.kernels.trend import HALF_LIVES, TRENDS
from tests.blend.samples import (
    DAY,
    KINDS,
    START,
    bits_of,
    by_signals,
    fitted,
    learn,
    neighbours_of,
    of_kind,
    rows_of,
    scorer_of,
    shopping,
    timeline_of,
    trained,
)

PLAIN = pc.Blend(factors=4, epochs=2, regularization=1, epsilon=0.1)
END, YEAR = START + 91 * DAY, 365 * DAY


@cache
def clicks():
    """Each at a time of its own, and of so few items that no row of neighbours is cut short."""
    columns = shopping(users=12, items=16, visits=150)
    times = START + np.random.default_rng(0).choice(90 * DAY, len(columns["time"]), replace=False)
    return columns | {"value": np.abs(columns["value"]), "time": np.sort(times)}


def tallies_of(model):
    return scorer_of(model).ingredients.tallies


def assert_same_tables(model, expected):
    found, wanted = neighbours_of(model), neighbours_of(expected)
    assert found.keys() == wanted.keys()
    np.testing.assert_allclose([*map(found.get, wanted)], [*wanted.values()], rtol=1e-4, atol=1e-4)
    rows = [model.item_ids.tolist().index(item) for item in expected.item_ids]
    ours, theirs = tallies_of(model), tallies_of(expected)
    np.testing.assert_allclose(ours.sizes[rows], theirs.sizes, rtol=1e-5)
    np.testing.assert_allclose(ours.neighbours.scales[rows], theirs.neighbours.scales, rtol=1e-5)


def trends_now(model):
    tallies = tallies_of(model)
    return tallies.trends * 2 ** ((tallies.clock.counted_at - tallies.clock.phase) / HALF_LIVES)


@pytest.mark.parametrize("kind", ["timed", "ordered"])
def test_events_added_online_give_the_tables_of_a_fit(kind):
    columns, recipe = of_kind(kind, clicks(), PLAIN)
    early = (
        (np.arange(len(columns["user"])) < 300) & (columns["user"] != 5) & (columns["item"] != 3)
    )
    live = learn(pc.OnlineModel(fitted(rows_of(columns, early), recipe)), rows_of(columns, ~early))
    assert_same_tables(live, fitted(rows_of(columns, np.argsort(~early, kind="stable")), recipe))


def test_late_events_find_their_place_in_any_order():
    columns, rng = clicks(), np.random.default_rng(0)
    late = rng.random(len(columns["user"])) < 0.3
    live = pc.OnlineModel(fitted(rows_of(columns, ~late), PLAIN))
    learn(live, rows_of(columns, rng.permutation(np.flatnonzero(late))))
    whole = fitted(columns, PLAIN)
    for user in whole.user_ids:
        assert timeline_of(live, user) == timeline_of(whole, user)
    assert_same_tables(live, whole)


def test_a_late_event_in_a_very_long_timeline_finds_its_place():
    live, times = pc.OnlineModel(trained("timed")), END + 2 * np.arange(1000)
    live.update(["bot"] * 1000, np.arange(1000) % 50, times=times)
    live.update(["bot"], ["late"], times=[times[500] - 1])
    assert timeline_of(live, "bot")[499:502] == [49, "late", 0]
    assert neighbours_of(live)["late", 0].any()


def test_a_late_event_does_not_trend_and_a_new_one_does():
    live = pc.OnlineModel(trained("timed"))
    live.update(["a", "b"], ["then", "now"], times=[START + DAY, END])
    then, now = trends_now(live)[-2:]
    assert now == pytest.approx(np.full(TRENDS, now[0]), rel=1e-3)
    assert (then < now / 50).all()


def test_a_new_events_count_halves_with_each_half_life():
    live = pc.OnlineModel(trained("timed"))
    live.update(["a"], ["x"], times=[END])
    first, phase = trends_now(live)[-1], tallies_of(live).clock.phase
    live.update(range(100, 200), [0] * 100)
    passed = tallies_of(live).clock.phase - phase
    assert passed > 2 * HALF_LIVES.min()
    assert trends_now(live)[-1] == pytest.approx(first * 0.5 ** (passed / HALF_LIVES), rel=1e-3)


@pytest.mark.parametrize("kind", ["timed", "ordered"])
def test_events_with_no_time_keep_their_order_of_arrival(kind):
    live, items = pc.OnlineModel(trained(kind)), [9, 3, 30, 1, 22, 3, 14, 8]
    for user in (2, "guest"):
        live.update([user] * 5, items[:5])
        live.update([user] * 3, items[5:])
    for _ in range(2):
        assert timeline_of(live, 2)[-8:] == timeline_of(live, "guest") == items
        live.refit()


def test_a_refit_learns_nothing_from_the_order_in_which_a_basket_arrived():
    def refitted(items):
        live = pc.OnlineModel(trained("timed"))
        for user in range(10):
            live.update([user] * len(items), items, times=[END + user] * len(items))
        live.refit()
        return live

    sorted_up, sorted_down = refitted(range(20)), refitted(range(19, -1, -1))
    assert timeline_of(sorted_up, 3) == timeline_of(sorted_down, 3)
    assert (scorer_of(sorted_up).weights == scorer_of(sorted_down).weights).all()


@pytest.mark.parametrize("time", [END + 3 * YEAR, END + 70 * YEAR, START - 50 * YEAR])
def test_one_event_today_or_one_mistyped_date_leaves_the_trend_and_other_users(time):
    model = trained("timed")
    live, trend = (
        pc.OnlineModel(model),
        pc.OnlineModel(by_signals(model, GROUPS["trending"][:TRENDS])),
    )
    before = trend.recommend("nobody", 5)
    for each in (live, trend):
        each.update(["stray"], ["x"], times=[time])
    after = trend.recommend("nobody", 5, exclude=["x"])
    assert (after.items, after.scores) == (before.items, pytest.approx(before.scores, rel=0.1))
    own = model.history(3)["item"]
    scores = [each.predict([3] * len(own), own, exclude_seen=False) for each in (live, model)]
    assert scores[0] == pytest.approx(scores[1], abs=0.1)


def test_a_mistyped_date_followed_by_undated_events_does_not_move_the_present():
    live = pc.OnlineModel(trained("timed"))
    live.update([3], [1], times=[END + 70 * YEAR])
    live.update([3, 3], [2, 4])
    assert timeline_of(live, 3)[-3:] == [1, 2, 4]
    assert tallies_of(live).clock.present == tallies_of(trained("timed")).clock.present


@pytest.mark.parametrize("kind", ["timed", "ordered"])
@pytest.mark.parametrize("user", [0, 5, 11])
def test_forgetting_gives_the_tables_of_a_fit_without_the_user(kind, user):
    columns, recipe = of_kind(kind, clicks(), PLAIN)
    model = fitted(columns, recipe)
    live = pc.OnlineModel(model)
    live.forget(user)
    assert_same_tables(live, fitted(rows_of(columns, columns["user"] != user), recipe))
    for other in live.user_ids:
        assert timeline_of(live, other) == timeline_of(model, other)


def test_forgetting_everyone_empties_the_trends_and_the_table():
    live = learn(pc.OnlineModel(trained("timed")), shopping(50, 80, 60, seed=1))
    for user in live.user_ids:
        live.forget(user)
    tallies = tallies_of(live)
    assert not any(each.any() for each in (tallies.trends, tallies.sizes, tallies.habits))
    assert not neighbours_of(live)
    assert not len(scorer_of(live).timelines.events.items)


SECRETS = ["secret-a", "secret-b", "secret-c"]
THEIRS = st.tuples(
    st.sampled_from([*SECRETS, 0, 1, 2, 3]), st.sampled_from([1, 1, 4, -1]), st.integers(0, 120)
)


@given(st.lists(THEIRS, min_size=1, max_size=60), st.booleans())
def test_a_forgotten_user_leaves_no_trace_in_the_tables(events, saved):
    model = small_model()
    live, (items, values, days) = pc.OnlineModel(model), zip(*events, strict=True)
    live.update(["zoe"] * len(items), items, values=values, times=START + DAY * np.array(days))
    live = pc.OnlineModel(live) if saved else live
    live.forget("zoe")
    assert not {item for pair in neighbours_of(live) for item in pair} & {*SECRETS}
    assert_same_tables(live, model)
    known, passed = len(model.item_ids), tallies_of(live).clock.phase - 1
    assert not trends_now(live)[known:].any()
    expected = trends_now(model) * 0.5 ** (passed / HALF_LIVES)
    np.testing.assert_allclose(trends_now(live)[:known], expected, atol=1e-5)


@cache
def small_model():
    return fitted(clicks(), PLAIN)


def test_a_saved_model_goes_on_to_the_same_bits_after_long_rows_were_thinned():
    live = pc.OnlineModel(fitted(shopping(users=30, items=300, visits=600)))
    live.forget(3)
    again, more = pc.OnlineModel(live), shopping(users=30, items=300, visits=40, seed=1)
    for each in (live, again):
        learn(each, more | {"time": more["time"] + 91 * DAY})
    assert bits_of(scorer_of(again).arrays()) == bits_of(scorer_of(live).arrays())


@pytest.mark.parametrize("kind", KINDS)
def test_a_refit_after_any_change_is_a_warm_fit_on_the_events_that_remain(kind):
    columns, recipe = of_kind(kind, clicks(), PLAIN)
    late = np.arange(len(columns["user"])) >= 400
    late[::7] |= kind == "timed"
    live = learn(pc.OnlineModel(fitted(rows_of(columns, ~late), recipe)), rows_of(columns, late))
    live.forget(11)
    start = live.snapshot()
    expected = fitted(rows_of(columns, columns["user"] != 11), recipe, start_from=start)
    live.refit()
    assert_same_tables(live, expected)
    np.testing.assert_allclose(tallies_of(live).trends, tallies_of(expected).trends, rtol=1e-5)
    assert live.recommend(3).scores == pytest.approx(expected.recommend(3).scores, abs=0.02)


def test_an_event_changes_no_weight():
    live = learn(pc.OnlineModel(trained("timed")), shopping(visits=30, seed=1))
    assert (scorer_of(live).weights == scorer_of(trained("timed")).weights).all()


def test_mistyped_dates_in_the_fit_do_not_make_new_events_late():
    columns = shopping()
    columns["time"][-3:] += np.array([50, 60, 70]) * YEAR
    live = pc.OnlineModel(fitted(columns))
    live.update(range(100, 300), [0] * 200, times=END + np.arange(200))
    live.update(["a"], ["dated"], times=[END + DAY])
    live.update(["b"], ["undated"])
    assert (trends_now(live)[-2:] > 0.1).all()
