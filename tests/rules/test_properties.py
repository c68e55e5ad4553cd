"""Every call gives what applying the rules to its whole ranking would."""

from functools import cache, partial
from unittest.mock import patch

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from penchant.model import allowed, arranging, listing
from penchant.model.frozen import state_of
from penchant.model.rules import Rules
from penchant.model.similar import Neighbours
from tests.rules import oracle
from tests.rules.shops import BRANDS, FORMS, ITEMS, KINDS, LATE, PRICES, TAGS, shop

EVERYTHING = 1000


def comparisons(name, values, *orderings):
    one = st.sampled_from(values)
    several = st.lists(one, max_size=6)
    signs = dict.fromkeys(("$eq", "$ne", *orderings), one) | {"$in": several, "$nin": several}
    pairs = st.one_of(st.tuples(st.just(sign), value) for sign, value in signs.items())
    return st.tuples(
        st.just(name), one | several | st.lists(pairs, min_size=1, max_size=2).map(dict)
    )


COMPARISONS = st.one_of(
    comparisons("price", [*PRICES, 10, -1], *oracle.ORDERINGS),
    comparisons("in_stock", [True, False]),
    comparisons("brand", [*BRANDS, "absent"]),
    comparisons("tags", [*TAGS, "absent"]),
    comparisons("title", [f"thing {number}" for number in (0, 1, 5, 30, 139)]),
    comparisons("size", ["small", "large", "huge"]),
)


def conditions(depth):
    parts = COMPARISONS
    if depth:
        inner = st.lists(conditions(depth - 1), max_size=2)
        parts |= st.tuples(st.sampled_from(["$or", "$and"]), inner)
    return st.lists(parts, max_size=2).map(dict)


IDS = st.sampled_from([*ITEMS, *LATE, "unknown"])
FACTORS = st.sampled_from([0.01, 0.1, 0.5, 1, 1.5, 2, 3, 30, 100])
RULES = st.fixed_dictionaries(
    {},
    optional={
        "where": conditions(2),
        "min_users": st.integers(0, 8),
        "boost": st.lists(st.tuples(conditions(0), FACTORS), max_size=3),
        "max_per": st.dictionaries(st.sampled_from(list(KINDS)), st.integers(1, 3), max_size=3),
        "pin": st.lists(IDS, max_size=5),
        "exclude": st.lists(IDS, max_size=8),
        "candidates": st.sampled_from([ITEMS[::2], ITEMS[5:], ITEMS[:30]]) | st.lists(IDS),
    },
)
LENGTHS = st.sampled_from([1, 2, 3, 10, 40, EVERYTHING])
HARD = [  # each sends a list far down its ranking, or has limits that ranking tests
    {"where": {"price": {"$gt": 4.99, "$lt": 150}, "in_stock": True}, "max_per": {"size": 1}},
    {"where": {"tags": {"$nin": ["red", "big"]}, "brand": ["own", "acme"], "price": {"$gt": 0}}},
    {"where": {"$and": [{"price": {"$gte": 5}}, {"price": {"$lte": 20}}]}, "min_users": 3},
    {"where": {"price": {"$lt": 20}, "title": "thing 5"}, "boost": [({"price": {"$gt": 0}}, 3)]},
    {"max_per": {"size": 1}},
    {"max_per": {"size": 1}, "boost": [({"brand": "own"}, 2)], "pin": ["i008", "i002", "i008"]},
    {"max_per": {"size": 1, "tags": 2}, "where": {"in_stock": {"$ne": False}}},
    {"boost": [({"size": {"$ne": "huge"}}, 0.01), ({"size": "huge"}, 100), ({}, 0.5)]},
    {"boost": [({"size": "small"}, 0.01), ({"size": "large"}, 0.02), ({"tags": "red"}, 0.1)]},
]


def with_rules(count):
    def decorate(test):
        for rules in HARD:
            test = example(rules=rules, n=3, sparse=256)(test)
        drawn = given(rules=RULES, n=LENGTHS, sparse=st.sampled_from([2, 256]))
        return settings(max_examples=count, deadline=None, derandomize=True)(drawn(test))

    return decorate


def calls_of(model):
    return {
        "user": partial(model.recommend, 1),
        "with seen": partial(model.recommend, 2, exclude_seen=False),
        "only seen": partial(model.recommend, 3, only_seen=True),
        "recent": partial(model.recommend, 4, recent=["i002", "i100"]),
        "fallback": partial(model.recommend, "stranger"),
        "visitor": partial(model.recommend_from_history, ["i001", "i008"], values=[4, 5]),
        "similar": partial(model.similar_items, "i000"),
        "trending": model.trending,
    }


def pairs(found):
    return list(zip(found.items, found.scores, strict=True))


def lists_in(columns, owner):
    lists = {}
    for each, rank, item, score in zip(
        *map(columns.get, (owner, "rank", "item", "score")), strict=True
    ):
        lists.setdefault(each, []).append((item, score))
        assert rank == len(lists[each])
    return lists


@cache
def whole_rankings(name, form):
    return {key: call(EVERYTHING) for key, call in calls_of(shop(name, form).model).items()}


@pytest.mark.parametrize(("name", "form"), FORMS)
@with_rules(25)
def test_single_lists(name, form, rules, n, sparse):
    model, catalogue, users = shop(name, form)
    for key, call in calls_of(model).items():
        whole = whole_rankings(name, form)[key]
        with patch.object(allowed, "_SPARSE", sparse):
            found = call(n, **rules)
        assert pairs(found) == oracle.listed(pairs(whole), n, catalogue, users, rules), key
        assert found.source == whole.source


@pytest.mark.parametrize(("name", "form"), FORMS)
@pytest.mark.parametrize("options", [{}, {"only_seen": True}], ids=["new", "own"])
@with_rules(6)
def test_many_users_at_once(name, form, options, rules, n, sparse):
    model, catalogue, users = shop(name, form)
    asked = [5, 999, 6, 7, 50, 8]
    wholes = lists_in(model.recommend_many(asked, EVERYTHING, **options), "user")
    with patch.object(listing, "_MANY_USERS", sparse), patch.object(arranging, "_ENTRIES", 100):
        found = lists_in(model.recommend_many(asked, n, **options, **rules), "user")
    for user in asked:
        expected = oracle.listed(wholes.get(user, []), n, catalogue, users, rules)
        assert found.get(user, []) == expected


@pytest.mark.parametrize("name", ["eals", "blend", "sgd"])
@with_rules(4)
def test_every_items_neighbours_are_those_of_each(name, rules, n, sparse):
    model, n = shop(name, "frozen").model, min(n, 40)
    (columns,) = Neighbours(state_of(model), n, Rules(**rules)).column_chunks(1)
    found = lists_in(columns, "similar_to")
    for item in ITEMS[::7]:
        assert found.get(item, []) == pairs(model.similar_items(item, n, **rules))
