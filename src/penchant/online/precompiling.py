"""Compiling kernels ahead of the first request, by using a toy model of the same recipe."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache

import numpy as np
from numba.core import event

from penchant.data.ids import IdIndex
from penchant.data.interactions import Interactions
from penchant.data.log import AttributeTable, EventLog
from penchant.model.recipe import Recipe, traits_of
from penchant.model.registry import PRESETS
from penchant.model.state import ModelState
from penchant.online.hosted import HostedModel
from penchant.tables.dates import MICROSECONDS_A_DAY
from penchant.training.fitting import fit


def on_first_compile(notify: Callable[[], None]) -> AbstractContextManager:
    """Within this context, call `notify` when a kernel is first compiled and not just loaded."""

    class Listener(event.Listener):  # type: ignore[misc]
        has_notified = False

        def on_start(self, _: object) -> None:
            if not self.has_notified:
                self.has_notified = True
                notify()

        def on_end(self, _: object) -> None:
            pass

    return event.install_listener("numba:compile", Listener())


def precompile_for(state: ModelState) -> None:
    """Compile every kernel that serving this model needs."""
    precompile(state.scorer.recipe, described=state.scorer.content is not None)


@cache
def precompile(recipe: Recipe, *, described: bool = False) -> None:
    """Compile every kernel that serving this recipe needs, with a catalogue if `described`."""
    ids, rows = IdIndex(np.arange(3)), np.arange(6, dtype=np.int32)
    log = EventLog(
        ids,
        ids,
        rows // 2,
        rows % 3,
        values=1 + rows.astype(np.float32),
        times=rows.astype(np.int64) * MICROSECONDS_A_DAY,
        attributes=AttributeTable(ids, {"group": np.array(["a", "a", "b"], object)}),
    )
    data = Interactions(log)
    if described:
        data = data.with_items({"item": [0, 1, 2, 3], "kind": ["a", "a", "b", "b"]})
    live = HostedModel(fit(data, replace(recipe, epochs=2), threads=1, progress=False))
    if described:
        live.set_items([{"item": 4, "kind": "a"}])
    live.update(np.arange(20), np.arange(20) % 5, values=np.ones(20))  # enough to fill a pool
    live.hide([4])
    live.set_attributes(1, {"group": "b"})
    live.forget(0)
    for user in (1, "unknown"):
        live.recommend(user)
        live.recommend(user, exclude=[0], candidates=[1, 2], time=0)
        live.recommend(user, recent=[1], only_seen=True)
        live.predict([user], [1])
    own = {"group": "a"} if traits_of(recipe).uses_attributes else None
    live.recommend_from_history([1, 2], values=[1, 2], attributes=own)
    live.trending()
    live.update([1, 2], [3, 3], values=[1, 1])  # now with a trend to keep up
    live.similar_items(1)
    live.similar_users(1)
    live.audience(1)
    live.set_items([{"item": 1, "tags": ["a"]}])
    live.recommend(1, where={"tags": "a"})
    live.explain(1, 1)
    live.refit_with(threads=1, progress=False)


if __name__ == "__main__":  # the Dockerfile runs this
    for preset in PRESETS.values():
        precompile(preset)
        precompile(preset, described=True)
