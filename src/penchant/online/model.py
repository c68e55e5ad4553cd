"""`OnlineModel`: a model that learns from each event as it arrives."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from penchant.data.catalogue_reading import read_change
from penchant.data.ids import id_list, key_of
from penchant.data.interactions import Columns, Interactions, log_of
from penchant.data.item_changes import ItemChange
from penchant.data.log import EventLog
from penchant.data.side_tables import SideSource
from penchant.errors import DataError
from penchant.kernels.arrays import read_only
from penchant.model.collapse import collapse_warning
from penchant.model.frozen import Model, state_of
from penchant.model.reader import Reader
from penchant.model.recipe import predicts_ratings, traits_of
from penchant.model.visitors import checked_attributes
from penchant.online.checking import CheckedEvents, Checker, checked_ids, checked_labels
from penchant.online.emphasis import emphasis_of
from penchant.online.forking import fork_safe_lock
from penchant.online.refitting import refitted
from penchant.online.state import LiveState
from penchant.pickling import model_from_pickle
from penchant.tables.times import is_dated

_MANY_USERS = 1024
_NEW_ITEMS_PER_TURN = 1024
_FORGETTING_TURN = 16  # times as long as one of learning, so that most users go in one

Read = TypeVar("Read", bound=Callable[..., Any])


def _locked(read: Read) -> Read:
    @wraps(read)
    def locked(self: "OnlineModel", *args: Any, **options: Any) -> Any:
        with self._lock.reading:
            return read(self, *args, **options)

    return cast(Read, locked)


def _copied(view: Any) -> Any:
    """A property whose array would otherwise change in the caller's hands."""
    return property(_locked(lambda self: read_only(view.fget(self).copy())), doc=view.__doc__)


