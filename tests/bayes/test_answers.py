"""Fold-in, explanations and intervals, in Python, on the command line and over HTTP."""

from dataclasses import replace

import numpy as np
import pytest

import penchant as pc
from penchant.model.frozen import state_of
from tests.bayes.world import QUICK, World
from tests.contract.subjects import ITEMS, USERS, shop
from tests.server.harness import Inside


@pytest.fixture(scope="module")
def model():
    return pc.fit(shop(QUICK), QUICK)


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("bayes") / "m.penchant")
    return path


def test_a_fold_in_is_a_dense_solve_and_gives_a_known_user_their_own_list():
    model = pc.fit(World().data(time=None), QUICK)
    state, history = state_of(model), model.history(7)
    scorer, rows, size = state.scorer, state.items.rows(history["item"]), QUICK.factors + 1
    prior, units, tau = scorer.user_prior, scorer.calibration, scorer.noise.precision
    items = scorer.item_vectors[:, :size].astype(float)
    z = np.column_stack([items[:, :-1], np.ones(len(items))])
    centre = prior.base[0] + np.log(len(rows)) * prior.base[1]
    centre += scorer.features.vectors[rows + 1, :size].sum(axis=0) / len(rows) ** 0.5
    targets = (history["value"] - units.mean) / units.scale - items[rows, -1]
    matrix = prior.precision + tau * (z[rows].T @ z[rows] + len(rows) * prior.blur)
    row = np.linalg.solve(matrix, prior.precision @ centre + tau * targets @ z[rows])
    scores = units.mean + units.scale * (z @ row + items[:, -1])

    visit = model.recommend_from_history(history["item"], 30, values=history["value"])
    for listed in (visit, model.recommend(7, 30)):
        assert listed.scores == pytest.approx(scores[state.items.rows(listed.items)], abs=1e-4)


def test_a_stranger_is_predicted_as_a_usual_user(model):
    usual = [model.predict(USERS, [item] * len(USERS)).mean() for item in ITEMS]
    assert model.predict(["stranger"] * len(ITEMS), ITEMS) == pytest.approx(usual, abs=0.05)


def test_a_refresh_finds_the_rows_that_the_fit_left(model):
    live = pc.OnlineModel(model)
    history, before = live.history(USERS[0]), state_of(model).scorer
    live.update(
        [USERS[0]], history["item"][:1], values=history["value"][:1], times=history["time"][:1]
    )
    after = live._state.scorer
    assert after.user_vectors == pytest.approx(before.user_vectors, abs=1e-4)
    assert after.user_variances == pytest.approx(before.user_variances, rel=1e-3)
    assert after.item_variances == pytest.approx(before.item_variances, rel=0.2)
    assert after.item_vectors == pytest.approx(before.item_vectors, abs=0.1)


@pytest.mark.parametrize("recent", [None, ITEMS[1:20:4]])
def test_an_explanation_leaves_nothing_over(model, recent):
    time = model.history(USERS[0])["time"][0]
    why = model.explain(USERS[0], ITEMS[8], time=time, recent=recent)
    assert list(why.terms) == ["biases", "prior", "attributes", "time", "remainder"]
    assert abs(why.terms["remainder"]) < 1e-4


