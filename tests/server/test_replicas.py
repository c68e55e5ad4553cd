"""Servers that share a database. The rest of this folder's tests run on PostgreSQL too."""

import logging
import random
import signal
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import penchant as pc
from benchmarks.cluster import Cluster
from penchant.cli.main import run
from penchant.errors import PenchantError
from penchant.server import refits
from penchant.server.errors import StateError
from penchant.server.store.entries import BEGIN
from penchant.server.store.marks import REFIT, bookkeeping
from tests.server.harness import (
    AWKWARD_IDS,
    assert_same_model,
    bytes_in,
    database_of,
    shared_cluster,
    sql,
    wait_for,
)
from tests.server.test_state import change_at_random

pytestmark = pytest.mark.postgres

LEAVER = "zelda@shop.example"


@pytest.fixture
def join(start, tmp_path):
    """Starts another replica of `server`, from the database alone."""

    def join(name, model_file=None, **settings):
        settings = {"database_url": database_of(tmp_path / "state"), **settings}
        return start(model_file, tmp_path / name, name=name, **settings)

    return join


@pytest.fixture
def cluster():
    """A PostgreSQL that the test may kill."""
    yield (cluster := Cluster(fsync="off"))
    cluster.remove()


@contextmanager
def not_following(replica):
    replica.service.writer.between_writes(
        lambda: setattr(replica.service.writer.replica, "catch_up", lambda: None)
    )
    yield
    del replica.service.writer.replica.catch_up


def assert_agree(first, *others):
    position = first.service.store.position
    facts = [each.get("/v1/model", after=position) | {"refit": None} for each in (first, *others)]
    for other, its_facts in zip(others, facts[1:], strict=True):
        assert its_facts == facts[0]
        assert other.service.writer.mark == first.service.writer.mark
        assert_same_model(other.service.model, first.service.model)
        for user in (1001, 1004, "ann", "stranger"):
            asked = {"user": user, "time": "2030-01-01"}
            lists = [each.call("POST", "/v1/recommend", asked) for each in (first, other)]
            assert lists[0] == lists[1]


@pytest.mark.parametrize("kind", [pc.EALS, pc.Blend])
def test_all_agree_through_writes_refits_deploys_and_rollbacks(start, join, trained, orders, kind):
    replicas = [start(trained(orders, kind)), join("second"), join("third")]
    nightly = trained(orders, kind, seed=1)
    with ThreadPoolExecutor(3) as pool:
        for step, work in enumerate(
            (replicas[1].refit, lambda: replicas[2].deploy(nightly), replicas[1].roll_back)
        ):
            seeds = [random.Random(3 * step + place) for place in range(3)]
            changing = pool.map(change_at_random, replicas, seeds, [25] * 3)
            work()
            list(changing)
            assert_agree(*replicas, late := join(f"late {step}"))
            late.stop()
    assert [each.get("/v1/model")["refit"]["completed"] for each in replicas] == [1, 1, 1]


def test_an_id_counts_once_whichever_replica_gets_it(server, join):
    def click(replica):
        events = ({"user": "ann", "item": "TEA-01", "id": number} for number in range(40))
        return sum(replica.send(event)["accepted"] for event in events)

    replicas = [server, join("second"), join("third")]
    with ThreadPoolExecutor(3) as pool:
        assert sum(pool.map(click, replicas)) == 40
    assert [each.values("ann") for each in replicas] == [{"TEA-01": 40}] * 3


def test_after_does_not_wait_for_the_next_poll(server, join, monkeypatch):
    monkeypatch.setattr("penchant.server.service._FOLLOW_SECONDS", 3600)
    second = join("second")
    server.send(("ann", "TEA-01"))
    assert second.values("ann") is None
    assert second.get("/v1/user", user="ann", after=server.position)["items"]


def test_only_the_leader_refits_and_the_next_takes_over(server, join, monkeypatch):
    calls, refitted = [], refits.refitted
    monkeypatch.setattr(refits, "refitted", lambda *a, **k: calls.append(1) or refitted(*a, **k))
    second = join("second")
    assert (second.refit()["completed"], len(calls)) == (1, 1)
    assert [each.metric("penchant_leader") for each in (server, second)] == [1, 0]
    assert [each.name for each in second.service.peers.listed()] == ["server", "second"]
    server.stop()
    assert (second.refit()["completed"], len(calls)) == (2, 2)


