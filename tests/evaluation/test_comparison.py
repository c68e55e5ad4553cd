from dataclasses import replace

import numpy as np
import pytest

import penchant as pc
from penchant.evaluation.comparison import contenders
from penchant.evaluation.comparison.bootstrap import Bootstrap
from penchant.evaluation.comparison.replays import ReplayComparison
from penchant.evaluation.comparison.results import results_of
from penchant.evaluation.comparison.standings import Comparison
from penchant.evaluation.protocols import cut
from penchant.evaluation.report import series
from penchant.evaluation.report.samples import samples
from penchant.evaluation.scoring import subject_of
from penchant.metrics.criteria import Criteria
from penchant.metrics.outcomes import Tally
from penchant.model.registry import PRESETS, family_of
from tests.evaluation.samples import EXAMPLES, random_events, rows_of, table

RECIPES = {"eals": pc.EALS(factors=8, epochs=4), "als": pc.ExplicitALS(factors=4, epochs=4)}


def compared(data, kind, criteria, metric="ndcg"):
    parts, models = cut(data, kind, share=0.3), contenders.model_contenders(RECIPES, None)
    lineup = models + contenders.baseline_contenders(
        ["popular", "biases"], models, parts, criteria, 0, None
    )
    found = list(results_of(lineup, parts, criteria, None, on_start=id))
    return Comparison(found, parts, criteria, metric, 0)


def by_user(amounts, **options):
    return Tally(np.arange(len(amounts)), None, amounts, np.ones(len(amounts)), **options)


@pytest.mark.parametrize("users", [500, 20_000])
def test_an_interval_matches_the_standard_error(users):
    amounts = np.random.default_rng(0).random(users)
    low, high = Bootstrap(users, 0).interval(by_user(amounts))
    assert low < amounts.mean() < high
    assert high - low == pytest.approx(2 * 1.96 * amounts.std() / users**0.5, rel=0.1)


def test_users_are_drawn_whole():
    amounts = np.random.default_rng(0).random(100)
    copied = Tally(np.arange(100).repeat(50), None, amounts.repeat(50), np.ones(5000))
    bootstrap = Bootstrap(100, 0)
    assert bootstrap.interval(copied) == pytest.approx(bootstrap.interval(by_user(amounts)))


def test_differences_are_paired():
    amounts = np.random.default_rng(0).random(100)
    interval = Bootstrap(100, 0).difference(by_user(amounts + 0.001), by_user(amounts))
    assert interval == pytest.approx((0.001, 0.001))


@pytest.mark.parametrize("criteria", [Criteria(), Criteria(k=3, exclude_seen=False, relevant=4)])
def test_rows_hold_the_figures_of_evaluate(ratings, criteria):
    comparison = compared(ratings, "time", criteria)
    rows = comparison.rows()
    assert [row["ndcg"] for row in rows] == sorted((row["ndcg"] for row in rows), reverse=True)
    for result, row in zip(comparison.results, rows, strict=True):
        fitted = result.contender.fit(comparison.cut.train)
        options = {name: getattr(criteria, name) for name in ("k", "exclude_seen", "relevant")}
        expected = pc.evaluate(fitted, comparison.cut.test, **options)
        assert {name: row[name] for name in expected} == pytest.approx(expected)
        assert all(row[f"{m}_low"] < row[m] < row[f"{m}_high"] for m in ("ndcg", "mrr"))


def test_the_share_of_popular_items(orders):
    comparison = compared(orders, "random", Criteria(k=5))
    (row,) = (row for row in comparison.rows() if row["model"] == "eals")
    train, test = comparison.cut.train, comparison.cut.test
    items, audience = np.unique(
        [item for _, item in {r[:2] for r in rows_of(train)}], return_counts=True
    )
    popular = items[np.argsort(-audience, kind="stable")[:16]]
    listed = pc.fit(train, RECIPES["eals"]).recommend_many(test.user_ids, 5)["item"]
    assert row["popular_share"] == pytest.approx(np.isin(listed.astype(str), popular).mean())


