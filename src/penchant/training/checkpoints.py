"""Looking at a model while it trains, for pruning and for learning curves."""

from collections.abc import Callable, Container

from penchant.model.frozen import Model
from penchant.model.recipe import Recipe
from penchant.parallel import Workers, single_threaded_blas
from penchant.training.epochs import Epoch, run_epochs
from penchant.training.trainer import Trainer, make_trainer
from penchant.training.training_set import TrainingSet


class _Enough(Exception):
    pass


class _Pausing:
    """Makes the parameters fit to serve only after the epochs that are looked at."""

    def __init__(self, trainer: Trainer, stops: Container[int]) -> None:
        self.trainer, self.stops = trainer, stops
        self.divergence_remedy = trainer.divergence_remedy

    def run_epoch(self, epoch: int, *, final: bool) -> float:
        return self.trainer.run_epoch(epoch, final=final or epoch in self.stops)


def train_watched(
    data: TrainingSet,
    recipe: Recipe,
    stops: Container[int],
    look: Callable[[int, Model], bool],
    threads: int | None,
    *,
    on_epoch: Callable[[int], object] = lambda epoch: None,
) -> None:
    """After each epoch in `stops`, call `look(epoch, model)`, and go on only if it says so.

    The model shares the trainer's arrays, and is of no use once `look` has returned.
    """
    losses: list[float] = []

    def after(epoch: Epoch) -> None:
        losses.append(epoch.loss)
        if epoch.epoch in stops:
            model = Model(data.state(trainer.scorer(copy=False), losses))
            if not look(epoch.epoch, model):
                raise _Enough
        on_epoch(epoch.epoch)

    with Workers(threads) as workers, single_threaded_blas():
        trainer = make_trainer(data, recipe, None, workers, "cpu")
        try:
            run_epochs(_Pausing(trainer, stops), recipe.epochs, on_epoch=after, progress=False)
        except _Enough:
            return
