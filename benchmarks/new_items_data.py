"""The public data sets with their catalogues, and the protocol for new items."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

import penchant as pc
from benchmarks import datasets, next_data

PLACES = 20


def catalogue(name: str) -> tuple[pd.DataFrame, dict[str, str]]:
    """The items' ids and attributes, and the kind of each attribute."""
    folder = datasets.folder() / name
    if name == "online-retail":
        rows = pd.read_csv(folder / "online_retail.csv.gz", dtype=str)
        rows = rows[["StockCode", "Description"]].dropna().drop_duplicates("StockCode")
        return rows.set_axis(["item", "description"], axis=1), {"description": "text"}
    if name == "grocery":
        rows = pd.read_parquet(folder / "products.parquet").rename(columns={"product_id": "item"})
        return rows, dict.fromkeys(rows.columns[1:], "category")
    if name in ("movietweetings", "ml-1m"):
        lines = (folder / "movies.dat").read_text("utf-8" if name != "ml-1m" else "latin-1")
        cells = [line.split("::") for line in lines.split("\n") if line]
        rows = pd.DataFrame(cells, columns=["item", "title", "genres"]).drop_duplicates("item")
        return rows, {"title": "text", "genres": "categories"}
    return pd.read_csv(folder / "items.csv.gz"), {"tags": "categories"}


@dataclass
class Task:
    """Events to train on, and those of the items that were held out."""

    train: next_data.Columns
    test: next_data.Columns
    items: pd.DataFrame  # the catalogue's rows for the items of both
    kinds: dict[str, str]

    @classmethod
    def of(cls, name: str) -> "Task":
        events = next_data.timed(name) if name == "online-retail" else next_data.ordered(name)
        return cls._split(events, *catalogue(name))

    def validation(self) -> "Task":
        """The same cut again, within the training part."""
        return self._split(self.train, self.items, self.kinds)

    @classmethod
    def _split(cls, events: next_data.Columns, items: pd.DataFrame, kinds: dict) -> "Task":
        ids = events["item"] if events["item"].dtype != object else events["item"].astype(str)
        ids, codes = np.unique(ids, return_inverse=True)
        events, held = {**events, "item": ids[codes]}, codes % 5 == 0
        train = next_data.part(events, ~held)
        test = next_data.part(events, held & np.isin(events["user"], train["user"]))
        return cls(train, test, items.set_index("item").reindex(ids).reset_index(), kinds)

    @cached_property
    def users(self) -> np.ndarray:
        """Those who are given a list."""
        return np.unique(self.test["user"])

    @property
    def new_items(self) -> np.ndarray:
        return self.items["item"].to_numpy()[::5]

    def data(self) -> pc.Interactions:
        return pc.read(self.train).with_items(self.items, kinds=self.kinds)

    def matrix(self, events: next_data.Columns, users: np.ndarray) -> sparse.csr_matrix:
        """[user, item]: 1 where they have an event. `users` is sorted."""
        kept = np.isin(events["user"], users)
        columns = pd.Index(self.items["item"]).get_indexer(events["item"][kept])
        cells = (
            np.ones(len(columns), np.float32),
            (users.searchsorted(events["user"][kept]), columns),
        )
        return sparse.csr_matrix(cells, (len(users), len(self.items))).sign()

    def recall(self, score: Callable[[slice], np.ndarray]) -> float:
        """Recall@20, given a [user, new item] table of scores for any slice of `users`."""
        answers, total = self.matrix(self.test, self.users)[:, ::5], 0.0
        for part in (slice(start, start + 1000) for start in range(0, len(self.users), 1000)):
            wanted, best = answers[part].toarray(), np.argpartition(-score(part), PLACES)
            hits = np.take_along_axis(wanted, best[:, :PLACES], axis=1)
            total += (hits.sum(axis=1) / wanted.sum(axis=1)).sum()
        return total / len(self.users)

    def recall_of(self, model: pc.Model) -> float:
        lists = pd.DataFrame(model.recommend_many(self.users, PLACES, candidates=self.new_items))
        answers = pd.DataFrame(self.test)[["user", "item"]].drop_duplicates().astype(str)
        found = answers.merge(lists.astype({"user": str, "item": str}), how="left")
        return found["rank"].notna().groupby(found["user"]).mean().mean()

    def tf_idf(self) -> sparse.csr_matrix:
        """[item, term] in unit rows, for the peers, of the terms that two items or more have."""
        ((name, kind),) = self.kinds.items()
        cells = self.items[name].fillna("").str.lower()
        terms = cells.str.findall(r"\w+" if kind == "text" else r"[^|]+").explode().dropna()
        places = terms.index, pd.factorize(terms)[0]
        shape = len(cells), terms.nunique()
        table = sparse.csr_matrix((np.ones(len(terms), np.float32), places), shape).sign()
        counts = table.getnnz(axis=0)
        table = table[:, counts > 1] @ sparse.diags(np.log(len(cells) / counts[counts > 1]))
        return unit_rows(table)


def unit_rows(table: sparse.csr_matrix) -> sparse.csr_matrix:
    lengths = np.sqrt(table.multiply(table).sum(axis=1).A1)
    return (sparse.diags(1 / np.maximum(lengths, 1e-9)) @ table).astype(np.float32).tocsr()
