"""What all recipes share: each setting is declared once, with its range and its help text."""

import math
import textwrap
from dataclasses import asdict, dataclass, field, fields
from functools import lru_cache
from inspect import cleandoc
from numbers import Integral, Real
from typing import Any, TypeVar, dataclass_transform

import numpy as np

from penchant.errors import SettingsError
from penchant.model.traits import Traits
from penchant.pickling import recipe_from_pickle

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

    @property
    def allowed(self) -> str:
        if self.kind is str:
            return "one of " + ", ".join(map(repr, self.choices))
        if self.kind is bool:
            return "True or False"
        noun = "a whole number" if self.kind is int else "a number"
        return f"{noun} from {self.low:,} to {self.high:,}"

    def checked(self, name: str, value: object) -> object:
        """`value` as a plain Python object of this setting's kind."""
        if value is None and self.optional:
            return None
        if self.kind is str:
            valid = isinstance(value, str) and value in self.choices
        elif self.kind is bool:
            valid = isinstance(value, bool | np.bool_)
        else:
            valid = (
                isinstance(value, Integral if self.kind is int else Real)
                and not isinstance(value, bool)
                and self.low <= value <= self.high  # type: ignore[operator]
            )
        if not valid:
            raise SettingsError(f"{name} must be {self.allowed}; got {value!r:.80}.")
        return self.kind(value)


def setting(default: Any, spec: Spec) -> Any:
    return field(default=default, metadata={"spec": spec})


FACTORS = Spec(int, "Length of each user's and item's vector.", 1, MAX_FACTORS)
EPOCHS = Spec(int, "Passes over the data.", 1, 100_000)
REGULARIZATION = Spec(float, "Strength of the penalty on the factors.", 1e-12, 10**12)
HALF_LIFE = Spec(float, "Days in which an event loses half its weight.", 1e-6, 10**9, optional=True)
SEED = Spec(int, "Seed of the random start.", 0, 2**63 - 1)
BIASES = Spec(bool, "Add the mean rating, and a bias for each user and item.")


Kind = TypeVar("Kind", bound=type)


@dataclass_transform(frozen_default=True, kw_only_default=True)
def recipe_class(kind: Kind) -> Kind:
    """Make a frozen dataclass whose docstring goes on to describe each setting."""
    dataclass(frozen=True, kw_only=True)(kind)
    lines = [cleandoc(kind.__doc__ or ""), "", "Settings:"]
    for name, spec in specs_of(kind).items():
        text = f"{name}={getattr(kind, name)!r}: {spec.help} Takes {spec.allowed}."
        lines += textwrap.wrap(text, 92, initial_indent=" " * 4, subsequent_indent=" " * 8)
    kind.__doc__ = "\n".join(lines)
    return kind


def specs_of(kind: type) -> dict[str, Spec]:
    return {each.name: each.metadata["spec"] for each in fields(kind)}


@recipe_class
class Recipe:
    """The settings of a model, checked when they are made.

    This is the base of `EALS` and the other recipes, for type hints. Make one of those.
    """

    factors: int = setting(64, FACTORS)
    epochs: int = setting(15, EPOCHS)
    regularization: float | None = setting(1.0, REGULARIZATION)
    half_life_days: float | None = setting(None, HALF_LIFE)
    seed: int = setting(0, SEED)

    def __post_init__(self) -> None:
        for name, spec in specs_of(type(self)).items():
            object.__setattr__(self, name, spec.checked(name, getattr(self, name)))

    def __reduce__(self) -> tuple[Any, ...]:
        return recipe_from_pickle, ({"kind": type(self).__name__, **asdict(self)},)

    def _declared_traits(self) -> Traits:
        return Traits()


@lru_cache(maxsize=256)
def traits_of(recipe: Recipe) -> Traits:
    return recipe._declared_traits()


def predicts_ratings(recipe: Recipe) -> bool:
    return traits_of(recipe).predicts_ratings
