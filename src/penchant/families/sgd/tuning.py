"""What tuning varies in `ExplicitSGD`."""

from penchant.families.sgd.recipe import ExplicitSGD
from penchant.training.axes import Axis
from penchant.training.training_set import TrainingSet


def tunable(recipe: ExplicitSGD, data: TrainingSet) -> tuple[ExplicitSGD, dict[str, Axis]]:
    return recipe, {"learning_rate": Axis(3, 1.5, 1e-6, 1)}
