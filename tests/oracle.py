"""The least-squares models as dense float64 matrices, written from their formulas alone."""

from collections import defaultdict

import numpy as np

import penchant as pc


def random_events(users=30, items=20, count=220, seed=0, *, ratings=False, extras=True):
    """With repeats; with `extras` also weights, times and, for clicks, returns and dislikes."""
    rng = np.random.default_rng(seed)
    values = [1, 2, 3, 4, 5] if ratings else [1, 1, 1, 2, 5, 0, -1] if extras else [1, 2]
    columns = {
        "user": rng.integers(users, size=count),
        "item": (items * rng.random(count) ** 1.5).astype(int),
        "value": rng.choice(values, count).astype(float),
    }
    if extras:
        columns["weight"] = rng.choice([0, 0.5, 1, 1, 1, 3], count)
        columns["time"] = 1_700_000_000 + 86_400 * rng.integers(60, size=count)
    return columns


class Dense:
    """Every cell's weight and target, for events given as columns with times in Unix seconds.

    `low_rank` is two dicts, from each user and from each item to its missing weights.
    """

    def __init__(self, columns, recipe, exposure=None, low_rank=None):
        self.recipe = recipe
        self.users, self.items = sorted(set(columns["user"])), sorted(set(columns["item"]))
        self.ratings = isinstance(recipe, pc.ExplicitALS)
        self.biases = self.ratings and recipe.biases
        r, weight = self._merge(columns)
        self.observed = (weight > 0) & (self.ratings | (np.abs(r) > 1e-9))
        self.centre, self.scale = 0.0, 1.0
        if self.ratings:
            mean = np.average(r, weights=weight)
            self.scale = np.average((r - mean) ** 2, weights=weight) ** 0.5
            self.centre = mean if self.biases else 0.0
            self.targets = (r - self.centre) / self.scale * self.observed
            self.weights = weight / weight[self.observed].mean()
        else:
            self.targets = 1.0 * (self.observed & (r > 0))
            self.missing = self._low_rank(*low_rank) if low_rank else self._missing(exposure)
            self.weights = np.where(
                self.observed, weight * self._confidence(np.abs(r)), self.missing
            )
        self.user_penalties, self.item_penalties = (
            recipe.regularization
            * np.maximum(self.observed.sum(axis), 1) ** recipe.regularization_exponent
            for axis in (1, 0)
        )

    def _merge(self, columns):
        count = len(columns["user"])
        times = np.asarray(columns.get("time", np.zeros(count))) / 86_400
        values, weights = (columns.get(name, np.ones(count)) for name in ("value", "weight"))
        half_life = self.recipe.half_life_days or np.inf
        by_pair = defaultdict(list)
        for event in np.argsort(times, kind="stable"):
            if weights[event] > 0:
                user, item = columns["user"][event], columns["item"][event]
                by_pair[self.users.index(user), self.items.index(item)].append(event)
        r, weight = np.zeros((2, len(self.users), len(self.items)))
        for pair, events in by_pair.items():
            last = events[-1]
            decayed = [values[e] * 2 ** ((times[e] - times[last]) / half_life) for e in events]
            r[pair] = values[last] if self.ratings else sum(decayed)
            weight[pair] = weights[last] * 2 ** ((times[last] - times.max()) / half_life)
        return r, weight

    def _confidence(self, size):
        if self.recipe.confidence == "log":
            return 1 + self.recipe.alpha * np.log(1 + size / self.recipe.epsilon)
        return 1 + self.recipe.alpha * size * (self.recipe.confidence == "linear")

    def _missing(self, exposure):
        if isinstance(self.recipe, pc.ImplicitALS):
            return np.ones(len(self.items))
        counts = self.observed.sum(0) if exposure is None else [exposure[i] for i in self.items]
        powers = np.array(counts, float) ** self.recipe.popularity_exponent
        return self.recipe.missing_weight * powers / powers.sum()

    def _low_rank(self, by_user, by_item):
        sides = []
        for table, ids in ((by_user, self.users), (by_item, self.items)):
            mean = np.mean([table[each] for each in ids if each in table], axis=0)
            sides.append(np.array([table.get(each, mean) for each in ids], float))
        weights = sides[0] @ sides[1].T
        return weights * self.recipe.missing_weight / weights.sum(axis=1).mean()

    def parameters(self, model):
        """Standardised (users, items): each side's factors, with its bias as the last column."""
        assert list(model.user_ids) == self.users
        assert list(model.item_ids) == self.items
        factors, scorer = self.recipe.factors, model._state.scorer
        users, items = scorer.user_vectors.astype(float), scorer.item_vectors.astype(float)
        if not self.biases:
            return users[:, :factors], items[:, :factors]
        return users[:, : factors + 1], items[:, [*range(factors), factors + 1]]

    def inputs(self, other):
        """What a row is multiplied by, and the other side's bias."""
        if not self.biases:
            return other, np.zeros(len(other))
        return np.column_stack([other[:, :-1], np.ones(len(other))]), other[:, -1]

    def scores(self, users, items):
        inputs, item_biases = self.inputs(items)
        return users @ inputs.T + item_biases

    def loss(self, users, items):
        errors = self.weights * (self.targets - self.scores(users, items)) ** 2
        penalty = self.user_penalties @ (users**2).sum(1) + self.item_penalties @ (items**2).sum(1)
        return errors.sum() + penalty

    def gradients(self, users, items):
        pulls = self.weights * (self.scores(users, items) - self.targets)
        return (
            2 * (pulls @ self.inputs(items)[0] + self.user_penalties[:, None] * users),
            2 * (pulls.T @ self.inputs(users)[0] + self.item_penalties[:, None] * items),
        )

    def solve_user(self, row, items):
        inputs, item_biases = self.inputs(items)
        weighted = inputs.T * self.weights[row]
        matrix = weighted @ inputs + self.user_penalties[row] * np.eye(inputs.shape[1])
        return np.linalg.solve(matrix, weighted @ (self.targets[row] - item_biases))
