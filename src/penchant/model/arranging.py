"""From a ranking to a list: `boost`, `max_per` and `pin`.

A list is built from the start of its ranking. An item is placed only once nothing further down
could come before it, and a list that is still short reads on, to the ranking's end if need be.
"""

import math
from collections.abc import Callable

import numpy as np

from penchant.limits import MAX_BOOST
from penchant.model.allowed import Allowed
from penchant.model.matching import column_named, holding, values_at
from penchant.model.rules import Rules
from penchant.model.state import ModelState
from penchant.parallel import spans

Ranked = tuple[np.ndarray, np.ndarray]
"""Item rows and scores, both [list, place], best first. Row -1 is past the end of a ranking."""

Ranking = Callable[[np.ndarray | slice, int, Allowed], Ranked]
"""Given which lists, a depth and the allowed items, the start of those lists' rankings."""

_Value = tuple[int, float]  # which of the caps, and a value of its attribute

_DEEPER = 4  # times as far with each reading
_SHARED_READINGS = 2  # made for all the short lists together, before each goes on alone
_ENTRIES = 2**20  # of rankings, held at once


class _Draft:
    """A list so far."""

    def __init__(self) -> None:
        self.scores: dict[int, float] = {}  # by row, in the list's order
        self.places: dict[_Value, int] = {}
        self.full: set[_Value] = set()


class Arranger:
    """Makes lists of up to `n` of the `allowed` items by the rules. Threads can share it."""

    def __init__(self, state: ModelState, rules: Rules, allowed: Allowed, n: int) -> None:
        self.allowed, self._items = allowed, len(state.items)
        self._longest = max(1, allowed.most(self._items))
        self.n, self._rearranges = min(n, self._longest), rules.rearranges
        if not self._rearranges:
            return
        catalogue = state.item_table.catalogue
        self._boosts = [(state.matching(condition), factor) for condition, factor in rules.boosts]
        self._strongest = min(math.prod(max(each.factor, 1) for each in rules.boosts), MAX_BOOST)
        self._caps = [(column_named(catalogue, name), most) for name, most in rules.caps.items()]
        pins = dict.fromkeys(row for row in state.items.rows(rules.pins).tolist() if row >= 0)
        self._pins = {row: place for place, row in enumerate(pins)}
        self._values: dict[int, list[_Value]] = {}

    def lists(self, ranking: Ranking, count: int) -> Ranked:
        """The `count` lists of a ranking."""
        if not self._rearranges:
            return ranking(slice(None), self.n, self.allowed)
        drafts = [_Draft() for _ in range(count)]
        for span in spans(count, _ENTRIES // len(self._pins) + 1) if self._pins else ():
            self._pin(ranking, drafts, np.arange(*span))
        short = [line for line, draft in enumerate(drafts) if len(draft.scores) < self.n]
        # This far is enough unless items are passed over or moved down.
        depth = math.ceil(self.n * self._strongest) * (_DEEPER if self._caps else 1)
        for _ in range(_SHARED_READINGS):
            short = [
                line
                for span in spans(len(short), max(1, _ENTRIES // depth))
                for line in self._read(ranking, drafts, short[slice(*span)], depth, self.allowed)
            ]
            depth *= _DEEPER
        for line in short:
            self._finish(ranking, drafts, line, depth)
        rows, scores = np.full((count, self.n), -1, np.int32), np.zeros((count, self.n))
        for line, draft in enumerate(drafts):
            rows[line, : len(draft.scores)] = list(draft.scores)
            scores[line, : len(draft.scores)] = list(draft.scores.values())
        return rows, scores

    def _pin(self, ranking: Ranking, drafts: list[_Draft], lines: np.ndarray) -> None:
        """Ranking just the pinned items gives their scores, and drops those that may not show."""
        pinned = self.allowed.only(np.array(sorted(self._pins), np.int32))
        rows, scores = ranking(lines, len(self._pins), pinned)
        for line, own, their in zip(lines, rows.tolist(), scores.tolist(), strict=True):
            found = {row: score for row, score in zip(own, their, strict=True) if row >= 0}
            for row in sorted(found, key=self._pins.__getitem__)[: self.n]:
                self._place(drafts[line], row, found[row])

    def _read(
        self, ranking: Ranking, drafts: list[_Draft], lines: list[int], depth: int, wanted: Allowed
    ) -> list[int]:
        """Add `wanted` items to these lists. Returns those that must read further."""
        depth = min(depth, self._longest)
        # A boost divides a rank, which counts the items that are not wanted too.
        rows, scores = ranking(np.array(lines), depth, self.allowed if self._boosts else wanted)
        ended = (rows[:, -1] < 0) | (depth == self._longest)
        if self._boosts:
            rows, scores = self._boosted(rows, scores, ended)
            if wanted is not self.allowed:  # all but a few are then passed over
                places = wanted.admits(rows).any(axis=0)
                rows, scores = rows[:, places], scores[:, places]
        for line, own, their in zip(lines, rows.tolist(), scores.tolist(), strict=True):
            draft = drafts[line]
            for row, score in zip(own, their, strict=True):
                if row < 0 or len(draft.scores) == self.n:
                    break
                if row not in draft.scores and draft.full.isdisjoint(self._values_of(row)):
                    self._place(draft, row, score)
        going = np.compress(~ended, lines).tolist()
        return [line for line in going if len(drafts[line].scores) < self.n]

    def _finish(self, ranking: Ranking, drafts: list[_Draft], line: int, depth: int) -> None:
        """Complete a list whose next item lies far down, behind those that it has no room for."""
        while True:
            wanted = self._with_room(drafts[line])
            if self._boosts and ranking(np.array([line]), 1, wanted)[0][0, 0] < 0:
                return
            if not self._read(ranking, drafts, [line], depth, wanted):
                return
            depth *= _DEEPER if self._boosts else 1

    def _with_room(self, draft: _Draft) -> Allowed:
        """The items that the list could still take."""
        free = np.ones(self._items, bool)
        free[list(draft.scores)] = False
        for cap, (column, _) in enumerate(self._caps):
            free &= ~holding(column, [value for each, value in draft.full if each == cap])
        return self.allowed.where(free)

    def _boosted(self, rows: np.ndarray, scores: np.ndarray, ended: np.ndarray) -> Ranked:
        """In their new order, with row -1 from where an item further down might come in."""
        factors, depth = np.ones(rows.shape), rows.shape[1]
        for matching, factor in self._boosts:
            factors[matching.admits(rows)] *= factor
        ranks = np.arange(1, depth + 1) / factors.clip(1 / MAX_BOOST, MAX_BOOST)
        settled = (rows >= 0) & (ended[:, None] | (ranks <= (depth + 1) / self._strongest))
        order = np.where(settled, ranks, np.inf).argsort(kind="stable")
        order = order[:, : settled.sum(axis=1).max()]
        rows = np.where(settled, rows, -1)
        return np.take_along_axis(rows, order, 1), np.take_along_axis(scores, order, 1)

    def _place(self, draft: _Draft, row: int, score: float) -> None:
        draft.scores[row] = score
        for value in self._values_of(row):
            draft.places[value] = places = draft.places.get(value, 0) + 1
            if places == self._caps[value[0]][1]:
                draft.full.add(value)

    def _values_of(self, row: int) -> list[_Value]:
        if (values := self._values.get(row)) is None:
            values = self._values[row] = [
                (cap, value)
                for cap, (column, _) in enumerate(self._caps)
                for value in values_at(column, row)
            ]
        return values
