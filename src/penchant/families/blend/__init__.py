"""The blend: factors, trend, recency, neighbours and repeats, in a mix learned from the data."""

from penchant.families.blend.recipe import Blend
from penchant.model.family import Family

FAMILY = Family(
    presets={"blend": Blend()},
    summaries={
        "blend": "Mixes each user's taste with their latest items, what is trending and repeats."
    },
    scorer=f"{__name__}.scorer:BlendScorer",
    trainer=f"{__name__}.trainer:BlendTrainer",
    learner=f"{__name__}.learner:BlendLearner",
    tuning="penchant.families.least_squares.tuning:tunable",  # only its factors have settings
)
