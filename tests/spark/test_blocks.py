"""The distributed fit against a local one, with no JVM."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import penchant as pc
from penchant.spark import backend, events, survey, training
from penchant.spark.fitting import block_count
from penchant.spark.keys import blocks_of
from penchant.spark.recommending import Piece, best_lists, pieces_of, tables_of
from tests.spark import in_process
from tests.spark.subjects import RECIPES, assert_same_data, each_recipe, every_score, shop


@each_recipe
@pytest.mark.parametrize("blocks", [1, 2, 7, 70])
def test_any_number_of_blocks_gives_the_local_fit(recipe, blocks):
    columns, recipe = shop(recipe), replace(recipe, epochs=4)
    found, local = in_process.fit(columns, recipe, blocks), pc.fit(pc.read(columns), recipe)
    assert found.losses == pytest.approx(local.losses, rel=1e-4)
    np.testing.assert_allclose(every_score(found), every_score(local), atol=5e-3)
    assert_same_data(found, local)


@given(
    rows=st.lists(
        st.tuples(
            st.sampled_from(["1", "1.0", "01", "-5", "a", "Zoë", str(2**70)]),
            st.integers(-2, 3),
            st.sampled_from([-1.0, 0.0, 0.1, 1.0, 4.0]),
            st.sampled_from([0.0, 1.0, 0.3]),
            st.integers(1_700_000_000, 1_700_000_002),
        ),
        min_size=1,
        max_size=25,
    ),
    recipe=st.sampled_from(list(RECIPES.values())),
    blocks=st.integers(1, 5),
    partitions=st.integers(1, 4),
)
def test_untidy_events_follow_the_local_rules(rows, recipe, blocks, partitions):
    columns = dict(
        zip(("user", "item", "value", "weight", "time"), zip(*rows, strict=True), strict=True)
    )
    recipe = replace(recipe, epochs=2)
    try:
        local = pc.fit(pc.read(columns), recipe)
    except pc.DataError:
        with pytest.raises(pc.DataError, match="nothing to learn"):
            in_process.fit(columns, recipe, blocks, partitions)
        assume(False)
    found = in_process.fit(columns, recipe, blocks, partitions)
    assert_same_data(found, local)
    assert found.losses[-1] == pytest.approx(local.losses[-1], rel=1e-3, abs=1e-5)


def test_the_result_is_the_same_to_the_bit_however_events_and_messages_are_cut(monkeypatch):
    recipe = RECIPES["eals"]
    first = in_process.fit(shop(recipe), recipe, 4, partitions=1)
    monkeypatch.setattr(events, "_CHUNK_EVENTS", 50)
    second = in_process.fit(shop(recipe), recipe, 4, partitions=5)
    assert first.losses == second.losses
    assert np.array_equal(first.item_factors, second.item_factors)


def test_a_block_is_sent_each_row_that_it_needs_once_and_no_other(monkeypatch):
    received, solve = [], backend._solve

    def spy(recipe, side, solver, effort, curvature, rotation, block, table, parcels):
        parcels = list(parcels)
        received.append(sum(len(rows) for _, (rows, _) in parcels))
        return solve(recipe, side, solver, effort, curvature, rotation, block, table, parcels)

    spy.__qualname__, spy.__module__ = "_solve", backend.__name__
    monkeypatch.setattr(backend, "_solve", spy)
    users, items = np.random.default_rng(0).integers(200, size=(2, 300))
    weights = np.arange(300) % 3
    in_process.fit(
        {"user": users, "item": items, "value": weights}, pc.EALS(epochs=1, factors=8), 5
    )
    users, items = users[weights > 0], items[weights > 0]
    assert received == [
        len(set(others[blocks_of(own.astype(np.uint64), 5) == block]))
        for own, others in ((items, users), (users, items))
        for block in range(5)
    ]


def test_ids_in_steps_spread_over_the_blocks():
    for step in (1, 8, 1000, 2**32):
        counts = np.bincount(blocks_of(np.arange(8000, dtype=np.uint64) * np.uint64(step), 8))
        assert 850 < counts.min() <= counts.max() < 1150


@given(
    st.lists(st.floats(-1e12, 1e12) | st.floats(1, 1 + 1e-14), min_size=1).filter(any),
    st.integers(1, 4),
)
def test_the_median_is_exact(values, blocks):
    columns = {"user": range(len(values)), "item": [0] * len(values), "value": values}
    inbox = in_process.dealt(columns, blocks)
    pairs = inbox.map(lambda messages: events.merge_users(pc.EALS(), blocks, messages))
    sizes = sorted(abs(each) for each in values if each)
    assert survey.typical_value(pairs) == sizes[(len(sizes) - 1) // 2]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"user": [1, 2, None]}, "row 0 of partition 2, column 'user': the user is missing"),
        ({"item": ["a", "", "c"]}, "partition 1, column 'item': the item is missing"),
        ({"user": [1.0, 2.0**60, 3.0]}, "has lost digits"),
        ({"value": [1, np.nan, 1]}, "the value.* is missing"),
        ({"value": [1, 1e13, 1]}, "is too large"),
        ({"value": ["1", "many", "2"]}, r"the value \('many'\) is not a number"),
        ({"weight": [1, -1, 1]}, "is negative"),
        ({"time": pa.array([1, None, 2], pa.timestamp("us", "UTC"))}, "the time is missing"),
        ({"time": ["01/02/2024"] * 3}, "day or the month first.*to_timestamp"),
        (
            {"time": ["13/02/2024", "02/13/2024", "2024-01-01"]},
            "day first and dates with the month",
        ),
        ({"value": [0, -1, 0]}, "nothing to learn"),
    ],
)
def test_bad_events_are_named_and_nothing_stays_cached(change, message):
    inbox = in_process.dealt({"user": [1, 2, 3], "item": list("abc"), **change}, 2)
    with pytest.raises(pc.DataError, match=message):
        training.train(inbox, RECIPES["eals"])
    assert not inbox.kept


def test_the_cache_does_not_grow_with_the_epochs():
    recipe = RECIPES["eals"]
    inbox, held = in_process.dealt(shop(recipe), 2), []
    trained = training.train(inbox, recipe, on_epoch=lambda _: held.append(len(inbox.kept)))
    assert held == [5] * recipe.epochs
    assert inbox.kept == {trained.pairs, trained.users, trained.items}


@pytest.mark.parametrize(("regularization", "collapses"), [(1, False), (1e6, True)])
def test_a_collapse_is_noticed_whichever_blocks_are_empty(regularization, collapses):
    recipe = replace(RECIPES["ials"], epochs=2, regularization=regularization)
    trained = training.train(in_process.dealt(shop(recipe), 70), recipe)
    assert (trained.warning is not None) == collapses


def test_a_table_too_large_for_a_block_is_refused(monkeypatch):
    monkeypatch.setattr(training, "MAX_TABLE_BYTES", 1000)
    with pytest.raises(pc.SettingsError, match=r"Use blocks=7 or more"):
        in_process.fit(shop(RECIPES["eals"]), RECIPES["eals"], 1)


def test_the_default_blocks_follow_the_events_and_the_cores():
    assert block_count(None, 1000, 64, cores=400) == 1
    assert block_count(None, 10**7, 64, cores=2) == 2
    assert block_count(None, 10**9, 64, cores=64) == 128
    assert block_count(None, 50 * 10**9, 64, cores=2000) == 6000
    assert block_count(3, 10**8, 64, cores=8) == 3
    with pytest.raises(pc.SettingsError, match="too few"):
        block_count(3, 10**9, 64, cores=8)


@each_recipe
@pytest.mark.parametrize(("n", "piece_rows"), [(3, 100), (5, 4), (60, 11)])
def test_lists_merged_over_pieces_are_the_local_lists(recipe, n, piece_rows):
    columns = shop(recipe)
    trained = training.train(in_process.dealt(columns, 3), replace(recipe, epochs=2))
    users, items = in_process.tables_of(trained, columns)
    local = in_process.local_model(trained.facts, users, items, (False, False))
    items = items.take([items["item"].to_pylist().index(each) for each in local.item_ids])
    catalogue = list(pieces_of(0, tables_of(piece_rows, items.to_batches())))[::-1]
    halves = [Piece((0, at), users.slice(at, 40)) for at in (0, 40)]
    meetings = [(half, piece) for piece in catalogue for half in halves]
    found = pa.Table.from_batches(best_lists(trained.facts, n, len(catalogue), meetings))
    expected = {name: each.tolist() for name, each in local.recommend_many(n=n).items()}
    assert found.sort_by([("user", "ascending"), ("rank", "ascending")]).to_pydict() == expected


def test_equal_ratings_are_refused_as_they_are_locally():
    columns = {"user": [1, 1, 2], "item": [1, 2, 1], "value": [4, 4, 4]}
    with pytest.raises(pc.DataError, match="every rating is 4"):
        in_process.fit(columns, pc.ExplicitALS(), 2, 2)
