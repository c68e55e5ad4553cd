"""The record through which a family of models joins the library."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any, Literal

from penchant.model.recipe import Recipe


@dataclass(frozen=True, kw_only=True, eq=False)
class Family:
    """Recipes that share their code. Each part is named as "module:Name", and loaded on demand."""

    presets: Mapping[str, Recipe]  # by the name that `--model` takes
    # By the same names: what each does, in a sentence for someone who knows no maths.
    summaries: Mapping[str, str] = field(default_factory=dict)
    scorer: str  # a `model.scorer.Scorer`
    trainer: str  # a `training.trainer.Trainer`
    learner: str  # an `online.learner.Learner`
    tuning: str  # a `training.axes.Tunable`

    def load(self, part: Literal["scorer", "trainer", "learner", "tuning"]) -> Any:
        return resolve_name(getattr(self, part))
