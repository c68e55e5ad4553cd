"""Counting lists, and the events that come of them."""

import pytest

from penchant.server import outcomes
from penchant.server.clock import now
from penchant.server.errors import StorageError
from penchant.server.limits import MAX_PLACEMENTS
from tests.server.harness import bytes_in

HOUR = 3600 * 10**6


def counted(server, **query):
    rows = server.get("/v1/outcomes", **query)["outcomes"]
    return {(row.pop("placement"), row.pop("model_id")): row for row in rows}


def placed(server, placement="home", user="1001"):
    return server.get("/v1/recommend", user=user, placement=placement)


def click(list_id, **more):
    return {"user": "1001", "item": "TEA-01", "list_id": list_id, **more}


@pytest.fixture
def wait(monkeypatch):
    """Moves the counters' clock to some hours from now, and lets a server see it."""

    def wait(server, hours):
        monkeypatch.setattr(outcomes, "now", lambda: now() + hours * HOUR)
        server.service.outcomes.save()

    return wait


def test_every_list_route_counts_by_placement(start, typed_file):
    server = start(typed_file)
    model, user = server.get("/v1/model")["model_id"], "1042"
    lists = [
        placed(server, user=user),
        placed(server, user="a stranger"),
        server.get("/v1/recommend", user=user, placement="home", recent="TEA-01"),
        server.call("POST", "/v1/recommend", {"user": user, "placement": "home"}),
        server.get("/v1/similar", item="COF-03", placement="product"),
        server.call("POST", "/v1/similar", {"item": "COF-03", "placement": "product"}),
        server.get("/v1/trending", placement="hot"),
        server.call("POST", "/v1/trending", {"placement": "hot"}),
    ]
    assert {each["model_id"] for each in lists} == {model}
    assert len({each["list_id"] for each in lists}) == len(lists)
    unplaced = server.get("/v1/recommend", user=user)
    assert unplaced == {name: lists[0][name] for name in ("items", "source")}

    home, product = lists[0]["list_id"], lists[4]["list_id"]
    server.send(click(home, event="view"), click(home, event="view"), click(home, event="buy"))
    server.send(click(product), click(None, event="buy"))
    assert counted(server) == {
        ("home", model): {"lists": 4, "fallback_share": 0.25, "events": {"buy": 1, "view": 2}},
        ("hot", model): {"lists": 2, "fallback_share": 0, "events": {}},
        ("product", model): {"lists": 2, "fallback_share": 0, "events": {"event": 1}},
    }
    labels = f'model_id="{model}",placement="home"'
    assert server.metric(f"penchant_lists_total{{{labels}}}") == 4
    assert server.metric(f"penchant_fallbacks_total{{{labels}}}") == 1
    assert server.metric(f'penchant_list_events_total{{{labels},type="view"}}') == 2


def test_an_event_sent_twice_counts_once(server):
    list_id = placed(server)["list_id"]
    server.send(click(list_id, id="a"), click(list_id, id="a"), click(list_id))
    server.send(click(list_id, id="a"), click(list_id, id=7))
    assert [row["events"] for row in counted(server).values()] == [{"event": 3}]


def test_a_stale_or_made_up_id_loses_only_the_credit(server, wait):
    real = placed(server)["list_id"]
    wrong = ["", "x", "~", 7, {"a": [1]}, "é~é", real[:-1], "cart" + real[4:], "x" * 9999]
    assert server.send(*(click(each, user="new") for each in wrong))["accepted"] == len(wrong)
    wait(server, 31 * 24)
    server.send(click(real, user="new"))
    assert server.values("new") == {"TEA-01": len(wrong) + 1}
    assert [row["events"] for row in counted(server).values()] == [{}]


def test_counts_and_ids_outlast_a_restart_and_name_no_user(start):
    server = start()
    first = placed(server, user="a-rare-name")
    server.stop()
    assert b"a-rare-name" not in bytes_in(server.state)
    server = start()
    placed(server)
    server.send(click(first["list_id"]))
    assert counted(server) == {
        ("home", first["model_id"]): {"lists": 2, "fallback_share": 0.5, "events": {"event": 1}}
    }


def test_an_event_counts_for_the_model_that_made_its_list(server, trained, orders):
    old = placed(server)
    server.deploy(trained(orders, factors=3))
    new = placed(server)
    server.send(click(old["list_id"]))
    events = {model: row["events"] for (_, model), row in counted(server).items()}
    assert events == {old["model_id"]: {"event": 1}, new["model_id"]: {}}


def test_since_goes_by_the_hour_and_old_counts_are_dropped(server, wait):
    placed(server, "early")
    wait(server, 3)
    placed(server, "late")
    assert [key[0] for key in counted(server, since=(now() + 2 * HOUR) // 10**6)] == ["late"]
    assert [key[0] for key in counted(server, since="2020-01-01")] == ["early", "late"]
    wait(server, 400 * 24 + 2)
    placed(server, "next-year")
    assert [key[0] for key in counted(server)] == ["late", "next-year"]
    assert server.http.get("/v1/outcomes?since=soon").status_code == 422


def test_lists_need_no_store_and_a_save_that_seemed_to_fail_counts_once(server, monkeypatch):
    store, save = server.service.store, server.service.store.save_counts

    def lose_the_answer(*arguments):
        save(*arguments)
        raise StorageError("The answer was lost.")

    with monkeypatch.context() as patch:
        patch.setattr(store, "save_counts", lose_the_answer)
        placed(server)
        assert server.http.get("/v1/outcomes").is_server_error
        placed(server)
    assert [row["lists"] for row in counted(server).values()] == [2]


def test_placements_past_the_limit_are_counted_together_until_there_is_room(start, wait):
    server = start()
    for number in range(MAX_PLACEMENTS):
        placed(server, f"page-{number}")
    server.stop()
    server = start()
    server.send(click(placed(server, "one-more")["list_id"]))
    assert placed(server, "page-0")["items"] == placed(server, "and-another")["items"]
    rows = {placement: row for (placement, _), row in counted(server).items()}
    assert len(rows) == MAX_PLACEMENTS + 1
    assert (rows["(other)"]["lists"], rows["(other)"]["events"]) == (2, {"event": 1})
    wait(server, 8 * 24)
    assert placed(server, "one-more")["list_id"].startswith("one-more")


@pytest.mark.parametrize("name", ["", "home page", "a~b", "x" * 65, "(other)", "home\n"])
def test_an_unusable_placement_is_refused(untouched, name):
    response = untouched.http.get("/v1/trending", params={"placement": name})
    assert response.status_code == 422
    assert "placement: Use 1 to 64 letters" in response.json()["error"]


@pytest.mark.postgres
def test_replicas_add_up_and_credit_each_others_lists(start, tmp_path):
    one = start()
    other = start(None, tmp_path / "other", database_url=one.database)
    other.send(click(placed(one)["list_id"]))
    placed(other)
    one.service.outcomes.save()
    expected = [{"lists": 2, "fallback_share": 0, "events": {"event": 1}}]
    assert list(counted(other).values()) == list(counted(one).values()) == expected
