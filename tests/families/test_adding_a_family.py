import re
from pathlib import Path
from unittest.mock import patch

import pytest

import penchant as pc
from penchant.model import registry
from tests.contract.checks import Contract
from tests.contract.forms import FORMS
from tests.contract.subjects import ITEMS, shop, taste_of
from tests.families.toy import FAMILY, Svd


@pytest.fixture(scope="module", autouse=True)
def registered():
    with patch.dict(registry.KINDS), patch.dict(registry.PRESETS):
        registry.register(FAMILY)
        yield


class TestTheToy(Contract):
    @pytest.fixture(scope="class")
    @classmethod
    def recipe(cls):
        return Svd()

    @pytest.fixture(scope="class", params=FORMS)
    @classmethod
    def fit(cls, request, tmp_path_factory):
        form = FORMS[request.param]
        return lambda data, recipe: form(pc.fit, data, recipe, tmp_path_factory.mktemp("model"))


def test_the_toy_learns_online_forgets_and_refits():
    live = pc.OnlineModel(pc.fit(shop(Svd()), Svd()))
    live.update(["new"] * 4, [item for item in ITEMS if taste_of(item) == 2][:4])
    assert {taste_of(item) for item in live.recommend("new", 3).items} == {2}
    live.refit()
    assert taste_of(live.recommend("new", 1).items[0]) == 2
    live.forget("new")
    assert live.recommend("new").source == "popular"


def test_the_toy_is_evaluated_replayed_and_tuned():
    train, test = pc.split.random(shop(Svd()))
    model, popular = pc.fit(train, Svd()), pc.evaluate(pc.baselines.popular(train), test)
    assert pc.evaluate(model, test)["ndcg"] > 2 * popular["ndcg"]
    assert pc.replay(model, test, k=10)["hit_rate"] > popular["recall"]
    assert isinstance(pc.tune(train, Svd(), trials=3).recipe, Svd)


def test_a_back_end_that_it_did_not_declare_refuses_it_by_name():
    with pytest.raises(pc.SettingsError, match=r"The GPU trains .*, not Svd"):
        pc.fit(shop(Svd()), Svd(), device="cuda")


def test_no_code_outside_the_families_asks_for_a_recipes_type():
    probe = re.compile(r"(isinstance|getattr|hasattr)\([\w.()]*(recipe|scorer), (?!Recipe\))")
    package = Path(pc.__file__).parent
    outside = [path for path in package.rglob("*.py") if "families" not in path.parts]
    assert len(outside) > 100
    assert [path.name for path in outside if probe.search(path.read_text())] == []
