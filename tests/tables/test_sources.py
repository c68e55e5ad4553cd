"""Sources other than delimited text."""

import bz2
import subprocess
import sys
import tarfile
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

import penchant as pc
from tests.tables.helpers import rows_of, write_workbook

COLUMNS = {
    "user": [2**53 + 1, 2],
    "item": ["007", "7"],
    "rating": [0.1, 3.0],
    "time": [datetime(2024, 1, 31, 9, 30), datetime(1960, 1, 1)],
}
EXPECTED = list(zip(*COLUMNS.values(), strict=True))


def in_tokyo(columns):
    frame = pd.DataFrame(columns)
    return frame.assign(time=frame.time.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"))


TABLES = {
    "dict": dict,
    "arrays": lambda columns: {name: np.array(column) for name, column in columns.items()},
    "pandas": pd.DataFrame,
    "pandas, nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas, categories": lambda columns: pd.DataFrame(columns).astype("category"),
    "pandas, indexed": lambda columns: pd.DataFrame(columns).set_index(["user", "item"]),
    "pandas, zoned": in_tokyo,
    "polars": pl.DataFrame,
    "polars, lazy": pl.LazyFrame,
    "arrow": pa.table,
    "arrow, zoned": lambda columns: pa.table(in_tokyo(columns)),
    "arrow, stream": lambda columns: pa.table(columns).to_reader(),
}


@pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)
def test_tables_in_memory(make):
    assert rows_of(make(COLUMNS)) == EXPECTED


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_null_in_a_table_is_a_missing_cell(make):
    with pytest.raises(pc.DataError, match=r"row 1 .*column 'user'.* is missing"):
        pc.read(make({"user": [1, None], "item": ["a", "b"]}))


def test_a_sparse_matrix_has_users_as_rows():
    assert rows_of(scipy.sparse.csr_array([[0, 2.5], [0, 0], [1, 0]])) == [(0, 1, 2.5), (2, 0, 1)]


def test_the_callers_arrays_are_neither_changed_nor_shared():
    users, values = np.arange(5, 5005, dtype=np.int32), np.ones(5000, np.float32)
    data = pc.read({"user": users, "item": users, "value": values})
    assert users[0] == 5
    users[0] = values[0] = 0
    assert rows_of(data)[0] == (5, 5, 1)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"user": [1, 2], "item": [1]}, "one length"),
        ([(1, 2)], "dict of columns"),
        ("no-such-file.csv", "Cannot read no-such-file.csv"),
        (pa.table({"user": [[1]], "item": [1]}), "cannot be read as ids"),
    ],
)
def test_what_is_no_table_of_events(source, message):
    with pytest.raises(pc.DataError, match=message):
        pc.read(source)


def test_parquet(tmp_path, saved):
    pd.DataFrame(COLUMNS).to_parquet(path := tmp_path / "events.parquet")
    assert rows_of(path) == EXPECTED
    with pytest.raises(pc.DataError, match="not a whole Parquet file"):
        pc.read(saved(path.read_bytes()[:-10], "cut.parquet"))


def test_a_folder_is_its_parts_in_order(saved, tmp_path):
    saved("user,item\n3,C\n", "parts/part-10.csv")
    saved("item,user\nB,2\n", "parts/part-2.csv")
    saved("", "parts/part-3.csv")
    pd.DataFrame({"user": [1], "item": ["A"]}).to_parquet(tmp_path / "parts/part-1.parquet")
    for ignored in ("_SUCCESS", ".part-2.csv.crc", "_temporary/part-4.csv", "README.md"):
        saved("user,item\n9,Z\n", f"parts/{ignored}")
    assert rows_of(tmp_path / "parts") == [(1, "A"), (2, "B"), (3, "C")]


def test_a_folders_packed_parts_are_read(saved):
    saved("user,item\n1,A\n", "parts/may.csv")
    path = saved(bz2.compress(b"user,item\n2,B\n"), "parts/june.csv.bz2")
    assert rows_of(path.parent) == [(2, "B"), (1, "A")]


