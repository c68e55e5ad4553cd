import base64
import json
import re
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

import penchant as pc
from penchant import extras
from penchant.model.registry import PRESETS

SMALL = ("--factors", 8, "--epochs", 3)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.text += text

    @property
    def charts(self):
        return [each["alt"].removeprefix("Line chart: ") for tag, each in self.tags if tag == "img"]


def test_the_default_comparison_says_what_it_did(penchant, examples):
    done = penchant("evaluate", examples / "orders.csv", *SMALL)
    baselines = {"popular", "trending", "item_neighbours", "user_neighbours", "bpr"}
    assert set(done.column("model")) == {"blend", "eals", "ials"} | baselines
    for words in (
        "Split: time, since",
        "Holding out the newest 10%",
        "[1/8] blend",
        "trending (days=",
        "Best lists: Use ",
    ):
        assert words in done.err
    train, test = pc.split.by_time(pc.read(examples / "orders.csv"))
    expected = pc.evaluate(pc.fit(train, pc.EALS(factors=8, epochs=3)), test)
    (row,) = (row for row in done.rows if row["model"] == "eals")
    assert {name: float(row[name]) for name in expected} == pytest.approx(expected)


def test_ratings_add_rating_models_and_their_baselines(penchant, examples):
    done = penchant("evaluate", examples / "ratings.csv", *SMALL, "--format", "json")
    rated = {row["model"] for row in json.loads(done.out) if row["rmse"] is not None}
    neighbours = {"item_neighbours (ratings)", "user_neighbours (ratings)"}
    assert rated == {"bayes", "als", "biases"} | neighbours
    assert done.err.index("Best lists: ") < done.err.index("Best star predictions: ")
    assert "even an item that got a low rating counts as a hit" in done.err


def test_named_choices_and_the_table(penchant, examples):
    done = penchant(
        *("evaluate", examples / "orders.csv", "--model", "eals", "--baseline", "popular"),
        *("--split", "random", "--test-share", 0.5, "--metric", "recall", "-k", 5),
        *("--format", "table"),
    )
    heading, first, second = (line.split() for line in done.out.splitlines())
    assert heading[:3] == ["model", "recall@5", "95%"]
    assert (first[0], second[0]) == ("eals", "popular")
    assert "expect worse figures in use" in done.err
    assert "Split: random.\nHolding out a random 50%" in done.err


def test_the_report_stands_alone_and_keeps_text_as_text(penchant, examples, tmp_path):
    label = '<img src=x onerror="alert(1)"> & $x^$ {{ 7*7 }}'
    items = pc.read(examples / "orders.csv").item_ids
    (tmp_path / "labels.json").write_text(json.dumps([{"id": i, "name": label} for i in items]))
    recipe = tmp_path / "<b>$a_$.json"
    recipe.write_text('{"kind": "EALS"}')
    done = penchant(
        *("evaluate", examples / "orders.csv", "--labels", tmp_path / "labels.json", *SMALL),
        *("--recipe", recipe, "--baseline", "popular", "--report", tmp_path / "report.html"),
    )
    page = Page(tmp_path / "report.html")
    score = f"{float(done.rows[0]['ndcg']):.4f}"
    for words in (f"because of {label}", str(recipe), score, "will flatter it"):
        assert words in page.text
    assert page.charts == [
        *("ndcg@10 by user activity", "Hits by item popularity"),
        *("ndcg@10 by epoch", "Training loss"),
    ]
    for tag, attributes in page.tags:
        assert tag not in ("script", "link", "a")
        if tag == "img":
            kind, content = attributes["src"].split(",")
            assert kind == "data:image/svg+xml;base64"
            assert ElementTree.fromstring(base64.b64decode(content)).tag.endswith("svg")


def test_cautions_are_plain_notes_and_reach_the_report(penchant, examples, tmp_path):
    done = penchant(
        *("evaluate", examples / "orders.csv", "--model", "eals", "--regularization", 500),
        *("--split", "last", "--no-baselines", *SMALL, "--report", tmp_path / "report.html"),
    )
    for text in (done.err, Page(tmp_path / "report.html").text):
        assert text.count("eals: The model learned next to nothing") == 1
        assert text.count("as in one basket") == 1


