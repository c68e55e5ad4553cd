from dataclasses import replace

import numpy as np
import pytest

import penchant as pc
from penchant.online.checking import BadEvent
from penchant.online.hosted import HostedModel
from tests.contract.subjects import ITEMS, USERS
from tests.online.streams import answers, trained


def trained_on(lowest, highest):
    values = np.linspace(lowest, highest, 12)
    data = pc.read({"user": np.arange(12) // 3, "item": np.arange(12) % 4, "value": values})
    return HostedModel(pc.fit(data, pc.ExplicitALS(factors=2)))


@pytest.mark.parametrize(
    ("lowest", "highest", "honest", "strays"),
    [
        (0.5, 5, [0, 5.5], [45, -3, -1, 7, 10]),
        (2, 5, [1], [50]),
        (4, 5, [1], [8]),
        (1, 3, [5], [9]),
        (6, 9, [1, 10], [85]),
        (0, 1, [1.2], [5, -1]),
        (-9, 9, [-10, 10], [99, -99]),
        (20, 95, [0, 100], [950]),
        (10**6, 10**6 + 9, [10**6 - 1], [0, 4]),
    ],
)
def test_a_rating_is_refused_only_far_off_the_scale(lowest, highest, honest, strays):
    live = trained_on(lowest, highest)
    for value in strays:
        with pytest.raises(pc.DataError, match=rf"events\[0\]: The rating {value} is far outside"):
            live.update([0], [0], values=[value])
        live.update([0], [0], values=[value], weights=[0])  # not a rating
    for value in honest:
        live.update([0], [0], values=[value])
        assert live.history(0)["value"][0] == value


@pytest.mark.parametrize("name", ["als", "sgd"])
def test_a_stray_rating_is_refused_however_it_comes_and_changes_nothing(name):
    live = HostedModel(trained(name))
    events = {"user": USERS[:2], "item": ITEMS[:2], "value": [4, 45]}
    records = [dict(zip(events, row, strict=True)) for row in zip(*events.values(), strict=True)]
    for send in (
        lambda: live.update(events["user"], events["item"], values=events["value"]),
        lambda: live.update(pc.read(events)),
        lambda: live.check_records(records),
    ):
        with pytest.raises(BadEvent, match=r"events\[1\]: The rating 45 .* 1 to 5"):
            send()
    assert answers(live) == answers(trained(name))


@pytest.mark.parametrize("name", ["als", "sgd"])
def test_a_stray_in_a_log_or_a_replay_counts_as_the_end_of_the_scale(name):
    logged, meant = HostedModel(trained(name)), HostedModel(trained(name))
    events = {"user": USERS[:2], "item": ITEMS[:2]}
    strays = pc.read(events | {"value": [45, -3]})
    logged.learn(logged.check_log(strays._log))
    meant.update(pc.read(events | {"value": [5, 1]}))
    assert answers(logged) == answers(meant)
    assert pc.replay(trained(name), strays)["mae"] > 20


def test_a_stray_in_a_snapshot_does_not_widen_the_scale_and_an_honest_rating_does(tmp_path):
    old = trained_on(2, 5)
    old._state.scale, old._checker = None, replace(old._checker, scale=None)
    old.update([0, 1], [0, 0], values=[45, 1])
    old.save(tmp_path / "old.penchant")
    live = pc.OnlineModel(pc.load(tmp_path / "old.penchant"))
    live.refit()
    assert live.history(0)["value"][0] == 5
    with pytest.raises(pc.DataError, match="the 1 to 5 that"):
        live.update([0], [0], values=[45])
