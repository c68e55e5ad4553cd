"""Each dependency at work. `scripts/check-lowest` runs this on their lowest versions."""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.csv
import pytest

import penchant as pc
from tests.server.harness import running

pytestmark = pytest.mark.slow

ORDERS = Path(__file__).parents[1] / "examples" / "orders.csv"


def penchant(*arguments):
    """Run a command in a process of its own, and give its notes."""
    command = [sys.executable, "-c", "from penchant.cli.main import main; main()", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert not any(noise in done.stderr for noise in ("leak", "Warning", "Traceback")), done.stderr
    return done.stderr


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    path = tmp_path_factory.mktemp("shop") / "shop.penchant"
    penchant("fit", ORDERS, "--labels", ORDERS.with_name("products.csv"), "-o", path)
    return path


def test_the_command_line_and_the_library_give_one_list(shop, tmp_path):
    fitted = pc.fit(pc.read(ORDERS), progress=True)
    assert np.array_equal(pc.load(shop).item_factors, fitted.item_factors)
    for name, read in (("list.csv", pd.read_csv), ("list.parquet", pd.read_parquet)):
        penchant("recommend", shop, "1001", "-o", tmp_path / name)
        assert read(tmp_path / name)["item"].tolist() == fitted.recommend(1001).items


def workbook(folder):
    book = openpyxl.Workbook()
    for row in csv.reader(ORDERS.read_text().splitlines()):
        book.active.append([int(cell) if cell.isdigit() else cell for cell in row])
    book.save(folder / "orders.xlsx")
    return folder / "orders.xlsx"


@pytest.mark.parametrize(
    "source",
    [workbook, lambda _: pd.read_csv(ORDERS), lambda _: pyarrow.csv.read_csv(ORDERS)],
    ids=["xlsx", "pandas", "arrow"],
)
def test_other_sources_read_as_the_text_does(source, tmp_path):
    np.testing.assert_equal(pc.read(source(tmp_path)).columns(), pc.read(ORDERS).columns())


def test_the_server_answers_and_learns(shop, tmp_path):
    with running(shop, tmp_path / "state") as server:
        best = server.listed("1001")[0]
        assert best == pc.load(shop).recommend(1001).items[0]
        server.send({"user": "1001", "item": best})
        assert best not in server.listed("1001")
        for path in ("/", "/healthz", "/metrics", "/openapi.json", "/v1/model"):
            assert server.http.get(path).status_code == 200, path
        assert server.http.post("/v1/predict", json={"nonsense": 1}).status_code == 422


def test_tuning_and_the_report(tmp_path):
    assert len(pc.tune(pc.read(ORDERS), trials=3, keep=["factors"]).trials) == 3
    penchant("evaluate", ORDERS, "--model", "eals", "--report", tmp_path / "report.html")
    assert "Training loss" in (tmp_path / "report.html").read_text(encoding="utf-8")
