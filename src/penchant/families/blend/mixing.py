"""Learning a blend's weights from what happened after the cut."""

from typing import NamedTuple

import numpy as np

from penchant.families.blend import groups
from penchant.families.blend.cases import Later
from penchant.families.blend.groups import CONTEXTS, NEXT_VISIT, WITHIN_A_VISIT
from penchant.families.blend.logit import Choices, fitted
from penchant.families.blend.rehearsal import Batch, Rehearsal
from penchant.kernels.signals import FIRST_OWN, OWN, SIGNALS

LIKELIEST, DRAWN = 100, 100  # candidates of a case
SHARPENED = 100  # places of the list that the second fit looks at
SHARPENING_RIDGE = 10.0
RIDGE = 1.0
_FEW = 50  # cases within a visit: with fewer, any event with another before it stands in
_TIMID = 0.1  # of the usual mix, in the built-in weights
_NEVER = -8.0  # the weight of being an own item, where nobody repeats one
_NOTHING = -np.inf  # the logarithm of no items


class Mix(NamedTuple):
    weights: np.ndarray  # float64 [moment, may repeat, context, signal]
    lists: dict[bool, list[Batch]]  # by `may repeat`: the cases that a list is judged on
    lifts: dict[bool, np.ndarray]  # likewise: what each signal adds to an answer's score


def learn_mix(rehearsal: Rehearsal, by_time: bool, random: np.random.Generator) -> Mix:
    """`by_time` says that the cut is one moment, and not each user's last event."""
    recipe, timelines, timed = (
        rehearsal.recipe,
        rehearsal.timelines,
        rehearsal.ingredients.tallies.clock.runs,
    )
    later = Later.of(timelines, rehearsal.cuts, recipe.visit_minutes * 60e6, random)
    known = np.isin(timelines.events.items[later.positions], rehearsal.known_items)
    mix = Mix(np.zeros((2, 2, CONTEXTS, SIGNALS)), {}, {})
    for repeats in (False, True):
        if repeats and not later.repeats.any():
            mix.weights[:, 1] = mix.weights[:, 0]
            mix.weights[:, 1, 0, FIRST_OWN + OWN] = _NEVER
            break
        own_items = repeats or bool(timelines.columns["unseen"].any())
        usable = groups.usable(timed=timed, ordered=recipe.ordered, repeats=own_items)
        listable, start = repeats | ~later.repeats, constant(groups.built_in(1) * usable)
        wanted = known & listable & (later.positions > timelines.starts[later.users])
        if by_time and np.count_nonzero(wanted & (later.positions > later.visit_starts)) >= _FEW:
            wanted &= later.positions > later.visit_starts
        moments = {WITHIN_A_VISIT: wanted, **({NEXT_VISIT: known & listable} if by_time else {})}
        for moment, wanted in moments.items():
            within = moment == WITHIN_A_VISIT
            cases = later.next_events(wanted, within, random)
            in_order = within and (timed or recipe.ordered)
            batches = rehearsal.batches(cases, in_order=in_order, exclude_seen=not repeats)
            start, choices = _first_fit(rehearsal, batches, usable, start, random)
            mix.weights[moment if by_time else slice(None), int(repeats)] = start
        if by_time:
            futures = later.whole_futures(listable, rehearsal.ingredients.tallies.clock.present)
            batches = rehearsal.batches(futures, in_order=False, exclude_seen=not repeats)
            start = mix.weights[NEXT_VISIT, int(repeats)] = _sharpened(
                rehearsal, batches, usable, start
            )
        mix.lists[repeats], mix.lifts[repeats] = batches, _lifts(choices, start)
    return mix


def constant(weights: np.ndarray) -> np.ndarray:
    """These weights of the signals, in every context."""
    return np.vstack([weights, np.zeros((CONTEXTS - 1, SIGNALS))])


def _first_fit(
    rehearsal: Rehearsal,
    batches: list[Batch],
    usable: np.ndarray,
    start: np.ndarray,
    random: np.random.Generator,
) -> tuple[np.ndarray, list[Choices]]:
    """Each case's answer against the likeliest items, and a sample that stands for the rest."""
    usual, items = constant(groups.built_in(1) * usable), rehearsal.known_items
    samples = [random.choice(items, (len(batch.weights), DRAWN)) for batch in batches]

    def choices_of(index: int) -> Choices:
        batch, drawn = batches[index], samples[index]
        top = rehearsal.top(batch, usual, LIKELIEST)
        candidates = np.hstack([batch.answers[:, None].astype(np.int32), top, drawn])
        counts = np.zeros(candidates.shape, np.float32)
        listed = (drawn[:, :, None] == top[:, None]).any(axis=2) | batch.has_seen(drawn)
        counts[:, -DRAWN:] = np.where(listed, _NOTHING, np.log(len(items) / DRAWN))
        counts[:, 1:][(candidates[:, 1:] < 0) | batch.hits(candidates[:, 1:])] = _NOTHING
        chosen = np.zeros_like(counts)
        chosen[:, 0] = batch.weights
        signals = rehearsal.ingredients.signals(batch.askers, np.maximum(candidates, 0))
        return Choices(batch.contexts, signals, counts, chosen)

    choices = rehearsal.workers.map(choices_of, range(len(batches)))
    centre, free = constant(groups.built_in(_TIMID) * usable), np.tile(usable, (CONTEXTS, 1))
    penalty = RIDGE * _penalty(batches)
    return fitted(choices, centre, free, penalty, rehearsal.workers, start), choices


def _sharpened(
    rehearsal: Rehearsal, batches: list[Batch], usable: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Correct the weights on each user's list, chosen without the answers, against all of those."""

    def choices_of(batch: Batch) -> Choices:
        top = rehearsal.top(batch, weights, SHARPENED)
        chosen = batch.hits(top) / np.minimum(batch.answer_counts, 10)[:, None]
        signals = rehearsal.ingredients.signals(batch.askers, np.maximum(top, 0))
        counts = np.where(top < 0, np.float32(-1e4), np.float32(0))
        return Choices(batch.contexts, signals, counts, chosen.astype(np.float32))

    choices, free = rehearsal.workers.map(choices_of, batches), np.tile(usable, (CONTEXTS, 1))
    return fitted(choices, weights, free, SHARPENING_RIDGE * _penalty(batches), rehearsal.workers)


def _penalty(batches: list[Batch]) -> np.ndarray:
    """On the weights of a history of the usual length, on their slope, and on the cold user's."""
    logs = np.concatenate([[0], *(batch.contexts[:, 1] for batch in batches)])
    measures = np.array([[1, logs.mean(), 0], [0, 3, 0], [0, 0, 1]])
    return np.kron(measures.T @ measures, np.diag(groups.spreads() ** -2))


def _lifts(choices: list[Choices], weights: np.ndarray) -> np.ndarray:
    """How far each signal raises the answers above the items drawn at random."""
    lifts = np.zeros(SIGNALS)
    for contexts, signals, _, chosen in choices:
        gaps = signals[:, 0] - signals[:, -DRAWN:].mean(axis=1)
        lifts += chosen[:, 0] @ (gaps * groups.weights_for(contexts, weights))
    return lifts
