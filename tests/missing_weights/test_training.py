"""Fits with missing weights of low rank, against the dense oracle."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import penchant as pc
from tests.missing_weights.samples import RECIPE, random_weights, sample, table_of, weighed
from tests.oracle import Dense, random_events

SOLVERS = ("cg", "coordinate", "exact")


@settings(max_examples=25)
@given(st.sampled_from(SOLVERS), st.integers(0, 99), st.integers(1, 3), st.integers(1, 3))
def test_the_reported_loss_is_the_dense_one(solver, seed, rank, epochs):
    model, dense, _ = sample(replace(RECIPE, solver=solver, epochs=epochs), seed, rank)
    assert model.losses[-1] == pytest.approx(dense.loss(*dense.parameters(model)), rel=1e-4)


@pytest.mark.parametrize("solver", SOLVERS)
def test_training_descends_to_where_the_dense_gradient_vanishes(solver):
    model, dense, _ = sample(replace(RECIPE, solver=solver, epochs=300))
    assert np.diff(model.losses).max() < 1e-3
    assert max(np.abs(each).max() for each in dense.gradients(*dense.parameters(model))) < 0.02


def test_one_column_of_ones_is_exposure_with_exponent_1():
    columns, exposure = random_events(), {item: 1.0 + item % 7 for item in range(20)}
    ones = dict.fromkeys(range(30), (3.0,))
    low_rank = pc.fit(weighed(columns, (ones, {i: [e] for i, e in exposure.items()})), RECIPE)
    exposed = pc.read(columns).with_item_exposure(exposure)
    plain = pc.fit(exposed, replace(RECIPE, popularity_exponent=1))
    np.testing.assert_allclose(low_rank.user_factors, plain.user_factors, atol=1e-3)


def test_neither_units_nor_threads_nor_the_order_of_columns_change_the_factors():
    data, (users, items) = pc.read(random_events(3000, 400, 90_000)), random_weights()
    found = pc.fit(data.with_missing_weights(table_of(users), table_of(items)), RECIPE, threads=1)
    scaled = table_of({item: 1024 * numbers for item, numbers in items.items()})
    turned = {name: scaled[name] for name in ("id", "july", "may", "june")}
    other = pc.fit(data.with_missing_weights(table_of(users), turned), RECIPE, threads=3)
    np.testing.assert_array_equal(found.item_factors, other.item_factors)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("solver", SOLVERS)
def test_blocks_that_never_meet_stay_finite_with_almost_no_penalty(solver):
    columns = {"user": [0, 0, 1, 1, 2, 3], "item": [0, 1, 0, 1, 2, 3]}
    halves = {0: [1, 0], 1: [1, 0], 2: [0, 1e12], 3: [0, 0]}
    recipe = replace(RECIPE, factors=15, epochs=100, regularization=1e-9, solver=solver)
    model = pc.fit(weighed(columns, (halves, halves)), recipe)
    assert np.isfinite(model.user_factors).all()
    assert np.diff(model.losses).max() < 1e-3


def test_explanations_use_the_users_own_weights():
    model, dense, _ = sample()
    items = dense.parameters(model)[1]
    for user in np.flatnonzero(dense.targets.any(axis=1)):
        found = model.explain(user, 0)
        solved = dense.solve_user(user, items) @ items[0]
        assert sum(amount for _, amount in found.items) == pytest.approx(solved, abs=1e-5)
        assert abs(found.terms["remainder"]) < 2e-3


def test_a_visitor_is_folded_in_with_the_mean_weights():
    columns = random_events(extras=False)
    model = pc.fit(weighed(columns, random_weights()), RECIPE)
    dense = Dense(columns, model.recipe, low_rank=random_weights())
    items, own = dense.parameters(model)[1], columns["user"] == 0  # who was given no weights
    listed = model.recommend_from_history(columns["item"][own], values=columns["value"][own])
    expected = items[listed.items] @ dense.solve_user(0, items)
    assert listed.scores == pytest.approx(expected, abs=1e-5)


def test_a_pair_that_could_not_be_seen_is_not_held_against_its_item():
    """Two regions have the same two tastes, and item 0 is sold in the first alone."""
    users, items = np.mgrid[:200, :20].reshape(2, -1)
    kept = (users % 2 == items % 2) & (np.random.default_rng(0).random(4000) < 0.7)
    kept &= (items > 0) | (users < 40)
    columns, recipe = {"user": users[kept], "item": items[kept]}, replace(RECIPE, factors=2)
    regions = (
        {u: [u < 40, u >= 40] for u in range(200)},
        {i: [True, i > 0] for i in range(20)},
    )
    elsewhere = np.arange(40, 200, 2)
    plain, aware = (
        pc.fit(data, recipe).predict(elsewhere, 0 * elsewhere).mean()
        for data in (pc.read(columns), weighed(columns, regions))
    )
    assert plain < 0.5 < 0.7 < aware


def test_tuning_leaves_the_unused_exponent_alone():
    tuned = pc.tune(weighed(random_events(count=400), random_weights()), RECIPE, trials=5)
    assert {trial.recipe.popularity_exponent for trial in tuned.trials} == {0.1}
    assert len({trial.recipe.missing_weight for trial in tuned.trials}) > 1


@pytest.mark.parametrize("kind", [pc.ImplicitALS, pc.ExplicitALS, pc.ExplicitSGD, pc.Blend])
@pytest.mark.parametrize("call", [pc.fit, pc.tune])
def test_other_recipes_refuse_them_by_name(call, kind):
    with pytest.raises(pc.SettingsError, match=f"{kind.__name__} cannot use missing weights"):
        call(weighed(random_events(), random_weights()), kind())


def test_the_gpu_and_spark_refuse_them_by_name():
    data = weighed(random_events(), random_weights())
    with pytest.raises(pc.SettingsError, match="GPU cannot train with missing weights"):
        pc.fit(data, device="cuda")
    pytest.importorskip("pyspark")
    from penchant import spark

    with pytest.raises(pc.SettingsError, match="Spark cannot use missing weights"):
        spark.fit(data)


def test_weights_that_say_nothing_or_compete_with_exposure_are_refused():
    columns, (users, items) = random_events(), random_weights()
    with pytest.raises(pc.DataError, match="Every missing pair weighs 0"):
        pc.fit(weighed(columns, ({3: [1, 0]}, {3: [0, 1]})))
    with pytest.raises(pc.DataError, match="mention none of the data's users"):
        pc.fit(weighed(columns, ({"nobody": [1, 1, 1]}, items)))
    with pytest.raises(pc.DataError, match="both exposures and missing weights"):
        pc.fit(weighed(columns, (users, items)).with_item_exposure(dict.fromkeys(range(20), 1)))


def test_gram_matrices_that_cannot_fit_in_memory_are_refused(monkeypatch):
    monkeypatch.setattr("penchant.memory.available_bytes", lambda: 2**26)
    wide = {"id": [3], **{f"day {day}": [1] for day in range(365)}}
    with pytest.raises(pc.SettingsError, match="365 columns of missing weights"):
        pc.fit(pc.read(random_events()).with_missing_weights(wide, wide), pc.EALS(factors=128))
