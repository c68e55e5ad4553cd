"""What is known of each side's rows beside their ratings: the features `f` of their prior."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from penchant.families.bayes.directions import leading_directions
from penchant.families.bayes.regression import Group
from penchant.parallel import Workers


class Effects(NamedTuple):
    """The weights `B`, as a vector for each column of the tables that the features came from."""

    base: np.ndarray  # the first two rows of `Prior.base`
    tables: dict[str, np.ndarray]


class Covariates:
    """Makes groups of orthogonal features out of tables that have a row for each of the model's."""

    def __init__(self, rated: np.ndarray, counts: np.ndarray, size: int, workers: Workers) -> None:
        self._rated, self._size, self._workers = rated, size, workers
        self.counts, logs = counts, np.log(counts[rated])
        self.count_range = np.array([counts[rated].min(), counts[rated].max()], np.float64)
        self._mean_log = logs.mean()
        # Where all counts are equal, rounding must not leave a slope to learn.
        features = np.ones(len(logs)), (logs - self._mean_log) * (np.ptp(logs) > 0)
        self.groups = [Group(np.column_stack(features).astype("f4"), size, learns_strength=False)]
        self.tables: dict[str, Any] = {}
        # For each later group: its table's name, and its features as `table @ basis - middle`.
        self._sources: list[tuple[str, Any, np.ndarray]] = []

    def add_directions(self, name: str, table: Any, rng: np.random.Generator) -> None:
        self.tables[name] = table
        whole = len(self._rated) == table.shape[0]
        found = leading_directions(table if whole else table[self._rated], rng, self._workers)
        if found.features.shape[1]:
            self.groups.append(Group(found.features, self._size))
            self._sources.append((name, found.basis, found.middle))

    def add_values(self, name: str, table: Any, attributes: list[str]) -> None:
        """Add a table of ones, whose columns are values of these `attributes`."""
        self.tables[name] = table
        rated, every = table[self._rated].tocsc(), np.array(attributes, object)
        for attribute in dict.fromkeys(attributes):
            places = np.flatnonzero(every == attribute)
            ones = np.ones(len(places), np.float32), (places, np.arange(len(places)))
            self.groups.append(Group(rated[:, places].tocsr(), self._size))
            basis = csr_array(ones, shape=(len(every), len(places)))
            self._sources.append((name, basis, np.zeros(len(places))))

    def effects(self, weights: list[np.ndarray]) -> Effects:
        """Restate each group's `weights` in terms of the tables."""
        base = weights[0] * [[1], [np.ptp(self.count_range) > 0]]
        base[0] -= self._mean_log * base[1]
        tables = {
            name: np.zeros((table.shape[1], self._size), np.float32)
            for name, table in self.tables.items()
        }
        for (name, basis, middle), own in zip(self._sources, weights[1:], strict=True):
            tables[name] += basis @ own.astype(np.float32)
            base[0] -= middle @ own
        return Effects(base, tables)


def scaled_rows(offsets: np.ndarray, columns: np.ndarray, width: int, power: float) -> Any:
    """A sparse table in which a row with `n` entries holds `n^power` in each."""
    counts = np.diff(offsets)
    entries = np.repeat(np.maximum(counts, 1, dtype=np.float32) ** power, counts)
    return csr_array((entries, columns, offsets), shape=(len(counts), width))
