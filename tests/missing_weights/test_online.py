"""Missing weights of low rank through online learning, the model file and refits."""

import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import penchant as pc
from penchant.model.frozen import state_of
from tests.missing_weights.samples import MONTHS, RECIPE, random_weights, sample, table_of, weighed
from tests.model.test_storage import rewritten
from tests.oracle import Dense, random_events

FIXTURE = Path(__file__).parents[1] / "online/fixtures/version-2-missing-weights.penchant"
# Known on both sides; with weights and no events yet; and with neither.
EVENTS = [(3, 19), (31, 2), (4, 22), (32, 23), (99, 5), (6, 99), (31, 99)]


def swept(x, others, weights, targets, penalty):
    matrix = (others.T * weights) @ others + penalty * np.eye(len(x))
    right, x = others.T @ (weights * targets), x.copy()
    for f in range(len(x)):
        x[f] += (right[f] - matrix[f] @ x) / matrix[f, f]
    return x


def dense_missing(live, weights):
    """Every cell's, with the means and the scale of the 30 users and 20 items that were trained."""
    sides = []
    for table, ids, trained in zip(weights, (live.user_ids, live.item_ids), (30, 20), strict=True):
        mean = np.mean([table[each] for each in range(trained) if each in table], axis=0)
        sides.append(
            [np.array([table.get(e, mean) for e in which]) for which in (ids, range(trained))]
        )
    (users, trained_users), (items, trained_items) = sides
    return users @ items.T * RECIPE.missing_weight / (trained_users @ trained_items.T).sum(1).mean()


def well_used():
    live = pc.OnlineModel(sample()[0])
    live.update(*zip(*EVENTS, strict=True))
    live.forget(7)
    return live


def carried_on(live):
    live.update([33, 3, 98], [1, 24, 24])
    return [live.recommend(33).scores, live.recommend_from_history([1, 2]).scores]


@pytest.mark.parametrize("rank", [1, 3])
def test_an_event_sweeps_its_user_and_item_under_the_dense_weights(rank):
    weights, recipe = random_weights(rank=rank), replace(RECIPE, confidence="binary")
    model = pc.fit(weighed(random_events(extras=False), weights), recipe)
    live = pc.OnlineModel(model, new_event_weight=1)
    live.update(*zip(*EVENTS, strict=True))
    live.forget(7)
    for user, item in [*EVENTS, (99, 23), (32, 1)]:
        P, Q = live.user_factors.astype(float), live.item_factors.astype(float)
        live.update([user], [item])
        u, i = list(live.user_ids).index(user), list(live.item_ids).index(item)
        T = 1.0 * np.array([np.isin(live.item_ids, live.history(e)["item"]) for e in live.user_ids])
        W = np.where(T, 1, dense_missing(live, weights))
        P[u] = swept(P[u], Q, W[u], T[u], 0.8 * T[u].sum() ** 0.5)
        Q[i] = swept(Q[i], P, W[:, i], T[:, i], 0.8 * T[:, i].sum() ** 0.5)
        np.testing.assert_allclose(live.user_factors, P, atol=1e-5)
        np.testing.assert_allclose(live.item_factors, Q, atol=1e-5)

    amounts = [amount for _, amount in live.explain(32, 2).items]
    solved = np.linalg.solve((Q.T * W[u]) @ Q + 0.8 * T[u].sum() ** 0.5 * np.eye(5), Q.T @ T[u])
    assert sum(amounts) == pytest.approx(solved @ Q[2], abs=1e-5)


def test_a_refit_uses_the_weights_that_came_with_events():
    columns, (users, items) = random_events(extras=False), random_weights()
    live = pc.OnlineModel(pc.fit(weighed(columns, (users, items)), RECIPE))
    news = {"user": [30, 3], "item": [1, 20], "value": [1.0, 1.0]}
    later = {30: np.array([0, 0, 9.0]), 3: np.array([5.0, 0, 0])}, {20: np.array([1.0, 1, 0])}
    live.update(weighed(news, later))
    live.refit()
    whole = {name: np.append(columns[name], news[name]) for name in news}
    dense, model = (
        Dense(whole, RECIPE, low_rank=(users | later[0], items | later[1])),
        live.snapshot(),
    )
    assert model.losses[-1] == pytest.approx(dense.loss(*dense.parameters(model)), rel=1e-4)


def test_events_with_other_columns_are_refused_and_change_nothing():
    live, table = well_used(), table_of({3: [1, 1, 1]}, ("may", "june", "august"))
    before = live.user_factors
    with pytest.raises(pc.DataError, match="'july' is only in the earlier"):
        live.update(pc.read({"user": [3], "item": [3]}).with_missing_weights(table, table))
    np.testing.assert_array_equal(live.user_factors, before)


