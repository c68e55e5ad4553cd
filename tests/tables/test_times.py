"""A time means the same wherever it is given, and whatever is beside it."""

from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import penchant as pc
from penchant.tables.times import to_microseconds
from tests.tables.helpers import rows_of

MORNING = datetime(2024, 1, 31, 9, 30)
MIXED = [20240131, 1706693400, 1706693400000, 202401310930, 20240131093000]
MEANT = [datetime(2024, 1, 31)] + [MORNING] * 4


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    days = np.datetime64("2024-01-01") + rng.integers(60, size=400)
    events = {role: rng.integers(12, size=400) for role in ("user", "item", "value")}
    return pc.fit(pc.read(events | {"time": days}), pc.ExplicitSGD(factors=2, temporal=True))


@given(st.datetimes(datetime(1900, 1, 1), datetime(2099, 12, 31)), st.sampled_from([8, 12, 14]))
def test_digits_spell_the_same_time_as_for_strptime(moment, digits):
    text = f"{moment:%Y%m%d%H%M%S}"[:digits]
    expected = np.datetime64(datetime.strptime(text.ljust(14, "0"), "%Y%m%d%H%M%S"), "us")
    for cell in (text, int(text), float(text)):
        assert to_microseconds([cell, 5], "times", True)[0] == expected.astype(np.int64)


@pytest.mark.parametrize("cell", [20230229, 20241301, 20240100, 202401312400, 20240131.5])
def test_digits_that_spell_no_date_are_refused(cell):
    with pytest.raises(pc.DataError, match="is not a time"):
        to_microseconds([cell], "times", True)


@pytest.mark.usefixtures("either_size")
@pytest.mark.parametrize("cells", [MIXED, [*MIXED[:-1], "2024-01-31 09:30"]])
def test_forms_may_be_mixed_in_a_table(saved, cells):
    path = saved("user,item,time\n" + "".join(f"1,2,{cell}\n" for cell in cells))
    for source in (path, {"user": [1] * 5, "item": [2] * 5, "time": cells}):
        assert [row[2] for row in rows_of(source)] == MEANT


def test_a_count_of_steps_stays_one_as_it_passes_the_dates():
    steps = np.arange(20_230_000, 20_250_000, 7)
    times = pc.read({"user": steps, "item": steps, "time": steps}).columns()["time"]
    np.testing.assert_equal(times, steps.astype("M8[s]"))


def test_forms_may_be_mixed_in_an_update(model):
    live = pc.OnlineModel(model)
    live.update(["new"] * 5, range(5), values=[3] * 5, times=MIXED)
    history = live.history("new")
    assert history["time"][np.argsort(history["item"])].tolist() == MEANT


def test_questions_take_a_date_written_as_a_number(model):
    written, number, old = (
        model.recommend(1, exclude_seen=False, time=t).scores for t in ("2024-01-31", 20240131, 5)
    )
    assert list(written) == list(number) != list(old)
    np.testing.assert_equal(*(model.predict([1] * 5, [2] * 5, times=t) for t in (MIXED, MEANT)))


@pytest.mark.parametrize("zone", [None, "UTC", "Asia/Kolkata", "-03:30"])
@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_every_type_of_timestamp(tmp_path, unit, zone):
    times = pa.array([MORNING.replace(tzinfo=UTC), None], pa.timestamp(unit, zone))
    table = pa.table({"user": [1, 1], "item": [2, 2], "time": times})
    pq.write_table(table, tmp_path / "events.parquet")
    for source in (table, tmp_path / "events.parquet"):
        assert rows_of(source, on_bad_rows="skip") == [(1, 2, MORNING)]
