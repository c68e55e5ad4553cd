"""Telling the visitors who have gone from the users who may come back."""

from collections.abc import Mapping

import numpy as np

from penchant.online.saved_arrays import carried_array

FEW_ITEMS = 2  # a visitor with more is kept

LAST_EVENTS = "last_events"
_TRAINED = np.iinfo(np.int64).max


def last_events(carried: Mapping[str, np.ndarray], users: int) -> np.ndarray:
    """Each user's latest time online: 0 while there is none, and never past for a trained user."""
    kept = carried_array(carried, LAST_EVENTS, np.int64, users, 0, _TRAINED)
    return np.full(users, _TRAINED) if kept is None else kept


def idle_visitors(latest: np.ndarray, sizes: np.ndarray, before: int) -> np.ndarray:
    """The rows of those first seen online who have few items, and no event from `before` on."""
    return np.flatnonzero((latest > 0) & (latest < before) & (sizes <= FEW_ITEMS))
