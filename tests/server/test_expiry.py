"""`--expire-visitors`."""

import time

import pytest

from penchant.server import expiry
from tests.server.harness import DAY, assert_same_model, wait_for


def visits(users, days_ago, items=("TEA-01",)):
    when = time.time() - days_ago * DAY
    return [{"user": user, "item": item, "time": when} for user in users for item in items]


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(expiry, "_LOOK_SECONDS", 0)
    monkeypatch.setattr(expiry, "AT_ONCE", 3)


def test_idle_visitors_go_for_good_and_leave_no_mark(start, trained, orders):
    server = start(expire_visitors=30 * DAY)
    users = server.get("/v1/model")["users"]
    server.send(
        *visits([f"gone-{number}" for number in range(8)], 31),
        *visits(["lately"], 29),
        *visits(["customer"], 31, ["TEA-01", "TEA-02", "TEA-03"]),
    )
    wait_for(lambda: server.get("/v1/model")["users"] == users + 2)
    assert all(map(server.values, ["lately", "customer"]))
    before = server.service.model.snapshot()
    server.crash()

    server = start()  # the log decides, whatever the flags say now
    assert_same_model(server.service.model.snapshot(), before)
    assert server.service.store.forgotten() == {}
    server.deploy(trained(orders, factors=3))
    assert server.values("gone-0") == {"TEA-01": 1}


@pytest.mark.postgres
def test_replicas_drop_the_same_visitors(start, tmp_path):
    one = start(expire_visitors=DAY)
    other = start(None, tmp_path / "other", database_url=one.database)
    users = one.get("/v1/model")["users"]
    other.send(*visits([f"gone-{number}" for number in range(8)], 2), *visits(["here"], 0))
    wait_for(lambda: {each.service.model.counts()["users"] for each in (one, other)} == {users + 1})
    wait_for(lambda: one.service.writer.mark == other.service.writer.mark)
    assert_same_model(one.service.model.snapshot(), other.service.model.snapshot())
