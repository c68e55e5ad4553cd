"""Starting on existing state with another model file."""

import shutil
import time

import pytest

import penchant as pc
from penchant.server.errors import StateError
from tests.server.harness import DAY, EXAMPLES, assert_same_model, bytes_in

JUNE = {"user": "ann", "item": "TEA-01", "time": "2025-06-01"}
JULY = {"user": "ann", "item": "TEA-02", "time": "2025-07-01", "id": "july"}


@pytest.fixture(scope="module")
def until_june(trained, orders):
    """Trained on the orders and on the first of the two events."""
    columns = {name: [value] for name, value in {**JUNE, "value": 1}.items()}
    return trained(pc.concat([orders, pc.read(columns)]), factors=6)


def test_another_model_is_refused_until_it_is_rolled_out(start, server, until_june):
    server.send(JUNE)
    server.stop()
    before = bytes_in(server.state)
    with pytest.raises(StateError, match=r"different model.*--roll-out"):
        start(until_june)
    assert bytes_in(server.state) == before


@pytest.mark.sqlite
def test_the_same_model_under_another_name_carries_on(start, server, shop_file, tmp_path):
    server.send(JUNE)
    server.refit()
    before = server.service.model
    server.stop()
    for file in (shutil.copy(shop_file, tmp_path / "copy"), server.state / "snapshot.penchant"):
        server = start(file, roll_out=True)
        assert_same_model(server.service.model, before)
        server.stop()


def test_only_the_events_after_training_are_replayed(start, server, until_june):
    server.send(JUNE, JULY)
    server.crash()
    server = start(until_june, roll_out=True)
    expected = pc.OnlineModel(pc.load(until_june))
    expected.update(["ann"], ["TEA-02"], times=[JULY["time"]])
    assert_same_model(server.service.model, expected)
    assert server.send(JULY)["duplicates"] == 1
    server.crash()
    server = start(until_june)
    assert server.values("ann") == {"TEA-01": 1, "TEA-02": 1}
    assert server.get("/v1/model")["events_applied"] == 2


@pytest.mark.parametrize("retention", [1e-6, 1e6], ids=["pruned", "logged"])
def test_hidden_items_forgotten_users_and_descriptions_are_kept(start, until_june, retention):
    server = start(retention=retention)
    server.send({"user": 1001, "item": "TEA-01", "time": "2025-05-01"})
    server.call("DELETE", "/v1/user", user=1001)
    server.call("PUT", "/v1/hidden", item=["TEA-03", "TEA-04"])
    server.call("DELETE", "/v1/hidden", item="TEA-04")
    server.call("PUT", "/v1/labels", {"labels": {"new": "Brand new"}})
    server.call("PUT", "/v1/user", {"attributes": {"home": "city"}}, user=1002)
    server.stop()
    server = start(until_june, roll_out=True)
    assert server.values(1001) is None
    assert 1001 not in server.saved().user_ids.tolist()
    assert server.get("/v1/hidden")["items"] == ["TEA-03"]
    assert server.get("/console/item", item="new")["label"] == "Brand new"
    assert server.get("/v1/user", user=1002)["attributes"] == {"home": "city"}


def test_a_forgotten_users_events_are_not_replayed_before_their_erasure(start, server, until_june):
    server.send(JULY)
    server.call("DELETE", "/v1/user", user="ann")
    server.crash()
    assert start(until_june, roll_out=True).values("ann") is None


def test_a_model_older_than_the_window_needs_force(start, until_june):
    server = start(retention=1e-6)
    server.send(JUNE, JULY)
    server.stop()
    with pytest.raises(StateError, match=r"older than the retention window.*2025-07-01"):
        start(until_june, roll_out=True)
    assert start(until_june, roll_out=True, force=True).values("ann") == {"TEA-01": 1}


def trained_on(trained, orders, event):
    columns = {name: [event[name]] for name in ("user", "item", "time")}
    return trained(pc.concat([orders, pc.read({**columns, "value": [1]})]))


