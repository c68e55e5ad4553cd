"""Lists, predictions and explanations are of one score."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import penchant as pc
from penchant.families.blend.groups import GROUPS
from penchant.kernels import signal_layout as at
from penchant.kernels.codes import PANEL
from tests.blend.samples import (
    DAY,
    START,
    by_signals,
    fitted,
    learn,
    scorer_of,
    shopping,
    trained,
    with_random_weights,
    with_weights,
)

NAMES = ["timed", "ordered", "neither", "large", "large-random", "online", "online-random"]


@cache
def subject(name):
    """A model and its hidden items. Online, new items lie in panels of their own."""
    if name.startswith("online"):
        live = pc.OnlineModel(subject(name.replace("online", "large"))[0])
        learn(live, shopping(users=90, items=1600, visits=100, seed=1))
        live.update([1, 2, "hater", "hater"], [7, 7, 2, 4], values=[9, 9, -1, -5])
        live.forget(4)
        live.hide(hidden := [*live.recommend("nobody", 2).items, 5])
        return live, hidden
    if name == "large-random":
        return with_random_weights(subject("large")[0]), []
    if name == "large":
        model = fitted(shopping(users=80, items=1500, visits=1200, regular=0.1))
        assert len(model.item_ids) > 10 * PANEL
        return model, []
    return trained(name), []


USER = st.integers(0, 12) | st.sampled_from([85, "hater", "nobody"])
ITEMS = st.lists(st.integers(0, 80) | st.integers(0, 1700), max_size=12)
TIME = st.none() | st.integers(START - DAY, START + 200 * DAY) | st.just("last")


def time_for(model, user, time):
    if time != "last":
        return time
    known = user in model.user_ids.tolist() and model.trained_until is not None
    return model.history(user)["time"].max() if known else None


def seen_by(model, user):
    return model.history(user)["item"].tolist() if user in model.user_ids.tolist() else []


def full_ranking(model, user, time=None, **options):
    """(item, score) for every item by `predict`, best first and the earlier row on a tie."""
    items = model.item_ids
    times = None if time is None else [time] * len(items)
    scores = model.predict([user] * len(items), items, times=times, **options)
    order = np.argsort(-scores, kind="stable")
    return list(zip(items[order].tolist(), scores[order].tolist(), strict=True))


def ranked(listed):
    return list(zip(listed.items, listed.scores, strict=True))


@pytest.mark.parametrize("name", NAMES)
@given(
    user=USER,
    n=st.integers(1, 12) | st.integers(1, 2000),
    exclude=ITEMS,
    candidates=st.none() | ITEMS | st.just(range(0, 1700, 3)),
    exclude_seen=st.booleans(),
    time=TIME,
    recent=st.none() | ITEMS,
)
def test_a_list_is_the_top_of_the_full_ranking(
    name, user, n, exclude, candidates, exclude_seen, time, recent
):
    model, hidden = subject(name)
    options = {"time": time_for(model, user, time), "recent": recent, "exclude_seen": exclude_seen}
    out = {*hidden, *exclude, *(recent or ()), *seen_by(model, user) * exclude_seen}
    expected = [
        (item, score)
        for item, score in full_ranking(model, user, **options)
        if item not in out and (candidates is None or item in candidates)
    ]
    listed = model.recommend(user, n, exclude=exclude, candidates=candidates, **options)
    assert ranked(listed) == expected[:n]


@pytest.mark.parametrize("sign", [1, -1])
def test_no_signal_alone_slips_past_the_bound_that_skips_panels(sign):
    model, _ = subject("large")
    for signal in range(at.SIGNALS):
        alone = by_signals(model, signal, sign)
        expected = full_ranking(alone, 3, exclude_seen=False)[:3]
        assert ranked(alone.recommend(3, 3, exclude_seen=False)) == expected, signal


@pytest.mark.parametrize("name", ["neither", "large-random", "online"])
@pytest.mark.parametrize("options", [{}, {"recent": [3, 8]}, {"time": START + 89 * DAY}], ids=str)
def test_who_else_is_asked_for_changes_no_score(name, options):
    model, _ = subject(name)
    users = ["nobody", *range(38), 3, 3, "hater"]
    many = model.recommend_many(users, 5, **options)
    alone = [pair for user in users for pair in ranked(model.recommend(user, 5, **options))]
    assert list(zip(many["item"].tolist(), many["score"].tolist(), strict=True)) == alone
    mixed = np.random.default_rng(0).permutation(len(alone))
    times = [options["time"]] * len(alone) if "time" in options else None
    pairs = many["user"][mixed], many["item"][mixed]
    scores = model.predict(*pairs, times=times, recent=options.get("recent"))
    assert (scores == many["score"][mixed]).all()


def test_each_pair_is_predicted_at_its_own_time():
    model, _ = subject("large-random")
    last = model.history(3)["time"].max()
    times = [last + np.timedelta64(days, "D") for days in (0, 3, 3, 0, 1)]
    alone = [model.predict([3], [6], times=[time])[0] for time in times]
    assert model.predict([3] * 5, [6] * 5, times=times).tolist() == alone
    assert alone[0] != alone[1]


@pytest.mark.parametrize("name", NAMES)
@given(user=USER, place=st.integers(0, 40), exclude_seen=st.booleans(), time=TIME, recent=ITEMS)
def test_an_explanation_adds_up_by_item_and_by_group(name, user, place, exclude_seen, time, recent):
    model, _ = subject(name)
    options = {"time": time_for(model, user, time), "recent": recent, "exclude_seen": exclude_seen}
    listed, seen = model.recommend(user, place + 1, **options), seen_by(model, user)
    if not seen and listed.source != "history":
        with pytest.raises(pc.UnknownIdError):
            model.explain(user, listed.items[-1], **options)
        return
    why = model.explain(user, listed.items[-1], **options)
    assert why.score == listed.scores[-1]
    assert why.groups.keys() == GROUPS.keys() - {"content"}
    assert sum(why.groups.values()) == pytest.approx(why.score)
    assert sum(dict(why.items).values()) + sum(why.terms.values()) == pytest.approx(why.score)
    assert dict(why.items).keys() <= {*seen, *recent}
    assert why.terms["popularity"] == why.groups["popular"]
    assert why.terms["trending"] == why.groups["trending"]

    # Only a taste that does not quite solve its row leaves a remainder.
    if isinstance(model, pc.Model):
        assert abs(why.terms["remainder"]) < 0.01 * max(1, *map(abs, why.groups.values()))


def test_without_taste_nothing_remains_even_after_updates():
    weights = scorer_of(with_random_weights(trained("timed"))).weights
    weights[..., GROUPS["taste"]] = 0
    live = learn(pc.OnlineModel(with_weights(trained("timed"), weights)), shopping(50, 80, 60, 1))
    for user in live.user_ids[::6]:
        for item in live.item_ids[::7]:
            why = live.explain(user, item, exclude_seen=False)
            assert (why.terms["remainder"], why.groups["taste"]) == pytest.approx((0, 0), abs=1e-3)


def test_a_user_with_only_dislikes_is_explained_by_the_items_own_signals():
    live, _ = subject("online")
    listed = live.recommend("hater", 1)
    why = live.explain("hater", listed.items[0])
    assert (listed.source, why.items) == ("trending", [])
    assert why.groups["popular"] + why.groups["trending"] == pytest.approx(why.score, abs=1e-4)


def test_a_past_item_is_credited_with_what_follows_it_and_a_dislike_is_charged():
    columns = {"user": np.arange(60) // 2, "item": np.tile([0, 1, 2, 3], 15)}
    model = fitted({**columns, "time": START + np.arange(60)})
    live = pc.OnlineModel(by_signals(model, GROUPS["together"]))
    live.update(["guest"] * 2, [0, 2], values=[1, -1])
    (first, gain), (_, nothing) = live.explain("guest", 1).items
    assert (first, nothing) == (0, 0)
    assert gain == pytest.approx(live.predict(["guest"], [1])[0], rel=1e-4)
    assert dict(live.explain("guest", 3).items)[2] < 0 < gain
