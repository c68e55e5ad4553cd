"""Servers under load while they, the database and the connections between them are killed.

    python -m tests.server.faults replicas [--kills 200] [--database-kills 10] [--seed 0]
    python -m tests.server.faults single [--kills 1000]
    python -m tests.server.faults deploys [--postgres]

The seed fixes the faults and the events, though not how they interleave. Each server is the real
command, forked from a parent that has loaded the kernels, so that a restart takes a moment.
"""

import argparse
import gc
import itertools
import json
import os
import random
import re
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import penchant as pc
from benchmarks import synthetic
from benchmarks.cluster import Cluster
from tests.server.harness import bytes_in, shared_cluster, wait_for

ITEMS = range(190, 210)  # half of them are new


def fork_servers(model_file):
    """Serve each line of standard input in a child, and answer with its process id."""
    import uvloop  # noqa: F401

    from penchant.cli import serve  # noqa: F401
    from penchant.cli.main import run
    from penchant.model.frozen import state_of
    from penchant.online.precompiling import precompile_for
    from penchant.server import running  # noqa: F401

    with suppress(ImportError):
        from penchant.server.store import postgres  # noqa: F401

    for file in Path(model_file).parent.glob("*.penchant"):
        precompile_for(state_of(pc.load(file)))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    gc.freeze()
    for line in sys.stdin:
        arguments, environment, notes = json.loads(line)
        if pid := os.fork():
            print(pid, flush=True)
            continue
        os.environ.update(environment)
        os.dup2(os.open(notes, os.O_WRONLY | os.O_APPEND | os.O_CREAT), 2)
        os._exit(run(arguments))


class Relay:
    """Stands between the replicas and the database, and can drop connections in mid-flight."""

    def __init__(self, port):
        self._listener, self._target = socket.create_server(("127.0.0.1", 0)), port
        self.port, self.dropped, self.to_drop = self._listener.getsockname()[1], 0, 0
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                threading.Thread(target=self._carry, args=[near], daemon=True).start()

    def _carry(self, near):
        with near, suppress(OSError), socket.create_connection(("127.0.0.1", self._target)) as far:
            for each in (near, far):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                source = select.select([near, far], [], [])[0][0]
                if not (sent := source.recv(2**20)):
                    return
                # The worst moment: the write has been committed, and the replica will not know.
                if self.to_drop > 0 and source is far and b"first_position" in sent:
                    self.to_drop, self.dropped = self.to_drop - 1, self.dropped + 1
                    return
                (far if source is near else near).sendall(sent)


class Server:
    def __init__(self, parent, folder, model_file, url, flags):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.state, self.notes = folder / f"state-{self.port}", folder / f"notes-{self.port}"
        arguments = ["serve", model_file, "--state", self.state, "--port", self.port, *flags]
        environment = {"PENCHANT_DATABASE_URL": url} if url else {}
        self._order = json.dumps([list(map(str, arguments)), environment, str(self.notes)])
        self._parent, self.pid = parent, None

    def start(self):
        print(self._order, file=self._parent.stdin, flush=True)
        self.pid = int(self._parent.stdout.readline())

    def is_alive(self):
        with suppress(ProcessLookupError):
            return os.kill(self.pid, 0) is None

    def is_ready(self):
        return self.ask("GET", "/healthz")[0] == 200

    def wait(self):
        def settled():
            if not self.is_alive():  # a start gives up on a database that is slow to answer
                notes = self.notes.read_text()
                assert notes.splitlines()[-1].startswith("Error: The database cannot"), notes[
                    -2000:
                ]
                self.start()
            return self.is_ready()

        wait_for(settled, 300)

    def kill(self, number=signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.kill(self.pid, number)
        wait_for(lambda: not self.is_alive(), pause=0.002)

    def ask(self, method, path, body=None):
        """The status and the answer. The status is None where no answer came."""
        content = body if isinstance(body, bytes | None) else json.dumps(body)
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=300)) as connection:
            try:
                connection.request(method, path, content, {"Content-Type": "application/json"})
                response = connection.getresponse()
                return response.status, json.loads(response.read() or "null")
            except (OSError, HTTPException):
                return None, None


def answers_of(server):
    """Its position and its lists, if it stood at the log's end from the first to the last."""
    if facts := server.ask("GET", "/v1/model")[1]:
        lists = [server.ask("GET", f"/v1/recommend?user={user}&n=200") for user in ("a", "c", 1)]
        if server.ask("GET", f"/v1/model?after={facts['position'] + 1}")[0] == 422:
            return facts["position"], lists


