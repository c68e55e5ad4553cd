"""HTTP as real clients write it, over a socket on loopback."""

import json
import socket
import threading
from http.client import HTTPResponse

import pytest
import uvicorn

from penchant.server.limits import MAX_URL_BYTES
from penchant.server.running import configuration
from tests.server.harness import Inside, wait_for

UPGRADES = {
    "Java and curl": "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AA",
    "websocket": "Connection: upgrade\r\nUpgrade: websocket",
    "Apache": "UPGRADE: TLS/1.2\r\nConnection: keep-alive, Upgrade",
    "no Connection": "Upgrade: h2c",
}


@pytest.fixture(scope="module")
def served(shop_file, tmp_path_factory):
    inside = Inside(shop_file, tmp_path_factory.mktemp("state"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(configuration(inside.app))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        wait_for(lambda: server.started)
        yield inside, listener.getsockname()
        server.should_exit = True
        thread.join()
    inside.stop()


@pytest.fixture
def connection(served):
    with socket.create_connection(served[1], 60) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield connection


def head(route, *headers):
    return "\r\n".join([f"{route} HTTP/1.1", "Host: localhost", *headers, "", ""]).encode()


def ask(connection, *pieces, method="GET"):
    for piece in pieces:
        connection.sendall(piece)
    response = HTTPResponse(connection, method=method)
    response.begin()
    return response.status, response.headers, response.read()


@pytest.mark.parametrize("upgrade", UPGRADES)
@pytest.mark.parametrize("framing", ["whole", "byte by byte", "chunked", "after 100", "closing"])
def test_an_offer_to_upgrade_is_ignored(served, connection, upgrade, framing):
    user = f"{upgrade} {framing}"
    body = json.dumps({"events": [{"user": user, "item": "TEA-01"}]}).encode()
    headers = [UPGRADES[upgrade], "Content-Type: application/json", f"Content-Length: {len(body)}"]
    if framing == "chunked":
        headers[-1] = "Transfer-Encoding: chunked"
        body = b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
    headers += {"after 100": ["Expect: 100-continue"], "closing": ["Connection: close"]}.get(
        framing, []
    )
    start = head("POST /v1/events", *headers)
    pieces = [bytes([b]) for b in start + body] if framing == "byte by byte" else [start + body]
    if framing == "after 100":
        connection.sendall(start)
        assert connection.recv(99).startswith(b"HTTP/1.1 100")
        pieces = [body]
    assert json.loads(ask(connection, *pieces)[2])["accepted"] == 1
    assert served[0].values(user) == {"TEA-01": 1}
    if framing != "closing":
        assert ask(connection, head("GET /v1/recommend?user=1", UPGRADES[upgrade]))[0] == 200


def test_head_gives_the_headers_of_get_and_no_body(served, connection):
    paths = [route.path for route in served[0].app.routes if "GET" in route.methods]
    assert "/healthz" in paths
    for path in [*paths, "/v1/recommend?user=1001", "/v1/user?user=nobody"]:
        status, headers, _ = ask(connection, head(f"HEAD {path}"), method="HEAD")
        expected, _, body = ask(connection, head(f"GET {path}"))  # a stray body would spoil this
        assert status == expected != 405
        assert path == "/metrics" or int(headers["Content-Length"]) == len(body)
    assert ask(connection, head("HEAD /v1/refit"), method="HEAD")[0] == 405


@pytest.mark.parametrize("length", [64, 1024])
def test_a_query_may_hold_as_many_ids_as_the_limits_say(served, connection, length):
    items = [f"{number:x>{length}}" for number in range(1000)]
    query = "&".join(f"item={item}" for item in items)
    for method, expected in (("PUT", items), ("DELETE", [])):
        assert ask(connection, head(f"{method} /v1/hidden?{query}"))[0] == 204
        assert sorted(served[0].get("/v1/hidden")["items"]) == sorted(expected)


@pytest.mark.parametrize(
    ("sent", "status", "cause"),
    [
        (b"GET " + b"/healthz?".ljust(MAX_URL_BYTES + 1, b"x"), 414, "1,048,576"),
        (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 400, "HTTP/1.1"),
        (head("CONNECT localhost:80"), 400, "HTTP/1.1"),
        (head("GET /v1/recommend?user=a b"), 400, "encode"),
    ],
    ids=["long", "HTTP/2", "tunnel", "space"],
)
def test_what_cannot_be_parsed_is_refused_in_json(connection, sent, status, cause):
    found, _, body = ask(connection, sent)
    assert found == status
    assert cause in json.loads(body)["error"]
