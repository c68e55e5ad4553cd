"""`penchant evaluate` beside another system and over windows, and the commands that it prints."""

import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

import penchant as pc
from tests.cli.test_evaluate import SMALL, Page
from tests.evaluation.samples import write_fad

AT = "2024-11-15"


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def paste(penchant):
    """Runs each printed command, with its words split by a real shell."""

    def run(done):
        assert done.code == 0, done.err
        lines = [line.strip() for line in done.err.splitlines() if line.startswith("    penchant ")]
        script = "\n".join([r"""penchant() { printf '%s\0' "$@" END; }""", *lines])
        shell = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True)
        results = []
        for call in shell.stdout.split("\0END\0")[:-1]:
            words = call.split("\0")
            results.append(penchant(*words, *["--trials", 1] * (words[0] == "tune")))
            assert results[-1].code == 0, results[-1].err
        return lines, results

    return run


def test_the_printed_command_fits_the_same_model_from_awkward_data(penchant, paste, examples):
    orders, name = pd.read_csv(examples / "orders.csv"), "./-Zoë's $HOME;\t<b>orders.csv"
    orders.columns = ["who is it", "what's `it`", "how many", "when"]
    orders["when"] = pd.to_datetime(orders["when"]).dt.strftime("%d/%m/%Y %H:%M")
    orders.to_csv(name, sep="|", index=False, encoding="cp1252")
    shutil.copy(examples / "products.csv", "my products.csv")
    flags = (
        *("--user", "who is it", "--item", "what's `it`", "--no-value", "--time", "when"),
        *("--time-format", "%d/%m/%Y %H:%M", "--delimiter", "|", "--skip-bad-rows"),
        *("--labels", "my products.csv", "--label-column", "name", "--label-column", "brand"),
        *("--model", "eals", "--seed", 3, *SMALL),
    )
    done = penchant("evaluate", name, *flags, "--baseline", "popular", "--report", "report.html")
    (line,), _ = paste(done)
    assert line in Page(Path("report.html")).text
    assert penchant("fit", name, *flags, "-o", "expected").code == 0
    printed, expected = pc.load("eals.penchant"), pc.load("expected")
    assert printed.recipe == expected.recipe
    assert printed.recommend(1193) == expected.recommend(1193)


def test_each_command_leaves_out_what_its_model_does_not_take(penchant, paste, examples, tmp_path):
    (tmp_path / "my own.json").write_text('{"kind": "EALS"}')
    done = penchant(
        *("evaluate", examples / "ratings.csv", "--recipe", "my own.json", "--model", "svdpp"),
        *("--attributes", examples / "customers.csv", "--attribute-column", "home", *SMALL),
        *("--history-log", examples / "orders.csv", "--missing-weight", 9, "--no-temporal"),
        "--no-baselines",
    )
    paste(done)
    assert pc.load("my own.penchant").recipe.missing_weight == 9
    assert pc.load("svdpp.penchant").recipe.attributes


@pytest.mark.parametrize("rule", ["popular", "trending"])
def test_when_a_simple_rule_wins_the_command_gives_its_list(penchant, paste, tmp_path, rule):
    done = penchant(
        *("evaluate", write_fad(tmp_path), "--split-at", "2022-01-01", "--model", "eals", *SMALL),
        *("--baseline", rule, "-k", 1),
    )
    assert "no model beat this simple rule" in done.err
    _, (_, listed, _) = paste(done)
    assert listed.column("item")[0] == "hit"


def test_another_system_is_scored_beside_ours(penchant, paste, examples, tmp_path):
    train, test = pc.split.by_time(pc.read(examples / "orders.csv"), at=AT)
    lists = pd.DataFrame(pc.fit(train, pc.EALS(factors=16)).recommend_many(test.user_ids[5:], 10))
    lists.loc[0, "item"] = "not in the events"
    lists.to_csv("theirs.csv", index=False, encoding="utf-16")
    command = ("evaluate", examples / "orders.csv", "--lists", "theirs.csv", "--split-at", AT)
    command += ("--model", "eals", "--factors", 1, "--baseline", "popular")
    done = penchant(*command, "--side-encoding", "utf-16", "--report", "report.html")
    expected = pc.evaluate(lists, test, train=train)
    assert (done.rows[0]["model"], done.rows[0]["kind"]) == ("theirs.csv (lists)", "lists")
    assert {name: float(done.rows[0][name]) for name in expected} == pytest.approx(expected)
    for text in (done.err, Page(tmp_path / "report.html").text):
        assert "Keep the system behind theirs.csv: it beats" in text
        assert f"has no list for {expected['cold_users']} of" in text
    paste(done)
    assert "would replace an input" in penchant(*command, "-o", "theirs.csv").err


def test_each_window_is_a_split_of_its_own(penchant, examples, tmp_path):
    command = ("evaluate", examples / "orders.csv", "--windows", 2, "--split-at", AT, *SMALL)
    command += ("--model", "eals", "--baseline", "popular")
    done = penchant(*command)
    assert f"until {AT}" in done.err
    assert done.column("window") == ["1", "1", "2", "2"]
    rest, newest = pc.split.by_time(pc.read(examples / "orders.csv"), at=AT)
    train, test = pc.split.by_time(rest, len(newest) / len(rest))
    expected = pc.evaluate(pc.fit(train, pc.EALS(factors=8, epochs=3)), test)["ndcg"]
    assert float(done.rows[2]["ndcg"]) == pytest.approx(expected)

    done = penchant(*command, "--format", "table", "--report", "report.html")
    assert "It led in 2 of the 2 windows" in done.err
    for text in (done.out, Page(tmp_path / "report.html").text):
        assert f"{expected:.4f}" in text
