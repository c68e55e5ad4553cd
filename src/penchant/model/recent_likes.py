"""Counting each item's recent likes, without a pass over all pairs for each question."""

import numpy as np

from penchant.data.pairs import Pairs, key_counts
from penchant.model.present import TIMES_NEEDED, present_of, times_needed

_LEAST_ROOM, _PAIRS_A_CHANGE = 2**14, 256
_WINDOWS_KEPT = 8


class RecentLikes:
    """The latest liked pairs in order of time, and a bounded list of the changes since.

    Readers may share it. `note` needs them kept out.
    """

    def __init__(self, pairs: Pairs, liked: np.ndarray, since: int) -> None:
        """Hold the `liked` pairs after `since`, and as many more as `present` needs."""
        assert pairs.times is not None
        times, room = pairs.times[liked], max(_LEAST_ROOM, len(pairs) // _PAIRS_A_CHANGE)
        self._total, enough = len(times), TIMES_NEEDED + room
        self.floor = -(2**63)  # the time after which no like is left out
        if len(times) > enough:
            self.floor = min(since, int(np.partition(times, -enough)[-enough]) - 1)
        kept = np.flatnonzero(times > self.floor)
        kept = kept[times[kept].argsort()]
        self._times, self._items = times[kept], pairs.items[liked][kept]
        self._changes = np.empty(room, [("time", np.int64), ("item", np.int32), ("sign", np.int8)])
        self._changed = 0
        self._latest: tuple[np.ndarray, int] | None = None
        self._windows: dict[float, tuple[int, np.ndarray]] = {}  # by days: first place and counts

    def note(self, times: np.ndarray, items: np.ndarray, sign: int) -> bool:
        """Add likes with `sign` 1, or take them back with -1. False if there is no room left."""
        changes = self._changes[self._changed : self._changed + len(times)]
        if len(changes) < len(times):
            return False
        changes["time"], changes["item"], changes["sign"] = times, items, sign
        self._changed += len(times)
        self._total += sign * len(times)
        self._latest = None
        return True

    def present(self, newest: int, slack: float) -> int:
        """`present_of` the likes as they stand."""
        if self._latest is None:
            changes = self._changes[: self._changed]
            times = self._times[-(times_needed(self._total) + len(changes)) :]
            times = np.concatenate([times, changes["time"][changes["sign"] > 0]])
            times.sort(kind="stable")
            gone = np.sort(changes["time"][changes["sign"] < 0])
            self._latest = _without(times, gone)[::-1], self._total
        return present_of(*self._latest, newest, slack)

    def counts(self, days: float, start: int, items: int) -> np.ndarray:
        """Each item's likes after `start`, which is `days` ago and no earlier than `floor`."""
        first = int(self._times.searchsorted(start, side="right"))
        before, counts = self._windows.get(days, (len(self._times), np.zeros(0, np.int64)))
        counts = np.pad(counts, (0, items - len(counts)))
        counts += key_counts(self._items[first:before], items)
        counts -= key_counts(self._items[before:first], items)
        others = self._windows if len(self._windows) < _WINDOWS_KEPT else {}
        self._windows = others | {days: (first, counts)}
        changes = self._changes[: self._changed]
        changes = changes[changes["time"] > start]
        return counts + np.bincount(changes["item"], changes["sign"], items).astype(np.int64)


def _without(times: np.ndarray, gone: np.ndarray) -> np.ndarray:
    """Sorted `times`, less one copy for each entry of sorted `gone` that it has."""
    places = times.searchsorted(gone) + np.arange(len(gone)) - gone.searchsorted(gone)
    return np.delete(times, places[places < times.searchsorted(gone, side="right")])
