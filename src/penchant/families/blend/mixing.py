"""Learning a blend's weights from what happened after the cut."""

from typing import NamedTuple

import numpy as np

from penchant.families.blend import groups
from penchant.families.blend.cases import Cases, Later
from penchant.families.blend.groups import CONTEXTS
from penchant.families.blend.logit import Choices, fitted
from penchant.families.blend.rehearsal import Batch, Rehearsal
from penchant.kernels.signals import DISLIKED, FIRST_OWN, OWN, SIGNALS, TASTE

LIKELIEST, DRAWN = 100, 100  # candidates of a case
SHARPENED = 100  # places of the list that the second fit looks at
_CASES, _LEAST_CASES = 4000, 1000  # each is a ranking, so a large catalogue gets fewer
_RANKED_ITEMS = 8 * 10**7
_FEW = 50  # cases within a visit: with fewer, any event with another before it stands in
_TIMID = 0.1  # of the usual mix, in the built-in weights
_NEVER = -8.0  # the weight of being an own item, where nobody repeats one
_NOTHING = -np.inf  # the logarithm of no items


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
    return [_learn_mix(rehearsal, later, repeats, by_time, random) for repeats in kinds]


def weights_of(mixes: list[Mix]) -> np.ndarray:
    """[moment, may repeat, context, signal]."""
    weights = np.stack([mixes[0].weights, mixes[-1].weights], axis=1)
    if len(mixes) == 1:
        repeating = weights[:, 1, groups.CONSTANT]
        # Unless it was learned, from items that were viewed and then bought.
        repeating[repeating[:, FIRST_OWN + OWN] == 0, FIRST_OWN + OWN] = _NEVER
        repeating[:, FIRST_OWN + DISLIKED] = groups.DISLIKE
    return weights


