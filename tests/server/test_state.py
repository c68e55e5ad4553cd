"""Restarts, snapshots, retention, backups and storage that fails."""

import errno
import random
import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import penchant as pc
from penchant.model.frozen import state_of
from penchant.online.hosted import HostedModel
from penchant.server import snapshots, writer
from penchant.server.errors import StateError
from tests.server.harness import DAY, assert_same_model, bytes_in, wait_for


def change_at_random(server, rng, steps):
    for _ in range(steps):
        user = rng.choice([1001, 1002, 1003, "ann", "bob"])
        item = rng.choice(["TEA-01", "DOG-02", "COF-03", "new", 5])
        match rng.randrange(8):
            case 0:
                server.call("DELETE", "/v1/user", user=user)
            case 1:
                server.call(rng.choice(["PUT", "DELETE"]), "/v1/hidden", item=item)
            case 2:
                server.call("PUT", "/v1/labels", {"labels": {item: rng.choice([None, "Label"])}})
            case 3:
                server.call("PUT", "/v1/user", {"attributes": {"age": rng.random()}}, user=user)
            case _:
                server.send({"user": user, "item": item, "value": rng.uniform(-1, 3)})


def log_size(server):
    with closing(sqlite3.connect(server.state / "log.sqlite")) as log:
        return [
            log.execute(f"SELECT count(*) FROM {t}").fetchone()[0] for t in ("entries", "names")
        ]


@pytest.mark.parametrize("seed", range(3))
def test_a_restart_gives_the_very_same_model(start, seed):
    rng, server = random.Random(seed), start()
    for _ in range(4):
        change_at_random(server, rng, 15)
        rng.choice([server.snapshot, lambda: None])()
        change_at_random(server, rng, 15)
        before, facts = server.service.model.snapshot(), server.get("/v1/model")
        rng.choice([server.crash, server.crash, server.stop])()
        server = start()
        after = server.service.model.snapshot()
        assert_same_model(after, before)
        old, new = state_of(before), state_of(after)
        for name in ("labels", "exposure", "hidden"):
            assert getattr(new.item_table, name) == getattr(old.item_table, name)
        assert new.attributes == old.attributes
        assert new.meanings == old.meanings
        assert server.get("/v1/model") == facts


def test_concurrent_writes_are_applied_once_and_read_at_once(server):
    def click(user):
        for count in range(1, 16):
            shared = {"user": "shared", "item": "TEA-01", "id": count}
            server.send((user, "TEA-01"), shared)
            assert server.values(user) == {"TEA-01": count}

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(click, "abcdef"))
    assert server.values("shared") == {"TEA-01": 15}


def test_a_second_server_is_refused(start, server):
    with pytest.raises(StateError, match="Another server"):
        start()
    server.send(("ann", "TEA-01"))
    server.stop()
    assert start().values("ann") == {"TEA-01": 1}


def test_snapshots_come_with_time(start):
    server = start(snapshot_every=0.05)
    server.send(("ann", "TEA-01"))
    wait_for(lambda: server.metric("penchant_snapshots_total") == 1)
    assert "ann" in server.saved().user_ids


