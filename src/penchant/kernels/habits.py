"""How often, and how soon, users come back to each item."""

import numpy as np

from penchant.kernels.compiling import kernel
from penchant.kernels.timelines import TimelineEvents

_LONGEST_WAIT = 365 * 86_400e6  # so that a mistyped date cannot set an item's mean


@kernel
def sum_repeats(
    events: TimelineEvents, offsets: np.ndarray, latest: np.ndarray, totals: np.ndarray
) -> None:
    """Add up each item's first events, its repeats, and the time before those.

    `latest` is scratch that holds -1 for each item.
    """
    for user in range(len(offsets) - 1):
        for own in range(offsets[user], offsets[user + 1]):
            item = events.items[own]
            if events.amounts[own] <= 0:
                continue
            if latest[item] < offsets[user]:
                totals[item, 0] += 1
            elif events.times[own] > events.times[latest[item]]:
                totals[item, 1] += 1
                totals[item, 2] += min(
                    events.times[own] - events.times[latest[item]], _LONGEST_WAIT
                )
            latest[item] = own
