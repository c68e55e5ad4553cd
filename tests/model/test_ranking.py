import tracemalloc

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import penchant as pc
from benchmarks import synthetic
from penchant.kernels.matching import Checks
from penchant.kernels.products import pair_products
from penchant.model.allowed import packed
from penchant.model.frozen import state_of
from penchant.model.listing import Lister
from penchant.model.ranking import NO_ROWS, MaskedRanker, PanelRanker, nothing_seen
from penchant.online.growing import GrowingRanker
from tests.kernels.vectors import KINDS, WIDTHS, vectors_of


@given(
    seed=st.integers(0, 10_000),
    items=st.integers(1, 400),
    columns=st.integers(1, 9),
    queries=st.integers(1, 9),
    n=st.integers(1, 70),
    subset=st.booleans(),
)
def test_top_n_is_a_full_sort_with_ties_to_the_lower_row(seed, items, columns, queries, n, subset):
    rng = np.random.default_rng(seed)
    # Small whole numbers make scores exact and ties common; uneven norms make panels get skipped.
    table = (rng.integers(-2, 3, (items, 16)) * rng.choice([0, 1, 1, 8], (items, 1))).astype("f4")
    vectors = rng.integers(-2, 3, (queries, columns)).astype(np.float32)
    seen, excluded, allowed = (rng.random(s) < 0.3 for s in ((queries, items), items, items))
    offsets = np.append(0, np.cumsum(seen.sum(1)))
    ranker = PanelRanker(table, columns, np.flatnonzero(allowed).astype("i4") if subset else None)

    rows, scores = ranker.top(
        vectors,
        n,
        (offsets[:-1], offsets[1:], np.nonzero(seen)[1].astype(np.int32)),
        np.flatnonzero(excluded).astype(np.int32),
    )

    for query, dense in enumerate(vectors.astype(float) @ table[:, :columns].T):
        eligible = ~seen[query] & ~excluded & (allowed | (not subset))
        best = [row for row in np.argsort(-dense, kind="stable") if eligible[row]][:n]
        assert rows[query].tolist() == best + [-1] * (n - len(best))
        assert scores[query, : len(best)].tolist() == dense[best].tolist()


def assert_is_a_full_sort(found, table, vectors, eligible):
    """Of the scores that single pairs get. NaN and minus infinity are never listed."""
    for query, (rows, scores) in enumerate(zip(*found, strict=True)):
        products = np.empty(len(table), np.float32)
        pair_products(np.tile(vectors[query], (len(table), 1)), table, products)
        order = np.argsort(-products, kind="stable")
        best = order[(eligible[query] & (products > -np.inf))[order]][: len(rows)].tolist()
        assert rows.tolist() == best + [-1] * (len(rows) - len(best))
        assert scores[: len(best)].tolist() == products[best].tolist()


@settings(max_examples=300)
@given(
    seed=st.integers(0, 10_000),
    kinds=st.tuples(KINDS, KINDS),
    items=st.integers(1, 70) | st.integers(500, 1500),
    width=WIDTHS,
    queries=st.integers(1, 6),
    n=st.integers(1, 12) | st.integers(1, 2000),
    masked=st.booleans(),
)
def test_top_n_of_awkward_vectors_is_a_full_sort(seed, kinds, items, width, queries, n, masked):
    rng, items = np.random.default_rng(seed), min(items, 400_000 // width)
    table = vectors_of(kinds[0], items, width, rng)
    vectors = vectors_of(kinds[1], queries, width, rng)
    seen, excluded, barred = (rng.random(s) < 0.2 for s in ((queries, items), items, items))
    offsets = np.append(0, np.cumsum(seen.sum(1)))
    ranker = PanelRanker(table, width)
    ranker = MaskedRanker(ranker, packed(~barred), Checks()) if masked else ranker
    stretches = offsets[:-1], offsets[1:], np.nonzero(seen)[1].astype(np.int32)
    found = ranker.top(vectors, n, stretches, np.flatnonzero(excluded).astype(np.int32))
    assert_is_a_full_sort(found, table, vectors, ~seen & ~excluded & ~(barred & masked))


@given(seed=st.integers(0, 10_000), kinds=st.lists(KINDS, min_size=2, max_size=5), width=WIDTHS)
def test_a_ranker_follows_rows_that_change_and_a_table_that_moves(seed, kinds, width):
    rng = np.random.default_rng(seed)
    table, vectors = vectors_of(kinds[0], 70, width, rng), rng.normal(size=(3, width)).astype("f4")
    ranker = GrowingRanker(table, width)
    for kind in kinds[1:]:
        changed = np.append(rng.choice(len(table), 30), len(table) + np.arange(50))
        table = np.vstack([table, np.zeros((50, width), np.float32)])
        table[changed] = vectors_of(kind, len(changed), width, rng)
        ranker.grow(len(table))
        ranker.refresh(table, changed.astype(np.int32))
        found = ranker.top(vectors, 5, nothing_seen(3), NO_ROWS)
        assert_is_a_full_sort(found, table, vectors, np.ones((3, len(table)), bool))


def test_the_arrays_may_lie_in_any_order_and_have_further_columns():
    table, vectors = np.random.default_rng(0).normal(size=(2, 300, 24)).astype(np.float32)
    ranker = PanelRanker(np.asfortranarray(table), 18)
    found = ranker.top(np.asfortranarray(vectors), 3, nothing_seen(300), NO_ROWS)
    table, vectors = table[:, :18].copy(), vectors[:, :18].copy()
    assert_is_a_full_sort(found, table, vectors, np.ones((300, 300), bool))


def test_lists_for_everyone_stream_in_bounded_memory():
    model = pc.fit(pc.read(synthetic.events(20_000, 600, 200_000)), pc.EALS(factors=8, epochs=2))
    last = model.recommend(model.user_ids[-1], 200)
    entries = 0
    tracemalloc.start()
    for chunk in Lister(state_of(model), 200).column_chunks(None):
        entries += len(chunk["item"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert entries > 3_900_000
    assert peak < entries * 40 / 4  # the five columns of the whole result take 40 bytes an entry
    assert chunk["item"][-200:].tolist() == last.items
    assert chunk["score"][-200:].tolist() == last.scores
