"""Converting cells to times: microseconds since 1970, in UTC."""

from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from penchant.errors import SettingsError
from penchant.parallel import spans
from penchant.tables.cells import (
    MISSING,
    BadCell,
    Cells,
    Fault,
    cells_of,
    convert_others,
    faults_where,
    refuse_faults,
    text_of,
)
from penchant.tables.dates import (
    MICROSECONDS_A_DAY,
    UnknownOrderError,
    digit_dates,
    orders_seen,
    parse_date,
)
from penchant.tables.threads import for_blocks

UNITS = ("seconds", "milliseconds", "excel")

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_EARLIEST = (datetime.min.replace(tzinfo=UTC) - _EPOCH) // _MICROSECOND
_LATEST = (datetime.max.replace(tzinfo=UTC) - _EPOCH) // _MICROSECOND
_EXCEL_EPOCH_DAYS = 25_569
_SPREADSHEET_DAYS = range(20_000 * 10**6, 80_000 * 10**6)  # 1954 to 2119, if misread as seconds
_FIRST_REAL_TIME = 3 * 10**14  # in 1979: earlier times are more likely a count of steps
_FIRST_LONG_DATE = 19 * 10**15  # 19000101000000, if misread as milliseconds
_BLOCK = 2**16

_AS_ISO = "Write it as 2024-01-31T09:30:00Z or as Unix seconds"
_NOT_A_TIME = ("is not a time", _AS_ISO)
_GIVE_FORMAT = 'Give the form, such as time_format="%d/%m/%Y %H:%M" (--time-format)'


def is_dated(newest: int | None) -> bool:
    """Whether a model with this newest time follows the calendar, and not a count of steps."""
    return newest is None or newest > _FIRST_REAL_TIME


def to_microseconds(times: Any, name: str, dated: bool) -> np.ndarray:
    """A list or array of times as new int64, or a `DataError` naming the first bad one."""
    cells = cells_of(times, name)
    microseconds, faults = TimeReader(remedy=_AS_ISO, dated=dated).convert(cells)
    refuse_faults(cells, faults, name)
    return microseconds


def _unfaulted(count: int, faults: list[Fault]) -> np.ndarray:
    good = np.ones(count, bool)
    for fault in faults:
        good[fault.rows] = False
    return good


def _like_spreadsheet_days(cells: Cells, times: np.ndarray) -> np.ndarray:
    """The numbers in that range, unless others early in 1970 show that seconds are meant."""
    plain = [text_of(cell).replace(".", "", 1).isdecimal() for cell in cells.others]
    typed = None if cells.typed is None else np.ones(cells.count, bool)
    early = cells.by_row(typed, np.array(plain, bool))
    early &= (times > 0) & (times < 365 * MICROSECONDS_A_DAY)
    rows = early & (times >= _SPREADSHEET_DAYS.start) & (times < _SPREADSHEET_DAYS.stop)
    return rows & np.array_equal(rows, early)


