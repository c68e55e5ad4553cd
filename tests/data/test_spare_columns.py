"""Columns that have no role: none that looks useful is dropped without a word."""

import re
import warnings
from datetime import datetime
from pathlib import Path

import pandas as pd
import pytest

import penchant as pc
from tests.tables.helpers import rows_of

FILES = Path(__file__).with_name("files")
SHOP = {"user": "Email", "item": "Lineitem sku"}


def advice(source, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        pc.read(source, **options)
    return re.findall(r"Use it with \S+=.*? \((--.*?)\)", " ".join(str(w.message) for w in caught))


def test_the_flags_for_unused_columns_are_named():
    assert advice(FILES / "reviews.jsonl") == ["--time 'unixReviewTime'"]
    assert advice(FILES / "shop-export.csv", **SHOP) == [
        "--value 'Lineitem quantity'",
        "--time 'Paid at'",
    ]
    assert advice(FILES / "shop-export.csv", **SHOP, value=False, time=False) == []


@pytest.mark.parametrize(
    ("name", "cells", "role"),
    [
        ("wann", ["31.01.2024", "01.02.2024"], "time"),
        ("when", ["01/02/2024", "03/04/2024"], "time"),
        ("t", [1706693400000, 1706693500000], "time"),
        ("day", [20240131, 20240201], "time"),
        ("seen", [datetime(2024, 1, 31)] * 2, "time"),
        ("reviewTime", ["09 13, 2009", "08 1, 2011"], "time"),
        ("added", ["Tue Apr 03 18:00:09 +0000 2012"] * 2, "time"),
        ("logged", ["31/Jan/2024:10:00:00 +0000"] * 2, "time"),
        ("DAY", [1, 2], "time"),
        ("behavior_type", ["pv", "fav"], "event"),
        ("Menge", [1, 3], "value"),
        ("hours", [0.5, 273.0], "value"),
        ("Book-Rating", [5, 5], "value"),
        ("what", ["view", "addtocart"], "event"),
        ("order_id", [1706693400, 1706693401], None),
        ("note", ["fine", "too small"], None),
        ("Unnamed: 0", [0, 1], None),
    ],
)
def test_a_column_is_judged_by_its_header_and_its_cells(saved, name, cells, role):
    frame = pd.DataFrame({"user": [1, 2], "item": ["a", "b"], name: cells})
    expected = [f"--{role} {name!r}"] if role else []
    assert advice(frame) == advice(saved(frame.to_csv(index=False))) == expected


def test_a_column_with_no_header_is_named_by_its_position(saved):
    assert advice(saved("x,A,1,1706693400\n"), user=2, item=1) == ["--time 3"]


def test_an_orders_lines_share_the_time_of_its_first():
    rows = rows_of(FILES / "shop-export.csv", **SHOP, time="Paid at", value="Lineitem quantity")
    days = [day for day in range(1, 11) for _ in range(2)]
    assert [row[3] for row in rows] == [datetime(2024, 3, day, 9, 15) for day in days]


def test_an_order_with_no_time_does_not_take_anothers(saved):
    text = (
        "A,1,a,2024-01-01\nA,1,b,\nB,1,c,\nB,1,d,\nC,2,e,2024-01-03\nC,2,f,\nD,2,g,never\nD,2,h,\n"
    )
    data = pc.read(saved("order,user,item,date\n" + text), on_bad_rows="skip")
    assert [(item, time.day) for _, item, time in rows_of(data)] == [
        ("a", 1),
        ("b", 1),
        ("e", 3),
        ("f", 3),
    ]


def test_missing_times_with_no_order_to_share_stay_missing(saved):
    with pytest.raises(pc.DataError, match="time is missing"):
        pc.read(saved("user,item,date\n1,a,2024-01-01\n1,b,\n2,c,2024-01-02\n2,d,\n"))


def test_a_header_may_declare_its_type(saved):
    assert rows_of(FILES / "typed-headers.inter")[0] == (
        0,
        100,
        1,
        datetime(2023, 11, 14, 22, 13, 20),
    )
    assert rows_of(saved("user (int64),item:string\n1,a\n"), user="user") == [(1, "a")]
