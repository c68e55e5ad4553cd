"""Deploying and rolling back while serving. test_roll_out.py has the rules of what carries over."""

import hashlib
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import penchant as pc
from penchant.server import limits
from penchant.server.errors import StateError
from penchant.server.http.tokens import EVENTS, FULL
from penchant.server.jobs import Jobs
from tests.server.harness import EXAMPLES, TOKEN, assert_same_model, bytes_in, wait_for

JULY = {"user": "ann", "item": "TEA-02", "time": "2025-07-01"}
LEAVER = "zelda@shop.example"


@pytest.fixture(scope="module")
def nightly(trained, orders):
    return trained(orders, seed=1)


def id_of(file):
    return hashlib.sha256(file.read_bytes()).hexdigest()[:12]


def live_id(server):
    return server.get("/v1/model")["model_id"]


def after_july(file, times=1):
    model = pc.OnlineModel(pc.load(file))
    model.update(["ann"] * times, ["TEA-02"] * times, times=[JULY["time"]] * times)
    return model


@pytest.fixture
def held(monkeypatch):
    """Holds each job just before it saves its model, until `resume` is set."""
    reached, resume, adopt = threading.Event(), threading.Event(), Jobs.adopt

    def paused(*arguments):
        reached.set()
        assert resume.wait(120)
        adopt(*arguments)

    monkeypatch.setattr(Jobs, "adopt", paused)
    yield reached, resume
    resume.set()


def test_a_deploy_replays_the_newer_events_and_outlasts_a_crash(start, server, shop_file, nightly):
    server.send(JULY)
    before = server.get("/v1/model")
    assert (before["model_id"], before["trained_until"]) == (
        id_of(shop_file),
        "2025-07-01T00:00:00Z",
    )
    assert before["fitted_until"] == f"{pc.load(shop_file).trained_until.astype('M8[s]')}Z"
    server.service.snapshots.save = lambda: False  # so that the restart finds it in the log
    outcome = server.deploy(nightly)
    assert outcome["model_id"] == id_of(nightly)
    assert outcome["notes"][0].startswith("Events replayed: 1 of 1")
    server.send(JULY)
    for _ in range(2):
        assert_same_model(server.service.model, after_july(nightly, 2))
        assert (live_id(server), server.get("/v1/model")["events_applied"]) == (id_of(nightly), 2)
        server.stop()
        server = start(shop_file, roll_out=True)


def test_a_rollback_resumes_the_model_before(start, server, shop_file, nightly):
    server.send(JULY)
    server.deploy(nightly)
    server.send(JULY)
    server.refit()
    assert live_id(server) == id_of(nightly)
    server.stop()
    server = start()
    assert server.deploy(nightly)["notes"] == [
        "This model is already live, so nothing was changed."
    ]
    assert server.roll_back()["model_id"] == id_of(shop_file)
    assert_same_model(server.service.model, after_july(shop_file, 2))
    again = server.http.post("/v1/model/rollback")
    assert (again.status_code, server.service.store.names()) == (409, [])
    assert "no model to return to" in again.json()["error"]


def test_a_deployed_file_can_take_the_place_of_model(start, shop_file, nightly, trained, orders):
    """As when each night's fit overwrites the file that the service is started with."""
    server = start()
    server.deploy(nightly)
    server.roll_back()
    server.stop()
    server = start(nightly, roll_out=True)
    assert live_id(server) == id_of(shop_file)
    server.deploy(newest := trained(orders, seed=2))
    server.stop()
    server = start(nightly)
    assert live_id(server) == id_of(newest)
    server.stop()
    with pytest.raises(StateError, match="different model"):
        start(shop_file)


def test_a_roll_out_at_the_start_can_be_rolled_back(start, server, shop_file, nightly):
    server.stop()
    assert start(nightly, roll_out=True).roll_back()["model_id"] == id_of(shop_file)


def test_no_rollback_past_the_retention_window(start, nightly):
    server = start(retention=1e-6)
    server.deploy(nightly)
    response = server.http.post("/v1/model/rollback")
    assert (response.status_code, server.service.store.names()) == (409, [])
    assert "older than the retention window" in response.json()["error"]


