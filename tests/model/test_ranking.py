import tracemalloc

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import penchant as pc
from benchmarks import synthetic
from penchant.model.frozen import state_of
from penchant.model.listing import Lister
from penchant.model.ranking import PanelRanker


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
