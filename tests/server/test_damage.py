"""A log that is damaged or has lost its end, and builds of SQLite that are old."""

import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from penchant.server.errors import DamageError, StateError
from penchant.server.store.entries import EVENT, FORGET, Entry
from penchant.server.store.folder import Folder
from penchant.server.store.journal import Journal
from tests.server.harness import bytes_in

pytestmark = pytest.mark.sqlite

PAGE = 4096


def overwrite(file, start, content):
    with open(file, "r+b") as opened:
        opened.seek(start)
        opened.write(content)


@pytest.mark.parametrize("kind", ["zeros", "noise", "cut"])
def test_damage_to_any_page_is_named_at_the_start(tmp_path, kind):
    sound, file = tmp_path / "sound.sqlite", tmp_path / "log.sqlite"
    users = [*map(str, range(300)), "long" * 256]
    with closing(Journal(sound)) as journal:
        journal.append([[Entry(EVENT, user, 1, 1, 1, 0, None, user) for user in users]])
        journal.append([[Entry(FORGET, "7")]])
    assert sound.stat().st_size > 12 * PAGE
    for start in range(0, sound.stat().st_size, PAGE):
        shutil.copy(sound, file)
        if kind == "cut":
            file.write_bytes(sound.read_bytes()[: start + 100])
        else:
            noise = random.Random(start).randbytes(PAGE)
            overwrite(file, start, noise if kind == "noise" else bytes(PAGE))
        with pytest.raises(DamageError, match=r"log\.sqlite .* is damaged"):
            Journal(file)


def test_a_gap_in_the_log_is_damage(start, server):
    server.send(*[("ann", "TEA-01")] * 3)
    server.stop()
    with closing(sqlite3.connect(server.state / "log.sqlite", isolation_level=None)) as log:
        log.execute("DELETE FROM entries WHERE position = 2")
    with pytest.raises(DamageError, match="entries are missing"):
        start()


def test_damage_found_while_serving_stops_writes_and_not_reads(start, server, tmp_path, caplog):
    server.send(*[(f"user {number}", "TEA-01") for number in range(500)])
    database = server.service.store._db
    for statement in ("PRAGMA wal_checkpoint(TRUNCATE)", "PRAGMA shrink_memory"):
        database.execute(statement).fetchall()
    overwrite(server.state / "log.sqlite", PAGE, bytes(PAGE))
    for route in ("DELETE /v1/user?user=1001", "PUT /v1/hidden?item=1", "GET /healthz"):
        response = server.http.request(*route.split())
        assert response.status_code == 503
        assert "is damaged" in response.json()["error"]
    assert len(server.listed(1001)) == 10
    server.stop()
    assert "is damaged" in caplog.text
    assert "free space" not in caplog.text
    remedy = start(server.state / "snapshot.penchant", tmp_path / "new")
    assert remedy.values("user 499") == {"TEA-01": 1}


@pytest.fixture
def killed(server, tmp_path):
    """The folder as SIGKILL would leave it, with 30 changes that are in the WAL alone."""
    for _ in range(3):
        server.send(*[("ann", "TEA-01")] * 10)
    return shutil.copytree(server.state, tmp_path / "killed")


@pytest.mark.parametrize(
    ("damage", "lost"),
    [
        (lambda wal: wal.unlink(), 30),
        (lambda wal: overwrite(wal, 0, bytes(32)), 30),
        (lambda wal: overwrite(wal, wal.stat().st_size - 100, b"noise"), 10),
    ],
    ids=["deleted", "header", "last write"],
)
def test_changes_lost_with_the_wal_are_noticed(start, killed, damage, lost):
    damage(killed / "log.sqlite-wal")
    for _ in range(2):
        with pytest.raises(StateError, match=f"lacks its last {lost} acknowledged changes"):
            start(state=killed)
    (killed / "acknowledged").unlink()
    assert start(state=killed).get("/v1/model")["events_applied"] == 30 - lost


def test_a_wal_that_is_put_back_loses_nothing(start, killed, tmp_path):
    away = (killed / "log.sqlite-wal").rename(tmp_path / "away")
    with pytest.raises(StateError, match="Put that file back"):
        start(state=killed)
    away.rename(killed / "log.sqlite-wal")
    assert start(state=killed).values("ann") == {"TEA-01": 30}


def test_an_old_sqlite_is_refused_before_anything_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 26, 0))
    with pytest.raises(StateError, match=r"needs SQLite 3\.30"):
        Folder(tmp_path / "state")
    assert not (tmp_path / "state").exists()


def test_a_limit_of_999_variables_is_enough(server):
    server.service.store._db.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 999)
    events = [{"user": f"leaver {k}", "item": "TEA-01", "id": k} for k in range(1000)]
    assert server.send(*events)["accepted"] == 1000
    server.call("DELETE", "/v1/user", user="leaver 999")
    server.snapshot()
    assert b"leaver 999" not in bytes_in(server.state)
