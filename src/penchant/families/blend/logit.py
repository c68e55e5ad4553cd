"""Fitting the weights: a conditional logit with a ridge, by Newton's method."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from penchant.families.blend.groups import weights_for
from penchant.kernels.arrays import aligned_zeros, padded, width_token
from penchant.kernels.moments import moments
from penchant.parallel import Workers

_MOST_STEPS = 20
_CLOSE_ENOUGH = 2e-3  # of the loss, for each case


class Choices(NamedTuple):
    """Some cases, each with the same number of candidates."""

    contexts: np.ndarray  # float64 [case, context]
    signals: np.ndarray  # float32 [case, candidate, signal]
    log_counts: np.ndarray  # float32 [case, candidate]: of the items that it stands for
    chosen: np.ndarray  # float32 [case, candidate]: its weight as an answer

    def scores(self, weights: np.ndarray) -> np.ndarray:
        """[case, candidate], with the logarithm of the count that each stands for."""
        each = weights_for(self.contexts, weights)
        return np.asarray((self.signals @ each[:, :, None])[:, :, 0] + self.log_counts)


class Slope(NamedTuple):
    loss: float
    gradient: np.ndarray  # by the flattened [context, signal] weights
    curvature: np.ndarray


def slope_of(choices: Choices, weights: np.ndarray) -> Slope:
    """Of `-sum of chosen * log(chance)`, with chances in proportion to `count * exp(score)`."""
    (contexts, signals, _, chosen), scores = choices, choices.scores(weights)
    scores = np.maximum(scores - scores.max(axis=1, keepdims=True), -1e4)
    chances = np.exp(np.maximum(scores, -40))  # lower ones would be slow to multiply
    sums, totals = chances.sum(axis=1, keepdims=True), chosen.sum(axis=1, keepdims=True)
    chances /= sums
    loss = np.sum(chosen * (np.log(sums) - scores), dtype=np.float64)

    cases, candidates, size = signals.shape
    width = padded(size)
    leads, spreads = (np.empty((cases, *shape), np.float32) for shape in ([width], [width] * 2))
    scratch = aligned_zeros(candidates, width)
    moments(signals, chances, chosen, scratch, width_token(width), leads, spreads)
    gradient = contexts.T @ -leads[:, :size]
    pairs = (contexts[:, :, None] * contexts[:, None]).reshape(cases, -1) * totals
    curvature = pairs.T.astype(np.float32) @ spreads.reshape(cases, -1)
    curvature = curvature.reshape(len(weights), len(weights), width, width)[:, :, :size, :size]
    curvature = curvature.swapaxes(1, 2).reshape(weights.size, -1).astype(np.float64)
    return Slope(float(loss), gradient.ravel(), curvature)


def fitted(
    batches: Sequence[Choices],
    centre: np.ndarray,
    free: np.ndarray,
    penalty: np.ndarray,
    workers: Workers,
    start: np.ndarray | None = None,
) -> np.ndarray:
    """The weights that minimise the loss plus `(w - centre)' penalty (w - centre) / 2`.

    Only the `free` ones move. The result is then drawn back towards `centre` by the share of its
    gain that chance alone would give, so that a few cases of noise teach nothing.
    """
    cases, free = sum(float(each.chosen.sum()) for each in batches), free.ravel()
    penalty = penalty[np.ix_(free, free)]
    if not cases:
        return centre

    def weights_at(move: np.ndarray) -> np.ndarray:
        weights = centre.copy()
        weights.ravel()[free] += move
        return weights

    def slope_at(move: np.ndarray) -> Slope:
        weights = weights_at(move)
        parts = workers.map(lambda each: slope_of(each, weights), batches)
        loss, gradient, curvature = (np.sum(each, axis=0) for each in zip(*parts, strict=True))
        pull = penalty @ move
        return Slope(
            loss + move @ pull / 2, gradient[free] + pull, curvature[np.ix_(free, free)] + penalty
        )

    move = np.zeros(len(penalty))
    here = at_centre = slope_at(move)
    if start is not None:
        jump = (start - centre).ravel()[free]
        if (there := slope_at(jump)).loss < here.loss:
            move, here = jump, there
    for _ in range(_MOST_STEPS):
        step = -np.linalg.solve(here.curvature, here.gradient)
        if -step @ here.gradient < _CLOSE_ENOUGH * cases:
            move += step
            break
        for _ in range(_MOST_STEPS):
            if (there := slope_at(move + step)).loss < here.loss:
                move, here = move + step, there
                break
            step /= 3
        else:
            break
    freedom = len(move) - np.trace(np.linalg.solve(here.curvature, penalty))
    gain = at_centre.loss - here.loss
    return weights_at(move * max(1 - freedom / gain, 0)) if gain > 0 else centre
