from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import penchant as pc
from penchant.families.least_squares.learner import SWEEPS
from penchant.families.ratings.learner import LARGE_RATER
from penchant.kernels.ledger import GROWTH, LARGE_ITEM, LARGE_USER
from penchant.model.recipe import predicts_ratings
from penchant.online.emphasis import FADE
from tests.contract.subjects import ITEMS, RECIPES, START, USERS, lighter, shop, shop_columns
from tests.online.streams import FAMILIES, answers, gram_errors, pairs_of, part, stream, trained
from tests.oracle import Dense, random_events


@pytest.mark.parametrize("name", RECIPES)
def test_it_answers_as_its_model_does_and_its_snapshot_as_it_does(name):
    model = trained(name)
    live, before = pc.OnlineModel(model), answers(model)
    assert answers(live) == before
    live.update(**stream(150))
    snapshot, after = live.snapshot(), answers(live)
    assert after != before
    assert answers(snapshot) == after
    live.update(**stream(20, seed=1))
    assert (answers(model), answers(snapshot)) == (before, after)


@pytest.mark.parametrize(
    "name", ["eals-coordinate", "ials", "blend", "als", "sgd-plain", "sgd-everything"]
)
def test_one_call_gives_the_same_model_as_a_call_for_each_event(name):
    events = stream(300)
    at_once, one_by_one = pc.OnlineModel(trained(name)), pc.OnlineModel(trained(name))
    at_once.update(**events)
    for place in range(300):
        one_by_one.update(**part(events, place, place + 1))
    assert answers(at_once) == answers(one_by_one)


def swept(row, inputs, weights, targets, penalty):
    """Each coordinate in turn moves to its exact minimum, over all cells."""
    for f in list(range(len(row))) * SWEEPS:
        rest = targets - inputs @ row + inputs[:, f] * row[f]
        row[f] = (weights * rest) @ inputs[:, f] / (weights @ inputs[:, f] ** 2 + penalty)


@pytest.mark.parametrize(
    "recipe",
    [
        pc.EALS(factors=20, popularity_exponent=0.5, half_life_days=40),
        pc.ImplicitALS(factors=5, regularization=0.5, confidence="linear"),
        pc.ExplicitALS(factors=5),
        pc.ExplicitALS(factors=5, biases=False),
    ],
    ids=["eals", "ials", "als", "als-plain"],
)
def test_an_update_is_a_dense_sweep_of_the_user_and_then_the_item(recipe):
    columns = random_events(ratings=predicts_ratings(recipe))
    model = pc.fit(pc.read(columns), recipe)
    live, dense = pc.OnlineModel(model, new_event_weight=3), Dense(columns, model.recipe)
    users, items = dense.parameters(model)
    untouched = [(u, i) for u in range(30) for i in range(20) if not dense.observed[u, i]]
    unit = dense._merge(columns)[1][dense.observed].mean()

    for user, item in untouched[::25]:
        live.update([user], [item], values=[4])
        dense.observed[user, item] = True
        if dense.ratings:
            dense.weights[user, item] = 3 / unit
            dense.targets[user, item] = (4 - dense.centre) / dense.scale
        else:
            dense.weights[user, item], dense.targets[user, item] = 3 * dense._confidence(4), 1
        for row, other, cells in ((users[user], items, user), (items[item], users, (..., item))):
            inputs, biases = dense.inputs(other)
            count = dense.observed[cells].sum()
            penalty = recipe.regularization * count**recipe.regularization_exponent
            swept(row, inputs, dense.weights[cells], dense.targets[cells] - biases, penalty)

    for found, expected in zip(dense.parameters(live), (users, items), strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-5)