@pytest.mark.parametrize(
    ("kind", "criteria"),
    [("time", Criteria()), ("replay", Criteria()), ("time", Criteria(visit_minutes=30))],
)
def test_curves_end_on_the_figures_of_the_table(orders, kind, criteria):
    comparison = compared(orders, kind, criteria)
    for metric in comparison.headlines:
        chart, _ = series.learning_curves(comparison, metric, None)
        assert chart.lines
        for result, (epochs, scores) in chart.lines.items():
            assert (epochs[-1], scores[-1]) == (4, pytest.approx(comparison.row(result)[metric]))


@pytest.mark.parametrize("name", PRESETS)
def test_each_preset_has_plain_words_and_a_curve_that_ends_on_its_fit(ratings, name):
    recipe, parts = replace(PRESETS[name], factors=8, epochs=4), cut(ratings, "time")
    (contender,) = contenders.model_contenders({name: recipe}, None)
    assert contender.summary == family_of(recipe).summaries[name]
    (result,) = results_of([contender], parts, Criteria(), None, on_start=id)
    metric = "rmse" if contender.predicts_ratings else "ndcg"
    comparison = Comparison([result], parts, Criteria(), metric, 0)
    _, scores = series.learning_curves(comparison, metric, None)[0].lines[result]
    assert scores[-1] == pytest.approx(comparison.row(result)[metric])


@pytest.mark.parametrize("exclude_seen", [True, False])
def test_a_replay_scores_online_and_frozen_models_on_the_same_events(exclude_seen):
    data = random_events(1, users=60, items=70, count=900, values=(-1, 6))
    train, events = pc.split.by_time(data, 0.7)
    model, k = pc.fit(train, RECIPES["eals"]), 4
    replay = ReplayComparison(train, events, Criteria(k, exclude_seen))

    online = replay.learning(model, False)
    expected = pc.replay(model, events, k=k, exclude_seen=exclude_seen)
    assert online.counts["events"] == expected["events"]
    assert online.counts["repeats"] == expected["repeats"]
    assert online.tallies["ndcg"].mean() == pytest.approx(expected["ndcg"])

    seen, reciprocal_ranks = {row[:2] for row in rows_of(train)}, []
    for user, item, value, _ in sorted(rows_of(events), key=lambda row: row[3]):
        past = [each for owner, each in seen if owner == user and exclude_seen]
        listed = model.recommend(user, k, exclude_seen=False, exclude=past).items
        if value > 0 and item not in past:
            reciprocal_ranks.append(1 / (listed.index(item) + 1) if item in listed else 0)
        seen.add((user, item))
    frozen = replay.frozen(subject_of(model), None)
    assert frozen.tallies["mrr"].amounts.tolist() == pytest.approx(reciprocal_ranks)
    assert frozen.listed.sum() == online.listed.sum() == k * len(reciprocal_ranks)


def test_samples_are_found_where_a_history_log_adds_users(ratings):
    others = table(*((user, "unrated") for user in range(700)), (ratings.user_ids[0], "other"))
    parts = cut(ratings.with_history(others), "random")
    lineup = contenders.model_contenders({"svdpp": pc.ExplicitSGD(epochs=2, history=True)}, None)
    (result,) = results_of(lineup, parts, Criteria(), None, on_start=id)
    assert len(samples(Comparison([result], parts, Criteria(), "rmse", 0), result)) == 4


def suggested(data, recipe, criteria):
    parts = cut(data, "time", share=0.3)
    lineup = contenders.model_contenders({"model": recipe}, None)
    (result,) = results_of(lineup, parts, criteria, None, on_start=id)
    found = samples(Comparison([result], parts, criteria, "ndcg", 0), result)
    return [each for sample in found for each in sample.suggestions]


def test_samples_give_a_new_items_attributes_and_call_a_repeat_a_repeat():
    rows = [(user, f"tea{(user + n) % 3}", 1, 1e9 + n) for user in range(30) for n in range(3)]
    rows += [(user, "cup", 1, 1e9 + n) for user in range(30, 40) for n in range(2)]
    items = {"item": ["tea0", "tea1", "tea2", "chai", "cup"], "shelf": ["tea"] * 4 + ["china"]}
    data, recipe = table(*rows).with_items(items), pc.EALS(factors=2, epochs=4)
    found = suggested(data, recipe, Criteria(exclude_seen=False))
    assert {e.other_reason for e in found if e.name == "chai"} == {
        "new, and picked for its shelf: tea"
    }
    assert "already in their history" in {each.other_reason for each in found}
    assert not any(each.name in dict(each.because_of) for each in found)


