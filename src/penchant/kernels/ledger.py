"""Pairs that can change: a list for each user and for each item, held in two pools.

A user's list is always sorted by item. An item's list is a sorted part followed by a tail of
changes, which are merged in when the item is next refreshed, so recording an event costs the same
whatever the item's audience. Both sides are summed in order of row, never of arrival: that is why
a model that was saved and loaded goes on to the same bits.

A pair's boost multiplies its weight. With a `fade` of 1 it lasts, and counts on both sides, as in
He et al. Below 1 it counts only in the user's own row, and shrinks with each of their later events.
"""

from typing import Any, NamedTuple

import numpy as np

from penchant.kernels.compiling import helper, kernel
from penchant.kernels.events import RATING, Rule, merge_event, pair_term

HEAD = np.dtype(
    [
        ("start", np.int64),
        ("length", np.int64),
        ("room", np.int64),
        ("wanted", np.int64),  # scratch for `make_room`
        ("sorted", np.int64),  # items only: the entries before the tail
        ("observed", np.int64),
        ("endorsed", np.int64),
        ("pending", np.int64),  # changes since the row was last refreshed
    ]
)
TERM = np.dtype([("w", np.float32), ("t", np.float32)])
PAIR = np.dtype(
    [
        ("value", np.float64),
        ("weight", np.float64),
        ("time", np.int64),
        ("boost", np.float32),
        ("w", np.float32),
        ("t", np.float32),
        ("unseen", np.bool_),
    ],
    align=True,
)

# A row with more observed pairs than this waits until 1 in `GROWTH` of them has changed.
LARGE_USER, LARGE_ITEM, GROWTH = 10_000, 1_000, 100


class PairLists(NamedTuple):
    heads: np.ndarray  # HEAD, for each row
    keys: np.ndarray  # int32 rows of the other side
    entries: np.ndarray  # beside the keys: PAIR for users, TERM for items
    used: np.ndarray  # int64 [1]: where the pool's free space begins


class Ledger(NamedTuple):
    by_user: PairLists
    by_item: PairLists
    audience: np.ndarray  # float32 [item, 1]
    pairs: np.ndarray  # int64 [1]: the number of pairs
    fade: float  # the share of a boost that is left after one more event of its user


class Events(NamedTuple):
    users: np.ndarray  # int32 rows
    items: np.ndarray
    values: np.ndarray  # float64
    weights: np.ndarray
    times: np.ndarray  # int64
    unseen: np.ndarray  # bool: the event lets its item stay in the user's lists


class Gathered(NamedTuple):
    """Scratch for one row's observed pairs, as long as the longest list."""

    columns: np.ndarray  # int32
    weights: np.ndarray  # float32
    targets: np.ndarray
    order: np.ndarray  # int64


@kernel
def make_room(lists: PairLists, rows: np.ndarray) -> tuple[int, int]:
    """Let each list take one more entry for each mention in `rows`, moving it if need be.

    Returns the space that the pool lacked, and the longest that any of the lists can become.
    """
    for row in rows:
        lists.heads[row].wanted += 1
    lacking = longest = 0
    for row in rows:
        head = lists.heads[row]
        needed, head.wanted = head.length + head.wanted, 0
        longest = max(longest, needed)
        if needed <= head.room:
            continue
        start, room = lists.used[0], needed + needed // 2 + 2
        if start + room > len(lists.keys):
            lacking += room
            continue
        _copy_list(lists, head, lists.keys, lists.entries, start)
        head.start, head.room, lists.used[0] = start, room, start + room
    return lacking, longest


@kernel
def make_room_for_events(ledger: Ledger, users: np.ndarray, items: np.ndarray) -> int:
    """`make_room` on both sides. Returns the longest list, or -1 if a pool lacked space."""
    users_lack, longest_user = make_room(ledger.by_user, users)
    items_lack, longest_item = make_room(ledger.by_item, items)
    return -1 if users_lack or items_lack else max(longest_user, longest_item)


@helper
def _copy_list(
    lists: PairLists, head: Any, keys: np.ndarray, entries: np.ndarray, start: int
) -> None:
    for place in range(head.length):
        keys[start + place] = lists.keys[head.start + place]
        entries[start + place] = lists.entries[head.start + place]


@kernel
def copy_lists(lists: PairLists, starts: np.ndarray, keys: np.ndarray, entries: np.ndarray) -> None:
    for row in range(len(starts)):
        _copy_list(lists, lists.heads[row], keys, entries, starts[row])


