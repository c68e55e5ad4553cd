"""The real command on loopback: signals, a full disk, and SIGKILL at any moment."""

import itertools
import os
import random
import signal
import socket
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

import penchant as pc
from benchmarks import synthetic
from penchant.cli.main import run
from tests.server.harness import TOKEN, Process, bytes_in, running, wait_for

pytestmark = pytest.mark.skipif(os.name != "posix", reason="these tests send POSIX signals")


@pytest.mark.parametrize(
    ("flags", "code", "cause"),
    [
        (["--retention", "30"], 2, "not a duration"),
        (["--snapshot-every", "0s"], 2, "not a duration"),
        (["--port", "70000"], 2, "65535"),
        (["--force"], 1, "Add --roll-out"),
        (["--host", "0.0.0.0"], 1, "PENCHANT_TOKEN"),
    ],
)
def test_bad_flags_stop_it_before_anything_is_made(
    shop_file, tmp_path, capsys, monkeypatch, flags, code, cause
):
    monkeypatch.delenv("PENCHANT_TOKEN", raising=False)
    monkeypatch.setattr("penchant.server.running._bound", lambda *_: pytest.fail("it went on"))
    assert run(["serve", str(shop_file), "--state", str(tmp_path / "state"), *flags]) == code
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "state").exists()


def test_a_port_in_use(shop_file, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        server = Process(shop_file, tmp_path / "state", "--port", str(taken.getsockname()[1]))
        assert server.finish() == 1
    assert "Choose another --host or --port" in server.notes
    assert not server.state.exists()


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.sqlite
def test_it_stops_cleanly(shop_file, tmp_path, stop):
    with running(shop_file, tmp_path, token=TOKEN) as server:
        assert server.http.get("/v1/model").status_code == 401
        server.http.headers["Authorization"] = f"Bearer {TOKEN}"
        server.send(("ann", "TEA-01"))
        second = Process(shop_file, tmp_path)
        assert second.finish() == 1
        assert second.notes.startswith("Error: Another server is using")
        server.process.send_signal(stop)
        assert server.finish() == 0
    assert server.notes.endswith("Stopped.\n")
    assert "ann" not in server.notes
    assert "ann" in pc.load(tmp_path / "snapshot.penchant").user_ids
    assert sorted(os.listdir(tmp_path)) == ["lock", "log.sqlite", "snapshot.penchant"]


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="cannot limit another's files here")
@pytest.mark.sqlite
def test_a_full_disk(shop_file, tmp_path):
    """No file of the server may pass 100 kB, which stops both the log and the snapshot."""
    with running(shop_file, tmp_path, "--snapshot-every", "0.1s") as server:
        process = psutil.Process(server.process.pid)
        unlimited = process.rlimit(psutil.RLIMIT_FSIZE)
        process.rlimit(psutil.RLIMIT_FSIZE, (100_000, unlimited[1]))
        for stored in range(1000):
            event = {"user": "ann", "item": "TEA-01", "id": stored}
            if (response := server.http.post("/v1/events", json={"events": [event]})).is_error:
                break
        assert response.status_code == 507
        wait_for(lambda: server.metric("penchant_snapshot_failures_total"))
        assert server.values("ann") == {"TEA-01": stored}
        assert len(server.listed("ann")) == 10
        process.rlimit(psutil.RLIMIT_FSIZE, unlimited)
        assert server.send(event) == {"accepted": 1, "duplicates": 0}
    with running(shop_file, tmp_path) as server:
        assert server.values("ann") == {"TEA-01": stored + 1}


@pytest.mark.slow
def test_a_second_start_does_not_claim_to_compile(shop_file, tmp_path):
    for _ in range(2):
        with running(shop_file, tmp_path) as server:
            pass
    assert "Compiling" not in server.notes


