"""Sorted keys, under which a user's days and logged items are filed.

A key is made of the user's tag and a number, so that a user's row can move, go or be added without
touching their entries. After a fit, a user's tag is their row plus 1; one added online has 0.
"""

import numpy as np

from penchant.model.archive import Members, require

LARGEST = 1e12  # of a parameter in a file


def keys_of(tags: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    return tags.astype(np.int64) << 32 | numbers


def split_keys(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split keys into their tags and their numbers."""
    return keys >> 32, keys & (2**32 - 1)


def find_keys(filed: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of `keys` are filed, and the places of those that are."""
    places = filed.searchsorted(keys)
    found = places < len(filed)
    found[found] = filed[places[found]] == keys[found]
    return found, places[found]


def read_keys(members: Members, name: str, bound: int) -> np.ndarray:
    keys = members.array(name, np.int64, low=2**32)
    require((np.diff(keys) > 0).all(), f"{name} is out of order")
    require((split_keys(keys)[1] < bound).all(), f"{name} is out of range")
    return keys


def read_numbers(members: Members, name: str, count: int) -> np.ndarray:
    return members.array(name, np.float32, (count,), low=-LARGEST, high=LARGEST)
