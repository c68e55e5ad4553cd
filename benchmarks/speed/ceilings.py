"""Each kernel's share of what one core can do, on Gowalla's users.

The arithmetic ceiling is a loop of nothing but multiply-adds. The memory ceiling is a loop that
only fetches the rows that the kernel visits, as often as it visits them. Ranking is held against
the same two for its 8-bit codes.
"""

from functools import partial

import numpy as np

from benchmarks.speed.timing import Plan, in_turns, print_table
from benchmarks.speed.workloads import workload
from penchant.families.least_squares.cpu_backend import solve_rows
from penchant.kernels.arrays import aligned_zeros, width_token
from penchant.kernels.bytewise import IN_A_WORD, add_products
from penchant.kernels.compiling import kernel
from penchant.kernels.coordinate import FEWEST_BY_COLUMNS
from penchant.kernels.dense import gram, rotate
from penchant.kernels.problems import Effort, RowProblems, constant
from penchant.kernels.rows import at
from penchant.kernels.simd import load, multiply_add, prefetch, store, zeros
from penchant.model.ranking import NO_ROWS, PanelRanker, nothing_seen
from penchant.parallel import Workers, single_threaded_blas

_SPINS, _SPUN_FLOATS = 2_000_000, 192  # enough independent sums to fill the pipelines
_USERS = 4000
_QUERIES = 256


@kernel
def _spin(numbers, width):
    pack, factor = load(numbers, 0, width), numbers[0]
    for _ in range(_SPINS):
        pack = multiply_add(factor, pack, pack)
    store(numbers, 0, pack)


@kernel
def _spin_codes(numbers, width):
    pack, word = load(numbers, 0, width), numbers[0]
    for _ in range(_SPINS):
        pack = add_products(word, pack, pack)
    store(numbers, 0, pack)


@kernel
def _fetch(offsets, columns, table, passes, total, width):
    pack = zeros(width)
    for row in range(len(offsets) - 1):
        for visit in range(passes):
            for pair in range(offsets[row], offsets[row + 1]):
                if visit == 0:
                    prefetch(table, at(columns, pair + 32) * table.shape[1], width)
                pack += load(table, columns[pair] * table.shape[1], width)
    store(total, 0, pack)


def run(plan: Plan) -> None:
    with Workers(1) as workers, single_threaded_blas():
        print_table(
            row for factors in plan.factors for row in _shares(factors, plan.rounds, workers)
        )


def _shares(K: int, rounds: int, workers: Workers):
    matrix = workload("gowalla").train[:_USERS]
    (users, items), pairs = matrix.shape, matrix.nnz
    offsets, one = matrix.indptr.astype(np.int64), constant(1)
    problems = RowProblems(
        offsets, matrix.indices, constant(10), one, one, one, one.repeat(users), -1
    )
    # Of equal length, so that the ranking kernel can skip none of them.
    table = aligned_zeros(items, K)
    table[:] = np.random.default_rng(0).choice([-0.01, 0.01], (items, K))
    G, identity = gram(table, one, workers), np.eye(K, dtype=np.float32)
    ranker, queries = PanelRanker(table, K), table[:_QUERIES].copy()

    def solve(solver: str) -> None:
        curvature = np.diag(G) if solver == "cg" else G
        effort = Effort(steps=2, tolerance=0.0, relaxation=1.0)
        solve_rows(problems, aligned_zeros(users, K), table, curvature, solver, effort, workers)

    def top(count: int):
        return partial(ranker.top, queries[:count], 20, nothing_seen(count), NO_ROWS)

    def fetch(passes: int):
        return partial(
            _fetch, offsets, matrix.indices, table, passes, aligned_zeros(K), width_token(K)
        )

    codes = ranker.panels.codes.reshape(-1, K)
    every_row = np.array([0, len(codes)]), np.arange(len(codes), dtype=np.int32)
    scan = partial(_fetch, *every_row, codes, 1, aligned_zeros(K), width_token(K))
    lengths = np.diff(offsets)
    by_columns = lengths[lengths >= FEWEST_BY_COLUMNS].sum()
    # The work, the floating-point operations that its method needs, and its memory ceiling.
    kernels = {
        "Conjugate gradient": (partial(solve, "cg"), 13 * pairs * K, fetch(3)),
        "Element-wise sweep": (
            partial(solve, "coordinate"),
            (11 * by_columns + 40 * (pairs - by_columns) + 2 * users * K) * K,
            fetch(3),
        ),
        "Cholesky": (partial(solve, "exact"), (pairs + users * K / 3) * K * K, None),
        "Gram matrix": (partial(gram, table, one, workers), items * K * K, None),
        "Rotation": (partial(rotate, table, identity, workers), 2 * items * K * K, None),
        "Top-20, 256 users": (top(_QUERIES), 2 * _QUERIES * items * K, None),
        "Top-20, one user": (top(1), 2 * items * K, scan),
    }
    for name, (work, operations, memory) in kernels.items():
        loop, in_a_lane = (_spin_codes, IN_A_WORD) if name.startswith("Top") else (_spin, 1)
        spin = partial(loop, aligned_zeros(_SPUN_FLOATS), width_token(_SPUN_FLOATS))
        contenders = {"work": work, "spin": spin} | ({"memory": memory} if memory else {})
        in_turns(contenders, 1)
        times = {key: each.seconds for key, each in in_turns(contenders, 2 * rounds + 1).items()}
        rate = operations / times["work"]
        peak = 2 * _SPINS * _SPUN_FLOATS * in_a_lane / times["spin"]
        yield {
            "Kernel": name,
            "Factors": K,
            "GFLOP/s": rate / 1e9,
            "Ceiling": peak / 1e9,
            "Of the arithmetic ceiling": f"{rate / peak:.0%}",
            "Of the memory ceiling": f"{times['memory'] / times['work']:.0%}" if memory else "",
        }