@pytest.mark.parametrize(
    ("other", "message"), [("may.csv.gz", "two copies"), ("_delta_log/0.json", "Delta Lake")]
)
def test_a_folder_that_would_repeat_rows_is_refused(saved, other, message):
    saved("user,item\n1,A\n", f"parts/{other}")
    with pytest.raises(pc.DataError, match=message):
        pc.read(saved("user,item\n1,A\n", "parts/may.csv").parent)


def test_parts_must_have_the_same_roles(saved):
    with pytest.raises(pc.DataError, match=r"b\.csv has columns for user, item, value"):
        pc.read([saved("user,item\n1,A\n", "a.csv"), saved("user,item,rating\n1,A,1\n", "b.csv")])


@pytest.mark.parametrize(
    "text",
    [
        '{"user": 1, "item": "A"}\n{"item": "B", "user": "2", "more": {"a": [1]}}',
        '\ufeff{"user": 1, "item": "A"}\r\n\r\n{"user": 2.0, "item": "B"}\r\n',
        '[{"user": 1, "item": "A"},\n {"user": 2, "item": "B"}]',
        '```json\n// orders\n{"user": 1, "item": "A"}\n{"user": 2, "item": "B"}\n```\n',
    ],
)
def test_json(saved, text):
    assert rows_of(saved(text, "events.jsonl")) == [(1, "A"), (2, "B")]


@pytest.mark.parametrize("line", ['{"user": 2, "it', "[1, 2]", '{"user": [2], "item": "B"}'])
def test_a_bad_line_of_json_is_named_or_skipped(saved, line):
    path = saved(f'{{"user": 1, "item": "A"}}\n\n{line}\n', "events.jsonl")
    with pytest.raises(pc.DataError, match="line 3"):
        pc.read(path)
    assert rows_of(path, on_bad_rows="skip") == [(1, "A")]


def test_a_workbooks_table_is_found_and_its_bad_rows_placed(tmp_path):
    sheet = [["Orders"], [], ["user", "item"], [1, "007"], [], [2, 7], [None, 8]]
    path = write_workbook(tmp_path / "a.xlsx", Notes=[["Read me", "first"]], Orders=sheet)
    with pytest.raises(pc.DataError, match="sheet 'Orders', row 7, column 'user'"):
        pc.read(path)
    assert rows_of(path, on_bad_rows="skip") == [(1, "007"), (2, "7")]


def test_the_id_na_among_a_workbooks_text_is_kept(tmp_path):
    sheet = [["user", "item"], [1, "NA"], [2, 7], [3, "EU"]]
    path = write_workbook(tmp_path / "a.xlsx", Orders=sheet)
    assert rows_of(path) == [(1, "NA"), (2, "7"), (3, "EU")]


def test_a_workbook_with_several_tables_is_not_read_in_part(tmp_path):
    sheet = [["user", "item"], [1, 2]]
    with pytest.raises(pc.DataError, match="'May', 'June'"):
        pc.read(write_workbook(tmp_path / "a.xlsx", May=sheet, June=sheet))


def test_a_small_file_loads_neither_numba_nor_a_dataframe_library(saved):
    script = (
        "import sys, penchant; penchant.read(sys.argv[1]);"
        "print(sys.modules.keys() & {'numba', 'scipy', 'pandas', 'polars'})"
    )
    command = [sys.executable, "-c", script, saved("user,item\n1,A\n")]
    assert subprocess.check_output(command, text=True) == "set()\n"


def test_a_tar_archive_is_not_taken_for_text(saved, tmp_path):
    with tarfile.open(tmp_path / "events.tar.gz", "w:gz") as archive:
        archive.add(saved("user,item\n1,A\n"), "events.csv")
    with pytest.raises(pc.DataError, match="tar archive"):
        pc.read(tmp_path / "events.tar.gz")
