"""Hiding, describing, forgetting and refitting."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import penchant as pc
from penchant.online.hosted import HostedModel
from penchant.online.precompiling import precompile
from penchant.online.refitting import refitted
from tests.contract.subjects import ITEMS, RECIPES, USERS, fallback_of, shop
from tests.online.streams import FAMILIES, answers, pairs_of, stream, trained


def everything_listed(model):
    return {
        *model.recommend_many(n=99, exclude_seen=False)["item"],
        *model.recommend("nobody", 99).items,
        *model.recommend(USERS[0], 99, candidates=model.item_ids, exclude_seen=False).items,
        *model.recommend_from_history([ITEMS[9]], 99, values=[5]).items,
        *model.similar_items(ITEMS[9], 99).items,
    }


@pytest.mark.parametrize("name", FAMILIES)
def test_hidden_items_are_in_no_list_and_still_inform_the_model(name, tmp_path):
    live, plain = pc.OnlineModel(trained(name)), pc.OnlineModel(trained(name))
    hidden = {ITEMS[0], "fresh-a"}
    live.hide([ITEMS[0], "fresh-a"])
    for model in (live, plain):
        model.update(**stream(100))
    assert (live.user_factors == plain.user_factors).all()
    assert everything_listed(live) == everything_listed(plain) - hidden

    live.refit()
    live.save(tmp_path / "model.penchant")
    loaded = pc.load(tmp_path / "model.penchant")
    for model in (live, loaded, pc.fit(shop(loaded.recipe), loaded.recipe, start_from=loaded)):
        assert model.hidden_items == ["fresh-a", ITEMS[0]]
        assert not hidden & everything_listed(model)
    live.unhide([*hidden, "never-hidden"])
    assert live.hidden_items == []
    assert hidden <= everything_listed(live)


def test_labels_can_come_before_their_items_and_be_removed():
    live = pc.OnlineModel(trained("eals"))
    live.set_labels({"7": "Seven", ITEMS[1]: None, ITEMS[2]: "<b>Two</b>"})
    live.update([1] * 3, [ITEMS[1], ITEMS[2], 7])
    assert live.snapshot().history(1)["label"].tolist() == [None, "<b>Two</b>", "Seven"]
    assert trained("eals").similar_items(ITEMS[0], candidates=[ITEMS[1]]).labels == ["Name sku-01"]


def test_attributes_serve_a_new_user_and_move_a_known_one():
    model = trained("sgd-everything")
    live = pc.OnlineModel(model)
    live.set_attributes("guest", {"club": "c1"})
    assert live.recommend("guest") == model.recommend_from_history([], attributes={"club": "c1"})
    live.set_attributes("guest", {})
    assert live.recommend("guest").source == "popular"

    live.set_attributes(USERS[0], {"club": "c0"})  # as it was
    assert live.recommend(USERS[0]) == model.recommend(USERS[0])
    live.set_attributes(USERS[0], {"club": "c1"})
    assert live.predict([USERS[0]], [ITEMS[5]]) != model.predict([USERS[0]], [ITEMS[5]])
    assert live.explain(USERS[0], ITEMS[5]).terms["attributes"] == pytest.approx(
        live.explain(USERS[1], ITEMS[5]).terms["attributes"]
    )


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("secret", ["zoe@example.com", 0x1122334455667788])
@pytest.mark.parametrize("in_training", [True, False])
def test_a_forgotten_id_is_in_no_later_snapshot_or_file(name, secret, in_training, tmp_path):
    def traces():
        live.save(tmp_path / "model.penchant")
        content = (tmp_path / "model.penchant").read_bytes() + pickle.dumps(live.snapshot())
        forms = [str(secret).encode(), 0x1122334455667788.to_bytes(8, "little")]
        return sum(content.count(form) for form in forms)

    live = pc.OnlineModel(trained(name))
    live.set_attributes(secret, {"club": "c1", "login": secret})
    live.update([secret, secret, 1], [ITEMS[0], "rare", ITEMS[0]], values=[5, 4, 3])
    if in_training:
        live.refit()
    assert traces()
    live.forget(str(secret))
    assert not traces()
    assert live.recommend(secret).source == fallback_of(live)
    with pytest.raises(pc.UnknownIdError):
        live.history(secret)
    live.refit()
    assert not traces()


def test_forgetting_takes_only_the_attribute_values_that_nobody_holds(tmp_path):
    live = pc.OnlineModel(trained("sgd-everything"))
    live.set_attributes(USERS[0], {"club": "c0", "mail": "old@example.com"})
    live.refit()
    live.set_attributes(USERS[0], {"club": "c0", "mail": "new@example.com"})
    live.forget(USERS[0])
    live.save(tmp_path / "model.penchant")
    assert b"example.com" not in (tmp_path / "model.penchant").read_bytes()
    for model in (live, pc.load(tmp_path / "model.penchant")):
        assert model.recommend_from_history([], attributes={"club": "c0"}).source == "attributes"


@pytest.mark.parametrize("name", FAMILIES)
def test_forgetting_leaves_other_users_and_takes_the_users_part_out_of_items(name):
    model, gone = trained(name), USERS[3]
    live = pc.OnlineModel(model)
    live.update([gone], ["theirs-alone"], values=[5])
    live.forget(gone)
    live.forget("nobody")
    assert pairs_of(live) == {pair: v for pair, v in pairs_of(model).items() if pair[0] != gone}
    blank = live._state.scorer.blank_item()[: live.recipe.factors]  # zero, or a prior's centre
    assert np.array_equal(live._state.scorer.item_vectors[-1, : len(blank)], blank)
    untouched = [item for item in ITEMS if item not in model.history(gone)["item"]]
    moved = [USERS[-1]] * len(untouched)  # into the forgotten user's row
    times = [model.history(USERS[-1])["time"][0]] * len(untouched)
    if name == "blend":  # its scores also draw on the user's own items, which have changed
        rows = [ITEMS.index(item) for item in untouched]
        assert (live.item_factors[rows] == model.item_factors[rows]).all()
        assert (live.user_factors[3] == model.user_factors[-1]).all()
    else:
        after, before = (each.predict(moved, untouched, times=times) for each in (live, model))
        assert (after == before).all()
    live.update([gone], [ITEMS[0]], values=[5])
    assert live.history(gone)["item"].tolist() == [ITEMS[0]]


@pytest.mark.parametrize("name", FAMILIES)
def test_everyone_can_be_forgotten(name, tmp_path):
    live = pc.OnlineModel(trained(name))
    for user in USERS:
        live.forget(user)
    with pytest.raises(pc.DataError, match="nothing to learn"):
        live.refit()
    live.save(tmp_path / "empty.penchant")
    live = pc.OnlineModel(pc.load(tmp_path / "empty.penchant"))
    assert live.recommend(USERS[0]).source == fallback_of(live)
    assert len(live.recommend_many()["user"]) == 0
    live.update([1], [ITEMS[0]], values=[5])
    assert live.recommend(1).source == "model"


@pytest.mark.parametrize("name", ["eals", "als"])
def test_a_refit_is_a_warm_fit_on_all_events_at_their_plain_weight(name):
    recipe, events = RECIPES[name], stream(200)
    live = pc.OnlineModel(trained(name), new_event_weight=9)
    live.update(**events)
    start, old = live.snapshot(), shop(recipe).columns()
    both = {role: [*old[role], *events[f"{role}s"]] for role in old}
    both["weight"] = [1] * len(old["user"]) + list(events["weights"])
    expected = pc.fit(pc.read(both), start.recipe, start_from=start)
    live.refit()
    assert live.losses == pytest.approx(expected.losses, rel=1e-3)
    assert live.predict(events["users"], events["items"]) == pytest.approx(
        expected.predict(events["users"], events["items"]), abs=0.01
    )
    assert live._state.new_event_weight == 9


@pytest.mark.parametrize("name", FAMILIES)
def test_a_refit_on_the_side_that_catches_up_is_a_refit_in_place(name):
    live = pc.OnlineModel(trained(name), new_event_weight=2)
    live.update(**stream(50))
    live.forget(USERS[2])
    aside = pc.OnlineModel(refitted(live.snapshot()))
    live.refit()
    for model in (live, aside):
        model.update(**stream(50, seed=1))
    assert answers(aside) == answers(live)


def test_a_refit_gives_a_new_item_the_mean_exposure():
    recipe = replace(RECIPES["eals"], popularity_exponent=1)
    exposure = {"item": ITEMS, "shown": np.arange(1, 41)}
    live = pc.OnlineModel(pc.fit(shop(recipe).with_item_exposure(exposure), recipe))
    live.update([1], ["fresh"])
    assert live._state.scorer.missing[-1] == pytest.approx(live.recipe.missing_weight / 40)
    live.refit()
    assert live._state.scorer.missing[-1] == pytest.approx(live.recipe.missing_weight / 41)


@pytest.mark.parametrize("name", FAMILIES)
def test_precompiling_changes_nothing(name):
    live = HostedModel(trained(name))
    precompile(live.recipe)
    assert answers(live) == answers(trained(name))
