"""Splitting a blend's score by past item, and by group of signals."""

import numpy as np

from penchant.families.blend.groups import GROUPS
from penchant.families.blend.ingredients import Ingredients
from penchant.kernels import signals as at
from penchant.kernels.neighbour_table import SUMS
from penchant.model.scorer import Breakdown


def breakdown_of(
    ingredients: Ingredients,
    askers: at.Askers,
    weights: np.ndarray,
    taste_shares: tuple[np.ndarray, np.ndarray],
    item: int,
) -> Breakdown:
    """For one asker. `taste_shares` holds their observed items, and each one's share of `p_u`."""
    parts = weights * ingredients.signals(askers, np.array([[item]], np.int32))[0, 0].astype(
        np.float64
    )
    groups = {name: float(parts[signals].sum()) for name, signals in GROUPS.items()}
    sources, shares, lengths = ingredients.recent_events(askers)

    count, rows = ingredients.count, ingredients.rows[sources].astype(np.float64)
    factors, norm = ingredients.rows[item, :count].astype(np.float64), ingredients.rows[item, count]
    pulls = weights[: at.DIRECTIONS] / lengths
    whitening = ingredients.parts.whitening[:count]
    of_taste = taste_shares[1] @ (factors * (pulls[at.TASTE] + pulls[at.BROAD_TASTE] / whitening))
    whitened = rows[:, :count] @ (factors * whitening)
    cosines = rows[:, :count] @ factors / (rows[:, count] * norm)
    of_events = (
        pulls[at.RECENT_TASTE] * shares[1] * whitened + pulls[at.COSINES :] @ shares * cosines
    )

    # A logarithm is shared out in proportion to what went into it.
    neighbours, sums = ingredients.tallies.neighbours, np.zeros((len(sources), SUMS), np.float32)
    at.find_sums(neighbours, sources, item, sums)
    inputs = (shares[:, None] * neighbours.scales[sources] * sums.T).reshape(at.TOGETHER, -1)
    totals = inputs.sum(axis=1)
    of_events += parts[GROUPS["together"]] / np.where(totals == 0, np.inf, totals) @ inputs

    own = [item] * bool(groups["repeat"])
    items, places = np.unique([*taste_shares[0], *sources, *own], return_inverse=True)
    amounts = np.bincount(places, [*of_taste, *of_events, *[groups["repeat"]] * len(own)])
    terms = {"popularity": groups["popular"], "trending": groups["trending"]}
    return Breakdown(items.astype(np.int32), amounts, terms, groups)
