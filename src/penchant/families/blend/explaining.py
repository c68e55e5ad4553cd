"""Splitting a blend's score by past item, and by group of signals."""

import numpy as np

from penchant.families.blend.groups import GROUPS, groups_in
from penchant.families.blend.ingredients import Ingredients
from penchant.kernels import signal_layout as at
from penchant.kernels.neighbour_table import SUMS
from penchant.kernels.signals import Askers, find_sums
from penchant.model.content import Content
from penchant.model.scorer import Breakdown


def breakdown_of(
    ingredients: Ingredients,
    askers: Askers,
    weights: np.ndarray,
    taste_shares: tuple[np.ndarray, np.ndarray],
    item: int,
) -> Breakdown:
    """For one asker. `taste_shares` holds their observed items, and each one's share of `p_u`."""
    parts = weights * ingredients.signals(askers, np.array([[item]], np.int32))[0, 0].astype(
        np.float64
    )
    groups = {name: float(parts[signals].sum()) for name, signals in groups_in(len(parts)).items()}
    sources, shares, lengths = ingredients.recent_events(askers)

    count, rows = ingredients.count, ingredients.rows[sources].astype(np.float64)
    factors, norm = ingredients.rows[item, :count].astype(np.float64), ingredients.rows[item, count]
    pulls = (
        _for_item(ingredients, item, weights, 0, at.FIRST_NEW_DIRECTION, at.DIRECTIONS) / lengths
    )
    whitening = ingredients.parts.whitening[:count]
    of_taste = taste_shares[1] @ (factors * (pulls[at.TASTE] + pulls[at.BROAD_TASTE] / whitening))
    whitened = rows[:, :count] @ (factors * whitening)
    cosines = rows[:, :count] @ factors / (rows[:, count] * norm)
    of_events = (
        pulls[at.RECENT_TASTE] * shares[1] * whitened + pulls[at.COSINES :] @ shares * cosines
    )

    # A logarithm is shared out in proportion to what went into it.
    neighbours, sums = ingredients.tallies.neighbours, np.zeros((len(sources), SUMS), np.float32)
    find_sums(neighbours, sources, item, sums)
    inputs = (shares[:, None] * neighbours.scales[sources] * sums.T).reshape(at.TOGETHER, -1)
    totals = inputs.sum(axis=1)
    of_events += parts[GROUPS["together"]] / np.where(totals == 0, np.inf, totals) @ inputs

    terms, by_term = {"popularity": groups["popular"], "trending": groups["trending"]}, None
    if content := ingredients.content:
        firsts = at.FIRST_LIKENESS, at.FIRST_NEW_LIKENESS
        likeness = _for_item(ingredients, item, weights, *firsts, len(at.DECAYS))
        of_likeness = _likeness(content, sources, shares, likeness, item)
        of_events += of_likeness.sum(axis=1)
        vectors = ingredients.queries(askers, weights[None]).vectors.reshape(4, -1)[:, :count]
        newness = ingredients.newness(item)
        query = np.array([1, 1 / norm, newness, newness / norm]) @ vectors
        by_term = of_likeness.sum(axis=0) + content.amounts(item, query)
        terms["newness"] = float(parts[at.FIRST_NEW_COLUMN :].sum())

    own = [item] * bool(groups["repeat"])
    items, places = np.unique([*taste_shares[0], *sources, *own], return_inverse=True)
    amounts = np.bincount(places, [*of_taste, *of_events, *[groups["repeat"]] * len(own)])
    return Breakdown(items.astype(np.int32), amounts, terms, groups, by_term)


def _for_item(
    ingredients: Ingredients, item: int, weights: np.ndarray, old: int, new: int, count: int
) -> np.ndarray:
    """The weights of `count` signals from `old` on, moved towards a new item's from `new` on."""
    own, newness = weights[old : old + count], ingredients.newness(item)
    return np.asarray(own + newness * (weights[new : new + count] - own)) if newness else own


def _likeness(
    content: Content, sources: np.ndarray, shares: np.ndarray, weights: np.ndarray, item: int
) -> np.ndarray:
    """[recent event, term of the item]: what each adds through the cosines of the features."""
    past, (terms, values) = content.matrix(sources), content.features_of(item)
    lengths = np.linalg.norm(shares @ past, axis=1) + 1e-15
    return np.asarray((weights / lengths @ shares)[:, None] * past[:, terms].toarray() * values)
