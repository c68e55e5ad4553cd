"""The terms of `ExplicitSGD` that change with time, while they are trained."""

import numpy as np

from penchant.data.pairs import History
from penchant.families.ratings.calendar import BINS, Calendar, days_of
from penchant.families.ratings.filing import keys_of, split_keys
from penchant.families.sgd.recipe import ExplicitSGD
from penchant.families.sgd.scorer import SgdScorer
from penchant.families.sgd.user_days import UserDays
from penchant.kernels.arrays import aligned_zeros, padded
from penchant.kernels.descent import Temporal
from penchant.memory import require_memory

Counted = dict[str, tuple[np.ndarray, np.ndarray]]
"""By term: its table, and how many ratings use each row."""


class TimeTerms:
    """Trains the terms that change with time.

    A visit is a user and a day on which they rated. A user's tag is their row plus 1.
    """

    def __init__(self, rated: History, items: int, recipe: ExplicitSGD) -> None:
        assert rated.pairs.times is not None
        self.calendar = Calendar.of(rated.pairs.times)
        days, owners = days_of(rated.pairs.times).clip(*self.calendar), rated.user_rows()
        counts, width = np.diff(rated.offsets).astype(np.float64), padded(recipe.factors)
        keys = keys_of(owners + 1, days - self.calendar.first)
        self.keys, visits = np.unique(keys, return_inverse=True)
        self.rating_visits = visits.astype(np.int32)
        self.mean_days = np.bincount(owners, days, len(counts)) / np.maximum(counts, 1)
        sizes = np.bincount(visits).astype(np.float64)

        self.counted: Counted = {}
        self.temporal = self.day_factors = None
        if recipe.temporal:
            users, days = self._visitors()
            self.temporal = temporal = Temporal(
                drifts=self.calendar.drift(days, self.mean_days[users]),
                bins=self.calendar.bins(days).astype(np.int32),
                bin_biases=aligned_zeros(items, BINS),
                drift_biases=aligned_zeros(len(counts)),
                drift_factors=aligned_zeros(len(counts), width),
                day_biases=aligned_zeros(len(sizes)),
            )
            cells = rated.pairs.items.astype(np.int64) * BINS + temporal.bins[visits]
            cell_sizes = np.bincount(cells, minlength=items * BINS).astype(np.float64)
            self.counted = {
                "bin_biases": (temporal.bin_biases, cell_sizes),
                "drift_biases": (temporal.drift_biases, counts),
                "drift_factors": (temporal.drift_factors, counts),
                "day_biases": (temporal.day_biases, sizes),
            }
        if recipe.day_factors:
            require_memory(
                4 * width * len(sizes),
                f"A vector for each of {len(sizes):,} days on which a user rated",
                "Use fewer factors, or leave day_factors out.",
            )
            self.day_factors = aligned_zeros(len(sizes), width)
            self.counted["day_factors"] = (self.day_factors, sizes)

    def copy_from(
        self, trained: SgdScorer, users: np.ndarray, items: np.ndarray, kept: float
    ) -> None:
        """Copy trained terms. `users` and `items` hold each row's place in `trained`, or -1."""
        if trained.visits is None:
            return
        visitors, days = self._visitors()
        tags = np.append(trained.user_tags, 0)[users[visitors]]
        found, places = trained.visits.find(tags, days)
        if self.day_factors is not None and trained.visits.factors is not None:
            self.day_factors[found] = trained.visits.factors[places]
        if self.temporal is not None and trained.visits.biases is not None:
            self.temporal.day_biases[found] = trained.visits.biases[places]
            self.temporal.drift_biases[users >= 0] = trained.drift_biases[users[users >= 0]]
            self.temporal.drift_factors[users >= 0] = trained.drift_factors[users[users >= 0]]
            # A longer span has other bins: each takes over the one that held its middle day.
            bins = trained.visits.calendar.bins(self.calendar.bin_middles())
            cells = np.ix_(items[items >= 0], trained.recipe.factors + 1 + bins)
            self.temporal.bin_biases[items >= 0] = trained.item_vectors[cells]
        for table, _ in self.counted.values():
            table *= kept

    def add_to(self, scorer: SgdScorer) -> None:
        """Give the scorer copies of these terms."""
        biases = None
        if self.temporal is not None:
            biases = self.temporal.day_biases.copy()
            scorer.mean_days = self.mean_days
            scorer.drift_biases = self.temporal.drift_biases.copy()
            scorer.drift_factors = self.temporal.drift_factors.copy()
            columns = slice(scorer.recipe.factors + 1, scorer.columns)
            scorer.item_vectors[:, columns] = self.temporal.bin_biases
        factors = None if self.day_factors is None else self.day_factors.copy()
        scorer.visits = UserDays(self.calendar, self.keys, biases, factors)

    def _visitors(self) -> tuple[np.ndarray, np.ndarray]:
        """Each visit's user and day."""
        tags, days = split_keys(self.keys)
        return tags - 1, days + self.calendar.first
