"""What each token allows."""

import pytest

from penchant.errors import SettingsError
from penchant.server.console.routes import FILES
from penchant.server.http.tokens import EVENTS, FULL, READ, Tokens
from penchant.server.running import check_access
from tests.server.harness import TOKEN

ALL = {FULL: TOKEN, READ: "a-token-for-reading", EVENTS: "a-token-for-sending-events"}
PUBLIC = {"/healthz", *FILES}
LISTS = {"/v1/recommend", "/v1/similar", "/v1/trending", "/v1/predict"}


def statuses(server, authorization):
    headers = {"Authorization": authorization}
    return {
        (method, route.path): server.http.request(method, route.path, headers=headers).status_code
        for route in server.app.routes
        for method in route.methods
    }


def test_a_token_guards_everything_that_holds_data(start):
    server = start(tokens=ALL)
    assert all(path in ("/", "/healthz") or path.startswith("/console/") for path in PUBLIC)
    for wrong in ("", TOKEN, f"Bearer {TOKEN}x", f"Basic {TOKEN}", "Bearer "):
        for (_, path), status in statuses(server, wrong).items():
            assert status == (200 if path in PUBLIC else 401)
    server.http.headers.update({"Authorization": f"Bearer {TOKEN}", "Host": "shop.example"})
    assert server.send(("new", "TEA-01"))["accepted"] == 1
    assert server.get("/openapi.json")["security"] == [{"token": []}]


@pytest.mark.parametrize(("name", "more"), [(READ, set()), (EVENTS, {("POST", "/v1/events")})])
def test_a_storefront_token_opens_only_its_routes(start, name, more):
    server = start(tokens=ALL)
    for (method, path), status in statuses(server, f"Bearer {ALL[name]}").items():
        allowed = path in LISTS | PUBLIC or (method, path) in more
        assert (status != 403) == allowed, (method, path)
        assert status != 401

    server.http.headers["Authorization"] = f"Bearer {ALL[name]}"
    assert len(server.listed("1001", n=2, only_seen=True)) == 2
    assert server.http.head("/v1/trending").status_code == 200
    refused = server.http.delete("/v1/user", params={"user": "1001"}).json()["error"]
    assert name in refused
    assert not any(secret in refused for secret in ALL.values())


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "shop.example"])
def test_other_addresses_need_a_token(host):
    with pytest.raises(SettingsError, match="needs a token"):
        check_access(host, Tokens({}))
    check_access(host, Tokens({FULL: TOKEN}))


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("token", ["", "tiny", "a-token-and-a-line-end\n", "a-token-with-an-é"])
def test_an_unusable_token_is_refused_without_being_shown(name, token):
    with pytest.raises(SettingsError, match=f"{name} must be 16 or more ASCII") as refusal:
        Tokens({**ALL, name: token})
    assert not token or token.strip() not in str(refusal.value)


def test_a_storefront_token_needs_the_full_one_and_differs_from_it():
    with pytest.raises(SettingsError, match="PENCHANT_TOKEN must be too"):
        Tokens({READ: ALL[READ]})
    with pytest.raises(SettingsError, match="are the same"):
        Tokens({FULL: TOKEN, EVENTS: TOKEN})
