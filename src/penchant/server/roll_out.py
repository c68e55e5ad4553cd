"""Carrying what a server has learned over to a newly trained model, and when not to."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import numpy as np

from penchant.data.ids import Key, key_of
from penchant.model.archive import open_model_file
from penchant.model.collapse import collapse_warning
from penchant.model.frozen import Model, load, state_of
from penchant.model.recipe import predicts_ratings
from penchant.model.state import ModelState
from penchant.online.checking import NO_TIME
from penchant.online.emphasis import emphasis_of
from penchant.online.hosted import HostedModel
from penchant.server.clock import now
from penchant.server.errors import StateError
from penchant.server.limits import MAX_HOURS_AHEAD
from penchant.server.store.base import Store, chunks
from penchant.server.store.entries import (
    EVENT,
    FORGET,
    HIDE,
    ITEMS,
    UNHIDE,
    Entry,
    apply,
    note_misfits,
    users_hashed,
)
from penchant.server.store.marks import Fit


class RollOut:
    """A model file on its way to being served. `notes` gathers what its owner should know."""

    def __init__(self, file: Path, digest: str, new_event_weight: float | None) -> None:
        trained = load(file)
        self.model = HostedModel(trained, new_event_weight=new_event_weight)
        self._trained = state = state_of(trained)
        items = state.item_table.count_with_events()
        self.fit = Fit(digest, state.trained_until, len(state.users), items)
        self.notes: list[str] = []
        self.summary = ""
        self.events = 0  # in the log

    def defect(self, live: Fit, previous: ModelState) -> str | None:
        """What suggests that the training went wrong, if anything does."""
        scorer = self._trained.scorer
        if warning := collapse_warning(scorer.recipe, scorer.user_vectors, scorer.item_vectors):
            return warning
        items = self._trained.item_table.count_with_events()
        for side, new, old in (
            ("users", len(self._trained.users), live.users or len(previous.users)),
            ("items", items, live.items or previous.item_table.count_with_events()),
        ):
            if 2 * new < old:
                return (
                    f"The new model has {new:,} {side}, which is under half of the {old:,} that "
                    "the live one was fitted with. Check that its training data is whole."
                )
        if lost := lost_types(previous, self._trained):
            return (
                f"The new model lacks the event type {lost[0]!r:.80}, so it would refuse every "
                "batch that has one. Fit it with the live model's --event-values."
            )
        return None

    def refuse_losses(self, previous: ModelState, store: Store) -> None:
        """Raise if the logged events could not be carried over as they are."""
        until, pruned = self.fit.until, store.newest_pruned()
        if _takes_ratings(self._trained) != _takes_ratings(previous):
            raise StateError(
                "Only one of the two models learns from ratings, so the logged values would change "
                "their meaning. Use a new --state folder, or add --force to replay them."
            )
        if until is None:
            raise StateError(
                "The new model was trained without times, so there is no telling which events it "
                "has seen. Train it with a time column, or add --force to replay the whole log."
            )
        clock = now()
        newest = max(clock, previous.trained_until or 0)
        if until > min(newest, clock + MAX_HOURS_AHEAD * 3600 * 10**6):
            raise StateError(
                f"The new model was trained until {_moment(until)}, which is in the future, so no "
                "logged event would count as newer. Check its data for a wrong date or time zone, "
                "or add --force to go without the logged events."
            )
        if pruned is not None and until < pruned:
            raise StateError(
                f"The new model is older than the retention window: it was trained until "
                f"{_moment(until)}, and the log has dropped events as late as {_moment(pruned)}. "
                "Train on newer data, or add --force to go without the events in between."
            )

    def replay(
        self,
        store: Store,
        through: int,
        previous: ModelState | None,
        check: Callable[[], None] = lambda: None,
    ) -> None:
        """Bring `model` to the position at which `previous` stands. `check` can cut that short."""
        model, until, forgotten = self.model, self.fit.until, store.forgotten()
        removed = forget_hashed(model, forgotten, store)
        restored: set[Key] = set()
        if previous is not None:
            _carry_over(previous, model)
            restored = _restore_returned(previous, model, forgotten, store)

        def is_news(entry: Entry) -> bool:
            if entry.kind in (HIDE, UNHIDE, ITEMS):
                return True
            if entry.kind == FORGET or (entry.user is None and entry.item is None):
                return False
            if entry.kind == EVENT and entry.user in restored:
                return False
            if entry.user_hash in forgotten:  # all that the new model knew of them has just gone
                return entry.position > forgotten[entry.user_hash]
            return until is None or (entry.logged if entry.time is None else entry.time) > until

        replayed = late = missing = 0
        for chunk in chunks(store, 0, through):
            check()
            news = list(filter(is_news, chunk))
            apply(model, news, store.hash)
            replayed += sum(entry.kind == EVENT for entry in news)
            self.events += sum(entry.kind == EVENT for entry in chunk)
            more_late, more_missing = _passed_over(self._trained, chunk, forgotten)
            late, missing = late + more_late, missing + more_missing

        self.summary = (
            f"Events replayed: {replayed:,} of {self.events:,} in the log. Items hidden: "
            f"{len(model.hidden_items):,}. Forgotten users removed from it: {removed:,}."
        )
        if late:
            self.notes.append(
                "Events that arrived after the model's newest event, with an earlier time: "
                f"{late:,}. They were not replayed, so check that its training data held them."
            )
        if missing:
            self.notes.append(
                "Events that the model was not trained on, and are too early to replay: "
                f"{missing:,}. To keep them, add them to its training data and roll out again."
            )
        weight = model.state.new_event_weight
        if previous is not None and weight != (old := emphasis_of(previous).weight):
            self.notes.append(
                f"The weight of new events was {old:g}, and is now {weight:g}. "
                "Set it with --new-event-weight."
            )


def forget_hashed(model: HostedModel, forgotten: dict[bytes, int], store: Store) -> int:
    """Remove these users in one pass over the model's ids, and count those that it had."""
    removed = users_hashed(model.state, forgotten, store.hash)
    for user in removed:
        model.forget(user)
    return len(removed)


