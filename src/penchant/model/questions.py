"""The one path from a question to a score. Lists, predictions and metrics all take it.

`ask` decides what each user is scored by. The other functions score what it gives, in the shape
that the caller needs; `listing.Lister.top` is the one that ranks.
"""

from typing import Any, NamedTuple

import numpy as np

from penchant.data.ids import key_of
from penchant.data.pairs import NO_PAIRS
from penchant.model.arguments import unknown_id
from penchant.model.recipe import traits_of
from penchant.model.scorer import Asker, Occasion, Queries
from penchant.model.state import ModelState
from penchant.model.visitors import unrated_events, with_events
from penchant.parallel import spans

SOURCES = np.array(["model", "history", "attributes", "popular", "trending"], dtype=object)
MODEL, HISTORY, ATTRIBUTES, POPULAR, TRENDING = range(5)


_BLOCK, _SPARSE_BLOCK = 4096, 256  # queries held at once


class Asked(NamedTuple):
    queries: Queries
    sources: np.ndarray  # int8 [query]: an index into SOURCES
    by_share: np.ndarray  # bool [query]: it gets the items by their share of users

    @property
    def cold(self) -> np.ndarray:
        """Where nothing is known of the user."""
        return self.sources >= POPULAR

    def take(self, which: np.ndarray) -> "Asked":
        return Asked(self.queries.take(which), self.sources[which], self.by_share[which])


def ask(state: ModelState, users: Any, rows: np.ndarray, occasion: Occasion) -> Asked:
    """A query for each user: from their row, or else folded in from what is known of them.

    -1 in `rows` is an unknown user.
    """
    warm, sources = state.warm(rows), np.zeros(len(rows), np.int8)
    if warm.all() and not len(occasion.recent):
        return Asked(state.scorer.queries(rows, occasion), sources, ~warm)
    parts = [state.scorer.queries(np.where(warm, rows, np.int32(-1)), occasion)]
    sources[~warm], places, folded = _cold_source(state), np.arange(len(rows)), {}
    for place in np.flatnonzero(~warm & bool(state.attributes) | bool(len(occasion.recent))):
        moment = occasion.part(slice(place, place + 1))
        key = key_of(users[place]), None if moment.times is None else moment.times[0]
        if key not in folded:
            asker = asker_of(state, users[place], int(rows[place]), occasion)
            wanted = len(asker.recent) or (asker.attributes and not warm[place])
            found = _folded_in(state, asker, moment) if wanted else None
            folded[key] = found and (len(rows) + len(parts) - 1, found.sources[0])
            parts += [found.queries] if found else []
        places[place], sources[place] = folded[key] or (place, sources[place])
    queries = parts[0] if len(parts) == 1 else Queries.joined(parts).take(places)
    return Asked(queries, sources, (sources == POPULAR) & (state.scorer.cold_source is None))


def ask_visitor(state: ModelState, visitor: Asker, occasion: Occasion) -> Asked:
    """The query of someone who is known only by what the caller says of them."""
    if found := _folded_in(state, visitor, occasion):
        return found
    queries = state.scorer.queries(np.array([-1], np.int32), occasion)
    by_share = np.array([state.scorer.cold_source is None])
    return Asked(queries, np.array([_cold_source(state)], np.int8), by_share)


def asker_of(state: ModelState, user: object, row: int, occasion: Occasion) -> Asker:
    """The user with their pairs and attributes, as if they had just acted on the recent items."""
    warm, traits = state.warm(np.array([row]))[0], traits_of(state.scorer.recipe)
    pairs, recent = state.history.of(row) if warm else NO_PAIRS, NO_PAIRS
    # An item with no rating tells a rating model nothing, unless it learns from browsing.
    if len(occasion.recent) and (traits.uses_browsing or not traits.predicts_ratings):
        recent = unrated_events(state, occasion.recent)
        pairs = with_events(state, pairs, recent, state.new_event_weight)
    return Asker(row if warm else -1, pairs, state.attributes.get(key_of(user), {}), recent)


def _folded_in(state: ModelState, asker: Asker, occasion: Occasion) -> Asked | None:
    pairs, scorer = asker.pairs, state.scorer
    # An item with no fans and no attributes has zero factors, and so says nothing.
    liked = state.warm_items(pairs.items[pairs.values > 0])
    usable = traits_of(scorer.recipe).predicts_ratings or liked.any()
    if not usable or not (queries := scorer.fold_in(asker, occasion)):
        return None
    source = MODEL if asker.row >= 0 else HISTORY if len(pairs) else ATTRIBUTES
    return Asked(queries, np.array([source], np.int8), np.zeros(1, bool))


def _cold_source(state: ModelState) -> int:
    return TRENDING if state.scorer.cold_source == "trending" else POPULAR


def refuse_cold(asked: Asked, users: Any) -> None:
    if asked.cold.any():
        raise unknown_id("user", users[asked.cold.argmax()])


def pair_scores(state: ModelState, asked: Asked, items: np.ndarray) -> np.ndarray:
    """Each query's unclipped score for its own item row. Row -1 is an unknown item."""
    scorer, traits = state.scorer, traits_of(state.scorer.recipe)
    scores = asked.queries.offsets + scorer.products(asked.queries, items)
    if not traits.predicts_ratings:
        popular = asked.by_share & (items >= 0)
        scores[popular] = state.item_table.audience[items[popular], 0] * state.user_share
    elif not traits.has_biases:
        scores[asked.cold | (items < 0)] = scorer.calibration.mean
    return scores


def score_table(state: ModelState, asked: Asked, items: np.ndarray | slice) -> np.ndarray:
    """A new float32 [query, item] table that orders the items as lists do."""
    table = state.scorer.product_table(asked.queries, items)
    if asked.by_share.any():
        table[asked.by_share] = state.item_table.audience[items, 0]
    return table


def predictions(
    state: ModelState, users: Any, items: Any, occasion: Occasion, falls_back: bool = True
) -> np.ndarray:
    """The score of each pair of ids, with ratings clipped to their scale."""
    user_rows, item_rows = state.users.rows(users), state.items.rows(items)
    if not falls_back and (item_rows < 0).any():
        raise unknown_id("item", items[item_rows.argmin()])
    scores = np.empty(len(user_rows))
    # Where a query is costly, each user's pairs come together and share one.
    order = user_rows.argsort(kind="stable") if state.scorer.has_sparse_part else None
    ids = users if order is None else np.array(users, object)
    for span in spans(len(scores), _BLOCK if order is None else _SPARSE_BLOCK):
        block: Any = slice(*span) if order is None else order[slice(*span)]
        asked = ask(state, ids[block], user_rows[block], occasion.part(block))
        if not falls_back:
            refuse_cold(asked, ids[block])
        scores[block] = pair_scores(state, asked, item_rows[block])
    return state.scorer.clipped(scores)
