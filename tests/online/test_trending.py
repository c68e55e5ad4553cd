from collections import Counter
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import penchant as pc
from penchant.model import recent_likes, trending
from tests.contract.subjects import START
from tests.online.streams import FAMILIES, stream, trained

DAY = np.timedelta64(1, "D")


@cache
def shop():
    data = pc.read("examples/orders.csv").with_item_labels("examples/products.csv")
    return pc.fit(data, pc.EALS(factors=2, epochs=1))


def counted(model, after):
    """(item, recent users), best first, from each user's history."""
    recent, overall = Counter(), Counter()
    for history in map(model.history, model.user_ids):
        liked = history["value"] > 0
        overall.update(history["item"][liked].tolist())
        recent.update(history["item"][liked & (history["time"] > after)].tolist())
    items = sorted(model.item_ids.tolist(), key=lambda item: (-recent[item], -overall[item]))
    return [(item, recent[item]) for item in items]


def listed(model, n=999, **options):
    found = model.trending(n, **options)
    return list(zip(found.items, found.scores, strict=True))


@pytest.mark.parametrize("days", [0.5, 7, 30, 1000])
def test_it_counts_the_users_of_the_last_days(days):
    expected = counted(shop(), shop().trained_until - np.timedelta64(int(24 * days), "h"))
    assert listed(shop(), days=days) == expected
    assert listed(shop(), 12, days=days) == expected[:12]


def test_hidden_and_filtered_items_stay_out():
    live, best = pc.OnlineModel(shop()), shop().trending(6)
    live.hide([best.items[0]])
    found = live.trending(exclude=[best.items[1]], candidates=[*best.items[:4], "unknown"])
    assert (found.items, found.labels) == (best.items[2:4], best.labels[2:4])
    assert (found.source, live.trending(candidates=[]).items) == ("trending", [])


@pytest.mark.parametrize("days", [5, 700, 70_000])
def test_a_few_late_events_count_and_do_not_wipe_out_the_trend(days):
    live, end = pc.OnlineModel(shop()), shop().trained_until
    live.trending()
    live.update([1, 2], ["new", "new"], times=[end + days * DAY] * 2)
    assert listed(live) == counted(live, end - 7 * DAY)


def test_many_later_events_move_the_window():
    live = pc.OnlineModel(shop())
    live.trending()
    live.update(range(300), ["new"] * 300, times=[shop().trained_until + 30 * DAY] * 300)
    assert live.trending(2).scores == [300, 0]


@pytest.mark.parametrize("name", FAMILIES)
def test_it_follows_learning_and_a_refit(name):
    live = pc.OnlineModel(trained(name))
    for seed in range(3):
        assert listed(live, days=20) == counted(live, live.trained_until - 20 * DAY)
        live.update(**stream(200, seed))
    before = live.trending()
    live.refit()
    assert live.trending() == before


USER = st.integers(100, 104)
EVENT = st.tuples(USER, st.integers(0, 3), st.sampled_from([1, 1, -1, -9]), st.integers(0, 300))


@given(st.lists(st.lists(EVENT, min_size=1, max_size=20) | USER, max_size=10))
def test_counts_that_were_kept_up_equal_those_made_afresh(steps):
    live = pc.OnlineModel(trained("eals"))
    with pytest.MonkeyPatch.context() as patch:  # so that the index is partial, and fills up
        patch.setattr(recent_likes, "TIMES_NEEDED", 120)
        patch.setattr(recent_likes, "_LEAST_ROOM", 40)
        live.trending()
        for step in steps:
            if isinstance(step, list):
                users, items, values, days = zip(*step, strict=True)
                live.update(users, items, values=values, times=START + np.array(days) * DAY)
            else:
                live.forget(step)
            for days in (2, 60):
                assert live.trending(99, days=days) == live.snapshot().trending(99, days=days)


def test_asking_again_makes_no_pass_over_the_pairs(monkeypatch):
    live, passes, endorsed = pc.OnlineModel(shop()), [], trending.endorsed
    monkeypatch.setattr(trending, "endorsed", lambda *a: passes.append(1) or endorsed(*a))
    for user in range(50):
        live.update([user], ["new"])
        assert live.trending(candidates=["new"]).scores == [user + 1]
    assert len(passes) == 1


def test_it_refuses_bad_days_and_a_model_without_times():
    for days in (0, -1, np.nan, "7", True):
        with pytest.raises(pc.SettingsError, match="days must be"):
            shop().trending(days=days)
    live = pc.OnlineModel(pc.fit(pc.read("examples/orders.csv", time=False), shop().recipe))
    live.update([1], [1], times=["2025-01-01"])
    for model in (live, live.snapshot()):
        with pytest.raises(pc.DataError, match="without times"):
            model.trending()
