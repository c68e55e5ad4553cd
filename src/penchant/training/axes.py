"""How a family tells the tuner which of its own settings to vary."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from penchant.model.recipe import Recipe
from penchant.training.training_set import TrainingSet


@dataclass(frozen=True)
class Axis:
    """One setting that tuning varies, and how far.

    `reach` and `step` are multiples on a logarithmic axis, and amounts on a linear one.
    """

    reach: float  # how far from the start the wide search looks; 0 leaves the axis to the steps
    step: float
    low: float
    high: float
    logarithmic: bool = True

    def moved(self, value: float, by: float, times: float) -> float:
        moved = value * by**times if self.logarithmic else value + by * times
        return min(max(moved, self.low), self.high)


Tunable = Callable[[Any, TrainingSet], tuple[Recipe, dict[str, Axis]]]
"""Gives the recipe with no setting left to the data, and its axes, the most promising first.

The tuner adds the factors, the penalty, the epochs and the half-life.
"""
