"""Commands read back what they wrote, say what they left unused, and refuse endless files."""

import csv
import gzip
import os
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import penchant as pc
from penchant.tables import sources
from penchant.tables.formulas import guarded, unguarded

FILES = Path(__file__).parents[1] / "data" / "files"
ODD_IDS = ["=d", "'=d", "''=d", "@a", "+1 pack", "-x", "-5", "'a", "\tb", " c ", "e,f", '="7"']


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """A model in which users and items both have the odd ids."""
    path = tmp_path_factory.mktemp("odd") / "odd.penchant"
    events = {"user": ODD_IDS * 2, "item": ODD_IDS + ODD_IDS[1:] + ODD_IDS[:1]}
    pc.fit(pc.read(events), pc.EALS(factors=3)).save(path)
    return path


@given(st.text("'=-+@5. a\t"))
def test_the_guard_is_safe_and_comes_off(text):
    assert unguarded(guarded(text)) == text
    assert not guarded(text).lstrip(" ").startswith(("=", "+", "@", "-a"))


@pytest.mark.parametrize("name", ["l.csv", "l.tsv", "l.csv.gz", "l.json", "l.jsonl", "l.parquet"])
def test_lists_and_predictions_read_back(penchant, odd, tmp_path, name):
    lists, again = tmp_path / name, tmp_path / f"again-{name}"
    expected = penchant("recommend", odd, "--all").rows
    assert penchant("recommend", odd, "--all", "-o", lists).code == 0
    assert penchant("predict", odd, lists, "-o", again).code == 0
    done = penchant("predict", odd, again)
    assert "new to the model" not in done.err
    assert done.rows == [{key: row[key] for key in ("user", "item", "score")} for row in expected]


def test_a_written_list_reads_as_events_with_the_same_ids(penchant, tmp_path):
    model, lists = tmp_path / "m.penchant", tmp_path / "l.csv"
    penchant("fit", FILES / "signed-ids.csv", "-o", model)
    penchant("recommend", model, "--all", "-o", lists)
    assert set(pc.read(lists).user_ids) == set(pc.read(FILES / "signed-ids.csv").user_ids)
    with open(lists, newline="") as file:
        assert not any(row["user"][0] in "=+@" for row in csv.DictReader(file))


def test_an_apostrophe_in_another_programs_file_is_part_of_the_id(tmp_path):
    (path := tmp_path / "events.csv").write_text("user,item\n1,=d\n1,'=d\n")
    assert pc.read(path).item_ids.tolist() == ["'=d", "=d"]


@pytest.mark.parametrize("name", ["l.csv", "l.json", "l.parquet"])
def test_a_written_list_serves_as_candidates_or_exclusions(penchant, odd, tmp_path, name):
    everything = penchant("recommend", odd, "@a").column("item")
    penchant("recommend", odd, "@a", "-n", 6, "-o", tmp_path / name)
    for flag, expected in (
        ("--candidates-from", everything[:6]),
        ("--exclude-from", everything[6:]),
    ):
        assert penchant("recommend", odd, "@a", flag, tmp_path / name).column("item") == expected


def test_a_column_cut_from_a_written_list_serves_as_candidates(penchant, odd, tmp_path):
    (path := tmp_path / "items.txt").write_text("'-x\n\"e,f\"\n'''=d\n=d\n")
    found = penchant("recommend", odd, "@a", "--candidates-from", path).column("item")
    assert set(found) == {"'-x", "e,f", "'''=d", "'=d"}


def test_unused_columns_are_named(penchant, tmp_path):
    flags = ("--user", "Email", "--item", "Lineitem sku", "-o", tmp_path / "m.penchant")
    said = " ".join(penchant("fit", FILES / "shop-export.csv", *flags).err.split())
    assert "Other columns: 'Name', 'Paid at', 'Lineitem quantity'," in said
    assert said.count("--time 'Paid at'") == said.count("--value 'Lineitem quantity'") == 1


@pytest.mark.parametrize("flag", ["--labels", "--exposure", "--attributes", "--history-log"])
def test_a_side_table_gets_the_delimiter_that_it_needs(penchant, tmp_path, flag):
    def fit(events, side, *flags):
        (tmp_path / "events").write_text("user,item,rating\n1,1,4\n2,2,3\n".replace(",", events))
        (tmp_path / "side").write_text("1,1\n2,2\n".replace(",", side))
        model = ("--model", "eals" if flag in ("--labels", "--exposure") else "svdpp")
        return penchant(
            "fit",
            tmp_path / "events",
            flag,
            tmp_path / "side",
            *model,
            "--epochs",
            1,
            "-o",
            tmp_path / "m",
            *flags,
        )

    assert "--side-delimiter" in fit(",", "~").err
    assert fit(",", "~", "--side-delimiter", "~").code == 0
    assert fit("~", "~", "--delimiter", "~").code == 0
    assert fit("~", ",", "--delimiter", "~").code == 0


@pytest.mark.skipif(not Path("/dev/zero").exists(), reason="needs an endless device")
@pytest.mark.parametrize("device", ["/dev/zero", "/dev/urandom"])
def test_an_endless_device_is_refused(penchant, shop, examples, tmp_path, device):
    for command in (
        ("recommend", shop, 1001, "--candidates-from", device),
        ("similar", shop, "TEA-01", "--exclude-from", device),
        ("predict", shop, device),
        ("fit", examples / "orders.csv", "--labels", device, "-o", tmp_path / "m"),
    ):
        said = penchant(*command).err
        assert ("1,048,576 characters" if device == "/dev/zero" else "not UTF-8") in said


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
def test_an_endless_pipe_of_good_rows_is_refused(tmp_path, monkeypatch):
    def write():
        with suppress(BrokenPipeError), open(pipe, "wb") as file:
            while True:
                file.write(b"1,2\n" * 4096)

    monkeypatch.setattr(sources, "MAX_PIPE_BYTES", 2**21)
    os.mkfifo(pipe := tmp_path / "pipe")
    (writer := threading.Thread(target=write, daemon=True)).start()
    with pytest.raises(pc.DataError, match="limit of 2,097,152 bytes"):
        pc.read(pipe)
    writer.join()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_list_of_items_has_a_limit(penchant, shop, tmp_path, monkeypatch, pack):
    (path := tmp_path / "items").write_bytes(pack(b"TEA-01\n" * 200))
    command = ("recommend", shop, 1001, "--exclude-from", path)
    assert penchant(*command).code == 0
    monkeypatch.setattr("penchant.data.id_lists.MAX_ID_LIST_BYTES", 1000)
    assert "limit of 1,000 bytes" in penchant(*command).err
