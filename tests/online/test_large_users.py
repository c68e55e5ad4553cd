"""The work that one very active user can cause."""

from functools import cache

import numpy as np

import penchant as pc
from penchant.families.sgd.learner import SgdLearner
from penchant.kernels.ledger import GROWTH

RATINGS = 9000


@cache
def with_a_large_user():
    items = np.arange(RATINGS + 1000)
    events = {"user": np.where(items < RATINGS, 0, 1 + items % 50), "item": items}
    recipe = pc.ExplicitSGD(factors=4, epochs=1, history=True)
    return pc.fit(pc.read(events | {"value": 1 + items % 5}), recipe)


def test_an_event_solves_a_bounded_number_of_ratings(monkeypatch):
    live, solved, refresh = pc.OnlineModel(with_a_large_user()), [], SgdLearner._refresh_user

    def counted(learner, row):
        solved.append(live._state.history.size(row))
        refresh(learner, row)

    monkeypatch.setattr(SgdLearner, "_refresh_user", counted)
    live.update([0] * 1000, np.arange(RATINGS, RATINGS + 1000), values=[5] * 1000)
    assert RATINGS < sum(solved) <= 1000 * GROWTH


def test_forgetting_lets_readers_in_every_few_items(monkeypatch):
    live, refreshed = pc.OnlineModel(with_a_large_user()), []
    writing = type(live._lock.writing)
    enter = writing.__enter__
    monkeypatch.setattr(writing, "__enter__", lambda lock: (refreshed.append(0), enter(lock)))

    def count(*_):
        refreshed[-1] += 1

    monkeypatch.setattr(SgdLearner, "_refresh_item", count)
    live.forget(0)
    assert sum(refreshed) == RATINGS
    assert max(refreshed) <= 256
