"""Which scorer belongs to which recipe."""

from penchant.families.least_squares.scorer import LeastSquaresScorer
from penchant.families.sgd.recipe import ExplicitSGD
from penchant.families.sgd.scorer import SgdScorer
from penchant.model.recipe import Recipe
from penchant.model.scorer import Scorer


def scorer_kind(recipe: Recipe) -> type[Scorer]:
    return SgdScorer if isinstance(recipe, ExplicitSGD) else LeastSquaresScorer
