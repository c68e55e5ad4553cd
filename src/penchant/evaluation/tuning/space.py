"""Which settings tuning varies, and how a point in that space becomes a recipe."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from penchant.memory import available_bytes
from penchant.model.present import usual_span
from penchant.model.recipe import Recipe, predicts_ratings, specs_of
from penchant.model.registry import family_of
from penchant.model.weighting import Calibration, rule_of, terms_of
from penchant.tables.dates import MICROSECONDS_A_DAY
from penchant.training.axes import Axis, Tunable
from penchant.training.training_set import TrainingSet

Point = Mapping[str, float]

_MOST_FACTORS = 512  # unless the recipe starts with more
_BYTES_A_FACTOR = 16  # of one row, with room for the ranker's copy and SGD's other tables
_SAMPLED_PAIRS = 2**16


class Space:
    """The axes are nearly independent, which the settings themselves are not.

    A new exponent of the penalty or a new scale of confidence would, alone, mostly change how
    strong the penalty is. `recipe_at` cancels that, so that one axis at a time can be improved.
    """

    def __init__(
        self, recipe: Recipe, data: TrainingSet, keep: Collection[str], *, decays: bool
    ) -> None:
        pairs = data.history.pairs
        tunable: Tunable = family_of(recipe).load("tuning")
        self._base, own_axes = tunable(recipe, data)
        oldest, newest = (0, 0) if pairs.times is None else usual_span(pairs.times)
        self._sample = pairs[np.arange(0, len(pairs), -(-len(pairs) // _SAMPLED_PAIRS))]
        self._calibration = Calibration(newest=newest)
        self._row_length = len(pairs) / math.sqrt(len(data.users) * len(data.items))

        affordable = available_bytes() // (_BYTES_A_FACTOR * (len(data.users) + len(data.items)))
        axes = {  # in the order in which they are worth a step
            "factors": Axis(0, 2, 4, min(_MOST_FACTORS, affordable)),
            "regularization": Axis(3, 1.3, 1e-9, 1e9),
            **own_axes,
            "epochs": Axis(0, 2, max(recipe.epochs // 2, 1), 4 * recipe.epochs),
        }
        axes = {name: axis for name, axis in axes.items() if name in specs_of(type(recipe))}
        start = {name: getattr(self._base, name) for name in axes}
        if decays and (span := newest - oldest):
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
        if predicts_ratings(recipe):
            return 1.0  # the rating recipes standardise their weights
        weights, _ = terms_of(self._sample, rule_of(recipe, self._calibration))
        return float(weights.mean(dtype=np.float64)) or 1.0
