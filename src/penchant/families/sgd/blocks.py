"""Cutting the ratings into a grid, so that threads never write to the same user or item.

Users and items each fall into equally many groups. The blocks on one diagonal of the grid share
no row, so they run at once (Gemulla, Nijkamp, Haas and Sismanis 2011). The grid depends on the
data and the factors alone, and so the model is the same at any number of threads.
"""

from collections.abc import Callable
from itertools import pairwise
from threading import Event

import numpy as np

from penchant.data.pairs import offsets_of
from penchant.kernels.descent import Ratings, deal_into_blocks
from penchant.parallel import Workers

_BLOCK_FLOATS = 2**22  # ratings times factors in a block: enough to repay handing it out
_MOST_GROUPS = 64
_WIDEST = 64  # wider rows get no smaller blocks: each block has to fetch its rows anew


def group_count(ratings: int, width: int) -> int:
    side = (ratings * min(width, _WIDEST) / _BLOCK_FLOATS) ** 0.5
    return min(2 * max(round(side / 2), 1), _MOST_GROUPS)


class Blocks:
    def __init__(
        self,
        offsets: np.ndarray,
        by_user: Ratings,
        item_counts: np.ndarray,
        width: int,
        workers: Workers,
    ) -> None:
        """Cut the ratings into blocks. `by_user` follows `offsets`; its `users` is not read."""
        self.workers = workers
        self.groups = groups = group_count(len(by_user.items), width)
        item_cuts = _even_cuts(offsets_of(item_counts), groups)
        item_groups = np.repeat(np.arange(groups, dtype=np.uint8), np.diff(item_cuts))
        self.ratings = Ratings(
            np.empty(len(by_user.items), np.int32),
            *(np.empty_like(each) if len(each) > 1 else each.copy() for each in by_user[1:]),
        )

        def deal(users: tuple[int, int]) -> list[tuple[int, int]]:
            stops = np.zeros(groups, np.int64)
            deal_into_blocks(*users, offsets, item_groups, by_user, self.ratings, stops)
            return list(pairwise([int(offsets[users[0]]), *stops.tolist()]))

        self._spans = workers.map(deal, list(pairwise(_even_cuts(offsets, groups))))

    def sweep(self, shifts: list[int], work: Callable[[int, int], float]) -> float:
        """The sum of `work(first, last)` over the blocks, diagonal after diagonal.

        A block waits only for the two before it that share its users or its items.
        """
        tasks: list[tuple[tuple[int, int], list[Event], Event]] = []
        by_users, by_items = [-1] * self.groups, [-1] * self.groups  # each group's latest task
        for shift in shifts:
            cells = [(users, (users + shift) % self.groups) for users in range(self.groups)]
            # Those whose rows come free first go first.
            cells.sort(key=lambda cell: max(by_users[cell[0]], by_items[cell[1]]))
            for users, items in cells:
                earlier = [tasks[t][2] for t in (by_users[users], by_items[items]) if t >= 0]
                by_users[users] = by_items[items] = len(tasks)
                tasks.append((self._spans[users][items], earlier, Event()))

        def run(task: tuple[tuple[int, int], list[Event], Event]) -> float:
            span, earlier, done = task
            try:
                for other in earlier:
                    other.wait()
                return work(*span)
            finally:
                done.set()

        return sum(self.workers.map(run, tasks))


def _even_cuts(offsets: np.ndarray, groups: int) -> list[int]:
    """Bounds of consecutive rows that have about equally many ratings."""
    cuts = offsets.searchsorted(np.arange(groups) * offsets[-1] // groups)
    return [*cuts.tolist(), len(offsets) - 1]
