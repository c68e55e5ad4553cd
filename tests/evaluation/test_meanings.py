"""Splits, baselines and metrics under `seen_events` and `like_above`."""

import numpy as np
import pytest

import penchant as pc
from penchant.evaluation.comparison.replays import ReplayComparison
from penchant.evaluation.scoring import subject_of
from penchant.metrics.criteria import Criteria
from tests.evaluation.samples import random_events, rows_of

VIEW, BUY = 1, 5
SPLITS = {
    "time": pc.split.by_time,
    "last": pc.split.last,
    "random": pc.split.random,
    "folds": lambda data: next(pc.split.folds(data)),
}


def typed(columns):
    values = {"view": VIEW, "buy": BUY}
    return pc.read(columns, event="type", event_values=values, seen_events=["buy"])


def visits(*rows):
    return typed(dict(zip(("user", "item", "type"), zip(*rows, strict=True), strict=True)))


@pytest.fixture(scope="module")
def shop():
    columns = random_events(2, users=30, items=40, count=700).columns()
    columns["type"] = np.where(columns.pop("value") > 3, "buy", "view")
    return typed(columns)


@pytest.mark.parametrize("split", SPLITS)
def test_only_bought_pairs_are_repeats_after_any_split(shop, split):
    train, test = SPLITS[split](shop)
    bought = {row[:2] for row in rows_of(train) if row[2] == BUY}
    repeats = len({row[:2] for row in rows_of(test)} & bought)
    for fitted in (pc.fit(train, pc.EALS(factors=4)), pc.baselines.buy_again(train)):
        assert pc.evaluate(fitted, test)["repeats"] == repeats
        viewed = train.select([row[:2] not in bought for row in rows_of(train)])
        assert pc.evaluate(fitted, viewed, k=99)["recall"] == 1


def test_within_a_visit_a_viewed_item_stays_in_the_list_until_it_is_bought():
    train = visits((1, "a", "view"), (2, "a", "buy"), (2, "b", "buy"))
    test = visits((1, "b", "view"), (1, "a", "buy"), (1, "a", "view"), (1, "b", "buy"))
    found = pc.evaluate(pc.baselines.popular(train), test, moment="within")
    assert (found["events"], found["repeats"]) == (3, 1)
    assert found["mrr"] == pytest.approx((1 / 2 + 1 + 1) / 3)


def test_a_replay_drops_only_bought_items_from_a_frozen_list(shop):
    train, events = pc.split.by_time(shop, 0.6)
    model, k = pc.fit(train, pc.EALS(factors=4)), 5
    bought, reciprocal_ranks = {row[:2] for row in rows_of(train) if row[2] == BUY}, []
    for user, item, value, _ in sorted(rows_of(events), key=lambda row: row[3]):
        gone = [each for owner, each in bought if owner == user]
        listed = model.recommend(user, k, exclude_seen=False, exclude=gone).items
        if item not in gone:
            reciprocal_ranks.append(1 / (listed.index(item) + 1) if item in listed else 0)
        bought |= {(user, item)} if value == BUY else set()
    frozen = ReplayComparison(train, events, Criteria(k)).frozen(subject_of(model), None)
    assert frozen.tallies["mrr"].amounts.tolist() == pytest.approx(reciprocal_ranks)
    assert pc.replay(model, events, k=k)["events"] == len(reciprocal_ranks)


@pytest.mark.parametrize(
    "make", [pc.baselines.popular, pc.baselines.trending, pc.baselines.buy_again]
)
def test_the_latest_rating_decides_whether_a_pair_is_liked(make):
    def liked(*rows):
        columns = dict(zip(("user", "item", "rating"), zip(*rows, strict=True), strict=True))
        return pc.read(columns | {"time": 1_600_000_000 + np.arange(len(rows))}, like_above=3)

    train = liked((1, "a", 5), (1, "a", 5), (1, "a", 2), (2, "b", 1), (2, "b", 4))
    test = liked((1, "b", 1), (1, "b", 5), (3, "b", 5), (3, "b", 5), (3, "b", 1))
    found = pc.evaluate(make(train), test, k=1, exclude_seen=False)
    assert (found["users"], found["hit_rate"]) == (1, 1)
    with pytest.raises(pc.DataError, match="like_above"):
        pc.baselines.biases(train)


def test_within_a_visit_a_model_applies_its_own_like_above():
    columns = random_events(5, count=900).columns()
    del columns["time"]
    (train, likes), (_, ratings) = (
        pc.split.last(pc.read(columns, like_above=x), 5) for x in (3, None)
    )
    model = pc.fit(train, pc.EALS(factors=4))
    expected = pc.evaluate(model, likes, moment="within")["ndcg"]
    assert pc.evaluate(model, ratings, relevant=4, moment="within")["ndcg"] == expected > 0
