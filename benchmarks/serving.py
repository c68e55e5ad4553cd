"""Requests a second and latency of `penchant serve` on loopback, beside an empty route.

    python -m benchmarks.serving [--seconds 1.5] [--rounds 3] [--ratios] [--synthetic ITEMS]

The model is EALS with 64 factors on Gowalla (40,981 items), and held-out check-ins are the writes.
The empty route is a bare FastAPI application under the same uvicorn settings, so Penchant's guards
and metrics count against it. The load comes from this process, over keep-alive connections.
"""

import argparse
import asyncio
import itertools
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import uvloop

import penchant as pc
from benchmarks import datasets, synthetic

READERS = 8
WRITERS = 16
RATIO_CASES = ("empty route", "reads", "reads with a placement", "reads under 500 single writes/s")


def request(method: str, path: str, body: object = None) -> bytes:
    content = b"" if body is None else json.dumps(body).encode()
    head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\n"
    if method != "GET":
        head += f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n"
    return f"{head}\r\n".encode() + content


@dataclass
class Load:
    """Each connection sends its next request on getting an answer, or at `rate` a second in all."""

    requests: Iterator[bytes]
    connections: int
    rate: float | None = None
    events: int = 0  # in a request


class Connection(asyncio.Protocol):
    def __init__(self) -> None:
        self.buffer = b""

    def connection_made(self, transport) -> None:
        self.transport = transport

    def ask(self, message: bytes) -> asyncio.Future:
        self.answered = asyncio.get_running_loop().create_future()
        self.transport.write(message)
        return self.answered

    def data_received(self, data: bytes) -> None:
        self.buffer += data
        head, ended, body = self.buffer.partition(b"\r\n\r\n")
        if ended and len(body) >= int(re.search(rb"content-length: (\d+)", head)[1]):
            self.buffer = b""
            if head.startswith(b"HTTP/1.1 2"):
                self.answered.set_result(body)
            else:
                self.answered.set_exception(RuntimeError(head + body))


async def connect(port: int) -> Connection:
    return (await asyncio.get_running_loop().create_connection(Connection, "127.0.0.1", port))[1]


async def ask_once(port: int, message: bytes) -> dict:
    connection = await connect(port)
    answer = json.loads(await connection.ask(message))
    connection.transport.close()
    return answer


async def measure(port: int, loads: list[Load], seconds: float) -> list[list[float]]:
    """For each load: requests a second, and p50 and p99 in milliseconds."""

    async def client(load: Load, place: int, latencies: list[float]) -> None:
        connection = await connect(port)
        for turn in itertools.count(place, load.connections):
            if load.rate and (early := start + turn / load.rate - time.perf_counter()) > 0:
                await asyncio.sleep(min(early, seconds))
            message = next(load.requests)
            if (sent := time.perf_counter()) >= start + seconds:
                break
            await connection.ask(message)
            latencies.append(time.perf_counter() - sent)
        connection.transport.close()

    start, found = time.perf_counter(), [[] for _ in loads]
    await asyncio.gather(
        *(
            client(load, place, latencies)
            for load, latencies in zip(loads, found, strict=True)
            for place in range(load.connections)
        )
    )
    took = time.perf_counter() - start
    return [[len(each) / took, *np.percentile(each, [50, 99]) * 1e3] for each in found]


@contextmanager
def started(*arguments: object, **environment: str) -> Iterator[tuple[subprocess.Popen, int, str]]:
    """A Python process, its port, and what it said before it was ready."""
    command = [sys.executable, *map(str, arguments)]
    options = {"env": os.environ | environment, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **options) as process:
        try:
            said = ""
            while not (found := re.search(r"127\.0\.0\.1:(\d+)", said)):
                said += (line := process.stderr.readline())
                if not line:
                    raise SystemExit(said)
            yield process, int(found[1]), said
        finally:
            process.kill()


