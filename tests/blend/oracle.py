"""A blend's signals as dense float64 arrays, written from their formulas alone.

It takes the tuned constants from the source. From the model it takes the factors, and the
arbitrary order that the events of one instant were given.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

import penchant as pc
from penchant.families.blend.neighbours import _FOR_EACH_EVENT, WIDTH
from penchant.families.blend.timelines import fair_share
from penchant.families.blend.trend import _LEADERS
from penchant.kernels import signal_layout as at
from penchant.kernels.neighbour_table import AFTER, BEFORE, NEAR, NEXT, REACH, SUMS, WITH
from penchant.kernels.signal_layout import DECAYS, DEPTH, GAINS, RECENT, REMEMBERED
from penchant.kernels.trend import _BUSY, DAMPING, HALF_LIVES
from tests.blend.samples import DAY, timeline_of
from tests.oracle import Dense


class Event(NamedTuple):
    item: int  # a row
    amount: float
    time: float  # seconds, or the row's number where there is only an order
    value: float


def signed_log(x):
    """`log2(1 + |x|)` at the powers of two, and straight between them."""
    powers = np.arange(100.0)
    return np.sign(x) * np.interp(1 + np.abs(x), 2**powers, powers)


def unit(vectors):
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-15)


class DenseBlend:
    def __init__(self, columns, model):
        self.model, self.recipe, self.timed = model, model.recipe, "time" in columns
        self.items, self.users = model.item_ids.tolist(), model.user_ids.tolist()
        self.factors = model.item_factors.astype(float)
        self.timelines = self._timelines(columns)
        self.events = [event for timeline in self.timelines.values() for event in timeline]
        self.newest = max(event.time for event in self.events)
        self.sizes = self._by_item((each.item, abs(each.amount)) for each in self.events)
        self.spectrum = np.mean(self.factors[self.sizes > 0] ** 2, axis=0)
        pairs = Dense(columns, pc.ImplicitALS(confidence="binary"))
        fans = dict(zip(pairs.items, pairs.targets.sum(axis=0), strict=True))
        self.audience = audience = np.array([fans.get(item, 0) for item in self.items])
        levels = np.log1p(np.column_stack([audience, 10 * self.trends()]).clip(min=0))
        last_leader = np.sort(levels, axis=0)[::-1][:_LEADERS][-1]
        self.item_columns = np.hstack([levels, (levels - last_leader).clip(min=0)])
        self.sums, self.habits = self._neighbour_sums(), self._habits()

    def amount(self, value, weight=1.0):
        """Signed confidence, over that of a typical value."""
        typical = 10 * self.recipe.epsilon if self.recipe.confidence == "log" else 1
        confidence = Dense._confidence(self, abs(value)) / Dense._confidence(self, typical)
        return np.sign(value) * weight * confidence

    def trends(self):
        # A very busy user sets the pace with only every so many of their events.
        most, times, counts = fair_share(len(self.events), len(self.users)), [], []
        for timeline in self.timelines.values():
            step = len(timeline) // most + 1 if len(timeline) > most else 1
            times += [each.time for each in timeline[::step]]
        marks = np.unique(times)
        ages = np.mean(np.array(times) > marks[:, None], axis=1)
        for timeline in self.timelines.values() if self.timed else ():
            step = len(timeline) // most + 1 if len(timeline) > most else 1
            for place, (item, amount, time, _) in enumerate(timeline):
                if item not in [each.item for each in timeline[:place][-NEAR:]]:
                    damped = amount * min(1, _BUSY / (place + 1)) * (place + 1) ** -DAMPING
                    age = 1 if place % step else np.interp(time, marks, ages)
                    counts.append((item, damped * 0.5 ** (age / HALF_LIVES)))
        return self._by_item(counts, len(HALF_LIVES))

    def signals(self, timeline, taste, now, in_order):
        """[item, signal]. `in_order` is whether the events of one instant count one by one."""
        found = np.zeros((len(self.items), at.SIGNALS))
        found[:, at.FIRST_COLUMN : at.FIRST_LANE] = self.item_columns
        if not timeline:
            return found
        recent = timeline[::-1][:RECENT]
        rows, shares = [each.item for each in recent], self._shares(recent, in_order)
        breadths = self.spectrum + 0.3 * self.spectrum.mean()
        for signal, vector in (
            (at.TASTE, taste),
            (at.BROAD_TASTE, taste * breadths),
            (at.RECENT_TASTE, shares[1] @ self.factors[rows] / breadths),
        ):
            found[:, signal] = self.factors @ vector / np.sqrt(self.spectrum @ vector**2 + 1e-30)
        units = unit(self.factors)
        found[:, at.COSINES : at.DIRECTIONS] = units @ unit(shares @ units[rows]).T

        lanes, own = np.zeros((len(self.items), len(GAINS))), found[:, at.FIRST_OWN :]
        for age, row in enumerate(rows):
            read = self._strongest(row)[: max(DEPTH // (age + 1), 3 * DEPTH // len(rows))]
            sums = self.sums[row, read] / np.sqrt(
                (self.sizes[row] + 2) * (self.sizes[read, None] + 2)
            )
            lanes[read, : at.TOGETHER] += np.hstack([share * sums for share in shares[:, age]])
        remembered = timeline[-REMEMBERED:]
        for row in {each.item for each in remembered}:
            _, amounts, times, values = np.array(
                [each for each in remembered if each.item == row]
            ).T
            days, (rate, wait) = (now - times).clip(min=0) / DAY, self.habits[row]
            own[row, at.OWN], own[row, at.DISLIKED] = 1, values.sum() <= 0
            if values.sum() > 0:
                lanes[row, at.COUNT] = amounts.sum()
                lanes[row, at.LATELY] = shares[1] @ np.equal(rows, row)
                lanes[row, at.THIS_WEEK] = amounts @ 0.5 ** (days / 7)
                lanes[row, at.THIS_SEASON] = amounts @ 0.5 ** (days / 60)
                own[row, at.REPEATED] = np.log1p(rate)
                own[row, at.DUE] = days[-1] / (days[-1] + wait + 1e-3)
        lanes[:, at.TOGETHER :] = lanes[:, at.TOGETHER :].clip(min=0)
        found[:, at.FIRST_LANE : at.FIRST_OWN] = signed_log(GAINS * lanes)
        return found

    def with_content(self, features, user):
        """`of_user`, and then the content signals of items with these [item, term] features."""
        found, recent = self.of_user(user), self.timelines[user][::-1][:RECENT]
        likeness = np.zeros((len(self.items), len(DECAYS)))
        if recent:
            profiles = self._shares(recent, False) @ features[[each.item for each in recent]]
            likeness = features @ unit(profiles).T
        newness = (1 - self.audience[:, None] / 20).clip(min=0) ** 16
        newness *= newness > 0.02
        directions = found[:, : at.DIRECTIONS].copy()
        found[:, : at.DIRECTIONS] *= 1 - newness
        sizes = np.linalg.norm(self.factors, axis=1, keepdims=True) / self.spectrum.sum() ** 0.5
        new = np.hstack([directions, likeness, np.ones_like(sizes), np.log(0.1 + sizes)])
        unsold = self.audience[:, None] == 0
        return np.hstack([found, (1 - newness) * likeness, newness * new, unsold])

    def of_user(self, user, now=None, in_order=False):
        known = user in self.users
        taste = self.model.user_factors[self.users.index(user)].astype(float) if known else None
        return self.signals(self.timelines[user], taste, now or self.newest, in_order)

    def of_visitor(self, items, values):
        """With a taste that solves the row problem of their distinct items."""
        rows, recipe, q = [*map(self.items.index, items)], self.recipe, self.factors
        weights, targets = np.ones(len(q)), np.zeros(len(q))
        weights[rows], targets[rows] = (
            Dense._confidence(self, np.abs(values)),
            np.greater(values, 0),
        )
        penalty = recipe.regularization * len(rows) ** recipe.regularization_exponent
        matrix = (q.T * weights) @ q + penalty * np.eye(recipe.factors)
        taste = np.linalg.solve(matrix, q.T @ (weights * targets))
        timeline = [
            Event(row, self.amount(value), self.newest, value)
            for row, value in zip(rows, values, strict=True)
        ]
        return self.signals(timeline, taste, self.newest, self.timed or recipe.ordered)

    def _timelines(self, columns):
        count, by_user = len(columns["user"]), defaultdict(list)
        times = columns.get("time", np.arange(count) * self.recipe.ordered)
        values, weights = (columns.get(name, np.ones(count)) for name in ("value", "weight"))
        for row in np.argsort(times, kind="stable"):
            if amount := self.amount(values[row], weights[row]):
                event = Event(
                    self.items.index(columns["item"][row]), amount, times[row], values[row]
                )
                by_user[columns["user"][row]].append(event)
        for user, waiting in by_user.items():
            by_user[user] = []
            for item in timeline_of(self.model, user):
                event = next(each for each in waiting if self.items[each.item] == item)
                assert event.time == waiting[0].time, "an event is out of order"
                waiting.remove(event)
                by_user[user].append(event)
            assert not waiting, "an event is lost"
        return by_user

    def _by_item(self, amounts, *shape):
        totals = np.zeros((len(self.items), *shape))
        for item, amount in amounts:
            totals[item] += amount
        return totals

    def _neighbour_sums(self):
        sums = np.zeros((len(self.items), len(self.items), SUMS))
        for timeline in self.timelines.values():
            for place, second in enumerate(timeline):
                for lag, first in enumerate(timeline[:place][::-1][:REACH], 1):
                    forwards = 0.5 if first.time == second.time else 1.0
                    for a, b, ahead in ((first, second, forwards), (second, first, 1 - forwards)):
                        cell, size = sums[a.item, b.item], a.amount * b.amount * (a.item != b.item)
                        cell[WITH] += size / np.sqrt(place + 10)
                        if lag <= NEAR:
                            cell[NEXT] += size * ahead / lag**3
                            cell[AFTER] += size * ahead / lag
                            cell[BEFORE] += size * (1 - ahead) / lag
        return sums

    def _strongest(self, row):
        strengths = np.abs(self.sums[row][:, [AFTER, BEFORE, WITH]]).sum(axis=1)
        room = min(WIDTH, _FOR_EACH_EVENT * sum(each.item == row for each in self.events))
        return np.argsort(-strengths / np.sqrt(self.sizes + 2))[:room]

    def _habits(self):
        """[item]: repeats for each user, and days between them. Three usual cases are mixed in."""
        users, repeats, days = np.zeros((3, len(self.items)))
        for timeline in self.timelines.values():
            for item in {each.item for each in timeline if each.amount > 0}:
                times = np.unique([e.time for e in timeline if e.item == item and e.amount > 0])
                users[item] += 1
                repeats[item] += len(times) - 1
                days[item] += np.minimum(np.diff(times) / DAY, 365).sum()
        rates = (repeats + 3 * repeats.sum() / users.sum()) / (users + 3)
        waits = (days + 3 * days.sum() / max(repeats.sum(), 1)) / (repeats + 3)
        return np.column_stack([rates, waits])

    @staticmethod
    def _shares(recent, in_order):
        """[decay, age]: the events of one instant share their places' weights equally."""
        _, amounts, times, _ = np.array(recent).T
        weights = DECAYS[:, None] ** np.arange(len(recent))
        if not in_order:
            same = times[:, None] == times
            weights = weights @ (same / same.sum(axis=0))
        return amounts * weights / weights.sum(axis=1, keepdims=True)
