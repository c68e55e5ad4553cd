"""Random row problems, and their dense float64 form."""

import numpy as np

from penchant.families.least_squares.row_layout import RowLayout
from penchant.kernels.problems import RowProblems, constant


def random_problems(factors, *, users=21, items=13, biases=False, plain=False, seed=0):
    """Both sides' problems and tables. Item 0 is popular; the last user and item have no pairs.

    With `plain`, weights, targets and missing weights are constants.
    """
    rng, layout = np.random.default_rng(seed), RowLayout(factors, biases)
    observed = rng.random((users, items)) < np.linspace(0.99, 0.05, items) ** 2
    observed[-1] = observed[:, -1] = False
    weights, targets = rng.uniform(0.1, 3, (2, users, items)).astype(np.float32)
    missing = rng.uniform(0.05, 0.6, items).astype(np.float32)
    missing = constant(0) if biases else constant(0.3) if plain else missing
    problems, tables = [], []
    for side, turn in enumerate([np.asarray, np.transpose]):
        cells = turn(observed)
        scales = (
            (constant(1), missing) if side == 0 and len(missing) > 1 else (missing, constant(1))
        )
        problems.append(
            RowProblems(
                np.concatenate([[0], np.cumsum(cells.sum(1))]),
                np.nonzero(cells)[1].astype(np.int32),
                constant(2) if plain else turn(weights)[cells],
                constant(1) if plain else turn(targets)[cells],
                *scales,
                rng.uniform(0.5, 1.5, len(cells)).astype(np.float32),
                layout.fixed(side),
            )
        )
        table = layout.blank_rows(side, len(cells))
        table[:, :factors] = rng.normal(0, factors**-0.5, (len(cells), factors))
        tables.append(table)
    return tuple(problems), tuple(tables)


def dense_cells(problems, others):
    """The weight and the target of every cell."""
    rows = len(problems.penalties)
    weights = np.ones((rows, others)) * problems.own_missing[:, None] * problems.other_missing
    targets = np.zeros((rows, others))
    cells = np.repeat(np.arange(rows), np.diff(problems.offsets)), problems.columns
    weights[cells], targets[cells] = problems.weights, problems.targets
    return weights, targets


def dense_objective(problems, own, other):
    """The rows' summed objective, and the penalty within it."""
    own, other = own.astype(float), other.astype(float)
    weights, targets = dense_cells(problems, len(other))
    free = np.arange(own.shape[1]) != problems.fixed
    penalty = problems.penalties @ (own[:, free] ** 2).sum(1)
    return (weights * (targets - own @ other.T) ** 2).sum() + penalty, penalty


def dense_solution(problems, other):
    """Every row's exact minimum; a row with no pairs is cold."""
    other = other.astype(float)
    weights, targets = dense_cells(problems, len(other))
    free = np.arange(other.shape[1]) != problems.fixed
    inputs, targets = other[:, free], targets - other[:, ~free].sum(1)
    solved = np.tile(1.0 - free, (len(weights), 1))
    for row in np.flatnonzero(np.diff(problems.offsets)):
        weighted = inputs.T * weights[row]
        matrix = weighted @ inputs + problems.penalties[row] * np.eye(free.sum())
        solved[row, free] = np.linalg.solve(matrix, weighted @ targets[row])
    return solved
