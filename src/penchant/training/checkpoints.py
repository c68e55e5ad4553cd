"""Looking at a model while it trains, for pruning and for learning curves."""

from collections.abc import Callable, Container

from penchant.model.frozen import Model
from penchant.model.recipe import Recipe
from penchant.parallel import Workers, single_threaded_blas
from penchant.training.epochs import run_epochs
from penchant.training.trainer import make_trainer
from penchant.training.training_set import TrainingSet


def train_watched(
    data: TrainingSet,
    recipe: Recipe,
    stops: Container[int],
    look: Callable[[int, Model], bool],
    threads: int | None,
    *,
    on_epoch: Callable[[int], object] = lambda epoch: None,
    finishing: bool = True,
) -> None:
    """After each epoch in `stops`, call `look(epoch, model)`, and go on only if it says so.

    The model shares the trainer's arrays, and is of no use once `look` has returned. With
    `finishing`, each stop is finished as a last epoch is, which changes the epochs after it.
    """

    def go_on(losses: list[float]) -> bool:
        epoch = len(losses)
        if epoch in stops and not look(
            epoch, Model(data.state(trainer.scorer(copy=False), losses))
        ):
            return False
        on_epoch(epoch)
        return True

    with Workers(threads) as workers, single_threaded_blas():
        trainer = make_trainer(data, recipe, None, workers, "cpu")
        finished = stops if finishing else ()
        run_epochs(trainer, recipe.epochs, progress=False, stops=finished, go_on=go_on)
