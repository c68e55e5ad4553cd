"""The limits that docs/limits.md states."""

import bz2
import gzip
import lzma
import tomllib
import zipfile
from pathlib import Path

import numpy as np
import pytest

import penchant as pc
from penchant import limits, memory
from penchant.data import id_columns
from penchant.extras import require_extra
from penchant.tables import sources
from penchant.tables.temporary import TemporaryFolder
from tests.tables.helpers import rows_of, write_workbook

ROOT = Path(__file__).parents[2]


@pytest.mark.usefixtures("either_size")
def test_the_length_of_an_id(saved):
    longest = "a" * limits.MAX_ID_LENGTH
    assert rows_of(saved(f"user,item\n1,{longest}\n")) == [(1, longest)]
    for too_long in (longest + "a", "9" * 5000):
        with pytest.raises(pc.DataError, match=r"line 2.*over 1,024 characters"):
            pc.read(saved(f"user,item\n1,{too_long}\n"))


@pytest.mark.usefixtures("either_size")
@pytest.mark.parametrize("above", [0, 300])
def test_the_length_of_a_line(saved, above):
    start = "user,item,note\n" + "1,A,\n" * above
    note = "é" * (limits.MAX_LINE_LENGTH - 4)
    assert len(pc.read(saved(f"{start}2,B,{note}\n"))) == above + 1
    with pytest.raises(pc.DataError, match=f"line {above + 2} is over 1,048,576 characters"):
        pc.read(saved(f"{start}2,B,{note}x\n"))


def test_the_number_of_columns(saved):
    with pytest.raises(pc.DataError, match="over 4,096 columns"):
        pc.read(saved(",".join(map(str, range(limits.MAX_COLUMNS + 1)))))


@pytest.mark.parametrize("users", [list("abcd"), np.arange(3000), np.arange(3000) * 10**9])
def test_the_number_of_ids(monkeypatch, users):
    monkeypatch.setattr(id_columns, "MAX_IDS", 3)
    with pytest.raises(pc.DataError, match="over 3 users or items"):
        pc.read({"user": users, "item": [1] * len(users)})


@pytest.mark.parametrize("packing", [gzip, bz2, lzma])
def test_how_far_a_packed_file_may_grow(saved, monkeypatch, packing):
    repetitive = saved(packing.compress(b"1,A\n" * 50_000), "repetitive.csv.gz")
    assert len(pc.read(repetitive)) == 50_000
    monkeypatch.setattr(sources, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(pc.DataError, match="over 200 times its size"):
        pc.read(repetitive)
    ordinary = "".join(f"{user},A\n" for user in range(5000))
    assert len(pc.read(saved(packing.compress(ordinary.encode())))) == 5000


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(
    "content", [gzip.compress(b"1,A\n", mtime=0), b"1 A\n"], ids=["gz", "spaces"]
)
def test_a_full_temporary_disk_is_named(saved, tmp_path, monkeypatch, content):
    (full := tmp_path / "copy").symlink_to("/dev/full")
    monkeypatch.setattr(TemporaryFolder, "new_path", lambda self: full)
    with pytest.raises(pc.DataError, match=r"has no room.*set TMPDIR"):
        pc.read(saved(content))


def test_deeply_nested_json_is_a_bad_row(saved):
    path = saved('{"user": 1, "item": 1}\n{"user": ' + "[" * 10**5 + "\n", "events.jsonl")
    with pytest.raises(pc.DataError, match="line 2"):
        pc.read(path)


@pytest.mark.parametrize("declared", [b"A1:B2", b"A1:XFD1048576"])
def test_a_sheet_with_a_far_cell_is_refused_before_it_is_unpacked(tmp_path, declared):
    path = write_workbook(tmp_path / "small.xlsx", Orders=[["user", "item"], [1, 2]])
    far = b'<row r="1048576"><c r="XFD1048576"><v>1</v></c></row></sheetData>'
    with zipfile.ZipFile(path) as small, zipfile.ZipFile(tmp_path / "wide.xlsx", "w") as wide:
        for name in small.namelist():
            content = small.read(name).replace(b"A1:B2", declared)
            wide.writestr(name, content.replace(b"</sheetData>", far))
    with pytest.raises(pc.DataError, match="spans over 100,000,000 cells"):
        pc.read(tmp_path / "wide.xlsx")


def test_a_fit_that_cannot_fit_in_memory_says_what_it_needs(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 2**30)
    data = pc.read({"user": np.arange(200_000), "item": np.arange(200_000)})
    with pytest.raises(pc.SettingsError, match=r"needs about \d\.\d GiB.*1\.0 GiB is available"):
        pc.fit(data, pc.EALS(factors=2048))


def test_a_missing_dependency_names_its_extra():
    require_extra("tune", "json")
    with pytest.raises(ImportError, match=r'needs absent_package\..*"penchant\[tune\]"') as raised:
        require_extra("tune", "json", "absent_package")
    assert isinstance(raised.value, pc.PenchantError)


def test_the_docs_state_the_limits_and_the_extras():
    page = (ROOT / "docs/limits.md").read_text("utf-8")
    for name in (name for name in dir(limits) if name.startswith("MAX_")):
        assert f"{int(getattr(limits, name)):,}" in page, name
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    for extra in project["optional-dependencies"]:
        assert f"`[{extra}]`" in page
