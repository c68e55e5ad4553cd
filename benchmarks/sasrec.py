"""`Blend` beside a transformer, SASRec, on each user's last review in Amazon Beauty.

python -m venv .venv-sasrec && .venv-sasrec/bin/pip install "rectools[torch]"
PENCHANT_DATA=... python -m benchmarks.sasrec .venv-sasrec/bin/python [--minutes 15]
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import penchant as pc
from benchmarks import next_data
from benchmarks.speed.timing import print_table

# Without these, glibc hands each batch's tensors back to the system, which slows PyTorch.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "4000000000"}


def row(name: str, training: float, listing: float, scores: dict[str, float]) -> dict:
    return {
        "Model": name,
        "Training (s)": training,
        "Everyone's lists (s)": listing,
        "NDCG@10": f"{scores['ndcg']:.4f}",
        "Hit rate": f"{scores['hit_rate']:.4f}",
    }


def rows(python: str, minutes: float) -> Iterator[dict]:
    """Both sides train on one thread, and are timed by the CPU time that they use."""
    early, late = next_data.last_rows(next_data.ordered("amazon-beauty"))
    train, test = pc.read(early), pc.read(late)
    for _ in range(2):  # the first compiles the kernels
        started = time.process_time()
        model = pc.fit(train, pc.Blend(ordered=True), threads=1, progress=False)
        fitted = time.process_time()
        lists = model.recommend_many()
        listed = time.process_time()
    scores = pc.evaluate(pd.DataFrame(lists), test, train=train)
    yield row("`Blend(ordered=True)`", fitted - started, listed - fitted, scores)

    with TemporaryDirectory() as folder:
        pd.DataFrame(early).to_csv(Path(folder, "train.csv"), index=False)
        peer = Path(__file__).with_name("sasrec_peer.py")
        command = [python, "-I", peer, folder, str(60 * minutes)]
        subprocess.run(command, check=True, env=os.environ | KEEP_MEMORY, stdout=sys.stderr)
        for file in sorted(Path(folder).glob("lists-*.csv")):
            _, epochs, training, listing = file.stem.split("-")
            scores = pc.evaluate(file, test, train=train)
            yield row(f"SASRec, {int(epochs)} epochs", float(training), float(listing), scores)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("python", help="of an environment that has RecTools")
    parser.add_argument("--minutes", type=float, default=15, help="of training for SASRec")
    options = parser.parse_args()
    print_table(rows(options.python, options.minutes))


if __name__ == "__main__":
    main()
