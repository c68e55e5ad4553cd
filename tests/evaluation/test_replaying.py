import numpy as np
import pytest

import penchant as pc
from benchmarks import online_data
from penchant.evaluation import replay as replaying
from penchant.model.recipe import predicts_ratings
from tests.contract.subjects import ITEMS, USERS
from tests.online.streams import FAMILIES, answers, stream, trained


def events_of(count, lowest=-1):
    columns = {name[:-1]: column for name, column in stream(count).items()}
    columns["value"][::9] = lowest
    return pc.read(columns)


def by_hand(model, events, k, exclude_seen):
    """The same protocol through the public calls."""
    live, columns = pc.OnlineModel(model), events.columns()
    ranks, errors, positions, values, repeats = [], [], [], [], 0
    for place in np.argsort(columns["time"], kind="stable"):
        user, item, value, weight, time = (
            columns[role][place] for role in ("user", "item", "value", "weight", "time")
        )
        seen = user in live.user_ids.tolist() and item in live.history(user)["item"].tolist()
        if weight:
            errors.append(live.predict([user], [item], times=[time])[0] - value)
            repeats += seen and exclude_seen
        if weight and value > 0 and not (seen and exclude_seen):
            when = time if isinstance(model.recipe, pc.Blend) else None
            listed = live.recommend(user, 999, exclude_seen=exclude_seen, time=when).items
            warm = item in listed and any(live.recommend("nobody", candidates=[item]).scores)
            ranks.append(listed.index(item) + 1 if warm else np.inf)
            positions.append((ranks[-1] - 1) / (len(listed) - 1) if warm else 1)
            values.append(value)
        live.update([user], [item], values=[value], weights=[weight], times=[time])
    ranks = np.array(ranks)
    expected = {
        "hit_rate": np.mean(ranks <= k),
        "precision": np.mean(ranks <= k) / k,
        "ndcg": np.mean((ranks <= k) / np.log2(ranks + 1)),
        "mrr": np.mean((ranks <= k) / ranks),
        "events": len(ranks),
        "repeats": repeats,
    }
    if predicts_ratings(model.recipe):
        expected |= {"rmse": np.sqrt(np.mean(np.square(errors))), "mae": np.mean(np.abs(errors))}
    return expected, np.average(positions, weights=values)


@pytest.mark.parametrize("exclude_seen", [True, False])
@pytest.mark.parametrize("name", FAMILIES)
def test_each_event_is_ranked_and_then_learned(name, exclude_seen):
    live = pc.OnlineModel(trained(name))
    events = events_of(100, 0 if predicts_ratings(live.recipe) else -1)  # -1 is off the scale
    live.hide([ITEMS[2]])
    before = answers(live)
    found = pc.replay(live, events, k=5, exclude_seen=exclude_seen)
    expected, position = by_hand(live, events, 5, exclude_seen)
    assert {metric: found[metric] for metric in expected} == pytest.approx(expected)
    assert found["percentile_rank"] == pytest.approx(position, abs=1e-3)
    assert set(found) == {*pc.evaluate(live, events), "events"}
    assert answers(live) == before


@pytest.mark.parametrize("exclude_seen", [True, False])
def test_a_blend_is_asked_at_the_time_of_each_event(orders, exclude_seen):
    train, later = pc.split.by_time(orders)
    columns = {name: column[:80] for name, column in later.columns().items()}
    events = pc.read(columns | {"value": np.ones(80), "weight": np.ones(80)})
    model = pc.fit(train, pc.Blend(factors=8, epochs=3))
    expected, position = by_hand(model, events, 10, exclude_seen)
    found = pc.replay(model, events, k=10, exclude_seen=exclude_seen)
    assert {metric: found[metric] for metric in expected} == pytest.approx(expected)
    assert found["percentile_rank"] == pytest.approx(position, abs=1e-3)


def test_a_new_item_is_a_miss_until_it_has_been_learned():
    events = pc.read({"user": ["guest", USERS[0]], "item": ["fresh", "fresh"]})
    found = pc.replay(trained("eals"), events, k=100)
    counts = {name: found[name] for name in ("users", "cold_users", "cold_items", "events")}
    assert counts == {"users": 2, "cold_users": 1, "cold_items": 1, "events": 2}
    assert (found["hit_rate"], found["coverage"]) == (0.5, 1)


@pytest.mark.parametrize(("item", "position"), [("b", 1 / 3), ("c", 2 / 3), ("d", 1)])
def test_tied_items_stand_in_the_order_of_the_list_as_in_evaluate(item, position):
    model = pc.fit(pc.read({"user": [1, 2, 2, 3, 4], "item": list("aabcd")}), pc.EALS(factors=2))
    event = pc.read({"user": ["guest"], "item": [item]})
    assert model.recommend("guest").items == list("abcd")
    for score in (pc.replay, pc.evaluate):
        assert score(model, event)["percentile_rank"] == pytest.approx(position)


def test_a_sample_of_rivals_gives_about_the_same_position(monkeypatch):
    events = events_of(300)
    exact = pc.replay(trained("eals"), events)
    monkeypatch.setattr(replaying, "_RIVALS", 16)
    sampled = pc.replay(trained("eals"), events)
    assert sampled["percentile_rank"] != exact["percentile_rank"]
    assert sampled == pytest.approx(exact, abs=0.02)


def test_nothing_to_rank_is_pointed_out():
    model = trained("eals")
    repeat = pc.read({"user": [USERS[0]], "item": model.history(USERS[0])["item"][:1]})
    with pytest.warns(UserWarning, match="1 were seen"):
        assert pc.replay(model, repeat)["hit_rate"] == 0
    with pytest.raises(pc.DataError, match="no events"):
        pc.replay(model, repeat.select(np.array([False])))
    with pytest.raises(pc.SettingsError, match="k must"):
        pc.replay(model, repeat, k=0)


def test_the_retail_replay(public_data):
    train, events = online_data.retail()
    assert (len(train), len(events)) == (240_122, 26_680)
    authors = pc.fit(train, online_data.AUTHORS)
    assert pc.replay(authors, events, exclude_seen=False, new_event_weight=4)["hit_rate"] >= 0.212
    assert pc.replay(pc.fit(train), events)["hit_rate"] >= 0.31
