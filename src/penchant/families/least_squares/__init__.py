"""The models that are trained by alternating least squares."""

from penchant.families.least_squares.recipes import EALS, ExplicitALS, ImplicitALS
from penchant.model.family import Family

FAMILY = Family(
    presets={"eals": EALS(), "ials": ImplicitALS(), "als": ExplicitALS()},
    scorer=f"{__name__}.scorer:LeastSquaresScorer",
    trainer=f"{__name__}.trainer:LeastSquaresTrainer",
    learner=f"{__name__}.learner:LeastSquaresLearner",
    tuning=f"{__name__}.tuning:tunable",
)
