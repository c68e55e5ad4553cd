"""Full epochs over everything that a snapshot holds."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from penchant.data.ids import key_of
from penchant.data.pairs import History
from penchant.model.frozen import Model, state_of
from penchant.model.rating_scale import rating_scale
from penchant.online.emphasis import emphasis_of
from penchant.online.expiry import LAST_EVENTS, last_events
from penchant.online.fading import refuse_faded
from penchant.training.epochs import Epoch
from penchant.training.fitting import train
from penchant.training.training_set import TrainingSet


def refitted(
    snapshot: Model,
    *,
    threads: int | None = None,
    on_epoch: Callable[[Epoch], object] | None = None,
    progress: bool | None = False,
) -> Model:
    """Warm-started, with new events back at their plain weight. `snapshot` is left alone.

    Raises `DataError` if a half-life has faded the result.
    """
    start = state_of(snapshot)
    items = start.item_table.copy(start.items, start.item_table.audience)
    if known := items.exposure:
        keys = [key_of(item) for item in start.items.values.tolist()]
        usual = float(np.mean([known[key] for key in keys if key in known] or [1]))
        items.exposure = dict.fromkeys(keys, usual) | known
    pairs = replace(start.history.pairs, boosts=None)
    if scale := rating_scale(start.scorer):  # an earlier release stored any rating
        pairs = replace(pairs, values=scale.tamed(pairs.values, pairs.weights))
    history = History(start.history.offsets, pairs)
    facts = start.trained_until, start.attributes, start.meanings
    data = TrainingSet(start.users, items, history, *facts, missing_weights=start.missing_weights)
    model = train(
        data, snapshot.recipe, threads=threads, start=start, on_epoch=on_epoch, progress=progress
    )
    refuse_faded(start, state_of(model))
    state_of(model).carried |= emphasis_of(start).arrays()
    state_of(model).carried[LAST_EVENTS] = last_events(start.carried, len(start.users))
    return model
