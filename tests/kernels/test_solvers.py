"""Each kernel against the textbook step, on one half-epoch of dense float64 arithmetic."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from penchant.families.least_squares.cpu_backend import CpuBackend
from penchant.kernels.arrays import aligned_zeros, padded
from penchant.kernels.problems import TIGHT, Effort, RowProblems, constant
from penchant.parallel import Workers

cases = given(seed=st.integers(0, 10_000), factors=st.sampled_from([1, 7, 16, 23]))


class Users:
    """The users' half of an eALS problem, in which some observed weights are below the missing."""

    def __init__(self, seed, factors, users=6, items=90):
        rng = np.random.default_rng(seed)
        self.observed = rng.random((users, items)) < rng.uniform(0.05, 0.95, (users, 1))
        self.observed[:, 0] = True
        self.missing = rng.uniform(0.05, 1, items).astype(np.float32)
        self.w = rng.uniform(0.2, 6, (users, items)).astype(np.float32)
        self.r = (rng.random((users, items)) < 0.9).astype(np.float32)
        self.penalty = rng.uniform(0.1, 1, users).astype(np.float32)
        self.P, self.Q = (
            rng.normal(0, 0.3, (n, factors)).astype(np.float32).astype(float)
            for n in (users, items)
        )
        self.weights = np.where(self.observed, self.w, self.missing).astype(float)
        self.targets = self.r * self.observed

    def objective(self, P):
        return (self.weights * (self.targets - P @ self.Q.T) ** 2).sum() + self.penalty @ (
            P * P
        ).sum(1)

    def solved(self):
        return np.array(
            [
                np.linalg.solve(
                    (self.Q.T * w) @ self.Q + lam * np.eye(self.Q.shape[1]), self.Q.T @ (w * t)
                )
                for w, t, lam in zip(self.weights, self.targets, self.penalty, strict=True)
            ]
        )

    def run(self, solver, effort=TIGHT, growth=1.0, width=None):
        """The users' factors afterwards, rotated back, and the objective reported."""
        factors = self.P.shape[1]
        tables = [aligned_zeros(len(side), width or padded(factors)) for side in (self.P, self.Q)]
        tables[0][:, :factors], tables[1][:, :factors] = self.P, self.Q
        problems = RowProblems(
            np.append(0, np.cumsum(self.observed.sum(1))),
            np.nonzero(self.observed)[1].astype(np.int32),
            self.w[self.observed],
            self.r[self.observed],
            constant(1),
            self.missing,
            self.penalty,
            -1,
        )
        with Workers(1) as workers:
            backend = CpuBackend((problems, None), tables, factors, workers)
            objective, _ = backend.half_epoch(0, solver, effort, growth)
        P, Q = (table[:, :factors] for table in backend.tables())
        return P @ np.linalg.lstsq(Q, growth * self.Q, rcond=None)[0], objective


@cases
def test_one_sweep_is_the_papers_update(seed, factors):
    """Equation 12 of He et al. (2016), one factor after another."""
    case = Users(seed, factors, users=12, items=130)  # rows on both sides of the kernel's switch
    P, Q, c = case.P.copy(), case.Q, case.missing.astype(float)
    S = (Q.T * c) @ Q
    for u, rated in enumerate(case.observed):
        w, r, q = case.w[u, rated].astype(float), case.r[u, rated], Q[rated]
        for f in range(factors):
            without_f = q @ P[u] - q[:, f] * P[u, f]
            others = P[u] @ S[f] - P[u, f] * S[f, f]
            numerator = (w * r - (w - c[rated]) * without_f) @ q[:, f] - others
            P[u, f] = numerator / ((w - c[rated]) @ q[:, f] ** 2 + S[f, f] + case.penalty[u])
    swept, objective = case.run("coordinate")
    np.testing.assert_allclose(swept, P, atol=1e-5)
    assert objective == pytest.approx(case.objective(P), rel=1e-5)


@pytest.mark.parametrize(("solver", "error"), [("exact", 1e-4), ("cg", 2e-3)])
@cases
def test_a_solve_is_the_dense_solve(solver, error, seed, factors):
    case = Users(seed, factors)
    P, objective = case.run(solver)
    np.testing.assert_allclose(P, case.solved(), atol=error)
    assert objective == pytest.approx(case.objective(P), rel=1e-5)


@pytest.mark.parametrize("effort", [Effort(1, 0.0, 1.0), Effort(2, 0.0, 1.5), Effort(3, 0.0, 1.9)])
@cases
def test_a_few_steps_report_the_objective_that_they_reach(effort, seed, factors):
    case = Users(seed, factors)
    P, objective = case.run("cg", effort)
    assert objective == pytest.approx(case.objective(P), rel=1e-5)
    assert objective <= case.objective(case.P) * (1 + 1e-6)


@cases
def test_rows_too_wide_for_the_registers_take_the_same_steps(seed, factors):
    case, effort = Users(seed, factors), Effort(2, 0.0, 1.5)
    (narrow, objective), (wide, again) = (case.run("cg", effort, width=w) for w in (None, 256))
    np.testing.assert_allclose(wide, narrow, atol=1e-4)
    assert again == pytest.approx(objective, rel=1e-5)


@pytest.mark.parametrize("growth", [0.3, 2.0])
@cases
def test_growth_moves_length_between_the_sides_and_keeps_the_scores(growth, seed, factors):
    case = Users(seed, factors)
    P, objective = case.run("cg", Effort(0, 0.0, 1.0), growth)
    np.testing.assert_allclose(P, case.P / growth, atol=1e-5)
    case.Q *= growth
    assert objective == pytest.approx(case.objective(P), rel=1e-5)


def test_wide_rows_are_solved_as_the_dense_solve():
    case = Users(0, 140, users=4, items=2600)  # short and long rows are fetched differently
    P, objective = case.run("cg")
    np.testing.assert_allclose(P, case.solved(), atol=2e-3)
    assert objective == pytest.approx(case.objective(P), rel=1e-5)
