"""The same list for everyone."""

import numpy as np

from penchant.data.interactions import Interactions
from penchant.evaluation.baselines.base import Baseline, BaselineSubject
from penchant.model.ranking import Seen


def popular(data: Interactions) -> Baseline:
    """Ranks items by their number of users, counting pairs whose values add up to more than 0."""
    return Baseline("popular", _Popular(data))


class _Popular(BaselineSubject):
    def warm_top(self, user_rows: np.ndarray, n: int, seen: Seen) -> np.ndarray:
        return self.popular_top(n, seen)

    def warm_scores(self, user_rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        return np.tile(self.audience[items], (len(user_rows), 1))
