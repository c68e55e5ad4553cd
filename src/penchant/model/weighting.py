"""Turning pairs into the weights and targets that a model learns from."""

from dataclasses import dataclass

import numpy as np

from penchant.data.pairs import Pairs, decay_rate
from penchant.kernels import events
from penchant.model.present import latest_times, present_of
from penchant.model.recipe import Recipe, predicts_ratings, traits_of
from penchant.parallel import Workers, spans
from penchant.tables.dates import MICROSECONDS_A_DAY

_FORMS = {"binary": events.BINARY, "linear": events.LINEAR, "log": events.LOG}
_BLOCK = 2**17  # pairs handled at once, which bounds the float64 copies
HARMLESS_AGE = 0.25  # half-lives by which any late event may age the others


@dataclass(frozen=True)
class Calibration:
    """What weighing a pair needs to know about the training data as a whole."""

    newest: int = 0  # the time from which ages are counted
    # The rest describe ratings, and keep these values for the implicit recipes.
    mean: float = 0.0
    centre: float = 0.0  # the mean with biases, otherwise 0
    scale: float = 1.0
    mean_weight: float = 1.0
    lowest: float = 0.0
    highest: float = 0.0


def rule_of(recipe: Recipe, calibration: Calibration) -> events.Rule:
    form, alpha, epsilon = traits_of(recipe).confidence
    return events.Rule(
        events.RATING if predicts_ratings(recipe) else _FORMS[form],
        alpha,
        epsilon,
        decay_rate(recipe.half_life_days),
        calibration.newest,
        calibration.centre,
        calibration.scale,
        calibration.mean_weight,
        not predicts_ratings(recipe),
    )


def terms_of(
    pairs: Pairs, rule: events.Rule, workers: Workers | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's float32 weight and target in the loss. Weight 0 means not observed."""
    weights, targets = np.empty(len(pairs), np.float32), np.empty(len(pairs), np.float32)

    def fill(span: tuple[int, int]) -> None:
        block = slice(*span)
        part = pairs[block]
        given = np.ones(1) if part.weights is None else part.weights.astype(np.float64)
        events.pair_terms(
            rule,
            part.values.astype(np.float64),
            given if part.boosts is None else given * part.boosts,
            np.array([rule.newest]) if part.times is None else part.times,
            weights[block],
            targets[block],
        )

    list((workers.map if workers else map)(fill, spans(len(pairs), _BLOCK)))
    return weights, targets


def observed(pairs: Pairs, recipe: Recipe) -> np.ndarray:
    """Which pairs training learns from."""
    if predicts_ratings(recipe):
        return np.ones(len(pairs), bool) if pairs.weights is None else pairs.weights > 0
    return pairs.values != 0


def endorsed(pairs: Pairs, recipe: Recipe) -> np.ndarray:
    """Which pairs make an item popular and a user warm: the observed ones, but for dislikes."""
    return observed(pairs, recipe) if predicts_ratings(recipe) else pairs.values > 0


def decaying_times(pairs: Pairs, recipe: Recipe) -> np.ndarray:
    """The times of the pairs that a half-life fades: none if the recipe has no half-life."""
    if recipe.half_life_days is None or pairs.times is None:
        return np.empty(0, np.int64)
    return pairs.times if pairs.weights is None else pairs.times[pairs.weights > 0]


def age_origin(recipe: Recipe, latest: np.ndarray, count: int, newest: int | None) -> int:
    """The time to count ages from, given the `latest_times` of `count` decaying times."""
    slack = HARMLESS_AGE * (recipe.half_life_days or 0) * MICROSECONDS_A_DAY
    return present_of(latest, count, newest or 0, slack)


def calibrate(pairs: Pairs, recipe: Recipe, newest: int | None, workers: Workers) -> Calibration:
    times = decaying_times(pairs, recipe)
    plain = Calibration(age_origin(recipe, latest_times(times), len(times), newest))
    if not predicts_ratings(recipe):
        return plain
    rule, parts = rule_of(recipe, plain), spans(len(pairs), _BLOCK)
    moments = workers.map(lambda span: rating_moments(pairs[slice(*span)], rule), parts)
    return rating_calibration(recipe, plain.newest, moments)


def rating_moments(pairs: Pairs, rule: events.Rule) -> tuple[float, ...]:
    """Summarise ratings: their count, weight, mean, squares about it, lowest and highest."""
    values, weights = pairs.values, terms_of(pairs, rule)[0].astype(np.float64)
    if not weights.all():
        values, weights = values[weights > 0], weights[weights > 0]
    if not len(values):
        return 0, 0, 0, 0, np.inf, -np.inf
    total = weights.sum()
    mean = np.einsum("i,i", values, weights) / total
    squares = np.einsum("i,i", (values - mean) ** 2, weights)
    return len(values), total, mean, squares, values.min(), values.max()


def rating_calibration(
    recipe: Recipe, newest: int, moments: list[tuple[float, ...]]
) -> Calibration:
    """Pool the `rating_moments` of all parts of the data, losing no digits to a large mean."""
    counts, totals, means, squares, lows, highs = np.array(moments, np.float64).T
    mean = float(np.average(means, weights=totals))
    variance = float(np.sum(squares + totals * (means - mean) ** 2) / totals.sum())
    mean_weight = float(totals.sum() / counts.sum())
    lowest, highest = float(lows.min()), float(highs.max())
    varies = highest > lowest and variance > 0
    scale = max(variance**0.5, 1e-6 * (highest - lowest)) if varies else abs(mean) or 1.0
    centre = mean if traits_of(recipe).has_biases else 0.0
    return Calibration(newest, mean, centre, scale, mean_weight, lowest, highest)
