"""What a fit on one machine asks of a family."""

from typing import Protocol

from penchant.data.ids import key_of
from penchant.data.log import EventLog
from penchant.errors import DataError, SettingsError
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


def check_missing_weights(log: EventLog, recipe: Recipe, device: str = "cpu") -> None:
    """Refuse missing weights of low rank that the fit would have to ignore."""
    if (given := log.missing_weights) is None:
        return
    if not traits_of(recipe).uses_missing_weights:
        raise SettingsError(
            f"{type(recipe).__name__} cannot use missing weights of low rank. "
            "Fit EALS, or leave out with_missing_weights."
        )
    if wants_gpu(device):
        raise SettingsError(
            "The GPU cannot train with missing weights of low rank (with_missing_weights). "
            "Train on the CPU, or leave them out."
        )
    if log.exposure:
        raise DataError(
            "The data has both exposures and missing weights, and each says what a missing pair "
            "weighs. Multiply the items' missing weights by their exposures, and give only those."
        )
    for side, table, ids in (("user", given.users, log.users), ("item", given.items, log.items)):
        if len(ids) and not any(key_of(each) in table for each in ids.values.tolist()):
            raise DataError(
                f"The {side}s' missing weights mention none of the data's {side}s, not even "
                f"{ids.values[:1].tolist()[0]!r:.80}. The users' table comes first and the items' "
                "second, and each has its ids in its first column."
            )
