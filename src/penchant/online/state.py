"""A model's state that changes in place. Callers check the input and hold the lock."""

import numpy as np

from penchant.data.ids import Key, id_hash, key_of
from penchant.kernels.ledger import Events
from penchant.model.ranking import NO_ROWS
from penchant.model.rating_scale import rating_scale
from penchant.model.registry import family_of
from penchant.model.scorer import Attributes
from penchant.model.state import ModelState
from penchant.model.weighting import rule_of
from penchant.online.checking import NO_TIME, CheckedEvents, PlainEvent
from penchant.online.emphasis import Emphasis
from penchant.online.expiry import LAST_EVENTS, idle_visitors, last_events
from penchant.online.growing import GrowingArrays, GrowingIds, GrowingRanker
from penchant.online.history import GrowingHistory
from penchant.online.learner import Learner, LiveParts
from penchant.online.saved_arrays import carried_array

_RERANKS_BETWEEN_SORTS = 4096


class LiveState(ModelState):
    users: GrowingIds
    items: GrowingIds
    history: GrowingHistory  # type: ignore[assignment]
    ranker: GrowingRanker
    popular_ranker: GrowingRanker

    def __init__(self, start: ModelState, emphasis: Emphasis) -> None:
        self.emphasis, self.new_event_weight = emphasis, emphasis.weight
        self.scale = rating_scale(start.scorer)
        self._tables = users, items = (
            GrowingArrays(
                hashes=start.users.hashes(), latest=last_events(start.carried, len(start.users))
            ),
            GrowingArrays(hashes=start.items.hashes(), audience=start.item_table.audience),
        )
        rule = rule_of(start.scorer.recipe, start.scorer.calibration)
        rule = rule._replace(adds=rule.adds and start.meanings.like_above is None)
        history = GrowingHistory(start.history, users, items, rule, emphasis.fade)
        for name, table in (("pending_users", users), ("pending_items", items)):
            pending = carried_array(start.carried, name, np.int32, table.count, 0, 2**31 - 1)
            table["heads"]["pending"] = 0 if pending is None else pending
        ids, attributes = (GrowingIds(start.users), GrowingIds(start.items)), dict(start.attributes)
        item_table = start.item_table.copy(ids[1], items["audience"])
        missing_weights = start.missing_weights and start.missing_weights.copy()
        make_learner = family_of(start.scorer.recipe).load("learner")
        self.learner: Learner = make_learner(
            start,
            LiveParts(
                users, items, *ids, history, attributes, missing_weights, item_table.catalogue
            ),
        )
        super().__init__(
            ids[0],
            item_table,
            history,  # type: ignore[arg-type]
            self.learner.scorer,
            start.losses,
            start.trained_until,
            attributes,
            start.meanings,
            missing_weights=missing_weights,
        )
        self._sort_rankers()
        self._follow_tables(users.count, items.count)
        kinds = (np.int32, np.int32, np.float64, np.float64, np.int64, np.bool_)
        self._one = Events(*(np.zeros(1, kind) for kind in kinds)), np.zeros(1, bool)

    @property
    def user_counts(self) -> np.ndarray:  # type: ignore[override]
        return self.history.by_item.lists.heads["observed"]

    def learn(self, batch: CheckedEvents) -> None:
        """Whatever can fail, such as finding memory, comes before the first event is recorded."""
        history = self.history
        users, items = self._rows_for(_as_list(batch.users), _as_list(batch.items))
        self.learner.reserve(history.reserve(users, items))
        times, newest = self._stamped(batch.times.tolist())
        # A replay, or the log of an earlier release, may hold ratings that are now refused.
        values = self.scale.tamed(batch.values, batch.weights) if self.scale else batch.values
        values = values if batch.are_likes else self.meanings.likes(values)
        unseen = np.zeros(len(users), bool) if batch.unseen is None else batch.unseen
        events = Events(users, items, values, batch.weights, times, unseen)
        history.has_unseen = history.has_unseen or batch.unseen is not None
        history.weighed = history.weighed or batch.weights.tolist().count(1) < len(users)
        self.trained_until = newest
        np.maximum.at(self._tables[0]["latest"], users, batch.times)
        self._record(events, batch.times != NO_TIME)

    def learn_one(self, event: PlainEvent) -> None:
        """`learn` without making an array, which would take longer than the learning does."""
        user, item, value, weight, given, unseen = event
        history, (events, dated) = self.history, self._one
        users, items, values, weights, times, unseens = events
        user_row, item_row = self.users.known_row(user), self.items.known_row(item)
        if user_row < 0 or item_row < 0:
            (user_row,), (item_row,) = self._rows_for([user], [item])
        users[0], items[0], values[0], weights[0] = user_row, item_row, value, weight
        self.learner.reserve(history.reserve(users, items))
        if self.meanings.like_above is not None:
            values[:] = self.meanings.likes(values)
        newest, time = self.trained_until, given
        if given == NO_TIME:
            time = NO_TIME if newest is None else newest
        else:
            self.trained_until = given if newest is None else max(newest, given)
            latest = self._tables[0]["latest"]
            latest[user_row] = max(latest[user_row], given)
        times[0] = time if history.timed else history.rule.newest
        unseens[0], dated[0] = unseen is True, given != NO_TIME
        history.has_unseen |= unseen is not None
        history.weighed |= weight != 1
        self._record(events, dated)

    def tidy(self) -> None:
        """Sort the rankers again once many norms have changed, or lists would get slower.

        It changes no answer, so readers need not wait for it.
        """
        if self._reranked > _RERANKS_BETWEEN_SORTS and self._reranked > self._tables[1].count // 2:
            self._sort_rankers()

    def forget(self, user: Key) -> np.ndarray:
        """Returns the rows of the user's items, which the caller passes to `refresh_items`."""
        row, rated = self.users.row(user), NO_ROWS
        if row >= 0:
            history, (users, items) = self.history, self._tables
            rated = history.observed_items(row)
            self.learner.reserve(history.prepare_to_drop(row))
            self._note_likes(np.full_like(rated, row), rated, -1)
            touched = history.of(row).items
            history.drop(row)
            self.learner.drop_user(row)
            users.remove(row)
            self.users.remove(row)
            self._follow_tables(users.count, items.count)
            self._rerank(touched)  # their audiences have shrunk
        if self.missing_weights:
            self.missing_weights.users.pop(user, None)
        self.set_attributes(user, {})
        self.learner.drop_unheld_values()
        return rated

    def idle_visitors(self, before: int, most: int) -> list[Key]:
        users = self._tables[0]
        rows = idle_visitors(users["latest"], users["heads"]["length"], before)
        return self.users.take(rows[:most]).tolist()

    def refresh_items(self, rows: np.ndarray) -> None:
        self.learner.refresh_items(rows)
        self._rerank(rows)

    def add_items(self, items: list[Key]) -> None:
        """Give rows to items that have none."""
        first = len(self.items)
        self._add_rows({}, {key_of(given): given for given in items})
        self._rerank(np.arange(first, len(self.items), dtype=np.int32))

    def follow_items(self, rows: np.ndarray) -> None:
        """Tell the learner of items whose content has changed."""
        self._rerank(self.learner.follow_items(rows))

    def set_attributes(self, user: Key, attributes: Attributes) -> None:
        old = self.attributes.get(user, {})
        if attributes == old:
            return
        if attributes:
            self.attributes[user] = attributes
        else:
            del self.attributes[user]
        self.learner.follow_attributes(self.users.row(user), old, attributes)

    def frozen(self) -> ModelState:
        scorer, carried = self.learner.frozen()
        users, items = (table["heads"]["pending"].astype(np.int32) for table in self._tables)
        return ModelState(
            self.users.frozen(),
            self.item_table.copy(self.items.frozen(), self.item_table.audience.copy()),
            self.history.frozen(),
            scorer,
            self.losses,
            self.trained_until,
            dict(self.attributes),
            self.meanings,
            {
                **self.emphasis.arrays(),
                LAST_EVENTS: self._tables[0]["latest"].copy(),
                "pending_users": users,
                "pending_items": items,
                **carried,
            },
            missing_weights=self.missing_weights and self.missing_weights.copy(),
        )

    def _record(self, events: Events, dated: np.ndarray) -> None:
        if self.recent_likes:
            self._note_likes(events.users, events.items, -1)
        self._rerank(self.learner.learn_batch(events, self.new_event_weight, dated))
        if self.recent_likes:
            self._note_likes(events.users, events.items, 1)

    def _rows_for(self, users: list[Key], items: list[Key]) -> tuple[np.ndarray, np.ndarray]:
        user_rows, item_rows = self.users.known_rows(users), self.items.known_rows(items)
        if -1 in user_rows or -1 in item_rows:
            self._add_rows(_unknown(users, user_rows), _unknown(items, item_rows))
            user_rows, item_rows = self.users.known_rows(users), self.items.known_rows(items)
        return np.array(user_rows, np.int32), np.array(item_rows, np.int32)

    def _add_rows(self, users: dict[Key, Key], items: dict[Key, Key]) -> None:
        """New rows are cold and weigh on nothing, so adding one ahead of its event is harmless."""
        firsts = len(self.users), len(self.items)
        for table, ids, new in zip(
            self._tables, (self.users, self.items), (users, items), strict=True
        ):
            if new:
                table.grow(len(ids) + len(new))
                table["hashes"][len(ids) :] = np.array([id_hash(key) for key in new], np.uint64)
                for given in new.values():
                    ids.append(given)
        self._follow_tables(*firsts)
        if items:
            self.ranker.grow(len(self.items))
            self.popular_ranker.grow(len(self.items))
            if hidden := [key for key in items if key in self.item_table.hidden]:
                self.item_table.hide(hidden)  # now that they have rows

    def _follow_tables(self, first_user: int, first_item: int) -> None:
        self.item_table.audience = self._tables[1]["audience"]
        self.item_table.catalogue.grow(self._tables[1].count)
        self.history.follow_tables()
        self.learner.follow_tables(first_user, first_item)

    def _stamped(self, given: list[int]) -> tuple[np.ndarray, int | None]:
        """Each event's time, where none means the newest so far; and the newest after them all."""
        newest = NO_TIME if self.trained_until is None else self.trained_until
        times = []
        for time in given:
            newest = max(newest, time)
            times.append(newest if time == NO_TIME else time)
        if not self.history.timed:  # its earlier pairs could not be ordered against these
            times = [self.history.rule.newest] * len(given)
        return np.array(times, np.int64), None if newest == NO_TIME else newest

    def _note_likes(self, users: np.ndarray, items: np.ndarray, sign: int) -> None:
        """Take these pairs out of the trend before they change (-1), or put them back in (1)."""
        likes = self.recent_likes
        if likes and not likes.note(*self.history.likes_among(users, items), sign):
            self.recent_likes = None  # the next `trending` starts afresh

    def _sort_rankers(self) -> None:
        scorer = self.scorer
        self.ranker = GrowingRanker(scorer.item_vectors, scorer.columns, scorer.plain_columns)
        self.popular_ranker = GrowingRanker(self.item_table.audience, 1)
        self._reranked = 0

    def _rerank(self, items: np.ndarray) -> None:
        self._reranked += len(items)
        self.ranker.refresh(self.scorer.item_vectors, items)
        self.popular_ranker.refresh(self.item_table.audience, items)


def _as_list(ids: list[Key] | np.ndarray) -> list[Key]:
    return ids if isinstance(ids, list) else ids.tolist()


def _unknown(ids: list[Key], rows: list[int]) -> dict[Key, Key]:
    """The first spelling of each id that has no row, by canonical id."""
    found: dict[Key, Key] = {}
    for given, row in zip(ids, rows, strict=True):
        if row < 0:
            found.setdefault(key_of(given), given)
    return found
