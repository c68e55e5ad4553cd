"""An epoch of RCD: users and items in one random order, each seeing all the moves before it."""

import numpy as np

from penchant.kernels.compiling import kernel
from penchant.kernels.incremental import copy_row, correct_gram
from penchant.kernels.problems import RowProblems
from penchant.kernels.rows import at
from penchant.kernels.steepest import step_row


@kernel
def step_rows(
    order: np.ndarray,
    problems: tuple[RowProblems, RowProblems],
    tables: tuple[np.ndarray, np.ndarray],
    grams: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """`order` numbers the users and then the items. `scratch` has two rows.

    `grams[side]` is the float64 Gram matrix of that side's table, as the other side weighs it.
    """
    downhill, old = scratch[0], scratch[1]
    for number in order:
        side = np.int64(number >= len(tables[0]))
        row, own = number - side * len(tables[0]), problems[side]
        x, first = tables[side][row], own.offsets[row]
        copy_row(x, old)
        step_row(
            x,
            tables[1 - side],
            grams[1 - side],
            own.columns[first : own.offsets[row + 1]],
            own.weights[min(first, len(own.weights) - 1) :],
            own.targets[min(first, len(own.targets) - 1) :],
            at(own.own_missing, row),
            own.other_missing,
            own.penalties[row],
            downhill,
        )
        correct_gram(grams[side], np.float64(at(problems[1 - side].other_missing, row)), x, old)