def test_long_labels_are_shortened_in_the_report(penchant, examples, tmp_path):
    items = pc.read(examples / "orders.csv").item_ids
    (tmp_path / "long.json").write_text(json.dumps([{"id": i, "name": "W" * 999} for i in items]))
    penchant(
        *("evaluate", examples / "orders.csv", "--labels", tmp_path / "long.json", *SMALL),
        *("--model", "eals", "--no-baselines", "--report", tmp_path / "report.html"),
    )
    assert max(map(len, re.findall("W+…?", Page(tmp_path / "report.html").text))) == 120


def test_a_history_log_is_cut_with_the_events(penchant, examples, tmp_path):
    ratings, orders = examples / "ratings.csv", examples / "orders.csv"
    options = ("--model", "svdpp", "--split", "time", "--no-baselines", *SMALL)
    recipe = replace(PRESETS["svdpp"], factors=8, epochs=3)
    train, test = pc.split.by_time(pc.read(ratings))
    views = pc.read(orders)
    earlier = views.select(views.columns()["time"] < test.columns()["time"].min())
    expected = pc.evaluate(pc.fit(train.with_history(earlier), recipe), test)["rmse"]
    done = penchant("evaluate", ratings, "--history-log", orders, *options)
    assert float(done.rows[0]["rmse"]) == pytest.approx(expected)
    assert "has no times" not in done.err

    (tmp_path / "views.csv").write_text("customer_id,sku\n1193,COF-12\n")
    options += ("--time", "timestamp", "--history-log", tmp_path / "views.csv")
    done = penchant("evaluate", ratings, *options)
    assert done.code == 0
    assert "The history log has no times" in done.err


def test_tune_points_out_ratings_unless_a_model_is_named(penchant, examples, tmp_path):
    command = ("tune", examples / "ratings.csv", "-o", tmp_path / "best.json", "--trials", 1)
    assert "looks like ratings" in penchant(*command).err
    assert "looks like ratings" not in penchant(*command, "--model", "eals").err


@pytest.mark.parametrize("split", ["time", "last", "random", "replay"])
def test_the_blend_and_the_counting_rules_work_under_every_split(
    penchant, examples, tmp_path, split
):
    done = penchant(
        *("evaluate", examples / "orders.csv", "--split", split, "--include-seen", *SMALL),
        *("--model", "blend", "--baseline", "trending", "--baseline", "buy_again"),
        *("--report", tmp_path / "report.html"),
    )
    scores = {row["model"]: float(row["ndcg"]) for row in done.rows}
    assert min(scores["blend"], scores["trending"], scores["buy_again"]) > 0
    assert "picked on events held out of the training part" in Page(tmp_path / "report.html").text


def test_buy_again_joins_where_seen_items_are_listed_and_trending_needs_times(penchant, examples):
    options = ("--model", "eals", "--include-seen", "--no-time", *SMALL)
    names = penchant("evaluate", examples / "orders.csv", *options).column("model")
    assert "buy_again" in names
    assert "trending" not in names


def test_a_comparison_within_visits(penchant, examples, tmp_path):
    done = penchant(
        *("evaluate", examples / "orders.csv", "--moment", "within", "--model", "eals", *SMALL),
        *("--baseline", "popular", "--report", tmp_path / "report.html"),
    )
    train, test = pc.split.by_time(pc.read(examples / "orders.csv"))
    expected = pc.evaluate(pc.fit(train, pc.EALS(factors=8, epochs=3)), test, moment="within")
    (row,) = (row for row in done.rows if row["model"] == "eals")
    assert {name: float(row[name]) for name in expected} == pytest.approx(expected)
    assert float(row["ndcg_low"]) < expected["ndcg"] < float(row["ndcg_high"])
    assert f"Ranked {expected['events']:,} events for" in done.err
    assert "ranked from all that the user did before" in Page(tmp_path / "report.html").text


