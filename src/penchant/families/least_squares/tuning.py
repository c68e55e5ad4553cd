"""What tuning varies in a least-squares recipe."""

import numpy as np

from penchant.families.least_squares.recipes import EALS, Implicit, LeastSquares
from penchant.families.least_squares.weights import resolved_for
from penchant.training.axes import Axis
from penchant.training.training_set import TrainingSet


def tunable(recipe: LeastSquares, data: TrainingSet) -> tuple[LeastSquares, dict[str, Axis]]:
    axes, values_vary = {}, bool(np.ptp(data.history.pairs.values))
    if isinstance(recipe, EALS):
        axes["missing_weight"] = Axis(4, 1.6, 1e-3, 1e9)
        if data.missing_weights is None:
            axes["popularity_exponent"] = Axis(0.4, 0.15, 0, 1, logarithmic=False)
    # Where all values are equal, EALS's alpha would only repeat what missing_weight does.
    if isinstance(recipe, Implicit) and recipe.confidence != "binary":
        if values_vary or not isinstance(recipe, EALS):
            axes["alpha"] = Axis(8, 2, 1e-9, 1e6)
        if values_vary and recipe.confidence == "log":
            axes["epsilon"] = Axis(30, 4, 1e-12, 1e12)
    axes["regularization_exponent"] = Axis(0.4, 0.15, 0, 1, logarithmic=False)
    return resolved_for(recipe, data.history.pairs, len(data.items)), axes
