"""Each least-squares trainer on two threads against one, over the whole of `pc.fit`.

The last column is the machine's own limit: two separate fits at once, each on one thread.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import penchant as pc
from benchmarks import datasets, synthetic
from benchmarks.speed.timing import Plan, in_turns, print_table
from benchmarks.speed.workloads import NAMES, SHAPES, workload

_IMPLICIT = {
    "`EALS`": pc.EALS(),
    "`ImplicitALS`": pc.ImplicitALS(),
    "coordinate": pc.EALS(solver="coordinate", epochs=5),
    "exact": pc.EALS(solver="exact", epochs=2),
}


def run(plan: Plan) -> None:
    print_table(
        _speed_ups(name, factors, plan.rounds)
        for name in plan.data_sets
        for factors in plan.factors
    )


def _speed_ups(name: str, factors: int, rounds: int) -> dict:
    def speed_up(data: pc.Interactions | None, recipe, *, apart: bool = False) -> float | str:
        if data is None or (recipe.solver != "cg" and factors > 64):  # these would take an hour
            return ""
        fit = partial(pc.fit, data, replace(recipe, factors=factors), progress=False)
        pc.fit(
            pc.read({"user": [0, 0], "item": [0, 1], "value": [1, 2]}), fit.args[1], progress=False
        )
        alone = partial(fit, threads=1)
        both = partial(_twice_at_once, alone) if apart else partial(fit, threads=2)
        one, two = in_turns({1: alone, 2: both}, rounds).values()
        return (2 if apart else 1) * one.seconds / two.seconds

    clicks = pc.read(workload(name).train)
    row = {trainer: speed_up(clicks, recipe) for trainer, recipe in _IMPLICIT.items()}
    row["`ExplicitALS`"] = speed_up(_ratings(name), pc.ExplicitALS())
    row["Two fits at once"] = speed_up(clicks, pc.EALS(), apart=True)
    return {"Data": NAMES[name], "Factors": factors} | row


def _twice_at_once(run) -> None:
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: run(), range(2)))


def _ratings(name: str) -> pc.Interactions | None:
    if name in SHAPES:
        return pc.read(synthetic.ratings(*SHAPES[name]))
    return datasets.movielens_1m()[0] if name == "ml-1m" else None