def test_a_replica_that_starts_again_takes_its_own_place(start, server, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(server.service.store, "leave", lambda _: None)
        server.crash()
    assert len(sql(server.database, "SELECT id FROM penchant.replicas")) == 1
    assert start().metric("penchant_leader") == 1


def test_a_refit_whose_replica_died_is_tried_again_but_not_for_ever(server, monkeypatch):
    def die():
        entry = bookkeeping(BEGIN, purpose=REFIT, replica="dead", ticket="")
        server.service.writer.submit([entry]).result()
        wait_for(lambda: server.service.writer.mark.job is None)

    with monkeypatch.context() as patch:
        patch.setattr(server.service.refits, "_attempt", lambda: True)
        server.call("POST", "/v1/refit")
        die()
    assert server.end_of_refit() == {"running": False, "completed": 1, "error": None}
    for _ in range(3):
        die()
    assert "cut short 3 times" in server.get("/v1/model")["refit"]["error"]


def test_the_weight_of_new_events_reaches_every_replica(server, join):
    server.send(("ann", "TEA-01"))
    second = join("second", new_event_weight=9)
    server.send(("ann", "TEA-02"))
    assert_agree(server, second, join("third"))
    assert server.get("/v1/model")["new_event_weight"] == 9


def test_replicas_that_start_together_make_one_state(join, shop_file, trained, orders):
    join_all = lambda pool, *given, **more: list(  # noqa: E731
        pool.map(lambda name: join(name, *given, **more), "abc")
    )
    with pytest.raises(PenchantError, match="Give the first replica a MODEL"):
        join("a")
    with ThreadPoolExecutor(3) as pool:
        replicas = join_all(pool, shop_file)
        assert_agree(*replicas)
        first = replicas[0].get("/v1/model")["model_id"]
        for each in replicas:
            each.stop()
        replicas = join_all(pool, trained(orders, seed=1), roll_out=True)
    assert_agree(*replicas)
    assert replicas[0].roll_back()["model_id"] == first


def test_forgetting_reaches_a_replica_that_was_down(server, join):
    second = join("second")
    server.send((LEAVER, "TEA-01"))
    assert second.get("/v1/user", user=LEAVER, after=server.position)
    second.crash()
    (second.state / ".penchant-0123.tmp").write_text(f"half a download with {LEAVER}")
    server.call("DELETE", "/v1/user", user=LEAVER)
    server.snapshot()
    second = join("second")
    assert second.values(LEAVER) is None
    assert LEAVER.encode() not in bytes_in(second.state, server.database)


@pytest.mark.parametrize("missed", ["erased", "pruned", "deployed"])
def test_a_replica_that_the_log_has_left_behind_loads_the_snapshot(
    start, join, trained, orders, monkeypatch, caplog, missed
):
    monkeypatch.setattr("penchant.server.peers.Peers.wait_until", lambda *_: None)
    server = start(retention=1e-6 if missed == "pruned" else 1e6)
    second = join("second")
    with not_following(second):
        server.send((LEAVER, "TEA-01"), (LEAVER, "DOG-01"), ("ann", "TEA-01"))
        if missed == "erased":  # the items keep a trace of events that the log no longer has
            server.call("DELETE", "/v1/user", user=LEAVER)
        elif missed == "deployed":
            server.deploy(trained(orders, seed=1))
        server.snapshot()
    assert_agree(server, second)
    assert "loaded the snapshot" in caplog.text


def test_a_replica_that_lags_is_not_ready_and_does_not_lead(server, join, monkeypatch):
    for module in ("http.app", "peers"):
        monkeypatch.setattr(f"penchant.server.{module}.MAX_LAG_SECONDS", 0.3)
    second = join("second")
    with not_following(server):
        second.send(("ann", "TEA-01"))
        wait_for(lambda: server.http.get("/healthz").status_code == 503)
        assert "behind the log" in server.http.get("/healthz").json()["error"]
        wait_for(lambda: second.metric("penchant_leader"))
    wait_for(lambda: server.http.get("/healthz").status_code == 200)


def test_a_replica_notices_that_the_end_of_the_log_was_rewritten(server, join):
    """As after a failover to a standby that had not got the last entry."""
    server.send(("ann", "TEA-01"))
    with not_following(server):
        sql(server.database, "DELETE FROM penchant.entries; UPDATE penchant.facts SET position = 0")
        second = join("second")
        second.send(("bob", "TEA-02"))
        assert not server.service.snapshots.save()
    wait_for(lambda: server.values("ann") is None)
    assert_agree(server, second)


def test_a_restored_database_is_not_tidied_by_a_snapshot_that_it_lacks(server):
    tables = ["facts", "entries", "models", "model_parts"]
    server.send((LEAVER, "TEA-01"), ("ann", "TEA-01"))
    server.call("DELETE", "/v1/user", user=LEAVER)
    sql(server.database, ";".join(f"CREATE TABLE old_{t} AS TABLE penchant.{t}" for t in tables))
    server.send(("bob", "TEA-01"))
    server.snapshot()
    with not_following(server):
        emptied = [f"DELETE FROM penchant.{t}" for t in tables]
        filled = [f"INSERT INTO penchant.{t} TABLE old_{t}" for t in tables]
        sql(server.database, ";".join(emptied + filled))
        server.service.snapshots.save()
    server.send(("cat", "TEA-01"))
    known = [user for user in (LEAVER, "ann", "bob", "cat") if server.values(user)]
    assert known == ["ann", "cat"]


@pytest.mark.parametrize("outage", ["killed", "frozen"])
def test_reads_go_on_while_the_database_is_away(
    cluster, join, shop_file, monkeypatch, caplog, outage
):
    monkeypatch.setattr("penchant.server.store.connections.QUICK_SECONDS", 2)
    caplog.set_level(logging.DEBUG)
    url = f"{cluster.new_database()}?connect_timeout=2"
    first, second = (join(name, shop_file, database_url=url) for name in "ab")
    event = {"user": "ann", "item": "TEA-01", "id": 1}
    cluster.kill() if outage == "killed" else cluster.signal(signal.SIGSTOP)
    try:
        refused = first.http.post("/v1/events", json={"events": [event]})
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        assert second.http.get("/v1/model?after=1").status_code == 503
        wait_for(lambda: not second.metric("penchant_store_reachable"))
        assert (len(second.listed(1001)), second.get("/healthz")) == (10, {"status": "ready"})
    finally:
        cluster.start() if outage == "killed" else cluster.signal(signal.SIGCONT)
    wait_for(lambda: first.http.post("/v1/events", json={"events": [event]}).is_success)
    assert wait_for(lambda: second.values("ann")) == {"TEA-01": 1}
    assert "The database is back" in caplog.text
    assert cluster.password not in caplog.text + refused.text


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://shop:hunter2@127.0.0.1:{port}/postgres", "refused the user name or"),
        ("postgresql://shop:{password}@127.0.0.1:{port}/hunter2", "no such user or database"),
        ("postgresql://shop:hunter2%zz@127.0.0.1:{port}/postgres", "Percent-encode"),
        ("postgresql://127.0.0.1:{port}/postgres?hunter2", "must look like"),
        ("postgresql://127.0.0.1:{port}/postgres?sslmode=hunter2", "the connection failed"),
        ("postgresql://127.0.0.1:{port}/postgres?connect_timeout=hunter2", "cannot be used"),
    ],
)
def test_no_error_quotes_the_url(join, url, cause):
    cluster = shared_cluster()
    with pytest.raises(PenchantError, match=cause) as caught:
        join("a", database_url=url.format(port=cluster.port, password=cluster.password))
    told = "".join(traceback.format_exception(caught.value))
    assert "hunter2" not in told
    assert cluster.password not in told


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ("UPDATE penchant.facts SET version = 99", "Upgrade Penchant"),
        ("UPDATE penchant.model_parts SET bytes = substr(bytes, 1, 999)", "cannot be read"),
        ("DELETE FROM penchant.models", "cannot be read"),
        ("UPDATE penchant.facts SET pruned_through = 9, position = 9", "do not meet"),
    ],
)
def test_a_damaged_database_is_refused(start, server, damage, cause):
    server.send(("ann", "TEA-01"))
    server.stop()
    sql(server.database, damage)
    with pytest.raises(StateError, match=cause):
        start(roll_out=True, force=True)


