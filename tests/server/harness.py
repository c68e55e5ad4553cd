"""Servers for tests: one inside this process, and the real command on loopback."""

import atexit
import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import httpx
import numpy as np
from fastapi.testclient import TestClient

import penchant as pc
from benchmarks.cluster import Cluster
from penchant.server.http.app import application
from penchant.server.http.tokens import Tokens
from penchant.server.service import Service
from penchant.server.settings import Settings

EXAMPLES = Path(__file__).parents[2] / "examples"
TOKEN = "a-token-only-for-tests"
DAY = 86400
ON_POSTGRES = os.environ.get("PENCHANT_TEST_STORE") == "postgres"
AWKWARD_IDS = [
    *("7", "007", str(2**53), str(2**53 + 1), str(2**70), "-1", "1E3", "#5", "NA"),
    *("a/b c", "Zoë", "a+b&c=%41", "nul\x00byte", " padded ", "x" * 1024),
]


def wait_for(condition, seconds=120, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return found


@cache
def shared_cluster():
    cluster = Cluster(fsync="off")
    atexit.register(cluster.remove)
    return cluster


@cache
def database_of(state):
    """The URL of the database that goes with a state folder. None when testing SQLite."""
    return shared_cluster().new_database() if ON_POSTGRES else None


def sql(url, statement, parameters=None):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else None


def bytes_in(folder, url=None):
    """All that is stored in a folder and its database, but the id that each start draws anew."""
    held = [file.read_bytes() for file in folder.iterdir() if file.name != "replica"]
    if url := url or (not (folder / "log.sqlite").exists() and database_of(folder)):
        for table in ("entries", "forgotten", "model_parts", "counts"):
            rows = sql(url, f"SELECT * FROM penchant.{table} ORDER BY 1, 2")
            held += [c if isinstance(c, bytes) else str(c).encode() for row in rows for c in row]
    return b"".join(held)


def as_json(found):
    rows = zip(found.items, found.scores, found.labels, strict=True)
    items = [{"item": item, "score": score, "label": label} for item, score, label in rows]
    return {"items": items, "source": found.source}


def assert_same_model(found, expected):
    assert list(map(str, found.user_ids)) == list(map(str, expected.user_ids))
    assert list(map(str, found.item_ids)) == list(map(str, expected.item_ids))
    assert list(map(str, found.hidden_items)) == list(map(str, expected.hidden_items))
    np.testing.assert_array_equal(found.user_factors, expected.user_factors)
    np.testing.assert_array_equal(found.item_factors, expected.item_factors)


class Calls:
    """Requests that must succeed, over `self.http`."""

    def call(self, method, path, body=None, **query):
        response = self.http.request(method, path, params=query, json=body)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def get(self, path, **query):
        return self.call("GET", path, **query)

    def send(self, *events):
        """Each event is a dict, or (user, item)."""
        listed = [e if isinstance(e, dict) else {"user": e[0], "item": e[1]} for e in events]
        receipt = self.call("POST", "/v1/events", {"events": listed})
        self.position = receipt.pop("position")
        return receipt

    def try_deploy(self, file, **query):
        return self.http.put("/v1/model", content=Path(file).read_bytes(), params=query)

    def deploy(self, file, **query):
        response = self.try_deploy(file, **query)
        assert response.is_success, response.text
        return response.json()

    def roll_back(self):
        return self.call("POST", "/v1/model/rollback")

    def listed(self, user, **query):
        return [row["item"] for row in self.get("/v1/recommend", user=user, **query)["items"]]

    def values(self, user):
        """The value of each of a user's pairs, or None for an unknown user."""
        response = self.http.get("/v1/user", params={"user": user})
        if response.status_code == 404:
            return None
        return {row["item"]: row["value"] for row in response.json()["items"]}

    def refit(self):
        self.call("POST", "/v1/refit")
        return self.end_of_refit()

    def end_of_refit(self):
        wait_for(lambda: not self.get("/v1/model")["refit"]["running"])
        return self.get("/v1/model")["refit"]

    def metric(self, name):
        found = re.search(rf"^{re.escape(name)} (\S+)$", self.http.get("/metrics").text, re.M)
        return float(found[1])


class Inside(Calls):
    """The whole application in this process, with no socket."""

    def __init__(self, model_file, state, tokens=(), **settings):
        settings = {"snapshot_every": DAY, "retention": 30 * DAY, **settings}
        if "database_url" not in settings:
            settings["database_url"] = database_of(state)
        self.state, self.database = state, settings["database_url"]
        self._stack = ExitStack()
        self.service = self._stack.enter_context(Service(Settings(model_file, state, **settings)))
        self.app = application(self.service, Tokens(dict(tokens)))
        self.http = self._stack.enter_context(TestClient(self.app, "http://127.0.0.1:8000"))

    def snapshot(self):
        assert self.service.snapshots.save()

    def saved(self):
        """The store's snapshot."""
        return self.service.store.load()[0]

    def stop(self):
        self._stack.close()

    def crash(self):
        """Stop without the last snapshot."""
        self.service.snapshots.save = lambda: False
        self.stop()


class Process(Calls):
    """`penchant serve` on a free port of loopback."""

    def __init__(self, model_file, state, *flags, token=None):
        ours = re.compile("PENCHANT.*(TOKEN|URL)")
        environment = {k: v for k, v in os.environ.items() if not ours.match(k)}
        if url := database_of(state):
            environment["PENCHANT_DATABASE_URL"] = url
        if token:
            environment["PENCHANT_TOKEN"] = token
        environment["PYTHONPATH"] = str(Path(pc.__file__).parents[1])
        command = [sys.executable, "-c", "from penchant.cli.main import main; main()", "serve"]
        self.process = subprocess.Popen(
            [*command, model_file, "--state", state, "--port", "0", *flags],
            env=environment,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.state, self.notes, self.http = state, "", None

    def wait_until_ready(self):
        for line in self.process.stderr:
            self.notes += line
            if found := re.search(r"http://127\.0\.0\.1:\d+", line):
                self.url = found[0]
                self.http = self.client()
                return
        raise AssertionError(f"The server did not start:\n{self.notes}")

    def client(self):
        return httpx.Client(base_url=self.url, timeout=120, trust_env=False)

    def finish(self):
        """Wait for the end, and give the exit code."""
        if not self.process.stderr.closed:
            self.notes += self.process.communicate(timeout=120)[1]
        return self.process.returncode


@contextmanager
def running(*arguments, **options):
    server = Process(*arguments, **options)
    try:
        server.wait_until_ready()
        yield server
    finally:
        server.process.kill()
        server.finish()
        if server.http:
            server.http.close()
