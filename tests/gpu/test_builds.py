"""What the interpreter hides, read from the sm_90 builds and from a run on no device."""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from penchant.families.least_squares.row_layout import RowLayout
from penchant.gpu import MAX_FACTORS

# One count for each width of table. The last gets biases, as 16 does not divide it.
FACTORS = [*range(16, MAX_FACTORS + 1, 16), MAX_FACTORS - 1]


@pytest.fixture(scope="module")
def dry_run():
    """In a process of its own, since Triton either interprets or compiles."""
    output = subprocess.check_output(
        [sys.executable, "-W", "error::UserWarning", "-m", "tests.gpu.dry_run", *map(str, FACTORS)],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "TRITON_INTERPRET": "0"},
    )
    return json.loads(output)


def test_seven_builds_of_each_row_kernel_serve_every_width(dry_run):
    split = ["open_pieces", "begin_rows", "multiply_pieces", "advance_rows", "finish_rows"]
    rows = ["solve_whole", *split]
    counts = Counter(build["kernel"] for build in dry_run["builds"])
    assert counts == {**dict.fromkeys(rows, 7), "gram_tiles": 1, "multiply_tiles": 1}
    assert all(build["target"].startswith("sm_90") for build in dry_run["builds"])


@pytest.mark.parametrize("fault", ["spilled", "atomics", "tensor_core_products", "narrow_products"])
def test_no_build_has(dry_run, fault):
    """Tensor cores would mean TF32, and a 32-bit product could overflow an offset."""
    assert [build for build in dry_run["builds"] if build[fault]] == []


def test_threads_that_share_a_sum_get_the_same_bits(dry_run):
    assert [build for build in dry_run["builds"] if build["uneven_sums"]] == []


def test_no_warp_overwrites_what_another_has_yet_to_read(dry_run):
    in_place = {"solve_whole", "advance_rows", "finish_rows"}
    for build in dry_run["builds"]:
        before, _, after = build["accesses"].partition("store")
        assert "load" in before, build
        assert "load" not in after, build
        assert before.endswith("barrier ") or build["kernel"] not in in_place, build


def test_builds_load_16_bytes_at_once_and_leave_room_for_each_other(dry_run):
    for build in dry_run["builds"]:
        assert build["wide_loads"], build
        assert build["shared"] <= 16 * 1024, build
        assert build["registers"] <= 168, build  # twelve warps to a multiprocessor


def test_only_the_gram_matrix_its_eigenvectors_and_the_loss_cross_in_an_epoch(dry_run):
    for factors in FACTORS:
        width = RowLayout(factors, factors % 16 != 0).width
        half = [["down", width**2], ["up", width], ["up", width**2], ["down", 2]]
        assert dry_run["copies"][str(factors)] == 2 * half
