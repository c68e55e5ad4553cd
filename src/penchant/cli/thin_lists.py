"""Noticing lists that are filled by items with few ratings, whose scores are mostly luck."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from penchant.cli.terminal import Chunk, note
from penchant.model.recipe import traits_of

if TYPE_CHECKING:
    from penchant.model.state import ModelState

_FEW = 5  # ratings
_NOTED_SHARE = 0.1  # of the places
_SAMPLE = 2**16  # places


class ThinLists:
    """Looks at the lists of a rating model that takes a few good ratings at face value."""

    def __init__(self, state: "ModelState", min_users: int | None) -> None:
        traits = traits_of(state.scorer.recipe)
        self._state, self._items = state, list[Any]()
        self._looks = traits.predicts_ratings and not traits.doubts_thin_items and min_users is None

    def add(self, items: Any) -> None:
        if self._looks:
            self._items += list(items[: _SAMPLE - len(self._items)])

    def watch(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        for chunk in chunks:
            self.add(chunk["item"])
            yield chunk

    def report(self) -> None:
        if not self._items:
            return
        thin = self._state.item_table.audience[:, 0] <= _FEW
        share = np.mean(thin[self._state.items.rows(self._items)])
        if share > _NOTED_SHARE and not thin.all():
            note(
                f"Items with {_FEW} ratings or fewer fill {share:.0%} of the places, and their "
                f"scores are mostly luck. Add --min-users {_FEW + 1} or more to leave them out, "
                "or fit with --model bayes, which allows for that."
            )
