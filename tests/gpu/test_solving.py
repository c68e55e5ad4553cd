import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from penchant.families.least_squares.cpu_backend import solve_rows
from penchant.gpu import dense, schedule, solving
from penchant.gpu.solving import GpuBackend, SideSolver
from penchant.kernels.problems import TIGHT, Effort
from penchant.parallel import Workers
from tests.gpu.problems import dense_objective, dense_solution, random_problems

pytestmark = pytest.mark.usefixtures("split_rows")
KINDS = {"weighted": {}, "plain": {"plain": True}, "biases": {"biases": True}}
every_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)


def assert_solves_as_the_cpu(card, problems, own, other, effort):
    """Any diagonal will do for the comparison, so the tables are not rotated."""
    width = own.shape[1]
    diagonal = np.linspace(60, 30, width, dtype=np.float32) * (np.arange(width) != problems.fixed)
    rows = SideSolver(card, problems, schedule.schedule(problems.offsets), width)
    solved, expected = card.upload(own), own.copy()
    totals = rows.solve(solved, card.upload(other), card.upload(diagonal), effort)
    wanted = solve_rows(problems, expected, other, diagonal, "cg", effort, Workers(1))
    np.testing.assert_allclose(card.download(solved), expected, atol=1e-4)
    assert totals == pytest.approx(wanted, rel=1e-4)


@every_kind
@pytest.mark.parametrize(
    "effort",
    [Effort(0, 0, 1), Effort(1, 0, 1.0), Effort(3, 1e-4, 1.4), Effort(20, 0.2, 0.7)],
    ids=["no-steps", "one-step", "relaxed", "loose"],
)
def test_rows_move_as_on_the_cpu(card, kind, effort):
    problems, tables = random_problems(9, **kind)
    for side in (0, 1):
        assert_solves_as_the_cpu(card, problems[side], tables[side], tables[1 - side], effort)


@pytest.mark.parametrize("factors", [1, 30, 62, 78, 254, 300, 512])
def test_every_tile_that_a_card_uses_agrees_with_the_cpu_and_the_oracle(card, monkeypatch, factors):
    monkeypatch.setattr(
        solving, "tile_for", lambda width, **_: schedule.tile_for(width, interpreted=False)
    )
    problems, tables = random_problems(factors, users=12, items=4, biases=factors != 300)
    assert_solves_as_the_cpu(card, problems[1], tables[1], tables[0], Effort(1, 1e-4, 1.2))
    before, _ = dense_objective(problems[1], tables[1], tables[0])
    backend = GpuBackend(card, problems, tables, factors)
    totals = backend.half_epoch(1, "cg", Effort(2, 1e-4, 1.2))
    users, items = backend.tables()
    assert totals == pytest.approx(dense_objective(problems[1], items, users), rel=1e-4)
    assert totals[0] < 0.8 * before


@every_kind
@pytest.mark.parametrize("side", [0, 1])
def test_a_tight_half_epoch_reaches_the_dense_solution(card, kind, side):
    problems, tables = random_problems(20, **kind)
    backend = GpuBackend(card, problems, tables, 20)
    totals = backend.half_epoch(side, "cg", TIGHT)
    own, other = backend.tables()[side], backend.tables()[1 - side]
    np.testing.assert_allclose(own, dense_solution(problems[side], other), atol=3e-3)
    assert totals == pytest.approx(dense_objective(problems[side], own, other), rel=1e-4)


def test_a_row_of_many_pieces_is_solved_as_on_the_cpu(card):
    problems, (users, items) = random_problems(9, users=1500, items=3, plain=True)
    assert_solves_as_the_cpu(card, problems[1], items, users, Effort(2, 0, 1))


def test_split_rows_stop_launching_once_solved(card, monkeypatch):
    launches, launch = [], SideSolver._launch
    monkeypatch.setattr(SideSolver, "_launch", lambda *given: launches.append(launch(*given)))
    GpuBackend(card, *random_problems(4), 4).half_epoch(1, "cg", Effort(100, 1e-3, 1))
    assert len(launches) < 25


