import random
import sqlite3
from contextlib import closing

import pytest

import penchant as pc
from penchant.server.clock import now
from penchant.server.store.entries import EVENT, FORGET, Entry
from penchant.server.store.journal import Journal
from tests.server.harness import bytes_in, wait_for

LEAVER = "zelda@shop.example"
TRACES = [LEAVER.encode(), b"Hyrule"]


def join_and_leave(server):
    server.send({"user": LEAVER, "item": "TEA-01", "id": f"{LEAVER}/1"}, ("ann", "TEA-01"))
    server.call("PUT", "/v1/user", {"attributes": {"home": "Hyrule"}}, user=LEAVER)
    server.snapshot()
    server.send((LEAVER, "TEA-02"))
    assert traces_in(server) == TRACES
    server.call("DELETE", "/v1/user", user=LEAVER)


def traces_in(server):
    held = bytes_in(server.state)
    return [trace for trace in TRACES if trace in held]


def test_a_forgotten_user_is_gone_at_once_and_erased_by_the_next_snapshot(server):
    join_and_leave(server)
    assert server.values(LEAVER) is None
    assert server.get("/v1/recommend", user=LEAVER)["source"] == "popular"
    server.snapshot()
    assert traces_in(server) == []
    assert server.values("ann") == {"TEA-01": 1}


def test_they_stay_gone_after_a_crash_and_a_refit(start, server):
    join_and_leave(server)
    server.crash()
    (server.state / ".penchant-0123.tmp").write_text(f"half a snapshot with {LEAVER}")
    server = start()
    assert server.values(LEAVER) is None
    server.refit()
    assert (server.values(LEAVER), traces_in(server)) == (None, [])


def test_an_erasure_that_was_cut_short_is_finished_on_the_next_start(start, server, monkeypatch):
    join_and_leave(server)
    with monkeypatch.context() as patch:
        patch.setattr(server.service.store, "erasing", lambda *_: iter(()))
        server.stop()
    assert traces_in(server) == TRACES
    server = start()
    wait_for(lambda: not traces_in(server))


@pytest.mark.sqlite
def test_a_reader_of_the_log_only_delays_the_erasure(server):
    join_and_leave(server)
    with closing(sqlite3.connect(server.state / "log.sqlite")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM entries").fetchall()
        assert not server.service.snapshots.save()
    server.snapshot()
    assert traces_in(server) == []


def test_a_late_retry_does_not_bring_them_back(server):
    join_and_leave(server)
    server.snapshot()
    assert server.send({"user": LEAVER, "item": "TEA-01", "id": f"{LEAVER}/1"})["duplicates"] == 1
    assert server.values(LEAVER) is None


def test_one_who_returns_starts_afresh(start, server, trained, orders):
    join_and_leave(server)
    server.send((LEAVER, "DOG-01"))
    server.stop()
    server = start(trained(orders, seed=1), roll_out=True)
    assert server.values(LEAVER) == {"DOG-01": 1}
    assert traces_in(server) == [LEAVER.encode()]
    server.call("DELETE", "/v1/user", user=LEAVER)
    server.snapshot()
    assert traces_in(server) == []


def test_forgetting_everyone(start, trained):
    file = trained(pc.read({"user": ["a", "b"], "item": ["x", "y"]}))
    server = start(file)
    for user in ("a", "b", "never known"):
        server.call("DELETE", "/v1/user", user=user)
    server.stop()
    server = start(file)
    assert server.get("/v1/model")["users"] == 0
    assert "nothing to learn" in server.refit()["error"]
    server.send(("c", "x"))
    assert server.listed("c") == ["y"]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.sqlite
def test_no_stale_copy_of_an_id_survives_in_a_busy_log(tmp_path, seed):
    """Pages split and merge many times here, which is when SQLite leaves copies behind."""
    rng, journal = random.Random(seed), Journal(tmp_path / "log.sqlite")
    users = [f"<{number}{'x' * rng.randrange(200)}>" for number in range(3000)]
    for _ in range(4):
        rng.shuffle(users)
        journal.append([[Entry(EVENT, user, 1, 1, 1, 0)] for user in users])
        list(journal.pruning(journal.position - 4000, now() + 1))
        leaving, users = users[:400], users[400:]
        journal.append([[Entry(FORGET, user) for user in leaving]])
        list(journal.erasing(journal.position))
        held = {piece.partition(b">")[0] for piece in bytes_in(tmp_path).split(b"<")}
        assert not held & {user[1:-1].encode() for user in leaving}
        assert held >= {user[1:-1].encode() for user in users}
    journal.close()
