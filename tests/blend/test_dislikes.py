"""Whether a user likes one of their own items follows the rule for pairs."""

import numpy as np
import pytest

import penchant as pc


def own_items_best_first(values, **reading):
    """User 0 has item 0 with these values, and items 1 to 3 with a 5 each."""
    rng = np.random.default_rng(0)
    columns = {
        "user": [*rng.integers(1, 40, 600), *[0] * (3 + len(values))],
        "item": [
            *rng.integers(30, size=600) * (rng.random(600) < 0.8),
            1,
            2,
            3,
            *[0] * len(values),
        ],
        "value": [5] * 603 + values,
        "time": 1_700_000_000 + 3600 * np.arange(603 + len(values)),
    }
    data = pc.read(columns, **reading)
    early = np.arange(len(data)) < 603
    live = pc.OnlineModel(pc.fit(data.select(early), pc.Blend(factors=8, regularization=1)))
    live.update([0] * len(values), [0] * len(values), values=values)
    return live.recommend(0, only_seen=True).items


@pytest.mark.parametrize(
    ("values", "reading", "liked"),
    [
        ([1, 5], {"like_above": 3}, True),
        ([5, 5, 1], {"like_above": 3}, False),
        ([5, -1, -1], {}, True),
        ([1, 1, -2], {}, False),
    ],
)
def test_the_best_seller_comes_last_only_for_a_user_who_dislikes_it(values, reading, liked):
    assert own_items_best_first(values, **reading).index(0) == (0 if liked else 3)
