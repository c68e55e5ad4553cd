"""Each route answers as the Python call of the same meaning does."""

import asyncio
from datetime import UTC, datetime

import numpy as np
import pytest

import penchant as pc
from penchant.server.http.batching import ListBatcher
from penchant.server.store.entries import EVENT, Entry
from tests.server.harness import AWKWARD_IDS, EXAMPLES, as_json, assert_same_model


@pytest.fixture(scope="module")
def model(shop_file):
    return pc.load(shop_file)


@pytest.mark.parametrize("user", [1001, "1001.0", "stranger"])
@pytest.mark.parametrize("n", [3, 1000])
def test_recommend(untouched, model, user, n):
    assert untouched.get("/v1/recommend", user=user, n=n) == as_json(model.recommend(user, n))


def test_lists_ranked_together_are_those_ranked_alone(untouched, model):
    asked = [(user, 10 if user % 9 else 3) for user in range(990, 1100)]  # the first are unknown

    async def all_at_once():
        batcher = ListBatcher(untouched.service)
        batcher.recommend(1001, 5).cancel()
        return await asyncio.gather(*(batcher.recommend(*each) for each in asked))

    assert asyncio.run(all_at_once()) == [model.recommend(*each) for each in asked]


def test_pages_join_up(untouched):
    pages = [untouched.listed(1001, n=60, offset=offset) for offset in (0, 60, 120, 180)]
    assert [item for page in pages for item in page] == untouched.listed(1001, n=1000)
    assert [len(pages[0]), len(pages[-1])] == [60, 0]


@pytest.mark.parametrize(
    "filters",
    [
        {"exclude_seen": False},
        {"exclude": ["TEA-04", "nothing"], "time": "2025-01-01"},
        {"candidates": ["TEA-01", "TEA-02", "DOG-01"], "exclude": ["TEA-02"]},
        {"candidates": []},
    ],
)
def test_filters(untouched, model, filters):
    found = untouched.call("POST", "/v1/recommend", {"user": 1001, **filters})
    assert found == as_json(model.recommend(1001, **filters))
    visit = {"history": ["DOG-01", "DOG-02"], "values": [1, 3], **filters}
    expected = model.recommend_from_history(["DOG-01", "DOG-02"], values=[1, 3], **filters)
    assert untouched.call("POST", "/v1/recommend", visit) == as_json(expected)


def test_similar(untouched, model):
    expected = as_json(model.similar_items("TEA-01", 4))
    assert untouched.get("/v1/similar", item="TEA-01", n=4) == expected


def test_explain(untouched, model):
    found = untouched.get("/v1/explain", user=1001, item="TEA-04")
    expected = model.explain(1001, "TEA-04")
    assert [row["item"] for row in found["items"]] == [item for item, _ in expected.items]
    assert found["score"] == expected.score
    amounts = [row["amount"] for row in found["items"]] + list(found["terms"].values())
    assert sum(amounts) == pytest.approx(expected.score)
    assert all(row["label"] for row in found["items"])


def test_predict(untouched, model):
    pairs = {"users": [1001, "1002", "stranger"], "items": ["TEA-01", "nothing", "DOG-01"]}
    expected = model.predict(pairs["users"], pairs["items"]).tolist()
    assert untouched.call("POST", "/v1/predict", pairs) == {"scores": expected}
    assert untouched.call("POST", "/v1/predict", {"users": [], "items": []}) == {"scores": []}


def test_history(untouched, model):
    rows, expected = untouched.get("/v1/user", user=1001)["items"], model.history(1001)
    for name in ("item", "value", "label"):
        assert [row[name] for row in rows] == expected[name].tolist()
    assert [np.datetime64(row["time"].removesuffix("Z")) for row in rows] == list(expected["time"])


def test_model_facts(untouched):
    facts = untouched.get("/v1/model")
    assert (facts["users"], facts["items"], facts["events_applied"]) == (600, 160, 0)
    assert (facts["recipe"]["kind"], facts["recipe"]["factors"]) == ("EALS", 8)
    assert untouched.get("/healthz") == {"status": "ready"}


