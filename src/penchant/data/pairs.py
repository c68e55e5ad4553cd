"""From events to pairs: one entry for each user and item, laid out by user."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from penchant.data.log import EventLog
from penchant.kernels.arrays import narrowed, read_only
from penchant.kernels.events import merge_events
from penchant.kernels.grouping import count_keys, group_column
from penchant.parallel import Workers, spans
from penchant.tables.dates import MICROSECONDS_A_DAY

# A run of users this small sorts in the cache, and leaves room in 64 bits for the sort key.
_RUN_EVENTS = 2**16
_SAMPLED = 64  # events for each run, to find where the runs start

Columns = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Pairs:
    """Columns of pairs. A pair of weight 0 has been seen, and nothing more."""

    items: np.ndarray  # int32 rows, rising within each user
    values: np.ndarray  # float32 or float64: the summed values, or the latest rating
    weights: np.ndarray | None = None  # of the latest event, before decay; None if all are 1
    times: np.ndarray | None = None  # int64 microseconds, of the latest event
    boosts: np.ndarray | None = None  # float32: online learning's multiplier of the weight
    unseen: np.ndarray | None = None  # bool: none of the pair's events was one of `seen_events`

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, which: Any) -> "Pairs":
        return Pairs(**{name: column[which] for name, column in self.columns().items()})

    def columns(self) -> dict[str, np.ndarray]:
        return {name: column for name, column in vars(self).items() if column is not None}


NO_PAIRS = Pairs(np.empty(0, np.int32), np.empty(0, np.float32))


@dataclass(frozen=True, eq=False)
class History:
    """Every user's pairs."""

    offsets: np.ndarray  # int64: user row r owns the pairs from offsets[r] up to offsets[r + 1]
    pairs: Pairs

    def __len__(self) -> int:
        return len(self.pairs)

    @property
    def timed(self) -> bool:
        return self.pairs.times is not None

    def frozen(self) -> "History":
        """Itself, where an online model's history gives a copy."""
        return self

    def of(self, row: int) -> Pairs:
        """A user's pairs; row -1 has none."""
        return self.pairs[self.offsets[row] : self.offsets[row + 1] if row >= 0 else 0]

    def seen(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(starts, stops, items): each user's seen item rows, sorted. Row -1 has stop <= start."""
        offsets, items = self._seen
        return offsets[rows], offsets[rows + 1], items

    @cached_property
    def _seen(self) -> tuple[np.ndarray, np.ndarray]:
        if self.pairs.unseen is None:
            return self.offsets, self.pairs.items
        kept = np.flatnonzero(~self.pairs.unseen)
        return kept.searchsorted(self.offsets), self.pairs.items[kept]

    def user_rows(self) -> np.ndarray:
        """The user's row for each pair."""
        return np.repeat(np.arange(len(self.offsets) - 1, dtype=np.int32), np.diff(self.offsets))


def decay_rate(half_life_days: float | None) -> float:
    """Half-lives per microsecond."""
    return 1 / (half_life_days * MICROSECONDS_A_DAY) if half_life_days else 0.0


def key_counts(keys: np.ndarray, size: int) -> np.ndarray:
    """How often each number below `size` occurs among the int32 `keys`."""
    counts = np.zeros(size, np.int64)
    count_keys(read_only(keys), counts)
    return counts


def offsets_of(counts: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def scatter_by_key(
    keys: np.ndarray,
    size: int,
    shares: list[tuple[int, int]],
    scatter: Callable[[int, np.ndarray], None],
    workers: Workers,
) -> np.ndarray:
    """A stable counting sort on several threads. Returns the offsets of the groups.

    `scatter(share, cursors)` moves the entries in `shares[share]` to their keys' cursors.
    """
    counts = np.array(workers.map(lambda share: key_counts(keys[slice(*share)], size), shares))
    counts = counts.reshape(len(shares), size)
    offsets = offsets_of(counts.sum(axis=0))
    cursors = offsets[:-1] + np.cumsum(counts, axis=0) - counts
    workers.map(lambda share: scatter(share, cursors[share]), range(len(shares)))
    return offsets


def sorting_threads(entries: int, size: int, workers: Workers) -> int:
    """Each thread of a counting sort needs `size` counters, which few entries do not repay."""
    return max(1, min(workers.count, entries // max(4 * size, _RUN_EVENTS)))


def merge_pairs(
    log: EventLog, *, adds: bool, half_life_days: float | None = None, workers: Workers
) -> History:
    """Repeats add up if `adds` is set and the values are not likes; otherwise the latest stands."""
    adds = adds and log.meanings.like_above is None
    if log.weights is None and _already_pairs(log):
        values = np.ones(len(log), np.float32) if log.values is None else narrowed(log.values)
        offsets = log.user_rows.searchsorted(np.arange(len(log.users) + 1, dtype=np.int32))
        times = None if log.times is None else log.times.copy()
        unseen = log.meanings.unseen(log.types)
        pairs = Pairs(log.item_rows.copy(), values.copy(), times=times, unseen=unseen)
        return History(offsets, pairs)
    cuts = _run_cuts(log)
    offsets, events = _by_run(log, cuts, workers)

    def merge_run(run: int) -> tuple[np.ndarray, Pairs]:
        part = {name: column[offsets[run] : offsets[run + 1]] for name, column in events.items()}
        return _merge_users(log, part, cuts[run], cuts[run + 1], adds, decay_rate(half_life_days))

    # A few runs at a time: malloc would keep the memory of thousands of small results.
    waves = (range(*wave) for wave in spans(len(cuts) - 1, 8 * workers.count))
    return _joined((part for wave in waves for part in workers.map(merge_run, wave)), events)


def _run_cuts(log: EventLog) -> list[int]:
    """Bounds of consecutive users who have about `_RUN_EVENTS` events between them."""
    starts = np.sort(log.user_rows[:: _RUN_EVENTS // _SAMPLED])[_SAMPLED::_SAMPLED]
    return sorted({0, *starts.tolist(), len(log.users)})


def _by_run(log: EventLog, cuts: list[int], workers: Workers) -> tuple[np.ndarray, Columns]:
    """The offsets of the runs, and a copy of the events in which each run's lie together.

    Moving whole columns to a few places is far quicker than fetching each event from its own.
    """
    given = {"users": log.user_rows, "items": log.item_rows, "values": log.values}
    given |= {"weights": log.weights, "times": log.times, "unseen": log.meanings.unseen(log.types)}
    columns = {name: column for name, column in given.items() if column is not None}
    if (log.user_rows[1:] >= log.user_rows[:-1]).all():
        copies = dict(zip(columns, workers.map(np.copy, list(columns.values())), strict=True))
        return log.user_rows.searchsorted(np.array(cuts, np.int32)), copies
    grouped = {name: np.empty_like(column) for name, column in columns.items()}
    run_of_user = np.repeat(np.arange(len(cuts) - 1, dtype=np.int32), np.diff(cuts))
    runs, parts = np.empty(len(log), np.int32), [slice(*s) for s in spans(len(log), _RUN_EVENTS)]
    workers.map(lambda part: run_of_user.take(log.user_rows[part], 0, runs[part], "clip"), parts)
    shares = spans(len(log), -(-len(log) // sorting_threads(len(log), len(cuts), workers)))

    def scatter(share: int, cursors: np.ndarray) -> None:
        part = slice(*shares[share])
        for name, column in columns.items():
            bits = f"u{column.itemsize}"  # so that one kernel serves all types of a size
            entries = read_only(column[part]).view(bits)
            group_column(runs[part], entries, cursors.copy(), grouped[name].view(bits))

    return scatter_by_key(runs, len(cuts) - 1, shares, scatter, workers), grouped


def _joined(parts: Iterable[tuple[np.ndarray, Pairs]], events: Columns) -> History:
    """One history from the pair counts and pairs of consecutive users.

    Pairs are written over the `events` that they came from, where those have the right type.
    """
    counts, size = [np.empty(0, np.int64)], 0

    def room(name: str, kind: Any) -> np.ndarray:
        fits = name in events and events[name].dtype == kind
        return events[name] if fits else np.empty(len(events["items"]), kind)

    columns = {"items": events["items"], "values": room("values", np.float32)}
    for part_counts, pairs in parts:
        for name, part in pairs.columns().items():
            if name not in columns:
                columns[name] = room(name, part.dtype)
            elif part.itemsize > columns[name].itemsize:
                narrow, columns[name] = columns[name], room(name, part.dtype)
                columns[name][:size] = narrow[:size]
            columns[name][size : size + len(pairs)] = part
        counts.append(part_counts)
        size += len(pairs)
    for column in columns.values():
        column.resize(size, refcheck=False)
    return History(offsets_of(np.concatenate(counts)), Pairs(**columns))


def _already_pairs(log: EventLog) -> bool:
    """Whether the events rise by user and then by item, as those of a sparse matrix do."""
    for start, stop in spans(len(log), _RUN_EVENTS):
        rows = slice(start, stop + 1)
        keys = log.user_rows[rows].astype(np.int64) << 32 | log.item_rows[rows]
        if (keys[1:] <= keys[:-1]).any():
            return False
    return len(log) > 0


def _merge_users(
    log: EventLog, events: Columns, start: int, stop: int, adds: bool, rate: float
) -> tuple[np.ndarray, Pairs]:
    """The pair counts and pairs of the users from `start` to `stop`, given their events."""
    item_bits, place_bits = len(log.items).bit_length(), len(events["items"]).bit_length()
    keys = np.left_shift(events.pop("users") - start, item_bits, dtype=np.int64)
    keys |= events["items"]
    if (stop - start).bit_length() + item_bits + place_bits < 64:
        # Several times faster than a stable argsort.
        keys <<= place_bits
        keys |= np.arange(len(keys))
        keys.sort()
        places = keys & (2**place_bits - 1)
        keys >>= place_bits
    else:
        places = np.argsort(keys, kind="stable")
        keys = keys[places]
    columns = {name: column.take(places, mode="clip") for name, column in events.items()}
    if "values" not in columns:
        columns["values"] = np.ones(len(keys), np.float32)
    if "weights" in columns or (keys[1:] == keys[:-1]).any():
        keys, columns = _merge_repeats(keys, columns, item_bits, adds, rate)
    for name in columns.keys() & {"values", "weights"}:
        columns[name] = narrowed(columns[name])
    return np.diff(keys.searchsorted(np.arange(stop - start + 1) << item_bits)), Pairs(**columns)


def _merge_repeats(
    keys: np.ndarray, events: Columns, item_bits: int, adds: bool, rate: float
) -> tuple[np.ndarray, Columns]:
    """The distinct `keys`, which are sorted, and the columns of their pairs."""
    values = events["values"].astype(np.float64)
    weights = events["weights"].astype(np.float64) if "weights" in events else np.ones(len(keys))
    times = events["times"] if "times" in events else np.zeros(len(keys), np.int64)
    merged = {"values": values, "weights": weights, "times": times}
    if "unseen" in events:
        firsts = np.flatnonzero(np.diff(keys, prepend=-1))
        merged["unseen"] = np.logical_and.reduceat(events["unseen"] & (weights > 0), firsts)
    size = merge_events(keys, values, weights, times, adds, rate)
    merged["items"] = (keys[:size] & (2**item_bits - 1)).astype(np.int32)
    return keys[:size], {name: merged[name][:size] for name in events}
