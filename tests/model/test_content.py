"""Features, the ridge map and rows that lean on it, against dense float64 arrays."""

import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import penchant as pc
from penchant.data.interactions import log_of
from penchant.model import terms
from penchant.model.content import RIDGE, Content, ridge_map
from penchant.model.frozen import state_of
from penchant.parallel import Workers
from tests.content_oracle import KINDS, dense_features, random_catalogue, suggested
from tests.model.test_storage import FIXTURES, in_array, rewritten
from tests.oracle import Dense, random_events

RECIPES = {
    "eals": pc.EALS(factors=5, epochs=40),
    "ials": pc.ImplicitALS(factors=5, epochs=40, regularization=1, solver="exact"),
    "als": pc.ExplicitALS(factors=5, epochs=40, regularization=0.5, solver="coordinate"),
}
FIXTURE = FIXTURES / "version-2-new-items.penchant"
SOLD = 20  # items with events, in the first rows


def content_of(catalogue, kinds=KINDS):
    data = pc.read({"user": [1], "item": catalogue["item"][:1]}).with_items(catalogue, kinds=kinds)
    return Content.of(log_of(data).catalogue.catalogue)


def names_of(content, item):
    return {content.terms.name_of(term)[1] for term in content.features_of(item)[0]}


@settings(max_examples=10, derandomize=True, deadline=None)
@given(seed=st.integers(0, 999), count=st.integers(8, 90))
def test_features_and_their_map_are_the_oracles(seed, count):
    catalogue, rng = random_catalogue(range(count), seed), np.random.default_rng(seed)
    content, expected = content_of(catalogue), dense_features(catalogue)
    found = content.matrix().toarray()
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-5)
    vectors, pairs = rng.normal(1, 1, (count, 16)).astype("f4"), rng.integers(4, size=count) * 7
    with Workers(2) as workers:
        centres = content.fitted(vectors, pairs, workers).centres(np.arange(count))
    shares = np.select([pairs == 0, pairs == 7, pairs == 14], [1, 0.65**2, 0.3**2])[:, None]
    np.testing.assert_allclose(
        centres, shares * suggested(expected, vectors, pairs > 0, RIDGE), atol=2e-3
    )


def test_words_are_found_in_any_case_and_script():
    texts = ["Earl-Grey TEA_bags, 50", "CAFE\u0301 Straße", "緑茶", "!!"]
    content = content_of({"item": [1, 2, 3, 4], "title": texts}, None)
    expected = [{"earl", "grey", "tea", "bags", "50"}, {"café", "strasse"}, {"緑", "茶"}, set()]
    assert [names_of(content, item) for item in range(4)] == expected


def test_a_vowel_sign_does_not_split_a_word():
    content = content_of({"item": [1, 2], "title": ["हरी चाय।", "பச்சை தேநீர்"]}, None)
    assert [names_of(content, item) for item in range(2)] == [{"हरी", "चाय"}, {"பச்சை", "தேநீர்"}]


