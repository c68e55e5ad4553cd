"""What an online model accepts, and what it refuses without changing."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import penchant as pc
from penchant.online.checking import BadEvent
from penchant.online.hosted import HostedModel
from tests.contract.checks import AWKWARD_IDS
from tests.contract.subjects import ITEMS, USERS
from tests.online.streams import answers, part, stream, trained

GOOD = {"users": [USERS[0], "guest"], "items": ["fresh", ITEMS[0]], "values": [5, 4]}


@pytest.fixture(scope="module")
def typed():
    events = {"user": [1, 1, 2], "item": ["a", "b", "a"], "type": ["view", "buy", "view"]}
    data = pc.read(events, event="type", event_values={"view": 1, "buy": 5})
    return pc.fit(data, pc.EALS(factors=2))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"values": [5, 1e300]}, r"values\[1\]"),
        ({"values": [5, float("nan")]}, r"values\[1\]"),
        ({"values": [5, "five"]}, r"values\[1\]"),
        ({"values": [5]}, "entries"),
        ({"values": 5}, "values"),
        ({"values": None}, "needs a value"),
        ({"weights": [1, -1]}, r"weights\[1\]"),
        ({"weights": [1, 1e7]}, r"weights\[1\]"),
        ({"times": ["2024-01-01", "soon"]}, r"times\[1\]"),
        ({"events": ["buy", "buy"]}, "not both"),
        ({"users": [1, None]}, r"users\[1\]"),
        ({"users": np.array([1, 2.0**53])}, r"users\[1\]"),
        ({"users": "ab"}, "list of ids"),
        ({"users": 7}, "list of ids"),
        ({"items": ["a", ""]}, r"items\[1\]"),
        ({"items": ["a", "x" * 2000]}, r"items\[1\]"),
        ({"items": ["a"]}, "entries"),
        ({"items": None}, "list of items"),
        ({"items": {"a", "b"}}, "no order"),
        ({"values": {5, 4}}, "no order"),
    ],
)
def test_a_bad_batch_is_named_and_changes_nothing(change, message):
    live = pc.OnlineModel(trained("als"))
    with pytest.raises(pc.DataError, match=message):
        live.update(**GOOD | change)
    assert answers(live) == answers(trained("als"))


def test_other_bad_arguments_change_nothing():
    live = pc.OnlineModel(trained("als"))
    unrated = pc.read({"user": [1], "item": ["a"]})
    for call in (
        lambda: live.update(unrated.with_item_labels({"item": [ITEMS[1]], "name": ["New"]})),
        lambda: live.update(unrated, values=[1]),
        lambda: live.update(pd.DataFrame({"user": [1], "item": [2]})),
        lambda: live.hide("sku-01"),
        lambda: live.hide([ITEMS[0], None]),
        lambda: live.set_labels({ITEMS[1]: "New", ITEMS[2]: 5}),
        lambda: live.set_labels({ITEMS[1]: "New", None: "x"}),
        lambda: live.set_labels(["a"]),
        lambda: live.set_attributes(USERS[0], "club"),
        lambda: live.forget([USERS[0]]),
    ):
        with pytest.raises(pc.DataError):
            call()
    assert answers(live) == answers(trained("als"))


@pytest.mark.parametrize("weight", [0, -1, float("nan"), 1e7, "4", True])
def test_a_bad_new_event_weight_is_refused(weight):
    with pytest.raises(pc.SettingsError, match="new_event_weight"):
        pc.OnlineModel(trained("eals"), new_event_weight=weight)


def test_a_path_is_not_a_model():
    with pytest.raises(pc.SettingsError, match=r"pc\.load"):
        pc.OnlineModel("shop.penchant")


@pytest.mark.parametrize("column", [tuple, np.array, pd.Series, pl.Series, iter])
def test_columns_can_be_of_any_kind(column):
    events = {"users": [100, 1], "items": ["a", ITEMS[0]], "values": [5, 4], "weights": [1.0, 0.5]}
    events["times"] = ["2024-05-01T10:00:00Z", "2024-05-02T10:00:00Z"]
    live, expected = pc.OnlineModel(trained("als")), pc.OnlineModel(trained("als"))
    live.update(**{name: column(cells) for name, cells in events.items()})
    expected.update(**events)
    assert answers(live) == answers(expected)


def test_no_events_change_nothing():
    live = pc.OnlineModel(trained("als"))
    live.update([], [])
    live.update(**part(stream(1), 0, 0))
    live.hide([])
    assert answers(live) == answers(trained("als"))


def test_ids_keep_their_identity_and_their_type(tmp_path):
    live = pc.OnlineModel(trained("eals"))
    live.update(["100", 100.0, 2**70, 5, "5"], [ITEMS[0]] * 5)
    live.update(AWKWARD_IDS, AWKWARD_IDS)
    live.save(tmp_path / "model.penchant")
    loaded = pc.load(tmp_path / "model.penchant")
    assert loaded.user_ids.tolist() == [*USERS, 2**70, 5, *AWKWARD_IDS]
    assert [loaded.history(user)["item"].tolist() for user in AWKWARD_IDS] == [
        [each] for each in AWKWARD_IDS
    ]


def test_the_longest_integer_ids_load_again_and_longer_ones_are_refused(tmp_path):
    live, longest = pc.OnlineModel(trained("eals")), [int("9" * 1024), int("-" + "9" * 1023)]
    for too_long in (longest[0] + 1, longest[1] - 1):
        with pytest.raises(pc.DataError, match="over 1024 characters"):
            live.update([too_long], [ITEMS[0]])
    live.update(longest, longest)
    live.save(tmp_path / "model.penchant")
    assert pc.load(tmp_path / "model.penchant").user_ids[-2:].tolist() == longest


def test_events_can_name_their_type(typed):
    live = pc.OnlineModel(typed)
    live.update([3, 3, 3], ["a", "a", "b"], events=["view", "buy", "view"])
    assert live.history(3)["value"].tolist() == [6, 1]
    with pytest.raises(pc.DataError, match=r"events\[1\].*'like'.*'view', 'buy'"):
        live.update([3, 3], ["a", "a"], events=["view", "like"])
    with pytest.raises(pc.DataError, match="event_values"):
        pc.OnlineModel(trained("eals")).update([3], ["a"], events=["view"])


def test_records_may_each_have_their_own_fields(typed):
    live = HostedModel(typed)
    records = [
        {"user": 3, "item": "a"},
        {"user": "3", "item": "b", "event": "buy", "time": "2024-01-01T00:00:00Z"},
        {"user": 3, "item": "c", "value": 2.5, "weight": 0.5, "time": 1_800_000_000},
    ]
    batch = live.check_records(records)
    assert len(live.user_ids) == 2
    live.learn(batch)
    assert live.history(3)["value"].tolist() == [1, 5, 2.5]
    assert live.history(3)["weight"].tolist() == [1, 1, 0.5]
    assert live.trained_until == np.datetime64(1_800_000_000, "s")


@pytest.mark.parametrize(
    "bad",
    [
        {"user": None},
        {"item": ["a"]},
        {"value": 1e300},
        {"value": [1]},
        {"value": 1, "event": "buy"},
        {"event": "like"},
        {"weight": -1},
        {"time": "soon"},
        {"time": 1e30},
    ],
    ids=str,
)
def test_the_first_bad_record_is_named(typed, bad):
    good = {"user": 3, "item": "a"}
    with pytest.raises(BadEvent, match=r"^events\[2\]: ") as caught:
        HostedModel(typed).check_records([good, good, good | bad, good | {"user": ""}])
    assert caught.value.position == 2
