"""`pc.fit`."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace

from penchant.data.interactions import Interactions, log_of
from penchant.data.item_changes import ItemChange, described_by
from penchant.data.log import EventLog
from penchant.errors import DataError
from penchant.kernels.arrays import padded
from penchant.memory import require_memory
from penchant.metrics.criteria import Criteria
from penchant.model.collapse import collapse_warning, pause_warning
from penchant.model.frozen import Model, state_of
from penchant.model.rating_scale import stray_warning
from penchant.model.recipe import Recipe, traits_of
from penchant.model.registry import DEFAULT_RECIPE, checked_recipe
from penchant.model.state import ModelState
from penchant.model.weighting import endorsed
from penchant.parallel import Workers, single_threaded_blas
from penchant.training.epochs import Epoch, check_callback, run_epochs
from penchant.training.trainer import check_device, check_missing_weights, make_trainer
from penchant.training.training_set import NOTHING_TO_LEARN, TrainingSet, training_set
from penchant.training.validation import Validation, usual_metric

PATIENCE = 3  # epochs without a better validation score before training stops


def fit(
    data: Interactions,
    recipe: Recipe = DEFAULT_RECIPE,
    *,
    threads: int | None = None,
    device: str = "cpu",
    start_from: Model | None = None,
    validation: Interactions | None = None,
    on_epoch: Callable[[Epoch], object] | None = None,
    progress: bool | None = None,
) -> Model:
    """Train a model. The same data and seed give the same model.

    `threads` defaults to the cores that the process may use. `start_from` begins from a model's
    rows, matched by id, and keeps its hidden items and the attributes set online, or its whole
    catalogue if `data` has none. `validation` stops training once the score on those events stops
    improving, and keeps the best epoch.
    `on_epoch` gets a record with `epoch`, `loss` and `seconds`. Progress shows on a terminal or in
    a notebook, or as `progress` says.
    """
    log, recipe = log_of(data), checked_recipe(recipe)
    check_missing_weights(log, recipe, device)
    check_device(device, recipe)
    check_callback(on_epoch)
    start = None if start_from is None else state_of(start_from, "start_from")
    judge = None
    if validation is not None:
        judge = Validation(validation, usual_metric(recipe), Criteria(), threads)
    if start is not None:
        log = _with_kept_catalogue(log, start)
    check_memory(log, recipe, copies=1 if judge is None else 4)
    with Workers(threads) as workers:
        prepared = training_set(log, recipe, workers)
    del data, log  # frees the events before training, if the caller has let go of them
    if start is not None:
        prepared.item_table.hidden.update(start.item_table.hidden)
    model = train(
        prepared,
        recipe,
        threads=threads,
        device=device,
        start=start,
        judge=judge,
        on_epoch=on_epoch,
        progress=progress,
    )
    scorer, pairs = state_of(model).scorer, prepared.history.pairs
    cautions = (
        collapse_warning(recipe, scorer.user_vectors, scorer.item_vectors),
        pause_warning(recipe, pairs, scorer.calibration.newest),
        stray_warning(scorer, pairs),
    )
    for caution in filter(None, cautions):
        warnings.warn(caution, stacklevel=2)
    return model


def _with_kept_catalogue(log: EventLog, start: ModelState) -> EventLog:
    """As in a roll-out: the values set online, or all if the data has no catalogue."""
    if log.catalogue is None:
        table = start.item_table
        return replace(log, catalogue=table.described() if table.catalogue else None)
    kept = ItemChange.made_online(start.item_table.described())
    if not kept.attributes:
        return log
    return replace(log, catalogue=described_by([ItemChange.of(log.catalogue), kept], strict=False))


def train(
    data: TrainingSet,
    recipe: Recipe,
    *,
    threads: int | None = None,
    device: str = "cpu",
    start: ModelState | None = None,
    judge: Validation | None = None,
    on_epoch: Callable[[Epoch], object] | None = None,
    progress: bool | None = None,
) -> Model:
    """Train on pairs that are already merged. The model shares `data` and does not copy it."""
    check_learnable(data, recipe)
    best: Model | None = None
    best_score = -math.inf
    patience = PATIENCE if traits_of(recipe).improves_steadily else recipe.epochs

    def go_on(losses: list[float]) -> bool:
        nonlocal best, best_score
        if judge is None:
            return True
        model = Model(data.state(trainer.scorer(copy=True), losses))
        score = judge.judge(model)
        if best is None or score > best_score:
            best, best_score = model, score
        return len(losses) - len(best.losses) < patience

    stops = () if judge is None else range(1, recipe.epochs)  # any epoch may be the one kept
    with Workers(threads) as workers, single_threaded_blas():
        trainer = make_trainer(data, recipe, start, workers, device)
        losses = run_epochs(
            trainer, recipe.epochs, on_epoch=on_epoch, progress=progress, stops=stops, go_on=go_on
        )
        return best or Model(data.state(trainer.scorer(copy=False), losses))


def check_learnable(data: TrainingSet, recipe: Recipe) -> None:
    if not endorsed(data.history.pairs, recipe).any():
        raise DataError(NOTHING_TO_LEARN)


def check_memory(log: EventLog, recipe: Recipe, copies: int) -> None:
    items = max(len(log.items), len(log.catalogue.ids) if log.catalogue else 0)
    tables = copies * 4 * padded(recipe.factors + 2) * (len(log.users) + items)
    pairs = len(log) * (20 if log.times is None else 28)
    if traits_of(recipe).follows_visits:  # it keeps its events, and fits its parts twice
        tables, pairs = 3 * tables, 5 * pairs
    require_memory(
        tables + pairs,
        f"Fitting {len(log):,} events of {len(log.users):,} users and {items:,} items "
        f"at {recipe.factors} factors",
        "Use fewer factors or fewer events, a larger machine, or penchant.spark.",
    )
