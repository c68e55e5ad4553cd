"""Whether a rating model can be shown to people: its intervals, and what fills its lists."""

import numpy as np

import penchant as pc
from benchmarks.ratings import RECIPES
from benchmarks.ratings_data import DATA_SETS, by_time, latest_small, rejoined

FEW_RATINGS = 5  # of a film
THIN_USER = 10  # ratings, which a thin user has fewer than


def held_by_intervals(
    model: pc.Model, train: pc.Interactions, test: pc.Interactions
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each test rating is within its 90% interval, and whether its user is thin."""
    columns = test.columns()
    low, high = model.predict_interval(columns["user"], columns["item"], times=columns["time"])
    users, counts = np.unique(train.columns()["user"], return_counts=True)
    held = (low <= columns["value"]) & (columns["value"] <= high)
    return held, ~np.isin(columns["user"], users[counts >= THIN_USER])


def thin_share(model: pc.Model, train: pc.Interactions) -> float:
    """The share of all users' top-10 places that go to films with few ratings."""
    items, counts = np.unique(train.columns()["item"], return_counts=True)
    return float(np.isin(model.recommend_many()["item"], items[counts <= FEW_RATINGS]).mean())


def main() -> None:
    recipe = RECIPES["`BayesianMF()`"]
    for name, load in DATA_SETS.items():
        for kind, splits in (("at random", load()), ("by time", by_time(load()))):
            found = [held_by_intervals(pc.fit(a, recipe, progress=False), a, b) for a, b in splits]
            held, thin = map(np.concatenate, zip(*found, strict=True))
            among = f"{held[thin].mean():.1%} of {thin.sum():,}" if thin.any() else "none"
            print(f"{name}, {kind}: intervals hold {held.mean():.1%}; of thin users, {among}")
    data = rejoined(latest_small())
    for name, recipe in RECIPES.items():
        share = thin_share(pc.fit(data, recipe, progress=False), data)
        print(f"{name}: films with few ratings take {share:.1%} of the places on ml-latest-small")


if __name__ == "__main__":
    main()
