"""Training `ExplicitSGD`: repeatability, hard data, refusals and warm starts."""

from dataclasses import replace

import numpy as np
import pytest

import penchant as pc
from benchmarks import synthetic
from benchmarks.ratings_data import model_rmse, rmse
from penchant.families.sgd import blocks
from tests.contract.subjects import RECIPES, shop

EVERYTHING = pc.ExplicitSGD(
    factors=8, history=True, attributes=True, temporal=True, day_factors=True
)
SGD = pc.ExplicitSGD(factors=8)
rating_recipes = pytest.mark.parametrize(
    "recipe",
    [SGD, replace(SGD, biases=False), EVERYTHING, pc.ExplicitALS(factors=8)],
    ids=["sgd", "plain", "everything", "als"],
)


def described(columns):
    """With a time that depends on the pair alone, and attributes."""
    user, item = np.asarray(columns["user"]), np.asarray(columns["item"])
    data = pc.read({"time": 1_600_000_000 + 86_400 * (user + item % 5), **columns})
    return data.with_user_attributes({"user": data.user_ids, "club": data.user_ids % 3})


@pytest.fixture(scope="module")
def columns():
    return synthetic.ratings(400, 150, 30_000)


@pytest.mark.parametrize("recipe", [SGD, replace(EVERYTHING, factors=100)], ids=["sgd", "wide"])
def test_the_model_does_not_depend_on_threads_or_row_order(columns, recipe, monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_FLOATS", 2**13)
    assert blocks.group_count(len(columns["user"]), 16) >= 4
    recipe = replace(recipe, epochs=3)
    first = pc.fit(described(columns), recipe, threads=1)
    other = pc.fit(described({name: c[::-1] for name, c in columns.items()}), recipe, threads=4)
    assert np.array_equal(other.user_factors, first.user_factors)
    assert np.array_equal(other.item_factors, first.item_factors)
    assert other.losses == first.losses
    assert pc.fit(described(columns), replace(recipe, seed=1)).losses != first.losses


def test_wide_rows_in_many_blocks_learn_as_well(columns, monkeypatch):
    train, test = pc.split.random(described(columns))
    narrow = model_rmse(pc.fit(train, replace(EVERYTHING, factors=16)), test)
    monkeypatch.setattr(blocks, "_BLOCK_FLOATS", 2**15)
    assert model_rmse(pc.fit(train, replace(EVERYTHING, factors=100)), test) < narrow + 0.005


@pytest.mark.parametrize("recipe", [SGD, replace(SGD, biases=False), EVERYTHING])
@pytest.mark.parametrize("epochs", [1, 40])
def test_a_wild_learning_rate_is_reported(columns, recipe, epochs):
    with pytest.raises(pc.DivergedError, match=r"epoch 1.*Lower learning_rate"):
        pc.fit(described(columns), replace(recipe, learning_rate=10, epochs=epochs))


@pytest.mark.parametrize("recipe", [SGD, EVERYTHING, pc.ExplicitALS(factors=8)])
@pytest.mark.parametrize(("shift", "stretch"), [(-15, 5), (-0.25, 0.25), (1e6, 1), (0, 1e9)])
def test_the_scale_of_the_ratings_makes_no_difference(columns, recipe, shift, stretch):
    pairs, values = (columns["user"], columns["item"]), columns["value"].astype(float)
    usual = pc.fit(described(columns), recipe).predict(*pairs)
    moved = pc.fit(described(columns | {"value": shift + stretch * values}), recipe)
    assert rmse(usual, values) < 0.8 * values.std()
    np.testing.assert_allclose((moved.predict(*pairs) - shift) / stretch, usual, atol=0.02)


@rating_recipes
def test_zero_is_a_rating(columns, recipe):
    grump = np.bincount(columns["user"]).argmax()
    values = np.where(columns["user"] == grump, 0, columns["value"])
    model = pc.fit(described(columns | {"value": values}), recipe)
    assert model.recommend(grump, exclude_seen=False).source == "model"
    assert model.predict([grump] * len(model.item_ids), model.item_ids).mean() < 0.5


@rating_recipes
@pytest.mark.parametrize(
    ("users", "items", "values"),
    [
        (range(10), range(10), [1, 2] * 5),
        ([0, 0, 1, 1], [0, 1, 0, 1], [1, 1, 2, 2]),
        ([0, 0, 1], [0, 1, 0], [4, 4, 5]),
        ([0, 0], [0, 1], [0, 1]),
    ],
    ids=["diagonal", "block", "one-differs", "one-user"],
)
@pytest.mark.parametrize("regularization", [1e-9, 1e9])
def test_degenerate_data_stays_finite(recipe, users, items, values, regularization):
    data = described({"user": users, "item": items, "value": values})
    model = pc.fit(data, replace(recipe, factors=15, epochs=100, regularization=regularization))
    assert np.isfinite(model.losses).all()
    assert np.isfinite(model.recommend_many(exclude_seen=False)["score"]).all()
    assert np.isfinite(model.explain(0, 0).terms["remainder"])


@rating_recipes
def test_extreme_weights_and_centuries_of_time_do_not_diverge(columns, recipe):
    weights = np.where(columns["user"] % 100 == 0, 1e6, 1e-3)
    times = np.datetime64("1700-01-01") + columns["item"] * np.timedelta64(1000, "D")
    for extreme in ({"weight": weights}, {"time": times}):
        model = pc.fit(described(columns | extreme), recipe)
        assert model.losses[-1] < model.losses[0]


@rating_recipes
def test_a_rating_of_weight_zero_is_only_seen(columns, recipe):
    unweighed = {"user": [5, 9000], "item": [7000, 7000], "value": [100, 100], "weight": [0, 0]}
    weighed = columns | {"weight": np.ones(len(columns["user"]))}
    model = pc.fit(described({k: np.append(c, unweighed[k]) for k, c in weighed.items()}), recipe)
    assert not model.item_factors[-1].any()
    assert 7000 not in model.recommend(5, 1000).items
    assert model.recommend(9000).source == ("attributes" if recipe == EVERYTHING else "popular")
    assert model.recommend_many()["score"].max() <= 5


@pytest.mark.parametrize(
    ("option", "message"),
    [("temporal", "--time"), ("day_factors", "--time"), ("attributes", "with_user_attributes")],
)
def test_an_option_that_lacks_its_data_is_refused(columns, option, message):
    with pytest.raises(pc.DataError, match=f"{option}.*{message}"):
        pc.fit(pc.read(columns), replace(SGD, **{option: True}), on_epoch=pytest.fail)


@pytest.mark.parametrize(
    "table",
    [{"user": ["u1", "u2"], "club": ["a", "b"]}, {"user": [1, "u2"], "club": [None, "b"]}],
    ids=["other-ids", "empty-cells"],
)
def test_attributes_that_describe_no_rater_are_refused(columns, table):
    data = pc.read(columns).with_user_attributes(table)
    data = data.with_history(pc.read({"user": ["u2"], "item": [1]}))
    with pytest.raises(pc.DataError, match=r"no user with a rating has an attribute.*such as 0,"):
        pc.fit(data, replace(SGD, attributes=True, history=True), on_epoch=pytest.fail)


def test_a_log_that_shares_no_id_with_the_ratings_is_refused(columns):
    def fit(user, item):
        log = pc.read({"user": [user], "item": [item]})
        return pc.fit(pc.read(columns).with_history(log), replace(SGD, history=True, epochs=1))

    with pytest.raises(pc.DataError, match="no user and no item"):
        fit("u1", "i1")
    assert fit("u1", 1).recommend("u1").source == "model"
    assert fit(1, "i1").explain(1, 1).terms["history"] != 0


@pytest.mark.parametrize("recipe", [SGD, EVERYTHING], ids=["sgd", "everything"])
def test_a_warm_start_matches_every_term_by_id(columns, recipe):
    data = described(columns)
    part = data.select((columns["user"] > 9) & (columns["item"] > 3))
    earlier, shared = pc.fit(part, recipe), part.columns()
    warm = pc.fit(data, replace(recipe, epochs=1, learning_rate=1e-9), start_from=earlier)
    before, after = (
        model.predict(shared["user"], shared["item"], times=shared["time"])
        for model in (earlier, warm)
    )
    assert rmse(before, after) < 0.03


def test_warm_starts_do_not_overfit_one_after_another():
    train, test = pc.split.random(pc.read(synthetic.ratings(600, 400, 40_000)))
    model = first = pc.fit(train, replace(SGD, factors=16, regularization=0.02))
    for _ in range(4):
        model = pc.fit(train, model.recipe, start_from=model)
    assert model_rmse(model, test) < model_rmse(first, test) + 0.005


@pytest.mark.parametrize("epochs", [1, 3, 10])
def test_a_short_warm_start_on_more_ratings_beats_its_model_and_a_cold_start(columns, epochs):
    train, test = pc.split.random(pc.read(columns))
    earlier, short = pc.fit(pc.split.random(train, test=0.3)[0], SGD), replace(SGD, epochs=epochs)
    warm = model_rmse(pc.fit(train, short, start_from=earlier), test)
    assert warm < min(model_rmse(earlier, test), model_rmse(pc.fit(train, short), test))


def test_short_warm_starts_keep_the_biases_of_users_with_few_ratings():
    rng, users = np.random.default_rng(0), np.repeat(np.arange(3000), 4)
    values = rng.normal(size=3000)[users] + rng.normal(0, 0.5, len(users))
    data = pc.read({"user": users, "item": rng.integers(200, size=len(users)), "value": values})
    train, test = pc.split.random(data)
    model = first = pc.fit(train, SGD)
    for _ in range(3):
        model = pc.fit(train, replace(SGD, epochs=10), start_from=model)
    assert model_rmse(model, test) < 1.06 * model_rmse(first, test)


def test_a_short_warm_start_without_biases_keeps_the_mean_and_gives_it_to_new_users():
    rng, users = np.random.default_rng(0), np.repeat(np.arange(3000), 3)
    items, values = rng.integers(200, size=len(users)), rng.normal(7, 1.5, len(users))
    data, old = pc.read({"user": users, "item": items, "value": values}), users < 2700
    earlier = pc.fit(data.select(old), replace(SGD, biases=False))
    warm = pc.fit(data, replace(earlier.recipe, epochs=3), start_from=earlier)
    before, after = earlier.predict(users[old], items[old]), warm.predict(users, items)
    assert after[old].mean() > before.mean() - 0.1
    still = pc.fit(data, replace(warm.recipe, learning_rate=1e-9), start_from=earlier)
    unrated = earlier.predict(users[old], rng.permutation(items[old]))
    assert still.predict(users[~old], items[~old]).mean() == pytest.approx(unrated.mean(), rel=0.1)


def test_a_short_warm_start_keeps_what_a_long_run_learned():
    train, _ = pc.split.random(pc.read(synthetic.ratings(300, 150, 6_000)))
    slow = replace(SGD, learning_rate=0.006)
    usual, long = (pc.fit(train, replace(slow, epochs=epochs)) for epochs in (120, 480))
    warm = pc.fit(train, replace(slow, epochs=30), start_from=long)
    usual, long, warm = (model_rmse(model, train) for model in (usual, long, warm))
    assert warm - long < 0.25 * (usual - long)


def test_a_warm_start_can_add_and_drop_options():
    data, rich = shop(SGD), RECIPES["sgd-everything"]
    poor = pc.ExplicitSGD(factors=rich.factors, epochs=100)
    for start, recipe in ((poor, rich), (rich, poor)):
        cold = pc.fit(data, replace(recipe, epochs=1))
        warm = pc.fit(data, cold.recipe, start_from=pc.fit(data, start))
        assert warm.losses[0] < 0.8 * cold.losses[0]
    for other in (pc.ExplicitALS(factors=6), SGD, replace(poor, biases=False)):
        with pytest.raises(pc.SettingsError, match="same factors and biases"):
            pc.fit(data, poor, start_from=pc.fit(data, other))
