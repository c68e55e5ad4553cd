"""Bad requests get a 4xx that names the cause. The shared server checks that none was stored."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from penchant.server import limits

JSON = {"Content-Type": "application/json"}
GOOD = {"user": "new", "item": "TEA-01"}


def refused(response, status, cause):
    assert response.status_code == status, response.text
    assert cause in response.json()["error"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"user": None}, "not an id"),
        ({"user": ""}, "empty"),
        ({"user": True}, "not an id"),
        ({"item": ["TEA-01"]}, "not an id"),
        ({"item": "x" * 1025}, "over 1024"),
        ({"item": -(10**1023)}, "over 1024"),
        ({"item": 2.0**53}, "too large"),
        ({"item": "\ud800"}, "Unicode"),
        ({"id": "x" * 1025}, "over 1024"),
        ({"value": 1e300}, "too large"),
        ({"value": 10**400}, "number"),
        ({"value": float("nan")}, "finite"),
        ({"value": "5"}, "number"),
        ({"value": True}, "number"),
        ({"weight": -1}, "negative"),
        ({"event": "sneeze"}, "event type"),
        ({"event": "\ud800"}, "Unicode"),
        ({"time": "soon"}, "not a time"),
        ({"time": 10**400}, "not a time"),
        ({"time": float("inf")}, "not a time"),
        ({"time": "03/04/2024"}, "day or the month"),
        ({"time": "2999-01-01"}, "future"),
        ({"rating": 5}, "not a known field"),
    ],
)
def test_one_bad_event_rejects_its_batch(untouched, change, cause):
    body = json.dumps({"events": [GOOD, GOOD, {**GOOD, **change}, GOOD]})
    response = untouched.http.post("/v1/events", content=body, headers=JSON)
    refused(response, 422, cause)
    assert response.json()["error"].startswith("events[2]")
    assert untouched.values("new") is None


@pytest.mark.parametrize(
    ("route", "status", "cause"),
    [
        ("GET /v1/recommend", 422, "user is missing"),
        ("GET /v1/recommend?user=", 422, "empty"),
        ("GET /v1/recommend?user=1&user=2", 422, "more than once"),
        ("GET /v1/recommend?user=Zo%EB", 422, "UTF-8"),
        ("GET /v1/recommend?user=1&exclude=2", 422, "exclude is not a known field"),
        ("GET /v1/recommend?user=1&n=0", 422, "n: "),
        ("GET /v1/recommend?user=1&n=1001", 422, "1000"),
        ("GET /v1/recommend?user=1&n=2.5", 422, "n: "),
        ("GET /v1/recommend?user=1&offset=-1", 422, "offset: "),
        ("GET /v1/recommend?user=1&offset=10001", 422, "10000"),
        ("GET /v1/recommend?user=1&recent=a&recent=", 422, "recent[1]"),
        ("GET /v1/recommend?user=1&only_seen=maybe", 422, "only_seen: "),
        ("GET /v1/trending?days=0", 422, "days: "),
        ("GET /v1/trending?days=nan", 422, "days: "),
        ("GET /v1/explain?user=1001&item=TEA-01&time=soon", 422, "not a time"),
        ("GET /v1/similar?item=nothing", 404, "'nothing'"),
        ("GET /v1/explain?user=nobody&item=TEA-01", 404, "'nobody'"),
        ("GET /v1/user?user=nobody", 404, "'nobody'"),
        ("DELETE /v1/user", 422, "user is missing"),
        ("DELETE /v1/hidden", 422, "item is missing"),
        ("PUT /v1/hidden?item=a&item=", 422, "item[1]"),
        ("PUT /v1/events", 405, "method"),
        ("GET /docs", 404, "no such route"),
    ],
)
def test_bad_queries(untouched, route, status, cause):
    refused(untouched.http.request(*route.split()), status, cause)


@pytest.mark.parametrize(
    ("route", "body", "status", "cause"),
    [
        ("POST /v1/events", {"events": [GOOD] * 1001}, 422, "at most 1000"),
        ("POST /v1/events", [GOOD], 422, "JSON object"),
        ("POST /v1/events", GOOD, 422, "not a known field"),
        ("POST /v1/recommend", {}, 422, "either user"),
        ("POST /v1/recommend", {"user": 1, "history": []}, 422, "either user"),
        ("POST /v1/recommend", {"history": "TEA-01"}, 422, "list"),
        ("POST /v1/recommend", {"history": ["TEA-01"], "values": [1, 2]}, 422, "values has 2"),
        ("POST /v1/recommend", {"user": 1, "exclude": [1] * 10_001}, 422, "at most 10000"),
        ("POST /v1/recommend", {"user": "nobody", "unknown": "error"}, 404, "'nobody'"),
        ("POST /v1/recommend", {"history": [1], "recent": [2]}, 422, "need a user"),
        ("POST /v1/recommend", {"history": [1], "only_seen": True}, 422, "need a user"),
        ("POST /v1/recommend", {"user": 1001, "recent": ["x"], "unknown": "error"}, 404, "'x'"),
        ("POST /v1/trending", {"days": "7"}, 422, "days: "),
        ("POST /v1/predict", {"users": [], "items": [], "times": [], "time": 0}, 422, "not both"),
        ("POST /v1/predict", {"users": [1, 2], "items": [1]}, 422, "items has 1"),
        ("PUT /v1/hidden", {"item": ["a"]}, 422, "item is not a known field"),
        ("PUT /v1/hidden", {"items": ["a", ""]}, 422, "items[1]"),
        ("DELETE /v1/hidden", {"items": [1] * 10_001}, 422, "at most 10000"),
        ("PUT /v1/labels", {"labels": {"a": "fine", "b": 5}}, 422, "labels.b"),
        ("PUT /v1/labels", {"labels": {"a": "x" * 1025}}, 422, "1024"),
        ("PUT /v1/user?user=1", {"attributes": {"a": [1]}}, 422, "attributes.a"),
        ("PUT /v1/user?user=1", {"attributes": {"": 1}}, 422, "attribute"),
        ("PUT /v1/user?user=1", {"attributes": dict.fromkeys(range(101), 1)}, 422, "at most 100"),
    ],
)
def test_bad_bodies(untouched, route, body, status, cause):
    refused(untouched.http.request(*route.split(), json=body), status, cause)


@pytest.mark.parametrize(
    ("content", "headers", "status", "cause"),
    [
        (b'{"events": [', JSON, 422, "not JSON"),
        (b"", JSON, 422, "missing"),
        (b'{"events": "\xff"}', JSON, 400, "UTF-8"),
        (b"[" * 500_000, JSON, 400, "nested"),
        (b'{"events": []}', {"Content-Type": "text/plain"}, 415, "application/json"),
        (b" " * (limits.MAX_BODY_BYTES + 1), JSON, 413, "1,048,576"),
        ([b" " * 2**19] * 3, JSON, 413, "1,048,576"),
    ],
    ids=["cut short", "empty", "latin-1", "nested", "plain text", "large", "large in chunks"],
)
def test_bad_bytes(untouched, content, headers, status, cause):
    content = iter(content) if isinstance(content, list) else content
    refused(untouched.http.post("/v1/events", content=content, headers=headers), status, cause)


def test_requests_at_the_limits_pass(server):
    body = json.dumps({"events": [GOOD] * limits.MAX_EVENTS}).ljust(limits.MAX_BODY_BYTES)
    assert server.http.post("/v1/events", content=body, headers=JSON).json()["accepted"] == 1000
    assert server.listed("new", n=limits.MAX_N, offset=limits.MAX_OFFSET) == []


scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4)
anything = st.recursive(
    scalars | st.sampled_from(["TEA-01", 1001, 10**30, "\udc80"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=3,
)
FIELDS = ["history", "values", "attributes", "n", "offset", "exclude", "candidates", "time"]


@given(st.dictionaries(st.sampled_from(FIELDS), anything, max_size=2))
def test_no_list_request_is_a_server_error(untouched, fields):
    body = json.dumps({"history": ["TEA-01"], **fields})
    response = untouched.http.post("/v1/recommend", content=body, headers=JSON)
    assert response.status_code in (200, 422)


@given(st.floats(min_value=0), st.sampled_from(["exclude", "candidates"]), anything)
def test_no_trending_request_is_a_server_error(untouched, days, name, items):
    for fields in ({"days": days}, {name: items}):
        response = untouched.http.post("/v1/trending", content=json.dumps(fields), headers=JSON)
        assert response.status_code in (200, 422)


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:81", "127.0.0.1:8000", "[::1]:8000"])
def test_local_names_are_served(untouched, host):
    assert untouched.http.get("/v1/model", headers={"Host": host}).status_code == 200


@pytest.mark.parametrize(
    "host", ["shop.example", "localhost.shop.example", "127.0.0.1.example:8000", "a@localhost", ""]
)
@pytest.mark.parametrize("path", ["/", "/v1/model"])
def test_foreign_host_headers_are_refused(untouched, host, path):
    refused(untouched.http.get(path, headers={"Host": host}), 403, "Host")


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://shop.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:3000"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_cross_site_writes_are_refused(untouched, headers):
    for route in ("POST /v1/refit", "DELETE /v1/user?user=1001", "PUT /v1/hidden?item=1"):
        refused(untouched.http.request(*route.split(), headers=headers), 403, "another site")
