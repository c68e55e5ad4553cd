"""A few users' lists, with the reasons for them."""

from dataclasses import dataclass

import numpy as np

from penchant.data.ids import Key, key_of
from penchant.data.interactions import log_of
from penchant.evaluation.comparison.results import Comparison, Result
from penchant.metrics.percentiles import seen_cells
from penchant.model.frozen import Model, state_of

_ACTIVITY = (0.1, 0.4, 0.7, 0.95)  # quantiles of the test users' number of training events
_SHOWN = 5
_REASONS = 2
_OTHER_REASONS = {
    "biases": "rated well by everyone",
    "attributes": "liked by similar users",
    "popularity": "popular",
    "trending": "trending",
}


@dataclass(frozen=True)
class Suggestion:
    name: str
    because_of: list[str]
    other_reason: str
    hit: bool


@dataclass(frozen=True)
class Sample:
    user: Key
    items: int
    recent: list[str]
    suggestions: list[Suggestion]
    held_out: list[str]
    held_out_count: int


def samples(comparison: Comparison, result: Result) -> list[Sample]:
    """From light users to heavy ones, chosen without regard to how well the model did."""
    assert result.model is not None
    train, test = log_of(comparison.cut.train), log_of(comparison.cut.test)
    users = np.unique(np.concatenate([each.users for each in result.outcome.tallies.values()]))
    ids, state = test.users.take(users), state_of(result.model)
    rows = train.users.rows(ids)  # a history log can give the model more users, and other rows
    warm = (rows >= 0) & state.warm(state.users.rows(ids))
    users = users[warm][np.argsort(np.bincount(train.user_rows)[rows[warm]], kind="stable")]
    places = sorted({int(share * len(users)) for share in _ACTIVITY}) if len(users) else []
    return [_sample(comparison, result.model, users[place]) for place in places]


def _sample(comparison: Comparison, model: Model, test_row: int) -> Sample:
    test, criteria, state = log_of(comparison.cut.test), comparison.criteria, state_of(model)
    user = test.users.take(np.array([test_row])).tolist()[0]

    def names(items: list[Key]) -> list[str]:
        labels = state.item_table.labels_of(items)
        return [label or str(item) for item, label in zip(items, labels, strict=True)]

    wanted = test.user_rows == test_row
    if test.values is not None:
        wanted &= criteria.is_relevant(test.values)
    history = model.history(user)
    _, seen_rows = seen_cells(state.history.seen(state.users.rows([user])))
    seen = set(map(key_of, state.items.take(seen_rows))) if criteria.exclude_seen else set()
    tested = dict.fromkeys(test.items.take(test.item_rows[wanted]).tolist())
    held_out = [item for item in tested if key_of(item) not in seen]
    keys = set(map(key_of, held_out))

    newest_first = np.argsort(history.get("time", history["value"]), kind="stable")[::-1]
    suggestions = []
    for item in model.recommend(user, _SHOWN, exclude_seen=criteria.exclude_seen).items:
        why = model.explain(user, item, exclude_seen=criteria.exclude_seen)
        past = [(past, amount) for past, amount in why.items[:_REASONS] if amount > 0]
        other = "" if past else max(_OTHER_REASONS, key=lambda term: why.terms.get(term, -np.inf))
        reason = _OTHER_REASONS[other] if other in why.terms else ""
        because_of = names([each for each, _ in past])
        suggestions.append(Suggestion(names([item])[0], because_of, reason, key_of(item) in keys))
    recent = names(history["item"][newest_first[:_SHOWN]].tolist())
    return Sample(
        user, len(newest_first), recent, suggestions, names(held_out[:_SHOWN]), len(held_out)
    )
