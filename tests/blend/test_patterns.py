"""What a blend picks up from synthetic events with a pattern planted in them."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import penchant as pc
from penchant.families.blend.groups import NEXT_VISIT, WITHIN_A_VISIT
from tests.blend.samples import (
    DAY,
    MINUTE,
    SMALL,
    START,
    bits_of,
    fitted,
    neighbours_of,
    of_kind,
    rows_of,
    scorer_of,
    shopping,
    table,
    timeline_of,
    trained,
)

ITEMS, USERS = 60, range(300)
YEAR = 365 * DAY


def noise(rng, count=3000):
    """(user, item, time) rows over 100 days, with no pattern at all."""
    columns = rng.integers([0, 0, START], [len(USERS), ITEMS, START + 100 * DAY], (count, 3))
    return list(map(tuple, columns))


def firsts(model, users=USERS, **options):
    return model.recommend_many(users, 1, **options)["item"]


def arrays_of(model):
    return bits_of(scorer_of(model).arrays())


@pytest.mark.parametrize("kind", ["timed", "neither"])
def test_the_order_of_rows_teaches_nothing(kind):
    columns, recipe = of_kind(kind, {name: shopping()[name] for name in ("user", "item", "time")})
    by_item = np.argsort(columns["item"], kind="stable")
    shuffled = np.random.default_rng(0).permutation(by_item)
    one, other = (fitted(rows_of(columns, order), recipe) for order in (by_item, shuffled))
    assert arrays_of(one) == arrays_of(other)


def test_baskets_sorted_by_item_count_both_ways():
    model = fitted(table([(user, item, START + user * DAY) for user in USERS for item in range(6)]))
    sums = neighbours_of(model)
    assert len(sums) == 30
    for (item, other), own in sums.items():
        assert own == pytest.approx(sums[other, item], rel=1e-5)
        assert own == pytest.approx(sums[0, 1], rel=0.35)  # however near their ids are


def test_a_sequence_is_learned_from_row_order_only_when_it_is_ordered():
    rng = np.random.default_rng(0)
    cycle, starts = rng.permutation(ITEMS), rng.integers(ITEMS, size=len(USERS))
    walks = cycle[(starts[:, None] + np.arange(7)) % ITEMS]
    columns = {"user": np.tile(USERS, 6), "item": walks[:, :6].T.ravel()}
    ordered = fitted(columns, replace(SMALL, ordered=True))
    assert np.mean(firsts(ordered) == walks[:, 6]) > 0.95
    assert ordered.recommend_from_history(cycle[:3], 1).items == [cycle[3]]
    assert ordered.recommend("nobody").source == "popular"
    # Without order, the item before a walk is as likely as the one after it.
    assert np.mean(firsts(fitted(columns)) == walks[:, 6]) < 0.65


@cache
def seasons():
    """Each ten days have a hit. Item 0 is the best seller of all time, and long over."""
    rng = np.random.default_rng(0)
    rows = noise(rng, 1500) + [(user, 0, START + user) for user in USERS]
    rows += [(u, 1 + ((t - START) // DAY + 5) // 10, t) for u, _, t in noise(rng, 1500)]
    return fitted(table(rows))


def test_what_is_trending_comes_before_old_best_sellers():
    model = seasons()
    listed = model.recommend("nobody", ITEMS)
    assert (listed.source, listed.items[0]) == ("trending", 11)
    assert listed.items.index(0) > 1
    others = [user for user in USERS if 11 not in model.history(user)["item"]]
    assert np.mean(firsts(model, others) == 11) > 0.9
    assert "what is trending" in scorer_of(model).findings[0]


def test_online_events_start_a_new_trend():
    live = pc.OnlineModel(seasons())
    live.update(range(100), ["novelty"] * 100, times=[START + 101 * DAY] * 100)
    assert live.recommend("nobody", 1).items == ["novelty"]


@cache
def staples():
    """Each user buys one item of their own every ten days or so."""
    rng = np.random.default_rng(0)
    own = rng.integers(ITEMS, size=len(USERS))
    return fitted(table(noise(rng, 1500) + [(u, own[u], t) for u, _, t in noise(rng)])), own


def test_what_users_buy_again_leads_lists_that_may_repeat():
    model, own = staples()
    assert np.mean(firsts(model, exclude_seen=False) == own) > 0.95
    assert np.mean(firsts(model, only_seen=True) == own) > 0.95
    why = model.explain(0, own[0], exclude_seen=False)
    assert (max(why.groups, key=why.groups.get), why.items[0][0]) == ("repeat", own[0])


def test_where_nobody_repeats_own_items_come_last():
    rows = {(user, item): time for user, item, time in noise(np.random.default_rng(0))}
    model = fitted(table([(*pair, time) for pair, time in rows.items()]))
    assert (firsts(model, exclude_seen=False) == firsts(model)).all()


@pytest.mark.parametrize("years", [1, 30, -30])
def test_a_time_far_from_the_data_still_gives_sensible_lists(years):
    (model, own), time = staples(), START + years * YEAR
    assert np.mean(firsts(model, exclude_seen=False, time=time) == own) > 0.9
    assert seasons().recommend("nobody", time=time) == seasons().recommend("nobody")


@cache
def carts():
    """A visit takes a random item and then its partner, minutes later."""
    rows = [
        (user, item ^ step, time + step * 2 * MINUTE)
        for user, item, time in noise(np.random.default_rng(0), 1500)
        for step in (0, 1)
    ]
    return fitted(table(rows))


def test_a_cart_is_completed():
    model, items = carts(), range(ITEMS)
    for user in (3, "nobody"):
        found = [model.recommend(user, 1, recent=[7, item], exclude_seen=False) for item in items]
        assert np.mean([each.items == [item ^ 1] for item, each in enumerate(found)]) > 0.9
    assert model.recommend_from_history([7, 20], 1).items == [21]
    assert model.recommend_from_history([20, 7], 1).items == [6]
    assert model.explain(3, 21, recent=[7, 20]).items[0][0] == 20


def test_the_partner_leads_within_a_visit_and_counts_for_less_once_it_is_over():
    live, now = pc.OnlineModel(carts()), START + 101 * DAY
    live.update(["guest"], [20], times=[now])
    within, later, untimed = (
        live.recommend("guest", ITEMS, time=time)
        for time in (now + MINUTE, now + 31 * MINUTE, None)
    )
    assert within.items[0] == 21
    assert later == untimed
    leads = [
        np.array(each.scores)[each.items.index(21)] - np.median(each.scores)
        for each in (within, later)
    ]
    assert leads[0] > 2 * leads[1]


@pytest.mark.parametrize("kind", ["ordered", "neither"])
def test_with_no_times_there_is_one_moment(kind):
    weights = scorer_of(trained(kind)).weights
    assert (weights[NEXT_VISIT] == weights[WITHIN_A_VISIT]).all()


def typed_events():
    """Users view items, and days later buy a third of those."""
    rng = np.random.default_rng(0)
    views = [(*row, "view") for row in noise(rng, 1500)]
    buys = [(user, item, time + 2 * DAY, "buy") for user, item, time, _ in views[::3]]
    return table(views + buys, ("user", "item", "time", "type"))


def test_a_viewed_item_may_be_listed_and_is_learned_to_be_likely():
    meanings = {"event": "type", "event_values": {"view": 1, "buy": 4}}
    model = pc.fit(pc.read(typed_events(), **meanings, seen_events=["buy"]), SMALL)
    live, guests = pc.OnlineModel(model), [f"guest-{item}" for item in range(20)]
    live.update(guests * 2, range(40), events=["buy"] * 20 + ["view"] * 20)
    for _ in range(2):
        assert np.mean(firsts(live, guests) == np.arange(20, 40)) > 0.8
        assert firsts(live, guests, only_seen=True).tolist() == list(range(20))
        assert 0 not in live.recommend(guests[0], ITEMS).items
        live.refit()


def test_event_types_count_as_their_values():
    columns = typed_events()
    typed = pc.read(columns, event="type", event_values={"view": 1, "buy": 4})
    columns["value"] = np.where(columns.pop("type") == "buy", 4, 1)
    assert arrays_of(pc.fit(typed, SMALL)) == arrays_of(fitted(columns))


def test_ratings_count_as_likes_and_dislikes():
    pairs = {(user, item): time for user, item, time in noise(np.random.default_rng(0), 600)}
    columns = table([(*pair, time) for pair, time in pairs.items()])
    stars = 1 + np.arange(len(pairs)) % 5
    rated = pc.OnlineModel(pc.fit(pc.read(columns | {"value": stars}, like_above=2.5), SMALL))
    signed = pc.OnlineModel(fitted(columns | {"value": np.sign(stars - 2.5)}))
    rated.update(["guest"] * 2, [1, 2], values=[5, 2])
    signed.update(["guest"] * 2, [1, 2], values=[1, -1])
    assert arrays_of(rated) == arrays_of(signed)
    visitor = rated.recommend_from_history([1, 2], values=[5, 2])
    assert visitor == signed.recommend_from_history([1, 2], values=[1, -1])


@pytest.mark.parametrize("column", ["values", "weights"])
def test_a_larger_value_or_weight_pulls_harder(column):
    def lead(first, second):
        live = pc.OnlineModel(carts())
        live.update(["guest"] * 2, [20, 30], **{column: [first, second]})
        time = START + 101 * DAY
        return np.subtract(*live.predict(["guest"] * 2, [21, 31], times=[time] * 2, recent=[2]))

    assert lead(20, 1) > lead(1, 1) > lead(1, 20)


def test_a_dislike_pushes_its_partner_and_itself_down():
    def scores(items, values):
        listed = carts().recommend_from_history(items, ITEMS, values=values, exclude_seen=False)
        return dict(zip(listed.items, listed.scores, strict=True))

    liked, untried, disliked = scores([7, 20], [1, 1]), scores([7], [1]), scores([7, 20], [1, -1])
    assert (max(liked, key=liked.get), min(disliked, key=disliked.get)) == (21, 21)
    assert disliked[20] < untried[20] - 2


def test_events_of_weight_or_value_0_only_mark_their_items_seen():
    columns = shopping()
    model, counted = trained("timed"), (columns["value"] != 0) & (columns["weight"] != 0)
    without = fitted(rows_of(columns, columns["weight"] != 0))
    assert without.item_ids.tolist() == model.item_ids.tolist()
    assert arrays_of(without) == arrays_of(model)
    for user in model.user_ids:
        own = columns["user"] == user
        assert sorted(timeline_of(model, user)) == sorted(columns["item"][own & counted])
        assert not {*columns["item"][own]} & {*model.recommend(user, 99).items}


@pytest.mark.parametrize("kind", ["timed", "neither"])
def test_the_model_is_the_same_at_any_thread_count(kind):
    columns, recipe = of_kind(kind, shopping(users=150, items=200, visits=1800))
    one, three = (fitted(columns, recipe, threads=threads) for threads in (1, 3))
    assert arrays_of(one) == arrays_of(three)
    assert scorer_of(one).findings == scorer_of(three).findings


@pytest.mark.parametrize("kind", ["timed", "neither"])
def test_a_few_hundred_events_with_no_taste_are_served_as_well_as_by_best_sellers(kind):
    """Judged by the true chance that a list holds the user's next item, so that no luck enters."""
    chances, worths = 1 / np.arange(2, 52), np.zeros(2)
    chances /= chances.sum()
    for seed in range(10):
        rng = np.random.default_rng(seed)
        columns = {"user": rng.integers(60, size=400), "item": rng.choice(50, 400, p=chances)}
        columns, _ = of_kind(kind, columns | {"time": START + rng.integers(YEAR, size=400)})
        model = fitted(columns, pc.Blend())
        has = np.zeros((60, 50), bool)
        has[columns["user"], columns["item"]] = True
        best_sellers = np.argsort(-has.sum(axis=0), kind="stable")
        for user in model.user_ids:
            lists = model.recommend(user).items, best_sellers[~has[user, best_sellers]][:10]
            worths += [chances[items].sum() for items in lists]
    assert worths[0] > 0.95 * worths[1]
