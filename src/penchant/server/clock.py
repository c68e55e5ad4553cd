"""The server's clock."""

import time
from typing import Any

import numpy as np

from penchant.model.recipe import Recipe, traits_of


def now() -> int:
    """Microseconds since 1970."""
    return time.time_ns() // 1000


def time_of_request(recipe: Recipe, given: Any = None) -> Any:
    """The time that a read is asked for. Only a recipe that follows visits defaults to now."""
    if given is None and traits_of(recipe).follows_visits:
        return np.datetime64(now(), "us")
    return given
