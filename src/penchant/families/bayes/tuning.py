"""What tuning varies in `BayesianMF`: only the settings that every recipe has."""

from penchant.families.bayes.recipe import BayesianMF
from penchant.training.axes import Axis
from penchant.training.training_set import TrainingSet


def tunable(recipe: BayesianMF, data: TrainingSet) -> tuple[BayesianMF, dict[str, Axis]]:
    return recipe, {}
