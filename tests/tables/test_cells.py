"""Numbers, times and bad rows."""

from datetime import date, datetime

import numpy as np
import pytest

import penchant as pc
from penchant.data.interactions import log_of
from tests.tables.helpers import rows_of

MORNING = datetime(2024, 1, 31, 9, 30)


@pytest.fixture
def column(saved, either_size):
    """Reads cells as the third column of a file."""

    def read(name, *cells, delimiter=",", **options):
        lines = [["user", "item", name], *(["1", "2", f'"{cell}"'] for cell in cells)]
        return [row[2] for row in rows_of(saved("\n".join(map(delimiter.join, lines))), **options)]

    return read


@pytest.mark.parametrize(
    ("cells", "delimiter", "numbers"),
    [
        (["0", "-10", "1e3", "+.5", " 2 ", "0.1"], ",", [0, -10, 1000, 0.5, 2, 0.1]),
        (["1.234", "5"], ",", [1.234, 5]),
        (["1,234", "1,234.5"], ",", [1234, 1234.5]),
        (["1,234"], ";", [1.234]),
        (["1.234", "2,5", "1.234.567"], ";", [1234, 2.5, 1234567]),
        (["1 234", "1'234", "\u22123", "(3)", "3-"], ",", [1234, 1234, -3, -3, -3]),
        (["TRUE", "false"], ",", [1, 0]),
        (["1000000.1"], ",", [1000000.1]),
    ],
)
def test_numbers_as_people_write_them(column, cells, delimiter, numbers):
    assert column("value", *cells, delimiter=delimiter) == numbers


@pytest.mark.parametrize(("cell", "delimiter"), [("1,234", ","), ("1.234", ";")])
def test_a_number_with_two_readings_is_neither_guessed_nor_skipped(column, cell, delimiter):
    with pytest.raises(pc.DataError, match=r"line 3.*decimal mark or a thousands"):
        column("value", "1", cell, delimiter=delimiter, on_bad_rows="skip")


@pytest.mark.parametrize(
    "cell",
    [
        *("1706693400", "1706693400000", "1706693400000000000", "1706693400.0", "20240131093000"),
        *("2024-01-31T09:30:00Z", "2024-01-31 09:30", "2024-01-31T15:00:00+05:30"),
        *("2024-01-31 09:30:00 UTC", "2024/01/31 09:30", "31/01/2024 9:30", "31.01.2024 09:30:00"),
        *("1/31/24 9:30 AM", "31 Jan 2024 09:30", "January 31, 2024 9:30 am"),
        "Wed, 31 Jan 2024 09:30:00 GMT",
    ],
)
def test_times_as_people_write_them(column, cell):
    assert column("time", cell) == [MORNING]


def test_the_column_settles_whether_the_day_is_first(column):
    assert column("time", "01/02/2024", "13/02/2024")[0] == datetime(2024, 2, 1)
    assert column("time", "01/02/2024", "02/13/2024")[0] == datetime(2024, 1, 2)


@pytest.mark.parametrize(
    "cells",
    [
        *(["01/02/2024"], ["13/01/2024", "01/13/2024", "01/02/2024"]),
        *(["45322.5"], ["45322", "0"], ["31/01/2024", "45323"]),
    ],
)
def test_times_that_the_column_leaves_open_need_a_format(column, cells):
    with pytest.raises(pc.DataError, match="time_format"):
        column("time", *cells, on_bad_rows="skip")


def test_seconds_from_any_start_are_not_taken_for_spreadsheet_days(column):
    assert column("time", "60", "45000")[1] == datetime(1970, 1, 1, 12, 30)
    assert column("time", "1970/1/1 8:00", "2024/1/31 9:30")[0] == datetime(1970, 1, 1, 8)


@pytest.mark.parametrize("placeholder", ["0", "00000000", "99991231"])
def test_a_placeholder_does_not_turn_dates_into_unix_seconds(column, placeholder):
    times = column("time", "20240131", placeholder, "20240201", on_bad_rows="skip")
    assert (times[0], times[-1]) == (datetime(2024, 1, 31), datetime(2024, 2, 1))


def test_minutes_after_a_dot_are_no_fraction_of_a_second(column):
    with pytest.raises(pc.DataError, match="time_format"):
        column("time", "2024-01-31 09.30")
    assert column("time", "2024-01-31 09.30", time_format="%Y-%m-%d %H.%M") == [MORNING]


@pytest.mark.parametrize("cell", ["1706693400", "1706693400000"])
def test_unix_times_with_no_header_are_not_taken_for_values(saved, cell):
    path = saved(f"1,A,{cell}\n")
    with pytest.raises(pc.DataError, match=r"looks like a Unix time.*time=2"):
        pc.read(path, on_bad_rows="skip")
    assert rows_of(path, time=2) == [(1, "A", MORNING)]
    assert rows_of(saved("1,A,1706693400\n"), value=2) == [(1, "A", 1706693400)]


