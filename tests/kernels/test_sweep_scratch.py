"""The sweep's two ways of moving factors share a scratch array, which later rows reuse."""

import numpy as np
import pytest

from penchant.kernels.arrays import aligned_zeros
from penchant.kernels.coordinate import FEWEST_BY_COLUMNS, coordinate_rows, sweep_scratch
from penchant.kernels.problems import RowProblems, constant

WIDTH, ITEMS, MARGIN = 32, 50, 1024
LENGTHS = [1, 16, 17, FEWEST_BY_COLUMNS - 1, FEWEST_BY_COLUMNS, 49, 64, 65, 81, 2**20, 2**20 + 1]


def swept(pairs, scratch):
    """A row of `pairs` pairs after one sweep, and its objective. A row of NaN lies next in line."""
    rng = np.random.default_rng(pairs)
    X, Y, G = (aligned_zeros(rows, WIDTH) for rows in (1, ITEMS + 1, WIDTH))
    X[:], Y[:] = rng.normal(0, 0.3, X.shape), rng.normal(0, 0.3, Y.shape)
    G[:] = Y.T @ Y
    Y[ITEMS] = np.nan
    columns = np.append(rng.integers(0, ITEMS, pairs), [ITEMS] * 16).astype(np.int32)
    weights, targets = rng.uniform(2, 6, (2, pairs)).astype(np.float32)
    one = constant(1)
    problems = RowProblems(np.array([0, pairs]), columns, weights, targets, one, one, one, -1)
    objective, _ = coordinate_rows(0, 1, problems, X, Y, G, scratch)
    return np.append(X, objective)


@pytest.mark.parametrize("pairs", LENGTHS)
def test_a_sweep_stays_inside_its_scratch_and_ignores_what_was_there(pairs):
    clean = sweep_scratch(pairs)
    memory = aligned_zeros(len(clean) + 2 * MARGIN)
    memory[:] = np.nan
    memory[:MARGIN] = memory[-MARGIN:] = np.inf

    result = swept(pairs, memory[MARGIN:-MARGIN])

    assert np.isfinite(result).all()
    assert np.array_equal(result, swept(pairs, clean))
    assert np.isposinf([memory[:MARGIN], memory[-MARGIN:]]).all()
