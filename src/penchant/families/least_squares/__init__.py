"""The models that are trained by alternating least squares."""

from penchant.families.least_squares.recipes import EALS, ExplicitALS, ImplicitALS
from penchant.model.family import Family

FAMILY = Family(
    presets={"eals": EALS(), "ials": ImplicitALS(), "als": ExplicitALS()},
    summaries={
        "eals": "Learns tastes from who has what. Passing over a popular item counts against it.",
        "ials": "Learns tastes from who has what. Every item that is passed over counts alike.",
        "als": "Predicts a rating from the tastes that the user's other ratings show.",
    },
    scorer=f"{__name__}.scorer:LeastSquaresScorer",
    trainer=f"{__name__}.trainer:LeastSquaresTrainer",
    learner=f"{__name__}.learner:LeastSquaresLearner",
    tuning=f"{__name__}.tuning:tunable",
)
