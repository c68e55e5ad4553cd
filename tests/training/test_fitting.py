import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import penchant as pc
from benchmarks import synthetic
from penchant.training.epochs import run_epochs
from tests.oracle import random_events

RECIPE = pc.EALS(factors=8, epochs=4)


@pytest.fixture(scope="module")
def data():
    return pc.read(synthetic.events(3000, 2500, 60_000))


class Scripted:
    divergence_remedy = "Try less."

    def __init__(self, losses):
        self.losses, self.finals = losses, []

    def run_epoch(self, epoch, *, final):
        self.finals.append(final)
        return self.losses[epoch - 1]


def test_the_callback_sees_every_epoch(data):
    records = []
    model = pc.fit(data, RECIPE, on_epoch=records.append)
    assert [(r.epoch, r.loss) for r in records] == list(enumerate(model.losses, 1))
    assert all(record.seconds > 0 for record in records)


def test_divergence_names_the_epoch_and_a_remedy():
    with pytest.raises(pc.DivergedError, match=r"epoch 2.*Try less"):
        run_epochs(Scripted([3, np.nan, 1]), 3)


def test_the_loop_stops_when_told_and_finishes_the_epochs_that_are_looked_at():
    trainer = Scripted(range(20))
    losses = run_epochs(trainer, 20, stops={2, 4}, go_on=lambda losses: len(losses) < 4)
    assert losses == [0, 1, 2, 3]
    assert trainer.finals == [False, True, False, True]


def test_progress_shows_only_when_wanted(data, capsys, monkeypatch):
    pc.fit(data, RECIPE)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    pc.fit(data, RECIPE, progress=False)
    assert capsys.readouterr() == ("", "")
    pc.fit(data, RECIPE)
    assert "loss" in capsys.readouterr().err.partition("4/4")[2]


def test_a_warm_start_matches_rows_by_id(data):
    columns = data.columns()
    earlier = pc.fit(
        data.select((columns["user"] > 50) & (columns["item"] > 50)), replace(RECIPE, epochs=20)
    )
    before = earlier.item_factors.copy()
    warm = pc.fit(data, replace(RECIPE, epochs=1), start_from=earlier)
    assert warm.losses[0] < pc.fit(data, RECIPE).losses[-1]
    assert np.array_equal(earlier.item_factors, before)
    with pytest.raises(pc.SettingsError, match="8 factors"):
        pc.fit(data, replace(RECIPE, factors=9), start_from=earlier)


def test_the_seed_decides_the_model_and_leaves_numpy_alone(data):
    np.random.seed(5)
    expected = np.random.random()
    np.random.seed(5)
    first, again, other = (pc.fit(data, replace(RECIPE, seed=s)).item_factors for s in (1, 1, 2))
    assert np.random.random() == expected
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


def test_ctrl_c_stops_a_fit_and_its_threads(data):
    def interrupt_soon(record):
        if record.epoch == 1:
            threading.Timer(0.02, os.kill, (os.getpid(), signal.SIGINT)).start()

    with pytest.raises(KeyboardInterrupt):
        pc.fit(data, replace(RECIPE, epochs=100_000), threads=3, on_epoch=interrupt_soon)
    assert not [each for each in threading.enumerate() if each.name.startswith("penchant_")]


def test_fits_can_overlap_and_give_blas_its_threads_back(data):
    alone = pc.fit(data, RECIPE)
    before = [library["num_threads"] for library in threadpool_info()]
    with ThreadPoolExecutor(3) as pool:
        for model in pool.map(lambda _: pc.fit(data, RECIPE), range(6)):
            assert np.array_equal(model.user_factors, alone.user_factors)
    assert [library["num_threads"] for library in threadpool_info()] == before


def test_one_thread_means_one_thread(data):
    def check(record):
        assert not [each for each in threading.enumerate() if each.name.startswith("penchant_")]
        assert 1 in [lib["num_threads"] for lib in threadpool_info() if lib["user_api"] == "blas"]

    assert pc.fit(data, RECIPE, threads=1, on_epoch=check).losses


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_can_fit_and_recommend():
    script = """
import os, penchant as pc
from benchmarks import synthetic
data = pc.read(synthetic.events(3000, 2500, 60_000))
def job():
    return pc.fit(data, pc.EALS(factors=8, epochs=2), threads=2).recommend_many()["item"].tolist()
expected = job()
if not os.fork():
    os._exit(job() != expected)
assert os.wait()[1] == 0
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=300)


@pytest.mark.parametrize(
    ("recipe", "dropped", "message"),
    [
        (pc.ExplicitALS(), "value", "no value column"),
        (pc.EALS(half_life_days=3), "time", "no time column"),
    ],
)
def test_a_recipe_that_lacks_its_column_is_refused(recipe, dropped, message):
    columns = {name: c for name, c in random_events().items() if name not in (dropped, "weight")}
    with pytest.raises(pc.DataError, match=message):
        pc.fit(pc.read(columns), recipe)


def test_data_with_nothing_to_learn_is_refused(data):
    with pytest.raises(pc.DataError, match="no events"):
        pc.fit(data.select(np.zeros(len(data), bool)))
    with pytest.raises(pc.DataError, match="nothing to learn"):
        pc.fit(pc.read({"user": [1, 1], "item": [2, 2], "value": [1, -1]}))


@pytest.mark.parametrize(
    "options",
    [{"recipe": pc.EALS}, {"threads": 0}, {"device": "tpu"}, {"start_from": "a"}, {"on_epoch": 1}],
)
def test_a_bad_option_is_named(data, options):
    with pytest.raises(pc.SettingsError, match=next(iter(options))):
        pc.fit(data, **options)


def test_a_fit_too_large_for_memory_says_what_it_needs(monkeypatch):
    monkeypatch.setattr("penchant.memory.available_bytes", lambda: 2**30)
    data = pc.read({"user": np.arange(200_000), "item": np.arange(200_000)})
    with pytest.raises(pc.SettingsError, match=r"needs about 3\.1 GiB.*1\.0 GiB.*fewer factors"):
        pc.fit(data, pc.EALS(factors=2048))


def test_a_fit_that_the_penalty_flattens_warns():
    with pytest.warns(UserWarning, match="next to nothing"):
        pc.fit(pc.read(random_events()), pc.EALS(factors=4, regularization=1e4))
