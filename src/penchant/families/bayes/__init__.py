"""The rating model that is trained by Gibbs sampling."""

from penchant.families.bayes.recipe import BayesianMF
from penchant.model.family import Family

FAMILY = Family(
    presets={"bayes": BayesianMF()},
    summaries={
        "bayes": "Predicts ratings from tastes, and stays cautious where there are few to go by."
    },
    scorer=f"{__name__}.scorer:BayesScorer",
    trainer=f"{__name__}.trainer:BayesTrainer",
    learner=f"{__name__}.learner:BayesLearner",
    tuning=f"{__name__}.tuning:tunable",
)
