"""Learning a blend's weights from what happened after the cut."""

from typing import NamedTuple

import numpy as np

from penchant.families.blend import groups
from penchant.families.blend.cases import Cases, Later
from penchant.families.blend.groups import CONTEXTS
from penchant.families.blend.logit import Choices, fitted
from penchant.families.blend.rehearsal import Batch, Rehearsal
from penchant.kernels.signal_layout import (
    DISLIKED,
    FIRST_NEW_DIRECTION,
    FIRST_OWN,
    OWN,
    SIGNALS,
    TASTE,
)
from penchant.parallel import Workers

LIKELIEST, DRAWN = 100, 100  # candidates of a case
SHARPENED = 100  # places of the list that the second fit looks at
_CASES, _LEAST_CASES = 4000, 1000  # each is a ranking, so a large catalogue gets fewer
_RANKED_ITEMS = 8 * 10**7
_FEW = 50  # cases within a visit: with fewer, any event with another before it stands in
_TIMID = 0.1  # of the usual mix, in the built-in weights
_NEVER = -8.0  # the weight of being an own item, where nobody repeats one
_NOTHING = -np.inf  # the logarithm of no items


Fit = tuple[np.ndarray, list[Choices]]  # [context, signal] weights, and what they were fitted on


class Mix(NamedTuple):
    """What was learned for one kind of list."""

    weights: np.ndarray  # float64 [moment, context, signal]
    futures: list[Batch]  # the cases that a list is judged on
    lifts: np.ndarray  # what each signal adds to an answer's score


def learn_mixes(rehearsal: Rehearsal, by_time: bool, random: np.random.Generator) -> list[Mix]:
    """The mix for lists of unseen items and then, if any user repeats one, for lists that may.

    `by_time` says that the cut is one moment, and not a place of each user's own.
    """
    visit = rehearsal.recipe.visit_minutes * 60e6
    later = Later.of(rehearsal.timelines, rehearsal.cuts, visit, random)
    kinds = [False, True] if later.repeats.any() else [False]
    new = np.zeros((2, CONTEXTS, rehearsal.ingredients.signal_count))
    if rehearsal.ingredients.content:
        new = _learn_among_new(rehearsal.as_if_new(random), later, by_time, random)
    return [_learn_mix(rehearsal, later, repeats, by_time, new, random) for repeats in kinds]


def weights_of(mixes: list[Mix]) -> np.ndarray:
    """[moment, may repeat, context, signal]."""
    weights = np.stack([mixes[0].weights, mixes[-1].weights], axis=1)
    if len(mixes) == 1:
        repeating = weights[:, 1, groups.CONSTANT]
        # Unless it was learned, from items that were viewed and then bought.
        repeating[repeating[:, FIRST_OWN + OWN] == 0, FIRST_OWN + OWN] = _NEVER
        repeating[:, FIRST_OWN + DISLIKED] = groups.DISLIKE
    return weights


def _learn_among_new(
    rehearsal: Rehearsal, later: Later, by_time: bool, random: np.random.Generator
) -> np.ndarray:
    """[moment, context, signal] weights for new items, from a rehearsal that ranks only those.

    Under them, `exp(score)` of a new item is 1 on average. Other signals get no weight.
    """
    usable = _usable(rehearsal, repeats=False)
    usable &= np.isin(np.arange(len(usable)), groups.AMONG_NEW)
    none = np.zeros((2, CONTEXTS, len(usable)))
    fits = _first_fits(rehearsal, later, False, by_time, usable, none, random)
    moments = np.array([weights for weights, _ in fits])
    if by_time:  # the last tenth is one season, and flatters the latest basket over long-run taste
        moments[groups.NEXT_VISIT] += groups.built_in(1, len(usable)) * usable
        moments[groups.NEXT_VISIT] /= 2
    for weights, (_, choices) in zip(moments, fits, strict=True):
        weights[:, groups.NEWNESS] = -_level(choices, weights, len(rehearsal.known_items))
    return moments


def _usable(rehearsal: Rehearsal, *, repeats: bool) -> np.ndarray:
    timed, size = rehearsal.timed, rehearsal.ingredients.signal_count
    return groups.usable(timed=timed, ordered=rehearsal.has_order, repeats=repeats, size=size)


def _known(rehearsal: Rehearsal, later: Later, repeats: bool) -> np.ndarray:
    """Which of the later events a list of the rehearsal could hold."""
    items = rehearsal.timelines.events.items[later.positions]
    return np.asarray((repeats | ~later.repeats) & np.isin(items, rehearsal.known_items))


