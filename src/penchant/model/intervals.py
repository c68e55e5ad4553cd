"""Ranges around predicted ratings."""

from numbers import Real
from statistics import NormalDist
from typing import Any

import numpy as np

from penchant.errors import SettingsError
from penchant.model.questions import predictions
from penchant.model.recipe import Recipe, traits_of
from penchant.model.scorer import Occasion
from penchant.model.state import ModelState


def check_coverage(coverage: Any, recipe: Recipe) -> None:
    if not traits_of(recipe).gives_intervals:
        raise SettingsError(
            f"{type(recipe).__name__} cannot say how sure it is of a prediction. "
            "For intervals and their coverage, fit BayesianMF (--model bayes) on ratings."
        )
    if not isinstance(coverage, Real) or not 0 < coverage < 1:  # type: ignore[operator]
        raise SettingsError(
            f"coverage must be a share above 0 and below 1, such as 0.9; got {coverage!r:.80}."
        )


def intervals(
    state: ModelState, coverage: float, users: Any, items: Any, occasion: Occasion, lenient: bool
) -> tuple[np.ndarray, np.ndarray]:
    scorer = state.scorer
    check_coverage(coverage, scorer.recipe)
    middles, rows = predictions(state, users, items, occasion, lenient), state.users.rows(users)
    rows = np.where(state.warm(rows), rows, -1)
    deviations = np.sqrt(scorer.variances(rows, state.items.rows(items), occasion))
    reach = -NormalDist().inv_cdf((1 - float(coverage)) / 2) * deviations
    return scorer.clipped(middles - reach), scorer.clipped(middles + reach)
