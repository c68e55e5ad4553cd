"""`ExplicitSGD`'s score and loss in float64, one rating at a time, from the formulas alone."""

from collections import defaultdict

import numpy as np

import penchant as pc
from penchant.families.sgd.recipe import TERMS

DAY = 86_400
FIRST_DAY = 19_000


def random_ratings(users=7, items=6, count=26, seed=0):
    """Distinct pairs with weights and times, a separate log, and attributes for most users."""
    rng = np.random.default_rng(seed)
    user, item = np.divmod(rng.choice(users * items, count, replace=False), items)
    columns = {
        "user": user,
        "item": item,
        "value": rng.integers(1, 6, count).astype(float),
        "weight": rng.choice([0.5, 1, 2], count),
        "time": DAY * (FIRST_DAY + rng.choice([0, 1, 20, 21, 75], count)) + 3600,
    }
    log = {"user": rng.choice(user, 8), "item": rng.integers(items + 3, size=8)}
    described = sorted(set(user.tolist()))[1:] or [int(user[0])]
    attributes = {
        "user": described,
        "club": [f"c{each % 2}" for each in described],
        "town": [f"t{each % 3}" for each in described],
    }
    return columns, log, attributes


def as_data(columns, log, attributes):
    return pc.read(columns).with_history(pc.read(log)).with_user_attributes(attributes)


class Formulas:
    """Parameters are `{term: {key: vector}}`, and a key that is missing stands for zero."""

    def __init__(self, recipe, columns, log, attributes):
        self.recipe = recipe
        values, weights = columns["value"], columns["weight"]
        mean = np.average(values, weights=weights)
        self.scale = np.average((values - mean) ** 2, weights=weights) ** 0.5
        self.centre = mean if recipe.biases else 0.0
        days = columns["time"] // DAY
        self.first, self.last = days.min(), days.max()
        targets = (values - self.centre) / self.scale
        rows = (columns["user"], columns["item"], days, targets, weights / weights.mean())
        self.ratings = list(zip(*(each.tolist() for each in rows), strict=True))
        self.mean_days = {user: days[columns["user"] == user].mean() for user in columns["user"]}
        self.touched, self.described = defaultdict(set), defaultdict(list)
        for source in (columns, log) if recipe.history else ():
            for user, item in zip(source["user"], source["item"], strict=True):
                self.touched[user].add(item)
        for name in ("club", "town") if recipe.attributes else ():
            for user, value in zip(attributes["user"], attributes[name], strict=True):
                self.described[user].append((name, value))

    def terms(self, user, item, day):
        """(term, key, multiplier) of everything in a score but `q_i`. No day is None."""
        recipe, touched = self.recipe, self.touched[user]
        terms = [("user_factors", user, 1)]
        terms += [("history", other, len(touched) ** -0.5) for other in touched]
        terms += [("attributes", value, 1) for value in self.described[user]]
        if recipe.biases:
            terms += [("user_biases", user, 1), ("item_biases", item, 1)]
        if recipe.temporal:
            within = self.last if day is None else min(max(day, self.first), self.last)
            gap = within - self.mean_days.get(user, within)
            drift = np.sign(gap) * abs(gap) ** 0.4
            time_bin = (within - self.first) * 30 // (self.last - self.first + 1)
            terms += [("bin_biases", (item, time_bin), 1), ("day_biases", (user, day), 1)]
            terms += [("drift_biases", user, drift), ("drift_factors", user, drift)]
        if recipe.day_factors:
            terms += [("day_factors", (user, day), 1)]
        return terms

    def score(self, parameters, user, item, day):
        q = parameters["item_factors"].get(item, 0)
        return sum(
            by * np.sum(parameters[term].get(key, 0) * (1 if term.endswith("biases") else q))
            for term, key, by in self.terms(user, item, day)
        )

    def loss(self, parameters):
        def penalty(term, key):
            size = np.sum(parameters[term][key] ** 2)
            return self.recipe.regularization * TERMS[term].penalty * size

        total = sum(penalty("history", item) for items in self.touched.values() for item in items)
        for user, item, day, target, weight in self.ratings:
            total += weight * (target - self.score(parameters, user, item, day)) ** 2
            total += penalty("item_factors", item)
            terms = self.terms(user, item, day)
            total += sum(penalty(term, key) for term, key, _ in terms if term != "history")
        return total

    def gradient(self, parameters, term):
        """By central differences, as [key, column]."""
        slopes = []
        for vector in parameters[term].values():
            for column, value in enumerate(vector):
                vector[column] = value + 1e-5
                above = self.loss(parameters)
                vector[column] = value - 1e-5
                slopes.append((above - self.loss(parameters)) / 2e-5)
                vector[column] = value
        return np.reshape(slopes, (len(parameters[term]), -1))


def views_of(trainer, data):
    """A trainer's parameters in the form that `Formulas` takes, as writable float32 views."""
    recipe, core = trainer.recipe, trainer.core
    users, items = data.users.values.tolist(), data.items.values.tolist()

    def keyed(keys, table):
        return dict(zip(keys, table.reshape(len(table), -1)[:, : recipe.factors], strict=True))

    views = {"user_factors": keyed(users, core[0]), "item_factors": keyed(items, core[1])}
    if recipe.biases:
        views |= {"user_biases": keyed(users, core[2]), "item_biases": keyed(items, core[3])}
    if features := trainer.features:
        (vectors,), touched = features.strips[:, 1:], features.items.values.tolist()
        if recipe.history:
            views["history"] = keyed(touched, vectors[: len(touched)])
        if recipe.attributes:
            views["attributes"] = keyed(features.vocabulary.values, vectors[len(touched) :])
    if time := trainer.time:
        first = time.calendar.first
        visits = [(users[key // 2**32 - 1], first + key % 2**32) for key in time.keys.tolist()]
        if temporal := time.temporal:
            cells = [(item, time_bin) for item in items for time_bin in range(30)]
            views["bin_biases"] = keyed(cells, temporal.bin_biases.reshape(-1))
            views["drift_biases"] = keyed(users, temporal.drift_biases)
            views["drift_factors"] = keyed(users, temporal.drift_factors)
            views["day_biases"] = keyed(visits, temporal.day_biases)
        if recipe.day_factors:
            views["day_factors"] = keyed(visits, time.day_factors)
    return views


def copied(views):
    return {
        term: {key: vector.astype(np.float64) for key, vector in vectors.items()}
        for term, vectors in views.items()
    }