def test_forgetting_reaches_the_model_kept_for_a_rollback(server, nightly):
    server.send((LEAVER, "TEA-01"), ("returner", "TEA-01"))
    server.deploy(nightly)
    server.send((LEAVER, "TEA-02"))
    for user in (LEAVER, "returner"):
        server.call("DELETE", "/v1/user", user=user)
    server.send(("returner", "DOG-01"))
    server.snapshot()
    assert LEAVER.encode() not in bytes_in(server.state)
    server.call("DELETE", "/v1/user", user=1001)  # and not yet erased
    server.roll_back()
    assert [server.values(user) for user in (LEAVER, 1001)] == [None, None]
    assert server.values("returner") == {"DOG-01": 1}


def test_a_rollback_gives_event_types_its_own_values(start, typed_file, trained):
    server = start(typed_file)
    values = {"view": 1, "cart": 2, "buy": 9}
    server.deploy(trained(pc.read(EXAMPLES / "events.csv", event="type", event_values=values)))
    server.send({**JULY, "event": "buy"})
    assert server.values("ann") == {"TEA-02": 9}
    assert server.roll_back()["notes"] == []
    assert server.values("ann") == {"TEA-02": 5}


def test_a_rollback_names_the_event_types_that_it_no_longer_takes(start, typed_file, trained):
    server = start(typed_file)
    values = {"view": 1, "cart": 3, "buy": 5, "wish": 2}
    server.deploy(trained(pc.read(EXAMPLES / "events.csv", event="type", event_values=values)))
    server.send({**JULY, "event": "wish"})
    (note,) = server.roll_back()["notes"]
    assert "lacks the event type 'wish'" in note
    assert server.values("ann") == {"TEA-02": 2}


def part_of(orders, side, count):
    kept = orders.columns()
    chosen = set(sorted(set(kept[side].tolist()))[:count])
    rows = [each in chosen for each in kept[side].tolist()]
    return pc.read({name: kept[name][rows] for name in ("user", "item", "time")})


@pytest.mark.filterwarnings("ignore:The model learned next to nothing")
@pytest.mark.parametrize("defect", ["14 users", "79 items", "next to nothing"])
def test_a_badly_trained_model_needs_force(server, trained, orders, defect):
    file = {
        "14 users": lambda: trained(part_of(orders, "user", 14)),
        "79 items": lambda: trained(part_of(orders, "item", 79)),
        "next to nothing": lambda: trained(orders, regularization=1e4),
    }[defect]()
    before, response = server.get("/v1/model"), server.try_deploy(file)
    assert (response.status_code, server.get("/v1/model")) == (409, before)
    assert defect in response.json()["error"]
    assert "--force" in response.json()["error"]
    assert defect in server.deploy(file, force=True)["notes"][1]
    assert live_id(server) == id_of(file)


def test_a_model_that_would_refuse_the_storefronts_events_needs_force(start, typed_file, trained):
    server = start(typed_file)
    untyped = trained(pc.read(EXAMPLES / "events.csv", value=False))
    response = server.try_deploy(untyped)
    assert response.status_code == 409
    assert "lacks the event type 'view'" in response.json()["error"]
    assert server.send({**JULY, "event": "view"})["accepted"] == 1
    assert server.deploy(untyped, force=True)["model_id"] == id_of(untyped)


def test_visitors_do_not_make_the_next_model_look_small(server, nightly):
    server.send(*[(f"visitor {number}", "TEA-01") for number in range(700)])
    server.refit()
    assert server.deploy(nightly)["model_id"] == id_of(nightly)


def test_the_rules_of_a_roll_out_hold(server, trained):
    server.send(JULY)
    response = server.try_deploy(trained(pc.read(EXAMPLES / "orders.csv", time=False)))
    assert response.status_code == 409
    assert "without times" in response.json()["error"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda whole: whole[:5000], "The upload is damaged"),
        (lambda whole: whole[:9000] + b"noise" + whole[9005:], "The upload is damaged"),
        (lambda whole: b"", "The upload is not a Penchant model"),
    ],
)
def test_a_damaged_upload_is_refused_even_by_force(server, nightly, damage, cause):
    before = bytes_in(server.state)
    response = server.http.put("/v1/model?force=true", content=damage(nightly.read_bytes()))
    assert (response.status_code, bytes_in(server.state)) == (422, before)
    assert response.json()["error"].startswith(cause)


