"""What a fit on one machine asks of a family."""

from typing import Protocol

from penchant.errors import SettingsError
from penchant.gpu import find_card, wants_gpu
from penchant.model.recipe import Recipe, traits_of
from penchant.model.registry import family_of, require_backend
from penchant.model.scorer import Scorer
from penchant.model.state import ModelState
from penchant.parallel import Workers
from penchant.training.epochs import EpochRunner
from penchant.training.training_set import TrainingSet


class Trainer(EpochRunner, Protocol):
    """Trains one model. A family's class is called with the arguments of `make_trainer`."""

    def scorer(self, *, copy: bool) -> Scorer:
        """The parameters after a final epoch. With `copy`, further epochs leave them alone."""


def make_trainer(
    data: TrainingSet, recipe: Recipe, start: ModelState | None, workers: Workers, device: str
) -> Trainer:
    return family_of(recipe).load("trainer")(data, recipe, start, workers, device)


def check_device(device: str, recipe: Recipe) -> None:
    """Refuse, before any work is done, a device that cannot train this recipe."""
    if wants_gpu(device):
        require_backend(recipe, "gpu")
        find_card()


def check_start(start: ModelState | None, recipe: Recipe, needed: str) -> None:
    """Refuse a warm start from another family, or from rows of another shape."""
    trained = recipe if start is None else start.scorer.recipe
    shapes = {(family_of(r), r.factors, traits_of(r).has_biases) for r in (trained, recipe)}
    if len(shapes) > 1:
        raise SettingsError(
            f"start_from was trained as {type(trained).__name__} with {trained.factors} factors. "
            f"A warm start needs {needed} model with the same factors and biases; "
            "match them, or fit without start_from."
        )
