"""`pc.replay`: rank each event, then learn it."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from penchant.data.interactions import Interactions, log_of
from penchant.data.log import EventLog
from penchant.errors import DataError, SettingsError
from penchant.evaluation.baselines.base import Baseline
from penchant.evaluation.baselines.stepping import RcdSubject
from penchant.metrics.criteria import Criteria
from penchant.metrics.outcomes import Outcome, Ranked, Rated, outcome_of
from penchant.metrics.percentiles import position_in
from penchant.model.frozen import Model
from penchant.model.listing import Lister
from penchant.model.questions import Asked, ask, predictions, score_table
from penchant.model.recipe import traits_of
from penchant.model.rules import Rules
from penchant.model.scorer import Occasion
from penchant.model.state import ModelState
from penchant.online.checking import CheckedEvents
from penchant.online.hosted import HostedModel
from penchant.online.model import OnlineModel
from penchant.parallel import single_threaded_blas, spans

# A position needs every item's score. In a larger catalogue, an evenly spaced sample stands in.
_RIVALS = 4096
_STEP = 1000  # events between reports of progress


def replay(
    model: Model | OnlineModel | Baseline,
    events: Interactions,
    *,
    k: int = 100,
    exclude_seen: bool = True,
    new_event_weight: float | None = None,
) -> dict[str, float]:
    """Score online learning: in order of time, rank each event's item for its user, then learn it.

    The result has the keys of `evaluate`, averaged over events and not over users, and `events`,
    the number that were ranked. An event with a value of 0 or less is learned and not ranked; so
    is one whose pair has been seen, with `exclude_seen`. A copy learns, so `model` does not change.
    A `Blend` is asked at each event's time, so it can tell a visit that goes on from a new one.
    Of the baselines, only `rcd` learns online and can be replayed.
    """
    criteria = Criteria(k, exclude_seen)
    found = replay_ranks(model, events, criteria, new_event_weight).outcome(criteria.k).figures()
    if not found["events"] and "rmse" not in found:
        warnings.warn(
            f"No event is both relevant and new ({found['repeats']:,} were seen before), so every "
            "metric is 0. Check the events and exclude_seen=.",
            stacklevel=2,
        )
    return found


class Replayed:
    """How each event fared against the model as it stood just before. Arrays are in row order."""

    def __init__(self, log: EventLog, items: int) -> None:
        self.log = log
        self.order = np.arange(len(log)) if log.times is None else log.times.argsort(kind="stable")
        self.counted = np.zeros(len(log), bool)  # relevant, and not a repeat that was left out
        self.repeated = np.zeros(len(log), bool)
        self.cold_user = np.zeros(len(log), bool)
        self.cold_item = np.zeros(len(log), bool)
        self.ranks = np.zeros(len(log), np.int64)  # from 1; 0 for a miss
        self.positions = np.ones(len(log))
        self.errors = np.full(len(log), np.nan)  # the predicted rating less the true one
        self.listed = np.zeros(items, np.int64)  # lists that held each item; new items come last

    def outcome(self, k: int) -> Outcome:
        log, counted, rated = self.log, self.counted, ~np.isnan(self.errors)
        users, items, ranks = log.user_rows[counted], log.item_rows[counted], self.ranks[counted]
        values = np.ones(len(ranks)) if log.values is None else log.values[counted]
        counts = {
            "users": len(np.unique(users)),
            "cold_users": len(np.unique(log.user_rows[self.cold_user])),
            "cold_items": len(np.unique(log.item_rows[self.cold_item])),
            "repeats": int(self.repeated.sum()),
            "events": len(ranks),
        }
        ranked = Ranked(users, items, np.arange(len(ranks)), ranks, values, self.positions[counted])
        errors = Rated(log.user_rows[rated], log.item_rows[rated], self.errors[rated])
        return outcome_of(ranked, errors, k, self.listed, counts)


def replay_ranks(
    model: Model | OnlineModel | Baseline,
    events: Interactions,
    criteria: Criteria,
    new_event_weight: float | None = None,
    on_progress: Callable[[int], object] = lambda events_done: None,
) -> Replayed:
    log = log_of(events)
    if not len(log):
        raise DataError("There are no events to replay. Hold out a larger part of the data.")
    live = _learning_copy(model, new_event_weight)
    batch, state = live.check_log(log), live.state
    live.take_side_tables(log)
    new_items = np.count_nonzero(state.items.rows(log.items.values) < 0)
    found = Replayed(log, len(state.items) + int(new_items))
    judge = _Judge(state, found, criteria)
    with single_threaded_blas():
        for start, stop in spans(len(log), _STEP):
            for place in found.order[start:stop].tolist():
                event = batch[place : place + 1]
                judge.score(place, event)
                live.learn(event)
            on_progress(stop)
    return found


def learns_online(model: Model | Baseline) -> bool:
    return not isinstance(model, Baseline) or isinstance(model._subject, RcdSubject)


def _learning_copy(model: Model | OnlineModel | Baseline, weight: float | None) -> HostedModel:
    if not isinstance(model, Baseline):
        return HostedModel(model, new_event_weight=weight)
    if not isinstance(model._subject, RcdSubject):
        raise SettingsError(
            f"The baseline {model._name} does not learn online. Score it with pc.evaluate, or "
            "replay a model or pc.baselines.rcd."
        )
    return model._subject.online(weight)


@dataclass
class _Judge:
    """Scores one event against the live state, and writes the result into `found`."""

    state: ModelState
    found: Replayed
    criteria: Criteria

    def score(self, place: int, event: CheckedEvents) -> None:
        state, found, value = self.state, self.found, float(event.values[0])
        if event.weights[0] == 0:
            return
        user_rows, item = state.users.rows(event.users), state.items.row(event.items[0])
        starts, stops, items = state.history.seen(user_rows)
        seen = items[starts[0] : stops[0] if self.criteria.exclude_seen else 0]
        found.repeated[place] = repeated = item in seen
        wanted = not repeated and self.criteria.is_relevant(value)
        traits = traits_of(state.scorer.recipe)
        if not wanted and not traits.predicts_ratings:
            return
        found.cold_user[place] = not state.warm(user_rows)[0]
        if item < 0 or not state.warm_items(slice(item, item + 1))[0]:
            found.cold_item[place], item = True, -1
        times = None if found.log.times is None else event.times
        if traits.predicts_ratings:
            predicted = predictions(state, event.users, event.items, Occasion(times))
            found.errors[place] = predicted[0] - value
        if wanted:
            found.counted[place] = True
            occasion = Occasion(
                times if traits.follows_visits else None, self.criteria.exclude_seen
            )
            asked = ask(state, event.users, user_rows, occasion)
            found.ranks[place], found.positions[place] = self._standing(
                asked, user_rows, item, seen
            )

    def _standing(
        self, asked: Asked, user_rows: np.ndarray, item: int, seen: np.ndarray
    ) -> tuple[int, float]:
        """The item's rank in the user's list, and its position in the full ranking."""
        state = self.state
        lister = Lister(state, self.criteria.k, Rules(self.criteria.exclude_seen))
        lists = lister.top(asked, state.history.seen(user_rows))
        listed = lists.rows[lists.rows >= 0]
        self.found.listed[listed] += 1
        if item < 0 or item in state.item_table.hidden_rows:
            return 0, 1.0
        hits = np.flatnonzero(listed == item)
        return hits[0] + 1 if len(hits) else 0, self._position(asked, item, seen)

    def _position(self, asked: Asked, item: int, seen: np.ndarray) -> float:
        """The share of the other eligible items that a full list would put first."""
        step = -(-len(self.state.items) // _RIVALS)
        column, first = divmod(item, step)
        scores = score_table(self.state, asked, slice(first, None, step))[0]
        others = np.concatenate([seen, self.state.item_table.hidden_rows])
        scores[others[others % step == first] // step] = np.nan
        return position_in(scores, column)
