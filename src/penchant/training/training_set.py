"""What a trainer learns from: pairs, with their ids and side data."""

from dataclasses import dataclass, replace

import numpy as np

from penchant.data.catalogue import Catalogue
from penchant.data.catalogue_reading import labels_in
from penchant.data.ids import IdIndex, Key, index_ids, key_of
from penchant.data.log import AttributeTable, EventLog
from penchant.data.meanings import Meanings
from penchant.data.missing_weights import MissingWeights
from penchant.data.pairs import History, Pairs, key_counts, merge_pairs
from penchant.errors import DataError
from penchant.model.items import ItemTable
from penchant.model.recipe import Recipe, predicts_ratings, traits_of
from penchant.model.scorer import Attributes, Scorer
from penchant.model.state import ModelState
from penchant.model.weighting import endorsed, observed
from penchant.parallel import Workers

NOTHING_TO_LEARN = (
    "There is nothing to learn from: every pair has weight 0, or a value that adds up to "
    "0 or less. Check the value and weight columns, or ignore values with value=False."
)


@dataclass(eq=False)
class TrainingSet:
    users: IdIndex
    item_table: ItemTable
    history: History
    newest: int | None  # the newest event's time
    attributes: dict[Key, Attributes]
    meanings: Meanings
    browsing: EventLog | None = None  # a separate log of what users touched
    log: EventLog | None = None  # the events themselves, for a recipe that follows visits
    missing_weights: MissingWeights | None = None

    @property
    def items(self) -> IdIndex:
        return self.item_table.ids

    def warm_users(self, recipe: Recipe) -> np.ndarray:
        """Whether each user endorses any item."""
        offsets = self.history.offsets
        others = np.flatnonzero(~endorsed(self.history.pairs, recipe))
        return np.diff(offsets - others.searchsorted(offsets)) > 0

    def state(self, scorer: Scorer, losses: list[float]) -> ModelState:
        facts = tuple(losses), self.newest, self.attributes, self.meanings
        return ModelState(
            self.users,
            self.item_table,
            self.history,
            scorer,
            *facts,
            missing_weights=self.missing_weights,
        )


def check_columns(recipe: Recipe, *, values: bool, times: bool) -> None:
    """Refuse a recipe that needs a column the data lacks."""
    if predicts_ratings(recipe) and not values:
        raise DataError(
            f"{type(recipe).__name__} predicts ratings, and the data has no value column. "
            "Name it with value= (--value), or use EALS for clicks and purchases."
        )
    timed = ["half_life_days"] * bool(recipe.half_life_days) + [*traits_of(recipe).timed_settings]
    if timed and not times:
        raise DataError(
            f"{timed[0]} needs the time of each event, and the data has no time column. "
            f"Name it with time= (--time), or leave {timed[0]} out."
        )


def check_ratings_differ(recipe: Recipe, lowest: float, highest: float) -> None:
    """Refuse to predict ratings that are all the same: every list would be arbitrary."""
    if predicts_ratings(recipe) and lowest == highest:
        raise DataError(
            f"{type(recipe).__name__} predicts ratings, and every rating is {lowest:g}, so there "
            "is nothing to learn from them. Use an implicit model such as EALS (--model eals), "
            "which learns from who has which item."
        )


def training_set(log: EventLog, recipe: Recipe, workers: Workers) -> TrainingSet:
    if not len(log):
        raise DataError("The data has no events to learn from. Check the file and any filters.")
    if predicts_ratings(recipe) and log.meanings.like_above is not None:
        raise DataError(
            f"{type(recipe).__name__} predicts ratings, and like_above (--like-above) has made "
            "them likes and dislikes. Leave it out, or use a model of interest, such as EALS."
        )
    check_columns(recipe, values=log.values is not None, times=log.times is not None)
    attributes = {}
    if traits_of(recipe).needs_attributes and log.attributes is None:
        raise DataError(
            "attributes=True needs a table of user attributes. Add one with "
            "with_user_attributes (--attributes), or leave the option out."
        )
    if traits_of(recipe).uses_attributes and log.attributes is not None:
        attributes = _attributes_by_user(log.attributes)
        _check_described(log.users, attributes)
    if traits_of(recipe).uses_browsing:
        log = _with_logged_users(log)
    catalogue = Catalogue()
    if log.catalogue is not None:
        ids, catalogue = log.catalogue.for_items(log.items)
        log = replace(log, items=ids)
    history = merge_pairs(
        log,
        adds=not predicts_ratings(recipe),
        half_life_days=recipe.half_life_days,
        workers=workers,
    )
    if predicts_ratings(recipe):
        values, rated = history.pairs.values, observed(history.pairs, recipe)
        lowest, highest = (
            values.min(where=rated, initial=np.inf),
            values.max(where=rated, initial=-np.inf),
        )
        check_ratings_differ(recipe, lowest, highest)
    newest = None if log.times is None else int(log.times.max())
    items = ItemTable(
        log.items,
        audience_of(history.pairs, recipe, len(log.items)),
        labels={**labels_in(catalogue, log.items), **(log.labels or {})},
        exposure=dict(log.exposure or {}),
        catalogue=catalogue,
    )
    logs = log.browsing, log if traits_of(recipe).follows_visits else None
    missing_weights = log.missing_weights if traits_of(recipe).uses_missing_weights else None
    return TrainingSet(
        log.users,
        items,
        history,
        newest,
        attributes,
        log.meanings,
        *logs,
        missing_weights=missing_weights,
    )


def audience_of(pairs: Pairs, recipe: Recipe, items: int) -> np.ndarray:
    """The number of users who endorse each item, as float32 [item, 1]."""
    others = pairs.items[~endorsed(pairs, recipe)]
    audience = key_counts(pairs.items, items) - key_counts(others, items)
    return audience.astype(np.float32).reshape(-1, 1)


def _check_described(users: IdIndex, attributes: dict[Key, Attributes]) -> None:
    """Refuse attributes that no rater has, since their values are learned from ratings."""
    if not any(attributes.get(key_of(user)) for user in users.values):
        raise DataError(
            "attributes=True has nothing to learn from: no user with a rating has an attribute. "
            "The table's first column must hold the ratings' user ids, such as "
            f"{users.values[:1].tolist()[0]!r:.80}, and the other columns their values."
        )


def _attributes_by_user(table: AttributeTable) -> dict[Key, Attributes]:
    """Map each user to their attributes. Users with the same ones share one mapping."""
    shared: dict[tuple, Attributes] = {}
    by_user = {}
    for user, *cells in zip(table.users.values.tolist(), *table.columns.values(), strict=True):
        found = tuple(p for p in zip(table.columns, cells, strict=True) if p[1] is not None)
        by_user[key_of(user)] = shared.setdefault(found, dict(found))
    return by_user


def _with_logged_users(log: EventLog) -> EventLog:
    """Add rows for users whom only the browsing log has: SVD++ can serve them from it."""
    if log.browsing is None:
        return log
    logged = log.browsing.users.values
    unrated = logged[log.users.rows(logged) < 0]
    if not len(unrated):
        return log
    if len(unrated) == len(logged) and (log.items.rows(log.browsing.items.values) < 0).all():
        raise DataError(
            "The history log shares no user and no item with the ratings, so nothing can be "
            "learned from it. Check that its user and item columns are not swapped, and that it "
            "spells ids as the ratings do."
        )
    users, rows = index_ids(np.concatenate([log.users.values, unrated]))
    return replace(log, users=users, user_rows=rows[log.user_rows])
