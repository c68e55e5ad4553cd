"""Splitting a score into amounts that add up to it."""

import numpy as np

from penchant.data.pairs import NO_PAIRS
from penchant.model.arguments import known_row, unknown_id
from penchant.model.questions import MODEL, ask, asker_of, pair_scores
from penchant.model.recipe import predicts_ratings
from penchant.model.results import Explanation
from penchant.model.scorer import Breakdown, Occasion
from penchant.model.state import ModelState


def explanation(state: ModelState, user: object, item: object, occasion: Occasion) -> Explanation:
    user_rows, item_row = state.users.rows([user]), known_row(state.items, "item", item)
    asked = ask(state, [user], user_rows, occasion)
    score = float(pair_scores(state, asked, np.array([item_row], np.int32))[0])
    if not asked.cold[0]:
        asker = asker_of(state, user, int(user_rows[0]) if asked.sources[0] == MODEL else -1)
        parts = state.scorer.explain(asker, occasion, item_row)
    elif user_rows[0] < 0:
        raise unknown_id("user", user)
    else:
        term = "biases" if predicts_ratings(state.scorer.recipe) else "popularity"
        parts = Breakdown(NO_PAIRS.items, NO_PAIRS.values, {term: score})

    order = np.argsort(-parts.amounts, kind="stable")
    amounts = parts.amounts[order].tolist()
    remainder = score - sum(amounts) - sum(parts.terms.values())
    past_items = state.items.take(parts.items[order]).tolist()
    return Explanation(
        score, list(zip(past_items, amounts, strict=True)), {**parts.terms, "remainder": remainder}
    )
