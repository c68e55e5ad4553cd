"""The loss that a blend's weights minimise, against a dense float64 one."""

import numpy as np
import pytest

from penchant.families.blend.groups import CONTEXTS, contexts_of
from penchant.families.blend.logit import Choices, fitted, slope_of
from penchant.parallel import Workers

SIGNALS = 4
TRUE = np.array([[1.0, -0.5, 0, 0.3], [0.2, 0, 0, -0.2], [0, 0.5, 0, 0]])


def drawn_choices(cases, weights=TRUE, seed=0):
    """Answers drawn from the logit itself. Candidates stand for many items, one, or none."""
    rng = np.random.default_rng(seed)
    contexts = contexts_of(rng.integers(8, size=cases))
    signals = rng.normal(size=(cases, 12, SIGNALS)).astype(np.float32)
    log_counts = rng.choice(np.array([0, 0, 1.5, -np.inf], np.float32), (cases, 12))
    log_counts[:, 0] = 0
    scores = np.einsum("cx,xs,cis->ci", contexts, weights, signals) + log_counts
    chosen = np.eye(12, dtype=np.float32)[(scores + rng.gumbel(size=scores.shape)).argmax(axis=1)]
    return Choices(contexts, signals, log_counts, chosen)


def dense_slope(choices, weights):
    loss, gradient, curvature = 0, 0, 0
    for context, signals, log_counts, chosen in zip(*choices, strict=True):
        features = np.kron(context, signals.astype(float))
        odds = np.exp(log_counts.astype(float) + features @ weights.ravel())
        chances, total = odds / odds.sum(), chosen.sum(dtype=float)
        loss -= chosen[chosen > 0] @ np.log(chances[chosen > 0])
        gradient += (total * chances - chosen) @ features
        curvature += total * features.T @ (np.diag(chances) - np.outer(chances, chances)) @ features
    return loss, gradient, curvature


@pytest.fixture(scope="module")
def choices():
    """With weighted answers: two for some cases, and none for others."""
    made, rng = drawn_choices(40), np.random.default_rng(1)
    made.chosen[::3, 0] += 1
    made.chosen[:] *= rng.choice([0, 0.3, 1, 2], (40, 1))
    return made


@pytest.mark.parametrize("size", [0, 0.3, 1])
def test_the_loss_gradient_and_curvature_are_the_dense_ones(choices, size):
    weights = np.random.default_rng(2).normal(0, size, TRUE.shape)
    for found, expected in zip(
        slope_of(choices, weights), dense_slope(choices, weights), strict=True
    ):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("count", [16, 37])
def test_so_are_they_for_signals_that_fill_a_vector_or_span_several(choices, count):
    rng = np.random.default_rng(count)
    wide = choices._replace(signals=rng.normal(3, 1, (40, 12, count)).astype(np.float32))
    weights = rng.normal(0, 0.1, (CONTEXTS, count))
    for found, expected in zip(slope_of(wide, weights), dense_slope(wide, weights), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=2e-4)


def test_the_gradient_and_curvature_match_finite_differences(choices):
    here, step = slope_of(choices, TRUE), 1e-2
    for index, move in enumerate(step * np.eye(TRUE.size).reshape(-1, *TRUE.shape)):
        above, below = slope_of(choices, TRUE + move), slope_of(choices, TRUE - move)
        assert (above.loss - below.loss) / (2 * step) == pytest.approx(
            here.gradient[index], abs=0.01
        )
        bend = (above.gradient - below.gradient) / (2 * step)
        np.testing.assert_allclose(bend, here.curvature[index], atol=0.02)


def fit(batches, free=True, start=None):
    free = np.broadcast_to(free, (CONTEXTS, SIGNALS))
    with Workers(1) as workers:
        return fitted(batches, np.zeros(TRUE.shape), free, np.eye(TRUE.size), workers, start)


@pytest.mark.parametrize("start", [None, TRUE, -30 * TRUE])
def test_a_fit_finds_the_planted_weights_from_any_start(start):
    batches = [drawn_choices(3000, seed=seed) for seed in range(3)]
    np.testing.assert_allclose(fit(batches, start=start), TRUE, atol=0.12)


def test_only_free_weights_move():
    weights = fit([drawn_choices(500)], free=[True, False, True, True])
    assert not weights[:, 1].any()
    assert weights[0, 0] > 0.5


def test_noise_and_no_cases_teach_next_to_nothing():
    assert not fit([]).any()
    moves = [np.abs(fit([drawn_choices(30, 0 * TRUE, seed)])).max() for seed in range(20)]
    assert np.median(moves) == 0
