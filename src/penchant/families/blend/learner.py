"""Online learning for a blend. The weights and the items' habits wait for a refit."""

from dataclasses import replace
from typing import cast

import numpy as np

from penchant.families.blend import neighbours
from penchant.families.blend.scorer import BlendScorer
from penchant.families.blend.tallies import Tallies
from penchant.families.blend.timelines import Timelines, amounts_of, fair_share
from penchant.families.blend.trend import levels_of, thresholds_of
from penchant.families.least_squares.learner import LeastSquaresLearner
from penchant.kernels.arrays import aligned_copy
from penchant.kernels.ledger import Events
from penchant.kernels.neighbour_table import SUMS, NeighbourRows, subtract_user
from penchant.kernels.trend import HALF_LIVES, count_new_event, count_trends
from penchant.model.state import ModelState
from penchant.online.growing import GrowingArrays
from penchant.online.learner import Learner, LiveParts
from penchant.online.saved_arrays import carried_array

_LEAST_ROOM = 64  # neighbours that any item can gain online
_MOST_RECOUNTED = 64  # events of one user. Past that, a late one leaves the sums slightly off.


class BlendLearner(Learner):
    scorer: BlendScorer
    events_per_turn = 16

    def __init__(self, start: ModelState, live: LiveParts) -> None:
        frozen, self._live = cast(BlendScorer, start.scorer), live
        self._factors = LeastSquaresLearner(replace(start, scorer=frozen.factors), live)
        timelines, tallies = frozen.timelines, frozen.ingredients.tallies
        kept = carried_array(
            start.carried, "neighbour_rooms", np.int32, live.items.count, 1, neighbours.WIDTH
        )
        rooms = np.maximum(tallies.neighbours.lengths, _LEAST_ROOM if kept is None else kept)
        rows = neighbours.with_room(tallies.neighbours, rooms)
        live.users.add(starts=timelines.starts, stops=timelines.stops, limits=timelines.stops)
        live.items.add(starts=rows.starts, lengths=rows.lengths, scales=rows.scales, rooms=rooms)
        live.items.add(trends=tallies.trends, sizes=tallies.sizes, habits=tallies.habits)
        live.items.add(rows=frozen.ingredients.rows)
        self._events = GrowingArrays(**timelines.columns)
        self._entries = GrowingArrays(items=rows.items, sums=rows.sums)
        self._clock, self._spare = replace(frozen.clock), np.zeros((1, SUMS), np.float32)
        ingredients = replace(frozen.ingredients, _spare=[])
        self.scorer = replace(frozen, factors=self._factors.scorer, ingredients=ingredients)

    def follow_tables(self, first_user: int, first_item: int) -> None:
        self._factors.follow_tables(first_user, first_item)
        users, items = self._live.users, self._live.items
        entries, scorer = self._entries, self.scorer
        new = slice(first_item, None)
        items["starts"][new] = entries.count + _LEAST_ROOM * np.arange(items.count - first_item)
        items["rooms"][new], items["scales"][new] = _LEAST_ROOM, neighbours.scales_of(np.zeros(1))
        entries.grow(entries.count + _LEAST_ROOM * (items.count - first_item))
        rows = NeighbourRows(
            items["starts"], items["lengths"], items["scales"], entries["items"], entries["sums"]
        )
        tallies = Tallies(self._clock, items["trends"], items["sizes"], items["habits"], rows)
        tables = {"tallies": tallies, "factors": scorer.factors.item_vectors, "rows": items["rows"]}
        scorer.ingredients = replace(scorer.ingredients, **tables, content=scorer.factors.content)  # type: ignore[arg-type]
        scorer.ingredients.refresh(new, items["audience"])
        scorer.timelines = Timelines(users["starts"], users["stops"], self._events.views())
        scorer.__post_init__()

    def reserve(self, longest: int) -> None:
        self._factors.reserve(longest)

    def learn(self, events: Events, boost: float) -> None:
        self.learn_batch(events, boost, np.ones(len(events.users), bool))

    def learn_batch(self, events: Events, boost: float, dated: np.ndarray) -> np.ndarray:
        amounts = amounts_of(self.scorer.recipe, events.values, events.weights)
        touched, done = [events.items], 0
        for index in np.flatnonzero(amounts).tolist():
            touched += self._count(events, index, amounts[index], dated[index])
            if self._clock.is_due:
                self._factors.learn(Events(*(each[done : index + 1] for each in events)), boost)
                self._age_trends()
                touched, done = [np.arange(self._live.items.count, dtype=np.int32)], index + 1
        self._factors.learn(Events(*(each[done:] for each in events)) if done else events, boost)
        changed = touched[0] if len(touched) == 1 else np.unique(np.concatenate(touched))
        self.scorer.ingredients.refresh(changed, self._live.items["audience"])
        return changed

    def drop_user(self, row: int) -> None:
        self._factors.drop_user(row)
        timelines, tallies = self.scorer.timelines, self.scorer.ingredients.tallies
        items = self._uncount(row)
        theirs_alone = items[tallies.sizes[items] == 0]
        tallies.habits[theirs_alone] = tallies.neighbours.lengths[theirs_alone] = 0
        self.scorer.ingredients.refresh(items, self._live.items["audience"])
        for column in timelines.columns.values():
            column[timelines.starts[row] : timelines.stops[row]] = 0

    def refresh_items(self, rows: np.ndarray) -> None:
        self._factors.refresh_items(rows)
        self.scorer.ingredients.refresh(rows, self._live.items["audience"])

    def follow_items(self, rows: np.ndarray) -> np.ndarray:
        moved = self._factors.follow_items(rows)
        self.scorer.ingredients.refresh(moved, self._live.items["audience"])
        return moved

    def frozen(self) -> tuple[BlendScorer, dict[str, np.ndarray]]:
        factors, carried = self._factors.frozen()
        live, rows = self.scorer.ingredients, self.scorer.ingredients.tallies.neighbours
        counts = {
            name: getattr(live.tallies, name).copy() for name in ("trends", "sizes", "habits")
        }
        packed = neighbours.with_room(rows, rows.lengths)
        tallies = Tallies(replace(self._clock), neighbours=packed, **counts)
        tables = {
            "tallies": tallies,
            "factors": factors.item_vectors,
            "rows": aligned_copy(live.rows),
        }
        ingredients = replace(live, **tables, content=factors.content, _spare=[])  # type: ignore[arg-type]
        timelines = self.scorer.timelines.packed()
        scorer = replace(self.scorer, factors=factors, ingredients=ingredients, timelines=timelines)
        return scorer, carried | {"neighbour_rooms": self._live.items["rooms"].copy()}

    def _count(self, events: Events, index: int, amount: float, dated: bool) -> list[np.ndarray]:
        """Put an event in its user's timeline, and add it to the trends and the neighbours.

        A late event moves those after it, so the user is then counted afresh: forgetting takes out
        what the timeline adds up to as it stands. Returns the items counted afresh, if any.
        """
        user, clock, time = events.users[index], self._clock, int(events.times[index])
        timelines = self._with_room_for(user)
        columns, start, stop = timelines.columns, timelines.starts[user], timelines.stops[user]
        last = int(columns["times"][stop - 1]) if stop > start else None
        if not clock.runs:
            time = (last or 0) + self.scorer.recipe.ordered
        elif not dated:  # it happens now, and after the user's others
            time = clock.present if last is None else max(clock.present, last + 1)
        place, recounted = stop, []
        if last is not None and time < last:
            recounted = [self._uncount(user)] if stop - start <= _MOST_RECOUNTED else []
            place = start + columns["times"][start:stop].searchsorted(time, side="right")
            for column in columns.values():
                column[place + 1 : stop + 1] = column[place:stop]
        # A very busy user's further events count as long ago, as they do in a fit.
        sets_pace = clock.runs and stop - start <= fair_share(clock.events, clock.users)
        event = {
            "items": events.items[index],
            "values": events.values[index],
            "weights": events.weights[index],
            "amounts": amount,
            "times": time,
            "phases": clock.tick(time if dated else clock.present) if sets_pace else 0,
            "unseen": events.unseen[index],
        }
        for name, value in event.items():
            columns[name][place] = value
        timelines.stops[user] += 1
        tallies, rooms = self.scorer.ingredients.tallies, self._live.items["rooms"]
        tables = tallies.trends, tallies.sizes, tallies.neighbours, rooms, timelines.events
        for own in range(start, stop + 1) if recounted else [place]:
            end = own + 1 if recounted else stop + 1
            count_new_event(*tables, start, end, own, clock.counted_at, self._spare)
        return recounted

    def _uncount(self, user: int) -> np.ndarray:
        """Take the user's events out of the trends and the neighbours. Returns their items."""
        timelines, tallies = self.scorer.timelines, self.scorer.ingredients.tallies
        bounds, events = np.array([timelines.starts[user], timelines.stops[user]]), timelines.events
        own = slice(*bounds)
        if self._clock.runs:
            count_trends(tallies.trends, events, bounds, self._clock.counted_at, -1.0)
        by_item = bounds[0] + np.argsort(events.items[own], kind="stable")
        totals = neighbours.empty_totals(len(tallies.sizes))
        subtract_user(tallies.neighbours, events, *bounds, by_item, totals)
        items = np.unique(events.items[own])
        np.subtract.at(tallies.sizes, events.items[own], np.abs(events.amounts[own]))
        unused = items[tallies.sizes[items] < 1e-9]
        tallies.sizes[unused] = tallies.trends[unused] = 0
        tallies.neighbours.scales[items] = neighbours.scales_of(tallies.sizes[items])
        return items

    def _with_room_for(self, user: int) -> Timelines:
        """Move a full timeline to the end of the columns, with room to grow."""
        timelines, limits, pool = self.scorer.timelines, self._live.users["limits"], self._events
        start, stop, first = timelines.starts[user], timelines.stops[user], pool.count
        if stop == limits[user]:
            pool.grow(first + (stop - start) * 3 // 2 + 4)
            timelines.columns = pool.views()
            for column in timelines.columns.values():
                column[first : first + stop - start], column[start:stop] = column[start:stop], 0
            timelines.starts[user], timelines.stops[user] = first, first + stop - start
            limits[user] = pool.count
        return timelines

    def _age_trends(self) -> None:
        clock, ingredients = self._clock, self.scorer.ingredients
        ingredients.tallies.trends *= np.exp2((clock.counted_at - clock.phase) / HALF_LIVES)
        clock.counted_at = clock.phase
        levels = levels_of(self._live.items["audience"], ingredients.tallies.trends)
        ingredients.thresholds = thresholds_of(levels)
