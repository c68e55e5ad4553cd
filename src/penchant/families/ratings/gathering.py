"""What each user of a training set has rated, has touched, and is described by."""

import numpy as np

from penchant.data.ids import IdIndex, id_array, key_of
from penchant.data.pairs import History, offsets_of
from penchant.families.ratings.filing import keys_of, split_keys
from penchant.families.ratings.vocabulary import Vocabulary
from penchant.model.recipe import Recipe
from penchant.model.state import ModelState
from penchant.model.weighting import observed
from penchant.training.training_set import TrainingSet

NO_KEYS = np.empty(0, np.int64)


def rated_only(history: History, recipe: Recipe) -> History:
    """Leave out the pairs that were only seen, and not rated."""
    if history.pairs.weights is None or (kept := observed(history.pairs, recipe)).all():
        return history
    offsets = history.offsets - np.flatnonzero(~kept).searchsorted(history.offsets)
    return History(offsets, history.pairs[kept])


def held_values(data: TrainingSet, rates: np.ndarray) -> tuple[Vocabulary, np.ndarray, np.ndarray]:
    """The attribute values of the users who rate, and every user's places among them.

    User `u` has the places from `offsets[u]` up to `offsets[u + 1]`.
    """
    nothing: dict[str, str] = {}
    users = [data.attributes.get(key_of(u), nothing) for u in data.users.values.tolist()]
    vocabulary = Vocabulary.of(users[row] for row in np.flatnonzero(rates))
    distinct = {id(each): each for each in users}
    places = {key: vocabulary.places_of(each) for key, each in distinct.items()}
    held = np.array([place for each in users for place in places[id(each)]], np.int32)
    return vocabulary, offsets_of(np.array([len(places[id(each)]) for each in users])), held


def touched_items(rated: History, log_keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Offsets by user, and the rows in `Features` of the items that each rated or has logged."""
    offsets, rows = rated.offsets, rated.pairs.items + 1
    if len(log_keys):
        keys = np.concatenate([keys_of(rated.user_rows() + 1, rows), log_keys])
        tags, rows = split_keys(_distinct(keys))
        offsets = tags.searchsorted(np.arange(len(offsets)) + 1)
    return offsets, rows.astype(np.int32)


def separate_log(data: TrainingSet, start: ModelState | None) -> tuple[IdIndex, np.ndarray]:
    """The rated items and then those only logged, and the log's keys.

    Data that brings no log of its own keeps that of the model it starts from.
    """
    log = data.browsing
    if log is not None:
        counted = np.ones(len(log), bool) if log.weights is None else log.weights > 0
        users = data.users.rows(log.users.values)[log.user_rows[counted]]
        ids, items = log.items, log.item_rows[counted]
    elif start is not None and (features := getattr(start.scorer, "features", None)):
        tags, rows = split_keys(features.log_keys)
        users, ids, items = _rows_of_tags(tags, start, data.users), features.items, rows - 1
    else:
        return data.items, NO_KEYS
    users, items = users[users >= 0], items[users >= 0]
    rows = data.items.rows(ids.values)
    unrated = np.unique(items[rows[items] < 0])
    rows[unrated] = len(data.items) + np.arange(len(unrated))
    every = IdIndex(id_array(data.items.values.tolist() + ids.take(unrated).tolist()))
    return every, _distinct(keys_of(users + 1, rows[items] + 1))


def _rows_of_tags(tags: np.ndarray, start: ModelState, users: IdIndex) -> np.ndarray:
    """The row in `users` of each tag of `start`, or -1."""
    owned = np.append(start.scorer.user_tags, 2**31 - 1)  # type: ignore[attr-defined]
    rows, order = np.append(users.rows(start.users.values), -1), np.argsort(owned)
    owners = order[owned[order].searchsorted(tags)]
    return np.where(owned[owners] == tags, rows[owners], -1)


def _distinct(keys: np.ndarray) -> np.ndarray:
    """Sort the keys and drop repeats. `np.unique` hashes, which is several times slower."""
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=-1) > 0]