@pytest.mark.parametrize("each", [5, 30])
def test_intervals_hold_their_share(each):
    train, test = World(9000 // each, each=each, moods=0.3).split()
    model, columns = pc.fit(train, replace(QUICK, epochs=100)), test.columns()
    for coverage in (0.5, 0.9):
        pairs = columns["user"], columns["item"]
        low, high = model.predict_interval(*pairs, coverage=coverage, times=columns["time"])
        held = np.mean((low <= columns["value"]) & (columns["value"] <= high))
        assert held == pytest.approx(coverage, abs=0.04)


def test_spare_factors_do_not_narrow_a_strangers_interval():
    train, test = World(each=30).split()
    model, columns = pc.fit(train, pc.BayesianMF(epochs=100, history=False)), test.columns()
    low, high = model.predict_interval(["new"] * len(test), columns["item"])
    held = np.mean((low <= columns["value"]) & (columns["value"] <= high))
    assert held == pytest.approx(0.9, abs=0.03)


def test_doubt_that_the_solves_leave_out_widens_trained_online_and_unknown_rows_alike(monkeypatch):
    def doubts():
        live = pc.OnlineModel(pc.fit(World(each=30).data(), pc.BayesianMF(epochs=3)))
        live.update([400], [80], values=[4])
        scorer = live._state.scorer
        return np.hstack([scorer.user_variances, scorer.item_variances, scorer.user_prior.variance])

    widened = doubts()
    monkeypatch.setattr("penchant.families.bayes.summary._MOST_WIDENING", 1.0)
    ratios = widened / doubts()
    assert 1.2 < ratios[0] <= 2
    assert ratios == pytest.approx(ratios[0], rel=1e-4)


def test_an_interval_is_wider_where_less_is_known(model):
    def width(asked, user, item):
        low, high = asked.predict_interval([user], [item], coverage=0.2)
        assert 1 < low < asked.predict([user], [item]) < high < 5
        return (high - low).item()

    known = width(model, USERS[0], ITEMS[1])
    assert known < width(model, USERS[0], "new") < width(model, "new", "new")
    assert known < width(model, "new", ITEMS[1])
    live = pc.OnlineModel(model)
    live.update(["new"] * 12, ITEMS[8:20], values=[5, 2, 1, 3] * 3)
    live.update(USERS[:12], ["new"] * 12, values=[3] * 12)
    for pair in (("new", ITEMS[1]), (USERS[0], "new")):
        assert width(live, *pair) < width(model, *pair)
    live.forget("new")
    assert width(live, "new", ITEMS[1]) == pytest.approx(width(model, "new", ITEMS[1]), rel=0.01)


def test_intervals_are_clipped_and_survive_saving(model, saved):
    ends = np.array(model.predict_interval(USERS[:40], ITEMS[::-1], coverage=0.999))
    assert (ends.min(), ends.max()) == (1, 5)
    assert np.array_equal(
        pc.load(saved).predict_interval(USERS[:40], ITEMS[::-1], coverage=0.999), ends
    )
    assert [len(end) for end in model.predict_interval([], [])] == [0, 0]


@pytest.mark.parametrize("coverage", [0, 1, 90, -0.5, float("nan"), "0.9", None, True])
def test_a_coverage_that_is_no_share_is_refused(model, coverage):
    with pytest.raises(pc.SettingsError, match=r"such as 0\.9"):
        model.predict_interval(USERS[:1], ITEMS[:1], coverage=coverage)


def test_other_recipes_refuse_intervals():
    with pytest.raises(pc.SettingsError, match=r"ExplicitALS cannot .*--model bayes"):
        pc.fit(shop(QUICK), pc.ExplicitALS(factors=4)).predict_interval(USERS[:1], ITEMS[:1])


def test_the_command_adds_low_and_high(model, saved, penchant, tmp_path):
    (pairs := tmp_path / "pairs.csv").write_text(f"user,item\n100,{ITEMS[1]}\nnew,{ITEMS[2]}\n")
    done = penchant("predict", saved, pairs, "--coverage", "0.5")
    expected = model.predict_interval([100, "new"], ITEMS[1:3], coverage=0.5)
    for name, ends in zip(("low", "high"), expected, strict=True):
        assert list(map(float, done.column(name))) == pytest.approx(ends, abs=1e-4)
    assert list(penchant("predict", saved, pairs).rows[0]) == ["user", "item", "score"]
    assert "such as 0.9" in penchant("predict", saved, pairs, "--coverage", "90").err


def test_the_server_gives_intervals_through_events_a_refit_and_a_crash(model, saved, tmp_path):
    asked = {"users": [100, "new"], "items": ITEMS[1:3], "time": "2024-02-01"}
    server = Inside(saved, tmp_path)
    assert list(server.call("POST", "/v1/predict", asked)) == ["scores"]
    assert server.http.post("/v1/predict", json=asked | {"coverage": 90}).status_code == 422
    asked["coverage"] = 0.3
    first = server.call("POST", "/v1/predict", asked)
    expected = model.predict_interval(
        [100, "new"], ITEMS[1:3], coverage=0.3, times=["2024-02-01"] * 2
    )
    assert [first["low"], first["high"]] == np.array(expected).tolist()
    server.send(*({"user": "new", "item": item, "value": 5} for item in ITEMS[6:30:4]))
    assert server.call("POST", "/v1/predict", asked)["low"][1] > first["low"][1] + 0.1
    server.refit()
    server.send({"user": "new", "item": ITEMS[1], "value": 1})
    last = server.call("POST", "/v1/predict", asked)
    server.crash()
    server = Inside(saved, tmp_path)
    assert server.call("POST", "/v1/predict", asked) == last
    server.stop()


def test_the_command_line_fits_it_and_has_no_penalty_to_set(penchant, examples, tmp_path):
    fit = "fit", examples / "ratings.csv", "--model", "bayes", "-o", tmp_path / "m.penchant"
    assert "does not apply to bayes" in penchant(*fit, "--regularization", "1").err
    assert penchant(*fit, "--epochs", "3", "--factors", "4", "--no-temporal").code == 0
    expected = replace(QUICK, epochs=3, temporal=False, attributes=False)
    assert pc.load(tmp_path / "m.penchant").recipe == expected


def test_recommend_notes_when_thinly_rated_items_fill_the_lists(penchant, tmp_path):
    world, path = World(each=20), tmp_path / "m.penchant"
    extra = {"user": np.arange(400), "item": 100 + np.arange(400) // 2, "value": np.full(400, 7)}
    thin = pc.read({name: np.append(world.columns[name], extra[name]) for name in extra})

    def says(data, recipe, *flags):
        pc.fit(data, recipe).save(path)
        done = penchant("recommend", path, *flags)
        assert done.rows
        return "--min-users" in done.err

    als = pc.ExplicitALS(factors=4)
    for whom in (["--all"], ["7"], ["--history", "1", "--values", "4"]):
        assert says(thin, als, *whom)
    assert not says(thin, als, "--all", "--min-users", "2")
    assert not says(world.data(), als, "--all")
    assert not says(thin, QUICK, "--all")