class Load:
    """Clients that send each request to any server, and try again until it is acknowledged."""

    def __init__(self, servers, seed, pause):
        self.servers, self.seed, self.pause = servers, seed, pause
        self.has_failed = False
        self.expected, self.hidden, self.forgotten = {}, set(), []
        self.counts, self.stopping, self._counting = Counter(), threading.Event(), threading.Lock()
        self.open = threading.Event()  # while it is not, the clients wait
        self.open.set()

    def count(self, name, number=1):
        with self._counting:
            self.counts[name] += number

    def insist(self, method, path, body=None):
        def attempt():
            self.open.wait()
            assert not self.has_failed
            status, answer = random.choice(self.servers).ask(method, path, body)
            assert status in (200, 204, 503, None), (path, status, answer)
            self.count("failed requests" if status in (503, None) else "requests")
            return status in (200, 204) and [answer]

        return wait_for(attempt, 600, 0.05)[0]

    def send_events(self, user):
        rng, ids = random.Random(f"{self.seed} {user}"), itertools.count()
        expected = self.expected[user] = Counter()
        while not self.stopping.wait(self.pause):
            items = list(map(str, rng.choices(ITEMS, k=rng.choice([1, 1, 5, 20]))))
            events = [{"user": user, "item": item, "id": f"{user}/{next(ids)}"} for item in items]
            receipt = self.insist("POST", "/v1/events", {"events": events})
            assert receipt["duplicates"] in (0, len(events)), "a batch was stored in part"
            expected.update(items)
            self.count("events", len(events))
            self.count("batches stored but not answered", bool(receipt["duplicates"]))
            found = self.insist("GET", f"/v1/user?user={user}&after={receipt['position']}")
            assert {row["item"]: row["value"] for row in found["items"]} == expected

    def keep_house(self):
        for number in itertools.count():
            if self.stopping.wait(10 * self.pause):
                return
            item, user = f"hidden-{number}", f"leaver-{number}-"
            self.insist("PUT", f"/v1/hidden?item={item}")
            self.hidden.add(item)
            self.insist("POST", "/v1/events", {"events": [{"user": user, "item": 1, "id": user}]})
            self.count("events")
            self.insist("DELETE", f"/v1/user?user={user}")
            self.forgotten.append(user)

    def read(self):
        while not self.stopping.wait(self.pause):
            assert len(self.insist("GET", "/v1/recommend?user=1")["items"]) == 10

    def keep_comparing(self):
        """A refit would hide a difference between replicas, so look for one all along."""
        while not self.stopping.wait(1):
            self.open.clear()
            time.sleep(0.1)
            found = [each for each in map(answers_of, self.servers) if each]
            self.open.set()
            for (position, one), (its_position, other) in itertools.combinations(found, 2):
                if position == its_position:
                    assert one == other, f"two replicas differ at position {position}"
                    self.count("comparisons")

    def switch(self, file):
        """Deploy a file, or roll back. Faults may cut that short, or have made it needless."""
        asked = ("PUT", "/v1/model", file.read_bytes()) if file else ("POST", "/v1/model/rollback")
        self.open.wait()
        status, answer = random.choice(self.servers).ask(*asked)
        assert status in (200, 409, 503, None), answer
        assert status != 409 or re.search("again|no model to return", answer["error"]), answer
        self.count("deploys and rollbacks", status == 200 and "already" not in str(answer))
        return answer

    def keep_switching(self, files):
        rng = random.Random(self.seed)
        while not self.stopping.wait(1.5):
            self.switch(rng.choice([*files, None]))

    @contextmanager
    def running(self, *more):
        with ThreadPoolExecutor(8) as pool:
            tasks = [pool.submit(self.send_events, user) for user in "abc"]
            tasks += map(pool.submit, (self.keep_house, self.read, *more))
            try:
                yield lambda: any(task.result() for task in tasks if task.done())
            except BaseException:
                self.has_failed = True
                raise
            finally:
                self.stopping.set()
                self.open.set()
            for task in tasks:
                task.result()

    def check(self, url):
        """Every server has each acknowledged change once, and they all give the same answers."""

        def answers():
            found = list(map(answers_of, self.servers))
            return all(found) and len({position for position, _ in found}) == 1 and found

        first, *others = wait_for(answers, 300)
        assert all(other == first for other in others)
        self.servers[0].ask("POST", "/v1/refit")  # when it is over, no job holds erasure back
        wait_for(lambda: not self.servers[0].ask("GET", "/v1/model")[1]["refit"]["running"], 300)
        for server in self.servers:
            assert server.ask("GET", "/v1/model")[1]["events_applied"] == self.counts["events"]
            assert set(server.ask("GET", "/v1/hidden")[1]["items"]) == self.hidden
            for user, expected in self.expected.items():
                rows = server.ask("GET", f"/v1/user?user={user}")[1]["items"]
                assert {row["item"]: row["value"] for row in rows} == expected
            for user in self.forgotten:
                assert server.ask("GET", f"/v1/user?user={user}")[0] == 404
        for server in self.servers:
            server.kill(signal.SIGTERM)
            notes = server.notes.read_text()
            assert notes.endswith("Stopped.\n")
            assert "Traceback" not in notes, notes[notes.index("Traceback") :][:3000]
            self.count("refits", notes.count("Refitted in"))
            self.count("reloads of the snapshot", notes.count("moved on without"))
        for server in self.servers:
            assert b"leaver-" not in bytes_in(server.state, url)
        self.count("users forgotten", len(self.forgotten))