@kernel
def copy_pairs(
    lists: PairLists,
    items: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    times: np.ndarray,
    boosts: np.ndarray,
    unseen: np.ndarray,
) -> None:
    """Every user's pairs, one user after another."""
    count = 0
    for row in range(len(lists.heads)):
        head = lists.heads[row]
        for place in range(head.start, head.start + head.length):
            pair = lists.entries[place]
            items[count], values[count], weights[count] = lists.keys[place], pair.value, pair.weight
            times[count], boosts[count], unseen[count] = pair.time, pair.boost, pair.unseen
            count += 1


@helper
def _endorses(rule: Rule, w: float, t: float) -> int:
    return 1 if w > 0 and (rule.form == RATING or t > 0) else 0


@helper
def _append(by_item: PairLists, item: int, user: int, w: float, t: float) -> None:
    """The latest entry for a user stands, and a weight of 0 takes the pair out."""
    head = by_item.heads[item]
    place = head.start + head.length
    by_item.keys[place] = user
    by_item.entries[place].w, by_item.entries[place].t = w, t
    head.length += 1


@helper
def _shared_term(ledger: Ledger, rule: Rule, pair: Any) -> tuple[np.float32, np.float32]:
    """The term that both of a pair's lists hold."""
    boost = pair.boost if ledger.fade == 1 else 1
    return pair_term(rule, pair.value, pair.weight * boost, pair.time)


@kernel
def index_by_item(ledger: Ledger, rule: Rule) -> None:
    """Work out every pair's term, and fill the items' lists, which are empty and have room."""
    by_user, by_item = ledger.by_user, ledger.by_item
    for user in range(len(by_user.heads)):
        head = by_user.heads[user]
        for place in range(head.start, head.start + head.length):
            pair, item = by_user.entries[place], by_user.keys[place]
            pair.w, pair.t = _shared_term(ledger, rule, pair)
            if pair.w > 0:
                _append(by_item, item, user, pair.w, pair.t)
                by_item.heads[item].sorted += 1
                for each in (head, by_item.heads[item]):
                    each.observed += 1
                    each.endorsed += _endorses(rule, pair.w, pair.t)


@helper
def find_pair(by_user: PairLists, user: int, item: int) -> int:
    """Where in the pool the pair is, or would go."""
    low = by_user.heads[user].start
    high = low + by_user.heads[user].length
    while low < high:
        middle = (low + high) >> 1
        if by_user.keys[middle] < item:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def liked_times(
    by_user: PairLists, rule: Rule, users: np.ndarray, items: np.ndarray, times: np.ndarray
) -> None:
    """Write the time of each pair in which the user endorses the item, and leave the others."""
    for index in range(len(users)):
        head, place = by_user.heads[users[index]], find_pair(by_user, users[index], items[index])
        if place < head.start + head.length and by_user.keys[place] == items[index]:
            pair = by_user.entries[place]
            if _endorses(rule, pair.w, pair.t):
                times[index] = pair.time


@helper
def _set_term(
    ledger: Ledger, rule: Rule, user: int, item: int, pair: Any, w: float, t: float
) -> bool:
    if w == 0 and pair.w == 0:
        return False
    for head in (ledger.by_user.heads[user], ledger.by_item.heads[item]):
        head.observed += np.int64(w > 0) - np.int64(pair.w > 0)
        head.endorsed += _endorses(rule, w, t) - _endorses(rule, pair.w, pair.t)
        head.pending += 1
    ledger.audience[item, 0] = ledger.by_item.heads[item].endorsed
    pair.w, pair.t = w, t
    _append(ledger.by_item, item, user, w, t)
    return True


@kernel
def record_event(ledger: Ledger, rule: Rule, boost: float, events: Events, index: int) -> bool:
    """Merge an event into its pair. Returns whether the loss has a part in the change."""
    user, item, by_user = events.users[index], events.items[index], ledger.by_user
    event = (events.values[index], events.weights[index], events.times[index])
    head, place = by_user.heads[user], find_pair(by_user, user, item)
    pair, stop = by_user.entries[place], head.start + head.length
    if place == stop or by_user.keys[place] != item:
        for later in range(stop, place, -1):
            by_user.keys[later] = by_user.keys[later - 1]
            by_user.entries[later] = by_user.entries[later - 1]
        head.length += 1
        ledger.pairs[0] += 1
        by_user.keys[place] = item
        pair.value, pair.weight, pair.time, pair.boost, pair.w, pair.t = 0, 0, event[2], 1, 0, 0
        pair.unseen = True

    pair.unseen = pair.unseen and events.unseen[index] and event[1] > 0
    pair.value, pair.weight, pair.time = merge_event(
        (pair.value, pair.weight, pair.time), event, rule.adds, rule.decay_rate
    )
    if event[1] == 0:
        return False
    if ledger.fade < 1:
        for earlier in by_user.entries[head.start : head.start + head.length]:
            earlier.boost = 1 + (earlier.boost - 1) * ledger.fade
        if head.length == 1:  # it has nothing to outweigh, and would only inflate the user's row
            boost = 1.0
    pair.boost = boost
    w, t = _shared_term(ledger, rule, pair)
    return _set_term(ledger, rule, user, item, pair, w, t)