class Client:
    """Sends one user's events, and knows which have been acknowledged. Their values add up."""

    def __init__(self, user):
        self.user, self.rng, self.ids = user, random.Random(user), itertools.count()
        self.acknowledged, self.unanswered = Counter(), []

    def send_forever(self, http):
        while True:
            self.unanswered = [
                {"user": self.user, "item": str(item), "id": f"{self.user}/{next(self.ids)}"}
                for item in self.rng.choices(range(1990, 2010), k=self.rng.choice([1, 1, 5, 40]))
            ]
            response = http.post("/v1/events", json={"events": self.unanswered})
            assert response.json()["accepted"] == len(self.unanswered)
            self.settle()

    def settle(self):
        self.acknowledged.update(event["item"] for event in self.unanswered)
        self.unanswered = []

    def check(self, server):
        """The batch that got no answer is there whole or not at all, and a retry sorts it out."""
        found, count = server.values(self.user) or {}, len(self.unanswered)
        arrived = found != self.acknowledged
        assert server.send(*self.unanswered)["duplicates"] == (count if arrived else 0)
        self.settle()
        assert (server.values(self.user) or {}) == self.acknowledged
        assert not arrived or found == self.acknowledged


class Housekeeper:
    """Hides items, and makes users only to forget them."""

    def __init__(self):
        self.names, self.hidden, self.forgotten = itertools.count(), set(), []

    def send_forever(self, http):
        while True:
            item, user = f"hidden-{next(self.names)}", f"leaver-{next(self.names)}-"
            http.put("/v1/hidden", params={"item": item}).raise_for_status()
            self.hidden.add(item)
            http.post("/v1/events", json={"events": [{"user": user, "item": 1}]}).raise_for_status()
            http.delete("/v1/user", params={"user": user}).raise_for_status()
            self.forgotten.append(user)

    def check(self, server):
        assert self.hidden <= set(server.get("/v1/hidden")["items"])
        assert not any(map(server.values, self.forgotten[-20:]))


def read_forever(http):
    for user in itertools.cycle(["a", "b", 1, 2]):
        assert len(http.get("/v1/recommend", params={"user": user}).json()["items"]) == 10


def until_killed(server, work, killed):
    with server.client() as http:
        try:
            work(http)
        except httpx.TransportError:
            assert killed.is_set(), "a request was dropped while the server was alive"


def freeze_when(server, condition):
    """Leave the process stopped at a moment when `condition` holds."""

    def caught():
        if not condition():
            return False
        server.process.send_signal(signal.SIGSTOP)
        os.waitpid(server.process.pid, os.WUNTRACED)
        if condition():
            return True
        server.process.send_signal(signal.SIGCONT)
        return False

    wait_for(caught, pause=0.001)


@pytest.mark.slow
@pytest.mark.sqlite
def test_sigkill_loses_nothing_acknowledged(trained, tmp_path):
    file = trained(pc.read(synthetic.events(5000, 2000, 100_000)), factors=32, epochs=8)
    rng, clients, keeper = random.Random(0), [Client(user) for user in "abc"], Housekeeper()
    flags = ("--snapshot-every", "0.2s", "--refit-every", "0.2s")
    swaps = 0
    for moment in ["any", "snapshot", "refit"] * 8:
        with running(file, tmp_path, *flags) as server, ThreadPoolExecutor(6) as pool:
            for each in (*clients, keeper):
                each.check(server)
            killed = threading.Event()
            works = [each.send_forever for each in (*clients, keeper)] + [read_forever] * 2
            tasks = [pool.submit(until_killed, server, work, killed) for work in works]
            try:
                time.sleep(rng.uniform(0.05, 1))
                if not swaps:
                    swaps = wait_for(lambda: server.metric("penchant_refits_total"))
                if moment == "snapshot":
                    freeze_when(server, lambda: list(tmp_path.glob("*.tmp")))
                elif moment == "refit":
                    wait_for(lambda: server.metric("penchant_refit_running"))
            finally:
                killed.set()
                server.process.kill()
            for task in tasks:
                task.result()
        assert "failed" not in server.notes

    with running(file, tmp_path) as server:
        for each in (*clients, keeper):
            each.check(server)
        server.process.terminate()
        assert server.finish() == 0
    assert min(client.acknowledged.total() for client in clients) > 24
    held = bytes_in(tmp_path)
    assert keeper.forgotten
    assert not [user for user in keeper.forgotten if user.encode() in held]
