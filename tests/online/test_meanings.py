"""`like_above` and `seen_events`, from reading to online learning."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import penchant as pc
from penchant.online.hosted import HostedModel
from penchant.server.store.entries import EVENT, Entry, apply

FIXTURES = Path(__file__).parent / "fixtures"
VALUES = {"view": 1, "cart": 3, "buy": 5}
ITEMS = list("abcd")
SMALL = pc.EALS(factors=2, epochs=2, regularization=0.01)
SEEN = {"event": "type", "event_values": VALUES, "seen_events": ["buy"]}


def table(rows, *names):
    return dict(zip(("user", "item", *names), map(list, zip(*rows, strict=True)), strict=True))


def typed(rows, **options):
    return pc.read(table(rows, "type", "weight"), **SEEN | options)


def rated(rows, like_above=3.5):
    return pc.read(table(rows, "rating", "time"), like_above=like_above)


BOUGHT = [(9, item, "buy", 1) for item in ITEMS]
LIKED = [(9, item, 5, 0) for item in ITEMS]
PAIR = st.integers(0, 2), st.sampled_from(ITEMS)
TYPED = st.lists(st.tuples(*PAIR, st.sampled_from(list(VALUES)), st.sampled_from([1, 1, 1, 0])))
RATED = st.lists(st.tuples(*PAIR, st.sampled_from([1, 3.5, 4, 5]), st.integers(0, 3)))


def unlisted(model):
    many = model.recommend_many([0, 1, 2])
    listed = set(zip(many["user"].tolist(), many["item"].tolist(), strict=True))
    assert listed == {(user, item) for user in range(3) for item in model.recommend(user).items}
    return {(user, item) for user in range(3) for item in ITEMS} - listed


def values_in(model):
    histories = {user: model.history(user) for user in model.user_ids.tolist() if user != 9}
    return {
        (user, item): value
        for user, each in histories.items()
        for item, value in zip(each["item"], each["value"], strict=True)
    }


def every_route(whole, live, tmp):
    yield whole
    yield live
    live.save(tmp / "model.penchant")
    yield pc.load(tmp / "model.penchant")
    again = HostedModel(pc.load(tmp / "model.penchant"))
    again.refit_with(threads=1, progress=False)
    yield again


@given(TYPED, TYPED)
def test_only_seen_events_take_an_item_out_and_all_teach(tmp_path_factory, early, late):
    live = pc.OnlineModel(pc.fit(typed(BOUGHT + early), SMALL))
    for user, item, kind, weight in late:
        live.update([user], [item], events=[kind], weights=[weight])
    seen = {(u, i) for u, i, kind, weight in early + late if kind == "buy" or weight == 0}
    whole = pc.fit(typed(BOUGHT + early + late), SMALL)
    plain = values_in(pc.fit(typed(BOUGHT + early + late, seen_events=None), SMALL))
    for model in every_route(whole, live, tmp_path_factory.getbasetemp()):
        assert (unlisted(model), values_in(model)) == (seen, plain)


@given(RATED, RATED)
def test_the_latest_rating_stands_as_a_like_or_a_dislike(tmp_path_factory, early, late):
    live = pc.OnlineModel(pc.fit(rated(LIKED + early), SMALL))
    for user, item, rating, time in late:
        live.update([user], [item], values=[rating], times=[time])
    in_order = sorted(early + late, key=lambda row: row[3])
    expected = {(user, item): 1 if rating > 3.5 else -1 for user, item, rating, _ in in_order}
    whole = pc.fit(rated(LIKED + early + late), SMALL)
    for model in every_route(whole, live, tmp_path_factory.getbasetemp()):
        assert values_in(model) == expected


@pytest.mark.parametrize("recipe", [SMALL, pc.ExplicitALS(factors=2), pc.ExplicitSGD(factors=2)])
def test_the_models_seen_events_hold_however_the_events_come(recipe):
    live = HostedModel(pc.fit(typed([*BOUGHT, (8, "a", "view", 1)]), recipe))
    reordered = {"buy": 5, "view": 1}
    live.update(
        typed([(0, "a", "view", 1), (0, "b", "buy", 1)], seen_events=None, event_values=reordered)
    )
    live.update([0], ["c"], values=[1])  # no type
    records = [{"user": 1, "item": "a", "event": "cart"}, {"user": 1, "item": "b", "value": 3}]
    live.learn(live.check_records(records))
    apply(
        live, [Entry(EVENT, 2, i, 1, 1, 0, kind) for i, kind in [("a", "view"), ("b", None)]], str
    )
    assert unlisted(live) == {(0, "b"), (0, "c"), (1, "b"), (2, "b")}
    live.forget(9)
    assert unlisted(live) == {(0, "b"), (0, "c"), (1, "b"), (2, "b")}


def test_ratings_become_likes_once_however_they_come():
    live = HostedModel(pc.fit(rated(LIKED), SMALL))
    for user, like_above in ((0, 3.5), (1, None)):
        live.update(rated([(user, "a", 5, 1), (user, "b", 2, 1)], like_above))
    sent = live.check_records([{"user": 2, "item": i, "value": v} for i, v in (("a", 5), ("b", 2))])
    assert sent.values.tolist() == [5, 2]  # as a server logs them
    live.learn(sent)
    assert values_in(live) == {(u, i): v for u in range(3) for i, v in (("a", 1), ("b", -1))}
    with pytest.raises(pc.DataError, match="needs a value"):
        live.update([0], ["c"])


def test_a_visitors_ratings_follow_the_rule():
    model = pc.fit(pc.read("examples/ratings.csv", like_above=3.5), pc.EALS(factors=4))
    first, second = model.item_ids[:2]
    rating = model.recommend_from_history([first, first, second], values=[1, 5, 2])
    assert rating == model.recommend_from_history([first, second], values=[4, 3.5])
    assert model.recommend_from_history([first], values=[2]).source == "popular"


def test_select_and_concat_keep_what_each_event_means():
    views = typed([(0, "a", "view", 1), (0, "b", "buy", 1), (0, "d", "buy", 1)])
    carts = typed([(1, "a", "cart", 1)], event_values={"cart": 3}, seen_events=None)
    counts = pc.read({"user": [2], "item": ["a"], "value": [1]})
    data = pc.concat([carts, views.select([True, True, False]), counts, typed(BOUGHT)])
    assert unlisted(pc.fit(data, SMALL)) == {(0, "b"), (2, "a")}
    twice = pc.concat([rated(LIKED), *[rated([(0, "a", 5, 0)])] * 2])
    assert values_in(pc.fit(twice, SMALL)) == {(0, "a"): 1}


def test_an_item_that_was_only_viewed_can_be_hit():
    model = pc.fit(typed([*BOUGHT, (0, "a", "view", 1), (0, "b", "buy", 1)]), SMALL)
    test = typed([(0, "a", "buy", 1), (0, "b", "buy", 1)])
    for found in (pc.evaluate(model, test), pc.replay(model, test)):
        assert (found["hit_rate"], found["repeats"]) == (1, 1)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: typed(BOUGHT, seen_events="buy"), "must be a list"),
        (lambda: typed(BOUGHT, seen_events=["bye"]), "'bye', which has no value"),
        (lambda: typed(BOUGHT, like_above=3), "column of ratings"),
        (lambda: pc.read(table(LIKED, "rating", "time"), seen_events=["buy"]), "event_values"),
        (lambda: pc.read({"user": [1], "item": [1]}, like_above=3), "needs ratings"),
        (lambda: rated(LIKED, np.nan), "must be a rating"),
        (lambda: rated(LIKED, "3"), "must be a rating"),
        (lambda: pc.fit(rated(LIKED), pc.ExplicitALS()), "like_above"),
        (lambda: pc.concat([rated(LIKED), rated(LIKED, None)]), "differ in like_above"),
        (lambda: pc.concat([typed(BOUGHT), typed(BOUGHT, seen_events=[])]), "differ in seen"),
        (lambda: pc.OnlineModel(pc.fit(rated(LIKED), SMALL)).update(rated(LIKED, 2)), "like_above"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(pc.PenchantError, match=message):
        mistake()


def test_only_a_model_that_needs_format_2_is_written_in_it(tmp_path):
    for data, version in (
        (typed(BOUGHT, seen_events=None), 1),
        (typed(BOUGHT), 2),
        (rated(LIKED), 2),
    ):
        pc.fit(data, SMALL).save(tmp_path / "model.penchant")
        with np.load(tmp_path / "model.penchant") as members:
            assert json.loads(members["penchant.json"])["version"] == version


def test_files_of_format_2_open_and_keep_their_rules():
    """Each was fitted with user 0 on item a: a view in one, and a rating of 2 in the other."""
    seen, liked = (
        pc.OnlineModel(pc.load(FIXTURES / f"version-2-{name}.penchant"))
        for name in ("seen-events", "like-above")
    )
    seen.update([1, 1], ["a", "b"], events=["cart", "buy"])
    assert (unlisted(seen), values_in(seen)[0, "a"]) == ({(1, "b")}, 1)
    liked.update([1, 1], ["a", "b"], values=[3.5, 4])
    assert values_in(liked) == {(0, "a"): -1, (1, "a"): -1, (1, "b"): 1}