@kernel
def drop_user(ledger: Ledger, rule: Rule, user: int) -> None:
    """Erase a user's pairs, and tell the items' lists that the last user will take the row."""
    by_user, last = ledger.by_user, len(ledger.by_user.heads) - 1
    head = by_user.heads[user]
    for place in range(head.start, head.start + head.length):
        pair = by_user.entries[place]
        _set_term(ledger, rule, user, by_user.keys[place], pair, np.float32(0), np.float32(0))
        by_user.keys[place], pair.value, pair.weight, pair.time = 0, 0, 0, 0
    ledger.pairs[0] -= head.length
    head.length = 0
    head = by_user.heads[last]
    for place in range(head.start, head.start + head.length):
        pair, item = by_user.entries[place], by_user.keys[place]
        if pair.w > 0:
            _append(ledger.by_item, item, last, 0, 0)
            _append(ledger.by_item, item, user, pair.w, pair.t)


@helper
def is_due(head: Any, large: int) -> bool:
    """Whether to refresh the row now. If so, its changes count as learned."""
    if head.observed > large and head.pending * GROWTH < head.observed:
        return False
    head.pending = 0
    return True


@kernel
def take_turn(heads: np.ndarray, row: int, large: int) -> bool:
    """`is_due`, for Python."""
    return is_due(heads[row], large)


@helper
def _keep(gathered: Gathered, count: int, key: int, entry: Any) -> int:
    gathered.columns[count], gathered.weights[count], gathered.targets[count] = (
        key,
        entry.w,
        entry.t,
    )
    return count + (entry.w > 0)


@helper
def gather_user(ledger: Ledger, user: int, gathered: Gathered) -> int:
    """Returns the number of observed pairs."""
    by_user = ledger.by_user
    head, count = by_user.heads[user], 0
    for place in range(head.start, head.start + head.length):
        pair, slot = by_user.entries[place], count
        count = _keep(gathered, count, by_user.keys[place], pair)
        if ledger.fade < 1:
            gathered.weights[slot] *= pair.boost
    return count


@helper
def _shell_sort(numbers: np.ndarray, count: int) -> None:
    gap = count
    while gap > 1:
        gap = max(gap * 5 // 11, 1)
        for first in range(gap, count):
            number, place = numbers[first], first
            while place >= gap and numbers[place - gap] > number:
                numbers[place] = numbers[place - gap]
                place -= gap
            numbers[place] = number


@kernel
def gather_item(by_item: PairLists, item: int, gathered: Gathered) -> int:
    """As `gather_user`. It also merges the list's tail into its sorted part."""
    head, order = by_item.heads[item], gathered.order
    keys, terms = by_item.keys[head.start :], by_item.entries[head.start :]
    tail = head.length - head.sorted
    for change in range(tail):
        order[change] = np.int64(keys[head.sorted + change]) << 32 | change
    _shell_sort(order, tail)

    count = place = 0
    for change in range(tail + 1):
        user = order[change] >> 32 if change < tail else 2**31
        while place < head.sorted and keys[place] <= user:
            if keys[place] < user:
                count = _keep(gathered, count, keys[place], terms[place])
            place += 1
        if change < tail and (change + 1 == tail or order[change + 1] >> 32 != user):
            count = _keep(gathered, count, user, terms[head.sorted + (order[change] & 2**32 - 1)])

    for place in range(count):
        keys[place] = gathered.columns[place]
        terms[place].w, terms[place].t = gathered.weights[place], gathered.targets[place]
    head.length = head.sorted = count
    return count


@kernel
def gather_raters(ledger: Ledger, item: int, gathered: Gathered) -> int:
    """As `gather_item`, and `gathered.order` gets each pair's place in the users' pool."""
    count = gather_item(ledger.by_item, item, gathered)
    for rater in range(count):
        gathered.order[rater] = find_pair(ledger.by_user, gathered.columns[rater], item)
    return count
