"""Two executor processes, of which one is killed. A JVM has one session, so this has its own."""

import json
import os
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial
from ipaddress import ip_address
from pathlib import Path
from unittest.mock import patch

import psutil
import pytest

import penchant as pc
from penchant.kernels.problems import ITEMS, USERS
from penchant.spark import backend
from tests.spark.sessions import QUICK, frame, loopback_session
from tests.spark.subjects import RECIPES, shop

RECIPE = replace(RECIPES["eals"], epochs=3)
SETTINGS = {
    **QUICK,
    "spark.executor.memory": "512m",
    "spark.shuffle.io.maxRetries": "0",  # otherwise a dead executor is retried for 15 seconds
    "spark.locality.wait": "0",  # so that tasks use both executors, and blocks that are remote
}


def test_a_killed_executor_changes_nothing(tmp_path):
    root = Path(__file__).parents[2]
    subprocess.run(
        [sys.executable, "-m", "tests.spark.test_cluster", tmp_path],
        cwd=root,
        check=True,
        timeout=1200,
    )
    runs = json.loads((tmp_path / "runs.json").read_text())
    assert runs["exposed"] == []
    assert len(set(runs["killed"])) == 2
    assert runs["with copies"] == runs["undisturbed"]
    assert runs["with checkpoints"] == runs["undisturbed"]
    local = pc.fit(pc.read(shop(RECIPE)), RECIPE)
    assert runs["undisturbed"]["losses"] == pytest.approx(local.losses, rel=1e-4)


def executors(processes):
    found = []
    for process in processes:
        try:
            if any(word.endswith("CoarseGrainedExecutorBackend") for word in process.cmdline()):
                found.append(process)
        except psutil.NoSuchProcess:
            continue
    return found


def exposed_ports():
    """Where the driver's JVM and the executors listen, other than on loopback."""
    exposed = []
    own = psutil.Process()
    for process in [*own.children(), *executors(own.children(recursive=True))]:
        for each in process.net_connections():
            address = ip_address(each.laddr.ip)
            address = getattr(address, "ipv4_mapped", None) or address
            if each.status == psutil.CONN_LISTEN and not address.is_loopback:
                exposed.append(each.laddr)
    return exposed


def wait_for_two_executors(spark, gone):
    """The worker starts another in place of one that dies."""
    while True:
        summaries = spark.sparkContext._jsc.sc().statusStore().executorList(True)
        ids = {summaries.apply(at).id() for at in range(summaries.size())} - {"driver"}
        if len(ids) == 2 and max(map(int, ids)) > gone:
            return
        time.sleep(0.2)


def solve_then_die(order, fatal_side, recipe, side, *arguments):
    """The first task to take the order kills the executor that runs it, before it has answered."""
    solved = backend._solve(recipe, side, *arguments)
    if side != fatal_side:
        return solved
    (executor,) = executors(psutil.Process().parents())
    try:
        order.rename(order.with_name(f"killed-{executor.pid}"))
    except FileNotFoundError:
        return solved
    executor.kill()
    os._exit(1)


def main(folder):
    with loopback_session("local-cluster[2,1,512]", folder, SETTINGS) as spark:
        events, order = frame(spark, shop(RECIPE)), folder / "kill"

        def killed():
            return [each.name for each in folder.glob("killed-*")]

        def outcome(**options):
            wait_for_two_executors(spark, len(killed()))
            model = pc.spark.fit(events, RECIPE, blocks=2, **options)
            factors = [sorted(each.collect()) for each in (model.user_factors, model.item_factors)]
            return {"losses": model.losses, "factors": factors}

        def killed_in_the_second_epoch(side):
            with patch.object(backend, "_solve", partial(solve_then_die, order, side)):
                return outcome(on_epoch=lambda epoch: epoch.epoch == 1 and order.touch())

        runs = {"undisturbed": outcome(), "exposed": exposed_ports()}
        runs["with copies"] = killed_in_the_second_epoch(USERS)
        spark.sparkContext.setCheckpointDir(str(folder / "checkpoints"))
        runs["with checkpoints"] = killed_in_the_second_epoch(ITEMS)
    (folder / "runs.json").write_text(json.dumps({**runs, "killed": killed()}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
