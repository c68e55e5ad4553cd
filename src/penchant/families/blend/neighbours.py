"""Building, saving and loading the table of which items go together."""

import numpy as np

from penchant.data.pairs import offsets_of
from penchant.families.blend.timelines import Timelines, grouped
from penchant.kernels.neighbour_table import BINS, SUMS, NeighbourRows, Order, Totals, build_rows
from penchant.model.archive import Members, require
from penchant.parallel import Workers, balanced_spans

WIDTH = 200  # the most neighbours of one item
_FOR_EACH_EVENT = 16  # an item with few events has few real neighbours
_LARGEST_SUM = 1e24


def scales_of(sizes: np.ndarray) -> np.ndarray:
    return (1 / np.sqrt(sizes + 2)).astype(np.float32)


def empty_totals(items: int) -> Totals:
    lines = items + 1
    return Totals(
        np.zeros(items, np.int32), np.zeros(lines, np.int32), np.zeros((lines, SUMS), "f4")
    )


def _empty_order(items: int) -> Order:
    bits, bins, ends = (np.empty(size + 1, np.int32) for size in (items, items, BINS))
    return Order(bits.view(np.float32), bits, bins, ends, np.empty(items + 1, np.int64))


def built(timelines: Timelines, sizes: np.ndarray, workers: Workers) -> NeighbourRows:
    """From packed timelines, and the summed size of each item's amounts."""
    events, items = timelines.events, len(sizes)
    item_offsets, positions = grouped(events.items, items, workers)
    rooms = np.minimum(_FOR_EACH_EVENT * np.diff(item_offsets), min(WIDTH, items))
    rows = _empty(rooms, rooms.astype(np.int32), scales_of(sizes))
    user_offsets, owners = offsets_of(timelines.lengths), timelines.owners()
    shared = events, user_offsets, item_offsets, owners, positions, rows

    def build(span: tuple[int, int]) -> None:
        build_rows(*span, *shared, empty_totals(items), _empty_order(items))

    workers.map(build, balanced_spans(item_offsets, 8, max(2**14, items // 8)))
    return with_room(rows, rows.lengths)


def with_room(rows: NeighbourRows, rooms: np.ndarray) -> NeighbourRows:
    """A copy in which each row has this much room."""
    copy = _empty(rooms, rows.lengths.copy(), rows.scales.copy())
    old, new = (
        Timelines(each.starts, each.starts + rows.lengths, {}).positions() for each in (rows, copy)
    )
    copy.items[new], copy.sums[new] = rows.items[old], rows.sums.take(old, axis=0)
    return copy


def arrays_of(rows: NeighbourRows) -> dict[str, np.ndarray]:
    """Of rows that have no spare room."""
    kept = {"offsets": offsets_of(rows.lengths), "items": rows.items, "sums": rows.sums}
    return {f"neighbours.{name}": each for name, each in kept.items()}


def restore(members: Members, sizes: np.ndarray) -> NeighbourRows:
    offsets = members.offsets("neighbours.offsets", len(sizes))
    lengths, entries = np.diff(offsets), int(offsets[-1])
    require(lengths.max() <= WIDTH, "an item has too many neighbours")
    items = members.array("neighbours.items", np.int32, (entries,), low=0, high=len(sizes) - 1)
    keys = np.sort(np.repeat(np.arange(len(sizes)) << 32, lengths) | items)
    require(np.diff(keys).all(), "a neighbour is repeated")
    sums = members.array(
        "neighbours.sums", np.float32, (entries, SUMS), low=-_LARGEST_SUM, high=_LARGEST_SUM
    )
    return NeighbourRows(offsets[:-1], lengths.astype(np.int32), scales_of(sizes), items, sums)


def _empty(rooms: np.ndarray, lengths: np.ndarray, scales: np.ndarray) -> NeighbourRows:
    offsets = offsets_of(rooms)
    items, sums = np.zeros(offsets[-1], np.int32), np.zeros((offsets[-1], SUMS), np.float32)
    return NeighbourRows(offsets[:-1], lengths, scales, items, sums)
