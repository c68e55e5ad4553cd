"""What every recipe promises for an item that has attributes and no events."""

import pickle
from functools import cache
from statistics import mode

import numpy as np
import pytest

import penchant as pc
from penchant.model.recipe import predicts_ratings
from tests.contract.subjects import ITEMS, RECIPES, USERS, lighter, shop, taste_of

NEW = [f"sku-{number}" for number in range(40, 44)]  # one of each taste
WORDS = ["tea", "tent", "paint", "leash"]
KINDS = {"text": "text", "maker": "category"}


def catalogue(items):
    return {
        "item": items,
        "text": [f"A fine {WORDS[taste_of(item)].upper()}, no. {item[4:]}" for item in items],
        "maker": [f"m{int(item[4:]) % 3}" for item in items],
        "price": [1.5] * len(items),
    }


@cache
def fitted(name, with_new):
    items = ITEMS + NEW * with_new
    return pc.fit(shop(RECIPES[name]).with_items(catalogue(items), kinds=KINDS), RECIPES[name])


def listed_at_the_fit(name):
    return fitted(name, True)


def added_online(name):
    live = pc.OnlineModel(fitted(name, False))
    live.set_items(catalogue(NEW))
    return live


def reloaded(name):
    return pickle.loads(pickle.dumps(added_online(name).snapshot()))


def refitted(name):
    live = added_online(name)
    live.refit()
    return live


def vector_of(model, item):
    return model.item_factors[model.item_ids.tolist().index(item)].astype(float)


def cosine(left, right):
    return left @ right / np.linalg.norm(left) / np.linalg.norm(right)


def like(live, user, item):
    live.update([user], [item], values=[5 if predicts_ratings(live.recipe) else 1])


@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.parametrize("form", [listed_at_the_fit, added_online, reloaded, refitted])
def test_a_new_item_takes_part_in_everything(form, name):
    model = form(name)
    firsts = [model.recommend(user, 1, candidates=NEW).items[0] for user in USERS]
    assert np.mean([taste_of(a) == taste_of(b) for a, b in zip(firsts, USERS, strict=True)]) > 0.8
    listed = model.recommend(USERS[0], 100)
    assert set(NEW) < set(listed.items)
    assert model.predict([USERS[0]] * len(listed), listed.items).tolist() == listed.scores
    assert model.recommend(USERS[0], 3).items == listed.items[:3]
    for item in NEW:
        assert {taste_of(each) for each in model.similar_items(item, 3, exclude=NEW).items} == {
            taste_of(item)
        }
        assert model.similar_items(ITEMS[taste_of(item)], 1, candidates=NEW).items == [item]
        assert mode(map(taste_of, model.audience(item, 10).ids)) == taste_of(item)
        why = model.explain(USERS[taste_of(item)], item)
        assert why.attributes[0][:2] == ("text", WORDS[taste_of(item)])
        assert sum(why.groups.values()) == pytest.approx(why.score)
        assert sum(dict(why.items).values()) + sum(why.terms.values()) == pytest.approx(why.score)
        if not isinstance(model.recipe, pc.Blend):
            assert sum(each[2] for each in why.attributes) == pytest.approx(why.groups["content"])


@pytest.mark.parametrize("name", RECIPES)
class TestOnline:
    def test_first_events_move_it_gradually(self, name):
        live, item = added_online(name), NEW[0]
        start, others = vector_of(live, item), [user for user in USERS if taste_of(user) == 1]
        before, cosines = live.predict(others[:1], [item], exclude_seen=False), []
        for user in others:
            like(live, user, item)
            cosines.append(cosine(vector_of(live, item), start))
            if user == others[0] and not isinstance(live.recipe, pc.Blend):
                assert live.predict([user], [item]) > before
        assert cosines[0] > 0.65
        assert cosines[0] > cosines[3] > cosines[-1]
        assert taste_of(live.similar_items(item, 1).items[0]) == 1

    def test_forgetting_its_only_user_puts_it_back(self, name):
        live = added_online(name)
        start = vector_of(live, NEW[0])
        like(live, USERS[1], NEW[0])
        assert not np.array_equal(vector_of(live, NEW[0]), start)
        live.forget(USERS[1])
        assert np.array_equal(vector_of(live, NEW[0]), start)

    def test_it_follows_its_attributes(self, name):
        live = added_online(name)
        start = vector_of(live, NEW[0])
        live.set_items([{"item": NEW[0], "price": 9, "colour": "red"}])
        assert np.array_equal(vector_of(live, NEW[0]), start)
        live.set_items(
            [{"item": NEW[0], "text": "a fine leash, no tent"}, {"item": "x", "text": "?"}]
        )
        assert taste_of(live.similar_items(NEW[0], 1).items[0]) in (1, 3)
        assert live.similar_items("x").items == []
        live.set_items(catalogue(NEW))
        assert np.array_equal(vector_of(live, NEW[0]), start)

    def test_it_says_what_its_first_fan_may_like(self, name):
        live = added_online(name)
        if not predicts_ratings(live.recipe):
            listed = live.recommend_from_history(NEW[2:3], candidates=ITEMS)
            assert (listed.source, taste_of(listed.items[0])) == ("history", 2)
            like(live, "newcomer", NEW[2])
            assert taste_of(live.recommend("newcomer", candidates=ITEMS).items[0]) == 2

    def test_a_saved_model_carries_on_exactly(self, name, tmp_path):
        live = added_online(name)
        like(live, USERS[0], NEW[0])
        live.save(tmp_path / "model")
        twins = live, pc.OnlineModel(pc.load(tmp_path / "model"))
        for place, twin in enumerate(twins):
            twin.set_items(catalogue(["sku-50", ITEMS[0]]) | {"maker": ["m0", "m2"]})
            for item in ("sku-50", *NEW[:2]):
                like(twin, USERS[2], item)
            twin.save(tmp_path / str(place))
        with np.load(tmp_path / "0") as first, np.load(tmp_path / "1") as second:
            for member in set(first) - {"penchant.json"}:
                assert first[member].tobytes() == second[member].tobytes(), member
        assert twins[0].recommend(USERS[5], 100) == twins[1].recommend(USERS[5], 100)


@pytest.mark.parametrize("name", ["eals", "als", "sgd", "blend"])
@pytest.mark.parametrize("described", [["new"], ["a"], ["a", "b", "c", "new"]])
def test_a_catalogue_may_describe_next_to_nothing(name, described):
    data = pc.read({"user": [1, 1, 2, 2], "item": list("abbc"), "value": [5, -1, 3, 4]})
    catalogue = {"item": described, "shelf": ["top"] * len(described)}
    live = pc.OnlineModel(pc.fit(data.with_items(catalogue), lighter(RECIPES[name])))
    live.set_items([{"item": "later", "shelf": "top"}])
    like(live, 3, "later")
    listed = live.recommend(1)
    assert set(listed.items) == {"c", "later", *described} - {"a", "b"}
    assert np.isfinite([*listed.scores, *live.explain(1, "later").groups.values()]).all()
