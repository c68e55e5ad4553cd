"""The public data sets and their protocols. PENCHANT_DATA names the folder that holds them."""

import gzip
import os
from pathlib import Path

import numpy as np

import penchant as pc


def folder() -> Path:
    if not os.environ.get("PENCHANT_DATA"):
        raise SystemExit("Set PENCHANT_DATA to the folder of public data; see docs/datasets.md.")
    return Path(os.environ["PENCHANT_DATA"])


def gowalla() -> tuple[pc.Interactions, pc.Interactions]:
    """The LightGCN split of the Gowalla check-ins: (train, test)."""
    return pc.read(folder() / "gowalla/train.csv.gz"), pc.read(folder() / "gowalla/test.csv.gz")


def movielens_1m() -> tuple[pc.Interactions, pc.Interactions]:
    """(train, test), where a fixed hash of user and item holds out a tenth of the ratings."""
    data = pc.read(folder() / "ml-1m/ratings.dat.gz")
    columns = data.columns()
    held_out = (columns["user"] * 7919 + columns["item"] * 104729) % 1009 % 10 == 0
    return data.select(~held_out), data.select(held_out)


def ncf() -> tuple[pc.Interactions, np.ndarray]:
    """He et al.'s (2017) split: training events, and rows of [user, held-out item, 99 others]."""
    train = pc.read(folder() / "ml-1m-ncf/train.tsv.gz", user=0, item=1, value=False, time=3)
    with gzip.open(folder() / "ml-1m-ncf/test.negative.gz", "rt") as file:
        lines = [line.translate(str.maketrans("(),", "   ")).split() for line in file]
    return train, np.array(lines, dtype=np.int64)


def sampled_hit_rate(model, samples: np.ndarray, k: int = 10) -> tuple[float, float]:
    """HR@k and NDCG@k of each row's held-out item among its samples. Ties count against it."""
    items = samples[:, 1:]
    scores = model.predict(np.repeat(samples[:, 0], items.shape[1]), items.ravel())
    scores = scores.reshape(items.shape)
    ranks = (scores >= scores[:, :1]).sum(axis=1)
    return float(np.mean(ranks <= k)), float(np.mean((ranks <= k) / np.log2(ranks + 1)))


def lastfm() -> tuple[pc.Interactions, pc.Interactions]:
    """(train, test) of Last.fm's play counts, with a random fifth of the pairs held out."""
    return pc.split.random(pc.read(folder() / "lastfm-2k/user_artists.dat"))