def test_rcd_learns_in_a_replay(penchant, examples, tmp_path):
    done = penchant(
        *("evaluate", examples / "orders.csv", "--split", "replay", "--model", "eals", *SMALL),
        *("--baseline", "rcd", "--report", tmp_path / "report.html"),
    )
    scores = {row["model"]: float(row["ndcg"]) for row in done.rows}
    train, test = pc.split.by_time(pc.read(examples / "orders.csv"))
    assert scores["rcd"] == pytest.approx(pc.replay(pc.baselines.rcd(train), test, k=10)["ndcg"])
    assert scores["rcd"] != scores["rcd (frozen)"]


def test_a_replay_of_ratings(penchant, examples, tmp_path):
    done = penchant(
        *("evaluate", examples / "ratings.csv", "--split", "replay", "--model", "als", *SMALL),
        *("--baseline", "biases", "--report", tmp_path / "report.html"),
    )
    assert set(done.column("model")) == {"als", "als (frozen)", "biases"}
    assert Page(tmp_path / "report.html").charts[0] == "rmse as events arrive"
    assert "only the models learn" in done.err


@pytest.mark.parametrize("split", ["last", "random", "replay"])
def test_a_few_rows_still_give_a_report(penchant, tmp_path, split):
    data = tmp_path / "few.csv"
    data.write_text("user,item,time\n1,a,2024-01-01\n2,b,2024-01-02\n1,c,2024-01-03\n")
    done = penchant(
        *("evaluate", data, "--split", split, "--model", "eals", *SMALL),
        *("--report", tmp_path / "report.html"),
    )
    assert done.code == 0, done.err
    assert "nan" not in Page(tmp_path / "report.html").text.split()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--model", "svd"], "--model must be one of"),
        (["--baseline", "knn"], "--baseline must be one of"),
        (["--baseline", "bpr", "--no-baselines"], "contradict"),
        (["--metric", "auc"], "metric must be one of"),
        (["--metric", "rmse", "--model", "eals"], "predicts ratings"),
        (["--test-share", 0.3], "needs --split"),
        (["--split", "time", "--test-share", 30], "between 0 and 1"),
        (["--moment", "within", "--split", "replay"], "Leave out --moment"),
        (["--moment", "within", "--metric", "rmse"], "compares lists"),
        (["--split-at", "soon"], "is not a time"),
        (["--split-at", "2024-11-01", "--test-share", 0.2], "Give one"),
        (["--windows", 2, "--split", "last"], "cut by time"),
        (["--lists", "theirs.csv"], "Add --split-at"),
        (["--lists", "theirs.csv", "--windows", 2], "made at one moment"),
        (["--lists", "theirs.csv", "--metric", "percentile_rank"], "have no percentile_rank"),
        (["--lists", "absent.csv", "--split", "time"], "No such file"),
        (["--report", "absent/report.html"], "no folder"),
        (["--report", "same.csv", "-o", "same.csv"], "same file"),
    ],
)
def test_bad_options_are_refused_before_reading(penchant, examples, arguments, words):
    done = penchant("evaluate", examples / "orders.csv", *arguments)
    assert (done.code, done.out) == (1, "")
    assert words in done.err
    assert "Read " not in done.err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--no-time", "--split", "replay"], "no time column"),
        (["--no-value", "--model", "eals", "--model", "als"], "no value column"),
        (["--no-value", "--baseline", "biases"], "use --baseline popular"),
        (["--no-time", "--baseline", "trending"], "trending needs the time"),
        (["--relevant", 1000, "--no-baselines", *SMALL], "nothing to rank"),
    ],
)
def test_data_that_does_not_suit_is_refused(penchant, examples, arguments, words):
    done = penchant("evaluate", examples / "orders.csv", *arguments)
    assert (done.code, done.out) == (1, "")
    assert words in done.err


