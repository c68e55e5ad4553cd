import datetime as dt
from dataclasses import replace
from decimal import Decimal
from operator import add
from pathlib import Path

import numpy as np
import pytest

import penchant as pc
from penchant.spark import session, shards
from penchant.spark.id_types import canonical, key_type, readable, restored
from tests.spark.sessions import cached, frame
from tests.spark.subjects import RECIPES, assert_same_data, every_score, shop

BRIEF = pc.EALS(factors=8, epochs=1)


@pytest.mark.parametrize(("name", "blocks"), [("eals-coordinate", 3), ("ials", 1), ("als", 4)])
def test_it_gives_the_local_fit(spark, name, blocks):
    recipe = replace(RECIPES[name], epochs=3)
    columns, epochs = shop(recipe), []
    model = pc.spark.fit(frame(spark, columns), recipe, blocks=blocks, on_epoch=epochs.append)
    found, local = model.to_local(), pc.fit(pc.read(columns), recipe)
    assert model.losses == pytest.approx(local.losses, rel=1e-4)
    assert [each.loss for each in epochs] == list(model.losses)
    assert (model.recipe, model.trained_until) == (local.recipe, local.trained_until)
    np.testing.assert_allclose(every_score(found), every_score(local), atol=5e-3)
    assert_same_data(found, local)


def test_a_mistyped_date_ages_nothing_as_in_a_local_fit(spark):
    recipe = replace(RECIPES["eals-coordinate"], epochs=1)
    columns = shop(recipe)
    columns["time"][0] += np.timedelta64(70_000, "D")
    found = pc.spark.fit(frame(spark, columns), recipe, blocks=2).to_local()
    local = pc.fit(pc.read(columns), recipe)
    assert found._state.scorer.calibration == local._state.scorer.calibration
    assert local._state.scorer.calibration.newest < local._state.trained_until


@pytest.mark.parametrize("reliable", [False, True])
def test_lineage_is_cut_and_old_epochs_are_released(spark, tmp_path, reliable):
    context, held = spark.sparkContext, []
    scratch = Path(context.getConf().get("spark.local.dir"))
    before = cached(spark)

    def look(epoch):
        rdds = context._jsc.getPersistentRDDs()
        ours = [rdds[each] for each in set(rdds) - before]
        assert all(each.isCheckpointed() for each in ours)
        assert all(each.toDebugString().count("RDD[") == 2 for each in ours)
        shuffles = {file.name.split("_")[1] for file in scratch.rglob("shuffle_*.data")}
        held.append((len(ours), len(list(tmp_path.glob("*/rdd-*"))), len(shuffles)))

    context.setCheckpointDir(str(tmp_path) if reliable else None)
    try:
        events = frame(spark, shop(BRIEF))
        model = pc.spark.fit(events, replace(BRIEF, epochs=4), blocks=2, on_epoch=look)
    finally:
        context.setCheckpointDir(None)
    assert [each[:2] for each in held] == [(5, 5 * reliable)] * 4
    assert held[-1][2] <= held[0][2] + 1  # the newest may still be on its way out
    assert len(cached(spark) - before) == 3
    model.unpersist()
    assert not cached(spark) - before
    assert not list(tmp_path.glob("*/rdd-*"))
    with pytest.raises(pc.SettingsError, match="unpersisted"):
        model.to_local()


def test_many_blocks_are_combined_on_the_executors_in_order(spark, monkeypatch):
    monkeypatch.setattr(shards, "_MOST_AT_DRIVER", 2)
    addressed = spark.sparkContext.parallelize([(at, (0, [at])) for at in range(5)][::-1], 2)
    blocks = shards.Inbox(addressed, 5).map(shards.in_order)
    assert blocks.reduce(list, add) == [[0], [1], [2], [3], [4]]


def test_a_bad_row_is_a_plain_error(spark):
    events = spark.createDataFrame([(1, "a", 1), (2, "b", None)], "uid int, sku string, qty int")
    before = cached(spark)
    with pytest.raises(pc.DataError, match=r"partition 1, column 'qty': the value is missing"):
        pc.spark.fit(events, BRIEF)
    assert not cached(spark) - before


def test_times_with_no_header_are_not_taken_for_values(spark):
    events = spark.sql("SELECT 1 AS _c0, 2 AS _c1, 1700000000 AS _c2")
    with pytest.raises(pc.DataError, match=r"looks like a Unix time.*time=2"):
        pc.spark.fit(events, BRIEF)
    assert pc.spark.fit(events, BRIEF, value=2).to_local().history(1)["value"] == [1700000000]


def test_a_collapsed_fit_is_warned_of(spark):
    with pytest.warns(UserWarning, match="next to nothing"):
        pc.spark.fit(frame(spark, shop(BRIEF)), replace(BRIEF, regularization=1e6))


