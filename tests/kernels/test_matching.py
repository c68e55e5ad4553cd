import numpy as np
import pytest

from penchant.kernels.arrays import read_only
from penchant.kernels.matching import SPARE_ROWS, Checks, collect_rows
from penchant.model.allowed import Allowed, packed


@pytest.mark.parametrize("items", [0, 1, 64, 1025, 20_001])
@pytest.mark.parametrize("share", [0.02, 0.7, 1])
@pytest.mark.parametrize("high", [0.01, 1])
def test_rows_are_collected_while_they_fit_and_nothing_past_them_is_written(items, share, high):
    rng = np.random.default_rng(0)
    mask, numbers = rng.random(items) < share, read_only(rng.random(items))
    codes = read_only(rng.integers(-1, 30, items, np.int32))
    checks = Checks(numbers, 0.0, float(high), codes, np.arange(-1, 30) != 4)
    expected = np.flatnonzero(mask & (numbers <= high) & (codes != 4))
    for most in {0, max(len(expected) - 1, 0), len(expected)}:
        rows = np.full(most + SPARE_ROWS + 64, -7, np.int32)
        count = collect_rows(packed(mask).view(np.int64), checks, rows[:-64])
        assert (rows[-64:] == -7).all()
        assert count == (-1 if most < len(expected) else most)
        assert count < 0 or rows[:count].tolist() == expected.tolist()


@pytest.mark.parametrize(("passing", "is_listed"), [(0, True), (300, True), (50_000, False)])
def test_few_rows_are_listed_even_if_they_all_come_first(passing, is_listed):
    allowed = Allowed.of(packed(np.arange(100_001) < passing), Checks())
    assert (allowed.rows is not None) == is_listed
    assert allowed.as_rows().rows.tolist() == list(range(passing))
