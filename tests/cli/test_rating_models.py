import pytest

import penchant as pc

QUICK = ["--factors", 4, "--epochs", 3]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.penchant"


@pytest.fixture
def fit(penchant, examples, path):
    return lambda *flags: penchant("fit", examples / "ratings.csv", *QUICK, *flags, "-o", path)


def scores(outcome):
    return [float(each) for each in outcome.column("score")]


@pytest.mark.parametrize(
    ("name", "kind", "settings"),
    [
        ("als", pc.ExplicitALS, {}),
        ("sgd", pc.ExplicitSGD, {}),
        ("svdpp", pc.ExplicitSGD, {"history": True}),
        ("timeSVDpp", pc.ExplicitSGD, {"history": True, "temporal": True}),
    ],
)
def test_each_name_trains_its_recipe(fit, path, examples, name, kind, settings):
    assert fit("--model", name).code == 0
    expected = pc.fit(pc.read(examples / "ratings.csv"), kind(factors=4, epochs=3, **settings))
    assert (pc.load(path).recipe, pc.load(path).losses) == (expected.recipe, expected.losses)


def test_attributes_serve_a_visitor(penchant, fit, path, examples):
    table = ["--attributes", examples / "customers.csv"]
    assert ": age_group, home." in fit("--model", "sgd", *table).err
    assert "users: home." in fit("--model", "sgd", *table, "--attribute-column", "home").err
    done = penchant("recommend", path, "--attribute", "home=city")
    expected = pc.load(path).recommend_from_history([], attributes={"home": "city"})
    assert (done.column("item"), scores(done)) == (expected.items, expected.scores)
    assert set(done.column("source")) == {"attributes"}


def test_a_history_log_switches_history_on(fit, path, examples):
    done = fit("--model", "sgd", "--history-log", examples / "events.csv")
    assert "644 events" in done.err
    ratings = pc.read(examples / "ratings.csv")
    recipe = pc.ExplicitSGD(factors=4, epochs=3, history=True)
    expected = pc.fit(ratings.with_history(pc.read(examples / "events.csv")), recipe)
    assert pc.load(path).losses == expected.losses != pc.fit(ratings, recipe).losses


def test_times_reach_a_temporal_model(penchant, fit, path, examples):
    assert fit("--model", "timesvdpp").code == 0
    model, pairs = pc.load(path), pc.read(examples / "ratings.csv").columns()
    timed = model.predict(pairs["user"], pairs["item"], times=pairs["time"]).tolist()
    assert scores(penchant("predict", path, examples / "ratings.csv")) == timed
    assert scores(penchant("predict", path, examples / "ratings.csv", "--no-time")) != timed

    user, day = pairs["user"][0], pairs["time"].min().astype("M8[D]")
    then = scores(penchant("recommend", path, user, "--time", day))
    assert then == model.recommend(user, time=day).scores != model.recommend(user).scores


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        ("--model timesvdpp --no-time", "--time"),
        ("--model sgd --learning-rate 10", "learning"),
    ],
)
def test_what_cannot_train_leaves_no_file(fit, path, flags, remedy):
    done = fit(*flags.split())
    assert done.code == 1
    assert remedy in done.err.splitlines()[-1]
    assert not path.exists()


def test_a_mistyped_attribute_is_pointed_out(penchant, fit, path, examples):
    assert fit("--model", "sgd", "--attributes", examples / "customers.csv").code == 0
    refused = penchant("recommend", path, "--attribute", "house=city")
    assert refused.code == 1
    assert "It has 'age_group', 'home'." in refused.err
    done = penchant("recommend", path, "--attribute", "home=City", "--attribute", "age_group=50+")
    assert set(done.column("source")) == {"attributes"}
    assert done.err.count("\n") == 1
    assert "No user has the home 'City'" in done.err
    assert "'city'" in done.err


def test_ratings_under_the_default_model_get_a_note(penchant, fit, path, examples):
    assert "--model bayes" in fit().err
    assert "--model bayes" not in fit("--model", "eals").err
    assert "--model bayes" not in penchant("fit", examples / "orders.csv", *QUICK, "-o", path).err
