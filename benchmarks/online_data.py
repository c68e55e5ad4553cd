"""Public data sets as streams: (train, events), where every event is later than the training."""

import numpy as np

import penchant as pc
from benchmarks import datasets

Stream = tuple[pc.Interactions, pc.Interactions]

# He et al.'s settings for their online protocol, in which new events weigh 4.
AUTHORS = pc.EALS(
    factors=64,
    epochs=50,
    solver="coordinate",
    confidence="binary",
    missing_weight=512,
    popularity_exponent=0.4,
    regularization=0.01,
    regularization_exponent=0,
)


def retail() -> Stream:
    return last_tenth(retail_purchases())


def retail_purchases() -> pc.Interactions:
    """Online Retail's purchases by known customers, with only the first of each pair."""
    orders = pc.read(
        datasets.folder() / "online-retail/online_retail.csv.gz",
        user="CustomerID",
        item="StockCode",
        value="Quantity",
        time="InvoiceDate",
        on_bad_rows="skip",
    )
    columns = _by_time(orders.select(orders.columns()["value"] > 0).columns())
    _, items = np.unique(columns["item"].astype(str), return_inverse=True)
    _, firsts = np.unique(columns["user"] * (items.max() + 1) + items, return_index=True)
    firsts.sort()
    return pc.read({role: columns[role][firsts] for role in ("user", "item", "time")})


def movielens_100k(*, ratings: bool = True) -> Stream:
    columns = _by_time(pc.read(datasets.folder() / "ml-100k/u.data").columns())
    return last_tenth(pc.read(columns, value="value" if ratings else False))


def movietweetings(*, ratings: bool = True) -> Stream:
    columns = _by_time(pc.read(datasets.folder() / "movietweetings/ratings.dat").columns())
    return last_tenth(pc.read(columns, value="value" if ratings else False))


def last_tenth(data: pc.Interactions) -> Stream:
    """Applied to a training part, this gives the validation data that defaults are chosen on."""
    early = np.arange(len(data)) < round(0.9 * len(data))
    return data.select(early), data.select(~early)


def _by_time(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    order = np.argsort(columns["time"], kind="stable")
    return {role: column[order] for role, column in columns.items()}
