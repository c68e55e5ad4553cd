"""Lists from weights that the events after the cut had too few cases to teach."""

from pathlib import Path

import numpy as np

import penchant as pc

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_a_shop_with_few_newcomers_gives_them_what_many_buy():
    model = pc.fit(pc.read(EXAMPLES / "orders.csv"), pc.Blend())
    buyers = np.concatenate([model.history(user)["item"] for user in model.user_ids])
    items, counts = np.unique(buyers, return_counts=True)
    best_sellers = items[np.argsort(-counts)[:30]]
    assert np.isin(model.recommend("nobody").items, best_sellers).all()


def test_where_nobody_repeats_a_disliked_item_comes_after_the_liked():
    model = pc.fit(pc.read(EXAMPLES / "ratings.csv", like_above=3.5), pc.Blend())
    for user in model.user_ids[:50]:
        history = model.history(user)
        values = dict(zip(history["item"], history["value"], strict=True))
        listed = [values[item] for item in model.recommend(user, 100, only_seen=True).items]
        assert listed[: listed.count(1)].count(-1) == 0
