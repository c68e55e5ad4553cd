from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import penchant as pc
from benchmarks import synthetic
from tests.oracle import Dense, random_events

SOLVERS = ["exact", "coordinate", "cg"]
RECIPES = {
    "eals": pc.EALS(factors=5, regularization=0.2, half_life_days=30),
    "eals-heavy-missing": pc.EALS(
        factors=19,
        confidence="binary",
        missing_weight=60,
        popularity_exponent=1,
        regularization=0.1,
    ),
    "ials": pc.ImplicitALS(
        factors=16, confidence="linear", alpha=3, regularization=0.5, regularization_exponent=0
    ),
    "als": pc.ExplicitALS(
        factors=15, regularization=0.1, regularization_exponent=1, half_life_days=40
    ),
    "als-plain": pc.ExplicitALS(factors=4, biases=False, regularization=0.3),
}
every_recipe = pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)
every_solver = pytest.mark.parametrize("solver", SOLVERS)


def fitted(recipe, columns=None, **settings):
    columns = columns or random_events(ratings=isinstance(recipe, pc.ExplicitALS))
    model = pc.fit(pc.read(columns), replace(recipe, **settings))
    oracle = Dense(columns, model.recipe)
    return model, oracle, oracle.parameters(model)


def assert_never_rises(losses, slack=1e-5):
    assert np.isfinite(losses).all()
    assert np.diff(losses).max(initial=0) <= slack * losses[0] + 1e-5


@every_recipe
@every_solver
def test_loss_is_the_dense_loss_and_falls(recipe, solver):
    model, oracle, parameters = fitted(recipe, solver=solver, epochs=4)
    assert model.losses[-1] == pytest.approx(oracle.loss(*parameters), rel=2e-5)
    assert_never_rises(model.losses)
    assert model.losses[-1] < model.losses[0]


@every_recipe
@every_solver
def test_gradient_vanishes_at_convergence(recipe, solver):
    _, oracle, early = fitted(recipe, solver=solver, epochs=1)
    _, _, late = fitted(recipe, solver=solver, epochs=400)
    before, after = (max(np.abs(g).max() for g in oracle.gradients(*p)) for p in (early, late))
    assert after < 0.01
    assert after < 0.02 * before


@every_recipe
@every_solver
def test_training_ends_with_every_user_solved(recipe, solver):
    _, oracle, (users, items) = fitted(recipe, solver=solver, epochs=2)
    solved = np.array([oracle.solve_user(row, items) for row in range(len(users))])
    np.testing.assert_allclose(users, solved, atol=3e-3 * np.abs(solved).max())


@given(
    seed=st.integers(0, 1000),
    recipe=st.sampled_from(list(RECIPES.values())),
    solver=st.sampled_from(SOLVERS),
    count=st.integers(30, 300),
    users=st.integers(2, 40),
)
def test_loss_matches_on_random_data(seed, recipe, solver, count, users):
    columns = random_events(users, 12, count, seed, ratings=isinstance(recipe, pc.ExplicitALS))
    model, oracle, parameters = fitted(recipe, columns, solver=solver, epochs=2, seed=seed)
    assert model.losses[-1] == pytest.approx(oracle.loss(*parameters), rel=1e-4)


def test_heavy_weights_leave_neither_side_with_most_of_the_penalty():
    """Scaling one side up and the other down keeps every score, so at a minimum they are equal."""
    recipe = replace(RECIPES["ials"], factors=32, alpha=10, regularization=10, epochs=8)
    model = pc.fit(pc.read(synthetic.pairs(600, 300, 60_000)), recipe)
    users, items = (np.square(table).sum() for table in (model.user_factors, model.item_factors))
    assert users == pytest.approx(items, rel=0.25)


def test_exposure_takes_the_place_of_popularity():
    columns = random_events()
    exposure = {int(item): 1.0 + item % 7 * 10 for item in set(columns["item"])}
    table = {"item": list(exposure), "exposure": list(exposure.values())}
    model = pc.fit(pc.read(columns).with_item_exposure(table), RECIPES["eals-heavy-missing"])
    oracle = Dense(columns, model.recipe, exposure)
    assert model.losses[-1] == pytest.approx(oracle.loss(*oracle.parameters(model)), rel=2e-5)


@pytest.mark.parametrize("kind", [pc.EALS, pc.ImplicitALS, pc.ExplicitALS])
@every_solver
def test_factors_do_not_depend_on_threads_or_row_order(kind, solver):
    columns = synthetic.ratings(4000, 2500, 400_000)
    recipe = kind(factors=14, epochs=2, solver=solver)
    first = pc.fit(pc.read(columns), recipe, threads=1)
    backwards = pc.read({name: column[::-1] for name, column in columns.items()})
    for data, threads in [(pc.read(columns), 2), (backwards, 4)]:
        other = pc.fit(data, recipe, threads=threads)
        assert np.array_equal(other.user_factors, first.user_factors)
        assert np.array_equal(other.item_factors, first.item_factors)
        assert other.losses == first.losses


@pytest.mark.parametrize("kind", [pc.EALS, pc.ImplicitALS, pc.ExplicitALS])
@every_solver
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("users", "items", "settings"),
    [
        (range(10), range(10), {"epochs": 20}),
        (range(10), range(10), {"epochs": 20, "regularization": 1e-9}),
        ([0, 0, 1, 1], [0, 1, 0, 1], {"epochs": 100, "regularization": 1e-9}),
    ],
    ids=["diagonal", "diagonal-unpenalised", "block"],
)
def test_degenerate_data_stays_finite(kind, solver, seed, users, items, settings):
    data = pc.read({"user": users, "item": items, "value": [1 + user % 2 for user in users]})
    model = pc.fit(data, kind(factors=15, solver=solver, seed=seed, **settings))
    assert np.isfinite(model.user_factors).all()
    assert np.isfinite(model.item_factors).all()
    assert_never_rises(model.losses, slack=1e-4)


@pytest.mark.parametrize("kind", [pc.EALS, pc.ImplicitALS])
@every_solver
def test_the_largest_values_and_weights_do_not_overflow(kind, solver):
    columns = random_events(extras=False)
    columns["value"][::3], columns["weight"] = 1e12, np.resize([1e6, 1.0], len(columns["user"]))
    model = pc.fit(pc.read(columns), kind(factors=8, confidence="linear", alpha=1e6, solver=solver))
    assert np.isfinite(model.recommend_many()["score"]).all()


@every_solver
def test_a_returned_purchase_leaves_cold_rows(solver):
    columns = random_events(extras=False)
    returned = {"user": [99, 99], "item": [77, 77], "value": [2, -2]}
    data = pc.read({name: [*columns[name], *returned[name]] for name in columns})
    model = pc.fit(data, pc.EALS(factors=4, solver=solver))
    assert (model.user_ids[-1], model.item_ids[-1]) == (99, 77)
    assert not model.user_factors[-1].any()
    assert not model.item_factors[-1].any()
    listed = model.recommend(99, n=100)
    assert listed.source == "popular"
    assert 77 not in listed.items
