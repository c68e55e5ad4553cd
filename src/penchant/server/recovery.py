"""Getting a model that is level with the log: a first start, a restart or a roll-out."""

import hashlib
import logging
from collections.abc import Iterator

import numpy as np

from penchant.data.ids import Key, key_of
from penchant.model.archive import open_model_file
from penchant.model.frozen import Model, load, state_of
from penchant.model.recipe import predicts_ratings
from penchant.model.state import ModelState
from penchant.online.checking import NO_TIME
from penchant.online.hosted import HostedModel
from penchant.server.clock import now
from penchant.server.errors import StateError
from penchant.server.limits import MAX_HOURS_AHEAD
from penchant.server.settings import Settings
from penchant.server.store.base import Mark, Store
from penchant.server.store.entries import EVENT, FORGET, HIDE, UNHIDE, Entry, apply, users_hashed

logger = logging.getLogger(__name__)

_CHUNK = 10_000


def recover(store: Store, settings: Settings) -> tuple[HostedModel, Mark, int]:
    """The model, its mark, and the position of the saved snapshot."""
    try:
        found = store.load()
    except StateError:
        if not (settings.roll_out and settings.force):
            raise
        logger.warning("The snapshot is unusable, so only the log is carried over.")
        return _roll_out(store, settings, None, None)
    if found is None:
        return _roll_out(store, settings, None, 0)

    file, (snapshot, saved) = settings.model_file, found
    is_same = file.samefile(store.snapshot_file) or _digest(settings) == saved.origin
    if not is_same and not settings.roll_out:
        raise StateError(
            f"{settings.state} has been learning on top of a different model than {file}. Nothing "
            "was changed. Add --roll-out to move to this model and replay the newer events, or "
            f"give {store.snapshot_file} as MODEL to carry on as before."
        )
    model, mark = HostedModel(snapshot, new_event_weight=settings.new_event_weight), saved
    del snapshot, found
    for chunk in _chunks(store, saved.position):
        apply(model, chunk, store.hash)
        mark = mark.after(chunk)
    if not is_same:
        return _roll_out(store, settings, model, mark.events)
    logger.info(f"Loaded the snapshot, and replayed {mark.position - saved.position:,} changes.")
    return model, mark, saved.position


def _roll_out(
    store: Store, settings: Settings, previous: HostedModel | None, events: int | None
) -> tuple[HostedModel, Mark, int]:
    """Start from MODEL and replay the newer changes. Only the last step changes the store."""
    trained, origin = load(settings.model_file), _digest(settings)
    if not settings.force:
        _refuse_losses(trained, previous, events or 0, store)
    model = HostedModel(trained, new_event_weight=settings.new_event_weight)
    until, values = state_of(trained).trained_until, state_of(trained).meanings.event_values
    forgotten = store.forgotten()
    late, missing = _passed_over(state_of(trained), store, forgotten)
    del trained

    removed = users_hashed(model, forgotten, store.hash)
    apply(model, [Entry(FORGET, user) for user in removed], store.hash)
    restored: set[Key] = set()
    if previous is not None:
        _carry_over(previous, model)
        restored = _restore_returned(previous, model, forgotten, store)

    def is_news(entry: Entry) -> bool:
        if entry.kind in (HIDE, UNHIDE):
            return True
        if entry.kind == FORGET or (entry.user is None and entry.item is None):
            return False
        if entry.kind == EVENT and entry.user in restored:
            return False
        if entry.user_hash in forgotten:  # all that the new model knew of them has just gone
            return entry.position > forgotten[entry.user_hash]
        return until is None or (entry.logged if entry.time is None else entry.time) > until

    def revalued(entry: Entry) -> Entry:
        typed = entry.kind == EVENT and entry.detail in values
        return entry._replace(value=values[str(entry.detail)]) if typed else entry

    replayed = logged = 0
    for chunk in _chunks(store, 0):
        news = [revalued(entry) for entry in chunk if is_news(entry)]
        apply(model, news, store.hash)
        replayed += sum(entry.kind == EVENT for entry in news)
        logged += sum(entry.kind == EVENT for entry in chunk)

    position = store.position
    mark = Mark(origin, position, logged if events is None else events, position, now())
    store.save(model.snapshot(), mark)
    if position or previous is not None:
        logger.info(
            f"Rolled out {settings.model_file}. Events replayed: {replayed:,} of {logged:,} in "
            f"the log. Items hidden: {len(model.hidden_items):,}. "
            f"Forgotten users removed from it: {len(removed):,}."
        )
    if late:
        logger.warning(
            f"Events that arrived after the model's newest event, with an earlier time: {late:,}. "
            "They were not replayed, so check that its training data held them."
        )
    if missing:
        logger.warning(
            f"Events that the model was not trained on, and are too early to replay: {missing:,}. "
            "To keep them, add them to its training data and roll out again."
        )
    weight = model.state.new_event_weight
    if previous is not None and weight != previous.state.new_event_weight:
        logger.warning(
            f"The weight of new events was {previous.state.new_event_weight:g}, and is now "
            f"{weight:g}. Set it with --new-event-weight."
        )
    return model, mark, position


