from collections import defaultdict
from math import log2, sqrt

import numpy as np
import pytest
import pytrec_eval

import penchant as pc
from penchant.metrics import percentiles
from tests.evaluation.samples import EXAMPLES, pairs_of, random_events, rows_of, table

# Popularity ranks the items a, b, c, d, e, f. User 0 has seen them all, and user 5 only a.
LADDER = table(*((user, item) for user in range(6) for item in "abcdef"[: 6 - user]))


def scored(*rows, **options):
    return pc.evaluate(pc.baselines.popular(LADDER), table(*rows), **options)


def subset(found, expected):
    return {name: found[name] for name in expected} == pytest.approx(expected)


def test_one_relevant_item_ranked_first():
    expected = {"precision": 0.1, "recall": 1, "ndcg": 1, "hit_rate": 1, "map": 1, "mrr": 1}
    assert subset(scored((5, "b")), expected | {"percentile_rank": 0, "users": 1})


def test_two_lists_worked_out_from_the_definitions():
    # User 5 is offered b, c, d, e and wants c, e, f. User 4 is offered c, d, e, f and wants e.
    found = scored((5, "c", 1), (5, "e", 1), (5, "f", 2), (4, "e", 4), k=4)
    first_ndcg = (1 / log2(3) + 1 / log2(5)) / (1 + 1 / log2(3) + 1 / log2(4))
    assert found == pytest.approx(
        {
            "hit_rate": 1,
            "precision": (2 / 4 + 1 / 4) / 2,
            "recall": (2 / 3 + 1) / 2,
            "ndcg": (first_ndcg + 1 / log2(4)) / 2,
            "map": ((1 / 2 + 2 / 4) / 3 + 1 / 3) / 2,
            "mrr": (1 / 2 + 1 / 3) / 2,
            "coverage": 5 / 6,
            "percentile_rank": (1 / 4 + 3 / 4 + 2 * 1 + 4 * 2 / 3) / 8,
            "users": 2,
            "cold_users": 0,
            "cold_items": 0,
            "repeats": 0,
        }
    )


def test_more_relevant_items_than_places():
    found = scored((5, "b"), (5, "c"), (5, "d"), k=2)
    assert subset(found, {"ndcg": 1, "map": 1, "precision": 1, "recall": 2 / 3})


def test_a_miss():
    found = scored((5, "f"), k=4)
    assert subset(found, {"hit_rate": 0, "ndcg": 0, "mrr": 0, "map": 0, "percentile_rank": 1})


def test_a_repeat_is_left_out_unless_seen_items_are_listed():
    assert subset(scored((5, "a"), (5, "b"), k=1), {"recall": 1, "repeats": 1})
    assert subset(
        scored((5, "a"), (5, "b"), k=1, exclude_seen=False), {"recall": 0.5, "repeats": 0}
    )


def test_cold_users_get_the_fallback_and_cold_items_are_misses():
    found = scored(("new", "a"), ("new", "x"), (5, "y"), (5, "x"))
    assert subset(found, {"recall": 0.25, "users": 2, "cold_users": 1, "cold_items": 2})


def test_relevance_follows_the_combined_value():
    events = [(5, "b", 2), (5, "b", -2), (5, "c", 2), (5, "c", 2), (5, "d", 3), (4, "c", 0)]
    assert subset(scored(*events, k=2), {"users": 1, "recall": 0.5, "mrr": 0.5})
    assert subset(scored(*events, k=2, relevant=4), {"users": 1, "recall": 1})


def test_a_half_life_does_not_change_which_pairs_are_relevant():
    train, test = pc.split.random(random_events(0, count=1500), 0.5)
    model = pc.fit(train, pc.EALS(factors=4, half_life_days=5))
    found, expected = (
        pc.evaluate(each, test, relevant=15) for each in (model, pc.baselines.popular(train))
    )
    assert found["users"] == expected["users"] > 0


def test_nothing_to_rank_gives_zeros_and_a_warning():
    with pytest.warns(UserWarning, match="1 were seen in training"):
        assert subset(scored((5, "a")), {"ndcg": 0, "users": 0, "repeats": 1})


def test_rating_errors_use_the_latest_rating_of_every_pair():
    all_threes = pc.baselines.biases(table((1, "a", 3), (2, "b", 3)))
    found = pc.evaluate(all_threes, table((1, "b", 1), (1, "b", 5), (1, "a", 0), (9, "z", 4)))
    assert subset(found, {"rmse": sqrt((4 + 9 + 1) / 3), "mae": (2 + 3 + 1) / 3})


@pytest.fixture(scope="module", params=[pc.EALS, pc.ExplicitALS, pc.ExplicitSGD])
def trained(request):
    train, test = pc.split.random(random_events(0, users=150, items=60, count=900), 0.4)
    return pc.fit(train, request.param(factors=8, epochs=3)), train, test


