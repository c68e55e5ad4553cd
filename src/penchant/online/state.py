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
from penchant.online.checking import NO_TIME, CheckedEvents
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

    def __init__(self, start: ModelState, new_event_weight: float) -> None:
        self.new_event_weight = new_event_weight
        self.scale = rating_scale(start.scorer)
        self._tables = users, items = (
            GrowingArrays(hashes=start.users.hashes()),
            GrowingArrays(hashes=start.items.hashes(), audience=start.item_table.audience),
        )
        rule = rule_of(start.scorer.recipe, start.scorer.calibration)
        rule = rule._replace(adds=rule.adds and start.meanings.like_above is None)
        history = GrowingHistory(start.history, users, items, rule)
        for name, table in (("pending_users", users), ("pending_items", items)):
            pending = carried_array(start.carried, name, np.int32, table.count, 0, 2**31 - 1)
            table["heads"]["pending"] = 0 if pending is None else pending
        ids, attributes = (GrowingIds(start.users), GrowingIds(start.items)), dict(start.attributes)
        make_learner = family_of(start.scorer.recipe).load("learner")
        self.learner: Learner = make_learner(
            start, LiveParts(users, items, *ids, history, attributes)
        )
        super().__init__(
            ids[0],
            start.item_table.copy(ids[1], items["audience"]),
            history,  # type: ignore[arg-type]
            self.learner.scorer,
            start.losses,
            start.trained_until,
            attributes,
            start.meanings,
        )
        self._sort_rankers()
        self._follow_tables(users.count, items.count)

    def learn(self, batch: CheckedEvents) -> None:
        """Whatever can fail, such as finding memory, comes before the first event is recorded."""
        history = self.history
        users, items = self._rows_for(_as_list(batch.users), _as_list(batch.items))
        self.learner.reserve(max(history.by_user.reserve(users), history.by_item.reserve(items)))
        times, newest = self._stamped(batch.times.tolist())
        # A replay, or the log of an earlier release, may hold ratings that are now refused.
        values = self.scale.tamed(batch.values, batch.weights) if self.scale else batch.values
        values = values if batch.are_likes else self.meanings.likes(values)
        unseen = np.zeros(len(users), bool) if batch.unseen is None else batch.unseen
        events = Events(users, items, values, batch.weights, times, unseen)
        history.has_unseen = history.has_unseen or batch.unseen is not None
        history.weighed = history.weighed or batch.weights.tolist().count(1) < len(users)
        self.trained_until = newest
        self._note_likes(users, items, -1)
        self._rerank(
            self.learner.learn_batch(events, self.new_event_weight, batch.times != NO_TIME)
        )
        self._note_likes(users, items, 1)

    def tidy(self) -> None:
        """Sort the rankers again once many norms have changed, or lists would get slower.

        It changes no answer, so readers need not wait for it.
        """
        if self._reranked > max(len(self.items) // 2, _RERANKS_BETWEEN_SORTS):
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
        self.set_attributes(user, {})
        self.learner.drop_unheld_values()
        return rated

    def refresh_items(self, rows: np.ndarray) -> None:
        self.learner.refresh_items(rows)
        self._rerank(rows)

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
                "new_event_weight": np.array([self.new_event_weight]),
                "pending_users": users,
                "pending_items": items,
                **carried,
            },
        )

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
        self.history.by_user.follow_table()
        self.history.by_item.follow_table()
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
        self.ranker = GrowingRanker(self.scorer.item_vectors, self.scorer.columns)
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