def test_mistakes_are_refused_before_training(spark):
    events = spark.sql("SELECT 1 AS user, 2 AS item, array(1) AS tags, map(1, 2) AS extra")
    for error, message, arguments, options in [
        (pc.SettingsError, "ExplicitSGD does not run on Spark: each", [pc.ExplicitSGD()], {}),
        (pc.SettingsError, "Spark trains .*, not Blend.*pc.fit", [pc.Blend()], {}),
        (pc.SettingsError, "recipe must be", ["eals"], {}),
        (pc.SettingsError, "blocks must be a whole number", [], {"blocks": 0}),
        (pc.SettingsError, "on_epoch", [], {"on_epoch": 3}),
        (pc.DataError, "no column 'buyer'.*Its columns are", [], {"user": "buyer"}),
        (pc.DataError, "cannot be switched off", [], {"user": False}),
        (pc.DataError, "cannot serve as an id", [], {"item": "extra"}),
        (pc.DataError, "cannot be read as the value", [], {"value": "tags"}),
        (pc.DataError, "no value column", [pc.ExplicitALS()], {}),
        (pc.DataError, "no time column", [pc.EALS(half_life_days=3)], {}),
    ]:
        with pytest.raises(error, match=message):
            pc.spark.fit(events, *arguments, **options)
    with pytest.raises(pc.DataError, match="no events"):
        pc.spark.fit(events.limit(0))
    with pytest.raises(pc.DataError, match="must be a Spark DataFrame; got dict"):
        pc.spark.fit({"user": [1], "item": [2]})


def test_executors_with_another_release_are_refused(spark, monkeypatch):
    monkeypatch.setattr(session, "__version__", "0.0.0")
    with pytest.raises(pc.SettingsError, match=r"has Penchant .* Install penchant\[spark\] 0.0.0"):
        pc.spark.fit(spark.sql("SELECT 1 AS user, 2 AS item"))


def test_ids_of_every_type_come_back_as_given(spark):
    moment = dt.datetime(2024, 3, 1, 12, 0, 0, 123456)
    given = {
        "tinyint": -3,
        "bigint": 2**63 - 1,
        "float": 1.5,
        "double": 1e-5,
        "decimal(30, 2)": Decimal("7.50"),
        "string": "007",
        "binary": b"\0\xff",
        "boolean": True,
        "date": moment.date(),
        "timestamp": moment,
        "timestamp_ntz": moment,
        "array<int>": [1, None],
        "struct<a: string, b: timestamp>": ("x", moment),
    }
    schema = ", ".join(f"c{at} {kind}" for at, kind in enumerate(given))
    ids = spark.createDataFrame([tuple(given.values())], schema)
    back = ids.select(
        [
            restored(
                readable(ids[each.name], each.dataType, "").cast(key_type(each.dataType)),
                each.dataType,
            ).alias(each.name)
            for each in ids.schema
        ]
    )
    assert (back.dtypes, back.collect()) == (ids.dtypes, ids.collect())


def test_an_id_joins_in_every_spelling(spark):
    ids = spark.sql("SELECT 7Y a, 7L b, 7F c, 7D d, 7.00BD e, '7' f, '7.0' g, '07' h, 1e17D i")
    keys = ids.select([canonical(ids[each.name], each.dataType, "") for each in ids.schema])
    assert list(keys.first()) == ["7"] * 7 + ["07", None]


def test_unusual_ids_and_columns_work_throughout(spark):
    rows = [
        (float(user) / 2, ("shop", item), Decimal(2), "2024-01-02 03:04:05", 0)
        for user in range(4)
        for item in (user, user + 1)
    ]
    schema = "`a.b` double, what struct<s: string, n: int>, qty decimal(5, 1), date string, c0 int"
    events = spark.createDataFrame(rows, schema)
    model = pc.spark.fit(events, BRIEF, user="a.b", item="what")
    local = model.to_local()
    assert local.user_ids.tolist() == [0, 1, "0.5", "1.5"]
    assert local.trained_until == np.datetime64("2024-01-02T03:04:05")
    with pytest.raises(pc.DataError, match=r"exclude holds an id .* type, struct<s:string,n:int>"):
        model.recommend_many(exclude=["shop"])
    lists = model.recommend_many([0.5, "1.0"], candidates=[("shop", 2), ("shop", 4)]).collect()
    assert sorted((each.user, each.item.n) for each in lists) == [("0.5", 4), ("1", 4)]
    scored = model.predict(events, user="a.b", item="what", unknown="error")
    assert scored.columns == [*events.columns, "score"]
    assert {tuple(row[:-1]) for row in scored.collect()} == set(rows)


def test_a_listed_float_finds_its_user(spark):
    events = spark.createDataFrame([(1e-5, "a"), (10_000_000.5, "b")], "user double, item string")
    lists = pc.spark.fit(events, BRIEF).recommend_many([1e-5, 10_000_000.5], unknown="error")
    assert sorted(row[:3] for row in lists.collect()) == [(1e-5, 1, "b"), (10_000_000.5, 1, "a")]
