import json

import numpy as np
import pytest

import penchant as pc
from penchant.cli.recipe_options import flag_of
from penchant.model.recipe import specs_of
from penchant.model.registry import PRESETS
from penchant.parallel import available_cores
from penchant.tables.threads import reading_thread_count


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "plain.csv").write_text("user,item\n1,a\n1,b\n2,a\n3,c\n")
    return tmp_path


@pytest.fixture
def fit(penchant, folder):
    return lambda *arguments: penchant("fit", *arguments, "-o", "out.penchant")


def fitted():
    return pc.load("out.penchant")


def test_the_command_gives_the_library_s_model(shop, examples):
    expected = pc.fit(pc.read(examples / "orders.csv"))
    assert pc.load(shop).recipe == expected.recipe
    np.testing.assert_array_equal(pc.load(shop).item_factors, expected.item_factors)


def test_says_what_it_read_and_skipped(fit, folder):
    (folder / "in.csv").write_text("Who,What,N\n1,a,2\n,a,1\n,b,1\n2,b,x\n2,a,1\n3,b,1\n")
    (folder / "names.csv").write_text("item,name\na,Apple\nz,Zest\n")
    columns = ["--user", "who", "--item", "1", "--value", "N"]
    done = fit("in.csv", *columns, "--skip-bad-rows", "--labels", "names.csv")
    assert (done.code, done.out) == (0, "")
    assert "3 events of 3 users and 2 items" in done.err
    assert "user = Who, item = What, value = N" in done.err
    assert "Skipped 3 rows" in done.err
    assert "user is missing (2)" in done.err
    assert "Labels for 1 of 2 items" in done.err

    refused = fit("in.csv", *columns)
    assert refused.code == 1
    assert "--skip-bad-rows" in refused.err


def test_reading_flags_reach_the_reader(fit, folder):
    rows = "u~i~kind~trust~day\nZoë~a~view~0.5~03/04/2024\nZoë~a~buy~2~05/04/2024\n"
    (folder / "in.txt").write_text(rows, encoding="cp1252")
    flags = "--user u --item i --weight trust --time day --time-format %d/%m/%Y --delimiter ~"
    flags += " --encoding cp1252 --event kind --event-values view=1,buy=5"
    assert fit("in.txt", *flags.split()).code == 0
    history = fitted().history("Zoë")
    assert (history["value"][0], history["weight"][0]) == (6, 2)
    assert history["time"][0] == np.datetime64("2024-04-05")


def test_several_files_and_roles_switched_off(fit, folder):
    for name in "ab":
        (folder / f"{name}.csv").write_text(f"user,item,value,time\n1,{name},9,2024-01-01\n")
    assert fit("a.csv", "b.csv", "--no-value", "--no-time").code == 0
    assert fitted().history(1)["value"].tolist() == [1, 1]
    assert fitted().trained_until is None


def test_side_tables_take_columns_and_their_own_encoding(fit, folder):
    (folder / "items.csv").write_text(
        "item,name,nom,n\na,Coffee,Café,1\nb,Tea,Thé,0\nc,Egg,Oeuf,50\n", encoding="cp1252"
    )
    refused = fit("plain.csv", "--labels", "items.csv")
    assert refused.code == 1
    assert "--side-encoding" in refused.err

    flags = "--labels items.csv --label-column nom --exposure items.csv --exposure-column n"
    assert fit("plain.csv", *flags.split(), "--side-encoding", "cp1252").code == 0
    assert fitted().history(1)["label"].tolist() == ["Café", "Thé"]
    expected = pc.fit(pc.read("plain.csv").with_item_exposure({"a": 1, "b": 0, "c": 50}))
    assert fitted().losses == expected.losses


def test_every_setting_has_a_flag(penchant):
    words = penchant("fit", "--help").out.split()
    for recipe in PRESETS.values():
        assert {flag_of(name) for name in specs_of(type(recipe))} <= set(words)


def test_help_gives_each_model_s_default(penchant):
    text = " ".join(penchant("fit", "--help").out.split())
    assert text.startswith("Usage: penchant fit [OPTIONS] DATA... ")
    assert "Arguments: DATA Events" in text
    assert f"Default: {pc.EALS().epochs} (eals" in text
    assert f"{pc.ExplicitSGD().regularization} (sgd, svdpp, timesvdpp)" in text


def test_flags_override_a_recipe_file(fit, folder, examples):
    recipe = {"kind": "ExplicitALS", "factors": 3, "epochs": 9, "seed": 4}
    (folder / "recipe.json").write_text(json.dumps(recipe), encoding="utf-8-sig")
    flags = ["--recipe", "recipe.json", "--epochs", 2, "--seed", 0, "--no-biases"]
    assert fit(examples / "ratings.csv", *flags).code == 0
    expected = pc.ExplicitALS(factors=3, epochs=2, biases=False)
    assert fitted().recipe == pc.fit(pc.read(examples / "ratings.csv"), expected).recipe


def test_warm_start_and_validation(fit, shop, examples):
    orders, events = examples / "orders.csv", examples / "events.csv"
    assert fit(orders, "--epochs", 1, "--start-from", shop).code == 0
    warm = pc.fit(pc.read(orders), pc.EALS(epochs=1), start_from=pc.load(shop))
    assert fitted().losses == warm.losses
    assert fit(orders, "--epochs", 200, "--validation", events).code == 0
    assert len(fitted().losses) < 200


def test_threads_limit_reading_and_training(fit, monkeypatch):
    seen = []
    real = pc.fit

    def watched(*arguments, threads, **options):
        seen.append((threads, reading_thread_count()))
        return real(*arguments, threads=threads, **options)

    monkeypatch.setattr(pc, "fit", watched)
    assert fit("plain.csv", "--threads", 1).code == 0
    assert seen == [(1, 1)]
    assert reading_thread_count() == available_cores()


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        ("--model svd", "one of eals, ials, als"),
        ("--learning-rate 0.1", "--model sgd or svdpp or timesvdpp"),
        ("--no-biases", "--no-biases does not apply to eals"),
        ("--model als --attributes plain.csv", "--attributes does not apply to als"),
        ("--history-log plain.csv", "--history-log does not apply"),
        ("--model svdpp --no-history --history-log plain.csv", "contradict"),
        ("--model ials --exposure plain.csv", "--model eals"),
        ("--factors 0", "--factors must be a whole number from 1"),
        ("--alpha -1", "--alpha must be a number from 0"),
        ("--alpha nan", "--alpha must be a number from 0"),
        ("--solver fast", "'cg'"),
        ("--model als --recipe plain.csv", "Give one"),
        ("--recipe plain.csv", "is not a recipe"),
        ("--label-column name", "needs --labels"),
        ("--labels absent.csv", "absent.csv"),
        ("--start-from plain.csv", "plain.csv"),
        ("--value v --no-value", "contradict"),
        ("--event e --event-values view", "view=1,buy=5"),
        ("--event e --event-values view=much", "a number for each type"),
        ("--event e --event-values a=1,a=2", "twice"),
        ("--threads 0", "threads must be from 1"),
        ("--device abacus", "abacus"),
    ],
)
def test_a_mistake_is_refused_before_reading(fit, folder, flags, remedy):
    done = fit("plain.csv", *flags.split())
    assert done.code == 1
    assert done.err.startswith("Error: ")
    assert remedy in done.err
    assert not (folder / "out.penchant").exists()


@pytest.mark.parametrize(
    ("flags", "remedy"), [("--half-life-days 7", "--time"), ("--model als", "--value")]
)
def test_a_setting_that_lacks_its_column_is_refused(fit, folder, flags, remedy):
    done = fit("plain.csv", *flags.split())
    assert done.code == 1
    assert remedy in done.err
    assert not (folder / "out.penchant").exists()


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("absent/m.penchant", "no folder"),
        (".", "is a folder"),
        ("link", "replace an input"),
        ("january.CSV.gz", "looks like a table"),
    ],
)
def test_the_output_is_checked_before_reading(penchant, folder, output, cause):
    (folder / "link").symlink_to("plain.csv")
    before = (folder / "plain.csv").read_text()
    done = penchant("fit", "plain.csv", "-o", output)
    assert done.code == 1
    assert done.err.startswith("Error: ")
    assert cause in done.err
    assert (folder / "plain.csv").read_text() == before


def test_online_retail_prints_product_names(penchant, fit, public_data):
    orders = public_data / "online-retail" / "online_retail.csv.gz"
    flags = "--user CustomerID --item StockCode --value Quantity --skip-bad-rows --epochs 2"
    done = fit(orders, *flags.split(), "--labels", orders)
    assert "406,829 events of 4,372 users" in done.err
    assert "Skipped 135,080 rows" in done.err
    labels = penchant("recommend", "out.penchant", 17850).column("label")
    assert len(labels) == 10
    assert all(" " in label for label in labels)
