"""Where the half-epochs of a least-squares fit run."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from penchant.errors import SettingsError
from penchant.families.least_squares.alternating import HalfEpochs
from penchant.families.least_squares.cpu_backend import CpuBackend
from penchant.families.least_squares.recipes import LeastSquares
from penchant.gpu import MAX_FACTORS, USE_CPU, find_card, wants_gpu
from penchant.kernels.problems import RowProblems
from penchant.model.recipe import Recipe
from penchant.parallel import Workers


class Backend(HalfEpochs, Protocol):
    def tables(self) -> tuple[np.ndarray, np.ndarray]:
        """The users' and the items' rows as they stand, aligned, in host memory."""


BackendMaker = Callable[
    [tuple[RowProblems, RowProblems], tuple[np.ndarray, np.ndarray], int, Workers], Backend
]


def backend_maker(device: str, recipe: Recipe) -> BackendMaker:
    """Raises, before any work is done, if the device cannot train this recipe."""
    if not wants_gpu(device):
        return CpuBackend
    _check_gpu_recipe(recipe)
    card = find_card()
    from penchant.gpu.solving import GpuBackend

    return lambda problems, tables, factors, _: GpuBackend(card, problems, tables, factors)


def _check_gpu_recipe(recipe: Recipe) -> None:
    if not isinstance(recipe, LeastSquares):
        fault = f"trains EALS, ImplicitALS and ExplicitALS, not {type(recipe).__name__}"
        remedy = "Choose one of those"
    elif recipe.solver != "cg":
        fault, remedy = f'has no "{recipe.solver}" solver', 'Set solver="cg"'
    elif recipe.factors > MAX_FACTORS:
        fault, remedy = f"trains up to {MAX_FACTORS} factors, not {recipe.factors}", "Use fewer"
    else:
        return
    raise SettingsError(f"The GPU {fault}. {remedy}, or {USE_CPU}")
