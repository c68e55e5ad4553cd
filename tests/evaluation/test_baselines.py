"""Each baseline against a dense statement of its formula."""

from collections import Counter
from datetime import timedelta
from functools import partial

import numpy as np
import pytest

import penchant as pc
from penchant.data.pairs import Pairs
from penchant.evaluation.baselines import means, neighbours
from penchant.evaluation.scoring import subject_of
from penchant.kernels.pairwise import bpr_steps
from tests.evaluation.samples import random_events, rows_of, table

ALL = {
    "popular": pc.baselines.popular,
    "trending": partial(pc.baselines.trending, days=1),
    "buy again": pc.baselines.buy_again,
    "biases": pc.baselines.biases,
    "items": pc.baselines.item_neighbours,
    "users": pc.baselines.user_neighbours,
    "item ratings": partial(pc.baselines.item_neighbours, ratings=True),
    "user ratings": partial(pc.baselines.user_neighbours, ratings=True),
    "bpr": partial(pc.baselines.bpr, factors=8),
}
SIDES = pytest.mark.parametrize(
    "make", [pc.baselines.item_neighbours, pc.baselines.user_neighbours]
)


@pytest.fixture(scope="module")
def data():
    return random_events(3)


def latest_ratings(data):
    matrix = np.full((len(data.user_ids), len(data.item_ids)), np.nan)
    for user, item, value, _ in sorted(rows_of(data), key=lambda row: row[3]):
        matrix[data.user_ids == user, data.item_ids == item] = value
    return matrix


def dense_biases(ratings):
    users, items = np.nonzero(~np.isnan(ratings))
    design = np.hstack([np.eye(ratings.shape[0])[users], np.eye(ratings.shape[1])[items]])
    normal = design.T @ design + means._PENALTY * np.eye(design.shape[1])
    biases = np.linalg.solve(normal, design.T @ (ratings[users, items] - np.nanmean(ratings)))
    return np.nanmean(ratings) + biases[: len(ratings), None] + biases[len(ratings) :]


def dense_similarities(rows, count):
    norms = np.linalg.norm(rows, axis=1)
    similar = (rows @ rows.T / (np.outer(norms, norms) + neighbours._SHRINKAGE)).clip(min=0)
    np.fill_diagonal(similar, 0)
    order = np.argsort(-similar.round(9), axis=1, kind="stable")
    np.put_along_axis(similar, order[:, count:], 0, axis=1)
    return similar


def scores_of(baseline, data):
    return subject_of(baseline).scores(data.user_ids, np.arange(len(data.item_ids)))


def predictions_of(baseline, data):
    users, items = np.meshgrid(data.user_ids, data.item_ids, indexing="ij")
    return subject_of(baseline).ratings(users.ravel(), items.ravel(), None).reshape(users.shape)


def test_popular_counts_users_and_not_events_or_returns():
    data = table((1, "a", 9), (1, "a", 9), (1, "b", 1), (2, "b", 1), (2, "c", 1), (2, "c", -1))
    assert scores_of(pc.baselines.popular(data), data)[0].tolist() == [1, 2, 0]


def lists_of(baseline, users, exclude_seen=False):
    subject = subject_of(baseline)
    (rows,) = subject.lists(np.array(users), 99, exclude_seen, None)
    return [subject.items.take(line[line >= 0]).tolist() for line in rows]


@pytest.mark.parametrize("days", [0.5, 2, 1000])
def test_trending_counts_recent_users_and_then_all_users(days):
    data = random_events(4, values=(-1, 3))
    newest, totals, latest = max(row[3] for row in rows_of(data)), Counter(), {}
    for user, item, value, time in sorted(rows_of(data), key=lambda row: row[3]):
        totals[user, item] += value
        latest[user, item] = time
    overall = Counter(item for (_, item), total in totals.items() if total > 0)
    since = newest - timedelta(days)
    recent = Counter(pair[1] for pair in totals if totals[pair] > 0 and latest[pair] > since)
    expected = sorted(data.item_ids.tolist(), key=lambda item: (-recent[item], -overall[item]))
    assert lists_of(pc.baselines.trending(data, days=days), [0, 999]) == [expected] * 2


@pytest.mark.parametrize("days", [1, 7])
def test_trending_is_the_list_of_a_model_even_beside_a_mistyped_year(data, days):
    data = pc.concat([data, table((1, 3, 1, 2_600_000_000))])
    expected = pc.fit(data, pc.EALS(factors=2)).trending(99, days=days).items
    assert lists_of(pc.baselines.trending(data, days=days), [999]) == [expected]


def test_buy_again_lists_the_most_bought_and_then_the_popular():
    own = [(1, "d", 1), (1, "d", 1), (1, "c", 9), (1, "b", 1), (1, "e", 3), (1, "e", -3)]
    data = table(*own, (2, "c", 1), (2, "a", 1), (3, "a", 1), (4, "a", 1))
    baseline = pc.baselines.buy_again(data)
    assert lists_of(baseline, [1, 999]) == [list("dcbae"), list("acbde")]
    assert lists_of(baseline, [1], exclude_seen=True) == [["a"]]
    assert np.argsort(-scores_of(baseline, data)[0]).tolist() == [3, 2, 1, 0, 4]
    visit = table((1, "b", 1), (1, "b", 1), (1, "b", 1))
    found = pc.evaluate(baseline, visit, exclude_seen=False, moment="within")
    assert found["mrr"] == pytest.approx((1 / 3 + 1 + 1) / 3)