def _passed_over(trained: ModelState, store: Store, forgotten: dict[bytes, int]) -> tuple[int, int]:
    """Of the events too early to replay: how many came late, and how many `trained` lacks."""
    until, late, missing = trained.trained_until, 0, 0
    if until is None:
        return 0, 0
    for chunk in _chunks(store, 0):
        for entry in chunk:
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


def _refuse_losses(trained: Model, previous: HostedModel | None, events: int, store: Store) -> None:
    if previous is None or not events:
        return
    until, pruned = state_of(trained).trained_until, store.newest_pruned()
    if _takes_ratings(state_of(trained)) != _takes_ratings(previous.state):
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
    newest = max(clock, previous.state.trained_until or 0)
    if until > min(newest, clock + MAX_HOURS_AHEAD * 3600 * 10**6):
        raise StateError(
            f"The new model was trained until {_moment(until)}, which is in the future, so no "
            "logged event would count as newer. Check its data for a wrong date or time zone, or "
            "add --force to go without the logged events."
        )
    if pruned is not None and until < pruned:
        raise StateError(
            f"The new model is older than the retention window: it was trained until "
            f"{_moment(until)}, and the log has dropped events as late as {_moment(pruned)}. "
            "Train on newer data, or add --force to go without the events in between."
        )


def _takes_ratings(state: ModelState) -> bool:
    return predicts_ratings(state.scorer.recipe) or state.meanings.like_above is not None


def _carry_over(previous: HostedModel, model: HostedModel) -> None:
    """Copy over the hidden items, and the labels and attributes that the new model lacks."""
    model.hide(previous.hidden_items)
    with previous.reading() as old, model.reading() as new:
        labels = {k: v for k, v in old.item_table.labels.items() if k not in new.item_table.labels}
        attributes = {k: v for k, v in old.attributes.items() if k not in new.attributes}
    model.set_labels(labels)
    for user, described in attributes.items():
        model.set_attributes(user, described)


def _restore_returned(
    previous: HostedModel, model: HostedModel, forgotten: dict[bytes, int], store: Store
) -> set[Key]:
    """Copy over users who were forgotten long ago and came back: the log lacks their start."""
    long_ago = {user for user, position in forgotten.items() if position < store.pruned_through}
    returned = users_hashed(previous, long_ago, store.hash)
    old, new = previous.state.meanings.like_above, model.state.meanings.like_above
    neutral = 0 if old is None else old if new is None else new
    for user in returned:
        with previous.reading() as state:
            pairs = state.history.of(state.users.row(user))
            items = map(key_of, state.items.take(pairs.items).tolist())
        weights = [1.0] * len(pairs) if pairs.weights is None else pairs.weights.tolist()
        times = [NO_TIME] * len(pairs) if pairs.times is None else pairs.times.tolist()
        # A like or dislike goes back to a rating, and an unseen pair gets a type that is not seen.
        values = (pairs.values + neutral).tolist()
        unseen = [False] * len(pairs) if pairs.unseen is None else pairs.unseen.tolist()
        kinds = ["" if each else None for each in unseen]
        rows = zip(items, values, weights, times, kinds, strict=True)
        apply(model, [Entry(EVENT, user, *row) for row in rows], store.hash)
    return set(returned)


def _chunks(store: Store, after: int) -> Iterator[list[Entry]]:
    while chunk := store.read(after, _CHUNK):
        yield chunk
        after = chunk[-1].position


def _digest(settings: Settings) -> str:
    with open_model_file(settings.model_file) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _moment(microseconds: int) -> str:
    return f"{np.datetime64(microseconds, 'us').astype('M8[s]')}Z"
