"""Splitting a score into amounts that add up to it."""

import numpy as np

from penchant.data.pairs import NO_PAIRS
from penchant.model.arguments import known_row, unknown_id
from penchant.model.content import Content
from penchant.model.questions import ask, asker_of, pair_scores
from penchant.model.recipe import predicts_ratings
from penchant.model.results import Explanation
from penchant.model.scorer import Asker, Breakdown, Occasion
from penchant.model.state import ModelState


def explanation(state: ModelState, user: object, item: object, occasion: Occasion) -> Explanation:
    user_rows, item_row = state.users.rows([user]), known_row(state.items, "item", item)
    asked = ask(state, [user], user_rows, occasion)
    score = float(pair_scores(state, asked, np.array([item_row], np.int32))[0])
    if asked.cold[0] and user_rows[0] < 0:
        raise unknown_id("user", user)
    if asked.by_share[0]:
        term = "biases" if predicts_ratings(state.scorer.recipe) else "popularity"
        parts = Breakdown(NO_PAIRS.items, NO_PAIRS.values, {term: score}, {"popular": score})
    else:
        asker = (
            Asker(-1, NO_PAIRS, {})
            if asked.cold[0]
            else asker_of(state, user, int(user_rows[0]), occasion)
        )
        parts = state.scorer.explain(asker, occasion, item_row)

    order = np.argsort(-parts.amounts, kind="stable")
    amounts = parts.amounts[order].tolist()
    remainder = score - sum(amounts) - sum(parts.terms.values())
    past_items = state.items.take(parts.items[order]).tolist()
    items = list(zip(past_items, amounts, strict=True))
    groups = dict(parts.groups or parts.terms)
    attributes = []
    if (content := state.scorer.content) and not asked.by_share[0]:
        if (by_term := parts.by_term) is None:
            query, factors = asked.queries.vectors[0], state.scorer.recipe.factors
            by_term = content.amounts(item_row, query)
            groups["content"] = float(by_term.sum())
            if "biases" in groups:  # the attributes suggest the item's bias too
                of_factors = content.amounts(item_row, query[:factors])
                groups["biases"] -= float((by_term - of_factors).sum())
        attributes = _by_attribute(content, item_row, by_term)
    if not asked.by_share[0]:  # what is left is rounding, or for a plain model all of its factors
        groups["taste"] = score - sum(each for name, each in groups.items() if name != "taste")
    return Explanation(score, items, {**parts.terms, "remainder": remainder}, groups, attributes)


def _by_attribute(
    content: Content, item: int, by_term: np.ndarray
) -> list[tuple[str, str | None, float]]:
    totals: dict[tuple[str, str | None], float] = {}
    for term, amount in zip(content.features_of(item)[0].tolist(), by_term.tolist(), strict=True):
        name = content.terms.name_of(term)
        totals[name] = totals.get(name, 0) + amount
    found = [(*name, amount) for name, amount in totals.items() if amount]
    return sorted(found, key=lambda each: -each[2])
