"""Accuracy of the implicit recipes with their default settings, on four public data sets."""

import numpy as np

import penchant as pc
from benchmarks import datasets


def ncf_hit_rate(fit) -> float:
    train, samples = datasets.ncf()
    return datasets.sampled_hit_rate(fit(train), samples)[0]


def gowalla_recall(fit) -> float:
    train, test = datasets.gowalla()
    return pc.evaluate(fit(train), test, k=20)["recall"]


def small_catalogue_recall(fit) -> float:
    """Recall@5 on MovieLens 100K, cut to its 200 most rated items."""
    data = pc.read(datasets.folder() / "ml-100k/u.data")
    items = data.columns()["item"]
    most_rated = np.argsort(-np.bincount(items), kind="stable")[:200]
    train, test = pc.split.random(data.select(np.isin(items, most_rated)))
    return pc.evaluate(fit(train), test, k=5)["recall"]


def lastfm_ndcg(fit, *, play_counts: bool = True) -> float:
    train, test = datasets.lastfm()
    if not play_counts:
        train = pc.read(train.columns(), value=False)
    return pc.evaluate(fit(train), test, k=10)["ndcg"]


def main() -> None:
    contenders = {
        "`EALS()`": lambda data: pc.fit(data, pc.EALS(), progress=False),
        "`ImplicitALS()`": lambda data: pc.fit(data, pc.ImplicitALS(), progress=False),
    }
    print("| | NCF | Gowalla | 200 items | Last.fm | Last.fm without counts |\n" + "|---" * 6 + "|")
    for name, fit in contenders.items():
        scores = [
            *(measure(fit) for measure in (ncf_hit_rate, gowalla_recall, small_catalogue_recall)),
            lastfm_ndcg(fit),
            lastfm_ndcg(fit, play_counts=False),
        ]
        print(f"| {name} | " + " | ".join(f"{score:.3f}" for score in scores) + " |")
    print(f"Popularity on the 200 items: {small_catalogue_recall(pc.baselines.popular):.3f}")


if __name__ == "__main__":
    main()
