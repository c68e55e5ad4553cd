"""RCD against a dense restatement of its steps."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import penchant as pc
from penchant.evaluation.baselines.stepping import RcdTraining
from penchant.model.frozen import Model
from tests.missing_weights.samples import random_weights, weighed
from tests.oracle import Dense, random_events


def uniform(**settings):
    return pc.EALS(confidence="binary", popularity_exponent=0, **settings)


def stepped(x, others, weights, targets, penalty):
    """The lowest point along the gradient, from the parabola through three values of the loss."""

    def loss(row):
        return weights @ (targets - others @ row) ** 2 + penalty * row @ row

    gradient = others.T @ (weights * (others @ x - targets)) + penalty * x
    if not gradient.any():
        return x
    unit = gradient / np.linalg.norm(gradient)
    behind, here, ahead = (loss(x + step * unit) for step in (-1, 0, 1))
    return x + unit * (behind - ahead) / (2 * (behind - 2 * here + ahead))


def model_of(baseline):
    return Model(baseline._subject.state)


@settings(max_examples=10)
@given(st.integers(0, 99), st.sampled_from([3, 20]))
def test_each_row_in_random_order_takes_the_best_step_along_its_gradient(seed, factors):
    columns, given = (
        random_events(seed=seed),
        {"factors": factors, "missing_weight": 5, "seed": seed},
    )
    recipe, data, rng = uniform(**given), pc.read(columns), np.random.default_rng(seed)
    dense = Dense(columns, recipe)
    P, Q = dense.parameters(Model(RcdTraining(data, recipe).subject().state))
    W, T = dense.weights, dense.targets
    for row in np.concatenate([rng.permutation(len(P) + len(Q)) for _ in range(2)]):
        if (i := row - len(P)) < 0:
            P[row] = stepped(P[row], Q, W[row], T[row], dense.user_penalties[row])
        else:
            Q[i] = stepped(Q[i], P, W[:, i], T[:, i], dense.item_penalties[i])
    found = dense.parameters(model_of(pc.baselines.rcd(data, epochs=2, **given)))
    np.testing.assert_allclose(np.vstack(found), np.vstack([P, Q]), atol=1e-4)


def test_it_reaches_the_loss_of_uniform_eals():
    columns = random_events()
    model = pc.fit(pc.read(columns), uniform(factors=4, epochs=100))
    rival = model_of(pc.baselines.rcd(pc.read(columns), factors=4, epochs=300))
    dense = Dense(columns, model.recipe)
    assert dense.loss(*dense.parameters(rival)) == pytest.approx(model.losses[-1], rel=0.005)


def test_replay_ranks_each_event_and_then_steps_its_user_and_item():
    columns = random_events(extras=False)
    baseline = pc.baselines.rcd(pc.read(columns), factors=4, epochs=3, missing_weight=5)
    dense = Dense(columns, model_of(baseline).recipe)
    (P, Q), W, T = dense.parameters(model_of(baseline)), dense.weights, dense.targets
    events, ranks = np.random.default_rng(0).permutation(np.argwhere(T == 0))[:60], []
    for u, i in events:
        scores = Q @ P[u]
        ranks.append(1 + np.sum((scores > scores[i]) & (T[u] == 0)))
        W[u, i], T[u, i] = 3, 1
        P[u] = stepped(P[u], Q, W[u], T[u], 0.8 * T[u].sum() ** 0.5)
        Q[i] = stepped(Q[i], P, W[:, i], T[:, i], 0.8 * T[:, i].sum() ** 0.5)
    data = pc.read({"user": events[:, 0], "item": events[:, 1]})
    found = pc.replay(baseline, data, new_event_weight=3)
    assert found["mrr"] == pytest.approx(np.mean(1 / np.array(ranks)))
    assert pc.replay(baseline, data, new_event_weight=3) == found
    assert pc.replay(model_of(baseline), data, new_event_weight=3)["mrr"] != found["mrr"]


def test_replay_learns_new_users_and_items():
    baseline = pc.baselines.rcd(pc.read(random_events(extras=False)), factors=4)
    live = baseline._subject.online(None)
    live.update(["new", 3, "newer"], [5, "fresh", "fresher"])
    assert live.predict(["new", 3], [5, "fresh"]).min() > 0.1
    assert np.isfinite(live.item_factors).all()


@pytest.mark.parametrize("pairs", [([0, 0, 1, 1], [0, 1, 0, 1]), (range(10), range(10))])
def test_it_stays_finite_with_almost_no_penalty(pairs):
    data = pc.read({"user": pairs[0], "item": pairs[1]})
    model = model_of(pc.baselines.rcd(data, factors=15, epochs=100, regularization=1e-9))
    assert model.predict(*map(list, pairs)) == pytest.approx(1, abs=0.05)


def test_side_tables_do_not_change_its_one_weight():
    columns = random_events()
    plain, described = pc.read(columns), weighed(columns, random_weights())
    found = [
        pc.evaluate(pc.baselines.rcd(d, factors=4), plain, exclude_seen=False)
        for d in (plain, described)
    ]
    assert found[0] == found[1]


def test_bad_settings_and_other_baselines_are_refused():
    data = pc.read(random_events())
    with pytest.raises(pc.SettingsError, match="factors"):
        pc.baselines.rcd(data, factors=0)
    with pytest.raises(pc.SettingsError, match="popular does not learn online"):
        pc.replay(pc.baselines.popular(data), data)
