"""The limits that codes set hold for any vectors, on any CPU."""

import os
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from penchant.kernels import simd
from penchant.kernels.codes import (
    MARGIN,
    PANEL,
    SCALE,
    encode_query,
    multiply_alone,
    multiply_panel,
)
from penchant.kernels.products import pair_products
from penchant.model.ranking import PanelRanker
from tests.kernels.vectors import KINDS, WIDTHS, vectors_of


@numba.njit(_nrt=False)
def multiply(panels, queries, group, coded):
    for query in group:
        encode_query(queries[query], coded.codes, query, coded.measures[query])
    multiply_panel(panels.codes, 0, coded.codes, group, coded.found)


@numba.njit(_nrt=False)
def hopeful_lanes(panels, query, least, coded):
    encode_query(query, coded.codes, 0, coded.measures[0])
    asked = coded.codes[0], coded.measures[0], least
    return multiply_alone(panels.codes, 0, panels.numbers[0], *asked, coded.found)


def limits(table, queries):
    """Lower and upper ones, and the bound by norms, as [query, item]."""
    ranker, count = PanelRanker(table, table.shape[1]), len(queries)
    coded, numbers = ranker.room_for_codes(count), ranker.panels.numbers[0]
    multiply(ranker.panels, queries, np.arange(count), coded)
    scale, margin, _, length, shifted, _ = coded.measures.T[:, :, None]
    products = coded.found[: count * PANEL].reshape(count, PANEL) - shifted
    margins, scales = numbers[MARGIN] + margin, numbers[SCALE] * scale
    lower, upper = (((products + each) * scales)[:, ranker.slots] for each in (-margins, margins))
    return lower, upper, length * ranker.panels.bounds


@settings(max_examples=400)
@given(st.integers(0, 10_000), KINDS, KINDS, WIDTHS, st.integers(2, 4))
def test_the_true_product_and_the_rounded_one_lie_within_the_limits(seed, one, other, width, count):
    rng = np.random.default_rng(seed)
    table, queries = vectors_of(one, PANEL, width, rng), vectors_of(other, count, width, rng)
    rounded = np.empty((count, PANEL), np.float32)
    pair_products(queries.repeat(PANEL, axis=0), np.tile(table, (count, 1)), rounded.ravel())
    with np.errstate(all="ignore"):
        lower, upper, bound = limits(table, queries)
        for products in (np.einsum("qk,ik->qi", queries, table, dtype=float), rounded):
            assert not ((products < lower) | (products > upper) | (products > bound)).any()
    assert not np.isfinite(lower[~np.isfinite(rounded)]).any()  # which could keep another item out


@settings(max_examples=200)
@given(st.integers(0, 10_000), KINDS, KINDS, WIDTHS)
def test_a_product_is_within_the_limit_set_before_the_tail_is_read(seed, one, other, width):
    rng = np.random.default_rng(seed)
    table, query = vectors_of(one, PANEL, width, rng), vectors_of(other, 1, width, rng)[0]
    table[0] = query  # for which the tails' norms leave nothing to spare
    ranker = PanelRanker(table, width)
    coded = ranker.room_for_codes(1)
    with np.errstate(all="ignore"):
        products = np.einsum("ik,k->i", table, query, dtype=float).astype("f4")
    for product, lane in zip(products, ranker.slots.tolist(), strict=True):
        assert hopeful_lanes(ranker.panels, query, product, coded) >> lane & 1


def test_the_limits_are_close():
    rng = np.random.default_rng(0)
    table, queries = (rng.normal(size=(count, 256)).astype("f4") for count in (PANEL, 4))
    lower, upper, bound = limits(table, queries)
    assert ((upper - lower) / bound).max() < 0.08


@pytest.mark.slow
@pytest.mark.parametrize(
    "features",
    ["sse2", "avx avx2 fma", "avx avx2 fma avxvnni", "avx avx2 fma avx512f avx512bw avx512vl"],
)
def test_limits_and_lists_hold_on_older_cpus(features, tmp_path):
    flags = [f"+{each}" for each in features.split()]
    if not set(flags) <= set(simd._FEATURES.split(",")):
        pytest.skip("this CPU lacks those instructions")
    cpu = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": ",".join(flags)}
    files = [__file__, Path(__file__).parents[1] / "model" / "test_ranking.py"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-k", "limits_are or within or full_sort", *files],
        env=os.environ | cpu | {"NUMBA_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout
