"""The report of `penchant evaluate`, in each way that a comparison can end."""

from pathlib import Path

import pandas as pd
import pytest

import penchant as pc
from penchant.cli.main import run
from tests.evaluation.samples import write_fad

EXAMPLES = Path(__file__).parents[2] / "examples"
TEXT = "<img src=x onerror=\"document.title='run'\"></bdi><script>1()</script> & {{ 7*7 }}"
ANSWERS = {
    "model": "Use eals.",
    "ratings": "Use eals.",
    "rule": "Use what is trending: no model beat this simple rule.",
    "system": "Keep the system behind",
    "tie": "it is a tie with eals",
    "replay": "Use eals.",
}


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder, orders = tmp_path_factory.mktemp("reports"), EXAMPLES / "orders.csv"
    train, test = pc.split.by_time(pc.read(orders))
    items, lists = folder / "items.csv", folder / f"<i>{'long' * 20}.csv"
    pd.DataFrame({"sku": train.item_ids, "name": f"{TEXT} {'W' * 200}"}).to_csv(items, index=False)
    theirs = pc.fit(train, pc.EALS(factors=8, epochs=3)).recommend_many(test.user_ids[9:], 10)
    pd.DataFrame(theirs).to_csv(lists, index=False)
    fad = write_fad(folder)
    states = {
        "model": [orders, "--items", items, "--windows", 3],
        "ratings": [EXAMPLES / "ratings.csv", "--model", "als", "--baseline", "biases"],
        "rule": [fad, "--split-at", "2022-01-01", "-k", 1],
        "system": [orders, "--lists", lists, "--split", "time", "--factors", 1],
        "tie": [orders, "--lists", lists, "--split", "time"],
        "replay": [orders, "--split", "replay", "--include-seen"],
    }
    shared = ["--model", "eals", "--baseline", "trending", "--factors", 8, "--epochs", 3]
    for name, flags in states.items():
        words = ["evaluate", *shared, *flags, "--report", folder / f"{name}.html"]
        assert run(list(map(str, words))) == 0
    return lambda name: (folder / f"{name}.html").as_uri()


@pytest.mark.parametrize("state", ANSWERS)
def test_it_opens_on_one_answer_fits_the_screen_and_passes_axe(page, reports, state):
    page.visit(reports(state))
    assert ANSWERS[state] in page.text("#recommendation h2")
    assert page.is_in_view("#recommendation .figure")
    assert page.text("#recommendation pre").startswith("penchant ")
    assert not page.scrolls_sideways()
    assert page.each("td.leader", "each.getBoundingClientRect().right")[0] < page.width
    assert all(page.each("img", "each.naturalWidth"))
    assert page.serious_faults() == []


def test_lists_and_stars_are_apart_and_every_name_is_explained(page, reports):
    page.visit(reports("ratings"))
    assert "Use als" in page.text("#stars .advice h3")
    assert "rmse" not in page.text("#recommendation, #lists")
    for part in ("#lists", "#stars"):
        names = page.each(f"{part} th:not(thead :first-child)")
        assert len(names) > 5
        assert set(names) <= set(page.each(f"{part} dt"))


def test_catalogue_text_and_file_names_stay_text(page, reports):
    page.visit(reports("model"))
    assert TEXT in page.text("article li")
    assert page.each("script, article img") == []
    page.visit(reports("system"))
    assert "<i>long" in page.text("#recommendation h2")