def test_the_order_of_programs_changes_no_bit(card, monkeypatch):
    """A program that read what another writes would see something else in reverse order."""

    def trained():
        backend = GpuBackend(card, *random_problems(70, users=40, items=20), 70)
        return [
            backend.half_epoch(side, "cg", Effort(2, 0, 1)) for side in (1, 0)
        ], backend.tables()

    losses, tables = trained()
    if card.interpreted:  # a card picks its own order
        from triton.runtime.interpreter import interpreter_builder as builder

        place = builder.set_grid_idx
        monkeypatch.setattr(
            builder, "set_grid_idx", lambda *at: place(*(np.array(builder.grid_dim) - 1 - at))
        )
    again, tables_again = trained()
    assert again == losses
    assert all(map(np.array_equal, tables, tables_again))


@settings(max_examples=40)
@given(st.lists(st.integers(0, 30) | st.integers(0, 10**6), min_size=1, max_size=12))
def test_a_schedule_covers_each_pair_once(sizes):
    offsets = 2**33 + np.cumsum([0, *sizes])
    plan = schedule.schedule(offsets)
    assert sorted([*plan.short_rows, *plan.rows]) == list(range(len(sizes)))
    for slot, row in enumerate(plan.rows):
        pieces = slice(*plan.bounds[slot : slot + 2])
        assert (plan.owners[pieces] == slot).all()
        ends = plan.firsts[pieces] + plan.lengths[pieces]
        assert [*plan.firsts[pieces], offsets[row + 1]] == [offsets[row], *ends]
        assert plan.lengths[pieces].max() <= max(6, np.ceil(sizes[row] ** 0.5))


def test_rows_past_two_billion_floats_are_addressed(card):
    problems, (users, items) = random_problems(9)
    skipped = 2**31 // items.shape[1] + 5
    try:  # only the last rows are touched, so on the host the rest takes no memory
        far = torch.empty(skipped + len(items), items.shape[1], device=card.device)
    except RuntimeError:
        pytest.skip("8 GiB of addresses are not to be had")
    far[skipped:] = card.upload(items)
    moved = problems[0]._replace(other_missing=np.float32([0.1]))
    solved = []
    for shift, other in [(0, card.upload(items)), (skipped, far)]:
        side = moved._replace(columns=moved.columns + shift)
        own, diagonal = card.upload(users), card.upload(np.full(16, 5, np.float32))
        rows = SideSolver(card, side, schedule.schedule(side.offsets), 16)
        rows.solve(own, other, diagonal, Effort(2, 0, 1))
        solved.append(card.download(own))
    assert np.array_equal(*solved)
    assert not np.allclose(solved[0], users)


@pytest.mark.parametrize("weighted", [False, True])
def test_dense_products_keep_float32_precision_over_many_blocks(card, monkeypatch, weighted):
    monkeypatch.setattr(dense, "_SCRATCH_FLOATS", 2 * 80 * 80)
    monkeypatch.setattr(dense, "_GRAM_ROWS", 32)
    rng = np.random.default_rng(0)
    table, turn = (rng.normal(size=(rows, 80)).astype(np.float32) for rows in (171, 80))
    weights = rng.random(len(table) if weighted else 1, np.float32)
    exact, there = table.astype(float), card.upload(table)
    with torch.autocast(card.device.type):
        gram = card.download(dense.gram(there, card.upload(weights)))
        dense.rotate(there, card.upload(turn))
    np.testing.assert_allclose(gram, exact.T * weights @ exact, atol=1e-4)
    np.testing.assert_allclose(card.download(there), exact @ turn, atol=5e-5)


def test_the_memory_estimate_covers_what_is_held(card):
    (problems, _), _ = random_problems(40, users=300)
    plan = schedule.schedule(problems.offsets)
    rows = SideSolver(card, problems, plan, 48)
    held = [*rows.side, *rows.pieces, *rows.search, *rows.losses, *rows.penalties, rows.short_rows]
    ratio = SideSolver.bytes_needed(problems, plan, 48) / sum(tensor.nbytes for tensor in held)
    assert 1 <= ratio < 1.2
