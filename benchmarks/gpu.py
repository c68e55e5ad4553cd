"""The GPU path against the CPU path on the same host, and against the card's memory bandwidth.

python -m benchmarks.gpu [--events 20e6 200e6] [--factors 64 128]
"""

import argparse
import statistics
import sys
import time
from typing import NamedTuple

import numpy as np

import penchant as pc
from benchmarks import synthetic
from penchant.gpu import find_card
from penchant.kernels.arrays import padded
from penchant.parallel import Workers

_EPOCHS = 7
_PASSES = 3  # over a side's pairs in a half-epoch: the residual, then two steps
_RANKED_USERS = 100_000
_HEADINGS = [
    *("Events", "Pairs", "Factors"),
    *("GPU epoch, ms", "CPU epoch, ms", "CPU / GPU", "Gathered, GB/s", "Gathered / copy"),
    *("GPU last epoch, ms", "GPU loss / CPU loss", "GPU lists/s", "CPU lists/s"),
]


class Timing(NamedTuple):
    epoch: float
    last_epoch: float
    loss: float
    lists_per_second: float


def copy_bandwidth(card) -> float:
    """Bytes read and written a second, in copies far larger than the card's cache."""
    floats, repeats = 2**18 if card.interpreted else 2**28, 20
    source, target = card.empty(floats).fill_(1), card.empty(floats)
    seconds = []
    for _ in range(5):
        card.download(source[:1])  # waits for the card
        started = time.perf_counter()
        for _ in range(repeats):
            target.copy_(source)
        card.download(target[:1])
        seconds.append(time.perf_counter() - started)
    return 2 * repeats * source.nbytes / min(seconds)


def synthetic_clicks(events: int) -> tuple[pc.Interactions, int]:
    """With MovieLens 20M's events per user and per item. Also returns the number of pairs."""
    users, items = max(10, events // 144), max(10, events // 748)
    log = synthetic.events(users, items, events)
    keys = np.sort(log["user"].astype(np.int64) * items + log["item"])
    return pc.read(log), 1 + np.count_nonzero(keys[1:] != keys[:-1])


def measure(data: pc.Interactions, factors: int, device: str) -> Timing:
    """An epoch ends by reading its loss, so its time includes all the work queued on the card."""
    epochs = []
    recipe = pc.EALS(factors=factors, epochs=_EPOCHS)
    model = pc.fit(data, recipe, device=device, on_epoch=epochs.append, progress=False)
    # The first epoch compiles, and the last solves the users tightly.
    _, *steady, last = (epoch.seconds for epoch in epochs)
    users = model.user_ids[:_RANKED_USERS]
    model.recommend_many(users[:100], device=device)  # compiles
    started = time.perf_counter()
    model.recommend_many(users, device=device)
    rate = len(users) / (time.perf_counter() - started)
    return Timing(statistics.median(steady), last, model.losses[-1], rate)


def describe(card) -> str:
    import torch
    import triton

    name = (
        "Triton's interpreter, so these times say nothing of a GPU"
        if card.interpreted
        else torch.cuda.get_device_name(card.device)
    )
    with Workers(None) as workers:
        threads = workers.count
    return (
        f"{name}. PyTorch {torch.__version__}, Triton {triton.__version__}, {threads} CPU threads."
    )


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--events", type=float, nargs="+", default=[20e6, 200e6])
    parser.add_argument("--factors", type=int, nargs="+", default=[64, 128])
    options = parser.parse_args(arguments)
    try:
        card = find_card()
    except pc.PenchantError as error:
        sys.exit(str(error))

    bandwidth = copy_bandwidth(card)
    print(f"{describe(card)}\nA copy on the device moves {bandwidth / 1e9:,.0f} GB/s.\n")
    print_row(*_HEADINGS)
    print_row(*["---:"] * len(_HEADINGS))
    for events in map(int, options.events):
        data, pairs = synthetic_clicks(events)
        for factors in options.factors:
            gpu, cpu = (measure(data, factors, device) for device in ("cuda", "cpu"))
            # Each visit to a pair reads its column, its weight and the other side's row.
            gathered = 2 * _PASSES * pairs * 4 * (padded(factors) + 2) / gpu.epoch
            print_row(
                *(f"{count:,}" for count in (events, pairs, factors)),
                *(f"{1e3 * timing.epoch:,.1f}" for timing in (gpu, cpu)),
                f"{cpu.epoch / gpu.epoch:.1f}",
                f"{gathered / 1e9:,.0f}",
                f"{gathered / bandwidth:.2f}",
                f"{1e3 * gpu.last_epoch:,.1f}",
                f"{gpu.loss / cpu.loss:.4f}",
                *(f"{timing.lists_per_second:,.0f}" for timing in (gpu, cpu)),
            )


if __name__ == "__main__":
    main()
