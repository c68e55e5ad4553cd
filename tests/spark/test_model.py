"""The read calls on Spark give what the gathered model gives, to the bit."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import penchant as pc
from penchant.spark import recommending
from tests.spark.sessions import cached, frame
from tests.spark.subjects import RECIPES, assert_same_data, shop

FIXTURES = Path(__file__).with_name("fixtures")


@pytest.fixture(scope="module", params=["eals", "als"])
def both(spark, request):
    recipe = replace(RECIPES[request.param], epochs=2)
    model = pc.spark.fit(frame(spark, shop(recipe)), recipe, blocks=2)
    return model, model.to_local()


@pytest.fixture(scope="module")
def saved(spark):
    model = pc.spark.load(FIXTURES / "version-1")
    return model, model.to_local()


def rows_of(lists):
    if isinstance(lists, dict):
        return sorted(zip(*(each.tolist() for each in lists.values()), strict=True))
    assert lists.columns == ["user", "rank", "item", "score", "source"]
    return sorted(map(tuple, lists.collect()))


def test_everyone_gets_the_local_list(both, monkeypatch):
    model, local = both
    monkeypatch.setattr(recommending, "PIECE_BYTES", 1000)
    assert rows_of(model.recommend_many(n=10**9)) == rows_of(local.recommend_many(n=100))


def test_ties_fall_the_same_way_after_the_cached_catalogue_is_lost(spark, monkeypatch):
    monkeypatch.setattr(recommending, "PIECE_BYTES", 300)
    events = spark.range(20).selectExpr("id AS user", "id AS item")
    model = pc.spark.fit(events, pc.EALS(factors=8, epochs=1))
    before = cached(spark)
    lists = model.recommend_many(["nobody"], n=20)
    (catalogue,) = cached(spark) - before
    spark._jsc.getPersistentRDDs()[catalogue].unpersist(True)
    assert [row[2] for row in rows_of(lists)] == list(range(20))


def test_unpersist_frees_what_lists_have_cached(spark):
    model, before = pc.spark.load(FIXTURES / "version-1"), cached(spark)
    lists = model.recommend_many(n=1)
    assert cached(spark) - before
    model.unpersist()
    assert not cached(spark) - before
    assert lists.count() == 4


def test_predictions_are_the_local_ones(spark, both):
    model, local = both
    users, items = np.meshgrid(["100", "101.0", "7", "8", "nobody"], ["sku-01", "12", "no-such"])
    pairs = {"note": np.arange(16), "customer": users.ravel(), "sku": items.ravel()}
    pairs.update({name: np.append(pairs[name], pairs[name][0]) for name in ("customer", "sku")})
    scored = model.predict(frame(spark, pairs))
    assert "Broadcast" not in scored._jdf.queryExecution().executedPlan().toString()
    scores = [row.score for row in sorted(scored.collect())]
    assert scores == local.predict(pairs["customer"], pairs["sku"]).tolist()


def test_factors_are_the_local_ones(both):
    model, local = both
    for found, ids, factors in (
        (model.user_factors, local.user_ids, local.user_factors),
        (model.item_factors, local.item_ids, local.item_factors),
    ):
        assert dict(found.collect()) == dict(zip(ids.tolist(), factors.tolist(), strict=True))
    assert model.user_factors.dtypes == [("user", "bigint"), ("factors", "array<float>")]


def test_it_is_the_same_after_saving(both, tmp_path):
    model, local = both
    model.save(tmp_path / "model")
    loaded = pc.spark.load(tmp_path / "model")
    assert (loaded.losses, repr(loaded)) == (model.losses, repr(model))
    again = loaded.to_local()
    assert_same_data(again, local)
    assert rows_of(again.recommend_many()) == rows_of(local.recommend_many())
    with pytest.raises(pc.ModelFileError, match="already exists"):
        loaded.save(tmp_path / "model")


def test_format_version_1_still_opens(saved):
    model, local = saved
    expected = json.loads((FIXTURES / "version-1.json").read_text())
    found = rows_of(model.recommend_many(n=2))
    assert [[*row[:3], row[4]] for row in found] == expected["lists"]
    assert [row[3] for row in found] == pytest.approx(expected["scores"], abs=1e-5)
    history = {name: each.astype(str).tolist() for name, each in local.history(1).items()}
    assert history == expected["history"]


def test_filters_and_chosen_users(spark, saved):
    model, local = saved
    options = {"exclude_seen": False, "exclude": ["b", "no-such"]}
    users = spark.createDataFrame([(0, 1), (0, 99), (1, 1), (0, 4)], "shop int, user_id int")
    candidates = spark.createDataFrame([("a",), ("b",), ("7.0",), ("e",)], "anything string")
    lists = model.recommend_many(users, 2, candidates=candidates, **options)
    expected = local.recommend_many([1, 99, 4], 2, candidates=["a", "b", 7, "e"], **options)
    assert rows_of(lists) == rows_of(expected)
    assert dict(lists.dtypes)["user"] == "int"
    assert rows_of(model.recommend_many([1], candidates=[])) == []


def test_unknown_ids_can_be_refused(spark, saved):
    model, _ = saved
    with pytest.raises(pc.UnknownIdError, match="user 'nobody'"):
        model.recommend_many([1, "nobody"], unknown="error")
    with pytest.raises(pc.UnknownIdError, match="item 'no-such'"):
        model.predict(spark.sql("SELECT 1 AS user, 'no-such' AS item"), unknown="error")


def test_a_float_that_has_lost_digits_is_refused(spark, saved):
    model, _ = saved
    with pytest.raises(pc.DataError, match="float too large"):
        model.recommend_many(spark.sql("SELECT 16777217F AS user"))
    with pytest.raises(pc.DataError, match="double too large"):
        model.predict(spark.sql("SELECT 1 AS user, 1e17D AS item"))


def test_a_null_id_is_an_unknown_one(spark, saved):
    model, local = saved
    pairs = spark.sql("SELECT CAST(NULL AS int) AS user, 'a' AS item")
    assert model.predict(pairs).first().score == local.predict(["nobody"], ["a"])[0]


def test_bad_options_are_refused_in_a_local_models_words(saved):
    bad_ids = ["100", 100, {"a": 1}, [[1]], [None], [""], [True], [float("nan")], [1e17]]
    options = {
        "n": [0, -1, 2.0, "3", True, None],
        "exclude_seen": ["no", "", 0, 1, None, [1]],
        "unknown": ["ignore", None, False],
        **dict.fromkeys(["users", "exclude", "candidates"], bad_ids),
    }
    for name, values in options.items():
        for value in values:
            refusals = []
            for model in saved:
                with pytest.raises(pc.PenchantError) as caught:
                    model.recommend_many(**{name: value})
                refusals.append(repr(caught.value))
            assert refusals[0] == refusals[1]


def test_bad_arguments_are_named(spark, saved):
    model, _ = saved
    with pytest.raises(pc.DataError, match="must be a Spark DataFrame"):
        model.predict([1])
    with pytest.raises(pc.DataError, match="already has a column called score"):
        model.predict(spark.sql("SELECT 1 AS user, 'a' AS item, 1 AS Score"))


def test_a_path_is_never_a_pattern(saved, tmp_path):
    model, local = saved
    edit_header(shutil.copytree(FIXTURES / "version-1", tmp_path / "a model1"), losses=[0])
    model.save(tmp_path / "a model[1]")
    loaded = pc.spark.load(tmp_path / "a model[1]")
    assert loaded.losses == model.losses
    assert_same_data(loaded.to_local(), local)


def test_a_path_that_spark_cannot_use_is_named(saved, tmp_path):
    model, _ = saved
    (tmp_path / "file").touch()
    with pytest.raises(pc.ModelFileError, match=r"could not save .* not a directory"):
        model.save(tmp_path / "file" / "model")
    with pytest.raises(pc.ModelFileError, match=r"could not look .* scheme \"unknown\""):
        pc.spark.load("unknown:///model")


def edit_header(folder, **changes):
    (file,) = (folder / "header").glob("part-*")
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def shorten_vectors(folder):
    file = next((folder / "items").glob("part-*"))
    table = pq.read_table(file)
    short = pa.array([[1.0]] * len(table), pa.list_(pa.float32()))
    pq.write_table(table.set_column(1, "vector", short), file)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "no model at"),
        (lambda folder: shutil.rmtree(folder / "header"), "did not finish"),
        (lambda folder: shutil.rmtree(folder / "items"), "damaged"),
        (lambda folder: next((folder / "users").glob("part-*")).unlink(), "of its 4 users"),
        (lambda folder: next((folder / "users").glob("part-*")).write_text("cut"), "damaged"),
        (lambda folder: edit_header(folder, version=2), "newer release"),
        (lambda folder: edit_header(folder, recipe=None), "damaged"),
        (lambda folder: edit_header(folder, has_times=False), "wrong columns"),
        (shorten_vectors, "wrong length"),
    ],
)
def test_a_damaged_folder_is_refused(spark, tmp_path, damage, message):
    damage(shutil.copytree(FIXTURES / "version-1", tmp_path / "model"))
    with pytest.raises(pc.ModelFileError, match=message):
        pc.spark.load(tmp_path / "model").to_local()
