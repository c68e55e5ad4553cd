"""What all recipes share: each setting is declared once, with its range and its help text."""

import math
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np

from penchant.errors import SettingsError

MAX_FACTORS = 2048


@dataclass(frozen=True)
class Spec:
    """The values that a setting takes. Bounds are inclusive."""

    kind: type
    help: str
    low: float = -math.inf
    high: float = math.inf
    choices: tuple[str, ...] = ()
    optional: bool = False

    def checked(self, name: str, value: object) -> object:
        """`value` as a plain Python object of this setting's kind."""
        if value is None and self.optional:
            return None
        if self.kind is str:
            valid = isinstance(value, str) and value in self.choices
            wanted = "one of " + ", ".join(map(repr, self.choices))
        elif self.kind is bool:
            valid, wanted = isinstance(value, bool | np.bool_), "True or False"
        else:
            valid = (
                isinstance(value, Integral if self.kind is int else Real)
                and not isinstance(value, bool)
                and self.low <= value <= self.high  # type: ignore[operator]
            )
            noun = "a whole number" if self.kind is int else "a number"
            wanted = f"{noun} from {self.low:,} to {self.high:,}"
        if not valid:
            raise SettingsError(f"{name} must be {wanted}; got {value!r:.80}.")
        return self.kind(value)


def setting(default: Any, spec: Spec) -> Any:
    return field(default=default, metadata={"spec": spec})


FACTORS = Spec(int, "Length of each user's and item's vector.", 1, MAX_FACTORS)
EPOCHS = Spec(int, "Passes over the data.", 1, 100_000)
REGULARIZATION = Spec(float, "Strength of the penalty on the factors.", 1e-12, 10**12)
HALF_LIFE = Spec(float, "Days in which an event loses half its weight.", 1e-6, 10**9, optional=True)
SEED = Spec(int, "Seed of the random start.", 0, 2**63 - 1)
BIASES = Spec(bool, "Add the mean rating, and a bias for each user and item.")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The settings of a model, checked when they are made."""

    _predicts_ratings: ClassVar[bool]

    factors: int = setting(64, FACTORS)
    epochs: int = setting(15, EPOCHS)
    regularization: float | None = setting(1.0, REGULARIZATION)
    half_life_days: float | None = setting(None, HALF_LIFE)
    seed: int = setting(0, SEED)

    def __post_init__(self) -> None:
        for name, spec in specs_of(type(self)).items():
            object.__setattr__(self, name, spec.checked(name, getattr(self, name)))


def specs_of(kind: type[Recipe]) -> dict[str, Spec]:
    return {each.name: each.metadata["spec"] for each in fields(kind)}


def predicts_ratings(recipe: Recipe) -> bool:
    return recipe._predicts_ratings
