import numpy as np
import pytest

from penchant.kernels.dense import gram, rotate
from penchant.parallel import Workers

# One tile, several, and several of which the last overlaps.
WIDTHS = [16, 64, 80, 112, 128]


def random_table(rows, width):
    return np.random.default_rng(rows).standard_normal((rows, width), np.float32)


@pytest.mark.parametrize("width", [*WIDTHS, 23])
@pytest.mark.parametrize("rows", [0, 1, 3, 33, 9001])
def test_a_gram_matrix_is_the_weighted_sum_of_outer_products(rows, width):
    table = random_table(rows, width)
    for weights in (np.float32([2.5]), np.linspace(0.5, 3, rows, dtype=np.float32)):
        expected = (table.T.astype(np.float64) * weights) @ table
        with Workers(2) as workers:
            assert np.allclose(gram(table, weights, workers), expected, atol=1e-5 * rows)
            assert np.allclose(gram(table, weights, workers, np.float64), expected, atol=1e-9)


def test_a_long_strided_table_has_the_same_gram_matrix_on_any_number_of_threads():
    table = random_table(300_000, 17)[:, 1:]  # each part takes several calls
    weights = np.linspace(0, 3, len(table))
    with Workers(1) as one, Workers(3) as three:
        found = gram(table, weights, one)
        assert np.array_equal(found, gram(table, weights, three))
    assert np.array_equal(found, found.T)
    assert np.allclose(found, (table.T * weights) @ table, atol=1e-6 * len(table))


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("rows", [1, 3, 33, 9001])
def test_rotation_multiplies_each_row_and_touches_no_other(rows, width):
    table, matrix = random_table(rows + 2, width), random_table(width, width)
    expected = table.astype(np.float64)
    expected[1:-1] = expected[1:-1] @ matrix
    with Workers(2) as workers:
        rotate(table[1:-1], matrix, workers)
    assert np.allclose(table, expected, atol=1e-4)
