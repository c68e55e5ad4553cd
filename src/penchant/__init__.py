"""Penchant: matrix-factorization recommendations from clicks, purchases and ratings.

The names in `__all__` are the public interface. Submodules are private, `penchant.spark` apart.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from penchant.errors import (
    DataError,
    DivergedError,
    ModelFileError,
    PenchantError,
    SettingsError,
    UnknownIdError,
)
from penchant.version import __version__ as __version__

if TYPE_CHECKING:
    from penchant.data.interactions import Interactions, concat
    from penchant.data.reading import read
    from penchant.evaluation import baselines, split
    from penchant.evaluation.baselines.base import Baseline
    from penchant.evaluation.replay import replay
    from penchant.evaluation.scoring import evaluate
    from penchant.evaluation.tuning.trials import Trial
    from penchant.evaluation.tuning.tuner import Tuning, tune
    from penchant.families.bayes.recipe import BayesianMF
    from penchant.families.blend.recipe import Blend
    from penchant.families.least_squares.recipes import EALS, ExplicitALS, ImplicitALS
    from penchant.families.sgd.recipe import ExplicitSGD
    from penchant.model.frozen import Model, load
    from penchant.model.recipe import Recipe
    from penchant.model.results import Explanation, Recommendations
    from penchant.online.model import OnlineModel
    from penchant.training.epochs import Epoch
    from penchant.training.fitting import fit

# Imported on first use, so that `import penchant` loads neither Numba nor DuckDB.
_HOMES = {
    "Interactions": "data.interactions",
    "concat": "data.interactions",
    "read": "data.reading",
    "EALS": "families.least_squares.recipes",
    "ExplicitALS": "families.least_squares.recipes",
    "ExplicitSGD": "families.sgd.recipe",
    "ImplicitALS": "families.least_squares.recipes",
    "Explanation": "model.results",
    "Recommendations": "model.results",
    "Model": "model.frozen",
    "load": "model.frozen",
    "Recipe": "model.recipe",
    "Epoch": "training.epochs",
    "Tuning": "evaluation.tuning.tuner",
    "Trial": "evaluation.tuning.trials",
    "Baseline": "evaluation.baselines.base",
    "BayesianMF": "families.bayes.recipe",
    "Blend": "families.blend.recipe",
    "fit": "training.fitting",
    "OnlineModel": "online.model",
    "evaluate": "evaluation.scoring",
    "replay": "evaluation.replay",
    "tune": "evaluation.tuning.tuner",
}
_MODULES = {"baselines": "evaluation.baselines", "split": "evaluation.split", "spark": "spark"}

__all__ = [
    "EALS",
    "Baseline",
    "BayesianMF",
    "Blend",
    "DataError",
    "DivergedError",
    "Epoch",
    "Explanation",
    "ExplicitALS",
    "ExplicitSGD",
    "ImplicitALS",
    "Interactions",
    "Model",
    "ModelFileError",
    "OnlineModel",
    "PenchantError",
    "Recipe",
    "Recommendations",
    "SettingsError",
    "Trial",
    "Tuning",
    "UnknownIdError",
    "baselines",
    "concat",
    "evaluate",
    "fit",
    "load",
    "read",
    "replay",
    "split",
    "tune",
]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        found = getattr(import_module(f"penchant.{_HOMES[name]}"), name)
    elif name in _MODULES:
        found = import_module(f"penchant.{_MODULES[name]}")
    else:
        raise AttributeError(f"module 'penchant' has no attribute {name!r}")
    globals()[name] = found
    return found


def __dir__() -> list[str]:
    return list(__all__)
