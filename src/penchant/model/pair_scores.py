"""Scores of given pairs of user and item, and their explanations."""

from typing import Any

import numpy as np

from penchant.data.ids import key_of
from penchant.kernels.ranking import pair_products
from penchant.model.arguments import known_row, unknown_id
from penchant.model.listing import NO_PAIRS, attribute_queries
from penchant.model.recipe import predicts_ratings
from penchant.model.results import Explanation
from penchant.model.scorer import Breakdown
from penchant.model.state import ModelState
from penchant.parallel import spans

_BLOCK = 2**12


def unclipped_scores(
    state: ModelState, users: Any, items: Any, times: np.ndarray | None, falls_back: bool
) -> np.ndarray:
    user_rows, item_rows = state.users.rows(users), state.items.rows(items)
    if not falls_back and (item_rows < 0).any():
        raise unknown_id("item", items[item_rows.argmin()])
    scores = np.empty(len(user_rows))
    for span in spans(len(scores), _BLOCK):
        block = slice(*span)
        moments = None if times is None else times[block]
        scores[block], cold = _score_block(
            state, users[block], user_rows[block], item_rows[block], moments
        )
        if not falls_back and cold.any():
            raise unknown_id("user", users[block][cold.argmax()])
    return scores


def _score_block(
    state: ModelState,
    users: Any,
    user_rows: np.ndarray,
    item_rows: np.ndarray,
    times: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """The scores, and where nothing is known of the user."""
    scorer = state.scorer
    cold, unknown_items = ~state.warm(user_rows), item_rows < 0
    vectors, offsets = scorer.queries(np.where(cold, np.int32(-1), user_rows), times)
    for place in np.flatnonzero(cold) if state.side.attributes else ():
        time = None if times is None else int(times[place])
        if queries := attribute_queries(state, users[place], time):
            vectors[place], offsets[place] = queries.vectors[0], queries.offsets[0]
            cold[place] = False

    item_vectors = scorer.item_vectors[item_rows]
    item_vectors[unknown_items] = scorer.blank_item()
    products = np.empty(len(user_rows), np.float32)
    pair_products(vectors, item_vectors, products)
    scores = offsets + products

    if not predicts_ratings(scorer.recipe):
        popular = cold & ~unknown_items
        scores[popular] = state.audience[item_rows[popular], 0] * state.user_share
    elif not getattr(scorer.recipe, "biases", False):
        scores[cold | unknown_items] = scorer.calibration.mean
    return scores, cold


def explanation(state: ModelState, user: object, item: object) -> Explanation:
    user_rows, item_row = state.users.rows([user]), known_row(state.items, "item", item)
    scores, cold = _score_block(state, [user], user_rows, np.array([item_row], np.int32), None)
    score, row = float(scores[0]), int(user_rows[0])
    attributes = state.side.attributes.get(key_of(user), {})
    if cold[0] and row < 0:
        raise unknown_id("user", user)
    if cold[0]:
        term = "biases" if predicts_ratings(state.scorer.recipe) else "popularity"
        parts = Breakdown(NO_PAIRS.items, NO_PAIRS.values, {term: score})
    elif state.warm(user_rows)[0]:
        parts = state.scorer.explain(row, state.history.of(row), attributes, item_row)
    else:
        parts = state.scorer.explain(-1, NO_PAIRS, attributes, item_row)

    order = np.argsort(-parts.amounts, kind="stable")
    amounts = parts.amounts[order].tolist()
    remainder = score - sum(amounts) - sum(parts.terms.values())
    past_items = state.items.take(parts.items[order]).tolist()
    return Explanation(
        score, list(zip(past_items, amounts, strict=True)), {**parts.terms, "remainder": remainder}
    )
