from dataclasses import replace
from shlex import split

import numpy as np
import pytest

import penchant as pc
from penchant.cli.main import run
from penchant.gpu.ranking import GpuRanker
from penchant.gpu.solving import GpuBackend
from tests.oracle import Dense, random_events
from tests.training.test_least_squares import assert_never_rises, every_recipe


def scores_of(model):
    return model._state.scorer.user_vectors @ model._state.scorer.item_vectors.T


def assert_same_model(model, cpu):
    assert type(model) is pc.Model
    assert model.recipe == cpu.recipe
    assert model.losses == pytest.approx(cpu.losses, rel=1e-3)
    np.testing.assert_allclose(scores_of(model), scores_of(cpu), atol=5e-3)


@every_recipe
@pytest.mark.usefixtures("split_rows")
def test_a_fit_agrees_with_the_dense_oracle_and_the_cpu(recipe):
    columns = random_events(ratings=isinstance(recipe, pc.ExplicitALS))
    data, recipe = pc.read(columns), replace(recipe, epochs=3)
    model = pc.fit(data, recipe, device="cuda")
    oracle = Dense(columns, model.recipe)
    users, items = oracle.parameters(model)
    assert model.losses[-1] == pytest.approx(oracle.loss(users, items), rel=2e-5)
    solved = np.array([oracle.solve_user(row, items) for row in range(len(users))])
    np.testing.assert_allclose(users, solved, atol=3e-3 * np.abs(solved).max())
    assert_same_model(model, pc.fit(data, recipe))


def test_a_blend_trains_its_factors_on_the_gpu_before_and_after_the_cut(data, monkeypatch):
    backends, make = [], GpuBackend.__init__
    monkeypatch.setattr(GpuBackend, "__init__", lambda *given: backends.append(make(*given)))
    recipe = pc.Blend(factors=4, epochs=2, regularization=1)
    model, cpu = pc.fit(data, recipe, device="cuda"), pc.fit(data, recipe)
    assert len(backends) == 2
    assert model.losses == pytest.approx(cpu.losses, rel=1e-3)
    pairs = np.repeat(data.user_ids, 20), np.tile(data.item_ids, 30)
    np.testing.assert_allclose(model.predict(*pairs), cpu.predict(*pairs), atol=0.02)


def test_warm_starts_and_early_stopping_agree_with_the_cpu(data):
    train, held_out = pc.split.random(data)
    recipe = pc.EALS(factors=4, epochs=3)
    options = {"start_from": pc.fit(held_out, recipe), "validation": held_out}
    model = pc.fit(train, recipe, device="cuda", **options)
    assert_same_model(model, pc.fit(train, recipe, **options))


@pytest.mark.parametrize("kind", [pc.EALS, pc.ImplicitALS, pc.ExplicitALS])
@pytest.mark.parametrize(
    ("users", "items"), [(range(10), range(10)), ([0, 0, 1, 1], [0, 1, 0, 1]), ([0], [0])]
)
def test_degenerate_data_stays_finite(kind, users, items):
    data = pc.read({"user": users, "item": items, "value": [1 + user % 2 for user in users]})
    if kind is pc.ExplicitALS and len(data) == 1:
        with pytest.raises(pc.DataError, match="every rating is 1"):
            pc.fit(data, kind(), device="cuda")
        return
    model = pc.fit(data, kind(factors=15, epochs=5, regularization=1e-9), device="cuda")
    assert np.isfinite(scores_of(model)).all()
    assert_never_rises(model.losses, slack=1e-4)


@pytest.mark.usefixtures("split_rows")
def test_the_largest_values_and_weights_do_not_overflow():
    columns = random_events(extras=False)
    columns["value"][::3], columns["weight"] = 1e12, np.resize([1e6, 1.0], len(columns["user"]))
    recipe = pc.EALS(factors=8, epochs=3, confidence="linear", alpha=1e6)
    assert np.isfinite(scores_of(pc.fit(pc.read(columns), recipe, device="cuda"))).all()


@pytest.mark.parametrize(
    "recipe", [pc.EALS(factors=6), pc.ExplicitALS(factors=6), pc.ExplicitSGD(factors=6)]
)
@pytest.mark.parametrize(
    "options",
    [{}, {"exclude_seen": False, "exclude": [0, 3]}, {"candidates": [9, 2, 4, 2, 77], "n": 50}],
)
def test_recommend_many_agrees_with_the_cpu(recipe, options):
    model = pc.fit(pc.read(random_events(ratings=True)), recipe)
    users = [5, "stranger", *range(30)]
    lists, cpu = (model.recommend_many(users, device=on, **options) for on in ("cuda", "cpu"))
    np.testing.assert_allclose(lists.pop("score"), cpu.pop("score"), atol=1e-5)
    np.testing.assert_equal(lists, cpu)


@pytest.mark.parametrize("users", [None, [900, 3, 5]], ids=["snapshot", "live"])
def test_an_online_model_ranks_its_new_users_and_items(data, users):
    model = pc.OnlineModel(pc.fit(data, pc.EALS(factors=6)))
    model.update(pc.read({"user": [900, 900, 3], "item": [2, 901, 901]}))
    model.hide([4])
    lists, cpu = (model.recommend_many(users, 100, device=on) for on in ("cuda", "cpu"))
    assert 900 in lists["user"]
    assert 901 in lists["item"]
    np.testing.assert_allclose(lists.pop("score"), cpu.pop("score"), atol=1e-5)
    np.testing.assert_equal(lists, cpu)


def test_rules_give_the_lists_of_the_cpu():
    rng, items = np.random.default_rng(0), np.arange(40)
    data = pc.read({"user": rng.integers(8, size=150), "item": rng.integers(40, size=150)})
    data = data.with_items({"item": items, "price": items / 2, "kind": list("aabc") * 10})
    model = pc.fit(data, pc.EALS(factors=4, epochs=2))
    rules = {"where": {"price": {"$gt": 2}}, "boost": [({"kind": "b"}, 2)], "pin": [9]}
    lists, cpu = (
        model.recommend_many([0, 1, 99], 5, max_per={"kind": 1}, device=on, **rules)
        for on in ("cuda", "cpu")
    )
    np.testing.assert_allclose(lists.pop("score"), cpu.pop("score"), atol=1e-5)
    np.testing.assert_equal(lists, cpu)


def test_the_command_line_fits_and_ranks_on_the_gpu(tmp_path, monkeypatch):
    used = []
    for kind, method in [(GpuBackend, "half_epoch"), (GpuRanker, "top")]:
        real = getattr(kind, method)
        monkeypatch.setattr(kind, method, lambda *a, f=real: used.append(f.__name__) or f(*a))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clicks.csv").write_text("user,item\na,x\na,y\nb,x\nb,y\nb,z\n")
    assert run(split("fit clicks.csv --factors 2 --epochs 1 --device cuda -o m.penchant")) == 0
    assert run(split("recommend m.penchant --all --device cuda -o lists.csv")) == 0
    assert used == ["half_epoch", "half_epoch", "top"]
    assert (tmp_path / "lists.csv").read_text().splitlines()[1].startswith("a,1,z,")
