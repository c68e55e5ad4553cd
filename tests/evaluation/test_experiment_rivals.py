"""The online rivals that only the experiments have."""

import numpy as np

import penchant as pc
from benchmarks.experiment_rivals import OnlineAls, OnlineBpr
from penchant.evaluation.scoring import subject_of
from tests.oracle import Dense

PAIRS = np.random.default_rng(0).permutation(np.mgrid[:30, :20].reshape(2, -1).T)
TRAIN, EVENTS = ({"user": part[:, 0], "item": part[:, 1]} for part in (PAIRS[:250], PAIRS[250:300]))


def test_online_als_ranks_and_solves_as_the_dense_model_does():
    recipe = pc.EALS(
        factors=4, confidence="binary", popularity_exponent=0, regularization_exponent=0
    )
    model = pc.fit(pc.read(TRAIN), recipe)
    dense, hits = Dense(TRAIN, model.recipe), []
    (P, Q), W, T = dense.parameters(model), dense.weights, dense.targets
    for u, i in zip(*EVENTS.values(), strict=True):
        hits.append(i in np.argsort(-Q @ P[u])[:10])
        W[u, i], T[u, i] = 4, 1
        P[u] = dense.solve_user(u, Q)
        Q[i] = np.linalg.solve((P.T * W[:, i]) @ P + 0.8 * np.eye(4), P.T @ (W * T)[:, i])
    rival = OnlineAls(pc.read(TRAIN), pc.read(EVENTS), model)
    assert rival.hits(10, 4).tolist() == hits
    np.testing.assert_allclose(np.vstack(rival.tables), np.vstack([P, Q]), atol=1e-4)


def test_online_bpr_raises_the_pairs_that_it_learns():
    bpr = subject_of(pc.baselines.bpr(pc.read(TRAIN), factors=8))
    rival = OnlineBpr(pc.read(TRAIN), pc.read(EVENTS), bpr)
    (P, Q), (users, items) = rival.tables, EVENTS.values()
    before = np.sum(P[users] * Q[items], axis=1)
    rival.hits(10, 4)
    assert np.mean(np.sum(P[users] * Q[items], axis=1) > before) > 0.8
