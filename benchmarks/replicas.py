"""The rate of writes on each store, and the lag from one replica to another, on loopback.

    python -m benchmarks.replicas [--seconds 2] [--rounds 3] [--model FILE]

The model and the writes are those of benchmarks.serving. PostgreSQL has its default settings, so
both stores sync each commit. The lag runs from an event's acknowledgement by one replica until a
plain read of the other shows its position. That is read every 2 ms, and the wait counts as lag.
"""

import argparse
import asyncio
import itertools
import json
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import uvloop

import penchant as pc
from benchmarks import datasets
from benchmarks.cluster import Cluster
from benchmarks.serving import WRITERS, Load, connect, measure, request, started, writes

RATE = 500  # events a second, while the lag is measured


async def lags(
    writer: int, reader: int, events: Iterator[bytes], seconds: float
) -> tuple[float, np.ndarray]:
    """The events a second that were reached, and each one's lag in milliseconds."""
    acknowledged, seen, start = [], [], time.perf_counter()

    async def send(place: int) -> None:
        connection = await connect(writer)
        for turn in range(place, int(seconds * RATE), WRITERS):
            await asyncio.sleep(max(0, start + turn / RATE - time.perf_counter()))
            answer = await connection.ask(next(events))
            acknowledged.append((json.loads(answer)["position"], time.perf_counter()))
        connection.transport.close()

    sending = asyncio.gather(*map(send, range(WRITERS)))
    connection = await connect(reader)
    while not (sending.done() and seen[-1][0] >= max(acknowledged)[0]):
        answer = await connection.ask(request("GET", "/v1/model"))
        seen.append((json.loads(answer)["position"], time.perf_counter()))
        await asyncio.sleep(0.002)
    await sending
    connection.transport.close()
    (positions, sent), (reached, when) = np.array(acknowledged).T, np.array(seen).T
    lag = when[np.searchsorted(reached, positions)] - sent
    return len(sent) / (sent.max() - start), 1e3 * lag.clip(0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seconds", type=float, default=2, help="for each case, in each round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--model", type=Path, help="a file to keep the fitted model in")
    options = parser.parse_args()
    train, test = datasets.gowalla()
    singles, hundreds = writes(test, 1, "a"), writes(test, 100, "b")
    loads = {
        "single events, one at a time": Load(singles, 1, None, 1),
        "single events, 16 connections": Load(singles, WRITERS, None, 1),
        "batches of 100, 4 connections": Load(hundreds, 4, None, 100),
    }
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if not (file := options.model or folder / "model.penchant").exists():
            pc.fit(train, pc.EALS(factors=64), progress=False).save(file)
        stack.callback((cluster := Cluster()).remove)
        states = (folder / str(number) for number in itertools.count())

        def serve(**environment: str) -> int:
            command = ("-c", "from penchant.cli.main import main; main()", "serve", file)
            flags = ("--port", 0, "--state", next(states))
            return stack.enter_context(started(*command, *flags, **environment))[1]

        shared = {"PENCHANT_DATABASE_URL": cluster.new_database()}
        first, second = serve(**shared), serve(**shared)
        uvloop.run(lags(first, second, singles, 1))
        rate, lag = uvloop.run(lags(first, second, singles, 10 * options.seconds))
        p50, p99, most = np.percentile(lag, [50, 99, 100])
        print(f"Lag at {rate:.0f} events/s: p50 {p50:.0f}, p99 {p99:.0f}, at most {most:.0f} ms.")

        stores = {
            "SQLite": serve(),
            "PostgreSQL": serve(PENCHANT_DATABASE_URL=cluster.new_database()),
            "2 replicas": first,
        }
        runs = {(name, store): [] for name in loads for store in stores}
        for _, (name, store) in itertools.product(range(options.rounds), runs):
            (found,) = uvloop.run(measure(stores[store], [loads[name]], options.seconds))
            runs[name, store].append(found)
    print(f"{'':44}{'events/s':>10}{'p50 ms':>9}{'p99 ms':>9}")
    for (name, store), found in runs.items():
        rate, p50, p99 = np.median(found, axis=0)
        print(f"{name:32}{store:12}{rate * loads[name].events:10,.0f}{p50:9.1f}{p99:9.1f}")


if __name__ == "__main__":
    main()
