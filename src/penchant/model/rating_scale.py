"""Which ratings a model believes. One far off the scale would move everyone's list."""

import math
from typing import NamedTuple

import numpy as np

from penchant.data.pairs import Pairs
from penchant.data.ratings import MOST_LEVELS
from penchant.model.recipe import predicts_ratings
from penchant.model.scorer import Scorer
from penchant.model.weighting import observed

_MARGIN = 1 / 3  # of the range seen in training, which may have missed the ends of the scale
_STAR_SCALES = (5, 10)
_SAMPLE = 2**16  # ratings
_ONE_IN = 500  # at most this share of the training ratings count as stray, at either end
_FEWEST = 30  # ratings that show a scale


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
    return _scale_around(lowest, highest)


def stray_warning(scorer: Scorer, pairs: Pairs) -> str | None:
    """What to tell the user if a few training ratings lie far off the scale of the rest."""
    if not (trained := rating_scale(scorer)):
        return None
    sample = pairs[:: len(pairs) // _SAMPLE + 1]
    values = np.sort(sample.values[observed(sample, scorer.recipe)])
    few = len(values) // _ONE_IN + 1
    levels = np.unique(values[few:-few])
    if len(values) < _FEWEST or not 1 < len(levels) <= MOST_LEVELS:  # amounts have long tails
        return None
    usual = _scale_around(float(levels[0]), float(levels[-1]))
    ends = np.array([trained.highest, trained.lowest])
    if not len(strays := ends[usual.strays(ends, None)]):
        return None
    return (
        f"Nearly all ratings are from {usual.lowest:g} to {usual.highest:g}, but one is "
        f"{strays[0]:g}. A rating so far off the scale can move everyone's list. If it is a "
        "mistake, correct or remove it and fit again."
    )


def _scale_around(lowest: float, highest: float) -> RatingScale:
    margin = _MARGIN * (highest - lowest)
    floor, ceiling = max(lowest - margin, 0 if lowest >= 0 else -math.inf), highest + margin
    if lowest >= 0 and 1 < highest <= _STAR_SCALES[-1]:  # small data may use few of its stars
        floor, ceiling = 0, max(ceiling, min(top for top in _STAR_SCALES if top >= highest))
    return RatingScale(lowest, highest, floor, ceiling)
