"""Measure Penchant beside its peers, and print the tables of docs/speed.md."""

import argparse
from importlib import import_module

from benchmarks.speed.timing import THREADS, Plan
from benchmarks.speed.workloads import NAMES

# Imported one by one, so that a part needs only its own peers.
_PARTS = {
    "implicit": "implicit_als.run",
    "defaults": "implicit_als.run_defaults",
    "chart": "chart.run",
    "eals": "elementwise.run",
    "ratings": "ratings.run",
    "top": "ranking.run",
    "single": "ranking.run_single",
    "threads": "threads.run",
    "csv": "processes.run",
    "first-run": "processes.run_first",
    "ceilings": "ceilings.run",
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=list(_PARTS))
    parser.add_argument("--data", nargs="+", choices=NAMES, default=list(NAMES))
    parser.add_argument("--factors", nargs="+", type=int, default=[64, 256])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    for part in options.parts:
        print(f"## {part}, on {THREADS} threads\n", flush=True)
        module, function = _PARTS[part].split(".")
        run = getattr(import_module(f"benchmarks.speed.{module}"), function)
        run(Plan(options.data, options.factors, options.rounds))


main()