@SIDES
def test_neighbours_take_in_the_events_of_a_visit(data, make):
    subject, has = subject_of(make(data, neighbours=100)), ~np.isnan(latest_ratings(data))
    since = Pairs(np.flatnonzero(~has[0])[:3].astype(np.int32), np.ones(3))
    now_has = has.astype(float)
    now_has[0, since.items] = 1
    if make is pc.baselines.item_neighbours:
        expected = now_has[0] @ dense_similarities(has.T.astype(float), 100)
    else:
        expected = dense_similarities(now_has, 100)[0] @ has
    found = subject.visit_scores(data.user_ids[:1], since, None, True)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_biases_solve_their_least_squares(data):
    expected = dense_biases(latest_ratings(data)).clip(1, 5)
    np.testing.assert_allclose(predictions_of(pc.baselines.biases(data), data), expected, atol=1e-3)


@SIDES
@pytest.mark.parametrize("count", [3, 100])
def test_neighbours_for_ranking(data, make, count):
    has = (~np.isnan(latest_ratings(data))).astype(float)
    if make is pc.baselines.item_neighbours:
        expected = has @ dense_similarities(has.T, count)
    else:
        expected = dense_similarities(has, count) @ has
    np.testing.assert_allclose(scores_of(make(data, neighbours=count), data), expected, atol=1e-5)


@SIDES
def test_neighbours_for_ratings(data, make):
    ratings = latest_ratings(data)
    biases = dense_biases(ratings)
    scale, rated = np.nanstd(ratings - biases), (~np.isnan(ratings)).astype(float)
    residuals = np.nan_to_num(ratings - biases)
    turn = np.transpose if make is pc.baselines.item_neighbours else np.asarray
    similar = dense_similarities(turn(residuals) / scale, 5)
    correction = similar @ turn(residuals) / (similar @ turn(rated) + neighbours._DAMPING)
    found = predictions_of(make(data, neighbours=5, ratings=True), data)
    np.testing.assert_allclose(found, (biases + turn(correction)).clip(1, 5), atol=2e-3)


def test_a_bpr_step_climbs_the_gradient():
    start, rate, penalty = np.random.default_rng(0).normal(size=(3, 4)), 0.1, 0.3

    def objective(rows):
        return -np.log1p(np.exp(-rows[0] @ (rows[1] - rows[2]))) - penalty / 2 * np.sum(rows**2)

    nudges = 1e-6 * np.eye(12).reshape(12, 3, 4)
    gradient = [(objective(start + each) - objective(start - each)) / 2e-6 for each in nudges]
    rows, zero = start.astype(np.float32), np.zeros(1, np.int32)
    bpr_steps(zero, zero, zero + 1, rows[:1], rows[1:], np.float32(rate), np.float32(penalty))
    np.testing.assert_allclose(rows, start + rate * np.reshape(gradient, (3, 4)), atol=1e-5)


def test_bpr_is_seeded_and_reports_divergence(data):
    first, again, other = (scores_of(ALL["bpr"](data, seed=seed), data) for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()
    with pytest.raises(pc.DivergedError, match="learning_rate"):
        ALL["bpr"](data, learning_rate=1000)


@pytest.mark.parametrize("name", ALL)
def test_lists_follow_the_scores_and_leave_out_seen_items(data, name):
    subject, users = subject_of(ALL[name](data)), np.append(data.user_ids, 999)
    scores = subject.scores(users, np.arange(len(data.item_ids)))
    scores[:-1][~np.isnan(latest_ratings(data))] = -np.inf
    (lists,) = subject.lists(users, 5, True, None)
    best = -np.sort(-scores, axis=1)[:, :5]
    np.testing.assert_allclose(np.take_along_axis(scores, lists, axis=1), best, atol=1e-5)
    if name != "trending":
        popular_first = np.argsort(-subject.audience, kind="stable")[:5]
        assert (lists[-1] == popular_first).all(), "an unknown user gets the popular items"


@pytest.mark.parametrize("name", ALL)
def test_every_baseline_is_scored_on_the_same_events_within_visits(orders, name):
    train, test = pc.split.by_time(orders.select(np.arange(len(orders)) < 1500))
    found, popular = (pc.evaluate(ALL[n](train), test, moment="within") for n in (name, "popular"))
    assert found["events"] == popular["events"]
    assert found["ndcg"] > 0


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("test", [(1, "b", 2), (2, "a", 2)])
def test_one_training_event_gives_finite_metrics(name, test):
    found = pc.evaluate(ALL[name](table((1, "a", 3, 1_600_000_000))), table(test))
    assert np.isfinite(list(found.values())).all()


@pytest.mark.parametrize("name", ["items", "users", "bpr"])
def test_personal_baselines_beat_popularity(orders, name):
    train, test = pc.split.random(orders)
    personal, popular = (pc.evaluate(ALL[each](train), test)["ndcg"] for each in (name, "popular"))
    assert personal > 3 * popular


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (pc.baselines.biases, pc.DataError, "no value column"),
        (partial(pc.baselines.item_neighbours, neighbours=0), pc.SettingsError, "neighbours"),
        (pc.baselines.trending, pc.DataError, "no time column"),
        (partial(pc.baselines.trending, days=0), pc.SettingsError, "days must"),
        (partial(pc.baselines.bpr, factors=0), pc.SettingsError, "factors"),
        (lambda _: pc.baselines.popular(table((1, "a", -1))), pc.DataError, "nothing to learn"),
    ],
)
def test_refusals(call, error, words):
    with pytest.raises(error, match=words):
        call(table((1, "a")))
