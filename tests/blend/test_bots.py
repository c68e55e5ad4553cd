"""One user with more events than the rest of the shop."""

import numpy as np

import penchant as pc

DAY = 86_400
START = 1_700_000_000
RECIPE = pc.Blend(factors=8, regularization=1)


def seasonal_shop():
    """Items 0 to 4 sell all year, and 95 to 99 take over in the last fifth of it."""
    rng = np.random.default_rng(0)
    days = np.sort(rng.integers(300, size=6000))
    favourites = np.where(days < 240, 0, 95) + rng.integers(5, size=len(days))
    items = np.where(rng.random(len(days)) < 0.4, favourites, rng.integers(100, size=len(days)))
    return {"user": rng.integers(2000, size=len(days)), "item": items, "time": START + DAY * days}


def bot(count):
    items = np.random.default_rng(1).integers(5, 95, size=count)
    return {"user": np.full(count, -1), "item": items, "time": START + 300 * DAY + np.arange(count)}


def test_a_bot_at_the_end_of_the_data_takes_neither_the_cut_nor_the_trend():
    model = pc.fit(pc.concat([pc.read(seasonal_shop()), pc.read(bot(20_000))]), RECIPE)
    assert set(model.recommend("nobody", 5).items) == {95, 96, 97, 98, 99}


def test_a_bot_online_does_not_age_the_trend():
    live = pc.OnlineModel(pc.fit(pc.read(seasonal_shop()), RECIPE))
    live.update(pc.read(bot(4000)))
    assert set(live.recommend("nobody", 5).items) == {95, 96, 97, 98, 99}