@pytest.mark.parametrize("k", [1, 3, 20])
def test_against_trec_eval(trained, k):
    model, _, test = trained
    judged, offered = defaultdict(dict), {}
    for user, item in pairs_of(test):
        judged[str(user)][str(item)] = 1
    for user in judged:
        items = model.recommend(user, k).items
        offered[user] = {str(item): -float(rank) for rank, item in enumerate(items)}
    names = {
        "hit_rate": f"success_{k}",
        "precision": f"P_{k}",
        "recall": f"recall_{k}",
        "ndcg": f"ndcg_cut_{k}",
        "mrr": "recip_rank",
    }
    judge = pytrec_eval.RelevanceEvaluator(judged, {*names.values(), f"map_cut_{k}"})
    by_user = judge.evaluate(offered)
    expected = {
        ours: np.mean([each[theirs] for each in by_user.values()]) for ours, theirs in names.items()
    }
    # trec_eval divides by all relevant items, even where a list has fewer places.
    expected["map"] = np.mean(
        [
            each[f"map_cut_{k}"] * len(judged[user]) / min(k, len(judged[user]))
            for user, each in by_user.items()
        ]
    )
    found = pc.evaluate(model, test, k=k)
    assert found["cold_users"] > 0
    assert subset(found, expected | {"users": len(judged)})


def test_percentile_rank_and_errors_against_the_read_calls(trained):
    model, _, test = trained
    rates = not isinstance(model.recipe, pc.EALS)
    values, times = defaultdict(float), {}
    for user, item, value, time in sorted(rows_of(test), key=lambda row: row[3]):
        values[user, item] = value + (0 if rates else values[user, item])
        times[user, item] = time
    places = []
    for user, item in values:
        ranking = model.recommend(user, 1000).items
        places.append(ranking.index(item) / (len(ranking) - 1) if item in ranking else 1)
    found = pc.evaluate(model, test)
    expected = np.average(places, weights=list(values.values()))
    assert found["percentile_rank"] == pytest.approx(expected, abs=1e-3)
    assert ("rmse" in found) == rates
    if rates:
        predicted = model.predict(*zip(*values, strict=True), times=list(times.values()))
        errors = predicted - list(values.values())
        assert subset(found, {"rmse": sqrt(np.mean(errors**2)), "mae": np.abs(errors).mean()})


@pytest.mark.parametrize("exclude_seen", [True, False])
def test_a_blends_positions_follow_the_list_that_is_asked_for(exclude_seen):
    train, test = pc.split.by_time(pc.read(EXAMPLES / "orders.csv", value=False))
    model, places = pc.fit(train, pc.Blend(factors=8, epochs=3)), []
    test = test.select(np.arange(len(test)) < 60)
    for user, item, _ in rows_of(test):
        ranking = model.recommend(user, 1000, exclude_seen=exclude_seen).items
        places += [ranking.index(item) / (len(ranking) - 1)] if item in ranking else []
    found = pc.evaluate(model, test, exclude_seen=exclude_seen)
    assert found["percentile_rank"] == pytest.approx(np.mean(places), abs=1e-4)


def test_a_sample_of_items_estimates_the_percentile_rank(trained, monkeypatch):
    model, _, test = trained
    exact = pc.evaluate(model, test)["percentile_rank"]
    monkeypatch.setattr(percentiles, "EXACT_SCORES", 1)
    monkeypatch.setattr(percentiles, "_LEAST_SAMPLE", 30)
    assert 0 < abs(pc.evaluate(model, test)["percentile_rank"] - exact) < 0.03


def test_an_online_model_is_scored_as_it_serves(trained):
    model, _, test = trained
    live = pc.OnlineModel(model)
    assert pc.evaluate(live, test) == pc.evaluate(model, test)
    live.hide(model.item_ids)
    assert subset(pc.evaluate(live, test), {"hit_rate": 0, "coverage": 0, "percentile_rank": 1})


@pytest.mark.parametrize("options", [{"k": 0}, {"k": 2.5}, {"relevant": "4"}, {"relevant": np.nan}])
def test_bad_options_are_refused(options):
    with pytest.raises(pc.SettingsError, match=f"^{next(iter(options))} must"):
        scored((5, "b"), **options)


def test_bad_subjects_and_empty_tests_are_refused():
    with pytest.raises(pc.SettingsError, match=r"pc\.baselines"):
        pc.evaluate(pc.EALS(), LADDER)
    with pytest.raises(pc.DataError, match="no events"):
        pc.evaluate(pc.baselines.popular(LADDER), LADDER.select(np.zeros(len(LADDER), bool)))
