"""Parsing dates and times as people write them."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime

import numpy as np

MICROSECONDS_A_DAY = 86_400_000_000

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {"sept": 9} | {
    spelling: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for spelling in (name, name[:3])
}
_WRITTEN = re.compile(
    r"""(?:[a-z]{3,9},\ )?
    (?: (?P<year>\d{4}) [-/.] (?P<month>\d\d?) [-/.] (?P<day>\d\d?)
      | (?P<first>\d\d?) [-/.] (?P<second>\d\d?) (?:[/.]|-(?=\d{4})) (?P<last>\d{4}|\d\d)
      | (?: (?P<before>\d\d?) \.?[-\ ] (?P<name>[a-z]{3,9}) \.?[-\ ]
          | (?P<leading_name>[a-z]{3,9}) \.?\ (?P<after>\d\d?) ,?\  ) (?P<named_year>\d{4}|\d\d) )
    (?: (?:,?\s+|T) (?P<hour>\d\d?) (?P<minutes>:\d\d (?::\d\d (?:[.,]\d+)?)?) \s* (?P<half>[ap]m)?
        \s* (?:UTC|GMT|Z)? (?P<offset>[-+]\d\d (?::?\d\d)?)? )?""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
# fromisoformat takes the 30 of 09.30 for a fraction of a second.
_DOTTED_CLOCK = re.compile(r"[T ]\d\d(:\d\d)?[.,]")


class UnknownOrderError(Exception):
    """A date is valid with the day first and with the month first, and the two differ."""


def orders_seen(texts: Iterable[str]) -> set[bool]:
    """True if some date can only have the day first, False if some can only have the month."""
    seen = set()
    for text in texts:
        if (parts := _parts(text)) and parts["first"]:
            low, high = sorted((int(parts["first"]), int(parts["second"])))
            if 1 <= low <= 12 < high <= 31:
                seen.add(high == int(parts["first"]))
    return seen


def parse_date(text: str, day_first: bool | None) -> datetime:
    """Raises `ValueError` for what is no date, and `UnknownOrderError` for want of `day_first`."""
    if not _DOTTED_CLOCK.search(text):
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    if not (parts := _parts(text)):
        raise ValueError(text)
    if parts["first"]:
        year, month, day = parts["last"], int(parts["first"]), int(parts["second"])
        if day_first is None and month != day and min(month, day) >= 1 and max(month, day) <= 12:
            raise UnknownOrderError
        if month > 12 or (day_first and day <= 12):
            month, day = day, month
    elif parts["year"]:
        year, month, day = parts["year"], int(parts["month"]), int(parts["day"])
    else:
        year, day = parts["named_year"], int(parts["before"] or parts["after"])
        month = _MONTH_NUMBERS.get((parts["name"] or parts["leading_name"]).lower(), 0)
    if len(year) == 2:
        year = ("19" if year >= "69" else "20") + year  # as strptime does
    hour = int(parts["hour"] or 0)
    if parts["half"] and hour <= 12:
        hour = hour % 12 + (12 if parts["half"].lower() == "pm" else 0)
    return datetime.fromisoformat(
        f"{year}-{month:02}-{day:02}T{hour:02}{parts['minutes'] or ':00'}{parts['offset'] or ''}"
    )


def digit_dates(numbers: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Find numbers written like 20240131, 202401310930 or 20240131093000, from 1900 to 2099.

    Gives a mask and the times under it, for each length found. 20240231 gives NaT.
    """
    low, high = float(numbers.min()), float(numbers.max())
    for day in (1, 10**4, 10**6):  # what one day adds to the number
        if high < 19e6 * day or low >= 1e8 * day:
            continue
        with np.errstate(all="ignore"):
            wide = numbers.astype(np.float64)
        # Exports write 99991231 for "never".
        rows = (wide >= 19e6 * day) & (wide < 21e6 * day) | (wide == 99991231 * day)
        if rows.any():
            yield rows, _spelled_times(wide[rows], 10**6 // day)


def _spelled_times(numbers: np.ndarray, scale: int) -> np.ndarray:
    digits = numbers.astype(np.int64) * scale
    month, day, hour, minute, second = (digits // 10**power % 100 for power in (8, 6, 4, 2, 0))
    months = ((digits // 10**10 - 1970) * 12 + month - 1).astype("M8[M]")
    seconds = (((day - 1) * 24 + hour) * 60 + minute) * 60 + second
    times = months.astype("M8[us]") + seconds.astype("m8[s]")
    valid = (times.astype("M8[M]") == months) & (month >= 1) & (month <= 12) & (numbers % 1 == 0)
    valid &= (hour < 24) & (minute < 60) & (second < 60)
    return np.where(valid, times, np.datetime64("NaT", "us"))


def _parts(text: str) -> re.Match[str] | None:
    return _WRITTEN.fullmatch(" ".join(text.split())) if len(text) < 100 else None
