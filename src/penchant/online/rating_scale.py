"""Which ratings an online model takes. One far off the scale would move everyone's list."""

import math
from typing import NamedTuple

import numpy as np

from penchant.model.recipe import predicts_ratings
from penchant.model.scorer import Scorer

_MARGIN = 1 / 3  # of the range seen in training, which may have missed the ends of the scale
_STAR_SCALES = (5, 10)


class RatingScale(NamedTuple):
    """The range seen in training, and the wider one in which a new rating is believed."""

    lowest: float
    highest: float
    floor: float
    ceiling: float

    def strays(self, values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """Which ratings are off the scale. An event of weight 0 is not a rating."""
        outside = (values < self.floor) | (values > self.ceiling)
        return outside if weights is None else outside & (weights > 0)

    def tamed(self, values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """`values`, with each stray at the nearer end of the trained range."""
        strays = self.strays(values, weights)
        return np.where(strays, values.clip(self.lowest, self.highest), values)

    def problem(self, value: float) -> str:
        return (
            f"The rating {value:g} is far outside the {self.lowest:g} to {self.highest:g} that "
            "the model was trained on. Correct it, or fit again on data that has the new scale."
        )


def rating_scale(scorer: Scorer) -> RatingScale | None:
    """None where any value will do: the model has no ratings, or they were all the same."""
    lowest, highest = scorer.calibration.lowest, scorer.calibration.highest
    if not predicts_ratings(scorer.recipe) or lowest == highest:
        return None
    margin = _MARGIN * (highest - lowest)
    floor, ceiling = max(lowest - margin, 0 if lowest >= 0 else -math.inf), highest + margin
    if lowest >= 0 and 1 < highest <= _STAR_SCALES[-1]:  # small data may use few of its stars
        floor, ceiling = 0, max(ceiling, min(top for top in _STAR_SCALES if top >= highest))
    return RatingScale(lowest, highest, floor, ceiling)
