"""Random tables, written in random layouts, read back equal."""

import csv
import io
import json
from datetime import datetime, timedelta
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import penchant as pc
from penchant.tables import compiled_parser, delimited, text_codes
from tests.tables.helpers import rows_of, write_workbook

EPOCH = datetime(1970, 1, 1)
TRICKY_IDS = ["007", "1E3", "#5", "a/b c", "Zoë", 'say "hi"', "a,b", "a;b", "x|y", "=1+1"]
HEADERS = [
    ["user", "item", "rating", "timestamp"],
    ["Customer ID", "SKU", "Quantity", "Date"],
    [" userId", "movieId ", "VALUE", "time"],
]
TIME_FORMS = {
    "seconds": lambda time: str((time - EPOCH) // timedelta(seconds=1)),
    "milliseconds": lambda time: str((time - EPOCH) // timedelta(milliseconds=1)),
    "iso": datetime.isoformat,
    "zoned": lambda time: f"{time + timedelta(minutes=330)}+05:30",
    "day first": lambda time: f"{time:%d/%m/%Y %H:%M:%S}",
    "month first": lambda time: f"{time.month}/{time.day}/{time:%Y %I:%M:%S %p}",
}

integers = st.integers(-(2**63), 2**63 - 1) | st.integers(0, 50)
texts = st.sampled_from(TRICKY_IDS) | st.from_regex(r"[g-mé][a-z0-9_é-]{0,20}x", fullmatch=True)
times = st.integers(3 * 10**8, 4 * 10**9).map(lambda seconds: EPOCH + timedelta(seconds=seconds))


@st.composite
def tables(draw, integers=integers):
    users, items = (draw(st.sampled_from([integers, texts, integers | texts])) for _ in range(2))
    values = st.integers(-(10**6), 10**6).map(lambda hundredths: hundredths / 100)
    rows = draw(st.lists(st.tuples(users, items, values, times), min_size=1, max_size=12))
    # A day past the twelfth settles the order of dates.
    return [*rows, (draw(users), draw(items), 0.5, datetime(2024, 1, 31))]


def as_read_from_text(rows):
    users, items, values, moments = zip(*rows, strict=True)
    ids = [c if all(type(each) is int for each in c) else map(str, c) for c in (users, items)]
    return list(zip(*ids, values, moments, strict=True))


@st.composite
def delimited_texts(draw, rows):
    delimiter = draw(st.sampled_from([",", "\t", ";", "|", "::", "  "]))
    quote_all, headed, decimal_comma = (draw(st.booleans()) for _ in range(3))
    spell_time = TIME_FORMS[draw(st.sampled_from(list(TIME_FORMS)))]
    order = draw(st.permutations(range(4))) if headed else range(4)

    def line(cells):
        special = {'"', delimiter[0]}
        cells = [str(cells[at]) for at in order]
        quoted = ('"' + cell.replace('"', '""') + '"' for cell in cells)
        pairs = zip(cells, quoted, strict=True)
        return delimiter.join(q if quote_all or special & set(c) else c for c, q in pairs)

    mark = "," if decimal_comma and delimiter == ";" else "."
    lines = [line([u, i, str(v).replace(".", mark), spell_time(t)]) for u, i, v, t in rows]
    for filler in draw(st.lists(st.sampled_from(["", " ", delimiter * 3]), max_size=2)):
        lines.insert(draw(st.integers(0, len(lines))), filler)
    if headed:
        titles = draw(st.sampled_from([[], ["Sales report"], ["Sales", "", "Made on Monday"]]))
        lines = [*titles, line(draw(st.sampled_from(HEADERS))), *lines]
    ending = draw(st.sampled_from(["\n", "\r\n", "\r"]))
    start, end = draw(st.sampled_from(["", "\ufeff"])), draw(st.sampled_from(["", ending]))
    return start + ending.join(lines) + end


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("round-trip")


def as_if_large(path, **options):
    with (
        patch.object(delimited, "_COMPILED_FROM", 0),
        patch.object(compiled_parser, "_BLOCK_BYTES", 50),
    ):
        return outcome(path, **options)


def outcome(path, **options):
    try:
        data = pc.read(path, **options)
    except pc.DataError as error:
        return str(error)
    return rows_of(data), data.skipped_rows


@settings(max_examples=60)
@given(tables(), st.data())
def test_delimited_text(folder, rows, data):
    path = folder / "events.txt"
    path.write_bytes(data.draw(delimited_texts(rows)).encode())
    assert outcome(path) == as_if_large(path) == (as_read_from_text(rows), 0)


@settings(max_examples=20)
@given(tables(), st.sampled_from(list(TIME_FORMS)), st.booleans(), st.booleans())
def test_json(folder, rows, form, as_array, ascii_only):
    records = [dict(zip(HEADERS[0], (*r[:3], TIME_FORMS[form](r[3])), strict=True)) for r in rows]
    lines = [json.dumps(each, ensure_ascii=ascii_only) for each in records]
    path = folder / "events.json"
    path.write_text(json.dumps(records, indent=1) if as_array else "\n".join(lines), "utf-8")
    assert rows_of(path) == as_read_from_text(rows)


@settings(max_examples=10)
@given(tables(st.integers(-(10**14), 10**14)), st.sampled_from(HEADERS), st.integers(0, 2))
def test_workbooks(folder, rows, header, titles):
    rows = [tuple("formula" if cell == "=1+1" else cell for cell in row) for row in rows]
    sheet = [*[["Sales"], []][:titles], header, *rows]
    assert rows_of(write_workbook(folder / "events.xlsx", Sales=sheet)) == as_read_from_text(rows)


ODD_CELLS = st.sampled_from(
    [
        *("", " ", "7", "07", "-7", "-0", "+7", "7.0", "7.", ".5", "1.234", "-12.500", "1,5"),
        *("1e2", "0x10", "9223372036854775807", "9223372036854775808", "-9223372036854775808"),
        *("0.1234567890123456", "123456789.25", "nan", "a", " a", 'a"', '"', '""', "é", ":"),
        *("2024-02-29 23:59:59", "2023-02-29 00:00:00", "2024-01-01T24:00:00", "2024-01-01"),
        *("1900-03-01T00:00:00.123456789Z", "2024-12-31T10:00:00.5-03:30", "1700000000"),
    ]
)


@settings(max_examples=60)
@given(
    st.lists(st.lists(ODD_CELLS, min_size=3, max_size=5), max_size=6),
    st.sampled_from([",", "\t", "::"]),
    st.sampled_from(["1700000000", "2024-01-01 00:00:00"]),
    st.booleans(),
)
def test_a_files_size_never_changes_how_it_is_read(folder, rows, delimiter, time, well_quoted):
    rows = [HEADERS[0], ["1", "2", "0.25", time], *rows]
    if well_quoted and delimiter != "::":
        csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    else:
        text = io.StringIO("\n".join(map(delimiter.join, rows)))
    path = folder / "odd.txt"
    path.write_bytes(text.getvalue().encode())
    options = {"on_bad_rows": "skip", "delimiter": delimiter}
    assert as_if_large(path, **options) == outcome(path, **options)


def test_a_regular_file_needs_no_database(saved, monkeypatch):
    monkeypatch.setattr(delimited, "connection", None)
    path = saved('user,item,rating,time\r\n1,"a ""b""",2.5,2024-03-01 09:30:00\r\n\r\n')
    assert as_if_large(path) == ([(1, 'a "b"', 2.5, datetime(2024, 3, 1, 9, 30))], 0)


def test_texts_keep_their_codes_as_the_table_is_compiled_and_grows(monkeypatch):
    monkeypatch.setattr(text_codes, "_COMPILED_FROM", 300)
    monkeypatch.setattr(text_codes, "_BATCH", 16)
    rng, numbering, expected = np.random.default_rng(0), text_codes.TextCodes(), {}
    for _ in range(30):
        pieces = [b"\0" * (n % 3) + str(n).encode() * (n % 9) for n in rng.integers(900, size=100)]
        lengths = np.array(list(map(len, pieces)))
        text = np.frombuffer(bytearray(b"".join(pieces) + b"overflow"), np.uint8)
        codes = numbering.codes(text, np.cumsum(lengths) - lengths, lengths)
        assert codes.tolist() == [expected.setdefault(each, len(expected)) for each in pieces]
    assert numbering.texts() == list(expected)