def test_a_sample_reason_says_how_the_item_was_rated(ratings):
    found = suggested(ratings, RECIPES["als"], Criteria())
    opinions = {opinion for each in found for _, opinion in each.because_of}
    assert opinions
    assert opinions <= {f"rated {value:g}" for value in ratings.columns()["value"]}


def test_the_groups_of_a_chart_match_evaluate_on_those_users(orders):
    comparison = compared(orders, "time", Criteria())
    chart, parts = series.by_activity(comparison, "ndcg"), comparison.cut
    (result,) = (each for each in chart.lines if each.name == "eals")
    users, events = np.unique(parts.train.columns()["user"], return_counts=True)
    lengths = dict(zip(users, events, strict=True))
    tested = np.array([lengths.get(user, 0) for user in parts.test.columns()["user"]])
    assert len(chart.ticks) > 3
    for tick, score in zip(chart.ticks, chart.lines[result][1], strict=True):
        bounds = [int(each) for each in tick.replace("new", "0").split("\u2013")]
        group = parts.test.select((tested >= bounds[0]) & (tested <= bounds[-1]))
        assert score == pytest.approx(pc.evaluate(result.model, group)["ndcg"])


def test_slow_baselines_are_left_out_of_large_comparisons():
    models = contenders.model_contenders({"eals": pc.EALS()}, None)

    def left_out(users, items):
        quick = contenders.fitting_baselines(
            models, pc.read({"user": users, "item": items}), Criteria()
        )
        return [name for name in quick if not quick[name]]

    many, same = np.arange(55_000), np.zeros(55_000, int)  # 55,000 squared is past 3 billion
    assert left_out(many, same) == ["user_neighbours"]
    assert left_out(same, many) == ["item_neighbours"]
    assert left_out(many[:54_000], same[:54_000]) == left_out(same, same) == []


def test_the_days_of_trending_are_picked_without_the_test_part():
    # The latest fad is two days old where the training part is cut. The test part has no fads.
    day, rows = 86_400, []
    for hour in range(60 * 24):
        time = 1_600_000_000 + 3600 * hour
        rows += [(f"a{hour}", f"fad{(hour + 80) // 240}", 1, time)] * (hour < 54 * 24)
        rows += [(f"b{hour}", "steady", 1, time)] * (hour % 3 == 0 or hour >= 54 * 24)
    data = table(*rows)
    is_test = data.columns()["time"] >= np.datetime64(1_600_000_000 + 54 * day, "s")
    parts = replace(cut(data, "time"), train=data.select(~is_test), test=data.select(is_test))
    (trending,) = contenders.baseline_contenders(["trending"], [], parts, Criteria(k=1), 0, None)
    assert trending.remark.startswith("days=0.25,")
    assert pc.evaluate(trending.fit(parts.train), parts.test, k=1)["hit_rate"] == 0


def test_models_and_baselines_cover_the_same_catalogue(orders):
    data = orders.with_items(EXAMPLES / "products.csv")
    (row,) = (r for r in compared(data, "time", Criteria(k=200)).rows() if r["model"] == "popular")
    assert row["coverage"] == 160 / 165


@pytest.mark.parametrize("kind", ["time", "replay"])
def test_an_item_that_only_the_catalogue_describes_can_be_a_hit(kind):
    rows = [(user, f"old{user % 3}", 1, 1_600_000_000 + user) for user in range(60)]
    rows += [(user, "new", 1, 1_700_000_000 + user) for user in range(60)]
    items = ["old0", "old1", "old2", "new", "unsold", "unsold too"]
    data = table(*rows).with_items({"item": items, "shelf": list("abcabc")})
    parts, criteria = cut(data, kind, share=0.5), Criteria()
    lineup = contenders.model_contenders({"blend": pc.Blend(factors=2, epochs=2)}, None)
    *_, frozen = results_of(lineup, parts, criteria, None, on_start=id)
    assert frozen.outcome.figures()["hit_rate"] == 1
