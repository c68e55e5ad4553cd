"""The recipes that are trained by alternating least squares."""

from dataclasses import replace

from penchant.gpu import MAX_FACTORS as MAX_GPU_FACTORS
from penchant.model.recipe import (
    BIASES,
    EPOCHS,
    FACTORS,
    REGULARIZATION,
    Recipe,
    Spec,
    recipe_class,
    setting,
)
from penchant.model.traits import Traits

_EXPONENT = Spec(float, "A row's penalty grows as its number of pairs to this power.", 0, 2)
_SOLVER = Spec(str, "How each row is solved.", choices=("cg", "coordinate", "exact"))
_CONFIDENCE = Spec(str, "How a value becomes a confidence.", choices=("binary", "linear", "log"))
ALPHA = Spec(float, "How fast confidence grows with the value.", 0, 10**6)
_EPSILON = Spec(
    float,
    "The unit of value in log confidence; from the data if unset.",
    1e-12,
    10**12,
    optional=True,
)
_MISSING_WEIGHT = Spec(
    float,
    "Total weight of a user's missing items; from the data if unset.",
    0,
    10**9,
    optional=True,
)
_POPULARITY = Spec(float, "A missing item weighs as its popularity to this power.", 0, 4)


@recipe_class
class LeastSquares(Recipe):
    regularization: float = setting(1.0, REGULARIZATION)
    regularization_exponent: float = setting(0.5, _EXPONENT)
    solver: str = setting("cg", _SOLVER)

    def _declared_traits(self) -> Traits:
        if self.solver != "cg":
            fault = f'has no "{self.solver}" solver. Set solver="cg"'
        elif self.factors > MAX_GPU_FACTORS:
            fault = f"trains up to {MAX_GPU_FACTORS} factors, not {self.factors}. Use fewer"
        else:
            return Traits(backends=("gpu", "spark"))
        return Traits(backends=("spark",), refusals={"gpu": f"The GPU {fault}"})


@recipe_class
class Implicit(LeastSquares):
    epochs: int = setting(10, EPOCHS)
    confidence: str = setting("log", _CONFIDENCE)
    alpha: float = setting(1.0, ALPHA)
    epsilon: float | None = setting(None, _EPSILON)

    def _declared_traits(self) -> Traits:
        confidence = self.confidence, self.alpha, self.epsilon or 1.0
        return replace(super()._declared_traits(), confidence=confidence)


@recipe_class
class ImplicitALS(Implicit):
    """Implicit-feedback ALS (Hu, Koren and Volinsky 2008), for clicks, plays and purchases.

    The score is `p_u . q_i`. Training minimises

        sum over observed pairs of weight * g(r) * (t - score)^2
        + sum over missing pairs of score^2
        + sum over rows of regularization * n^regularization_exponent * |row|^2

    where `r` is the pair's summed value, `t` is 1 (0 for a negative `r`) and `n` is the row's
    number of pairs. The confidence `g(r)` is 1 ("binary"), `1 + alpha * |r|` ("linear") or
    `1 + alpha * log(1 + |r| / epsilon)` ("log"). An unknown user gets the popular items.
    """

    # Without a lighter weight on missing pairs, sparse data needs more factors than in EALS.
    factors: int = setting(128, FACTORS)
    regularization: float = setting(6.0, REGULARIZATION)
    alpha: float = setting(4.0, ALPHA)


@recipe_class
class EALS(Implicit):
    """eALS (He, Zhang, Kan and Chua 2016): skipping a popular item says more than a rare one.

    The loss is that of `ImplicitALS`, but a missing pair of item `i` weighs

        missing_weight * f_i^popularity_exponent / sum over items j of f_j^popularity_exponent

    where `f_i` is the item's number of users, or its exposure if the data carries one. Data from
    `with_missing_weights` gives each missing pair its own weight instead, and
    `popularity_exponent` plays no part. A setting left at None is worked out from the data, and
    `model.recipe` holds the value used. An unknown user gets the popular items.
    """

    regularization: float = setting(0.8, REGULARIZATION)
    alpha: float = setting(0.2, ALPHA)
    missing_weight: float | None = setting(None, _MISSING_WEIGHT)
    popularity_exponent: float = setting(0.1, _POPULARITY)

    def _declared_traits(self) -> Traits:
        return replace(super()._declared_traits(), uses_exposure=True, uses_missing_weights=True)


@recipe_class
class ExplicitALS(LeastSquares):
    """Ratings by alternating least squares (Koren, Bell and Volinsky 2009).

    The score is `mu + b_u + b_i + p_u . q_i`, or `p_u . q_i` without biases. Training minimises

        sum over ratings of weight * (rating - score)^2
        + sum over rows of regularization * n^regularization_exponent * |row|^2

    on standardised ratings and weights, where a row holds its bias and has `n` ratings. An unknown
    user or item is predicted from the mean and the bias that is known.
    """

    epochs: int = setting(8, EPOCHS)
    regularization: float = setting(1.15, REGULARIZATION)
    biases: bool = setting(True, BIASES)

    def _declared_traits(self) -> Traits:
        return replace(super()._declared_traits(), predicts_ratings=True, has_biases=self.biases)
