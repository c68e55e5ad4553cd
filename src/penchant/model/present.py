"""Finding where the events really end, when a few of them are dated long after the rest.

Ages are counted from that time, the present. Were it simply the newest time, one mistyped year,
or the first click after a long pause, would make everything else ancient.
"""

import numpy as np

from penchant.parallel import spans

_ONE_IN = 50  # at most this share of the times count as stray,
_MOST_STRAYS = 20_000  # and at most this many
_PACE_SAMPLE = 4  # the usual gap is measured on this many times as many, just before them
_USUAL_GAPS = 4  # that each time may add to the present
_HARMLESS_STRETCH = 0.25  # of a span, at either end
_BLOCK = 2**20


def most_strays(count: int) -> int:
    """How many of `count` times are still only a few."""
    return min(count // _ONE_IN, _MOST_STRAYS)


def times_needed(count: int) -> int:
    """How many of the latest of `count` times `present_of` looks at."""
    return (1 + _PACE_SAMPLE) * most_strays(count) + 1


TIMES_NEEDED = times_needed(_ONE_IN * _MOST_STRAYS)  # at most


def latest_times(times: np.ndarray) -> np.ndarray:
    """All that `present_of` needs of the times, latest first. Those of parts can be pooled."""
    size, kept = TIMES_NEEDED, times[:0]
    for span in spans(len(times), _BLOCK):
        kept = np.concatenate([kept, times[slice(*span)]])
        if len(kept) > size:
            kept = np.partition(kept, -size)[-size:]
    return np.sort(kept)[::-1]


def present_of(latest: np.ndarray, count: int, newest: int, slack: float) -> int:
    """`newest`, unless a few times run far ahead of the rest: then the latest that does not.

    `latest` is the `latest_times` of `count` times. The last `j` of them may together move the
    present on by `slack` and `4 j` usual gaps.
    """
    if not count:
        return newest
    few = most_strays(count)
    usual_gap = float(latest[few] - latest[(1 + _PACE_SAMPLE) * few]) / max(_PACE_SAMPLE * few, 1)
    limit = (latest[: few + 1] + _USUAL_GAPS * usual_gap * np.arange(few + 1)).min() + slack
    return newest if newest <= limit else int(latest[np.argmax(latest <= limit)])


def usual_span(times: np.ndarray) -> tuple[int, int]:
    """The first and last of the times, but for a few that lie far outside the span of the rest."""
    latest, earliest, few = latest_times(times), latest_times(-times), most_strays(len(times))
    slack = _HARMLESS_STRETCH * float(latest[few] + earliest[few])
    first, last = (present_of(end, len(times), int(end[0]), slack) for end in (earliest, latest))
    return -first, last
