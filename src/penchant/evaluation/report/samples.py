"""A few users' lists, with the reasons for them."""

from dataclasses import dataclass

import numpy as np

from penchant.data.ids import Key, key_of
from penchant.data.interactions import log_of
from penchant.evaluation.comparison.results import Result
from penchant.evaluation.comparison.standings import Comparison
from penchant.metrics.percentiles import seen_cells
from penchant.model.frozen import Model, state_of
from penchant.model.recipe import predicts_ratings
from penchant.model.results import Explanation

_ACTIVITY = (0.1, 0.4, 0.7, 0.95)  # quantiles of the test users' number of training events
_SHOWN = 5
_REASONS = 2
_OTHER_REASONS = {
    "biases": "rated well by everyone",
    "attributes": "liked by similar users",
    "popularity": "popular",
    "trending": "trending",
    "newness": "new",
}


@dataclass(frozen=True)
class Suggestion:
    name: str
    because_of: list[tuple[str, str]]  # a past item, and what the user made of it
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
    values = dict(zip(history["item"].tolist(), history["value"].tolist(), strict=True))
    suggestions = []
    for item in model.recommend(user, _SHOWN, exclude_seen=criteria.exclude_seen).items:
        why = model.explain(user, item, exclude_seen=criteria.exclude_seen)
        past = [each for each, amount in why.items[:_REASONS] if amount > 0]
        if log_of(comparison.cut.train).items.row(item) < 0:
            past, reason = [], _reason_for_new(why)
        elif item in values:
            past, reason = [], "already in their history"
        else:
            reason = "" if past else _other_reason(why)
        opinions = [_opinion(model, values.get(each)) for each in past]
        because_of = list(zip(names(past), opinions, strict=True))
        suggestions.append(Suggestion(names([item])[0], because_of, reason, key_of(item) in keys))
    recent = names(history["item"][newest_first[:_SHOWN]].tolist())
    return Sample(
        user, len(newest_first), recent, suggestions, names(held_out[:_SHOWN]), len(held_out)
    )


def _reason_for_new(why: Explanation) -> str:
    """Nobody has the item yet, so only the catalogue speaks for it."""
    raising = [(name, value) for name, value, amount in why.attributes[:_REASONS] if amount > 0]
    named = ", ".join(name if value is None else f"{name}: {value}" for name, value in raising)
    return f"new, and picked for its {named}" if named else "new"


def _other_reason(why: Explanation) -> str:
    amount, term = max((why.terms.get(term, -np.inf), term) for term in _OTHER_REASONS)
    return _OTHER_REASONS[term] if amount > -np.inf else ""


def _opinion(model: Model, value: float | None) -> str:
    """A low rating can raise another item's score, and must not pass for a liking."""
    if value is None:  # from a history log
        return ""
    return f"rated {value:g}" if predicts_ratings(model.recipe) else "disliked" * (value < 0)
