"""The public data sets as the protocols of "what happens next" take them. Every row counts 1."""

import numpy as np

import penchant as pc
from benchmarks import datasets

Columns = dict[str, np.ndarray]

_TIMED = {
    "movietweetings": ("movietweetings/ratings.dat", {}),
    "online-retail": (
        "online-retail/online_retail.csv.gz",
        {"user": "CustomerID", "item": "StockCode", "value": "Quantity", "time": "InvoiceDate"},
    ),
    "grocery": (
        "grocery/transactions.parquet",
        {
            "user": "household_id",
            "item": "product_id",
            "value": "quantity",
            "time": "transaction_timestamp",
        },
    ),
    "amazon-music": ("amazon-music/ratings.csv.gz", {}),
    "ml-1m": ("ml-1m/ratings.dat.gz", {}),
    "yoochoose": ("yoochoose", {"user": "SessionId", "item": "ItemId", "time": "Time"}),
}


def timed(name: str) -> Columns:
    """Shuffled and then sorted by time, because several files order equal times by item."""
    file, roles = _TIMED[name]
    columns = pc.read(datasets.folder() / file, on_bad_rows="skip", **roles).columns()
    order = np.random.default_rng(0).permutation(len(columns["user"]))
    if name in ("online-retail", "grocery"):
        order = order[columns["value"][order] > 0]
    order = order[np.argsort(columns["time"][order], kind="stable")]
    return {role: columns[role][order] for role in ("user", "item", "time")}


def ordered(name: str) -> Columns:
    """Each user's rows in order, with no times."""
    if name in _TIMED:
        columns = timed(name)
    else:
        columns = pc.read(datasets.folder() / name / "events.csv.gz").columns()
    return {role: columns[role] for role in ("user", "item")}


def part(columns: Columns, rows: slice | np.ndarray) -> Columns:
    return {role: column[rows] for role, column in columns.items()}


def last_tenth(columns: Columns) -> tuple[Columns, Columns]:
    """(train, test). Applied to a training part, this gives the validation data."""
    cut = round(0.9 * len(columns["user"]))
    return part(columns, slice(cut)), part(columns, slice(cut, None))


def last_rows(columns: Columns) -> tuple[Columns, Columns]:
    """(train, test), with each user's last row held out."""
    last = np.zeros(len(columns["user"]), bool)
    last[::-1][np.unique(columns["user"][::-1], return_index=True)[1]] = True
    return part(columns, ~last), part(columns, last)


def within_a_visit(model: pc.Model, train: Columns, test: Columns, most: int = 3000) -> float:
    """NDCG@10 of test events that follow their user's last by up to 30 minutes, and are new."""
    users, items, times = (np.concatenate([train[role], test[role]]) for role in train)
    users, codes = (np.unique(each, return_inverse=True)[1] for each in (users, items))
    order = np.argsort(users, kind="stable")
    users, items, codes, times = users[order], items[order], codes[order], times[order]
    wanted = np.zeros(len(order), bool)
    wanted[np.unique(users << 32 | codes, return_index=True)[1]] = True
    wanted[1:] &= (np.diff(users) == 0) & (np.diff(times) <= np.timedelta64(30, "m"))
    wanted[0] = False
    events = np.flatnonzero(wanted & (order >= len(train["user"])))
    gains = []
    for event in np.random.default_rng(0).permutation(events)[:most]:
        listed = model.recommend_from_history(items[users.searchsorted(users[event]) : event]).items
        hit = items[event] in listed
        gains.append(1 / np.log2(listed.index(items[event]) + 2) if hit else 0)
    return float(np.mean(gains))