def test_a_folder_moves_whole(start, join, tmp_path, trained, orders, monkeypatch, capsys):
    folder, url = tmp_path / "single", database_of(tmp_path / "state")
    single = start(state=folder, database_url=None)
    single.send(*({"user": each, "item": each, "id": each} for each in AWKWARD_IDS))
    single.deploy(trained(orders, seed=1))
    change_at_random(single, random.Random(0), 40)
    single.send((LEAVER, "TEA-01"))
    single.call("DELETE", "/v1/user", user=LEAVER)
    monkeypatch.setenv("PENCHANT_DATABASE_URL", url)
    assert run(["move-state", str(folder)]) == 1
    assert "Another server is using" in capsys.readouterr().err
    single.crash()
    with pytest.raises(StateError, match="penchant move-state"):
        start(state=folder, database_url=url)
    assert [run(["move-state", str(folder)]) for _ in range(2)] == [0, 1]
    assert "already holds a server's state" in capsys.readouterr().err

    single, moved = start(state=folder, database_url=None), join("moved")
    assert_agree(single, moved)
    assert moved.send({"user": "7", "item": "7", "id": "nul\x00byte"})["duplicates"] == 1
    for each in (single, moved):
        each.roll_back()
    assert_same_model(moved.service.model, single.service.model)
    assert LEAVER.encode() not in bytes_in(moved.state, url)