@contextmanager
def stage(count, url, *flags):
    """Running servers, and three model files of which the first is live."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        data = pc.read(synthetic.events(300, 200, 4000) | {"time": ["2024-01-01"] * 4000})
        files = [folder / f"{seed}.penchant" for seed in range(3)]
        for seed, file in enumerate(files):
            pc.fit(data, pc.EALS(factors=8, epochs=3, seed=seed), progress=False).save(file)
        command = [sys.executable, "-m", __spec__.name, "parent", "--model", files[0]]
        environment = {k: v for k, v in os.environ.items() if not k.startswith("PENCHANT")}
        environment["PYTHONPATH"] = os.pathsep.join(sys.path)
        environment["OPENBLAS_NUM_THREADS"] = "1"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        parent = stack.enter_context(subprocess.Popen(command, env=environment, **pipes))
        flags += ("--snapshot-every", "0.3s")
        servers = [Server(parent, folder, files[0], url, flags) for _ in range(count)]
        for server in servers:
            server.start()
            stack.callback(server.kill)
        for server in servers:
            server.wait()
        yield servers, files


def kill_replicas(kills, database_kills, seed):
    rng, cluster = random.Random(seed), Cluster()
    faults = ["replica"] * kills + ["database"] * database_kills + ["connections"] * (kills // 4)
    rng.shuffle(faults)
    with ExitStack() as stack:
        stack.callback(cluster.remove)
        relay, url = stack.enter_context(closing(Relay(cluster.port))), cluster.new_database()
        relayed = url.replace(f":{cluster.port}/", f":{relay.port}/")
        servers, files = stack.enter_context(stage(3, relayed, "--refit-every", "3s"))
        load = Load(servers, seed, 0.03)
        works = (load.keep_comparing, lambda: load.keep_switching(files))
        with load.running(*works) as look_for_failures:
            for fault in faults:
                time.sleep(rng.uniform(0, 0.5))
                look_for_failures()
                if fault == "replica":
                    (victim := rng.choice(servers)).wait()
                    victim.kill()
                    victim.start()
                    continue
                for server in servers:  # a start needs the database
                    server.wait()
                if fault == "database":
                    cluster.kill()
                    for server in servers:
                        assert server.ask("GET", "/v1/recommend?user=1")[0] == 200
                    time.sleep(rng.uniform(0, 1))
                    cluster.start()
                else:
                    relay.to_drop = rng.randint(1, 4)
                    wait_for(lambda: look_for_failures() or relay.to_drop <= 0)
            for server in servers:
                server.wait()
            # On a busy machine, the faults of a short run can cut every deploy short.
            wait_for(lambda: look_for_failures() or load.counts["deploys and rollbacks"], 300)
        load.check(url)
        return {**Counter(faults), "connections": relay.dropped, **load.counts}


def kill_single(kills, seed):
    rng = random.Random(seed)
    with stage(1, None, "--refit-every", "0.5s") as ((server,), files):
        load = Load([server], seed, 0.01)
        with load.running(lambda: load.keep_switching(files)) as look_for_failures:
            for _ in range(kills):
                if rng.random() < 0.9:  # otherwise, while it starts
                    server.wait()
                    load.open.set()
                    goal = load.counts["requests"] + rng.randrange(12)
                    wait_for(lambda n=goal: look_for_failures() or load.counts["requests"] >= n)
                time.sleep(rng.expovariate(1 / 0.1))
                look_for_failures()
                assert server.is_alive(), server.notes.read_text()[-2000:]
                server.kill()
                load.open.clear()
                server.start()
            server.wait()
        load.check(None)
        return {"kills": kills, **load.counts}


def deploy_under_load(url, rounds=20):
    with stage(3 if url else 1, url) as (servers, files):
        load = Load(servers, 0, 0.01)
        first = servers[0].ask("GET", "/v1/model")[1]["model_id"]
        with load.running():
            for number in range(rounds):
                for file in (files[1 + number % 2], None):
                    sent = load.counts["events"]
                    wait_for(lambda sent=sent: load.counts["events"] > sent)
                    outcome = load.switch(file)
                    assert (outcome["model_id"] == first) == (file is None)
                    for server in servers:
                        facts = server.ask("GET", f"/v1/model?after={outcome['position']}")[1]
                        assert facts["model_id"] == outcome["model_id"]
        load.check(url)
        assert load.counts["failed requests"] == 0
        assert load.counts["deploys and rollbacks"] == 2 * rounds
        return dict(load.counts)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("run", choices=["replicas", "single", "deploys", "parent"])
    parser.add_argument("--kills", type=int)
    parser.add_argument("--database-kills", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--model", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.run == "parent":
        fork_servers(options.model)
    elif options.run == "replicas":
        print(kill_replicas(options.kills or 200, options.database_kills, options.seed))
    elif options.run == "single":
        print(kill_single(options.kills or 1000, options.seed))
    else:
        print(deploy_under_load(shared_cluster().new_database() if options.postgres else None))


if __name__ == "__main__":
    main()
