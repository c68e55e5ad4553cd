"""Cutting the timelines, and drawing the cases that the weights are learned on."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from penchant.data.pairs import key_counts
from penchant.families.blend.timelines import Timelines
from penchant.kernels.signal_layout import REMEMBERED

_USERS = 4000  # whose later events are looked at
_LATER_EVENTS = 1000  # of one user


def cut_of(
    timelines: Timelines, timed: bool, ordered: bool, random: np.random.Generator
) -> tuple[np.ndarray, bool]:
    """Where each user's events stop being learned from, and whether that is a cut by time.

    It leaves out the last tenth by time. Failing that, it leaves out some users' last event, or
    where events have no order, a random tenth of theirs.
    """
    times = timelines.columns["times"]
    if timed:
        usual = times[timelines.usual_events()]
        moment = np.quantile(usual, 0.9, method="higher")
        for last in (moment - 1, moment):
            if 0.5 <= np.mean(usual <= last) < 1:
                counts = key_counts(timelines.owners()[times <= last], len(timelines.starts))
                return timelines.starts + counts, True
    stops = timelines.stops.copy()
    users = random.permutation(np.flatnonzero(timelines.lengths > 1))[:_USERS]
    stops[users] -= 1 if timed or ordered else -(-timelines.lengths[users] // 10)
    return stops, False


class Cases(NamedTuple):
    """Moments at which to predict. Each has a user, whose timeline is known up to `stops`."""

    users: np.ndarray
    stops: np.ndarray
    times: np.ndarray
    # What they went on to choose, sorted by case and item:
    owners: np.ndarray
    items: np.ndarray
    weights: np.ndarray  # [case]: how much it counts


@dataclass(frozen=True, eq=False)
class Later:
    """Some users' events after the cut that a list could have held, user by user."""

    timelines: Timelines
    cuts: np.ndarray  # [user]
    users: np.ndarray  # [event]
    positions: np.ndarray  # [event]: its place in the timelines
    visit_starts: np.ndarray  # [event]: the place of the first event of its visit
    repeats: np.ndarray  # [event]: whether its user had already seen the item

    @classmethod
    def of(
        cls, timelines: Timelines, cuts: np.ndarray, visit: float, random: np.random.Generator
    ) -> "Later":
        """A visit ends after `visit` microseconds with no event."""
        users = np.sort(random.permutation(np.flatnonzero(cuts < timelines.stops))[:_USERS])
        around = Timelines(
            np.maximum(timelines.starts[users], cuts[users] - REMEMBERED),
            np.minimum(timelines.stops[users], cuts[users] + _LATER_EVENTS),
            {},
        )
        places, owners, events = around.positions(), users[around.owners()], timelines.events
        begins = np.diff(owners, prepend=-1) != 0
        begins[1:] |= np.diff(events.times[places]) > visit
        visit_starts = np.maximum.accumulate(places * begins)
        _, pairs = np.unique(owners << 32 | events.items[places], return_inverse=True)
        first_seen = np.full(len(places), len(events.items))
        seen = ~timelines.columns["unseen"][places]
        np.minimum.at(first_seen, pairs[seen], places[seen])
        repeats = first_seen[pairs] < places
        kept = (places >= cuts[owners]) & (events.amounts[places] > 0)
        return cls(
            timelines, cuts, *(each[kept] for each in (owners, places, visit_starts, repeats))
        )

    def next_events(
        self, wanted: np.ndarray, within: bool, most: int, random: np.random.Generator
    ) -> Cases:
        """A case for at `most` so many of the `wanted` events. Every user counts alike."""
        picked = random.permutation(np.flatnonzero(wanted))
        picked = picked[np.argsort(self.users[picked], kind="stable")]
        turns = np.arange(len(picked)) - self.users[picked].searchsorted(self.users[picked])
        picked = np.sort(picked[np.lexsort((random.random(len(picked)), turns))[:most]])
        users, places, events = self.users[picked], self.positions[picked], self.timelines.events
        stops = places if within else self.visit_starts[picked]
        # A user's further cases tell less than the first, but not nothing.
        counts = np.bincount(users)[users]
        weights = np.sqrt(np.mean(counts) if len(users) else 1) / counts
        return Cases(
            users, stops, events.times[stops], np.arange(len(users)), events.items[places], weights
        )

    def whole_futures(self, wanted: np.ndarray, time: int) -> Cases:
        """A case for each user at the cut, answered by all their `wanted` events."""
        users, owners = np.unique(self.users[wanted], return_inverse=True)
        keys = np.unique(owners << 32 | self.timelines.events.items[self.positions[wanted]])
        answers = keys >> 32, (keys & 2**32 - 1).astype(np.int32)
        return Cases(
            users, self.cuts[users], np.full(len(users), time), *answers, np.ones(len(users))
        )
