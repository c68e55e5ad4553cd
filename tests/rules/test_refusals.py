"""Rules that cannot be meant are refused, with the cause."""

from decimal import Decimal
from functools import reduce

import numpy as np
import pandas as pd
import pytest

import penchant as pc
from tests.rules.shops import ITEMS, shop


@pytest.fixture(scope="module")
def model():
    return shop("eals", "frozen").model


def nested(depth):
    return reduce(lambda inner, _: {"$or": [inner]}, range(depth), {"in_stock": True})


def holding_itself():
    where = {"$and": []}
    where["$and"].append(where)
    return where


REFUSED = [
    ({"where": "price<20"}, "takes attributes with their values"),
    ({"where": {"prise": 1}}, "no attribute 'prise'. Did you mean 'price'"),
    ({"where": {"$or": [{}, {"zzz": 1}]}}, "It has 'price', 'in_stock'"),
    ({"where": {"$not": {}}}, "in the place of an attribute"),
    ({"where": {3: 1}}, "in the place of an attribute"),
    ({"where": {"$or": {"brand": "own"}}}, "takes a list of conditions"),
    ({"where": {"price": {"lt": 20}}}, "Use one of"),
    ({"where": {"price": {}}}, "with a number"),
    ({"where": {"price": "20"}}, "with a number"),
    ({"where": {"price": True}}, "with a number"),
    ({"where": {"price": {"$lt": float("nan")}}}, "with a number"),
    ({"where": {"price": {"$lt": 10**5000}}}, "a huge number"),
    ({"where": {"price": {"$lt": [1, 2]}}}, "takes one value"),
    ({"where": {"in_stock": 1}}, "true or false"),
    ({"where": {"in_stock": "yes"}}, "true or false"),
    ({"where": {"brand": None}}, "with text"),
    ({"where": {"brand": [["own"]]}}, "with text"),
    ({"where": {"brand": {"$in": "own"}}}, "takes a list"),
    ({"where": {"brand": {"$gt": "a"}}}, "only numbers have an order"),
    ({"where": nested(9)}, "more than 8 deep"),
    ({"where": nested(5000)}, "more than 8 deep"),
    ({"where": holding_itself()}, "more than 8 deep"),
    ({"where": {"$or": [{"price": 1}] * 101}}, "100 comparisons"),
    ({"where": {"$or": [{}] * 10**6}}, "100 comparisons"),
    ({"where": {"price": range(10**12)}}, "10,000 values"),
    ({"where": {"price": range(6000)}, "boost": [({"price": range(6000)}, 2)]}, "10,000 values"),
    ({"min_users": -1}, "min_users must be"),
    ({"min_users": 2.5}, "min_users must be"),
    ({"boost": ({"brand": "own"}, 3)}, "a list of pairs"),
    ({"boost": {"brand": "own"}}, "a list of pairs"),
    ({"boost": [({"brand": "own"}, 0)]}, "from 0.01 to 100"),
    ({"boost": [({"brand": "own"}, float("nan"))]}, "from 0.01 to 100"),
    ({"boost": [({"zzz": "own"}, 2)]}, "no attribute"),
    ({"boost": [({}, 2)] * 21}, "at most 20"),
    ({"max_per": "brand"}, "takes attributes with their places"),
    ({"max_per": {"brand": 0}}, "1 or more"),
    ({"max_per": {"zzz": 1}}, "no attribute"),
    ({"max_per": dict.fromkeys("abcdefghi", 1)}, "at most 8"),
    ({"pin": "i001"}, "Put one id in brackets"),
    ({"pin": {"i001", "i002"}}, "no order"),
    ({"pin": range(1001)}, "at most 1,000"),
]


@pytest.mark.parametrize(("rules", "cause"), REFUSED, ids=range(len(REFUSED)))
def test_a_bad_rule_is_refused_by_every_call(model, rules, cause):
    model.recommend(1, where={"in_stock": True})  # a remembered answer must not let 1 pass for True
    for call in (
        lambda: model.recommend("stranger", **rules),
        lambda: model.recommend_many([], **rules),
        lambda: model.recommend_from_history([], **rules),
        lambda: model.similar_items(ITEMS[-1], **rules),
        lambda: model.trending(**rules),
    ):
        with pytest.raises((pc.SettingsError, pc.DataError), match=cause):
            call()


def test_the_largest_rules_are_taken(model):
    in_stock = model.recommend(1, where={"in_stock": True})
    assert model.recommend(1, where=nested(8)) == in_stock
    assert model.recommend(1, where={"$and": [{"in_stock": [True] * 100}] * 100}) == in_stock


@pytest.mark.parametrize(
    ("given", "plain"),
    [
        ({"brand": 7}, {"brand": "7"}),
        ({"brand": np.float64(7)}, {"brand": "7"}),
        ({"brand": "Zoe\u0308"}, {"brand": "Zoë"}),
        ({"brand": {"own", "b"}}, {"brand": ["own", "b"]}),
        ({"brand": pd.Series(["own", "b"], index=[5, 9])}, {"brand": ["own", "b"]}),
        ({"in_stock": np.True_}, {"in_stock": True}),
        ({"price": np.float32(19.99)}, {"price": 19.99}),
        ({"price": {"$lte": Decimal("19.99")}}, {"price": {"$lte": 19.99}}),
        ({"price": {"$lt": float("inf")}}, {"price": {"$gte": 0}}),
    ],
)
def test_a_value_may_come_in_any_usual_type(model, given, plain):
    found = model.recommend(1, 500, where=given)
    assert 0 < len(found) < 270
    assert found == model.recommend(1, 500, where=plain)


def test_what_needs_no_catalogue_works_without_one():
    model = pc.fit(pc.read({"user": [1, 1, 2, 3], "item": list("abac")}), pc.EALS(factors=2))
    assert model.recommend(9, min_users=2).items == ["a"]
    assert model.recommend(9, 2, pin=iter("c"), where={}).items == ["c", "a"]
    for rules in ({"where": {"price": 1}}, {"max_per": {"brand": 1}}):
        with pytest.raises(pc.SettingsError, match="has no catalogue"):
            model.recommend(1, **rules)


def test_a_vector_serves_no_rule(model):
    live = pc.OnlineModel(model)
    live.set_items([{"item": "i001", "look": [0.5, 1.5]}])
    for rules in ({"where": {"look": 0.5}}, {"max_per": {"look": 1}}):
        with pytest.raises(pc.SettingsError, match="is a vector"):
            live.recommend(1, **rules)
