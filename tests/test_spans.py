from itertools import accumulate

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from penchant.parallel import tapering_spans


@given(lengths=st.lists(st.integers(0, 300)), budget=st.integers(1, 500))
def test_tapering_spans_hold_each_row_once_and_pass_the_budget_by_one_row_at_most(lengths, budget):
    found = tapering_spans(np.array([0, *accumulate(lengths)]), 3, budget)
    assert [row for span in found for row in range(*span)] == list(range(len(lengths)))
    for start, stop in found:
        assert start < stop
        assert sum(3 + length for length in lengths[start : stop - 1]) < budget


def test_the_last_spans_are_a_small_share_of_the_first():
    sizes = np.diff(tapering_spans(np.arange(100_001), 1, 8000)).ravel()
    assert sizes[0] == 4000
    assert sizes[-3:].max() <= 250
