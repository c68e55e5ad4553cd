"""The history of an online model: the ledger's arrays, and the room that they need."""

import numpy as np

from penchant.data.pairs import History, Pairs, key_counts, offsets_of
from penchant.kernels.arrays import narrowed, places_in
from penchant.kernels.direct import direct
from penchant.kernels.events import Rule
from penchant.kernels.ledger import (
    HEAD,
    LARGE_ITEM,
    PAIR,
    TERM,
    Gathered,
    Ledger,
    PairLists,
    copy_lists,
    copy_pairs,
    drop_user,
    gather_raters,
    index_by_item,
    liked_times,
    make_room,
    make_room_for_events,
    take_turn,
)
from penchant.online.checking import NO_TIME
from penchant.online.growing import GrowingArrays


class Pool:
    """One side's lists. Their heads are a column of the side's table."""

    def __init__(self, table: GrowingArrays, rooms: np.ndarray, entry: np.dtype) -> None:
        heads = np.zeros(len(rooms), HEAD)
        offsets = offsets_of(rooms)
        heads["start"], heads["room"] = offsets[:-1], rooms
        table.add(heads=heads)
        self._table = table
        self.lists = self._empty(int(offsets[-1]), 0, entry)

    def follow_table(self) -> None:
        self.lists = PairLists(self._table["heads"], *self.lists[1:])

    def reserve(self, rows: np.ndarray) -> int:
        """Room for an entry for each of `rows`. Returns the longest that their lists can become."""
        lacking, longest = make_room(self.lists, rows)
        if lacking:
            heads = self.lists.heads
            offsets = offsets_of(heads["room"])
            larger = self._empty(int(offsets[-1]), lacking, self.lists.entries.dtype)
            copy_lists(self.lists, offsets[:-1], larger.keys, larger.entries)
            heads["start"], self.lists = offsets[:-1], larger
            make_room(self.lists, rows)
        return longest

    def _empty(self, used: int, lacking: int, entry: np.dtype) -> PairLists:
        # Repacking visits every row, so rows count toward the space that must last until then.
        size = 2 * (used + lacking) + self._table.count
        keys, entries = np.zeros(size, np.int32), np.zeros(size, entry)
        return PairLists(self._table["heads"], keys, entries, np.array([used], np.int64))


