"""Which settings tuning varies, and how a point in that space becomes a recipe."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from penchant.families.least_squares.recipes import EALS, Implicit, LeastSquares
from penchant.memory import available_bytes
from penchant.model.recipe import Recipe, specs_of
from penchant.model.weighting import (
    Calibration,
    needs_typical_value,
    resolved,
    rule_of,
    terms_of,
    typical_value,
)
from penchant.tables.dates import MICROSECONDS_A_DAY
from penchant.training.training_set import TrainingSet

Point = Mapping[str, float]

_MOST_FACTORS = 512  # unless the recipe starts with more
_BYTES_A_FACTOR = 16  # of one row, with room for the ranker's copy and SGD's other tables
_SAMPLED_PAIRS = 2**16


@dataclass(frozen=True)
class Axis:
    """`reach` and `step` are multiples on a logarithmic axis, and amounts on a linear one."""

    reach: float  # how far from the start the wide search looks; 0 leaves the axis to the steps
    step: float
    low: float
    high: float
    logarithmic: bool = True

    def moved(self, value: float, by: float, times: float) -> float:
        moved = value * by**times if self.logarithmic else value + by * times
        return min(max(moved, self.low), self.high)


class Space:
    """The axes are nearly independent, which the settings themselves are not.

    A new exponent of the penalty or a new scale of confidence would, alone, mostly change how
    strong the penalty is. `recipe_at` cancels that, so that one axis at a time can be improved.
    """

    def __init__(
        self, recipe: Recipe, data: TrainingSet, keep: Collection[str], *, decays: bool
    ) -> None:
        pairs = data.history.pairs
        typical = typical_value(pairs) if needs_typical_value(recipe) else None
        self._base = resolved(recipe, items=len(data.items), typical=typical)
        self._sample = pairs[np.arange(0, len(pairs), -(-len(pairs) // _SAMPLED_PAIRS))]
        self._calibration = Calibration(newest=data.newest or 0)
        self._row_length = len(pairs) / math.sqrt(len(data.users) * len(data.items))

        axes = _axes(self._base, values_vary=bool(np.ptp(pairs.values)))
        affordable = available_bytes() // (_BYTES_A_FACTOR * (len(data.users) + len(data.items)))
        axes["factors"] = replace(axes["factors"], high=min(_MOST_FACTORS, affordable))
        start = {name: getattr(self._base, name) for name in axes}
        if decays and pairs.times is not None and (span := int(np.ptp(pairs.times))):
            endless = max(4 * span / MICROSECONDS_A_DAY, 2 * (recipe.half_life_days or 0))
            axes["half_life_days"] = Axis(128, 4, endless / 2**14, endless)
            start["half_life_days"] = recipe.half_life_days or endless
        self.axes = {
            name: replace(axis, low=min(axis.low, start[name]), high=max(axis.high, start[name]))
            for name, axis in axes.items()
            if name not in keep and (start[name] > 0 or not axis.logarithmic)
        }
        self.start: Point = {name: start[name] for name in self.axes}

    def recipe_at(self, point: Point) -> Recipe:
        if point == self.start:
            return self._base
        settings: dict[str, Any] = dict(point)
        if "half_life_days" in point and self._never_decays(point["half_life_days"]):
            settings["half_life_days"] = None
        scale = self._mean_weight(self._with(settings)) / self._mean_weight(self._base)
        for name in settings.keys() & {"regularization", "missing_weight"}:
            settings[name] *= scale
        if settings.keys() >= {"regularization", "regularization_exponent"}:
            rise = point["regularization_exponent"] - self.start["regularization_exponent"]
            settings["regularization"] /= self._row_length**rise
        return self._with(settings)

    def _never_decays(self, half_life: float) -> bool:
        return half_life >= self.axes["half_life_days"].high

    def _with(self, settings: Mapping[str, Any]) -> Recipe:
        """Rounded to three digits, which is all that validation can tell apart."""
        specs, tidy = specs_of(type(self._base)), dict(settings)
        for name, value in settings.items():
            if value is not None:
                spec = specs[name]
                rounded = round(value) if spec.kind is int else float(f"{value:.3g}")
                tidy[name] = min(max(rounded, spec.low), spec.high)
        return replace(self._base, **tidy)

    def _mean_weight(self, recipe: Recipe) -> float:
        if not isinstance(recipe, Implicit):
            return 1.0  # the rating recipes standardise their weights
        weights, _ = terms_of(self._sample, rule_of(recipe, self._calibration))
        return float(weights.mean(dtype=np.float64)) or 1.0


def _axes(recipe: Recipe, *, values_vary: bool) -> dict[str, Axis]:
    """In the order in which they are worth a step."""
    axes = {
        "factors": Axis(0, 2, 4, _MOST_FACTORS),
        "regularization": Axis(3, 1.3, 1e-9, 1e9),
    }
    if isinstance(recipe, EALS):
        axes["missing_weight"] = Axis(4, 1.6, 1e-3, 1e9)
        axes["popularity_exponent"] = Axis(0.4, 0.15, 0, 1, logarithmic=False)
    # Where all values are equal, EALS's alpha would only repeat what missing_weight does.
    if isinstance(recipe, Implicit) and recipe.confidence != "binary":
        if values_vary or not isinstance(recipe, EALS):
            axes["alpha"] = Axis(8, 2, 1e-9, 1e6)
        if values_vary and recipe.confidence == "log":
            axes["epsilon"] = Axis(30, 4, 1e-12, 1e12)
    if isinstance(recipe, LeastSquares):
        axes["regularization_exponent"] = Axis(0.4, 0.15, 0, 1, logarithmic=False)
    else:
        axes["learning_rate"] = Axis(3, 1.5, 1e-6, 1)
    axes["epochs"] = Axis(0, 2, max(recipe.epochs // 2, 1), 4 * recipe.epochs)
    return axes
