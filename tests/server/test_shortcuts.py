"""The short paths of the busiest routes, beside the general ones that they stand in for."""

import asyncio
from urllib.parse import parse_qs

import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st

from penchant.server.http import batching, writes
from penchant.server.http.wire import _named_values

PIECES = ["a", "b", "=", "&", "+", ";", "%", "%2B", "%26", "%3D", "%C3", "%A9", "é", " "]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_a_query_is_split_as_the_standard_library_does(query):
    try:
        expected = parse_qs(query, keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        with pytest.raises(UnicodeDecodeError):
            _named_values(query)
    else:
        assert _named_values(query) == expected


def test_a_failure_in_a_busy_route_is_answered_and_counted(server, monkeypatch):
    monkeypatch.setattr(batching, "_lists", None)
    monkeypatch.setattr(writes, "_checked_events", None)
    http = TestClient(server.app, "http://127.0.0.1:8000", raise_server_exceptions=False)
    for method, route in (("GET", "/v1/recommend"), ("POST", "/v1/events")):
        response = http.request(method, f"{route}?user=1001", json={"events": []})
        assert response.status_code == 500
        assert "The server failed" in response.json()["error"]
        labels = f'method="{method}",route="{route}",status="500"'
        assert server.metric(f"penchant_request_seconds_count{{{labels}}}") == 1


def test_a_steady_stream_of_requests_shares_passes_and_holds_none_back(server, monkeypatch):
    sizes, lists = [], batching._lists

    def counted(model, users, length):
        sizes.append(len(users))
        return lists(model, users, length)

    async def one_in_each_turn():
        batcher = batching.ListBatcher(server.service)
        first = batcher.recommend(1001, 5)
        for _ in range(200):
            batcher.recommend(1002, 5)
            await asyncio.sleep(0)
        assert first.done()

    monkeypatch.setattr(batching, "_lists", counted)
    asyncio.run(one_in_each_turn())
    assert max(sizes) == batching._MOST