def serve_nothing() -> None:
    import uvicorn
    from fastapi import FastAPI, Response

    from penchant.server.running import configuration

    app = FastAPI()

    @app.get("/")
    async def empty() -> Response:
        return Response()

    listener = socket.create_server(("127.0.0.1", 0))
    print(f"127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    uvicorn.Server(configuration(app)).run([listener])


def writes(test: pc.Interactions, size: int, name: str) -> Iterator[bytes]:
    """Every event has an id of its own, as from a client that retries."""
    columns = test.columns()
    order = np.random.default_rng(size).permutation(len(test))
    pairs = zip(columns["user"][order].tolist(), columns["item"][order].tolist(), strict=True)
    events = (
        {"user": user, "item": item, "id": f"{name}-{count}"}
        for count, (user, item) in enumerate(itertools.cycle(pairs))
    )
    while True:
        yield request("POST", "/v1/events", {"events": list(itertools.islice(events, size))})


def report(cases: dict[str, tuple[int, list[Load]]], seconds: float, rounds: int) -> None:
    """The cases take turns, and each figure is the median of its rounds."""
    runs = {name: [] for name in cases}
    for port, loads in cases.values():
        uvloop.run(measure(port, loads, 0.2))
    for _, (name, (port, loads)) in itertools.product(range(rounds), cases.items()):
        runs[name].append(uvloop.run(measure(port, loads, seconds)))
    medians = {name: np.median(found, axis=0) for name, found in runs.items()}
    print(f"{'':44}{'requests/s':>11}{'p50 ms':>9}{'p99 ms':>9}{'events/s':>10}")
    for name, (_, loads) in cases.items():
        for place, (load, (rate, p50, p99)) in enumerate(zip(loads, medians[name], strict=True)):
            events = f"{rate * load.events:10,.0f}" if load.events else ""
            print(
                f"{'  those writes' if place else name:44}{rate:11,.0f}{p50:9.2f}{p99:9.2f}{events}"
            )
    rate, _, p99 = medians["reads"][0]
    print(f"\nReads reach {rate / medians['empty route'][0][0]:.2f} of the empty route's rate.")
    print(f"A placement adds {rate / medians['reads with a placement'][0][0] - 1:.0%} to a read.")
    for name in cases:
        if name.startswith("reads under"):
            print(f"The p99 of {name} is {medians[name][0][2] / p99:.1f} times that without.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seconds", type=float, default=1.5, help="for each case, in each round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--ratios", action="store_true", help="only the cases that ratios need")
    parser.add_argument("--synthetic", type=int, metavar="ITEMS", help="in place of Gowalla")
    parser.add_argument("--serve-nothing", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve_nothing:
        return serve_nothing()
    if items := options.synthetic:
        train, test = pc.split.random(pc.read(synthetic.events(items, items, 30 * items)))
    else:
        train, test = datasets.gowalla()
    model = pc.fit(train, pc.EALS(factors=64), progress=False)
    print(model)
    users = np.random.default_rng(0).permutation(model.user_ids).tolist()
    lists, placed = (
        itertools.cycle([request("GET", f"/v1/recommend?user={user}&n=10{more}") for user in users])
        for more in ("", "&placement=home")
    )
    reads, singles, hundreds = Load(lists, READERS), writes(test, 1, "a"), writes(test, 100, "b")

    with tempfile.TemporaryDirectory() as folder:
        model.save(file := Path(folder, "model.penchant"))
        serve = ("-c", "from penchant.cli.main import main; main()", "serve", file, "--port", 0)
        serve += ("--state", Path(folder, "state"))
        with (
            started("-m", "benchmarks.serving", "--serve-nothing") as (_, bare, _),
            started(*serve) as (_, port, _),
        ):
            cases = {
                "empty route": (bare, [Load(itertools.repeat(request("GET", "/")), READERS)]),
                "reads": (port, [reads]),
                "reads with a placement": (port, [Load(placed, READERS)]),
                "reads, one at a time": (port, [Load(lists, 1)]),
                "reads under 500 single writes/s": (port, [reads, Load(singles, WRITERS, 500, 1)]),
                "reads under 20 batches of 100/s": (port, [reads, Load(hundreds, 2, 20, 100)]),
                "mix: reads beside unpaced single writes": (
                    port,
                    [reads, Load(singles, 8, None, 1)],
                ),
                "single writes, one at a time": (port, [Load(singles, 1, None, 1)]),
                "single writes": (port, [Load(singles, WRITERS, None, 1)]),
                "batches of 100": (port, [Load(hundreds, 4, None, 100)]),
            }
            if options.ratios:
                cases = {name: cases[name] for name in RATIO_CASES}
                return report(cases, options.seconds, options.rounds)
            report(cases, options.seconds, options.rounds)

            uvloop.run(ask_once(port, request("POST", "/v1/refit")))
            ((rate, p50, p99),) = uvloop.run(measure(port, [reads], 0.5))
            facts = uvloop.run(ask_once(port, request("GET", "/v1/model")))
            if facts["refit"]["running"]:
                print(f"Reads as a refit starts: {rate:,.0f}/s, p50 {p50:.2f}, p99 {p99:.2f} ms.")

        serve = (*serve[:-1], Path(folder, "crashed"))
        with started(*serve) as (_, port, _):
            for message in itertools.islice(writes(test, 1000, "c"), 99):
                uvloop.run(ask_once(port, message))
        killed = time.perf_counter()
        with started(*serve) as (_, _, said):
            print(
                f"Ready {time.perf_counter() - killed:.1f} s after SIGKILL. {said.splitlines()[0]}"
            )


if __name__ == "__main__":
    main()