class GrowingHistory:
    """Stands in for `History` in the read calls."""

    def __init__(
        self, history: History, users: GrowingArrays, items: GrowingArrays, rule: Rule, fade: float
    ) -> None:
        pairs, sizes = history.pairs, np.diff(history.offsets)
        self.rule, self.fade = rule, fade
        self.weighed, self.timed = pairs.weights is not None, pairs.times is not None
        self.has_unseen = pairs.unseen is not None
        self.count = np.array([len(pairs)], np.int64)
        self._items = items
        self.by_user = Pool(users, sizes, PAIR)
        self.by_item = Pool(items, key_counts(pairs.items, items.count), TERM)
        lists = self.by_user.lists
        lists.heads["length"], lists.keys[: len(pairs)] = sizes, pairs.items
        entries = lists.entries[: len(pairs)]
        entries["value"] = pairs.values
        entries["weight"] = 1 if pairs.weights is None else pairs.weights
        entries["time"] = rule.newest if pairs.times is None else pairs.times
        entries["boost"] = 1 if pairs.boosts is None else pairs.boosts
        entries["unseen"] = False if pairs.unseen is None else pairs.unseen
        self._make_room, self._take_turn = direct(make_room_for_events), direct(take_turn)
        self.follow_tables()
        index_by_item(self.ledger, rule)

    def follow_tables(self) -> None:
        """Take new views, once a table's length has changed or a pool has moved."""
        self.by_user.follow_table()
        self.by_item.follow_table()
        lists = self.by_user.lists, self.by_item.lists
        self.ledger = Ledger(*lists, self._items["audience"], self.count, self.fade)

    def reserve(self, users: np.ndarray, items: np.ndarray) -> int:
        """Room for these events. Returns the longest that one of their lists can become."""
        longest = self._make_room(self.ledger, users, items)
        return self._enlarge(users, items) if longest < 0 else longest

    def _enlarge(self, users: np.ndarray, items: np.ndarray) -> int:
        try:
            return max(self.by_user.reserve(users), self.by_item.reserve(items))
        finally:  # one pool may have moved, though there was no memory for the other
            self.follow_tables()

    def __len__(self) -> int:
        return int(self.count[0])

    def size(self, row: int) -> int:
        return int(self.by_user.lists.heads["length"][row]) if row >= 0 else 0

    def of(self, row: int) -> Pairs:
        heads, keys, entries, _ = self.by_user.lists
        start = int(heads["start"][row]) if row >= 0 else 0
        part = slice(start, start + self.size(row))
        return Pairs(
            keys[part].copy(),
            entries["value"][part].copy(),
            entries["weight"][part].copy() if self.weighed else None,
            entries["time"][part].copy() if self.timed else None,
            entries["boost"][part].copy(),
            entries["unseen"][part].copy() if self.has_unseen else None,
        )

    def seen(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        heads, keys, entries, _ = self.by_user.lists
        if not len(heads):
            return np.zeros(len(rows), np.int64), np.zeros(len(rows), np.int64), keys
        starts, lengths = heads["start"][rows], heads["length"][rows] * (rows >= 0)
        if not self.has_unseen:
            return starts, starts + lengths, keys
        offsets, places = offsets_of(lengths), places_in(starts, lengths)
        pairs = Pairs(keys[places], entries["value"][places], unseen=entries["unseen"][places])
        return History(offsets, pairs).seen(np.arange(len(rows)))

    def observed_items(self, row: int) -> np.ndarray:
        heads, keys, entries, _ = self.by_user.lists
        part = slice(heads["start"][row], heads["start"][row] + self.size(row))
        return keys[part][entries["w"][part] > 0]

    def likes_among(self, users: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The times and items of those of these pairs that are endorsed, each pair once."""
        if len(users) > 1:
            _, firsts = np.unique(users.astype(np.int64) << 32 | items, return_index=True)
            users, items = users[firsts], items[firsts]
        times = np.full(len(users), NO_TIME)
        liked_times(self.by_user.lists, self.rule, users, items, times)
        return times[times != NO_TIME], items[times != NO_TIME]

    def longest_of_items(self, rows: np.ndarray) -> int:
        return int(self.by_item.lists.heads["length"][rows].max(initial=0))

    def audience_size(self, item: int) -> int:
        """The number of the item's observed pairs."""
        return int(self.by_item.lists.heads["observed"][item])

    def user_is_due(self, row: int, large: int) -> bool:
        return self._take_turn(self.by_user.lists.heads, row, large)

    def item_is_due(self, row: int) -> bool:
        return self._take_turn(self.by_item.lists.heads, row, LARGE_ITEM)

    def raters(self, item: int, gathered: Gathered) -> Pairs:
        """An item's observed pairs, with users' rows in the place of items."""
        count = gather_raters(self.ledger, item, gathered)
        entries = self.by_user.lists.entries[gathered.order[:count]]
        columns = (entries[name].copy() for name in ("value", "weight", "time", "boost"))
        return Pairs(gathered.columns[:count], *columns)

    def prepare_to_drop(self, row: int) -> int:
        """Room for `drop`. Returns the longest that an item's list can become."""
        moving = self.of(len(self.by_user.lists.heads) - 1).items
        return self._enlarge(moving[:0], np.concatenate([self.of(row).items, moving, moving]))

    def drop(self, row: int) -> None:
        """The caller then removes the row from the users' table."""
        drop_user(self.ledger, self.rule, row)

    def frozen(self) -> History:
        offsets = offsets_of(self.by_user.lists.heads["length"])
        kinds = (np.int32, np.float64, np.float64, np.int64, np.float32, np.bool_)
        columns = [np.empty(offsets[-1], kind) for kind in kinds]
        copy_pairs(self.by_user.lists, *columns)
        items, values, weights, times, boosts, unseen = columns
        pairs = Pairs(
            items,
            narrowed(values),
            narrowed(weights) if self.weighed else None,
            times if self.timed else None,
            None if (boosts == 1).all() else boosts,
            unseen if self.has_unseen else None,
        )
        return History(offsets, pairs)
