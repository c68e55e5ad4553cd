"""The recipe that is trained by stochastic gradient descent."""

import math
from typing import NamedTuple

from penchant.model.recipe import (
    BIASES,
    EPOCHS,
    REGULARIZATION,
    Recipe,
    Spec,
    recipe_class,
    setting,
)
from penchant.model.traits import Traits

_RATE = Spec(float, "Size of the first epoch's steps; later ones are smaller.", 1e-9, 1000)
_NOT_ON_SPARK = (
    "ExplicitSGD does not run on Spark: each step of gradient descent needs the one before it, so "
    "every few ratings would cost a shuffle. Use ExplicitALS here"
)


@recipe_class
class ExplicitSGD(Recipe):
    """Ratings by stochastic gradient descent, from plain factors to timeSVD++ (Koren 2009).

    The score of user `u` for item `i` at time `t` is

        mu + b_u(t) + b_i(t) + q_i . (p_u(t) + |N(u)|^-0.5 sum of x_j + sum of y_a)

    `history` adds the `x_j` of the items `N(u)` that the user rated or has in a separate log, and
    `attributes` the `y_a` of the user's attribute values. `temporal` lets both biases and `p_u`
    change with time, and `day_factors` adds to `p_u` a vector for each day. Training minimises

        sum over ratings of weight * (rating - score)^2 + penalty * |term|^2 for each of its terms

    on standardised ratings and weights; an `x_j` is penalised once for each user who has it. Each
    term's rate and penalty is a fixed multiple of `learning_rate` and `regularization`, and the
    rates fall in a straight line over the epochs. An unknown user or item is predicted from the
    terms that are known.
    """

    epochs: int = setting(40, EPOCHS)
    regularization: float = setting(0.055, REGULARIZATION)
    learning_rate: float = setting(0.018, _RATE)
    biases: bool = setting(True, BIASES)
    history: bool = setting(False, Spec(bool, "Learn from which items a user rated (SVD++)."))
    attributes: bool = setting(False, Spec(bool, "Learn a vector for each user attribute value."))
    temporal: bool = setting(False, Spec(bool, "Let biases and tastes change over time."))
    day_factors: bool = setting(False, Spec(bool, "Add a vector for each user and day."))

    def _declared_traits(self) -> Traits:
        timed = tuple(name for name in ("temporal", "day_factors") if getattr(self, name))
        return Traits(
            predicts_ratings=True,
            has_biases=self.biases,
            uses_time=bool(timed),
            timed_settings=timed,
            uses_attributes=self.attributes,
            needs_attributes=self.attributes,
            uses_browsing=self.history,
            improves_steadily=False,  # it rests on a plateau before its factors grow
            refusals={"spark": _NOT_ON_SPARK},
        )


class Term(NamedTuple):
    rate: float  # times `learning_rate`
    penalty: float  # times `regularization`


TERMS = {
    "user_factors": Term(1.4, 1),
    "item_factors": Term(1, 1),
    "user_biases": Term(0.5, 0.1),
    "item_biases": Term(1, 0.6),
    "history": Term(0.15, 2),
    "attributes": Term(0.01, 2),
    "bin_biases": Term(0.06, 2),
    "drift_biases": Term(0.0005, 50),
    "drift_factors": Term(0.0005, 50),
    "day_biases": Term(0.15, 2),
    "day_factors": Term(0.1, 10),
}

# Training moves a row with few ratings only a little way from zero. A refresh solves the row
# outright, so it adds these to the row's penalty in order to be as cautious.
FACTOR_CAUTION = 2.0
BIAS_CAUTION = 3.0

_FORGETTING = 4.3


def rate_at(recipe: ExplicitSGD, epoch: int) -> float:
    """Give an epoch's rate: large steps find the factors' shape, and small ones settle them."""
    return recipe.learning_rate * (1 - (epoch - 1) / recipe.epochs)


def shares_kept(recipe: ExplicitSGD, trained: ExplicitSGD) -> tuple[float, float]:
    """How much a warm start keeps of the vectors, and of the biases and time terms.

    Stopping in time is part of what guards against overfitting, so each full run on top of the
    last would predict worse. A warm start first gives up about as much as its epochs will add:
    vectors multiply one another and grow exponentially, while the rest grow in a straight line.
    """
    # A short run may itself have been a warm start, so its model counts as that of a default run.
    whole = max(each.learning_rate * each.epochs for each in (trained, ExplicitSGD()))
    part = recipe.learning_rate * recipe.epochs / whole
    return math.exp(-_FORGETTING * part), max(1 - part, 0)


def penalty_of(recipe: ExplicitSGD, term: str) -> float:
    return recipe.regularization * TERMS[term].penalty


def start_deviation(recipe: ExplicitSGD) -> float:
    return 0.1 / recipe.factors**0.5