def test_forgetting_removes_a_users_weights_with_or_without_events(tmp_path):
    model = sample()[0]
    live = pc.OnlineModel(model)
    live.forget(7)
    live.forget(34)
    for each, gone in ((live, {7, 34}), (model, set())):
        each.save(tmp_path / "model")
        with np.load(tmp_path / "model") as arrays:
            assert set(range(2, 35)) - set(arrays["missing_weights.users.ids"].tolist()) == gone


def test_a_saved_model_is_format_2_and_goes_on_to_the_same_bits(tmp_path):
    live = well_used()
    live.save(tmp_path / "model")
    assert json.loads(zipfile.ZipFile(tmp_path / "model").read("penchant.json"))["version"] == 2
    loaded = pc.OnlineModel(pc.load(tmp_path / "model"))
    assert carried_on(loaded) == carried_on(live)
    loaded.refit()
    live.refit()
    np.testing.assert_array_equal(loaded.item_factors, live.item_factors)


def test_the_kept_file_opens_and_goes_on():
    expected = json.loads(FIXTURE.with_suffix(".json").read_text())
    np.testing.assert_allclose(carried_on(pc.OnlineModel(pc.load(FIXTURE))), expected, atol=1e-4)


@pytest.mark.parametrize(
    "fields",
    [
        {"missing_weights": []},
        {"missing_weights": ["may"]},
        {"recipe": {"kind": "ImplicitALS", "factors": 5}},
    ],
)
def test_a_header_that_does_not_fit_the_weights_is_damage(fields, tmp_path):
    change = {"penchant.json": lambda content: json.dumps(json.loads(content) | fields)}
    with pytest.raises(pc.ModelFileError, match="damaged"):
        pc.load(rewritten(FIXTURE, tmp_path, change))


def test_with_a_catalogue_an_unsold_item_is_nobodys_missing_pair_until_it_sells():
    columns, weights = random_events(extras=False), random_weights()
    catalogue = {"item": range(24), "colour": ["red", "green", "blue"] * 8}
    recipe = replace(RECIPE, confidence="binary")
    model = pc.fit(weighed(columns, weights).with_items(catalogue), recipe)
    Q = model.item_factors.astype(float)
    assert Q[22].any()
    solved = Dense(columns, recipe, low_rank=weights).solve_user(3, Q[:20])
    np.testing.assert_allclose(model.user_factors[3], solved, atol=2e-3)

    live = pc.OnlineModel(model, new_event_weight=1)
    live.update([4], [22])
    Q, liked = live.item_factors.astype(float), np.isin(live.item_ids, live.history(3)["item"])
    W = np.where(liked, 1, dense_missing(live, weights)[3]) * np.isin(range(24), [*range(20), 22])
    solved = np.linalg.solve((Q.T * W) @ Q + 0.8 * liked.sum() ** 0.5 * np.eye(5), Q.T @ liked)
    amounts = [amount for _, amount in live.explain(3, 2).items]
    assert sum(amounts) == pytest.approx(solved @ Q[2], abs=1e-5)


def test_a_new_item_takes_its_own_weights_when_a_catalogue_brings_it():
    columns, news = random_events(extras=False), {"user": [3], "item": [50]}
    model = pc.fit(
        weighed(columns, random_weights()).with_items({"item": [1], "price": [2]}), RECIPE
    )
    given = weighed(news, ({3: [1, 1, 1]}, {50: [40, 0, 0]}))
    bare, described = pc.OnlineModel(model), pc.OnlineModel(model)
    bare.update(given)
    described.update(given.with_items({"item": [50], "price": [3]}))
    np.testing.assert_array_equal(described.item_factors, bare.item_factors)


@pytest.mark.parametrize(("months", "price"), [(("may", "june", "august"), 3), (MONTHS, "dear")])
def test_neither_weights_nor_a_catalogue_are_kept_if_the_other_is_refused(months, price):
    data = weighed(random_events(), random_weights()).with_items({"item": [1], "price": [2]})
    live, table = pc.OnlineModel(pc.fit(data, RECIPE)), table_of({50: [1, 1, 1]}, months)
    news = pc.read({"user": [50], "item": [50]}).with_missing_weights(table, table)
    with pytest.raises(pc.DataError):
        live.update(news.with_items({"item": [50], "price": [price]}))
    assert 50 not in live.item_ids
    assert 50 not in state_of(live.snapshot()).missing_weights.items