def test_the_schema_has_the_public_routes_and_their_true_answers(untouched):
    schema = untouched.get("/openapi.json")
    assert {path: sorted(methods) for path, methods in schema["paths"].items()} == {
        **{path: ["get", "post"] for path in ("/v1/recommend", "/v1/trending", "/v1/similar")},
        **{path: ["get"] for path in ("/v1/audience", "/v1/explain", "/v1/item")},
        "/v1/model": ["get", "put"],
        "/v1/model/rollback": ["post"],
        **{path: ["post"] for path in ("/v1/predict", "/v1/refit")},
        "/v1/events": ["get", "post"],
        "/v1/outcomes": ["get"],
        **{path: ["delete", "get", "put"] for path in ("/v1/hidden", "/v1/user")},
        **{path: ["put"] for path in ("/v1/labels", "/v1/items")},
        "/healthz": ["get"],
        "/metrics": ["get"],
    }
    given = {"user": "1001", "item": "TEA-04"}
    for route in untouched.app.routes:
        if getattr(route, "response_model", None) and "GET" in route.methods:
            parameters = schema["paths"][route.path]["get"].get("parameters", [])
            query = {each["name"]: given[each["name"]] for each in parameters if each["required"]}
            found = untouched.get(route.path, **query)
            answer = route.response_model.model_validate(found, strict=True)
            assert answer.model_dump(exclude_unset=True) == found


def test_events_are_learned_as_in_python(server, model):
    events = [
        {"user": 1001, "item": "DOG-01", "value": 2, "weight": 0.5, "time": "2025-06-01T10:00+02"},
        {"user": "new", "item": "DOG-01", "value": 1, "weight": 1, "time": 1750000000},
        {"user": "new", "item": "unheard of", "value": -1.5, "weight": 3, "time": "2025-07-01"},
    ]
    before = server.listed(1001)
    assert server.send(*events) == {"accepted": 3, "duplicates": 0}
    live = pc.OnlineModel(model)
    for each in events:
        columns = {f"{name}s": [value] for name, value in each.items()}
        live.update(**columns)
    assert_same_model(server.service.model, live)
    assert server.listed(1001) == live.recommend(1001).items != before
    assert server.get("/v1/model")["events_applied"] == 3


def test_an_event_without_a_time_takes_the_clock(server):
    before = datetime.now(UTC)
    server.send(("new", "TEA-01"))
    (row,) = server.get("/v1/user", user="new")["items"]
    assert before <= datetime.fromisoformat(row["time"]) <= datetime.now(UTC)


def test_a_repeated_id_is_applied_once(server):
    first, second = ({"user": "new", "item": "TEA-01", "id": name} for name in ("a", 7))
    assert server.send(first, first, ("new", "TEA-01")) == {"accepted": 2, "duplicates": 1}
    assert server.send(first, second, {**second, "id": "7"}) == {"accepted": 1, "duplicates": 2}
    assert server.values("new") == {"TEA-01": 3}
    assert server.send() == {"accepted": 0, "duplicates": 0}


def test_event_types(start, typed_file):
    server = start(typed_file)
    server.send(*({"user": "new", "item": "TEA-01", "event": kind} for kind in ("view", "buy")))
    assert server.values("new") == {"TEA-01": 6}
    assert server.get("/v1/model")["event_values"] == {"view": 1, "cart": 3, "buy": 5}


def test_a_rating_model_needs_values(start, ratings_file):
    server = start(ratings_file)
    server.send(*({"user": "new", "item": "TEA-01", "value": value} for value in (5, 0)))
    response = server.http.post("/v1/events", json={"events": [{"user": "new", "item": "TEA-02"}]})
    assert (response.status_code, server.values("new")) == (422, {"TEA-01": 0})
    assert "events[0]: This model learns from ratings" in response.json()["error"]