def test_many_changes_bring_a_snapshot_forward(server, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_UNSAVED", 50)
    server.send(*[("ann", "TEA-01")] * 50)
    wait_for(lambda: server.metric("penchant_unsaved_changes") == 0)


@pytest.mark.sqlite
def test_retention_bounds_the_log_and_the_memory_of_ids(start, monkeypatch):
    monkeypatch.setattr("penchant.server.store.journal._STEP", 2)
    server = start(retention=10 * DAY)
    old, recent = ({"user": name, "item": "TEA-01", "id": name} for name in ("old", "recent"))
    server.send(old, *[("old", "TEA-02")] * 4)
    clock = snapshots.now()

    def go_to(day):
        for module in ("store.journal", "snapshots"):
            monkeypatch.setattr(f"penchant.server.{module}.now", lambda: clock + day * DAY * 10**6)

    go_to(9)
    server.send(recent)
    server.snapshot()
    assert (log_size(server), server.send(old)["duplicates"]) == ([6, 2], 1)
    go_to(11)
    server.snapshot()
    assert log_size(server) == [1, 1]
    assert server.send(old, recent) == {"accepted": 1, "duplicates": 1}
    go_to(30)
    server.stop()
    server = start(retention=10 * DAY)
    assert log_size(server)[0] == 0
    server.send(("old", "TEA-02"))
    server.crash()
    server = start()
    assert server.values("old") == {"TEA-01": 2, "TEA-02": 5}
    assert server.get("/v1/model")["events_applied"] == 8


def test_entries_past_the_retention_window_are_dropped_once_saved(start):
    server, event = start(retention=1e-6), {"user": "ann", "item": "TEA-01", "id": "only"}
    server.send(event, ("ann", "TEA-02"))
    server.snapshot()
    assert (server.service.store.pruned_through, server.service.store.read(0, 9)) == (2, [])
    assert server.send(event)["accepted"] == 1
    server.crash()
    assert start().values("ann") == {"TEA-01": 2, "TEA-02": 1}


def test_a_failed_snapshot_prunes_nothing_that_it_would_have_covered(start, monkeypatch):
    def no_room(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    server = start(retention=1e-6)
    server.send(("ann", "TEA-01"))
    with monkeypatch.context() as patch:
        patch.setattr("numpy.lib.format.write_array", no_room)
        assert not server.service.snapshots.save()
    assert server.metric("penchant_snapshot_failures_total") == 1
    assert not list(server.state.glob("*.tmp"))
    server.crash()
    assert start().values("ann") == {"TEA-01": 1}


@pytest.mark.sqlite
def test_a_full_log_refuses_writes_and_loses_nothing(start):
    server = start()

    def allow_pages(count):
        database = server.service.store._db
        server.service.writer.between_writes(
            lambda: database.execute(f"PRAGMA max_page_count = {count}").fetchall()
        )

    allow_pages(12)
    for stored in range(0, 10_000, 50):
        events = [{"user": "ann", "item": "TEA-01", "id": stored + k} for k in range(50)]
        if (response := server.http.post("/v1/events", json={"events": events})).is_error:
            break
    assert (response.status_code, response.headers["Retry-After"]) == (507, "1")
    assert "disk is full" in response.json()["error"]
    assert server.values("ann") == {"TEA-01": stored}
    assert server.metric("penchant_write_failures_total") == 1
    allow_pages(10_000)
    assert server.send(*events) == {"accepted": 50, "duplicates": 0}
    server.crash()
    assert start().values("ann") == {"TEA-01": stored + 50}


def test_too_many_waiting_changes_are_refused(server, monkeypatch):
    monkeypatch.setattr(writer, "MAX_WAITING", 2)
    held, release = threading.Event(), threading.Event()
    with ThreadPoolExecutor(2) as pool:
        pool.submit(server.service.writer.between_writes, lambda: (held.set(), release.wait(60)))
        held.wait(60)
        waiting = pool.submit(server.send, ("ann", "TEA-01"), ("ann", "TEA-02"))
        wait_for(lambda: server.metric("penchant_waiting_changes") == 2)
        status = server.http.put("/v1/hidden?item=1").status_code
        assert server.values("ann") is None  # reads go on, and show nothing that is not durable
        release.set()
    assert (status, waiting.result()["accepted"]) == (429, 2)


def test_a_model_that_falls_behind_the_log_is_never_saved(start, monkeypatch):
    def out_of_memory(*_):
        raise MemoryError

    server = start()
    body = {"events": [{"user": "ann", "item": "TEA-01"}]}
    with monkeypatch.context() as patch:
        patch.setattr(HostedModel, "learn", out_of_memory)
        assert server.http.post("/v1/events", json=body).status_code == 503
    assert server.http.post("/v1/events", json=body).status_code == 503
    assert server.http.get("/healthz").status_code == 503
    assert not server.service.snapshots.save()
    server.stop()
    assert start().values("ann") == {"TEA-01": 1}


def copy_log(server, backup):
    run_sql(server.state / "log.sqlite", f"VACUUM INTO '{backup / 'log.sqlite'}'")


@pytest.mark.sqlite
def test_a_backup_of_a_running_server(start, server, tmp_path):
    """The snapshot is copied first. Before the log is, a user is forgotten and erased."""
    (backup := tmp_path / "backup").mkdir()
    server.send(("leaver", "TEA-01"))
    server.snapshot()
    shutil.copy(server.state / "snapshot.penchant", backup)
    server.send(("leaver", "TEA-02"), ("ann", "TEA-01"))
    server.call("DELETE", "/v1/user", user="leaver")
    server.snapshot()
    copy_log(server, backup)
    restored = start(state=backup)
    assert (restored.values("ann"), restored.values("leaver")) == ({"TEA-01": 1}, None)
    assert restored.get("/v1/model")["events_applied"] == 3
    restored.stop()
    assert b"leaver" not in bytes_in(backup)


@pytest.mark.sqlite
def test_a_log_and_a_snapshot_that_do_not_meet_are_refused(start, tmp_path):
    server = start(retention=1e-6)
    early, late, other = (tmp_path / name for name in ("early", "late", "other"))
    for folder in (early, late):
        folder.mkdir()
    copy_log(server, early)
    shutil.copy(server.state / "snapshot.penchant", late)
    server.send(("ann", "TEA-01"))
    server.snapshot()
    copy_log(server, late)
    start(state=other).stop()
    for folder in (early, other):
        shutil.copy(server.state / "snapshot.penchant", folder)
    for folder, cause in ((early, "newer than"), (late, "older than"), (other, "another state")):
        with pytest.raises(StateError, match=cause):
            start(state=folder)


@pytest.mark.parametrize(
    ("file", "damage", "cause"),
    [
        ("log.sqlite", lambda file: file.unlink(), "is missing"),
        ("log.sqlite", lambda file: file.write_bytes(b""), "is missing"),
        ("log.sqlite", lambda file: file.write_bytes(b"not a database" * 99), "is damaged"),
        ("log.sqlite", lambda file: run_sql(file, "PRAGMA user_version = 99"), "Upgrade Penchant"),
        ("log.sqlite", lambda file: run_sql(file, "PRAGMA application_id = 2"), "not Penchant's"),
        ("snapshot.penchant", lambda file: file.unlink(), "cannot be read"),
        ("snapshot.penchant", lambda f: f.write_bytes(f.read_bytes()[:999]), "cannot be read"),
        ("snapshot.penchant", lambda f: pc.OnlineModel(pc.load(f)).save(f), "not written by"),
    ],
)
@pytest.mark.sqlite
def test_a_damaged_folder_is_refused_and_left_alone(start, server, file, damage, cause):
    server.send(("ann", "TEA-01"))
    server.stop()
    damage(server.state / file)
    before = bytes_in(server.state)
    with pytest.raises(StateError, match=cause):
        start()
    assert bytes_in(server.state) == before


def run_sql(file, statement):
    with closing(sqlite3.connect(file)) as database:
        database.execute(statement)
