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
from penchant.parallel import spans

SOURCES = np.array(["model", "history", "attributes", "popular"], dtype=object)
MODEL, HISTORY, ATTRIBUTES, POPULAR = range(4)

_BLOCK = 2**12


class Asked(NamedTuple):
    queries: Queries
    sources: np.ndarray  # int8 [query]: an index into SOURCES

    @property
    def cold(self) -> np.ndarray:
        """Where nothing is known of the user, who gets the items by their share of users."""
        return self.sources == POPULAR


def ask(state: ModelState, users: Any, rows: np.ndarray, occasion: Occasion) -> Asked:
    """A query for each user, from their row or else their attributes. -1 in `rows` is unknown."""
    warm, sources = state.warm(rows), np.zeros(len(rows), np.int8)
    if warm.all():
        return Asked(state.scorer.queries(rows, occasion), sources)
    queries = state.scorer.queries(np.where(warm, rows, np.int32(-1)), occasion)
    sources[~warm] = POPULAR
    for place in np.flatnonzero(~warm) if state.attributes else ():
        asker = asker_of(state, users[place], -1)
        one = slice(place, place + 1)
        if asker.attributes and (found := state.scorer.fold_in(asker, occasion.part(one))):
            queries.vectors[one], queries.offsets[one] = found.vectors, found.offsets
            sources[place] = ATTRIBUTES
    return Asked(queries, sources)


def ask_visitor(state: ModelState, visitor: Asker, occasion: Occasion) -> Asked:
    """The query of someone who is known only by what the caller says of them."""
    pairs, scorer = visitor.pairs, state.scorer
    # An item that nobody else likes has zero factors, and so says nothing.
    liked = state.item_table.audience[pairs.items[pairs.values > 0]]
    usable = traits_of(scorer.recipe).predicts_ratings or liked.any()
    if usable and (queries := scorer.fold_in(visitor, occasion)):
        return Asked(queries, np.array([HISTORY if len(pairs) else ATTRIBUTES], np.int8))
    return Asked(scorer.queries(np.array([-1], np.int32), occasion), np.array([POPULAR], np.int8))


def asker_of(state: ModelState, user: object, row: int) -> Asker:
    """`row` is that of a warm user, or -1."""
    pairs = state.history.of(row) if row >= 0 else NO_PAIRS
    return Asker(row, pairs, state.attributes.get(key_of(user), {}))


def refuse_cold(asked: Asked, users: Any) -> None:
    if asked.cold.any():
        raise unknown_id("user", users[asked.cold.argmax()])


def pair_scores(state: ModelState, asked: Asked, items: np.ndarray) -> np.ndarray:
    """Each query's unclipped score for its own item row. Row -1 is an unknown item."""
    scorer, traits = state.scorer, traits_of(state.scorer.recipe)
    scores = asked.queries.offsets + scorer.products(asked.queries, items)
    if not traits.predicts_ratings:
        popular = asked.cold & (items >= 0)
        scores[popular] = state.item_table.audience[items[popular], 0] * state.user_share
    elif not traits.has_biases:
        scores[asked.cold | (items < 0)] = scorer.calibration.mean
    return scores


def score_table(state: ModelState, asked: Asked, items: np.ndarray | slice) -> np.ndarray:
    """A new float32 [query, item] table that orders the items as lists do."""
    table = state.scorer.product_table(asked.queries, items)
    if asked.cold.any():
        table[asked.cold] = state.item_table.audience[items, 0]
    return table


def predictions(
    state: ModelState, users: Any, items: Any, occasion: Occasion, falls_back: bool = True
) -> np.ndarray:
    """The score of each pair of ids, with ratings clipped to their scale."""
    user_rows, item_rows = state.users.rows(users), state.items.rows(items)
    if not falls_back and (item_rows < 0).any():
        raise unknown_id("item", items[item_rows.argmin()])
    scores = np.empty(len(user_rows))
    for span in spans(len(scores), _BLOCK):
        block = slice(*span)
        asked = ask(state, users[block], user_rows[block], occasion.part(block))
        if not falls_back:
            refuse_cold(asked, users[block])
        scores[block] = pair_scores(state, asked, item_rows[block])
    return state.scorer.clipped(scores)
