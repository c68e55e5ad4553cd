"""Short forms of the runs in faults.py, and the commands that call a running server."""

import os
import socket

import pytest

import penchant as pc
from benchmarks import synthetic
from penchant.cli.main import run
from tests.server import faults
from tests.server.harness import TOKEN, database_of, running

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="these tests fork")]


def test_20_deploys_and_rollbacks_under_load_fail_no_request(tmp_path):
    assert faults.deploy_under_load(database_of(tmp_path))["events"] > 40


@pytest.mark.sqlite
def test_a_single_server_is_killed_during_refits_and_deploys():
    assert faults.kill_single(20, seed=1)["failed requests"] > 5


@pytest.mark.postgres
def test_replicas_their_database_and_their_connections_are_killed():
    counts = faults.kill_replicas(20, 2, seed=1)
    assert counts["batches stored but not answered"]
    assert counts["comparisons"]
    assert counts["deploys and rollbacks"]


def test_the_commands(shop_file, trained, tmp_path, monkeypatch, capsys):
    def command(*words):
        return run([*map(str, words), "--url", url]), *capsys.readouterr()

    large = trained(pc.read(synthetic.events(9000, 9000, 60_000)))  # past the limit on other bodies
    with running(shop_file, tmp_path, token=TOKEN) as server:
        url = f"{server.url}/"
        monkeypatch.delenv("PENCHANT_TOKEN", raising=False)
        code, _, said = command("deploy", large)
        assert (code, "The token is missing or wrong" in said) == (1, True)
        monkeypatch.setenv("PENCHANT_TOKEN", TOKEN)
        server.http.headers["Authorization"] = f"Bearer {TOKEN}"
        for words, is_large in ((("deploy", large), True), (("rollback",), False)):
            code, printed, _ = command(*words)
            facts = server.get("/v1/model")
            assert (code, printed) == (0, f"Model {facts['model_id']} is live.\n")
            assert (facts["users"] > 600) == is_large
        assert command("rollback")[2].startswith("Error: There is no model to return to")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        for url, cause in (  # noqa: B007
            (f"http://{address}", "Cannot reach 127.0.0.1"),
            (f"http://shop:hunter2@{address}", "must look like"),
            (address, "must look like"),
        ):
            code, _, said = command("rollback")
            assert (code, cause in said, "hunter2" in said) == (1, True, False)
