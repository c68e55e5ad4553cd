import json
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import penchant as pc
from tests.contract.subjects import ITEMS, RECIPES, USERS
from tests.online.streams import answers, gram_errors, stream, trained

FIXTURES = Path(__file__).parent / "fixtures"


def well_used(name):
    live = pc.OnlineModel(trained(name), new_event_weight=2.5)
    live.hide([ITEMS[3], "not-yet"])
    live.set_labels({"fresh-a": "Fresh"})
    live.set_attributes("guest-a", {"club": "c1"})
    live.update(**stream(120))
    live.forget(USERS[4])
    return live


def carry_on(live):
    live.update(["guest-a", USERS[1], 1], ["not-yet", "fresh-a", ITEMS[0]], values=[5, 4, 2])
    live.forget(USERS[5])
    return live


@pytest.mark.parametrize("name", RECIPES)
def test_a_loaded_model_goes_on_to_the_same_bits(name, tmp_path):
    live = well_used(name)
    live.save(tmp_path / "model.penchant")
    loaded = pc.load(tmp_path / "model.penchant")
    assert type(loaded) is pc.Model
    # Norms are never stale, so neighbours are the same too.
    assert loaded.similar_items(ITEMS[1], 50) == live.similar_items(ITEMS[1], 50)
    copies = [pc.OnlineModel(loaded), pickle.loads(pickle.dumps(live))]
    for model in (live, *copies):
        carry_on(model).update(**stream(60, seed=1))
    assert [answers(copy) for copy in copies] == [answers(live)] * 2


def test_a_new_process_makes_the_same_next_update(tmp_path):
    live, path = well_used("eals-coordinate"), tmp_path / "model.penchant"
    live.save(path)
    script = (
        "import sys, penchant as pc; live = pc.OnlineModel(pc.load(sys.argv[1]));"
        "live.update(['newcomer'], ['novelty']); live.save(sys.argv[1])"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)
    live.update(["newcomer"], ["novelty"])
    assert answers(pc.OnlineModel(pc.load(path))) == answers(live)


@pytest.mark.parametrize(
    "name",
    [
        "version-1-eals",
        "version-1-als",
        "version-1-sgd-everything",
        "version-2-blend",
        "version-2-bayes",
    ],
)
def test_files_saved_online_by_every_release_open_and_go_on(name):
    expected = json.loads((FIXTURES / f"{name}.json").read_text())
    model = pc.load(FIXTURES / f"{name}.penchant")
    assert model.hidden_items == ["not-yet", ITEMS[3]]
    assert USERS[4] not in model.user_ids
    assert "Fresh" in model.recommend(USERS[30], 99).labels
    live = pc.OnlineModel(model)
    rounding = 1e-4 if "blend" in name else 1e-5  # its scores are larger, and sums of more terms
    for listed in (model.recommend("guest-a", 5), live.recommend("guest-a", 5)):
        assert listed.items == expected["items"]
        assert listed.scores == pytest.approx(expected["scores"], abs=rounding)
    assert live._state.new_event_weight == 2.5
    assert carry_on(live).recommend(1).source == "model"
    if "carried_on" in expected:  # He et al.'s update has no constants that a release might tune
        assert live.recommend("guest-a", 5).scores == pytest.approx(
            expected["carried_on"], abs=1e-4
        )


def with_carried(name, array):
    state = well_used("eals").snapshot()._state
    return pc.Model(replace(state, carried=state.carried | {name: array}))


@pytest.mark.parametrize(
    ("name", "array"),
    [
        ("pending_users", np.zeros(3, np.int32)),
        ("pending_items", np.full(43, -1, np.int32)),
        ("trained_items", np.zeros(1, np.int64)),
        ("new_event_weight", np.array([np.nan])),
        ("user_gram", np.zeros(256, np.float32)),
    ],
)
def test_damaged_online_state_is_refused(name, array):
    with pytest.raises(pc.ModelFileError, match=name):
        pc.OnlineModel(with_carried(name, array))


def test_a_gram_matrix_that_has_strayed_is_worked_out_again():
    assert max(gram_errors(pc.OnlineModel(with_carried("item_gram", np.ones(256))))) < 1e-12
