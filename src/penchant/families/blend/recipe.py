"""The settings of a blend."""

from dataclasses import replace

from penchant.families.least_squares.recipes import ALPHA, Implicit, ImplicitALS
from penchant.model.recipe import FACTORS, REGULARIZATION, Spec, recipe_class, setting
from penchant.model.traits import Traits

_ORDERED = Spec(bool, "With no times, take each user's rows as being in order.")
_VISIT = Spec(float, "Minutes without an event after which a visit is over.", 0, 10**6)


@recipe_class
class Blend(Implicit):
    """What each user will want next, from clicks, plays or purchases. It needs no tuning.

    The score is a weighted sum of signals in six groups: what is `popular` and `trending`; the
    user's long-run `taste`, from the factors of `ImplicitALS`; what is like their `recent` items;
    what comes `together` with those; and what they `repeat`. A catalogue adds a seventh, `content`,
    which also ranks new items. The weights are learned from the last tenth of the events, once for
    the next visit and once for within a visit. The other settings are those of the factors. An
    unknown user gets the trending items, or with no times the popular.
    """

    factors: int = setting(ImplicitALS.factors, FACTORS)
    regularization: float = setting(ImplicitALS.regularization, REGULARIZATION)
    alpha: float = setting(ImplicitALS.alpha, ALPHA)
    ordered: bool = setting(False, _ORDERED)
    visit_minutes: float = setting(30.0, _VISIT)

    def _declared_traits(self) -> Traits:
        factors = super()._declared_traits()
        return replace(
            factors,
            uses_time=True,
            follows_visits=True,
            rests_on_factors=False,
            backends=tuple(each for each in factors.backends if each == "gpu"),
        )
