"""The public rating data sets, each as a list of (train, test)."""

import numpy as np

import penchant as pc
from benchmarks import datasets

Splits = list[tuple[pc.Interactions, pc.Interactions]]


def movielens_100k() -> Splits:
    """GroupLens's folds u1 to u5: each tests on 20,000 consecutive rows."""
    folder = datasets.folder() / "ml-100k"
    data = pc.read(folder / "u.data").with_user_attributes(_users(folder / "u.user", "|"))
    folds = np.arange(len(data)) // 20_000
    return [(data.select(folds != fold), data.select(folds == fold)) for fold in range(5)]


def movielens_1m() -> Splits:
    train, test = datasets.movielens_1m()
    return [(train.with_user_attributes(_users(datasets.folder() / "ml-1m/users.dat", "::")), test)]


def movietweetings() -> Splits:
    return [pc.split.random(pc.read(datasets.folder() / "movietweetings/ratings.dat"))]


def latest_small() -> Splits:
    return [pc.split.random(pc.read(datasets.folder() / "ml-latest-small/ratings.csv"))]


DATA_SETS = {
    "MovieLens 100K": movielens_100k,
    "MovieLens 1M": movielens_1m,
    "MovieTweetings": movietweetings,
    "ml-latest-small": latest_small,
}


def for_validation(splits: Splits) -> Splits:
    """The same, cut from the training parts alone. Settings are chosen on these."""
    return [pc.split.random(train, test=0.1, seed=1) for train, _ in splits]


def rejoined(splits: Splits) -> pc.Interactions:
    """All of a data set's ratings."""
    train, test = (part.columns() for part in splits[0])
    return pc.read({name: np.concatenate([train[name], test[name]]) for name in train})


def by_time(splits: Splits) -> Splits:
    """The same ratings, with the newest tenth held out."""
    return [pc.split.by_time(rejoined(splits), 0.1)]


def rmse(predicted: np.ndarray, actual: np.ndarray) -> float:
    return float(np.sqrt(np.mean((predicted - actual) ** 2)))


def model_rmse(model: pc.Model, test: pc.Interactions) -> float:
    """Each rating is predicted at its own time, and none is dropped."""
    columns = test.columns()
    predicted = model.predict(columns["user"], columns["item"], times=columns.get("time"))
    return rmse(predicted, columns["value"])


def mean_rmse(recipe, splits: Splits) -> float:
    scores = [model_rmse(pc.fit(train, recipe, progress=False), test) for train, test in splits]
    return float(np.mean(scores))


def _users(path, delimiter: str) -> dict[str, list[str]]:
    """Age, gender and occupation, in the file's order. The postcode is left out."""
    rows = [line.split(delimiter) for line in path.read_text().splitlines()]
    return dict(zip(("user", "first", "second", "third"), zip(*rows, strict=True), strict=False))
