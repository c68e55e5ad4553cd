"""Tiny, degenerate and extreme events give a blend that answers, learns on, and can be saved."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import penchant as pc
from penchant.kernels.signal_layout import REMEMBERED
from tests.blend.samples import DAY, KINDS, SMALL, START, fitted, of_kind, shopping, table, trained

COLUMNS = ("user", "item", "time", "value")
ODD = {
    "one event": [(0, 0, 0, 1)],
    "one user": [(0, n % 30, n, 1) for n in range(60)],
    "one item": [(n % 30, 0, n, 1) for n in range(60)],
    "an item each": [(n, n, n, 1) for n in range(10)],
    "a block": [(n // 2, n % 2, n, 1) for n in range(4)],
    "one instant": [(n % 7, n % 11, 0, 1) for n in range(60)],
    "two instants": [(n % 7, n % 11, n % 2, 1) for n in range(60)],
    "one late event": [(n % 7, n % 11, n // 59, 1) for n in range(60)],
    "one early like": [(n % 7, n % 11, n, -1 if n else 1) for n in range(60)],
    "one late like": [(n % 7, n % 11, n, -1 if n < 59 else 1) for n in range(60)],
    "early events count 0": [(n % 7, n % 11, n, n // 58) for n in range(60)],
    "all returned but the last": [(n // 2, n // 2, n, (-1) ** n) for n in range(41)],
    "new users and items at the end": [
        (n % 7 + n // 54 * 9, n % 5 + n // 54 * 9, n, 1) for n in range(60)
    ],
    "extreme values": [(n % 7, n % 11, n, [1e12, 1e-12, -1e12, 1][n % 4]) for n in range(60)],
    "a bot": [(0 if n % 20 else n, n * 7 % 300, n / 100, 1) for n in range(REMEMBERED + 1000)],
}


def columns_of(rows):
    columns = table(rows, COLUMNS)
    return columns | {"time": START + (DAY * columns["time"]).astype(int)}


def assert_it_answers(model):
    user, items = model.user_ids[0], model.item_ids
    for options in ({}, {"exclude_seen": False}, {"recent": items[:1]}, {"time": START}):
        assert np.isfinite(model.recommend_many([user, "nobody"], **options)["score"]).all()
        why = model.explain(user, items[-1], **options)
        assert np.isfinite([why.score, *why.terms.values(), *why.groups.values()]).all()
    everything = model.recommend(user, 999, exclude_seen=False)
    assert sorted(everything.items, key=str) == sorted(items.tolist(), key=str)
    assert np.abs(everything.scores).max() < 1e4
    assert pickle.loads(pickle.dumps(model)).recommend(user, 999, exclude_seen=False) == everything


def assert_it_lives_on(model):
    assert_it_answers(model)
    live = pc.OnlineModel(model)
    live.update([model.user_ids[0], "guest", "guest"], ["new", "new", model.item_ids[0]])
    live.update(["other"], ["new"], times=[START + DAY])
    live.forget(model.user_ids[-1])
    assert_it_answers(live)
    live.refit()
    assert_it_answers(live)


@pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ODD)
def test_odd_events(name, kind):
    assert_it_lives_on(fitted(*of_kind(kind, columns_of(ODD[name]))))


FEW = st.integers(0, 4)


@pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")
@settings(max_examples=20)
@given(
    st.lists(st.tuples(FEW, FEW, FEW, st.sampled_from([1, 1, 3, 0, -1])), max_size=25),
    st.sampled_from(KINDS),
)
def test_any_few_events(rows, kind):
    assert_it_lives_on(fitted(*of_kind(kind, columns_of([*rows, (2, 9, 2, 1)]))))


@pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("solver", ["cg", "exact", "coordinate"])
@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("an item each", {"factors": 15}),
        ("a block", {"regularization": 1e-9, "epochs": 100}),
        ("one user", {"regularization": 1e6}),
        ("two instants", {"factors": 1, "visit_minutes": 0, "half_life_days": 0.01}),
        ("extreme values", {"confidence": "linear"}),
    ],
    ids=str,
)
def test_odd_settings(name, changes, solver):
    assert_it_lives_on(fitted(columns_of(ODD[name]), replace(SMALL, solver=solver, **changes)))


@pytest.mark.parametrize("column", ["value", "weight"])
def test_events_with_nothing_to_learn_are_refused(column):
    columns = shopping(visits=10)
    with pytest.raises(pc.DataError, match="nothing to learn"):
        fitted(columns | {column: 0 * columns[column]})


def test_a_user_whose_only_purchase_was_returned_is_cold():
    live = pc.OnlineModel(trained("timed"))
    live.update(["guest"] * 2, [4, 4], values=[2, -2])
    for _ in range(2):
        assert live.recommend("guest") == live.recommend("nobody", exclude=[4])
        live.refit()


def test_a_bot_and_a_reloaded_page_do_not_make_a_trend():
    live = pc.OnlineModel(trained("timed"))
    live.update(["bot"] * 300, ["reloaded"] * 300)
    live.update(range(100, 105), ["wanted"] * 5)
    bots, others = live._state.scorer.ingredients.tallies.trends[-2:]
    assert (bots < others / 4).all()


def test_a_huge_value_is_refused_before_anything_is_stored():
    live = pc.OnlineModel(trained("timed"))
    before = pickle.dumps(live)
    with pytest.raises(pc.DataError):
        live.update([1, 2], [3, 4], values=[1, 1e300])
    assert pickle.dumps(live) == before


def test_fits_in_several_threads_agree_and_leave_numpy_alone():
    state = np.random.get_state()[1].copy()
    with ThreadPoolExecutor(3) as pool:
        models = list(pool.map(fitted, [shopping()] * 3))
    assert [each.recommend(3) for each in models] == [trained("timed").recommend(3)] * 3
    assert (np.random.get_state()[1] == state).all()


def test_a_warm_start_from_another_family_names_what_it_needs():
    start = fitted(shopping(), pc.ImplicitALS(factors=SMALL.factors, regularization=1))
    with pytest.raises(pc.SettingsError, match=r"as ImplicitALS.*needs a Blend model"):
        fitted(shopping(), start_from=start)
