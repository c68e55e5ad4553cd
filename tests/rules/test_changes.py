"""A repeated rule follows every change to the model."""

import gc
import weakref

import pytest

import penchant as pc
from penchant.model import matching
from penchant.model.registry import PRESETS
from tests.rules.shops import shop


@pytest.mark.parametrize("name", ["eals", "blend"])
def test_a_repeated_rule_follows_the_catalogue_and_the_events(name):
    live = pc.OnlineModel(shop(name, "frozen").model)

    def listed(**where):
        return live.recommend(1, 500, where=where).items

    best = listed(in_stock=True)[0]
    live.set_items([{"item": best, "in_stock": False}])
    assert best not in listed(in_stock=True)

    assert listed(brand="fresh") == listed(tags="fresh") == []
    assert "sold" not in listed(brand={"$ne": "own"})
    live.set_items([{"item": "new", "brand": "fresh", "tags": ["red", "fresh"]}])
    live.update([2], ["sold"])
    assert listed(brand="fresh") == listed(tags="fresh") == ["new"]
    assert "sold" in listed(brand={"$ne": "own"})

    before = live.recommend(1, where={"brand": "fresh"}).scores
    live.update([2, 3], ["new", "new"])
    after = live.recommend(1, where={"brand": "fresh"}).scores
    assert after == live.predict([1], ["new"]).tolist() != before
    live.refit()
    assert listed(brand="fresh") == ["new"]


@pytest.mark.parametrize("name", ["eals", "blend"])
def test_what_the_ranking_checks_follows_the_catalogue(name):
    live = pc.OnlineModel(shop(name, "frozen").model)
    where = {"price": {"$gt": 0, "$lt": 20}, "brand": {"$nin": ["b", "c"]}}
    first, second, third = live.recommend(1, 3, where=where).items
    live.set_items([{"item": first, "price": 20}, {"item": second, "price": None}])
    assert live.recommend(1, 1, where=where).items == [third]
    live.set_items([{"item": "new", "price": 1, "brand": "own"}, {"item": third, "brand": "b"}])
    assert third not in live.recommend(1, where=where).items
    live.set_items([{"item": third, "brand": "unheard of"}])
    assert third in live.recommend(1, where=where).items
    live.update([2], ["sold"])
    assert {"new", "sold"} & set(live.recommend(1, 500, where=where).items) == {"new"}


@pytest.mark.parametrize("name", PRESETS)
@pytest.mark.parametrize("user", [1, "stranger"])
def test_an_item_that_arrives_with_only_a_price_is_listed_as_after_a_save(name, user):
    live = pc.OnlineModel(shop(name, "frozen").model)
    live.set_items([{"item": "bare", "price": 1}])
    assert "bare" in live.recommend(user, 500).items
    assert live.recommend(user, 500) == live.snapshot().recommend(user, 500)


def test_old_answers_are_freed_as_soon_as_an_item_is_added():
    live = pc.OnlineModel(shop("eals", "frozen").model)
    live.recommend(1, where={"in_stock": True})
    old = weakref.ref(live._state.matcher._allowed)
    gc.disable()
    try:
        live.update([2], ["sold"])
        live.recommend(1, where={"in_stock": True})
        assert old() is None
    finally:
        gc.enable()


def test_an_attribute_that_no_item_has_yet_matches_nothing():
    live = pc.OnlineModel(shop("eals", "frozen").model)
    live.set_items([{"item": "i001", "uses": None}], kinds={"uses": "categories"})
    assert live.recommend(1, where={"uses": "tea"}).items == []
    assert live.recommend(1, max_per={"uses": 1}) == live.recommend(1)


def test_min_users_counts_dislikes_and_follows_returns_and_forgetting():
    events = {"user": [1, 2, 3, 1], "item": list("aaab"), "value": [1, -1, 1, 1]}
    live = pc.OnlineModel(pc.fit(pc.read(events), pc.EALS(factors=2)))

    def most_users():
        counts = [
            max(n for n in range(9) if "a" in model.recommend(9, min_users=n).items)
            for model in (live, live.snapshot())
        ]
        assert counts[0] == counts[1]
        return counts[0]

    assert most_users() == 3
    live.update([4, 4, 5], ["a", "a", "a"], weights=[1, 1, 0])
    assert most_users() == 4
    live.update([3], ["a"], values=[-1])
    live.forget(1)
    assert most_users() == 2


def test_only_so_many_answers_are_kept(monkeypatch):
    monkeypatch.setattr(matching, "_KEPT_BYTES", 120)
    live = pc.OnlineModel(shop("eals", "frozen").model)
    for price in range(20):
        live.recommend(1, where={"price": {"$lt": price}})
    assert live._state.matcher._allowed.cache_info().currsize == 120 * 8 // len(live.item_ids)
