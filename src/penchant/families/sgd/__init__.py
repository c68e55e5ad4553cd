"""The rating models that are trained by stochastic gradient descent."""

from penchant.families.sgd.recipe import ExplicitSGD
from penchant.model.family import Family

FAMILY = Family(
    presets={
        "sgd": ExplicitSGD(),
        "svdpp": ExplicitSGD(history=True),
        "timesvdpp": ExplicitSGD(history=True, temporal=True),
    },
    summaries={
        "sgd": "Predicts a rating from tastes that it learns one rating at a time.",
        "svdpp": "Predicts a rating from the user's other ratings, and what they chose to rate.",
        "timesvdpp": "Predicts a rating as svdpp does, and follows how ratings drift over time.",
    },
    scorer=f"{__name__}.scorer:SgdScorer",
    trainer=f"{__name__}.trainer:SgdTrainer",
    learner=f"{__name__}.learner:SgdLearner",
    tuning=f"{__name__}.tuning:tunable",
)
