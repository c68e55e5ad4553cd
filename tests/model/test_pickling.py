import pickle
import pickletools

import pytest

import penchant as pc
from penchant.model.recipe import specs_of
from penchant.model.registry import KINDS
from tests.contract.subjects import ITEMS, RECIPES, USERS, shop


def modules_named_in(pickled):
    texts = (text for _, text, _ in pickletools.genops(pickled) if isinstance(text, str))
    return {text for text in texts if text.startswith("penchant")}


@pytest.mark.parametrize("name", ["eals", "sgd-everything"])
def test_a_model_pickles_as_its_file(name, tmp_path):
    model = pc.fit(shop(RECIPES[name]), RECIPES[name])
    model.save(tmp_path / "model.penchant")
    pickled = pickle.dumps(model)
    assert (tmp_path / "model.penchant").read_bytes() in pickled
    assert modules_named_in(pickled) == {"penchant.pickling"}
    assert pickle.loads(pickled).recommend(USERS[0]) == model.recommend(USERS[0])


def test_an_online_model_goes_on_from_its_pickle():
    live = pc.OnlineModel(pc.fit(shop(RECIPES["eals"]), RECIPES["eals"]), new_event_weight=7)
    live.update([USERS[0]], [ITEMS[1]])
    assert modules_named_in(pickle.dumps(live)) == {"penchant.pickling"}
    again = pickle.loads(pickle.dumps(live))
    for each in (live, again):
        each.update([USERS[0]], [ITEMS[2]])
    assert again.recommend(USERS[0]) == live.recommend(USERS[0])


def test_a_recipe_pickles_as_its_settings():
    pickled = pickle.dumps(pc.EALS(factors=9))
    assert modules_named_in(pickled) == {"penchant.pickling"}
    assert pickle.loads(pickled) == pc.EALS(factors=9)


@pytest.mark.parametrize("kind", KINDS.values())
def test_help_describes_each_setting(kind):
    text = " ".join(kind.__doc__.split())
    for name, spec in specs_of(kind).items():
        assert f"{name}={getattr(kind(), name)!r}: {spec.help}" in text
