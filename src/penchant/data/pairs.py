"""From events to pairs: one entry for each user and item, laid out by user."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from penchant.data.log import EventLog
from penchant.kernels.arrays import narrowed, read_only
from penchant.kernels.events import merge_events
from penchant.kernels.grouping import count_keys, group_positions
from penchant.parallel import Workers, balanced_spans, spans
from penchant.tables.dates import MICROSECONDS_A_DAY

# A run of users this small sorts in the cache, and leaves room in 64 bits for the sort key.
_RUN_EVENTS = 2**16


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
    order = np.empty(len(log), np.int64)
    user_rows = read_only(log.user_rows)
    threads = sorting_threads(len(log), len(log.users), workers)
    shares = spans(len(log), max(1, -(-len(log) // threads)))
    event_offsets = scatter_by_key(
        user_rows,
        len(log.users),
        shares,
        lambda share, cursors: group_positions(user_rows, *shares[share], cursors, order),
        workers,
    )

    def merge_run(run: tuple[int, int]) -> tuple[np.ndarray, Pairs]:
        offsets = event_offsets[run[0] : run[1] + 1]
        events = order[offsets[0] : offsets[-1]]
        return _merge_users(log, events, np.diff(offsets), adds, decay_rate(half_life_days))

    # A few runs at a time: malloc would keep the memory of thousands of small results.
    runs = balanced_spans(event_offsets, 1, _RUN_EVENTS)
    waves = (runs[slice(*wave)] for wave in spans(len(runs), 8 * workers.count))
    return _joined((part for wave in waves for part in workers.map(merge_run, wave)), len(log))


def _joined(parts: Iterable[tuple[np.ndarray, Pairs]], most_pairs: int) -> History:
    """One history from the pair counts and pairs of consecutive users."""
    counts, size = [np.empty(0, np.int64)], 0
    columns = {"items": np.empty(most_pairs, np.int32), "values": np.empty(most_pairs, np.float32)}
    for part_counts, pairs in parts:
        for name, part in pairs.columns().items():
            if name not in columns:
                columns[name] = np.empty(most_pairs, part.dtype)
            elif part.itemsize > columns[name].itemsize:
                narrow, columns[name] = columns[name], np.empty(most_pairs, part.dtype)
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
    log: EventLog, events: np.ndarray, counts: np.ndarray, adds: bool, rate: float
) -> tuple[np.ndarray, Pairs]:
    """The pair counts and pairs of some users, given the positions of their events."""
    item_bits, place_bits = len(log.items).bit_length(), len(events).bit_length()
    keys = np.repeat(np.arange(len(counts)) << item_bits, counts) | log.item_rows[events]
    if len(counts).bit_length() + item_bits + place_bits < 64:
        # Several times faster than a stable argsort.
        places = np.sort(keys << place_bits | np.arange(len(keys))) & (2**place_bits - 1)
    else:
        places = np.argsort(keys, kind="stable")
    keys, events = keys[places], events[places]
    values, weights = (
        np.ones(len(keys)) if column is None else column[events].astype(np.float64, copy=False)
        for column in (log.values, log.weights)
    )
    times = np.zeros(len(keys), np.int64) if log.times is None else log.times[events]
    unseen = None if log.types is None else log.meanings.unseen(log.types[events])
    if unseen is not None:
        firsts = np.flatnonzero(np.diff(keys, prepend=-1))
        unseen = np.logical_and.reduceat(unseen & (weights > 0), firsts)
    size = merge_events(keys, values, weights, times, adds, rate)
    keys = keys[:size]
    return np.bincount(keys >> item_bits, minlength=len(counts)), Pairs(
        items=(keys & (2**item_bits - 1)).astype(np.int32),
        values=narrowed(values[:size]),
        weights=None if log.weights is None else narrowed(weights[:size]),
        times=None if log.times is None else times[:size],
        unseen=unseen,
    )