def _first_fits(
    rehearsal: Rehearsal,
    later: Later,
    repeats: bool,
    by_time: bool,
    usable: np.ndarray,
    held: np.ndarray,
    random: np.random.Generator,
) -> tuple[Fit, Fit]:
    """`_first_fit` for each moment, in their order. `held` has weights for each."""
    most = min(max(_RANKED_ITEMS // max(len(rehearsal.known_items), 1), _LEAST_CASES), _CASES)
    known = _known(rehearsal, later, repeats)
    followers = known & (later.positions > later.visit_starts)
    if not by_time or np.count_nonzero(followers) < _FEW:
        followers = known & (later.positions > rehearsal.timelines.starts[later.users])
    cases = later.next_events(followers, True, most, random)
    batches = rehearsal.batches(cases, in_order=rehearsal.has_order, exclude_seen=not repeats)
    start = groups.built_in(1, len(usable)) * usable
    within = _first_fit(rehearsal, batches, usable, held[groups.WITHIN_A_VISIT], start, random)
    if not by_time:
        return within, within
    cases = later.next_events(known, False, most, random)
    batches = rehearsal.batches(cases, in_order=False, exclude_seen=not repeats)
    return _first_fit(
        rehearsal, batches, usable, held[groups.NEXT_VISIT], within[0], random
    ), within


def _learn_mix(
    rehearsal: Rehearsal,
    later: Later,
    repeats: bool,
    by_time: bool,
    new: np.ndarray,
    random: np.random.Generator,
) -> Mix:
    """`new` is what `_learn_among_new` found, or zeros."""
    timelines = rehearsal.timelines
    usable = _usable(rehearsal, repeats=repeats or bool(timelines.columns["unseen"].any()))
    usable &= ~np.isin(np.arange(len(usable)), groups.AMONG_NEW)

    def batches_of(cases: Cases) -> list[Batch]:
        return rehearsal.batches(cases, in_order=False, exclude_seen=not repeats)

    fits = _first_fits(rehearsal, later, repeats, by_time, usable, new, random)
    (next_visit, choices), (within, _) = fits
    present = rehearsal.ingredients.tallies.clock.present
    futures = batches_of(later.whole_futures(repeats | ~later.repeats, present))
    next_visit = _sharpened(rehearsal, futures, usable, next_visit)
    if by_time and sum(batch.contexts[:, groups.COLD].sum() for batch in futures) < _FEW:
        # Too few newcomers to learn from, so other users stand in for them without their past.
        cases = later.next_events(_known(rehearsal, later, repeats), False, _LEAST_CASES, random)
        batches = batches_of(cases._replace(stops=timelines.starts[cases.users]))
        as_new, _ = _first_fit(
            rehearsal, batches, usable, new[groups.NEXT_VISIT], next_visit, random
        )
        next_visit = np.vstack([next_visit[: groups.COLD], as_new[groups.COLD]])
    if not rehearsal.has_order and not repeats:
        next_visit = _drawn_to_taste(rehearsal, futures, next_visit)
    moments = [next_visit, within if by_time else next_visit]
    return Mix(np.array(moments), futures, _lifts(choices, next_visit))


def _drawn_to_taste(rehearsal: Rehearsal, futures: list[Batch], weights: np.ndarray) -> np.ndarray:
    """Where the factors clearly beat popularity, trust the other signals by half, or not at all.

    With no order, the cases are random events, which are more like the rest than the future is.
    """
    size = weights.shape[1]
    rivals = groups.alone(groups.POPULAR, size), groups.alone(TASTE, size), weights
    leads = np.diff([rehearsal.ndcg(futures, each) for each in rivals], axis=0)
    if leads.shape[1] < _FEW:
        return weights
    taste_leads, mix_leads = leads.mean(axis=1) > 2 * leads.std(axis=1) / leads.shape[1] ** 0.5
    if not taste_leads:
        return weights
    halved = weights * np.where(np.arange(size) == TASTE, 1, 0.5)
    return (
        halved if mix_leads else np.where(np.arange(size) < FIRST_NEW_DIRECTION, rivals[1], halved)
    )


def _first_fit(
    rehearsal: Rehearsal,
    batches: list[Batch],
    usable: np.ndarray,
    held: np.ndarray,
    start: np.ndarray,
    random: np.random.Generator,
) -> Fit:
    """Each case's answer against the likeliest items, and a sample that stands for the rest.

    Where `held` has a weight, that takes the place of the built-in one.
    """
    size, items, wanted = len(usable), rehearsal.known_items, usable | held.any(axis=0)
    usual, centre = (
        np.where(held != 0, held, groups.built_in(each, size) * usable) for each in (1, _TIMID)
    )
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
        signals = rehearsal.ingredients.signals(batch.askers, np.maximum(candidates, 0), wanted)
        return Choices(batch.contexts, signals, counts, chosen)

    choices = rehearsal.workers.map(choices_of, range(len(batches)))
    shared = np.tile(usable, (CONTEXTS, 1)), _penalty(batches, size), rehearsal.workers
    weights = _fitted(choices, centre, *shared, start)
    if held.any():  # until the cases say otherwise, a new item is as likely as the average one
        centre[:, groups.NEWNESS] += _level(choices, weights, len(items))
        weights = _fitted(choices, centre, *shared, weights)
    return weights, choices


def _fitted(
    choices: list[Choices],
    centre: np.ndarray,
    free: np.ndarray,
    penalty: np.ndarray,
    workers: Workers,
    start: np.ndarray | None = None,
) -> np.ndarray:
    """`fitted`. With a catalogue many weights are held, and it pays to sum their signals first."""
    if centre.shape[1] == SIGNALS:
        return fitted(choices, centre, free, penalty, workers, start)
    own, weights = free[0], centre.copy()

    def narrowed(each: Choices) -> Choices:
        counts = each.scores(centre * ~own)
        return each._replace(signals=each.signals.compress(own, axis=2), log_counts=counts)

    penalty = penalty[np.ix_(free.ravel(), free.ravel())]
    first = None if start is None else start[:, own]
    weights[:, own] = fitted(
        workers.map(narrowed, choices),
        centre[:, own].copy(order="C"),
        free[:, own],
        penalty,
        workers,
        first,
    )
    return weights


def _level(choices: list[Choices], weights: np.ndarray, items: int) -> np.ndarray:
    """[context] weights that give about the logarithm of the items' mean `exp(score)`."""
    contexts, levels = [np.zeros((1, CONTEXTS))], [np.zeros(1)]
    for each in choices:
        scores = each.scores(weights)
        found = np.logaddexp.reduce(scores[:, 1:], axis=1) - np.log(items)
        contexts.append(each.contexts[np.isfinite(found)])
        levels.append(found[np.isfinite(found)])
    table, logs = np.vstack(contexts), np.concatenate(levels)
    return np.linalg.solve(table.T @ table + np.eye(CONTEXTS), table.T @ logs)


def _sharpened(
    rehearsal: Rehearsal, batches: list[Batch], usable: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Correct the weights on each user's list, chosen without the answers, against all of those."""
    wanted = usable | (np.arange(len(usable)) >= SIGNALS)

    def choices_of(batch: Batch) -> Choices:
        top = rehearsal.top(batch, weights, SHARPENED)
        chosen = batch.hits(top) / np.minimum(batch.answer_counts, 10)[:, None]
        signals = rehearsal.ingredients.signals(batch.askers, np.maximum(top, 0), wanted)
        counts = np.where(top < 0, np.float32(-1e4), np.float32(0))
        return Choices(batch.contexts, signals, counts, chosen.astype(np.float32))

    choices, free = rehearsal.workers.map(choices_of, batches), np.tile(usable, (CONTEXTS, 1))
    # Scaled so that the weights add up to as many answers as they are worth as evidence.
    sums = [(each.chosen.sum(), np.square(each.chosen).sum()) for each in choices]
    total, squares = np.sum([(0, 1e-9), *sums], axis=0)
    choices = [each._replace(chosen=each.chosen * np.float32(total / squares)) for each in choices]
    return _fitted(choices, weights, free, _penalty(batches, len(usable)), rehearsal.workers)


def _penalty(batches: list[Batch], size: int) -> np.ndarray:
    """On the weights of a history of the usual length, on their slope, and on the cold user's."""
    logs = np.concatenate([[0], *(batch.contexts[:, groups.SLOPE] for batch in batches)])
    measures = np.array([[1, logs.mean(), 0], [0, 3, 0], [0, 0, 2]])
    return np.kron(measures.T @ measures, np.diag(groups.spreads(size) ** -2))


def _lifts(choices: list[Choices], weights: np.ndarray) -> np.ndarray:
    """How far each signal raises the answers above the items drawn at random."""
    lifts = np.zeros(weights.shape[1])
    for contexts, signals, _, chosen in choices:
        gaps = signals[:, 0] - signals[:, -DRAWN:].mean(axis=1)
        lifts += chosen[:, 0] @ (gaps * groups.weights_for(contexts, weights))
    return lifts