@pytest.mark.parametrize("sent", [bytes(1001), iter([bytes(600)] * 2)], ids=["whole", "chunked"])
def test_an_upload_has_a_limit(server, monkeypatch, sent):
    monkeypatch.setattr(limits, "MAX_MODEL_BYTES", 1000)
    assert server.http.put("/v1/model", content=sent).status_code == 413
    assert not list(server.state.glob(".*"))


def test_a_storefront_cannot_deploy(start, nightly):
    server = start(tokens={FULL: TOKEN, EVENTS: TOKEN.upper()})
    assert server.try_deploy(nightly).status_code == 401
    server.http.headers["Authorization"] = f"Bearer {TOKEN.upper()}"
    assert server.try_deploy(nightly).status_code == 403
    assert server.http.post("/v1/model/rollback").status_code == 403


def test_changes_during_a_deploy_reach_both_models(server, shop_file, nightly, held):
    reached, resume = held
    with ThreadPoolExecutor(1) as pool:
        deploying = pool.submit(server.deploy, nightly)
        assert reached.wait(120)
        server.send(
            *[{**JULY, "time": "2020-01-01"}] * 1000
        )  # no training data can have held these
        server.call("DELETE", "/v1/user", user=1001)
        server.snapshot()
        assert (live_id(server), server.try_deploy(nightly).status_code) == (id_of(shop_file), 409)
        resume.set()
        deploying.result()
    assert (server.values("ann"), server.values(1001)) == ({"TEA-02": 1000}, None)
    server.roll_back()
    assert (server.values("ann"), server.values(1001)) == ({"TEA-02": 1000}, None)


def test_a_refit_of_the_old_model_gives_way_to_a_deploy(server, nightly, held):
    reached, resume = held
    server.call("POST", "/v1/refit")
    assert reached.wait(120)
    with ThreadPoolExecutor(1) as pool:
        deploying = pool.submit(server.deploy, nightly)
        wait_for(lambda: server.service.writer.mark.job.purpose == "deploy")
        resume.set()
        deploying.result()
    assert server.end_of_refit() == {"running": False, "completed": 1, "error": None}
    expected = pc.OnlineModel(pc.load(nightly))
    expected.refit()
    assert_same_model(server.service.model, expected)


@pytest.mark.sqlite
def test_a_backup_that_lacks_a_deployed_model_says_so(start, server, nightly, tmp_path, caplog):
    (backup := tmp_path / "backup").mkdir()
    shutil.copy(server.state / "snapshot.penchant", backup)
    before = live_id(server)
    server.deploy(nightly)
    server.send(JULY)
    server.stop()
    shutil.copy(server.state / "log.sqlite", backup)
    restored = start(state=backup)
    assert (live_id(restored), restored.values("ann")) == (before, {"TEA-02": 1})
    assert "deploy is missing" in caplog.text


READS = [
    ("GET", "/v1/recommend?user=ann", None),
    ("GET", "/v1/user?user=ann", None),
    ("POST", "/v1/recommend", {"user": "ann"}),
    ("POST", "/v1/predict", {"users": ["ann"], "items": ["TEA-01"]}),
]


def test_every_read_takes_after(server):
    server.send({**JULY, "id": 1}, JULY)
    server.send({**JULY, "id": 1})
    assert server.position == 2
    for method, url, body in READS:
        plain, joint = server.http.request(method, url, json=body).json(), "?&"["?" in url]
        for after, status in (("2", 200), ("0", 200), ("3", 422), ("-1", 422), ("2.0", 422)):
            asked = [server.http.request(method, f"{url}{joint}after={after}", json=body)]
            if body:
                asked.append(server.http.post(url, json={**body, "after": json.loads(after)}))
            for response in asked:
                assert response.status_code == status
                assert response.json() == plain or response.json()["error"].startswith("after")
    assert server.http.put("/v1/hidden?item=1").headers["Penchant-Position"] == "3"
    assert server.get("/console/overview", after=3)["hidden"] == 1
    parameters = server.get("/openapi.json")["paths"]["/v1/similar"]["get"]["parameters"]
    assert "after" in [each["name"] for each in parameters]
