"""Dropping visitors who have gone."""

import numpy as np
import pytest

import penchant as pc
from penchant.online.hosted import HostedModel
from tests.contract.subjects import ITEMS, USERS
from tests.online.streams import answers, trained

DAY = 86400 * 10**6
LATER = np.datetime64("2030-01-01", "us").astype(np.int64).item()
# (user, item, day)
VISITS = [
    ("gone", 0, 1),
    ("gone", 1, 2),
    *(("customer", item, 1) for item in range(3)),
    ("back", 0, 1),
    ("back", 0, 9),
    ("late", 1, 9),
    ("late", 2, 1),
    ("gone-too", 2, 3),
]


def visited(model):
    live = HostedModel(model)
    users, items, days = zip(*VISITS, strict=True)
    times = (LATER + DAY * np.array(days)).astype("M8[us]")
    live.update(users, [ITEMS[each] for each in items], values=[4] * len(users), times=times)
    return live


@pytest.mark.parametrize("name", ["eals", "blend", "als", "sgd"])
def test_only_idle_visitors_with_few_items_go_and_as_if_forgotten(name):
    live, expected = visited(trained(name)), visited(trained(name))
    live.expire_visitors(LATER + 5 * DAY, 10)
    expected.forget("gone")
    expected.forget("gone-too")
    assert answers(live) == answers(expected)
    assert live.idle_visitors(LATER + 9 * DAY, 10) == []
    assert set(live.idle_visitors(LATER + 10 * DAY, 10)) == {"back", "late"}


def test_a_trained_user_stays_however_few_their_items_and_with_no_times():
    model = pc.fit(pc.read({"user": USERS[:4], "item": ITEMS[:4]}), pc.EALS(factors=2))
    live = visited(model)
    live.update([USERS[0]], [ITEMS[1]], times=[np.datetime64(LATER, "us")])
    assert live.idle_visitors(LATER + 5 * DAY, 10) == ["gone", "gone-too"]
    assert live.idle_visitors(LATER + 5 * DAY, 1) == ["gone"]


def test_visitors_stay_visitors_through_a_refit_and_a_file(tmp_path):
    live = visited(trained("eals"))
    live.forget(USERS[0])  # the last visitor takes this row
    live.refit()
    live.save(tmp_path / "model.penchant")
    loaded = HostedModel(pc.load(tmp_path / "model.penchant"))
    assert loaded.idle_visitors(LATER + 5 * DAY, 10) == ["gone-too", "gone"]
