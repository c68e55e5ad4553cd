import itertools
from dataclasses import asdict, replace

import optuna
import pytest

import penchant as pc
from penchant.evaluation.tuning import trials
from penchant.evaluation.tuning import tuner as tuning
from penchant.metrics.criteria import Criteria
from tests.evaluation.samples import pairs_of, table

POOR = pc.EALS(factors=4, epochs=6, regularization=6)
QUICK = {"trials": 12, "split": "random"}


def varied(result):
    settings = [asdict(trial.recipe) for trial in result.trials]
    return {name for each in settings for name in each if each[name] != settings[0][name]}


@pytest.fixture(scope="module")
def tuned(orders):
    train, test = pc.split.random(orders, seed=5)
    return pc.tune(train, POOR, trials=24, split="random"), train, test


def test_the_result_beats_a_poor_start_on_unseen_events(tuned):
    result, train, test = tuned
    before, after = (pc.evaluate(pc.fit(train, r), test)["ndcg"] for r in (POOR, result.recipe))
    assert after > 1.5 * before
    assert result.recipe.factors > POOR.factors
    assert len({trial.recipe for trial in result.trials}) == len(result.trials) == 24


def test_the_score_is_that_of_the_recipe_on_the_validation_part(tuned):
    result, train, _ = tuned
    inner, validation = pc.split.random(train)
    expected = pc.evaluate(pc.fit(inner, result.recipe), validation)["ndcg"]
    assert result.score == pytest.approx(expected, rel=0.03)
    assert result.score >= 0.998 * max(t.score for t in result.trials if t.state == "complete")


def test_hopeless_trials_stop_early(tuned):
    pruned = [trial for trial in tuned[0].trials if trial.state == "pruned"]
    assert pruned
    assert all(trial.epochs < trial.recipe.epochs for trial in pruned)


def test_the_seed_decides(orders):
    first, again, other = (
        [(trial.recipe, trial.score) for trial in pc.tune(orders, POOR, trials=4, seed=seed).trials]
        for seed in (1, 1, 2**40 + 2)
    )
    assert first == again != other


def test_kept_settings_stay(orders):
    result = pc.tune(orders, POOR, keep=["factors", "regularization"], **QUICK)
    assert varied(result) >= {"missing_weight", "alpha"}
    assert not varied(result) & {"factors", "regularization", "half_life_days", "solver"}
    assert len(pc.tune(orders, POOR, keep=asdict(POOR)).trials) == 1


def test_forgetting_is_tried_only_on_a_split_by_time(orders):
    assert "half_life_days" in varied(pc.tune(orders, POOR, trials=6, split="time"))


@pytest.mark.parametrize("kind", [pc.ExplicitALS, pc.ExplicitSGD])
def test_rating_recipes_lower_the_error(ratings, kind):
    result = pc.tune(ratings, kind(factors=4, epochs=10, regularization=0.01), **QUICK)
    assert 0.3 < result.score < result.trials[0].score


def test_diverged_trials_are_passed_over(ratings):
    wild = pc.ExplicitSGD(factors=4, epochs=5, learning_rate=1)
    result = pc.tune(ratings, wild, **QUICK)
    assert result.trials[0].state == "diverged"
    assert result.recipe.learning_rate < 1
    with pytest.raises(pc.DivergedError, match="Every trial"):
        pc.tune(ratings, replace(wild, learning_rate=500), trials=2)


def test_the_clock_ends_the_search_in_the_middle_of_a_trial(orders, monkeypatch):
    class Clock:
        perf_counter = itertools.count().__next__

    monkeypatch.setattr(trials, "time", Clock)
    result = pc.tune(orders, replace(POOR, epochs=100), seconds=30)
    assert [trial.state for trial in result.trials] == ["complete", "out of time"]
    assert len(pc.tune(orders, POOR, seconds=0.001).trials) == 1


@pytest.mark.parametrize("split", ["random", "last", "time"])
def test_a_sample_of_users_leaks_nothing(orders, monkeypatch, split):
    monkeypatch.setattr(tuning, "_MOST_USERS", 50)
    tuner = tuning.Tuner(POOR, criteria=Criteria())
    parts = tuner.validation_cut(orders, split)
    assert len(parts.test.user_ids) == 50
    if split == "time":
        assert parts.train.columns()["time"].max() < parts.test.columns()["time"].min()
    else:
        assert len(parts.train) + len(parts.test) == len(orders)
    if split == "random":
        assert not pairs_of(parts.train) & pairs_of(parts.test)


def test_it_is_silent_unless_asked(orders, capsys):
    verbosity = optuna.logging.get_verbosity()
    pc.tune(orders, POOR, trials=2)
    assert capsys.readouterr() == ("", "")
    assert optuna.logging.get_verbosity() == verbosity
    pc.tune(orders, POOR, trials=2, progress=True)
    assert "2/2 trial 2, best ndcg" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"metric": "recall@20"}, "goes in k"),
        ({"metric": "coverage"}, "metric must"),
        ({"metric": "rmse"}, "predicts ratings"),
        ({"trials": 0}, "trials must"),
        ({"seconds": float("nan")}, "seconds must"),
        ({"keep": ["rank"]}, "keep names"),
        ({"split": "replay"}, "split must"),
        ({"recipe": pc.EALS}, "recipe must"),
    ],
)
def test_bad_options_are_refused(orders, options, words):
    with pytest.raises(pc.SettingsError, match=words):
        pc.tune(orders, **options)


def test_data_with_nothing_to_learn_is_refused():
    with pytest.raises(pc.DataError, match="nothing to learn"):
        pc.tune(table((1, "a", 0), (1, "b", 0), (2, "a", 0)))
