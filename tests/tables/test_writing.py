import csv
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import penchant as pc
from penchant.tables.writing import FORMATS, write_table

FORMULAS = ["=1+1", "+1", "-1+2", "@SUM(A1)", "\t=1", "\r=1", " =1", '=HYPERLINK("x","y")']
HARMLESS = ["-1", "007", "a,b", 'say "hi"', "two\nlines", " padded ", "Zoë", "a;=1"]


def chunks(texts):
    for text in texts:
        yield {"item": np.array([text], object), "score": np.array([-0.1], np.float32)}


@pytest.mark.parametrize(("name", "delimiter"), [("out.csv", ","), ("out.tsv", "\t")])
def test_a_formula_stays_text_and_other_text_is_untouched(tmp_path, name, delimiter):
    assert write_table(chunks(FORMULAS + HARMLESS), tmp_path / name) == 16
    with open(tmp_path / name, newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter=delimiter))
    assert [row["item"] for row in rows] == ["'" + text for text in FORMULAS] + HARMLESS
    assert {row["score"] for row in rows} == {"-0.1"}


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("out.json", lambda path: json.loads(path.read_bytes())),
        ("out.jsonl", lambda path: list(map(json.loads, path.read_bytes().splitlines()))),
        ("out.parquet", lambda path: pd.read_parquet(path).to_dict("records")),
    ],
)
def test_json_and_parquet_keep_text_exact(tmp_path, name, load):
    write_table(chunks(FORMULAS + HARMLESS), tmp_path / name)
    assert [row["item"] for row in load(tmp_path / name)] == FORMULAS + HARMLESS


@pytest.mark.parametrize("name", [*FORMATS, "csv.gz"])
def test_what_is_written_reads_back(tmp_path, name):
    rng = np.random.default_rng(0)
    columns = {
        "user": np.array([2**53 + 1, -1] * 50),
        "item": np.array(["007", "a,b"] * 50, object),
        "value": (rng.normal(size=100) * 10.0 ** rng.integers(-9, 9, 100)).astype(np.float32),
    }
    write_table([columns], tmp_path / f"out.{name}")
    found = pc.read(tmp_path / f"out.{name}").columns()
    np.testing.assert_equal(found | {"value": found["value"].astype(np.float32)}, columns)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_failed_write_leaves_the_old_file_whole(saved, name):
    def failing():
        yield from chunks("ab")
        raise OSError("No space left on device")

    path = saved("old", name)
    with pytest.raises(OSError, match="No space"):
        write_table(failing(), path)
    assert [(each.name, each.read_text()) for each in path.parent.iterdir()] == [(name, "old")]


def test_an_unknown_extension_lists_the_known_ones(tmp_path):
    with pytest.raises(pc.SettingsError, match=r"\.csv.*\.parquet"):
        write_table(chunks("a"), tmp_path / "out.xyz")


def test_a_closed_pipe_ends_quietly():
    script = (
        "import itertools, numpy; from penchant.tables.writing import write_table;"
        "write_table(itertools.repeat({'n': numpy.arange(1000)}))"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as writer:
        assert writer.stdout.readline() == b"n\n"
        writer.stdout.close()
        assert (writer.stderr.read(), writer.wait()) == (b"", 0)