@dataclass
class TimeReader:
    """Reads a column of times. What one part of a source settles holds for its other parts."""

    time_format: str | None = None
    remedy: str = _GIVE_FORMAT
    dated: bool = True  # 20240131 is a date, and not a step of a count
    orders: set[bool] = field(default_factory=set)

    def __post_init__(self) -> None:
        if self.time_format is None or self.time_format in UNITS:
            return
        try:
            if "%" not in self.time_format:
                raise ValueError
            datetime.strptime(_EPOCH.strftime(self.time_format), self.time_format)
        except Exception:  # strptime lets errors of the regular expression module through
            raise SettingsError(
                f'time_format (--time-format) must be a strptime pattern such as "%d/%m/%Y", or '
                f"one of {', '.join(UNITS)}; got {self.time_format!r}."
            ) from None

    def read(self, cells: Cells, from_text: bool) -> tuple[np.ndarray, list[Fault]]:
        """As `convert`, for a whole column, which shows whether small numbers count steps."""
        times, faults = replace(self, dated=False).convert(cells)
        if self.time_format or (cells.typed is not None and cells.typed.dtype.kind == "M"):
            return times, faults
        if not len(times) or _FIRST_REAL_TIME <= times.min() <= times.max() < _FIRST_LONG_DATE:
            return times, faults
        dated, dated_faults = self.convert(cells)
        dates = (dated != times) & _unfaulted(cells.count, dated_faults)
        early = (times < _FIRST_REAL_TIME) & ~dates
        if dates.any() and dates.sum() >= (early & (times > 0)).sum():
            times, faults = dated, dated_faults
            if 2 * dates.sum() >= cells.count:  # exports write 0 where they have no date
                faults += faults_where(early & _unfaulted(cells.count, faults), *_NOT_A_TIME)
        if from_text:
            faults += faults_where(
                _like_spreadsheet_days(cells, times),
                "could count either a spreadsheet's days or Unix seconds",
                'Say which with time_format="excel" or "seconds" (--time-format)',
                True,
            )
        return times, faults

    def convert(self, cells: Cells) -> tuple[np.ndarray, list[Fault]]:
        """Microseconds for every row, and the rows where they are unusable."""
        if self._has_pattern and cells.typed is not None and cells.typed.dtype.kind != "M":
            cells = cells.as_others()
        if self.time_format is None:
            self.orders |= orders_seen(cell for cell in cells.others if isinstance(cell, str))
        day_first = next(iter(self.orders)) if len(self.orders) == 1 else None
        others, faults = convert_others(cells, partial(self._time, day_first), 0)
        converted = None
        if cells.typed is not None:
            given, typed = cells.typed, np.empty(cells.count, np.int64)
            for_blocks(cells.count, lambda at: np.copyto(typed[at], self._typed_times(given[at])))
            if len(typed) and typed.min() < _EARLIEST:
                missing = cells.typed != cells.typed
                faults += faults_where(missing, *MISSING)
                faults += faults_where((typed < _EARLIEST) & ~missing, *_NOT_A_TIME)
            converted = typed
        times = cells.by_row(converted, np.array(others, np.int64))
        if cells.clock is not None:
            for start, stop in spans(cells.count, _BLOCK):
                times[start:stop] += cells.clock[start:stop] * np.int64(10**6)
        return times, faults

    @property
    def _has_pattern(self) -> bool:
        return self.time_format is not None and self.time_format not in UNITS

    def _typed_times(self, array: np.ndarray) -> np.ndarray:
        """Microseconds, or a number below `_EARLIEST` for what is not a time."""
        times = self._counted_times(array)
        if self.dated and self.time_format is None and array.dtype.kind in "iuf":
            for rows, dates in digit_dates(array):
                times[rows] = dates.view(np.int64)
        return times

    def _counted_times(self, array: np.ndarray) -> np.ndarray:
        """As `_typed_times`, taking every number as a count of seconds or other units."""
        if array.dtype == np.int32 and self.time_format in (None, "seconds"):
            return array * np.int64(10**6)
        with np.errstate(all="ignore"):
            if array.dtype == "M8[us]":
                times, usable = array.view(np.int64), np.True_
            elif array.dtype.kind == "M":
                days = array.astype("M8[D]").view(np.int64)
                usable = (np.abs(days) < 10**7) & (array == array)
                times = np.where(usable, array, array.dtype.type("NaT")).astype("M8[us]")
                times = times.view(np.int64)
            else:
                numbers = array.astype(np.float64, copy=False)
                scaled = self._scaled(numbers)
                usable = (np.abs(scaled) < 1e18) & (array.dtype.kind != "b")
                times = scaled.astype(np.int64)
                if array.dtype.kind in "iu" and self.time_format is None:
                    nanoseconds = np.abs(numbers) >= 1e17  # too long for a float
                    if nanoseconds.any():
                        times[nanoseconds] = array[nanoseconds] // 1000
        return np.where(usable & (times <= _LATEST), times, _EARLIEST - 1)

    def _scaled(self, numbers: np.ndarray) -> np.ndarray:
        if self.time_format == "excel":
            return np.rint((numbers - _EXCEL_EPOCH_DAYS) * (MICROSECONDS_A_DAY / 1000)) * 1000
        sizes = np.abs(numbers)
        if self.time_format == "milliseconds":
            return np.rint(numbers * 1e3)
        if self.time_format == "seconds" or sizes.max() < 1e11:
            return np.rint(numbers * 1e6)
        # 1e11 is the year 5138 in seconds and 1973 in milliseconds, and so on for finer units.
        scale = np.select([sizes < 1e11, sizes < 1e14, sizes < 1e17], [1e6, 1e3, 1.0], 1e-3)
        return np.rint(numbers * scale)

    def _time(self, day_first: bool | None, cell: Any) -> int:
        if self._has_pattern and not isinstance(cell, date | np.datetime64):
            try:
                cell = datetime.strptime(text_of(cell), str(self.time_format))
            except ValueError:
                raise BadCell(
                    "does not match the time format", "Correct it or time_format (--time-format)"
                ) from None
        elif isinstance(cell, str):
            cell = self._from_text(cell.strip(), day_first)
        if isinstance(cell, date):
            moment = cell if isinstance(cell, datetime) else datetime(*cell.timetuple()[:3])
            moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
            microseconds = int((moment - _EPOCH) // _MICROSECOND)
            if _EARLIEST <= microseconds <= _LATEST:
                return microseconds
        elif isinstance(cell, np.datetime64 | Real | Decimal):
            array = np.array([float(cell) if isinstance(cell, Decimal) else cell])
            if array.dtype.kind in "iufM" and (found := self._typed_times(array)[0]) >= _EARLIEST:
                return int(found)
        raise BadCell(*_NOT_A_TIME)

    def _from_text(self, text: str, day_first: bool | None) -> float | datetime:
        try:
            return int(text) if text.isdecimal() else float(text)
        except ValueError:
            pass
        try:
            return parse_date(text, day_first)
        except UnknownOrderError:
            cause = "could have either the day or the month first"
            if self.orders:
                cause += ", since the column has dates of both kinds"
            raise BadCell(cause, self.remedy, True) from None
        except ValueError:
            raise BadCell("is not a time", self.remedy) from None
