"""`moment="within"` against the same protocol through the public calls."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

import penchant as pc
from penchant.metrics import visits
from penchant.model.registry import PRESETS
from tests.evaluation.samples import rows_of, table

START = 1_600_000_000


def visits_of(count, seed=0):
    """Events at distinct times, out of order, about half of them soon after their user's last."""
    rng = np.random.default_rng(seed)
    return pc.read(
        {
            "user": rng.integers(25, size=count),
            "item": (60 * rng.random(count) ** 2).astype(int),
            "value": rng.integers(1, 6, size=count),
            "time": START + 60 * rng.permutation(count),
        }
    )


def cases_of(train, test, exclude_seen):
    """(the user's earlier rows, the item) for each test event that counts."""
    everything = sorted(rows_of(train) + rows_of(test), key=lambda row: row[3])
    for user, item, _, time in rows_of(test):
        earlier = [row for row in everything if row[0] == user and row[3] < time]
        repeats = exclude_seen and any(row[1] == item for row in earlier)
        if earlier and time - earlier[-1][3] <= timedelta(minutes=30) and not repeats:
            yield earlier, item


@pytest.mark.parametrize("exclude_seen", [True, False])
@pytest.mark.parametrize("name", PRESETS)
def test_each_event_is_ranked_as_recommend_from_history_would(name, exclude_seen):
    train, test = pc.split.by_time(visits_of(700), 0.2)
    model, ranks = pc.fit(train, replace(PRESETS[name], factors=6, epochs=3)), []
    for earlier, item in cases_of(train, test, exclude_seen):
        _, items, values, _ = zip(*earlier, strict=True)
        listed = model.recommend_from_history(items, 20, values=values, exclude_seen=exclude_seen)
        ranks.append(listed.items.index(item) + 1 if item in listed.items else np.inf)
    found = pc.evaluate(model, test, k=20, exclude_seen=exclude_seen, moment="within")
    assert found["events"] == len(ranks) > 30
    assert found["mrr"] == pytest.approx(np.mean(1 / np.array(ranks)))
    assert found["ndcg"] == pytest.approx(np.mean(1 / np.log2(np.array(ranks) + 1)))
    assert "rmse" not in found


def test_a_random_split_shows_a_model_none_of_the_users_later_events():
    train, test = pc.split.random(visits_of(300), 0.4)
    # With no pair repeated, the pairs that a model keeps are all of the events.
    train = train.select(np.isin(np.arange(len(train)), first_rows(train)))
    model, positions = pc.fit(train, pc.EALS(factors=4)), []
    test = pc.read(test.columns() | {"value": np.ones(len(test))})
    for earlier, item in cases_of(train, test, True):
        _, items, values, _ = zip(*earlier, strict=True)
        listed = model.recommend_from_history(items, 999, values=values).items
        positions.append(listed.index(item) / (len(listed) - 1) if item in listed else 1)
    found = pc.evaluate(model, test, moment="within")
    assert found["events"] == len(positions)
    assert found["percentile_rank"] == pytest.approx(np.mean(positions))


def first_rows(data):
    return np.unique([row[:2] for row in rows_of(data)], axis=0, return_index=True)[1]


def test_row_order_does_not_order_a_basket():
    train, test = pc.split.by_time(visits_of(700), 0.3)
    model, columns = pc.fit(train, pc.EALS(factors=4)), test.columns()
    columns["time"] = columns["time"].astype("M8[D]") + 2  # each user's events are one basket
    found = [
        pc.evaluate(model, pc.read({k: v[order] for k, v in columns.items()}), moment="within")
        for order in (np.argsort(columns["item"]), np.argsort(-columns["item"]))
    ]
    assert found[0] == found[1]


def test_item_ids_do_not_order_a_basket():
    popular = pc.baselines.popular(table((0, "a"), (1, "a"), (1, "b")))
    baskets = table(*((user, item, 1, START) for user in range(2, 402) for item in "ab"))
    found = pc.evaluate(popular, baskets, k=1, exclude_seen=False, moment="within")
    assert found["events"] == 400
    assert 0.4 < found["hit_rate"] < 0.6


def test_with_no_times_every_event_after_a_users_first_counts():
    popular = pc.baselines.popular(table((1, "a"), (2, "a"), (2, "b"), (3, "c")))
    test = table((1, "b"), ("new", "c"), ("new", "b"), (1, "a"), ("new", "unknown"), (1, "c"))
    found = pc.evaluate(popular, test, k=1, moment="within")
    expected = {"events": 4, "repeats": 1, "users": 2, "cold_users": 1, "cold_items": 1}
    assert found.items() >= (expected | {"hit_rate": 0.5}).items()


def test_thirty_minutes_is_the_longest_pause():
    popular = pc.baselines.popular(table((1, "a", 1, START), (2, "b", 1, START)))
    test = table((1, "b", 1, START + 1800), (2, "a", 1, START + 1801))
    assert pc.evaluate(popular, test, moment="within")["events"] == 1
    with pytest.raises(pc.DataError, match=r'within 30 minutes.*moment="next"'):
        pc.evaluate(popular, test.select([False, True]), moment="within")
    with pytest.raises(pc.SettingsError, match="moment must be one of"):
        pc.evaluate(popular, test, moment="now")


def test_a_large_test_is_sampled_the_same_way_each_time(monkeypatch):
    train, test = pc.split.by_time(visits_of(700), 0.3)
    monkeypatch.setattr(visits, "MOST_EVENTS", 20)
    first, again = (pc.evaluate(pc.baselines.popular(train), test, moment="within") for _ in "12")
    assert first == again
    assert first["events"] == 20


def test_hidden_items_are_in_no_list():
    train, test = pc.split.by_time(visits_of(700), 0.3)
    live = pc.OnlineModel(pc.fit(train, pc.EALS(factors=4)))
    live.hide(live.item_ids)
    found = pc.evaluate(live, test, moment="within")
    assert (found["hit_rate"], found["coverage"], found["percentile_rank"]) == (0, 0, 1)
