"""`seen_events` and `like_above` hold for online events, which the log keeps as they were sent."""

import pytest

import penchant as pc
from penchant.server.errors import StateError
from tests.server.harness import EXAMPLES

KINDS = [pc.EALS, pc.Blend]


def typed(seen_events):
    values = {"view": 1, "cart": 3, "buy": 5}
    file = EXAMPLES / "events.csv"
    return pc.read(file, event="type", event_values=values, seen_events=seen_events)


def liked(above):
    return pc.read(EXAMPLES / "ratings.csv", like_above=above)


def lives(start, server, file):
    """The server as it is, after a crash, after a refit, and after a clean restart."""
    yield server
    server.crash()
    yield (server := start(file))
    assert server.refit()["error"] is None
    yield server
    server.stop()
    yield (server := start(file))
    server.stop()


@pytest.mark.parametrize("kind", KINDS)
def test_only_the_seen_events_take_an_item_out_of_lists(start, trained, kind):
    def left_out(server):
        return set(sent) - set(server.listed("ann", n=1000))

    server = start(file := trained(typed(["buy"]), kind))
    sent = {"TEA-01": "view", "TEA-02": "cart", "TEA-03": "buy", "TEA-04": None}
    server.send(*({"user": "ann", "item": item, "event": kind} for item, kind in sent.items()))
    for each in lives(start, server, file):
        assert left_out(each) == {"TEA-03", "TEA-04"}
    server = start(trained(typed(["cart", "buy"]), kind), roll_out=True)
    assert left_out(server) == {"TEA-02", "TEA-03", "TEA-04"}


@pytest.mark.parametrize("kind", KINDS)
def test_ratings_become_likes_by_the_rule_of_the_live_model(start, trained, kind):
    server = start(file := trained(liked(3.5), kind))
    sent = [("TEA-01", 5), ("TEA-02", 3), ("TEA-03", 5), ("TEA-03", 1)]
    server.send(*({"user": "ann", "item": item, "value": value} for item, value in sent))
    unrated = server.http.post("/v1/events", json={"events": [{"user": "ann", "item": "TEA-04"}]})
    assert unrated.status_code == 422
    for each in lives(start, server, file):
        assert each.values("ann") == {"TEA-01": 1, "TEA-02": -1, "TEA-03": -1}
    server = start(trained(liked(2.5), kind), roll_out=True)
    assert server.values("ann") == {"TEA-01": 1, "TEA-02": 1, "TEA-03": -1}


def test_logged_ratings_suit_a_rating_model_and_clicks_do_not_become_dislikes(
    start, trained, ratings_file, shop_file, tmp_path
):
    likes = trained(liked(3.5))
    server = start(likes)
    server.send({"user": "ann", "item": "TEA-01", "value": 2})
    server.stop()
    with pytest.raises(StateError, match="learns from ratings"):
        start(shop_file, roll_out=True)
    assert start(ratings_file, roll_out=True).values("ann") == {"TEA-01": 2}

    server = start(shop_file, tmp_path / "clicks")
    server.send(("ann", "TEA-01"))
    server.stop()
    with pytest.raises(StateError, match="learns from ratings"):
        start(likes, server.state, roll_out=True)


def test_one_who_came_back_long_ago_keeps_their_likes_under_a_new_rule(start, trained):
    server = start(trained(liked(2)), retention=1e-6)
    server.call("DELETE", "/v1/user", user="ann")
    old = {"user": "ann", "time": "2020-01-01"}
    server.send({**old, "item": "TEA-01", "value": 5}, {**old, "item": "TEA-02", "value": 1})
    server.stop()
    assert start(trained(liked(4)), roll_out=True).values("ann") == {"TEA-01": 1, "TEA-02": -1}
