from collections import Counter
from datetime import date
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import penchant as pc
from penchant.data.interactions import log_of
from penchant.data.ratings import looks_like_ratings
from penchant.evaluation import protocols
from penchant.evaluation.protocols import cut
from tests.evaluation.samples import EXAMPLES, event_lists, pairs_of, random_events, rows_of, table

shares = st.floats(0.01, 0.99)


def assert_adds_up(data, train, test):
    assert Counter(rows_of(train)) + Counter(rows_of(test)) == Counter(rows_of(data))
    for part in (train, test):
        remaining = iter(rows_of(data))
        assert all(row in remaining for row in rows_of(part)), "the rows keep their order"


@given(event_lists(), shares, st.integers(0, 9))
def test_random_keeps_a_pair_on_one_side(events, share, seed):
    data = table(*events)
    pairs = len(pairs_of(data))
    assume(pairs > 1)
    train, test = pc.split.random(data, share, seed)
    assert_adds_up(data, train, test)
    assert not pairs_of(train) & pairs_of(test)
    assert 0 < len(pairs_of(test)) < pairs
    assert abs(len(pairs_of(test)) - share * pairs) < 1


@given(event_lists(), st.integers(2, 4))
def test_folds_test_each_event_once(events, k):
    data = table(*events)
    assume(len(pairs_of(data)) >= k)
    folds = list(pc.split.folds(data, k))
    for train, test in folds:
        assert_adds_up(data, train, test)
        assert not pairs_of(train) & pairs_of(test)
    assert Counter(row for _, test in folds for row in rows_of(test)) == Counter(rows_of(data))
    sizes = [len(pairs_of(test)) for _, test in folds]
    assert len(sizes) == k
    assert max(sizes) - min(sizes) <= 1


@given(event_lists(), st.integers(1, 4), st.booleans())
def test_last_takes_each_users_newest_but_never_the_first(events, n, timed):
    data = table(*(event if timed else event[:3] for event in events))
    train, test = pc.split.last(data, n)
    assert_adds_up(data, train, test)
    expected = []
    for user in data.user_ids:
        own = sorted((row for row in rows_of(data) if row[0] == user), key=lambda row: row[3:])
        expected += own[1:][-n:]
    assert Counter(rows_of(test)) == Counter(expected)


@given(event_lists(), shares)
def test_by_time_cuts_between_two_times_as_near_as_it_can(events, share):
    data = table(*events)
    times = data.columns()["time"]
    assume(times.min() < times.max())
    train, test = pc.split.by_time(data, share)
    assert_adds_up(data, train, test)
    assert train.columns()["time"].max() < test.columns()["time"].min()
    possible = np.array([(times >= start).sum() for start in np.unique(times)[1:]])
    wanted = share * len(data)
    assert abs(len(test) - wanted) == pytest.approx(np.abs(possible - wanted).min())


@given(event_lists(), event_lists())
def test_by_time_keeps_the_future_of_a_history_log_out_of_training(events, views):
    data = table(*events).with_history(table(*views))
    assume(len({event[3] for event in events}) > 1)
    train, test = pc.split.by_time(data)

    def logged(part):
        history = log_of(part).browsing
        return Counter(rows_of(pc.Interactions(history)) if history else [])

    start = min(row[3] for row in rows_of(test))
    assert logged(train) == Counter(row for row in rows_of(table(*views)) if row[3] < start)
    assert logged(pc.concat([train, test])) == logged(data)


def test_the_seed_decides_and_the_global_state_is_untouched():
    data, state = random_events(0), np.random.get_state()[1].copy()
    first, again, other = (rows_of(pc.split.random(data, seed=seed)[1]) for seed in (1, 1, 2))
    assert first == again != other
    assert (np.random.get_state()[1] == state).all()