def _learn_mix(
    rehearsal: Rehearsal, later: Later, repeats: bool, by_time: bool, random: np.random.Generator
) -> Mix:
    timelines, has_order = rehearsal.timelines, rehearsal.timed or rehearsal.recipe.ordered
    own_items = repeats or bool(timelines.columns["unseen"].any())
    usable = groups.usable(timed=rehearsal.timed, ordered=has_order, repeats=own_items)
    most = min(max(_RANKED_ITEMS // max(len(rehearsal.known_items), 1), _LEAST_CASES), _CASES)
    listable = repeats | ~later.repeats
    known = listable & np.isin(timelines.events.items[later.positions], rehearsal.known_items)

    def batches_of(cases: Cases, *, in_order: bool = False) -> list[Batch]:
        return rehearsal.batches(cases, in_order=in_order, exclude_seen=not repeats)

    followers = known & (later.positions > later.visit_starts)
    if not by_time or np.count_nonzero(followers) < _FEW:
        followers = known & (later.positions > timelines.starts[later.users])
    batches = batches_of(later.next_events(followers, True, most, random), in_order=has_order)
    within, choices = _first_fit(rehearsal, batches, usable, groups.built_in(1) * usable, random)
    next_visit = within
    if by_time:
        batches = batches_of(later.next_events(known, False, most, random))
        next_visit, choices = _first_fit(rehearsal, batches, usable, within, random)
    futures = batches_of(later.whole_futures(listable, rehearsal.ingredients.tallies.clock.present))
    next_visit = _sharpened(rehearsal, futures, usable, next_visit)
    if by_time and sum(batch.contexts[:, groups.COLD].sum() for batch in futures) < _FEW:
        # Too few newcomers to learn from, so other users stand in for them without their past.
        cases = later.next_events(known, False, _LEAST_CASES, random)
        batches = batches_of(cases._replace(stops=timelines.starts[cases.users]))
        as_new, _ = _first_fit(rehearsal, batches, usable, next_visit, random)
        next_visit = np.vstack([next_visit[: groups.COLD], as_new[groups.COLD]])
    if not has_order and not repeats:
        next_visit = _drawn_to_taste(rehearsal, futures, next_visit)
    moments = [next_visit, within if by_time else next_visit]
    return Mix(np.array(moments), futures, _lifts(choices, next_visit))


def _drawn_to_taste(rehearsal: Rehearsal, futures: list[Batch], weights: np.ndarray) -> np.ndarray:
    """Where the factors clearly beat popularity, trust the other signals by half, or not at all.

    With no order, the cases are random events, which are more like the rest than the future is.
    """
    rivals = groups.alone(groups.POPULAR), groups.alone(TASTE), weights
    leads = np.diff([rehearsal.ndcg(futures, each) for each in rivals], axis=0)
    if leads.shape[1] < _FEW:
        return weights
    taste_leads, mix_leads = leads.mean(axis=1) > 2 * leads.std(axis=1) / leads.shape[1] ** 0.5
    if not taste_leads:
        return weights
    return weights * np.where(np.arange(SIGNALS) == TASTE, 1, 0.5) if mix_leads else rivals[1]


def _first_fit(
    rehearsal: Rehearsal,
    batches: list[Batch],
    usable: np.ndarray,
    start: np.ndarray,
    random: np.random.Generator,
) -> tuple[np.ndarray, list[Choices]]:
    """Each case's answer against the likeliest items, and a sample that stands for the rest."""
    usual, items = groups.built_in(1) * usable, rehearsal.known_items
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
        signals = rehearsal.ingredients.signals(batch.askers, np.maximum(candidates, 0), usable)
        return Choices(batch.contexts, signals, counts, chosen)

    choices = rehearsal.workers.map(choices_of, range(len(batches)))
    centre, free = groups.built_in(_TIMID) * usable, np.tile(usable, (CONTEXTS, 1))
    return fitted(choices, centre, free, _penalty(batches), rehearsal.workers, start), choices


def _sharpened(
    rehearsal: Rehearsal, batches: list[Batch], usable: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Correct the weights on each user's list, chosen without the answers, against all of those."""

    def choices_of(batch: Batch) -> Choices:
        top = rehearsal.top(batch, weights, SHARPENED)
        chosen = batch.hits(top) / np.minimum(batch.answer_counts, 10)[:, None]
        signals = rehearsal.ingredients.signals(batch.askers, np.maximum(top, 0), usable)
        counts = np.where(top < 0, np.float32(-1e4), np.float32(0))
        return Choices(batch.contexts, signals, counts, chosen.astype(np.float32))

    choices, free = rehearsal.workers.map(choices_of, batches), np.tile(usable, (CONTEXTS, 1))
    # Scaled so that the weights add up to as many answers as they are worth as evidence.
    sums = [(each.chosen.sum(), np.square(each.chosen).sum()) for each in choices]
    total, squares = np.sum([(0, 1e-9), *sums], axis=0)
    choices = [each._replace(chosen=each.chosen * np.float32(total / squares)) for each in choices]
    return fitted(choices, weights, free, _penalty(batches), rehearsal.workers)


def _penalty(batches: list[Batch]) -> np.ndarray:
    """On the weights of a history of the usual length, on their slope, and on the cold user's."""
    logs = np.concatenate([[0], *(batch.contexts[:, groups.SLOPE] for batch in batches)])
    measures = np.array([[1, logs.mean(), 0], [0, 3, 0], [0, 0, 2]])
    return np.kron(measures.T @ measures, np.diag(groups.spreads() ** -2))


def _lifts(choices: list[Choices], weights: np.ndarray) -> np.ndarray:
    """How far each signal raises the answers above the items drawn at random."""
    lifts = np.zeros(SIGNALS)
    for contexts, signals, _, chosen in choices:
        gaps = signals[:, 0] - signals[:, -DRAWN:].mean(axis=1)
        lifts += chosen[:, 0] @ (gaps * groups.weights_for(contexts, weights))
    return lifts
