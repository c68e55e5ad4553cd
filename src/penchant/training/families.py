"""Which trainer belongs to which recipe."""

from typing import Protocol

from penchant.families.least_squares.backends import BackendMaker
from penchant.families.least_squares.recipes import LeastSquares
from penchant.families.least_squares.trainer import LeastSquaresTrainer
from penchant.families.sgd.recipe import ExplicitSGD
from penchant.families.sgd.trainer import SgdTrainer
from penchant.model.recipe import Recipe
from penchant.model.scorer import Scorer
from penchant.model.state import ModelState
from penchant.parallel import Workers
from penchant.training.epochs import Trainer
from penchant.training.training_set import TrainingSet


class LocalTrainer(Trainer, Protocol):
    def scorer(self, *, copy: bool) -> Scorer:
        """The parameters after a final epoch. With `copy`, further epochs leave them alone."""


def make_trainer(
    data: TrainingSet,
    recipe: Recipe,
    start: ModelState | None,
    workers: Workers,
    make_backend: BackendMaker,
) -> LocalTrainer:
    if isinstance(recipe, ExplicitSGD):
        return SgdTrainer(data, recipe, start, workers)
    assert isinstance(recipe, LeastSquares)
    return LeastSquaresTrainer(data, recipe, start, workers, make_backend)