@pytest.mark.parametrize("ahead", [DAY // 3, 3650 * DAY], ids=["time zone", "mistyped year"])
def test_a_model_from_the_future_needs_force(start, server, trained, orders, ahead):
    file = trained_on(trained, orders, {**JUNE, "time": int(time.time()) + ahead})
    server.send(("bob", "TEA-01"))
    server.stop()
    with pytest.raises(StateError, match="in the future"):
        start(file, roll_out=True)
    assert start(file, roll_out=True, force=True).values("bob") is None


def test_a_model_may_be_as_far_ahead_as_the_servers_own_events(start, server, trained, orders):
    early, later = ({**JUNE, "time": int(time.time()) + DAY // 3 + step} for step in (0, 1))
    server.send(early, later)
    server.stop()
    assert start(trained_on(trained, orders, early), roll_out=True).values("ann") == {"TEA-01": 2}


def test_late_events_that_are_passed_over_are_counted(start, server, until_june, caplog):
    server.send(JUNE, JULY, *[{"user": "bob", "item": "TEA-01", "time": "2025-05-01"}] * 2)
    server.stop()
    assert start(until_june, roll_out=True).values("bob") is None
    assert "with an earlier time: 2." in caplog.text


def test_events_as_new_as_the_model_that_it_lacks_are_counted(start, server, until_june, caplog):
    server.send(JUNE, JULY, {**JUNE, "item": "DOG-01"}, {**JUNE, "user": "bob"})
    server.send({**JUNE, "user": 1426, "item": "COF-06"})  # bought before, too
    server.stop()
    assert start(until_june, roll_out=True).values("ann") == {"TEA-01": 1, "TEA-02": 1}
    assert "too early to replay: 3." in caplog.text


def test_events_left_out_of_training_are_counted_and_can_be_brought_back(
    start, server, trained, orders, caplog
):
    event = {**JUNE, "time": int(time.time()) - 60}
    server.send(event)
    server.stop()
    later = {"user": "bob", "item": "TEA-01", "time": time.time()}
    server = start(trained_on(trained, orders, later), roll_out=True)
    assert server.values("ann") is None
    assert "too early to replay: 1." in caplog.text
    server.stop()
    caplog.clear()
    assert start(trained_on(trained, orders, event), roll_out=True).values("ann") == {"TEA-01": 1}
    assert "replay:" not in caplog.text


@pytest.mark.parametrize(("given", "expected"), [(None, 4), (2.5, 2.5), (8, 8)])
def test_a_restart_keeps_the_weight_and_a_roll_out_resets_it(
    start, until_june, caplog, given, expected
):
    start(new_event_weight=2.5).stop()
    server = start()
    assert server.get("/v1/model")["new_event_weight"] == 2.5
    server.stop()
    server = start(until_june, roll_out=True, new_event_weight=given)
    assert server.get("/v1/model")["new_event_weight"] == expected
    assert ("was 2.5, and is now 4" in caplog.text) == (given is None)


def test_one_who_came_back_long_ago_keeps_every_event_since(start, until_june):
    server = start(retention=1e-6)
    server.call("DELETE", "/v1/user", user=1001)
    old = {"user": 1001, "item": "TEA-01", "time": "2025-05-01"}
    server.send(old, {**old, "item": "DOG-01", "weight": 0.5})
    server.snapshot()
    server.send({**old, "time": "2025-07-01", "value": 2})
    history = server.get("/v1/user", user=1001)
    server.crash()
    server = start(until_june, roll_out=True)
    assert server.values(1001) == {"TEA-01": 3, "DOG-01": 1}
    assert server.get("/v1/user", user=1001) == history


def test_a_model_without_times_needs_force(start, server, trained):
    untimed = trained(pc.read(EXAMPLES / "orders.csv", time=False))
    server.send(JUNE, JULY)
    server.stop()
    with pytest.raises(StateError, match="without times"):
        start(untimed, roll_out=True)
    assert start(untimed, roll_out=True, force=True).values("ann") == {"TEA-01": 1, "TEA-02": 1}


def test_clicks_do_not_pass_for_ratings(start, server, ratings_file):
    server.send(JULY)
    server.stop()
    with pytest.raises(StateError, match="learns from ratings"):
        start(ratings_file, roll_out=True)


def test_event_types_take_the_new_models_values(start, typed_file, trained):
    server = start(typed_file)
    server.send({**JULY, "event": "buy"}, {**JUNE, "event": " buy "})
    server.stop()
    values = {"view": 1, "cart": 2, "buy": 9}
    file = trained(pc.read(EXAMPLES / "events.csv", event="type", event_values=values))
    assert start(file, roll_out=True).values("ann") == {"TEA-01": 9, "TEA-02": 9}


@pytest.mark.sqlite
def test_force_rebuilds_a_lost_snapshot_from_the_log(start, server):
    server.send(JULY)
    server.call("DELETE", "/v1/user", user=1001)
    server.stop()
    (server.state / "snapshot.penchant").write_bytes(b"")
    server = start(roll_out=True, force=True)
    assert (server.values("ann"), server.values(1001)) == ({"TEA-02": 1}, None)
