from dataclasses import replace

import numpy as np
import pytest

import penchant as pc
from benchmarks.ratings_data import model_rmse, rmse
from penchant.model.frozen import state_of
from penchant.model.registry import require_backend
from tests.bayes.world import NOISE, QUICK, World, error
from tests.contract.subjects import shop


def test_any_number_of_threads_gives_the_same_file(tmp_path, monkeypatch):
    monkeypatch.setattr("penchant.families.bayes.chain._TASK_WORK", 2**17)
    monkeypatch.setattr("penchant.families.bayes.regression._TASK_ROWS", 64)
    monkeypatch.setattr("penchant.families.bayes.directions._TASK_ENTRIES", 512)
    data, files, before = World().data(), [], np.random.get_state()[1].tolist()
    for threads, seed in ((1, 0), (2, 0), (5, 0), (1, 1)):
        pc.fit(data, replace(QUICK, epochs=4, seed=seed), threads=threads).save(tmp_path / "m")
        files.append((tmp_path / "m").read_bytes())
    assert files[0] == files[1] == files[2] != files[3]
    assert np.random.get_state()[1].tolist() == before


def test_the_order_of_the_rows_does_not_matter():
    world, recipe = World(), replace(QUICK, epochs=3)
    backwards = pc.read({name: column[::-1] for name, column in world.columns.items()})
    assert pc.fit(backwards, recipe).losses == pc.fit(world.data(), recipe).losses


def test_it_finds_the_noise_and_spare_factors_do_no_harm():
    train, test = World(each=30).split()
    model = pc.fit(train, replace(QUICK, factors=32, epochs=60))
    scorer = state_of(model).scorer
    assert scorer.calibration.scale / scorer.noise.precision**0.5 == pytest.approx(NOISE, rel=0.1)
    assert model_rmse(model, test) < min(1.15 * NOISE, 1.03 * error(train, test))


def test_a_long_chain_on_little_data_does_not_average_itself_away():
    train, test = World(40, 20, 12).split(time=None)
    recipe = replace(QUICK, history=False)
    assert error(train, test, replace(recipe, epochs=800)) < 1.05 * error(train, test, recipe)


@pytest.mark.parametrize(("shift", "scale"), [(-3, 5), (0, 0.01), (10**6, 1)])
def test_the_scale_of_the_ratings_does_not_matter(shift, scale):
    world = World()
    moved = error(*world.split(value=(world.columns["value"] + shift) * scale))
    assert moved / scale == pytest.approx(error(*world.split()), rel=0.02)


def test_small_weights_keep_junk_out():
    world = World(each=24)
    train, test = world.split()
    columns = train.columns()
    junk = world.rng.random(len(train)) < 0.3
    columns["value"] = np.where(junk, world.rng.normal(3, 3, len(junk)), columns["value"])
    weighed = error(pc.read(columns | {"weight": np.where(junk, 0.025, 1)}), test)
    assert weighed < 1.25 * NOISE < 0.8 * error(pc.read(columns), test)


def test_a_half_life_follows_a_change_of_mind():
    world = World(each=50)
    time = world.columns["time"] = world.rng.permutation(world.columns["time"])
    old = time < np.datetime64("2024-04-01")
    data = world.data(value=np.where(old, 6 - world.columns["value"], world.columns["value"]))
    train, test = pc.split.random(data)
    test = test.select(test.columns()["time"] > np.datetime64("2024-06-01"))
    assert error(train, test, replace(QUICK, half_life_days=40)) < 0.8 * error(train, test)


def test_time_terms_take_up_a_days_mood():
    train, test = World(each=24, moods=0.8).split()
    assert error(train, test) < 0.85 * error(train, test, replace(QUICK, temporal=False))


def test_attributes_help_thin_users_and_serve_strangers():
    world = World(1200, each=3)
    train, test = world.split()
    users = np.arange(1200)
    table = {"user": users, "club": [f"c{c}" for c in world.clubs], "junk": users % 7}
    model = pc.fit(train.with_user_attributes(table), QUICK)
    assert model_rmse(model, test) < 0.85 * error(train, test)
    listed = model.recommend_from_history([], 5, attributes={"club": "c2"})
    assert (listed.source, set(world.genres[listed.items])) == ("attributes", {2})


def test_a_log_of_views_helps_thin_users_and_serves_those_who_never_rated():
    world = World(1200, each=3)
    train, test = world.split()
    users = np.repeat(np.arange(1201), 8)
    views = pc.read(
        {"user": users, "item": 4 * world.rng.integers(20, size=len(users)) + users % 4}
    )
    model = pc.fit(train.with_history(views), QUICK)
    assert model_rmse(model, test) < 0.85 * error(train, test)
    live = pc.OnlineModel(model)
    live.refit()
    for asked in (model, live):
        listed = asked.recommend(1200, 5)
        assert (listed.source, set(world.genres[listed.items])) == ("model", {0})


