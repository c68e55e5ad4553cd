"""Checks on the arguments of the read calls."""

from numbers import Integral
from typing import Any

import numpy as np

from penchant.data.ids import IdIndex, id_list
from penchant.errors import DataError, SettingsError, UnknownIdError
from penchant.tables.times import is_dated, to_microseconds

_EPOCH, _YEAR_9999 = np.datetime64(0, "us"), np.datetime64("9999", "us")


def list_length(n: object, name: str = "n") -> int:
    if isinstance(n, bool) or not isinstance(n, int | Integral) or int(n) < 1:
        raise SettingsError(f"{name} must be a whole number of 1 or more; got {n!r:.80}.")
    return int(n)


def falls_back(unknown: object) -> bool:
    if unknown not in ("fallback", "error"):
        raise SettingsError(f'unknown must be "fallback" or "error"; got {unknown!r:.80}.')
    return unknown == "fallback"


def switch(value: object, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise SettingsError(f"{name} must be True or False; got {value!r:.80}.")
    return bool(value)


def paired_ids(ids: Any, name: str) -> Any:
    """`id_list`, for ids that are matched by position with another argument."""
    if isinstance(ids, set | frozenset) and len(ids) > 1:
        raise DataError(f"{name} is a set, which has no order to pair it by. Give a list.")
    return id_list(ids, name)


def one_time(time: Any, newest: int | None) -> int | None:
    """In microseconds. `newest` is the latest time that the model has learned."""
    if type(time) is np.datetime64 and time.dtype == "M8[us]" and _EPOCH < time < _YEAR_9999:
        return int(time.astype(np.int64))  # the server's clock, on every request
    return None if time is None else int(to_microseconds([time], "time", is_dated(newest))[0])


def same_length(first: Any, first_name: str, second: Any, second_name: str) -> None:
    if len(first) != len(second):
        raise DataError(
            f"{first_name} has {len(first):,} entries and {second_name} has {len(second):,}. "
            "Give one of each for every pair."
        )


def unknown_id(side: str, given: object) -> UnknownIdError:
    shown = given.item() if isinstance(given, np.generic) else given
    return UnknownIdError(
        f"The model has learned nothing about the {side} {shown!r:.80}. "
        "Check the id, or fit on data that has it."
    )


def known_row(ids: IdIndex, side: str, given: object) -> int:
    row = ids.row(given)
    if row < 0:
        raise unknown_id(side, given)
    return row