class OnlineModel(Reader):
    """A copy of `model` that goes on learning. Threads can share it.

    A user's latest event weighs 4 times as much in their own factors, and less with each that
    follows; ratings keep their plain weight. Given `new_event_weight`, a pair with a new event
    instead weighs that many times as much, for its user and its item, until the next `refit`.
    If it is left out, a model that was saved while online goes on as it did.
    """

    _state: LiveState

    def __init__(
        self, model: "Model | OnlineModel", *, new_event_weight: float | None = None
    ) -> None:
        start = state_of(model.snapshot() if isinstance(model, OnlineModel) else model)
        super().__init__(LiveState(start, emphasis_of(start, new_event_weight)))
        dated = is_dated(start.trained_until)
        rates, state = predicts_ratings(self.recipe), self._state
        self._checker = Checker(rates, state.meanings, dated, state.scale)
        self._lock = fork_safe_lock()

    def update(
        self,
        users: Iterable | Interactions,
        items: Iterable | None = None,
        *,
        values: Any = None,
        events: Any = None,
        weights: Any = None,
        times: Any = None,
    ) -> None:
        """Learn events in order, given as columns or as one `Interactions`.

        `events` names each event's type in place of a value. An event with no time takes the
        newest time known. One call gives the same model as a call for each event, and a batch
        with a bad event changes nothing. A rating far outside the trained range is a bad event.
        """
        if event := self._checker.single(users, items, values, events, weights, times):
            with self._lock.turn:
                with self._lock.writing:
                    self._state.learn_one(event)
                self._state.tidy()
        elif isinstance(users, Interactions):
            if any(each is not None for each in (items, values, events, weights, times)):
                raise DataError("Interactions hold all their columns. Call update(interactions).")
            batch = self._checker.on_scale(self._checker.log(log_of(users)))
            with self._lock.turn:
                self._describe(log_of(users))
                self._apply(batch)
        elif items is None:
            raise DataError(
                "update takes a list of users and a list of items, or Interactions from pc.read."
            )
        else:
            self._apply(self._checker.columns(users, items, values, events, weights, times))

    def hide(self, items: Iterable) -> None:
        """Keep items out of every list. They still inform the model, and need not be known yet."""
        checked = np.array(checked_ids(items, "items"), object).tolist()
        with self._lock.turn, self._lock.writing:
            self._state.item_table.hide(checked)

    def unhide(self, items: Iterable) -> None:
        """Let hidden items into lists again."""
        checked = np.array(checked_ids(items, "items"), object).tolist()
        with self._lock.turn, self._lock.writing:
            self._state.item_table.unhide(checked)

    def set_labels(self, mapping: Mapping[Any, str | None]) -> None:
        """Give labels to items, known or not. None or empty text removes a label."""
        labels = checked_labels(mapping)
        with self._lock.turn, self._lock.writing:
            self._state.item_table.set_labels(labels)

    def set_items(
        self,
        source: Any,
        *,
        columns: Columns = None,
        kinds: Mapping[str, str] | None = None,
        delimiter: str | None = None,
        encoding: str | None = None,
    ) -> None:
        """Add items to the catalogue, or change just the attributes named. None clears a value.

        `source` is a list such as `[{"item": "TEA-01", "in_stock": False}]`, or a table as for
        `with_items`. One bad value changes nothing. A value set here stands until it is set here
        again: no catalogue file that comes later replaces it.
        """
        side = SideSource(source, columns, delimiter, encoding, all_new=True)
        with self._lock.turn:
            table = self._state.item_table
            self._change_items(read_change(side, table.ids, kinds, table.catalogue, online=True))

    def set_attributes(self, user: Any, mapping: Mapping[str, Any]) -> None:
        """Replace a user's attributes, which a model that learned from them scores by."""
        key, attributes = key_of(user), checked_attributes(mapping)
        with self._lock.turn, self._lock.writing:
            self._state.set_attributes(key, attributes)

    def forget(self, user: Any) -> None:
        """Remove the user's id, history, attributes and factors. An unknown user is no error."""
        key = key_of(user)
        with self._lock.turn:
            state = self._state
            size = _FORGETTING_TURN * state.learner.events_per_turn
            with self._lock.writing:
                rated = state.forget(key)
                state.refresh_items(rated[:size])
            for start in range(size, len(rated), size):
                with self._lock.writing:
                    state.refresh_items(rated[start : start + size])

    def snapshot(self) -> Model:
        """A frozen model that answers as this one does now."""
        with self._lock.reading:
            return Model(self._state.frozen())

    def refit(self) -> None:
        """Train full epochs on all that was learned, from the factors as they stand.

        Reads go on meanwhile, and changes wait. New events go back to their plain weight. If a
        half-life would fade most of what the model knows, this raises `DataError` and changes
        nothing.
        """
        self._refit(threads=None, progress=None)
        scorer = self._state.scorer
        if warning := collapse_warning(self.recipe, scorer.user_vectors, scorer.item_vectors):
            warnings.warn(warning, stacklevel=2)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a snapshot. `OnlineModel(pc.load(path))` goes on exactly where this left off."""
        self.snapshot().save(path)

    @wraps(Reader.recommend_many)
    def recommend_many(
        self, users: Iterable | None = None, n: int = 10, **options: Any
    ) -> dict[str, np.ndarray]:
        listed = None if users is None else id_list(users, "users")
        # A long job works on a copy, so that it does not hold up learning.
        if listed is None or len(listed) > max(_MANY_USERS, len(self._state.users) // 16):
            return self.snapshot().recommend_many(listed, n, **options)
        with self._lock.reading:
            return super().recommend_many(listed, n, **options)

    recommend = _locked(Reader.recommend)
    recommend_from_history = _locked(Reader.recommend_from_history)
    predict = _locked(Reader.predict)
    predict_interval = _locked(Reader.predict_interval)
    similar_items = _locked(Reader.similar_items)
    similar_users = _locked(Reader.similar_users)
    trending = _locked(Reader.trending)
    explain = _locked(Reader.explain)
    history = _locked(Reader.history)
    item_attributes = _locked(Reader.item_attributes)
    user_ids = _copied(Reader.user_ids)
    item_ids = _copied(Reader.item_ids)
    user_factors = _copied(Reader.user_factors)
    item_factors = _copied(Reader.item_factors)
    hidden_items = property(_locked(Reader.hidden_items.fget))  # type: ignore[attr-defined]

    def __reduce__(self) -> tuple[Any, ...]:
        _, (content, _) = self.snapshot().__reduce__()
        return model_from_pickle, (content, True)

    @contextmanager
    def _reading(self) -> Iterator[LiveState]:
        with self._lock.reading:
            yield self._state

    def _refit(self, *, threads: int | None, progress: bool | None) -> None:
        with self._lock.turn:
            model = refitted(self.snapshot(), threads=threads, progress=progress)
            state = LiveState(state_of(model), self._state.emphasis)
            with self._lock.writing:
                self._state, self._checker = state, replace(self._checker, scale=state.scale)

    def _describe(self, log: EventLog) -> None:
        """Take over the side tables that come with events."""
        with self._lock.turn:
            state, change = self._state, None
            if log.catalogue is not None:
                change = ItemChange.of(log.catalogue).checked(state.item_table.catalogue)
            # After the catalogue's check and before its change, whose new items take their rows.
            if state.missing_weights and log.missing_weights:
                with self._lock.writing:
                    state.missing_weights.update(log.missing_weights)
            if change is not None:
                self._change_items(change)
        with self._lock.writing:
            state = self._state
            state.item_table.set_labels(log.labels or {})
            if state.item_table.exposure:
                state.item_table.exposure.update(log.exposure or {})
            if (table := log.attributes) and traits_of(self.recipe).uses_attributes:
                for user, *cells in zip(table.users.values, *table.columns.values(), strict=True):
                    given = dict(zip(table.columns, cells, strict=True))
                    state.set_attributes(key_of(user), {k: v for k, v in given.items() if v})

    def _change_items(self, change: ItemChange) -> None:
        """Make a fitted change. Readers get turns, and see all of its cells change at once."""
        with self._lock.turn:
            state, ids = self._state, change.ids.values
            new = ids[state.items.rows(ids) < 0].tolist()
            for start in range(0, len(new), _NEW_ITEMS_PER_TURN):
                with self._lock.writing:
                    state.add_items(new[start : start + _NEW_ITEMS_PER_TURN])
            rows, size = state.items.rows(ids), state.learner.events_per_turn
            state.item_table.catalogue.prepare(change.attributes)
            with self._lock.writing:
                changed = state.item_table.set_items(change, rows)
            for start in range(0, len(changed), size):
                with self._lock.writing:
                    state.follow_items(changed[start : start + size])
            state.tidy()

    def _apply(self, batch: CheckedEvents) -> None:
        with self._lock.turn:
            size = self._state.learner.events_per_turn
            for start in range(0, len(batch), size):
                part = batch if len(batch) <= size else batch[start : start + size]
                with self._lock.writing:
                    self._state.learn(part)
            self._state.tidy()