def test_a_catalogue_helps_thin_items_and_one_of_unrated_items_is_harmless():
    world = World(200, 800, each=15)
    train, test = world.split()
    catalogue = {"item": np.arange(800), "genre": [f"g{genre}" for genre in world.genres]}
    assert error(train.with_items(catalogue), test) < 0.85 * error(train, test)
    unrated = {"item": [900, 901], "genre": ["a", "b"]}
    assert error(train.with_items(unrated), test) == pytest.approx(error(train, test), rel=0.05)


def test_settings_left_unset_follow_the_data():
    recipe, data = replace(QUICK, epochs=2), World(30).data(time=None)
    assert pc.fit(data, recipe).recipe == replace(recipe, attributes=False, temporal=False)
    assert pc.fit(shop(recipe), recipe).recipe == replace(recipe, attributes=True, temporal=True)
    for setting in ("temporal", "attributes"):
        with pytest.raises(pc.DataError, match=setting):
            pc.fit(data, replace(recipe, **{setting: True}))


def test_what_it_cannot_do_is_refused_by_name():
    with pytest.raises(TypeError, match="regularization"):
        pc.BayesianMF(regularization=1)
    with pytest.raises(pc.SettingsError, match="from 1 to 256"):
        pc.BayesianMF(factors=257)
    with pytest.raises(pc.SettingsError, match=r"The GPU trains .*, not BayesianMF"):
        pc.fit(shop(QUICK), QUICK, device="cuda")
    with pytest.raises(pc.SettingsError, match=r"Spark trains .*, not BayesianMF"):
        require_backend(QUICK, "spark")
    with pytest.raises(pc.SettingsError, match="a BayesianMF"):
        pc.fit(shop(QUICK), QUICK, start_from=pc.fit(shop(QUICK), pc.ExplicitALS(factors=4)))


@pytest.mark.parametrize(
    "columns",
    [
        {"user": range(10), "item": range(10), "value": range(10)},
        {"user": [1, 1], "item": [1, 2], "value": [0, 1]},
        {"user": [1, 2], "item": [1, 1], "value": [-1e12, 1e12]},
        {
            "user": [1, 1, 2, 2],
            "item": [1, 2] * 2,
            "value": [1, 5, 5, 1],
            "weight": [1e6, 1e-9] * 2,
        },
        {"user": [1, 1, 2, 3], "item": [1, 2, 2, 3], "value": [1, 5, 2, 4], "weight": [1, 1, 1, 0]},
    ],
)
@pytest.mark.parametrize("half_life", [None, 1e-3])
@pytest.mark.filterwarnings("ignore:The events pause")
def test_degenerate_data_gives_a_finite_model_that_can_be_saved(columns, half_life, tmp_path):
    columns = {name: list(column) for name, column in columns.items()}
    times = 1_700_000_000 + 86_400 * np.arange(len(columns["user"]))
    recipe = pc.BayesianMF(factors=15, epochs=30, half_life_days=half_life)
    pc.fit(pc.read(columns | {"time": times}), recipe).save(tmp_path / "m")
    live = pc.OnlineModel(pc.load(tmp_path / "m"))
    live.update([1, "new"], [2, "new"], values=columns["value"][:2])
    assert np.isfinite(live.predict_interval([1, 2, "new", "other"], [2, "new", 1, 1])).all()


def test_a_warm_start_needs_few_sweeps_and_refits_do_not_wear_the_model():
    train, test = World(each=20).split()
    model = pc.fit(train, QUICK)
    best = model_rmse(model, test)
    assert model_rmse(pc.fit(train, replace(QUICK, epochs=8), start_from=model), test) < 1.02 * best
    live = pc.OnlineModel(model)
    for _ in range(4):
        live.refit()
    assert model_rmse(live, test) < 1.02 * best


def test_a_fit_that_is_watched_is_the_same_chain():
    train, test = World().split()
    watched = pc.fit(train, replace(QUICK, epochs=12), validation=test)
    plain = pc.fit(train, replace(QUICK, epochs=len(watched.losses)))
    assert np.array_equal(watched.user_factors, plain.user_factors)


def test_tuning_varies_only_the_settings_that_it_has():
    assert isinstance(pc.tune(shop(QUICK), replace(QUICK, epochs=6), trials=5).recipe, type(QUICK))


def test_where_rarely_rated_items_are_worse_a_new_one_is_expected_to_be():
    world = World(each=20)
    rare = np.arange(100, 400)
    extra = {
        "user": world.rng.integers(400, size=300),
        "item": rare,
        "value": world.rng.normal(2, NOISE, 300),
    }
    data = pc.read({name: np.append(world.columns[name], extra[name]) for name in extra})
    predicted = pc.fit(data, QUICK).predict(range(400), ["new"] * 400)
    assert predicted.mean() == pytest.approx(2, abs=0.1)


def test_new_users_are_learned_online_about_as_well_as_by_a_fit():
    train, test = World(each=20).split()
    late = train.columns()["user"] >= 360
    live = pc.OnlineModel(pc.fit(train.select(~late), QUICK))
    live.update(train.select(late))
    test = test.select(test.columns()["user"] >= 360)
    columns = test.columns()
    found = rmse(live.predict(columns["user"], columns["item"]), columns["value"])
    assert found < 1.1 * error(train, test)