def lost_types(old: ModelState, new: ModelState) -> list[str]:
    """The event types that `old` takes and `new` does not."""
    return [kind for kind in old.meanings.event_values if kind not in new.meanings.event_values]


def digest_of(file: Path) -> str:
    with open_model_file(file) as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def _passed_over(
    trained: ModelState, entries: list[Entry], forgotten: dict[bytes, int]
) -> tuple[int, int]:
    """Of the events too early to replay: how many came late, and how many `trained` lacks."""
    until, late, missing = trained.trained_until, 0, 0
    if until is None:
        return 0, 0
    for entry in entries:
        if entry.time is None or entry.time > until or entry.user_hash in forgotten:
            continue
        late += entry.time < until < entry.logged
        missing += not _may_hold(trained, entry)
    return late, missing


def _may_hold(trained: ModelState, event: Entry) -> bool:
    """Whether the training data may have held this event. A model keeps only pairs."""
    pairs, item = trained.history.of(trained.users.row(event.user)), trained.items.row(event.item)
    place = pairs.items.searchsorted(np.int32(item))
    if place == len(pairs) or pairs.items[place] != item:
        return False
    # With dates alone, the rest of the last day's events are as new as the model.
    if pairs.times is not None and event.time == trained.trained_until:
        return bool(pairs.times[place] == event.time)
    return True


def _takes_ratings(state: ModelState) -> bool:
    return predicts_ratings(state.scorer.recipe) or state.meanings.like_above is not None


def _carry_over(old: ModelState, model: HostedModel) -> None:
    """Copy over what was hidden or set online, and the labels and attributes that are lacking."""
    model.hide(Model(old).hidden_items)
    note_misfits(model.keep_items_of(old))
    new = model.state
    labels = {k: v for k, v in old.item_table.labels.items() if k not in new.item_table.labels}
    attributes = {k: v for k, v in old.attributes.items() if k not in new.attributes}
    model.set_labels(labels)
    for user, described in attributes.items():
        model.set_attributes(user, described)


def _restore_returned(
    previous: ModelState, model: HostedModel, forgotten: dict[bytes, int], store: Store
) -> set[Key]:
    """Copy over users who were forgotten long ago and came back: the log lacks their start."""
    pruned_through = store.pruned_through
    long_ago = {user for user, position in forgotten.items() if position < pruned_through}
    returned = users_hashed(previous, long_ago, store.hash)
    old, new = previous.meanings.like_above, model.state.meanings.like_above
    neutral = 0 if old is None else old if new is None else new
    for user in returned:
        pairs = previous.history.of(previous.users.row(user))
        items = map(key_of, previous.items.take(pairs.items).tolist())
        weights = [1.0] * len(pairs) if pairs.weights is None else pairs.weights.tolist()
        times = [NO_TIME] * len(pairs) if pairs.times is None else pairs.times.tolist()
        # A like or dislike goes back to a rating, and an unseen pair gets a type that is not seen.
        values = (pairs.values + neutral).tolist()
        unseen = [False] * len(pairs) if pairs.unseen is None else pairs.unseen.tolist()
        kinds = ["" if each else None for each in unseen]
        rows = zip(items, values, weights, times, kinds, strict=True)
        apply(model, [Entry(EVENT, user, *row) for row in rows], store.hash)
    return set(returned)


def _moment(microseconds: int) -> str:
    return f"{np.datetime64(microseconds, 'us').astype('M8[s]')}Z"