def test_by_default_an_events_weight_fades_and_counts_for_its_user_alone():
    columns = random_events(ratings=False)
    model = pc.fit(pc.read(columns), pc.EALS(factors=6))
    live, dense, recipe = pc.OnlineModel(model), Dense(columns, model.recipe), model.recipe
    users, items = dense.parameters(model)
    boosts = np.ones(dense.observed.shape)
    untouched = [(u, i) for u in range(3) for i in range(20) if not dense.observed[u, i]]

    for user, item in untouched[::2]:
        live.update([user], [item], values=[4])
        dense.observed[user, item] = True
        dense.weights[user, item], dense.targets[user, item] = dense._confidence(4), 1
        boosts[user] = 1 + (boosts[user] - 1) * FADE
        boosts[user, item] = 4
        for row, other, cells, weights in (
            (users[user], items, user, dense.weights * boosts),
            (items[item], users, (..., item), dense.weights),
        ):
            count = dense.observed[cells].sum()
            penalty = recipe.regularization * count**recipe.regularization_exponent
            swept(row, dense.inputs(other)[0], weights[cells], dense.targets[cells], penalty)

    for found, expected in zip(dense.parameters(live), (users, items), strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-5)


def test_by_default_a_visitors_only_event_has_its_plain_weight():
    models = [pc.OnlineModel(trained("eals"), new_event_weight=w) for w in (None, 1, 4)]
    for live in models:
        live.update(["guest-a", "guest-b"], ITEMS[:2])
    default, plain, lasting = (live.user_factors[-2:].tolist() for live in models)
    assert default == plain != lasting


@pytest.mark.parametrize("name", ["eals", "blend"])
def test_a_fading_weight_goes_on_through_a_file_and_a_refit(name, tmp_path):
    live = pc.OnlineModel(trained(name))
    live.update(**stream(80))
    for step in (lambda: None, live.refit):
        step()
        live.save(tmp_path / "model.penchant")
        loaded = pc.OnlineModel(pc.load(tmp_path / "model.penchant"))
        for model in (live, loaded):
            model.update(**stream(40, seed=1))
        assert answers(loaded) == answers(live)
        assert loaded._state.emphasis == (4, FADE)


@pytest.mark.parametrize("name", ["eals", "ials"])
def test_the_gram_matrices_hold_after_100_000_updates(name):
    rng = np.random.default_rng(0)
    live = pc.OnlineModel(trained(name))
    for turn in range(10):
        users, items = rng.integers(100, 4000, size=10_000), rng.integers(2000, size=10_000)
        live.update(users, items, values=rng.choice([1, 1, 3, -1], 10_000))
        live.forget(100 + turn)
    live.update(**stream(100))
    assert max(gram_errors(live)) < 1e-11
    assert answers(live) == answers(live.snapshot())


@pytest.mark.parametrize("name", RECIPES)
def test_a_new_user_a_new_item_and_both_at_once_each_gain(name):
    live, recipe = pc.OnlineModel(trained(name)), RECIPES[name]
    older = pairs_of(live)
    for user, item in (("guest", ITEMS[0]), (USERS[0], "fresh"), ("stranger", "fresher")):
        live.update([user], [item], values=[5], weights=[0])  # gives both a row, and nothing more
        blank = live.user_factors[-1] @ live.item_factors[-1]
        # Before, the user's score is the popular fallback or a mean, on another scale.
        before = live.predict([user], [item])[0] if getattr(recipe, "biases", False) else 0
        live.update([user], [item], values=[5])
        assert live.recommend(user).source == "model"
        if isinstance(recipe, pc.Blend):  # it may have learned that nobody takes an item twice
            rows = live.user_ids.tolist().index(user), live.item_ids.tolist().index(item)
            assert live.user_factors[rows[0]] @ live.item_factors[rows[1]] > 0
            assert live.recommend(user, only_seen=True, candidates=[item]).items == [item]
        else:
            assert live.explain(user, item).score > before
    assert blank == 0
    assert older.items() <= pairs_of(live).items()
    assert "fresh" in live.recommend(USERS[4], 50).items


@pytest.mark.parametrize("name", ["eals", "ials", "blend", "als", "sgd", "sgd-everything"])
def test_a_few_events_give_a_new_user_their_taste(name):
    live = pc.OnlineModel(trained(name))
    live.update(["guest"] * 5, ITEMS[1:20:4], values=[5] * 5)
    assert live.recommend("guest", 1).items[0] in ITEMS[21::4]