def test_parts_keep_the_side_tables(orders):
    labelled = orders.with_item_labels(EXAMPLES / "products.csv")
    for part in pc.split.last(labelled):
        assert log_of(part).labels == log_of(labelled).labels


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda data: pc.split.random(data, 20), pc.SettingsError, "between 0 and 1"),
        (lambda data: pc.split.random(data, float("nan")), pc.SettingsError, "between 0 and 1"),
        (lambda data: pc.split.random(data, seed=-1), pc.SettingsError, "seed"),
        (lambda data: pc.split.last(data, 0), pc.SettingsError, "n must"),
        (lambda data: pc.split.folds(data, 1), pc.SettingsError, "2 or more"),
        (lambda data: pc.split.folds(data, 3), pc.DataError, "at least 3"),
        (pc.split.by_time, pc.DataError, "no time column"),
        (lambda _: pc.split.by_time(table((1, 1, 1, 1e9), (1, 2, 1, 1e9))), pc.DataError, "two"),
        (lambda data: pc.split.last(data.columns()), pc.DataError, "penchant.read"),
    ],
)
def test_refusals(call, error, words):
    with pytest.raises(error, match=words):
        call(table((1, "a"), (2, "b")))


def test_the_chosen_split_suits_the_data(orders):
    one_visit_each = table(
        *((user, item, 1, 1e9 + 10 * user + item) for user in range(30) for item in range(3))
    )
    assert cut(orders).kind == "time"
    assert cut(pc.read(orders.columns(), time=False)).kind == "random"
    assert cut(one_visit_each).kind == "last"
    assert cut(one_visit_each, ratings=True).kind == "random"


def test_a_thousand_returning_users_are_enough_for_a_split_by_time():
    def log_with(returning):
        first = [(user, item, 1, 1e9 + user) for user in range(4500) for item in range(2)]
        return table(*first, *((event % returning, 2, 1, 2e9) for event in range(1000)))

    assert (cut(log_with(1000)).kind, cut(log_with(999)).kind) == ("time", "last")


def test_a_cut_says_how_the_test_part_shows_through(orders, ratings):
    baskets = table(
        *((user, item, 1, 1e9 + item * (user == 0)) for user in range(4) for item in (0, 1))
    )
    assert cut(baskets, "last").caution.startswith("75% of the held-out events have the same time")
    untimed = pc.read(orders.columns(), time=False)
    assert "history log has no times" in cut(ratings.with_history(untimed), "time").caution
    assert not cut(ratings.with_history(orders), "time").caution
    assert not cut(ratings, "last").caution
    assert not cut(untimed, "last").caution


def test_ratings_are_told_from_counts(orders, ratings):
    unnamed = pc.read(ratings.columns())
    found = [looks_like_ratings(log_of(data)) for data in (ratings, unnamed, orders)]
    assert found == [True, True, False]


@pytest.mark.parametrize(
    "at",
    [
        "2024-11-01",
        "2024-11-01T01:00:00+01:00",
        date(2024, 11, 1),
        np.datetime64("2024-11-01"),
        1_730_419_200,
    ],
)
def test_a_cut_at_a_date_holds_out_that_moment_and_all_after(at):
    data = table(*((1, f"i{step}", 1, 1_730_419_200 + step) for step in (5, -1, 0, -9)))
    train, test = pc.split.by_time(data, at=at)
    assert (set(train.item_ids), set(test.item_ids)) == ({"i-1", "i-9"}, {"i0", "i5"})


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"at": "2023-01-01"}, "nothing to train on: the events run from 2024-01-01"),
        ({"at": "2030-01-01"}, "nothing to test on"),
        ({"at": "01/11/2024"}, "either the day or the month"),
        ({"at": "soon"}, "--split-at.* is not a time"),
        ({"at": "2024-11-01", "test": 0.3}, "Give one"),
    ],
)
def test_a_bad_date_is_refused(orders, options, words):
    with pytest.raises(pc.PenchantError, match=words):
        pc.split.by_time(orders, **options)


def test_earlier_windows_join_up_and_never_train_on_their_future(orders):
    latest = protocols.cut(orders, "time", at="2024-11-15")
    cuts = [latest, *protocols.earlier_cuts(latest, 2)]
    for later, earlier in pairwise(cuts):
        assert sorted(rows_of(earlier.train) + rows_of(earlier.test)) == sorted(
            rows_of(later.train)
        )
        assert earlier.train.columns()["time"].max() < earlier.test.columns()["time"].min()
        assert len(earlier.test) == pytest.approx(len(latest.test), rel=0.01)
    with pytest.raises(pc.DataError, match="has room for"):
        protocols.check_room(latest, 50)
