import numpy as np
import pytest

from penchant.kernels.ridge import add_lines, ridge_scratch, solve_ridge


@pytest.mark.parametrize("size", [1, 7, 8, 9, 16, 65])
def test_the_solution_is_the_dense_one_whatever_the_scratch_held(size):
    rng, ridge = np.random.default_rng(size), ridge_scratch(size)
    block = len(ridge.lines)
    for count in {0, 1, size - 1, size, size + 1, block, block + 1, 2 * block, 3 * block + 2}:
        for scratch in ridge:
            scratch[:] = np.nan
        lines = rng.normal(size=(count, size + 1))
        for start in range(0, count, block):
            if start:
                add_lines(ridge.gram, size, ridge.lines, block, start == block)
            part = lines[start : start + block]
            ridge.lines[: len(part), : size + 1] = part
        solve_ridge(ridge, size, count)
        vectors, targets = lines[:, :size], lines[:, size]
        expected = np.linalg.solve(vectors.T @ vectors + np.eye(size), targets @ vectors)
        np.testing.assert_allclose(ridge.solution[:size], expected, atol=1e-11)
