"""The recipe that is trained by Gibbs sampling."""

from dataclasses import replace
from typing import ClassVar

from penchant.model.recipe import EPOCHS, FACTORS, Recipe, Spec, recipe_class, setting
from penchant.model.traits import Traits

# A row's draw costs the cube of this.
_FACTORS = replace(FACTORS, high=256)
_HISTORY = Spec(bool, "Learn from which items a user rated, as SVD++ does.")
_ATTRIBUTES = Spec(bool, "Learn from user attributes; on if the data has them.", optional=True)
_TEMPORAL = Spec(
    bool, "Let ratings drift over time; in bayes, on if there are times.", optional=True
)


@recipe_class
class BayesianMF(Recipe):
    """Ratings by Gibbs sampling (Salakhutdinov and Mnih 2008). It needs no tuning.

    The score of user `u` for item `i` at time `t` is `mu + b_u(t) + b_i(t) + p_u . q_i`. Each row
    of factors and bias has a Gaussian prior whose mean depends on what else is known of it: with
    `history` its number of ratings and who rated what, a user's `attributes`, and an item's entry
    in the catalogue. `temporal` adds offsets for a user's day, a user's ten minutes and an item's
    period. The priors and the noise are learned too, so there is no penalty to set.

    `epochs` counts sweeps, and the model is their average. `predict_interval` says how sure a
    prediction is. A setting left at None follows the data, and `model.recipe` holds the value used.
    """

    factors: int = setting(32, _FACTORS)
    epochs: int = setting(200, EPOCHS)
    regularization: ClassVar[None] = None  # type: ignore[misc]
    history: bool = setting(True, _HISTORY)
    attributes: bool | None = setting(None, _ATTRIBUTES)
    temporal: bool | None = setting(None, _TEMPORAL)

    def _declared_traits(self) -> Traits:
        return Traits(
            predicts_ratings=True,
            has_biases=True,
            gives_intervals=True,
            uses_time=self.temporal is not False,
            timed_settings=("temporal",) if self.temporal else (),
            uses_attributes=self.attributes is not False,
            needs_attributes=self.attributes is True,
            uses_browsing=self.history,
            doubts_thin_items=True,
            improves_steadily=False,  # a sweep's gain is soon smaller than its noise
        )
