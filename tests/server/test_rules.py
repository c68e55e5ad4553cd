import pytest

import penchant as pc
from tests.server.harness import EXAMPLES, Inside, as_json

RULES = {
    "where": {"in_stock": True, "price": {"$lt": 30}},
    "min_users": 5,
    "boost": [[{"brand": "own"}, 3]],
    "max_per": {"category": 2},
    "pin": ["COF-01"],
    "exclude": ["TEA-02"],
}


@pytest.fixture(scope="module")
def store_file(trained, orders):
    return trained(orders.with_items(EXAMPLES / "products.csv"))


@pytest.fixture(scope="module")
def store(store_file, tmp_path_factory):
    server = Inside(store_file, tmp_path_factory.mktemp("state"))
    yield server
    server.stop()


@pytest.mark.parametrize("rules", [RULES, *({name: rule} for name, rule in RULES.items())])
def test_every_list_takes_the_rules(store, store_file, rules):
    model = pc.load(store_file)
    for route, body, expected in (
        ("recommend", {"user": 1001}, model.recommend(1001, **rules)),
        ("recommend", {"history": ["TEA-01"]}, model.recommend_from_history(["TEA-01"], **rules)),
        ("similar", {"item": "TEA-03", "n": 4}, model.similar_items("TEA-03", 4, **rules)),
        ("trending", {"days": 30}, model.trending(days=30, **rules)),
    ):
        found = store.call("POST", f"/v1/{route}", body | rules)
        assert {name: found[name] for name in ("items", "source")} == as_json(expected)


def test_pages_fit_together(store):
    def page(**paging):
        return store.call("POST", "/v1/recommend", {"user": 1001, **RULES, **paging})["items"]

    assert page(n=4) + page(n=4, offset=4) == page(n=8)


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ('"where": {"prise": 1}', "Did you mean 'price'?"),
        ('"where": {"price": {"$lt": NaN}}', "with a number"),
        ('"where": {"\\ud800": 1}', ""),
        ('"where": ' + '{"$or": [' * 100 + "]}" * 100, "more than 8 deep"),
        ('"where": {"brand": ' + "[" * 500 + "]" * 500 + "}", "with text"),
        ('"where": "price<20"', "where"),
        ('"boost": [{"brand": "own"}, 3]', "a list of pairs"),
        ('"max_per": {"brand": true}', "a whole number"),
        ('"min_users": -1', "min_users must be"),
        ('"pin": "TEA-01"', "pin"),
    ],
    ids=range(10),
)
def test_a_bad_rule_is_refused(store, rule, cause):
    for route, asked in (("recommend", '"user": 1'), ("similar", '"item": "TEA-01"')):
        headers = {"Content-Type": "application/json"}
        answer = store.http.post(f"/v1/{route}", content=f"{{{asked}, {rule}}}", headers=headers)
        assert answer.status_code == 422
        assert cause in answer.json()["error"]


def test_a_change_of_stock_shows_in_the_next_list_and_after_a_restart(start, store_file):
    def first(server):
        return server.call("POST", "/v1/recommend", {"user": 1001, **RULES})["items"][0]["item"]

    server = start(store_file)
    assert first(server) == "COF-01"
    server.call("PUT", "/v1/items", {"items": [{"item": "COF-01", "in_stock": False}]})
    assert first(server) != "COF-01"
    server.stop()
    assert first(start(store_file)) != "COF-01"


def test_audience(store, store_file):
    for exclude_seen in (True, False):
        expected = pc.load(store_file).audience("TEA-07", 20, exclude_seen=exclude_seen)
        rows = zip(expected.ids, expected.scores, strict=True)
        assert store.get("/v1/audience", item="TEA-07", n=20, exclude_seen=exclude_seen) == {
            "users": [{"user": str(user), "score": score} for user, score in rows],
            "source": "model",
        }
    assert store.http.get("/v1/audience", params={"item": "absent"}).status_code == 404
