"""The items that the most users have liked lately."""

from typing import cast

import numpy as np

from penchant.errors import DataError
from penchant.model.allowed import Allowed
from penchant.model.arguments import list_length
from penchant.model.arranging import Arranger, Ranked
from penchant.model.recent_likes import RecentLikes
from penchant.model.recipe import Spec
from penchant.model.results import Recommendations
from penchant.model.rules import Rules
from penchant.model.state import ModelState
from penchant.model.weighting import endorsed
from penchant.tables.dates import MICROSECONDS_A_DAY

DAYS = Spec(float, "How many days a trend looks back.", 1e-6, 10**6)


def trending_items(state: ModelState, n: int, days: float, rules: Rules) -> Recommendations:
    """Scored by their number of recent users. A tie goes to the larger audience, then the row."""
    table = state.item_table
    arranger = Arranger(state, rules, rules.allowed(state), list_length(n))
    counts = _recent_users(state, cast(float, DAYS.checked("days", days)))

    def ranking(_: object, depth: int, allowed: Allowed) -> Ranked:
        rows = allowed.as_rows().rows
        rows = np.arange(len(counts), dtype=np.int32) if rows is None else rows
        rows = rows[~np.isin(rows, allowed.excluded)]
        merits = counts[rows] << 32 | table.audience[rows, 0].astype(np.int64)
        least = np.partition(merits, -depth)[-depth] if depth < len(rows) else 0
        best = np.flatnonzero(merits >= least)
        rows = rows[best[np.argsort(-merits[best], kind="stable")[:depth]]]
        rows = np.append(rows, np.full(depth - len(rows), -1))
        return rows[None], counts[rows][None].astype(float)

    rows, scores = arranger.lists(ranking, 1)
    return table.named(rows[0], scores[0], "trending")


def window_start(likes: RecentLikes, newest: int, days: float) -> int:
    """The time after which a like counts as recent."""
    window = round(days * MICROSECONDS_A_DAY)
    # A few late events may empty half of the window, or a day, before they count as strays.
    return likes.present(newest, max(window / 2, MICROSECONDS_A_DAY)) - window


def _recent_users(state: ModelState, days: float) -> np.ndarray:
    """For each item, the users who like it and whose latest event with it is in the window."""
    if not state.history.timed or state.trained_until is None:
        raise DataError(
            "trending needs the time of each event, and the model was fitted without times. "
            "Fit it with a time column, named with time= (--time)."
        )
    newest, window = state.trained_until, round(days * MICROSECONDS_A_DAY)
    likes = state.recent_likes or _index(state, newest - 2 * window)
    start = window_start(likes, newest, days)
    if start < likes.floor:
        likes = _index(state, start - window)
    return likes.counts(days, start, len(state.items))


def _index(state: ModelState, since: int) -> RecentLikes:
    pairs = state.history.frozen().pairs
    state.recent_likes = likes = RecentLikes(pairs, endorsed(pairs, state.scorer.recipe), since)
    return likes