@pytest.mark.parametrize("name", ["eals", "eals-coordinate", "als", "sgd"])
def test_repeats_merge_as_they_do_in_a_fit(name):
    recipe, events = RECIPES[name], stream(400)
    live = pc.OnlineModel(trained(name))
    live.update(**events)
    old = shop_columns(predicts_ratings(recipe))
    both = {role: [*old[role], *events[f"{role}s"]] for role in old}
    both["weight"] = [1] * len(old["user"]) + list(events["weights"])
    fitted = pc.fit(pc.read(both), lighter(recipe))
    assert pairs_of(live) == pytest.approx(pairs_of(fitted))
    assert live.trained_until == fitted.trained_until
    assert sorted(live.recommend("nobody", 99).scores) == sorted(
        fitted.recommend("nobody", 99).scores
    )


@pytest.mark.parametrize(("name", "expected"), [("eals", 8), ("blend", 8), ("als", 5), ("sgd", 5)])
def test_one_pair_three_times(name, expected):
    live = pc.OnlineModel(trained(name))
    live.update([1] * 3, ["a"] * 3, values=[1, 2, 5])
    assert live.history(1)["value"].tolist() == [expected]


def test_an_event_without_a_time_takes_the_newest_known():
    live, later = pc.OnlineModel(trained("eals")), START + np.timedelta64(200, "D")
    live.update([1], ["a"])
    live.update([1], ["b"], times=[later])
    live.update([1], ["c"])
    assert live.history(1)["time"].tolist() == [trained("eals").trained_until, later, later]
    assert live.trained_until == later


@pytest.mark.parametrize(
    ("fitted", "given"), [(20240130, 20240131), (202401301200, 202401311200), (5, 20240131)]
)
def test_a_date_written_as_a_number_is_read_as_the_training_data_was(fitted, given):
    data = pc.read({"user": [1, 2], "item": ["a", "b"], "value": [1, 3], "time": [fitted] * 2})
    live = pc.OnlineModel(pc.fit(data, pc.ExplicitALS(factors=2)))
    live.update([1], ["a"], values=[5], times=[given])
    assert live.history(1)["value"].tolist() == [5]
    gap = np.timedelta64(given - 5, "s") if fitted == 5 else np.timedelta64(1, "D")
    assert live.trained_until == data.columns()["time"][0] + gap


def test_a_return_makes_the_user_cold_again():
    live = pc.OnlineModel(trained("eals"))
    live.update([1, 1], ["a", "a"], values=[2, -2])
    assert not live.user_factors[-1].any()
    assert not live.item_factors[-1].any()
    listed = live.recommend(1, 50)
    assert (listed.source, "a" in listed.items) == ("popular", False)
    assert max(gram_errors(live)) < 1e-12


@pytest.mark.parametrize("name", FAMILIES)
def test_an_event_of_weight_0_only_marks_its_item_seen(name):
    live = pc.OnlineModel(trained(name))
    best, *rest = live.recommend(USERS[0], 5).items
    live.update([USERS[0]], [best], weights=[0])
    assert live.recommend(USERS[0], 4).items == rest
    assert (live.user_factors == trained(name).user_factors).all()


def test_a_heavier_new_event_counts_for_more():
    item = trained("eals").recommend(USERS[0], 50).items[-1]
    scores = []
    for weight in (1, 4, 16):
        live = pc.OnlineModel(trained("eals"), new_event_weight=weight)
        live.update([USERS[0]], [item])
        scores.append(live.predict([USERS[0]], [item])[0])
    assert scores[0] < scores[1] < scores[2] < 1


def test_interactions_are_learned_with_their_side_tables():
    events = {"user": [1, 1], "item": ["a", ITEMS[0]], "value": [5, 4]}
    data = pc.read(events).with_item_labels({"item": ["a"], "name": ["An A"]})
    live, by_hand = (pc.OnlineModel(trained("sgd-everything")) for _ in range(2))
    live.update(data.with_user_attributes({"user": [1], "club": ["c2"]}))
    by_hand.set_labels({"a": "An A"})
    by_hand.set_attributes(1, {"club": "c2"})
    by_hand.update(events["user"], events["item"], values=events["value"])
    assert answers(live) == answers(by_hand)


def test_a_new_item_takes_the_history_vector_that_a_separate_log_trained():
    recipe = pc.ExplicitSGD(factors=4, history=True)
    views = pc.read({"user": USERS[::4], "item": ["viewed"] * 15})
    live = pc.OnlineModel(pc.fit(shop(recipe).with_history(views), recipe))
    live.update([1, 2], ["viewed", "unheard-of"], values=[4, 4])
    assert live._state.scorer.feature_rows[-2:].tolist() == [len(ITEMS) + 1, 0]


