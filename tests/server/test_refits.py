import threading

import pytest

import penchant as pc
from penchant.server import refits
from penchant.server.store.entries import FORGET, Entry
from tests.server.harness import assert_same_model, wait_for


@pytest.fixture
def pause(monkeypatch):
    """Holds each refit after its first epoch, until `resume` is set."""
    reached, resume, refitted = threading.Event(), threading.Event(), refits.refitted

    def paused(snapshot, *, threads, on_epoch):
        def wait(epoch):
            reached.set()
            while not resume.wait(0.01):
                on_epoch(epoch)

        return refitted(snapshot, threads=threads, on_epoch=wait)

    monkeypatch.setattr(refits, "refitted", paused)
    return reached, resume


def test_a_refit_is_that_of_the_library_and_survives_a_crash(start, shop_file):
    server = start(new_event_weight=2.5)
    live = pc.OnlineModel(pc.load(shop_file), new_event_weight=2.5)
    server.send({"user": "ann", "item": "TEA-01", "time": "2025-06-01"})
    live.update(["ann"], ["TEA-01"], times=["2025-06-01"])
    assert server.refit() == {"running": False, "completed": 1, "error": None}
    live.refit()
    assert_same_model(server.service.model, live)
    server.crash()
    server = start()
    assert_same_model(server.service.model, live)
    assert server.get("/v1/model")["new_event_weight"] == 2.5


@pytest.mark.parametrize("count", [3, 1000])
def test_changes_during_a_refit_reach_the_new_model(start, pause, count):
    reached, resume = pause
    server = start(retention=1e-6)
    old = server.service.model
    server.call("POST", "/v1/refit")
    assert reached.wait(120)
    for _ in range(3):
        server.send(*[("ann", "TEA-01")] * count)
    server.call("PUT", "/v1/hidden", item="TEA-02")
    server.call("DELETE", "/v1/user", user=1001)
    server.snapshot()  # this erases the id, and would prune the entries that the refit needs
    assert server.metric("penchant_refit_running") == 1
    resume.set()
    assert server.end_of_refit()["completed"] == 1
    assert server.service.model is not old
    assert (server.values("ann"), server.values(1001)) == ({"TEA-01": 3 * count}, None)
    assert server.get("/v1/hidden")["items"] == ["TEA-02"]


def test_requests_during_a_refit_share_one_more(server, pause):
    reached, resume = pause
    server.call("POST", "/v1/refit")
    assert reached.wait(120)
    for _ in range(3):
        assert server.call("POST", "/v1/refit")["running"]
    resume.set()
    assert server.end_of_refit()["completed"] == 2


def test_stopping_gives_up_a_refit(start, server, pause):
    server.call("POST", "/v1/refit")
    assert pause[0].wait(120)
    server.send(("ann", "TEA-01"))
    server.stop()
    assert (server.service.refits.count, server.service.refits.failures) == (0, 0)
    assert start().values("ann") == {"TEA-01": 1}


def test_a_failed_refit_leaves_the_model(server, monkeypatch):
    def diverge(*_, **__):
        raise pc.DivergedError("Training diverged.")

    before = server.listed(1001)
    with monkeypatch.context() as patch:
        patch.setattr(refits, "refitted", diverge)
        assert server.refit() == {"running": False, "completed": 0, "error": "Training diverged."}
    assert (server.listed(1001), server.metric("penchant_refit_failures_total")) == (before, 1)
    assert server.refit()["error"] is None


def test_the_schedule_needs_a_change_and_outlasts_a_restart(start, monkeypatch):
    def go_to(minute):
        monkeypatch.setattr(refits, "now", lambda: clock + minute * 60 * 10**6)

    server = start(refit_every=3600)
    clock = refits.now()
    go_to(61)
    assert not server.service.refits._is_due()
    go_to(59)
    server.send(("ann", "TEA-01"))
    assert not server.service.refits._is_due()
    server.stop()
    go_to(61)
    server = start(refit_every=3600)
    wait_for(lambda: server.metric("penchant_refits_total") == 1)
    go_to(500)
    assert not server.service.refits._is_due()


def scores(server):
    return [row["score"] for row in server.get("/v1/recommend", user=1002)["items"]]


def test_one_event_today_does_not_fade_an_old_model(start, trained, orders):
    server = start(trained(orders, half_life_days=30))
    before = scores(server)
    server.send((1001, "TEA-01"))
    assert server.refit()["error"] is None
    assert scores(server)[0] > before[0] / 2


@pytest.mark.parametrize("cause", ["half-life", "penalty"])
def test_a_collapsed_refit_says_so_and_replaces_nothing(start, trained, orders, caplog, cause):
    if cause == "half-life":  # too many to pass for stray, long after the training data
        server = start(trained(orders, half_life_days=30))
        server.send(*[(f"new {k % 20}", f"item {k // 20}") for k in range(1000)])
    else:  # the penalty is too much for the few users who are left
        server = start(trained(orders, regularization=3))
        server.service.writer.submit([Entry(FORGET, user) for user in range(1003, 1601)]).result()
    server.snapshot()
    model, saved = server.service.model, server.saved()
    status = server.refit()
    assert status["completed"] == 0
    assert {"half-life": "half_life_days", "penalty": "regularization"}[cause] in status["error"]
    assert f"A refit failed, so the model stays: {status['error']}" in caplog.text
    assert server.service.model is model
    server.snapshot()
    assert_same_model(server.saved(), saved)
