"""Telling ratings from counts and quantities."""

import re

import numpy as np

from penchant.data.log import EventLog
from penchant.data.meanings import Meanings

MOST_LEVELS = 21  # from 0 to 10 in halves
_SAMPLE = 2**20


def named_as_ratings(log: EventLog) -> bool:
    """Whether the values' column is called ratings, and they are still as they were given."""
    column = log.roles.get("value", "") if log.meanings == Meanings() else ""
    return bool(re.search("rating|stars", column, re.IGNORECASE))


def looks_like_ratings(log: EventLog) -> bool:
    """Counts are most often at their lowest. Ratings take few levels, and peak higher up."""
    if log.values is None or log.meanings != Meanings() or not len(log) or not np.ptp(log.values):
        return False
    if named_as_ratings(log):
        return True
    levels, counts = np.unique(log.values[:: len(log) // _SAMPLE + 1], return_counts=True)
    return bool(len(levels) <= MOST_LEVELS and counts.argmax() > np.argmax(levels > 0))
