"""Drawing a Gibbs sweep's scalar offsets, such as that of each day on which a user rated."""

from typing import NamedTuple

import numpy as np

from penchant.kernels.compiling import kernel

# Each draw lands on the far side of its mean from the last (Adler 1981). The posterior stays the
# same, and the chain crosses it in fewer sweeps.
OVERSHOOT = 0.5
NOISE_SHARE = (1 - OVERSHOOT**2) ** 0.5


class Offsets(NamedTuple):
    """One kind of offset. Each covers some neighbouring cells of one row."""

    of_cells: np.ndarray  # each cell's offset, rising
    cell_weights: np.ndarray
    weights: np.ndarray  # for each offset, as are the rest
    values: np.ndarray
    means: np.ndarray  # what each was last drawn around


@kernel
def draw_offsets(
    first: int,
    last: int,
    offsets: Offsets,
    spread: float,
    tau: float,
    noises: np.ndarray,
    errors: np.ndarray,
    totals: np.ndarray,
) -> tuple[float, float]:
    """Draw the offsets of the cells from `first` to `last`, and add them to the cells' `totals`.

    `noises` holds a standard normal number for each offset. The cells' summed `errors` are kept
    true. Returns the change in the squared errors, and the sum of the squared offsets.
    """
    of_cells, cell_weights, weights, values, means = offsets
    lowest = of_cells[first]
    gained = squares = 0.0
    while first < last:
        k, stop, error = of_cells[first], first, 0.0
        while stop < last and of_cells[stop] == k:
            error += errors[stop]
            stop += 1
        old, variance = values[k], 1 / (1 / spread + tau * weights[k])
        means[k] = mean = tau * variance * (error + weights[k] * old)
        noise = np.sqrt(variance) * noises[k - lowest]
        values[k] = new = mean + OVERSHOOT * (mean - old) + NOISE_SHARE * noise
        for cell in range(first, stop):
            errors[cell] -= cell_weights[cell] * (new - old)
            totals[cell] += new
        gained += (new - old) * (weights[k] * (new - old) - 2 * error)
        squares += new * new
        first = stop
    return gained, squares
