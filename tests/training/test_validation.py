"""Early stopping."""

import pytest

import penchant as pc
from penchant.data.interactions import log_of
from penchant.parallel import Workers
from penchant.training.checkpoints import train_watched
from penchant.training.fitting import PATIENCE
from penchant.training.training_set import training_set
from tests.evaluation.samples import EXAMPLES, random_events, table


@pytest.mark.parametrize(
    ("recipe", "metric", "sign"),
    [(pc.EALS(epochs=30), "ndcg", 1), (pc.ExplicitALS(epochs=30, regularization=0.3), "rmse", -1)],
)
def test_training_stops_and_keeps_the_best_epoch(recipe, metric, sign):
    train, validation = pc.split.random(random_events(0, users=200, items=100, count=4000))
    epochs, scores = [], []
    stopped = pc.fit(train, recipe, validation=validation, on_epoch=epochs.append)
    assert len(stopped.losses) + PATIENCE == len(epochs) < recipe.epochs

    def look(epoch, model):
        scores.append(sign * pc.evaluate(model, validation)[metric])
        return epoch < len(epochs)

    with Workers(1) as workers:
        pairs = training_set(log_of(train), recipe, workers)
    train_watched(pairs, recipe, range(1, 31), look, None)
    assert sign * pc.evaluate(stopped, validation)[metric] == max(scores) > scores[-1]


def test_gradient_descent_is_not_stopped_on_its_plateau():
    train, validation = pc.split.random(pc.read(EXAMPLES / "ratings.csv"))
    recipe = pc.ExplicitSGD(factors=16, epochs=100)
    kept, last = (
        pc.evaluate(pc.fit(train, recipe, validation=each), validation)["rmse"]
        for each in (validation, None)
    )
    assert kept <= last + 1e-6


def test_events_that_cannot_tell_models_apart_are_refused():
    train, recipe = table((1, "a", 4), (2, "b", 2)), pc.EALS(factors=2)
    with pytest.raises(pc.DataError, match="No validation event"):
        pc.fit(train, recipe, validation=table((1, "a"), (1, "unknown")))
    with pytest.raises(pc.DataError, match="no ratings"):
        pc.fit(train, pc.ExplicitALS(factors=2), validation=table((1, "b")))
