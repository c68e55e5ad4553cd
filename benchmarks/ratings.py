"""Test RMSE of the rating recipes with their default settings, beside Surprise's.

With `--validation`, the same on ratings held out of the training parts. With `--by-time`, on each
data set's newest tenth.
"""

import argparse
from functools import partial

import numpy as np

import penchant as pc
from benchmarks.ratings_data import DATA_SETS, Splits, by_time, for_validation, mean_rmse, rmse

RECIPES = {
    "`ExplicitALS()`": pc.ExplicitALS(),
    "`ExplicitSGD()`": pc.ExplicitSGD(),
    "with `history`": pc.ExplicitSGD(history=True),
    "with `history` and `temporal`": pc.ExplicitSGD(history=True, temporal=True),
    "`BayesianMF()`": pc.BayesianMF(attributes=False),  # no other row gets the users' attributes
}


def surprise_trainset(train: pc.Interactions):
    import pandas as pd
    import surprise

    table = pd.DataFrame(train.columns())[["user", "item", "value"]]
    reader = surprise.Reader(rating_scale=(table["value"].min(), table["value"].max()))
    return surprise.Dataset.load_from_df(table, reader).build_full_trainset()


def surprise_rmse(algorithm, splits: Splits) -> float:
    scores = []
    for train, test in splits:
        algorithm.fit(surprise_trainset(train))
        columns = test.columns()
        pairs = zip(columns["user"].tolist(), columns["item"].tolist(), strict=True)
        predicted = np.array([algorithm.predict(*pair).est for pair in pairs])
        scores.append(rmse(predicted, columns["value"]))
    return float(np.mean(scores))


def cost_of_random_attributes(splits: Splits) -> float:
    """The rise in RMSE from three meaningless columns, with as many values as MovieLens's own."""
    rng, described = np.random.default_rng(0), []
    for train, test in splits:
        users = train.user_ids
        table = {f"of {size}": rng.integers(size, size=len(users)) for size in (2, 7, 21)}
        train = pc.read(train.columns()).with_user_attributes({"user": users, **table})
        described.append((train, test))
    informed, plain = (mean_rmse(pc.ExplicitSGD(attributes=on), described) for on in (True, False))
    return informed - plain


def main() -> None:
    import surprise

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--by-time", action="store_true")
    asked = parser.parse_args()
    cut = for_validation if asked.validation else list
    data_sets = {
        name: cut(by_time(load()) if asked.by_time else load()) for name, load in DATA_SETS.items()
    }
    contenders = {
        "Surprise `BaselineOnly()`": partial(surprise_rmse, surprise.BaselineOnly(verbose=False)),
        "Surprise `SVD()`": partial(surprise_rmse, surprise.SVD(random_state=0)),
        **{name: partial(mean_rmse, recipe) for name, recipe in RECIPES.items()},
    }
    print("| | " + " | ".join(data_sets) + " |\n" + "|---" * (len(data_sets) + 1) + "|")
    for name, measure in contenders.items():
        scores = " | ".join(f"{measure(splits):.4f}" for splits in data_sets.values())
        print(f"| {name} | {scores} |", flush=True)
    for name in () if asked.by_time else ("MovieLens 100K", "MovieLens 1M"):
        print(f"Random attributes on {name}: {cost_of_random_attributes(data_sets[name]):+.4f}")


if __name__ == "__main__":
    main()