@pytest.mark.parametrize("command", [["evaluate", "--report"], ["tune", "-o"]])
def test_outputs_never_replace_the_data_and_extras_are_named(
    penchant, tmp_path, monkeypatch, command
):
    data = tmp_path / "data.csv"
    data.write_text("user,item\n1,a\n")
    assert "would replace an input" in penchant(*command, data, data).err
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    assert "extra: pip install" in penchant(*command, tmp_path / "out", data).err


def test_tuned_settings_feed_fit_and_flags_stay_fixed(penchant, examples, tmp_path):
    orders, recipe, model = examples / "orders.csv", tmp_path / "best.json", tmp_path / "model"
    done = penchant("tune", orders, "-o", recipe, "--trials", 8, "--metric", "mrr", *SMALL)
    assert (done.code, done.out) == (0, "")
    assert "Trial 8: mrr" in done.err
    expected = pc.tune(
        pc.read(orders),
        pc.EALS(factors=8, epochs=3),
        trials=8,
        metric="mrr",
        keep=["factors", "epochs"],
    )
    assert f"Best mrr in 8 trials: {expected.score:.4f}" in done.err
    assert penchant("fit", orders, "--recipe", recipe, "-o", model).code == 0
    assert pc.load(model).recipe == expected.recipe
    judged = penchant("evaluate", orders, "--recipe", recipe, "--no-baselines")
    assert "will flatter it" in judged.err


def ratings_file(folder, header, levels):
    rows = [f"u{n % 20},i{n * 7 % 13},{levels[n % len(levels)]}" for n in range(150)]
    (folder / "events.csv").write_text("\n".join([f"user,item,{header}", *rows]))
    return folder / "events.csv"


@pytest.mark.parametrize(
    ("header", "levels", "rated"),
    [
        ("rating", [1], False),
        ("stars", [5], False),
        ("stars", [1, 1, 2], True),
        ("score", [2, 4, 4, 5], True),
        ("quantity", [1, 1, 2], False),
    ],
)
def test_the_commands_agree_on_what_looks_like_ratings(penchant, tmp_path, header, levels, rated):
    data = ratings_file(tmp_path, header, levels)
    for command in (["fit"], ["tune", "--trials", 1]):
        said = penchant(*command, data, "-o", tmp_path / command[0], *SMALL).err
        assert ("--model bayes" in said) == rated
        assert ("an implicit model" in said) == (len(levels) == 1)
    assert ("als" in penchant("evaluate", data, "--no-baselines", *SMALL).column("model")) == rated


def test_likes_are_not_taken_for_ratings(penchant, examples, tmp_path):
    data = (examples / "ratings.csv", "--like-above", 3.5, *SMALL)
    said = penchant("fit", *data, "-o", tmp_path / "model").err
    assert "--model bayes" not in said
    assert "Every rating" not in said
    done = penchant("evaluate", *data, "--baseline", "popular")
    assert set(done.column("model")) == {"blend", "eals", "ials", "popular"}


@pytest.mark.parametrize("command", ["fit", "tune", "evaluate"])
def test_a_rating_model_refuses_equal_ratings(penchant, tmp_path, command):
    data = ratings_file(tmp_path, "rating", [1])
    output = tmp_path / ("model" if command == "fit" else "out.json")
    done = penchant(command, data, "--model", "als", "-o", output)
    assert done.code == 1
    assert "every rating is 1" in done.err
    assert "--model eals" in done.err
    assert not output.exists()


def test_a_blend_is_tuned_and_then_scored_within_its_own_visits(penchant, examples, tmp_path):
    orders, recipe = examples / "orders.csv", tmp_path / "best.json"
    options = ("--model", "blend", "--visit-minutes", 45, *SMALL)
    assert (
        "Best ndcg in 3 trials"
        in penchant("tune", orders, "-o", recipe, "--trials", 3, *options).err
    )
    penchant(
        *("evaluate", orders, "--recipe", recipe, "--moment", "within", "--no-baselines"),
        *("--report", tmp_path / "report.html"),
    )
    page = Page(tmp_path / "report.html")
    assert "within 45 minutes" in page.text
    assert "ndcg@10 by epoch" in page.charts
    assert "because of" in page.text