@pytest.mark.parametrize("rating", [45, -3])
def test_a_rating_off_the_scale_is_refused(start, ratings_file, rating):
    server = start(ratings_file)
    events = [{"user": "new", "item": "TEA-01", "value": value} for value in (4, rating)]
    response = server.http.post("/v1/events", json={"events": events})
    assert (response.status_code, server.values("new")) == (422, None)
    assert response.json()["error"].startswith(f"events[1]: The rating {rating} is far outside")


def test_a_stray_rating_in_an_older_log_replays_at_the_end_of_the_scale(start, ratings_file):
    server = start(ratings_file)
    stray = Entry(EVENT, "new", "TEA-01", 45.0, 1.0, 1750000000 * 10**6)
    server.service.writer.between_writes(lambda: server.service.store.append([[stray]]))
    server.crash()
    server = start(ratings_file)
    assert server.values("new") == {"TEA-01": 5}
    assert server.refit()["error"] is None


def test_awkward_ids_stay_distinct_through_a_restart(start):
    server = start()
    server.send(*({"user": each, "item": each, "id": each} for each in AWKWARD_IDS))
    server.call("PUT", "/v1/hidden", item=AWKWARD_IDS)
    server.crash()
    server = start()
    assert [server.values(each) for each in AWKWARD_IDS] == [{each: 1} for each in AWKWARD_IDS]
    assert sorted(server.get("/v1/hidden")["items"]) == sorted(AWKWARD_IDS)


def test_hiding(server):
    best = server.listed(1001)
    server.call("PUT", "/v1/hidden", item=[best[0], "not yet sold"])
    assert server.listed(1001, n=9) == best[1:]
    assert set(server.get("/v1/hidden")["items"]) == {best[0], "not yet sold"}
    server.call("DELETE", "/v1/hidden", item=best[0])
    assert server.listed(1001) == best


def test_hiding_by_a_body(server):
    items = [f"{number:064}" for number in range(10_000)]
    server.call("PUT", "/v1/hidden", {"items": items}, item="TEA-01")
    assert set(server.get("/v1/hidden")["items"]) == {*items, "TEA-01"}
    server.call("DELETE", "/v1/hidden", {"items": items})
    server.call("DELETE", "/v1/hidden", {"items": []})
    assert server.get("/v1/hidden")["items"] == ["TEA-01"]


def test_labels(server):
    first, second = server.listed(1001, n=2)
    server.call("PUT", "/v1/labels", {"labels": {first: "<b>Tea</b> ☕", second: None}})
    rows = server.get("/v1/recommend", user=1001, n=2)["items"]
    assert [row["label"] for row in rows] == ["<b>Tea</b> ☕", None]


@pytest.mark.slow
def test_attributes_serve_a_user_without_events(start, trained):
    data = pc.read(EXAMPLES / "ratings.csv").with_user_attributes(EXAMPLES / "customers.csv")
    server = start(trained(data, pc.ExplicitSGD, attributes=True))
    described = {"attributes": {"home": "city", "age_group": None, "member": True, "age": 30}}
    server.call("PUT", "/v1/user", described, user="new")
    found = server.get("/v1/recommend", user="new")
    assert found["source"] == "attributes"
    assert server.call("POST", "/v1/recommend", described) == found
    attributes = {"home": "city", "member": "true", "age": "30"}
    assert server.get("/v1/user", user="new") == {"items": [], "attributes": attributes}
    server.send({"user": "new", "item": "TEA-01", "value": 5})
    assert server.refit()["error"] is None
    assert server.get("/v1/user", user="new")["attributes"] == attributes


def test_metrics(server):
    server.send(*[{"user": "new", "item": "TEA-01", "id": 1}] * 3)
    server.listed("new")
    server.http.request("BREW", '/made/up"path')
    names = ("events_total", "duplicate_events_total", "users", "unsaved_changes")
    assert [server.metric(f"penchant_{name}") for name in names] == [1, 2, 601, 1]
    series = 'penchant_request_seconds_count{{method="{}",route="{}",status="{}"}}'
    assert server.metric(series.format("GET", "/v1/recommend", 200)) == 1
    assert server.metric(series.format("other", "other", 404)) == 1
