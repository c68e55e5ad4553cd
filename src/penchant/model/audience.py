"""The users who are likeliest to want an item."""

import heapq
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from penchant.data.ids import Key
from penchant.model.arguments import known_row, list_length, one_time, switch
from penchant.model.questions import ask, pair_scores
from penchant.model.ranking import have_seen
from penchant.model.results import Recommendations, user_list
from penchant.model.scorer import Occasion
from penchant.model.state import ModelState
from penchant.parallel import Workers, spans

_BLOCK, _SPARSE_BLOCK = 2**14, 128  # users scored while a write waits

_Ranked = tuple[float, int, Key]  # minus the score, the row and the id


def audience_of(
    reading: Callable[[], AbstractContextManager[ModelState]],
    item: object,
    n: int,
    exclude_seen: bool,
    *,
    time: Any = None,
    threads: int | None = None,
) -> Recommendations:
    """Score every user. `reading` holds the state still for a block of them at a time."""
    n, exclude_seen = list_length(n), switch(exclude_seen, "exclude_seen")
    with reading() as state:
        (is_warm,) = state.warm_items(np.array([known_row(state.items, "item", item)]))
        scorer, moment = state.scorer, one_time(time, state.trained_until)
        blocks = spans(len(state.users), _SPARSE_BLOCK if scorer.has_sparse_part else _BLOCK)

    def best_of(block: tuple[int, int]) -> list[_Ranked]:
        with reading() as state:
            rows = np.arange(block[0], min(block[1], len(state.users)), dtype=np.int32)
            rows = rows[state.warm(rows)]
            occasion = Occasion(
                None if moment is None else np.full(len(rows), moment), exclude_seen
            )
            return _best(state, rows, state.items.row(item), occasion, n) if len(rows) else []

    # Forgetting a user moves the last one down, so going down may meet one twice but misses none.
    with Workers(threads) as workers:
        parts = workers.map(best_of, blocks[::-1] if is_warm else [])
    scores: dict[Key, float] = {}
    for negated, _, user in heapq.merge(*parts, key=lambda each: each[:2]):
        scores.setdefault(user, -negated)
        if len(scores) == n:
            break
    return user_list(list(scores), scorer.clipped(np.array(list(scores.values()))).tolist())


def _best(
    state: ModelState, rows: np.ndarray, item: int, occasion: Occasion, n: int
) -> list[_Ranked]:
    """The best `n` of these users, in order."""
    asked = ask(state, state.users.take(rows), rows, occasion)
    scores = pair_scores(state, asked, np.full(len(rows), item, np.int32))
    negated = -(scores + state.scorer.activity(rows))
    order = negated.argsort(kind="stable")
    if occasion.exclude_seen:
        order = order[~have_seen(state.history.seen(rows), item)[order]]
    best = order[:n]
    users = state.users.take(rows[best]).tolist()
    return list(zip(negated[best].tolist(), rows[best].tolist(), users, strict=True))
