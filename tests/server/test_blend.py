"""The cart, buy again and trending over HTTP, and a blend, which is asked at the server's time."""

from datetime import UTC, datetime

import numpy as np
import pytest

import penchant as pc
from tests.server.harness import Inside, as_json

CART = ["COF-01", "DOG-02"]
MINUTE = 60 * 10**6


@pytest.fixture(scope="module", params=["shop_file", "blend_file"])
def both(request, tmp_path_factory):
    """A server that no test changes, and its model."""
    file = request.getfixturevalue(request.param)
    server = Inside(file, tmp_path_factory.mktemp("state"))
    yield server, pc.load(file)
    server.stop()


@pytest.fixture
def clock(monkeypatch):
    """Stops the clock that reads use. `clock[0]` holds its microseconds."""
    time = [int(datetime.now(UTC).timestamp() * 1e6)]
    monkeypatch.setattr("penchant.server.clock.now", lambda: time[0])
    return time


@pytest.mark.parametrize("user", [1001, "stranger"])
@pytest.mark.parametrize(
    "options", [{}, {"recent": CART}, {"only_seen": True}, {"recent": CART[:1], "only_seen": True}]
)
def test_the_cart_and_buy_again(both, clock, user, options):
    server, model = both
    expected = as_json(model.recommend(user, time=np.datetime64(clock[0], "us"), **options))
    assert server.get("/v1/recommend", user=user, **options) == expected
    assert server.call("POST", "/v1/recommend", {"user": user, **options}) == expected
    assert server.listed(user, n=3, offset=2, **options) == [
        row["item"] for row in expected["items"][2:5]
    ]


@pytest.mark.parametrize(
    "options",
    [{}, {"n": 3, "days": 0.5}, {"days": 90, "exclude": CART}, {"candidates": [*CART, "TEA-01"]}],
)
def test_trending(both, options):
    server, model = both
    expected = as_json(model.trending(**options))
    assert expected["items"]
    assert server.get("/v1/trending", **options) == expected
    assert server.call("POST", "/v1/trending", options) == expected


def test_trending_follows_events_and_hidden_items(server):
    server.send(*[(user, "fad") for user in range(500)])
    assert server.get("/v1/trending", n=1)["items"] == [
        {"item": "fad", "score": 500, "label": None}
    ]
    server.call("PUT", "/v1/hidden", item="fad")
    assert server.get("/v1/trending", n=1)["items"][0]["item"] != "fad"


@pytest.mark.parametrize(
    "options",
    [{}, {"recent": CART}, {"exclude_seen": False}, {"time": "2024-12-01"}, {"time": 1733011200}],
)
def test_a_list_a_prediction_and_an_explanation_have_one_score(both, clock, options):
    server, model = both
    (best,) = server.call("POST", "/v1/recommend", {"user": 1001, "n": 1, **options})["items"]
    pair = {"users": [1001], "items": [best["item"]]}
    assert server.call("POST", "/v1/predict", pair | options) == {"scores": [best["score"]]}
    found = server.get("/v1/explain", user=1001, item=best["item"], **options)
    assert found["score"] == best["score"] == pytest.approx(sum(found["groups"].values()))
    options = {"time": np.datetime64(clock[0], "us"), **options}
    assert found["groups"] == model.explain(1001, best["item"], **options).groups


def test_a_blend_tells_by_the_servers_clock_whether_a_visit_goes_on(start, blend_file, clock):
    server, lists = start(blend_file), []
    server.send((1001, "COF-01"))
    for minutes in (5, 120):
        clock[0] += minutes * MINUTE
        expected = as_json(server.service.model.recommend(1001, time=np.datetime64(clock[0], "us")))
        item, score, _ = expected["items"][0].values()
        assert server.get("/v1/recommend", user=1001) == expected
        assert server.get("/v1/recommend", user=1001, n=1000)["items"][:10] == expected["items"]
        assert server.call("POST", "/v1/recommend", {"user": 1001}) == expected
        assert server.get("/v1/explain", user=1001, item=item)["score"] == score
        pair = {"users": [1001], "items": [item]}
        assert server.call("POST", "/v1/predict", pair) == {"scores": [score]}
        shown = server.get("/console/reasons", user=1001, item=item)[0]
        assert score == pytest.approx(sum(shown["groups"].values()))
        lists.append(expected)
    assert lists[0] != lists[1] == as_json(server.service.model.recommend(1001))
    assert server.get("/v1/recommend", user="stranger")["source"] == "trending"


def test_other_recipes_are_not_given_the_clock(start, trained, monkeypatch):
    ratings = pc.read("examples/ratings.csv")
    file = trained(ratings, pc.ExplicitSGD, temporal=True)
    server, model = start(file), pc.load(file)
    user, then = model.user_ids[0].item(), ratings.columns()["time"].min()
    monkeypatch.setattr("penchant.server.clock.now", lambda: int(then.astype("M8[us]").astype(int)))
    assert model.recommend(user) != model.recommend(user, time=then)
    assert server.get("/v1/recommend", user=user) == as_json(model.recommend(user))


def test_a_batch_without_times_keeps_its_order_in_a_blend(start, blend_file):
    server, items = start(blend_file), ["TEA-03", "COF-01", "DOG-02", "COF-02"]
    server.send(*[("ann", item) for item in items])
    times = {r["item"]: r["time"] for r in server.get("/v1/user", user="ann")["items"]}
    found = [datetime.fromisoformat(times[item]) for item in items]
    assert found == sorted(set(found))


def test_a_blend_goes_through_a_roll_out_a_refit_and_a_crash(start, server, blend_file, clock):
    def answers():
        return [server.get("/v1/recommend", user=user) for user in ("ann", "bob", 1001, 1002)]

    server.send(("ann", "TEA-01"), ("bob", "DOG-01"))
    server.stop()
    server = start(blend_file, roll_out=True)
    assert server.values("ann") == {"TEA-01": 1}
    assert server.refit()["error"] is None
    server.send(("ann", "new"), ("ann", "TEA-02"), (1001, "new"))
    server.call("DELETE", "/v1/user", user=1002)
    server.send(("bob", "new"))
    before = answers()
    server.crash()
    server = start(blend_file)
    assert answers() == before
