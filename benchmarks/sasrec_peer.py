"""RecTools' SASRec, trained for a budget of CPU time. `benchmarks.sasrec` runs this file.

It imports nothing of Penchant, because RecTools needs an older NumPy and so its own environment.
"""

import sys
import time
from pathlib import Path

import pandas as pd
import pytorch_lightning as lightning
import torch
from rectools import Columns
from rectools.dataset import Dataset
from rectools.models import SASRecModel

STOPS = (0.25, 0.5, 1)  # shares of the budget after which it makes everyone's lists


def main(folder: Path, budget: float) -> None:
    """Reads `train.csv`. Each stop writes `lists-EPOCHS-TRAINING_SECONDS-LIST_SECONDS.csv`."""
    torch.set_num_threads(1)
    lightning.seed_everything(0, verbose=False)
    events = pd.read_csv(folder / "train.csv", header=0, names=Columns.UserItem)
    events[Columns.Weight], events[Columns.Datetime] = 1, pd.to_datetime(events.index, unit="s")
    data, users = Dataset.construct(events), events[Columns.User].unique()
    # Set for a short budget: an epoch with a softmax over all items takes three times as long, and
    # most histories are under 10 long.
    model = SASRecModel(
        n_blocks=2,
        n_heads=2,
        n_factors=64,
        dropout_rate=0.5,
        session_max_len=15,
        loss="sampled_softmax",
        n_negatives=128,
        lr=0.002,
    )
    epochs, spent = 0, 0.0
    for share in STOPS:
        started = time.process_time() - spent
        while spent < share * budget:
            model.fit_partial(data, min_epochs=1, max_epochs=1)
            epochs, spent = epochs + 1, time.process_time() - started
        lists = model.recommend(users, data, 10, filter_viewed=True)
        listing = time.process_time() - started - spent
        columns = {Columns.User: "user", Columns.Item: "item", Columns.Rank: "rank"}
        lists = lists[list(columns)].rename(columns=columns)
        lists.to_csv(folder / f"lists-{epochs:04}-{spent:.1f}-{listing:.1f}.csv", index=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]))
