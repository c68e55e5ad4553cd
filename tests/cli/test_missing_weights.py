"""The flags for missing weights of low rank."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import penchant as pc
from tests.missing_weights.samples import random_weights, table_of, weighed
from tests.oracle import random_events

FLAGS = ("--user-missing-weights", "users.csv", "--item-missing-weights", "items.csv")
SMALL = ("--factors", 5, "--epochs", 3)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tables = random_events(extras=False), *map(table_of, random_weights())
    for name, table in zip(("events", "users", "items"), tables, strict=True):
        pd.DataFrame(table).to_csv(f"{name}.csv", index=False)


def test_fit_info_and_update(penchant):
    fitted = penchant("fit", "events.csv", *FLAGS, *SMALL, "-o", "m.penchant")
    assert "Missing weights in 3 columns for 28 of 30 users and 19 of 20 items." in fitted.err
    data = weighed(random_events(extras=False), random_weights())
    expected = pc.fit(data, pc.EALS(factors=5, epochs=3))
    np.testing.assert_array_equal(pc.load("m.penchant").item_factors, expected.item_factors)
    assert "may, june, july" in penchant("info", "m.penchant").out
    assert penchant("update", "m.penchant", "events.csv", *FLAGS, "-o", "m.penchant").code == 0


def test_evaluate_gives_them_to_eals_alone(penchant):
    command = ("evaluate", "events.csv", "--model", "eals", "--model", "ials", "--no-baselines")
    plain, weighted = (
        {
            row["model"]: row["ndcg"]
            for row in penchant(*command, *SMALL, *flags, "--format", "csv").rows
        }
        for flags in ((), FLAGS)
    )
    assert plain["ials"] == weighted["ials"]
    assert plain["eals"] != weighted["eals"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (FLAGS[:2], "go together"),
        ((*FLAGS, "--model", "ials"), "does not apply to ials"),
        ((*FLAGS, "--popularity-exponent", 0.5), "Leave out --popularity-exponent"),
    ],
)
def test_flags_that_cannot_work_are_refused(penchant, flags, message):
    refused = penchant("fit", "events.csv", *flags, "-o", "m.penchant")
    assert refused.code
    assert message in refused.err


def test_update_refuses_them_for_a_model_without(penchant, shop):
    refused = penchant("update", shop, "events.csv", *FLAGS, "-o", "m.penchant")
    assert "fitted without --user-missing-weights" in refused.err


def test_update_gives_a_catalogues_new_item_its_own_weights(penchant):
    assert penchant("fit", "events.csv", *FLAGS, *SMALL, "-o", "m.penchant").code == 0
    Path("news.csv").write_text("user,item\n3,50\n")
    Path("items.csv").write_text("item,may,june,july\n50,40,0,0\n")
    Path("stock.csv").write_text("item,price\n50,3\n")
    found = []
    for catalogue in ((), ("--items", "stock.csv")):
        done = penchant("update", "m.penchant", "news.csv", *FLAGS, *catalogue, "-o", "n.penchant")
        assert done.code == 0
        found.append(pc.load("n.penchant").item_factors)
    np.testing.assert_array_equal(*found)
