"""Simple rivals that a model should beat. Each returns something that `pc.evaluate` accepts."""

from penchant.evaluation.baselines.means import biases
from penchant.evaluation.baselines.neighbours import item_neighbours, user_neighbours
from penchant.evaluation.baselines.pairwise import bpr
from penchant.evaluation.baselines.popularity import buy_again, popular, trending
from penchant.evaluation.baselines.stepping import rcd

__all__ = [
    "biases",
    "bpr",
    "buy_again",
    "item_neighbours",
    "popular",
    "rcd",
    "trending",
    "user_neighbours",
]
