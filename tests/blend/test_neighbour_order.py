"""Choosing a row's strongest neighbours, against a full sort."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit

from penchant.families.blend.neighbours import WIDTH, _empty_order
from penchant.kernels.neighbour_table import BINS, _strongest

strongest = njit(lambda order, count, size: _strongest(order, count, size))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    count=st.sampled_from([1, 2, 7, WIDTH, WIDTH + 1, BINS, 2 * BINS]),
    room=st.integers(1, WIDTH),
    spread=st.sampled_from([0, 1e-6, 1, 15]),
    levels=st.sampled_from([1, 3, 10_000]),
    with_zero=st.booleans(),
    seed=st.integers(0, 99),
)
def test_the_strongest_come_first_and_ties_go_to_the_later_line(
    count, room, spread, levels, with_zero, seed
):
    rng, order, size = np.random.default_rng(seed), _empty_order(count), min(count, room)
    order.strengths[1:] = rng.choice(np.exp(rng.normal(0, spread, levels)), count)
    order.strengths[1] *= not with_zero
    strongest(order, count, size)
    expected = 1 + np.argsort(order.strengths[1:], kind="stable")[::-1]
    assert (order.keys[:size] % 2**32).tolist() == expected[:size].tolist()
