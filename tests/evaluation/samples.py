"""Small event logs for the tests of evaluation."""

from pathlib import Path

import numpy as np
from hypothesis import strategies as st

import penchant as pc

EXAMPLES = Path(__file__).parents[2] / "examples"
ROLES = ("user", "item", "value", "time")


def table(*rows):
    """From (user, item), with a value and then a time if the rows have them."""
    return pc.read(dict(zip(ROLES, map(list, zip(*rows, strict=True)), strict=False)))


def rows_of(data):
    return list(zip(*(column.tolist() for column in data.columns().values()), strict=True))


def pairs_of(data):
    return {row[:2] for row in rows_of(data)}


def random_events(seed, *, users=40, items=25, count=400, values=(1, 6)):
    """With repeated pairs and equal times, out of order."""
    rng = np.random.default_rng(seed)
    return pc.read(
        {
            "user": rng.integers(users, size=count),
            "item": (items * rng.random(count) ** 2).astype(int),
            "value": rng.integers(*values, size=count),
            "time": 1_600_000_000 + 3600 * rng.integers(count // 2, size=count),
        }
    )


def write_fad(folder):
    """After 2022 everyone takes the one item that was trending, whatever they had before."""
    rows = [f"{user},own{user},{1_600_000_000 + user}" for user in range(200)]
    rows += [f"{user},hit,{1_600_001_000 + user}" for user in range(200, 300)]
    rows += [f"{user},hit,{1_700_000_000 + user}" for user in range(200)]
    (folder / "fad.csv").write_text("\n".join(["user,item,time", *rows]))
    return folder / "fad.csv"


def event_lists(min_size=1):
    event = st.tuples(
        st.integers(0, 5),
        st.sampled_from(["a", "b", "007", "Zoë"]),
        st.integers(-1, 3),
        st.integers(1_600_000_000, 1_600_000_006),
    )
    return st.lists(event, min_size=min_size, max_size=30)