def test_a_large_catalogue_is_described_in_blocks_and_its_map_fitted_on_a_sample(monkeypatch):
    catalogue = random_catalogue(range(60))
    whole, vectors = content_of(catalogue), np.random.default_rng(0).random((60, 16), "f4")
    monkeypatch.setattr("penchant.model.content._MOST_ENTRIES", 20)
    assert (content_of(catalogue).matrix() != whole.matrix()).nnz == 0

    monkeypatch.setattr("penchant.model.content._MOST_ENTRIES", whole.matrix().nnz * 2 // 3)
    sample = np.flatnonzero(whole.described())[::2]
    with Workers(1) as workers:
        expected = ridge_map(whole.matrix(sample), vectors[sample], workers)
        assert np.array_equal(whole.fitted(vectors, np.ones(60), workers).table, expected)


def test_embeddings_take_a_few_times_their_size_to_prepare(monkeypatch):
    monkeypatch.setattr("penchant.model.content._MOST_ENTRIES", 2**13)
    rows = np.random.default_rng(0).random((2000, 128), "f4")
    data = pc.read({"user": [1], "item": [0]})
    data = data.with_items({"item": range(2000), "v": list(rows)}, kinds={"v": "vector"})
    catalogue, vectors = log_of(data).catalogue.catalogue, rows[:, :16].copy()
    with Workers(1) as workers:
        for _ in range(2):  # the first time also imports and compiles
            tracemalloc.start()
            Content.of(catalogue).fitted(vectors, np.ones(2000), workers)
            _, peak = tracemalloc.get_traced_memory()
            tracemalloc.stop()
    assert peak < 5 * rows.nbytes


def test_a_large_catalogue_keeps_its_commonest_shared_terms(monkeypatch):
    catalogue = {"item": [1, 2, 3], "title": ["a b c x", "a b c y", "a z"]}
    monkeypatch.setattr(terms, "_LEAST_TERMS", 1)
    assert names_of(content_of(catalogue, None), 0) == {"a", "b", "c"}
    monkeypatch.setattr(terms, "MAX_TERMS", 2)
    assert names_of(content_of(catalogue, None), 0) == {"a", "b"}


@pytest.mark.parametrize("recipe", [*RECIPES.values(), pc.ExplicitSGD(factors=4)], ids=repr)
def test_numbers_and_flags_shape_no_vector(recipe):
    data = pc.read(random_events(ratings=True))
    plain = pc.fit(data, recipe)
    model = pc.fit(data.with_items({"item": range(300), "price": np.arange(300) + 0.5}), recipe)
    assert model.recipe == plain.recipe
    np.testing.assert_allclose(model.item_factors[:SOLD], plain.item_factors, atol=2e-3)
    assert not model.item_factors[SOLD:].any()


def fitted(name):
    columns = random_events(ratings=name == "als")
    data = pc.read(columns).with_items(random_catalogue(range(200)), kinds=KINDS)
    model = pc.fit(data, RECIPES[name])
    return model, Dense(columns, model.recipe)


def tables_of(scorer, dense):
    """As `Dense.parameters`, of the items that have events; and their centres."""
    factors = dense.recipe.factors
    users, own = slice(factors + dense.biases), [*range(factors), *[factors + 1] * dense.biases]
    centres = scorer.content.centres(np.arange(SOLD))[:, own]
    return scorer.user_vectors[:, users], scorer.item_vectors[:SOLD, own], centres


def solved(dense, other, weights, targets, penalties, centres):
    """Rows whose penalty, and whose missing cells' targets, are centred on `centres`."""
    inputs, biases = dense.inputs(other.astype(float))
    rows = []
    for w, t, penalty, centre in zip(weights, targets, penalties, centres, strict=True):
        matrix = (inputs.T * w) @ inputs + penalty * np.eye(len(centre))
        goals = np.where(np.isnan(t), inputs @ centre, t - biases)
        rows.append(np.linalg.solve(matrix, inputs.T @ (w * goals) + penalty * centre))
    return np.array(rows)


@pytest.mark.parametrize("name", RECIPES)
def test_rows_solve_their_problems_about_their_centres(name):
    """Nine items in ten have no events, and are no user's missing cells."""
    model, dense = fitted(name)
    users, items, centres = tables_of(state_of(model).scorer, dense)
    problem = dense.weights, dense.targets, dense.user_penalties
    np.testing.assert_allclose(users, solved(dense, items, *problem, 0 * users), atol=3e-3)

    problem = dense.weights.T, np.where(dense.observed, dense.targets, np.nan).T
    expected, uncentred = (
        solved(dense, users, *problem, dense.item_penalties, each)
        for each in (centres, 0 * centres)
    )
    # The users have moved a little since the items were solved.
    assert np.linalg.norm(items - expected) < 0.6 * np.linalg.norm(items - uncentred)
    live = pc.OnlineModel(model)._state
    live.learner.reserve(100)
    for _ in range(60):
        live.refresh_items(np.arange(SOLD, dtype=np.int32))
    np.testing.assert_allclose(tables_of(live.scorer, dense)[1], expected, atol=1e-4)


@pytest.mark.parametrize("name", ["eals", "ials"])
def test_the_gram_matrix_holds_just_the_items_that_have_events(name):
    live = pc.OnlineModel(fitted(name)[0])
    live.set_items(random_catalogue([*range(10), *range(195, 210)], seed=1))
    live.update([1, "a", "a", "b", 2, 2], [50, 205, 51, 52, 53, 53], values=[1, 1, 1, 1, 2, -2])
    live.update(range(25), [54] * 25)
    live.forget("b")
    scorer, rows = live._state.scorer, [*range(SOLD), 50, 51, 54, 205]
    vectors, missing = (
        scorer.item_vectors[rows].astype(float),
        scorer.missing.take(rows, mode="clip"),
    )
    assert missing.all()
    np.testing.assert_allclose(scorer.item_gram, (vectors.T * missing) @ vectors, atol=1e-9)


def test_a_rating_models_item_is_solved_about_its_centre():
    data = pc.read(random_events(ratings=True, extras=False))
    data = data.with_items(random_catalogue(range(30)), kinds=KINDS)
    live = pc.OnlineModel(pc.fit(data, pc.ExplicitSGD(factors=4, regularization=0.01)))
    scorer = live._state.scorer
    start = scorer.item_vectors[25, :5].astype(float)
    live.update([3], [25], values=[1])
    user, centre = np.append(scorer.user_vectors[3, :4], 1), 0.95**2 * start
    target = (1 - scorer.calibration.centre) / scorer.calibration.scale - scorer.user_biases[3]
    penalties = scorer._penalties("item", 1)
    matrix = np.outer(user, user) + np.diag(penalties)
    expected = np.linalg.solve(matrix, user * target + penalties * centre)
    assert np.abs(centre).max() > 0.01
    np.testing.assert_allclose(scorer.item_vectors[25, :5], expected, atol=1e-5)


@pytest.mark.parametrize("name", ["eals", "ials"])
def test_items_whose_events_cancel_dislike_or_weigh_nothing_are_served(name):
    odd = [(1, 3, -1, 1), (2, 4, 2, 1), (2, 4, -2, 1), (3, 5, 3, 0)]
    rows = [(user, user % 3, 1, 1) for user in range(9)] + odd
    names = ("user", "item", "value", "weight")
    data = pc.read(dict(zip(names, zip(*rows, strict=True), strict=True)))
    catalogue = {"item": range(8), "shelf": ["a", "b", None, "a", "a", "a", "a", None]}
    live = pc.OnlineModel(pc.fit(data.with_items(catalogue), RECIPES[name]))
    for _ in range(2):
        scores = live.predict([0] * 8, range(8))
        assert np.isfinite(scores).all()
        assert scores[4] == scores[5] == scores[6] > scores[7]  # as if they had no events
        live.refit()


def answers(model):
    """Of the file below: the contract's "blend", with its catalogue listed at the fit."""
    live = pc.OnlineModel(model)
    live.set_items([{"item": "later", "text": "A fine tent", "maker": "m1"}])
    live.update([100], ["sku-40"])
    new = ["sku-40", "sku-41", "later"]
    amounts = [amount for *_, amount in live.explain(101, "later").attributes]
    return [*model.recommend(100, 44).scores, *live.predict([101] * 3, new).tolist(), *amounts]


def test_a_file_of_version_2_answers_as_it_did():
    expected = json.loads(FIXTURE.with_suffix(".json").read_text())
    assert answers(pc.load(FIXTURE)) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    "changes",
    [
        {"content.terms.npy": in_array(lambda terms: terms + 1000)},
        {"content.offsets.npy": in_array(lambda offsets: offsets * 2)},
        {"content.table.npy": in_array(lambda table: table[1:])},
        {"content.shares.npy": in_array(lambda shares: shares + 1)},
        {"content.names.bytes.npy": lambda content: content.replace(b"maker", b"price")},
        {"mix.npy": in_array(lambda mix: mix[..., :36].copy())},
    ],
)
def test_a_damaged_file_is_refused(changes, tmp_path):
    with pytest.raises(pc.ModelFileError, match="damaged"):
        pc.load(rewritten(FIXTURE, tmp_path, changes))