@pytest.mark.parametrize("recipe", [pc.EALS(factors=4), pc.ExplicitSGD(factors=4)], ids=repr)
@pytest.mark.parametrize("side", ["item", "user"])
def test_a_large_row_waits_until_it_has_grown(recipe, side):
    large_user = LARGE_RATER if predicts_ratings(recipe) else LARGE_USER
    size = 2 * LARGE_ITEM if side == "item" else large_user + GROWTH
    many, one = np.arange(size + 200), np.zeros(size + 200, int)
    users, items = (many, one) if side == "item" else (one, many)
    data = pc.read({"user": users[:size], "item": items[:size], "value": 1 + many[:size] % 5})
    live, refreshed = pc.OnlineModel(pc.fit(data, replace(recipe, epochs=2))), []
    wait = -(-size // (GROWTH - 1))
    for count, place in enumerate(range(size, size + wait + 3), 1):
        before = getattr(live, f"{side}_factors")[0]
        live.update([users[place]], [items[place]], values=[5])
        if (getattr(live, f"{side}_factors")[0] != before).any():
            refreshed.append(count)
        if count == 5:  # the count toward the next refresh is part of a snapshot
            live = pc.OnlineModel(live.snapshot())
    assert refreshed == [wait]


@pytest.mark.parametrize("name", RECIPES)
def test_the_largest_events_leave_a_finite_model_that_loads(name, tmp_path):
    live = pc.OnlineModel(trained(name), new_event_weight=1e6)
    events = stream(60) | {"values": [1e12, -1e12, 3] * 20, "weights": [1e6, 1e6, 1e-30, 1] * 15}
    if predicts_ratings(RECIPES[name]):
        events["values"] = [6, 0, 3] * 20
    live.update(**events)
    live.save(tmp_path / "model.penchant")
    again = pc.OnlineModel(pc.load(tmp_path / "model.penchant"))
    assert np.isfinite(again.recommend_many()["score"]).all()
    assert np.isfinite(again.explain(USERS[0], ITEMS[0]).score)
    assert np.abs(again._state.scorer.user_vectors).max() <= 1e6
    if not predicts_ratings(RECIPES[name]):
        assert max(gram_errors(live)) < 1e-6


@pytest.mark.parametrize("name", ["als", "sgd"])
def test_an_update_out_of_range_is_rolled_back(name):
    live = pc.OnlineModel(trained(name))
    live._state.scale, live._checker = None, replace(live._checker, scale=None)
    live.update([USERS[0]], ["sku-39"], values=[1e12])
    assert (live.user_factors == trained(name).user_factors).all()
    assert (live.item_factors == trained(name).item_factors).all()
    live.update([USERS[0]], ["sku-39"], values=[5])  # the latest rating stands
    assert (live.user_factors[0] != trained(name).user_factors[0]).any()


USER_IDS = st.sampled_from([*USERS[:3], USERS[-1], 1, 2, "x", "y"])
EVENT = st.tuples(USER_IDS, st.sampled_from([*ITEMS[:3], 5, "z"]), st.sampled_from([1, 2, -1]))


@given(st.lists(st.lists(EVENT, min_size=1, max_size=30) | USER_IDS, max_size=12))
def test_any_mix_of_events_and_forgetting_keeps_the_books(steps):
    live, reloading = (pc.OnlineModel(trained("eals")) for _ in range(2))
    expected = pairs_of(live)
    for step in steps:
        reloading = pc.OnlineModel(reloading)
        for model in (live, reloading):
            if isinstance(step, list):
                users, items, values = zip(*step, strict=True)
                model.update(users, items, values=values)
            else:
                model.forget(step)
        if isinstance(step, list):
            for user, item, value in step:
                expected[user, item] = expected.get((user, item), 0) + value
        else:
            expected = {pair: value for pair, value in expected.items() if pair[0] != step}
    assert pairs_of(live) == expected
    assert live._state.counts()["pairs"] == len(expected)
    assert max(gram_errors(live)) < 1e-12
    assert answers(live) == answers(reloading)