@pytest.mark.parametrize(
    "text",
    [
        "1,A,1706693400\n1,B,0\n1,C,1706693401\n",
        "1,A,20240131\n1,B,20240201\n",
        "1,A,1706693400,5\n1,B,1706693401,4\n",
    ],
    ids=["with a placeholder", "dates", "before the value"],
)
def test_other_times_with_no_header_are_not_taken_for_values(saved, text):
    with pytest.raises(pc.DataError, match=r"like a (Unix time|date).*time=2"):
        pc.read(saved(text), on_bad_rows="skip")


def test_large_values_with_no_header_stay_values(saved):
    assert rows_of(saved("1,A,20000000\n")) == [(1, "A", 2e7)]
    assert rows_of(saved("1,A,900000000,1706693400\n")) == [(1, "A", 9e8, MORNING)]
    assert rows_of(saved("1,A,1706693400,5\n"), time=2, value=3) == [(1, "A", 5, MORNING)]


def test_a_time_format_is_obeyed(column):
    assert column("time", "01/02/2024", time_format="%d/%m/%Y") == [datetime(2024, 2, 1)]
    assert column("time", "45322.5", time_format="excel") == [datetime(2024, 1, 31, 12)]
    assert column("time", "5000", time_format="milliseconds") == [datetime(1970, 1, 1, 0, 0, 5)]
    with pytest.raises(pc.DataError, match="does not match the time format"):
        column("time", "2024-02-01", time_format="%d/%m/%Y")
    with pytest.raises(pc.SettingsError, match="strptime"):
        column("time", "01/02/2024", time_format="dd/mm/yyyy")


def test_a_later_part_settles_the_dates_of_an_earlier_one(saved):
    first = saved("user,item,date\n1,A,01/02/2024\n", "a.csv")
    second = saved("user,item,date\n2,A,13/02/2024\n", "b.csv")
    assert [row[2].day for row in rows_of([first, second])] == [1, 13]


def test_times_in_memory():
    moments = [MORNING, np.datetime64(MORNING), "2024-01-31T10:30+01:00", 1706693400]
    rows = rows_of({"user": [1] * 5, "item": [1] * 5, "time": [*moments, date(2024, 1, 31)]})
    assert [row[2] for row in rows] == [MORNING] * 4 + [datetime(2024, 1, 31)]


BAD_ROWS = {
    ",B,1,1,0": ("'user'", "user is missing"),
    "2,B,nan,1,0": ("'value'", "value is missing"),
    "2,B,inf,1,0": ("inf", "value is too large"),
    "2,B,1e300,1,0": ("300", "value is too large"),
    "2,B,five,1,0": ("'value': the value ('five')", "value is not a number"),
    "2,B,1,-1,0": ("'weight': the weight (-1.0)", "weight is negative"),
    "2,B,1,1,2023-02-29": ("'time': the time ('2023-02-29')", "time is not a time"),
    "2,B,1,1,0,extra": ("more than 5 cells", "row has more than 5 cells"),
    '2,"B,1,1,0': ("quote", "row has a quote that is not closed"),
    "user,item,value,weight,time": ("'user'", "user repeats the header"),
}


@pytest.mark.usefixtures("either_size")
@pytest.mark.parametrize("row", BAD_ROWS)
def test_a_bad_row_is_named_or_skipped_and_counted(saved, row):
    path = saved(f"Title\nuser,item,value,weight,time\n1,A,1,1,0\n\n{row}\n3,C,1,1,0\n")
    detail, cause = BAD_ROWS[row]
    with pytest.raises(pc.DataError) as raised:
        pc.read(path)
    for part in (f"{path}, line 5", detail, "--skip-bad-rows"):
        assert part in str(raised.value)
    data = pc.read(path, on_bad_rows="skip")
    assert (data.user_ids.tolist(), data.item_ids.tolist()) == ([1, 3], ["A", "C"])
    assert (data.skipped_rows, log_of(data).skipped) == (1, {cause: 1})


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e300, None])
def test_a_bad_value_in_memory_names_its_row_and_column(bad):
    with pytest.raises(pc.DataError, match=r"row 1 .*column 'rating'"):
        pc.read({"user": [1, 2], "item": [1, 2], "rating": [1, bad]})


@pytest.mark.parametrize("text", ["", "user,item\n", "user,item\n,A\n"])
def test_a_file_with_no_good_rows_is_refused(saved, text):
    with pytest.raises(pc.DataError, match="no events"):
        pc.read(saved(text), on_bad_rows="skip")


def test_a_message_holds_no_control_characters(saved):
    with pytest.raises(pc.DataError) as raised:
        pc.read(saved("user,item,value\n1,A,\x1b[2Jgone\n"))
    assert str(raised.value).isprintable()
