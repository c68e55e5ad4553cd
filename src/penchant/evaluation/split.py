"""Ways to cut events into a training part and a test part, which add up to the input."""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from penchant.data.interactions import Interactions, log_of, selected
from penchant.data.log import EventLog
from penchant.errors import DataError, SettingsError
from penchant.model.arguments import list_length
from penchant.model.recipe import SEED
from penchant.tables.times import is_dated, to_microseconds

__all__ = ["by_time", "folds", "last", "random"]

_Parts = tuple[Interactions, Interactions]
_NEWEST_SHARE = 0.1


def random(data: Interactions, test: float = 0.2, seed: int = 0) -> _Parts:
    """(train, test), with a random share `test` of the pairs held out.

    All events of a repeated pair fall on one side.
    """
    _check_share(test)
    places, pairs = _shuffled_pairs(log_of(data), seed, least=2)
    return _parts(data, places < np.clip(round(test * pairs), 1, pairs - 1))


def folds(data: Interactions, k: int = 5, seed: int = 0) -> Iterator[_Parts]:
    """`k` times (train, test), so that each pair is tested exactly once."""
    if list_length(k, "k") < 2:
        raise SettingsError("k must be 2 or more: one fold would leave nothing to train on.")
    places, _ = _shuffled_pairs(log_of(data), seed, least=k)
    return (_parts(data, places % k == fold) for fold in range(k))


def last(data: Interactions, n: int = 1) -> _Parts:
    """(train, test), with each user's last `n` events held out, but never the user's first.

    Events are ordered by time and then by row; without times, by row alone.
    """
    log = log_of(data)
    n = min(list_length(n), len(log))
    order = np.lexsort((log.user_rows,) if log.times is None else (log.times, log.user_rows))
    counts = np.bincount(log.user_rows, minlength=len(log.users))
    first_held_out = np.cumsum(counts) - np.minimum(n, counts - 1)
    held_out = np.empty(len(log), bool)
    held_out[order] = np.arange(len(log)) >= np.repeat(first_held_out, counts)
    return _parts(data, held_out)


def by_time(data: Interactions, test: float = _NEWEST_SHARE, *, at: Any = None) -> _Parts:
    """(train, test), with about the newest share `test` of the events held out.

    The cut falls between two different times, as near to that share as it can. Or give `at`, a
    time such as `"2024-11-01"`, to hold out the events from then on; with no zone it is in UTC.
    A history log that has times is cut at the same moment.
    """
    times = log_of(data).times
    _check_share(test)
    if at is not None and test != _NEWEST_SHARE:
        raise SettingsError("test= and at= each say where to cut. Give one.")
    if times is None:
        raise DataError(
            "A split by time needs the time of each event, and the data has no time column. "
            "Name it with time= (--time), or split at random."
        )
    if not len(times) or times.min() == times.max():
        raise DataError("A split by time needs events at two different times. Split at random.")
    start = _start_of_newest(times, test) if at is None else _time_among(times, at)
    train, held_out = _parts(data, times >= start)
    history = log_of(data).browsing
    if history is None or history.times is None:
        return train, held_out
    later = history.times >= start
    return _with_history(train, history, ~later), _with_history(held_out, history, later)


def _start_of_newest(times: np.ndarray, share: float) -> int:
    ordered = np.sort(times)
    cuts = np.flatnonzero(np.diff(ordered)) + 1
    return int(ordered[cuts[np.abs(cuts - (1 - share) * len(times)).argmin()]])


def _time_among(times: np.ndarray, at: Any) -> int:
    first, last = int(times.min()), int(times.max())
    start = moment_of(at, dated=is_dated(last))
    if not first < start <= last:
        raise DataError(
            f"A cut at {time_text(start)} leaves nothing to {'train' if start <= first else 'test'}"
            f" on: the events run from {time_text(first)} to {time_text(last)}. Cut in between."
        )
    return start


def moment_of(at: Any, *, dated: bool = True) -> int:
    """The time of a cut, in microseconds."""
    try:
        return int(to_microseconds([at], "at", dated)[0])
    except DataError as error:
        raise SettingsError(str(error).replace("at[0]", "at= (--split-at)", 1)) from None


def time_text(microseconds: int) -> str:
    return str(np.datetime64(microseconds, "us").astype("M8[m]")).replace("T", " ") + " UTC"


def _with_history(data: Interactions, history: EventLog, keep: np.ndarray) -> Interactions:
    part = selected(history, keep) if keep.any() else None
    return Interactions(replace(log_of(data), browsing=part))


def _parts(data: Interactions, held_out: np.ndarray) -> _Parts:
    return data.select(~held_out), data.select(held_out)


def _check_share(test: object) -> None:
    if not isinstance(test, Real) or not 0 < float(test) < 1:
        raise SettingsError(f"test must be a share between 0 and 1, such as 0.2; got {test!r:.80}.")


def _shuffled_pairs(log: EventLog, seed: int, least: int) -> tuple[np.ndarray, int]:
    """The place of each event's pair in a shuffle of the distinct pairs, and their number."""
    SEED.checked("seed", seed)
    keys = log.user_rows.astype(np.int64) * len(log.items) + log.item_rows
    distinct, pairs = np.unique(keys, return_inverse=True)
    if len(distinct) < least:
        raise DataError(
            f"This split needs at least {least:,} different pairs of user and item, and the data "
            f"has {len(distinct):,}. Use more data."
        )
    return np.random.default_rng(seed).permutation(len(distinct))[pairs], len(distinct)
