from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import penchant as pc
from benchmarks import synthetic
from penchant.data.interactions import log_of
from penchant.data.pairs import merge_pairs
from penchant.parallel import Workers

DAY = 86_400


def merged(columns, threads=1, **rules):
    log = log_of(pc.read(columns))
    with Workers(threads) as workers:
        history = merge_pairs(log, workers=workers, **rules)
    return log.users.take(history.user_rows()), log.items.take(history.pairs.items), history.pairs


events = st.tuples(
    st.integers(0, 3),
    st.integers(0, 3),
    st.sampled_from([-2, 0, 0.1, 1, 5]),
    st.sampled_from([0, 0.5, 2]),
    st.integers(0, 4),
)


@given(st.lists(events, min_size=1, max_size=40), st.booleans(), st.sampled_from([None, 2.0]))
def test_repeats_merge_by_the_rules(rows, adds, half_life):
    by_pair = defaultdict(list)
    for user, item, *event in sorted(rows, key=lambda row: row[4]):
        by_pair[user, item].append(event)
    names = ("user", "item", "value", "weight", "time")
    columns = dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))
    columns["time"] = 1_700_000_000 + DAY * columns["time"]

    users, items, pairs = merged(columns, adds=adds, half_life_days=half_life)

    assert list(zip(users, items, strict=True)) == sorted(by_pair)
    for place, pair in enumerate(sorted(by_pair)):
        counted = [event for event in by_pair[pair] if event[1] > 0]
        value, weight, day = counted[-1] if counted else (0, 0, by_pair[pair][-1][2])
        if adds:
            value = sum(v * 2 ** ((d - day) / (half_life or np.inf)) for v, _, d in counted)
        assert pairs.values[place] == pytest.approx(value, abs=1e-9)
        assert pairs.weights[place] == weight
        assert pairs.times[place] == (1_700_000_000 + DAY * day) * 10**6


def test_values_that_cancel_but_for_rounding_are_zero():
    _, _, pairs = merged({"user": [1] * 3, "item": [1] * 3, "value": [0.1, 0.2, -0.3]}, adds=True)
    assert pairs.values.tolist() == [0]


@pytest.mark.parametrize("threads", [1, 3])
def test_a_log_of_many_runs_merges_whole(threads, monkeypatch):
    monkeypatch.setattr("penchant.data.pairs._RUN_EVENTS", 2**12)  # several waves of runs
    columns = synthetic.events(900, 700, 300_000)
    keys, counts = np.unique(columns["user"] * 1000 + columns["item"], return_counts=True)
    users, items, pairs = merged(columns, threads, adds=True)
    assert np.array_equal(users * 1000 + items, keys)
    assert np.array_equal(pairs.values, counts)


@pytest.mark.parametrize("repeated", [None, 0, 2**16 - 1, 2**16])
def test_sorted_events_merge_as_shuffled_ones_do(repeated):
    columns = synthetic.pairs(9000, 700, 150_000)
    order = np.lexsort((columns["item"], columns["user"]))
    if repeated is not None:
        order = np.insert(order, repeated, order[repeated])
    columns["time"] = 1_700_000_000 + columns["item"] * DAY
    shuffled = np.random.default_rng(0).permutation(order)
    (*ids, pairs), (*expected_ids, expected) = (
        merged({role: column[rows] for role, column in columns.items()}, adds=True)
        for rows in (order, shuffled)
    )
    np.testing.assert_equal(ids, expected_ids)
    assert pairs.columns().keys() == expected.columns().keys()
    for name, column in expected.columns().items():
        np.testing.assert_array_equal(getattr(pairs, name), column, strict=True)


@pytest.mark.parametrize("by_user", [False, True])
@pytest.mark.parametrize("threads", [1, 3])
def test_each_pair_of_many_runs_keeps_its_latest_event(by_user, threads, monkeypatch):
    """Only the first users repeat an item, and one of them has more events than a run."""
    monkeypatch.setattr("penchant.data.pairs._RUN_EVENTS", 2**7)
    rng = np.random.default_rng(0)
    keys = np.concatenate([rng.permutation(200 * 30)[:2000], rng.integers(100, size=600)])
    keys = rng.permutation(keys)
    keys = keys[np.argsort(keys // 30, kind="stable")] if by_user else keys
    values, times = rng.random(len(keys)), 1_700_000_000 + rng.integers(3, size=len(keys))
    columns = {"user": keys // 30, "item": keys % 30, "value": values, "time": times}
    latest = {keys[row]: row for row in np.argsort(times, kind="stable")}
    rows = [latest[key] for key in sorted(latest)]

    data = pc.read(columns)
    with Workers(threads) as workers:
        history = merge_pairs(log_of(data), adds=False, workers=workers)

    assert np.array_equal(data.user_ids[history.user_rows()], columns["user"][rows])
    assert np.array_equal(data.item_ids[history.pairs.items], columns["item"][rows])
    assert np.array_equal(history.pairs.values, values[rows])
    assert np.array_equal(history.pairs.times, times[rows] * 10**6)
    assert np.array_equal(data.columns()["value"], values)  # the log itself is left alone


def test_a_late_value_that_needs_float64_keeps_the_earlier_ones():
    users = np.arange(200_000)[::-1]
    values = np.where(users == users[0], 0.1, users)
    *_, pairs = merged({"user": users, "item": users % 7, "value": values}, adds=True)
    assert np.array_equal(pairs.values, values[::-1])
