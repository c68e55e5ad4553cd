"""Compiling kernels ahead of the first request, by using a toy model of the same recipe."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace

import numpy as np
from numba.core import event

from penchant.data.ids import IdIndex
from penchant.data.interactions import Interactions
from penchant.data.log import AttributeTable, EventLog
from penchant.model.recipe import Recipe, traits_of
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


def precompile(recipe: Recipe) -> None:
    """Compile every kernel that serving this recipe needs."""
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
    live = HostedModel(fit(Interactions(log), replace(recipe, epochs=2), threads=1, progress=False))
    live.update(np.arange(20), np.arange(20) % 5, values=np.ones(20))  # enough to fill a pool
    live.hide([4])
    live.set_attributes(1, {"group": "b"})
    live.forget(0)
    for user in (1, "unknown"):
        live.recommend(user)
        live.recommend(user, exclude=[0], candidates=[1, 2], time=0)
        live.recommend(user, recent=[1], only_seen=True)
        live.predict([user], [1])
    described = {"group": "a"} if traits_of(recipe).uses_attributes else None
    live.recommend_from_history([1, 2], values=[1, 2], attributes=described)
    live.trending()
    live.update([1, 2], [3, 3], values=[1, 1])  # now with a trend to keep up
    live.similar_items(1)
    live.similar_users(1)
    live.explain(1, 1)
    live.refit_with(threads=1, progress=False)
