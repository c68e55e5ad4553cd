"""Saying in plain words what a blend relies on, and how it fared beside simple rules."""

import numpy as np

from penchant.families.blend import groups
from penchant.families.blend.groups import NEXT_VISIT
from penchant.families.blend.mixing import Mix, constant
from penchant.families.blend.rehearsal import Batch, Rehearsal
from penchant.kernels.signals import SIGNALS
from penchant.metrics.lists import list_metrics

_K = 10
_LEAST_CASES = 20
_LEAST_SHARE = 0.05


def findings_of(rehearsal: Rehearsal, mix: Mix, by_time: bool) -> list[str]:
    timed, sentences = rehearsal.ingredients.tallies.clock.runs, []
    tested_on = "the last tenth of the events" if by_time else "one event held out for each user"
    for repeats, batches in mix.lists.items():
        if sum(len(batch.weights) for batch in batches) < _LEAST_CASES:
            continue
        rules = {"best sellers": _rule(groups.POPULAR)}
        if timed:
            trends = range(groups.FASTEST_TREND, groups.FASTEST_TREND + 2)
            rules |= {"trending" + " " * index: _rule(each) for index, each in enumerate(trends)}
        if repeats:
            rules["buy again"] = _rule(groups.TIMES_BOUGHT)
        scores = {name: _ndcg(rehearsal, batches, weights) for name, weights in rules.items()}
        best = max(scores, key=scores.__getitem__)
        own = _ndcg(rehearsal, batches, mix.weights[NEXT_VISIT, int(repeats)])
        sentences += [
            f"{'Where seen items may be listed' if repeats else 'For items new to a user'}, the "
            f"blend relies on {_reliance(mix.lifts[repeats])}.",
            f"On {tested_on}, which set that mix, its NDCG@{_K} is {own:.3f}. "
            f"The best simple rule, {best.strip()}, gets {scores[best]:.3f}.",
        ]
    return sentences or [
        "There are too few events to learn a mix, so the blend relies on what is popular."
    ]


def _rule(signal: int) -> np.ndarray:
    weights = np.zeros(SIGNALS)
    weights[groups.POPULAR] = 1e-4  # breaks ties
    weights[signal] = 1
    return constant(weights)


def _ndcg(rehearsal: Rehearsal, batches: list[Batch], weights: np.ndarray) -> float:
    def gains(batch: Batch) -> np.ndarray:
        top = rehearsal.top(batch, weights, _K)
        lines, places = np.nonzero(batch.hits(top))
        ranks = np.zeros(len(batch.answers), np.int64)
        ranks[batch.answers.searchsorted(lines << 32 | top[lines, places])] = places + 1
        return list_metrics(batch.answers >> 32, ranks, _K)["ndcg"]

    return float(np.concatenate(rehearsal.workers.map(gains, batches)).mean())


def _reliance(lifts: np.ndarray) -> str:
    sizes = {name: max(lifts[signals].sum(), 0) for name, signals in groups.GROUPS.items()}
    total = sum(sizes.values())
    parts = [
        f"{groups.MEANINGS[name]} ({sizes[name] / total:.0%})"
        for name in sorted(sizes, key=sizes.__getitem__, reverse=True)
        if sizes[name] > _LEAST_SHARE * total
    ] or [groups.MEANINGS["popular"]]
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
