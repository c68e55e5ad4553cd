"""Saying in plain words what a blend relies on, and how it fared beside simple rules."""

import numpy as np

from penchant.families.blend import groups
from penchant.families.blend.groups import NEXT_VISIT
from penchant.families.blend.mixing import Mix
from penchant.families.blend.rehearsal import JUDGED, Rehearsal

_BATCHES = 24  # of cases to score on, at most: about a thousand users
_LEAST_CASES = 20
_LEAST_SHARE = 0.05
_TOO_FEW = "There are too few events to test the mix, which starts from what is popular."


def findings_of(rehearsal: Rehearsal, mixes: list[Mix], by_time: bool) -> list[str]:
    """`mixes` are for lists of unseen items and then, if users repeat, for those that may too."""
    tested_on = "the last tenth of the events" if by_time else "events held out for the purpose"
    sentences = []
    for repeats, mix in enumerate(mixes):
        sample = mix.futures[:: len(mix.futures) // _BATCHES + 1]
        own = rehearsal.ndcg(sample, mix.weights[NEXT_VISIT])
        if len(own) < _LEAST_CASES:
            continue
        rules = [("best sellers", groups.POPULAR)]
        rules += [("trending", each) for each in groups.TRENDING if rehearsal.timed]
        rules += [("buy again", groups.TIMES_BOUGHT)] * repeats
        scores = [
            rehearsal.ndcg(sample, groups.alone(each, len(mix.lifts))).mean() for _, each in rules
        ]
        kind = "Where seen items may be listed" if repeats else "For items new to a user"
        sentences += [
            f"{kind}, the blend relies on {_reliance(mix.lifts)}.",
            f"On {tested_on}, which set that mix, its NDCG@{JUDGED} is {own.mean():.3f}. "
            f"The best simple rule, {rules[np.argmax(scores)][0]}, gets {max(scores):.3f}.",
        ]
    return sentences or [_TOO_FEW]


def _reliance(lifts: np.ndarray) -> str:
    sizes = {name: max(lifts[own].sum(), 0) for name, own in groups.groups_in(len(lifts)).items()}
    total = sum(sizes.values())
    parts = [
        f"{groups.MEANINGS[name]} ({sizes[name] / total:.0%})"
        for name in sorted(sizes, key=sizes.__getitem__, reverse=True)
        if sizes[name] > _LEAST_SHARE * total
    ] or [groups.MEANINGS["popular"]]
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
