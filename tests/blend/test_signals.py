"""Every signal, and the score that weighs them, against the dense oracle."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from penchant.families.blend.groups import GROUPS, NEXT_VISIT, WITHIN_A_VISIT, groups_in
from penchant.kernels import signal_layout as at
from penchant.model.scorer import Occasion
from tests.blend.oracle import DenseBlend
from tests.blend.samples import (
    DAY,
    KINDS,
    MINUTE,
    SMALL,
    by_signals,
    fitted,
    of_kind,
    scorer_of,
    shopping,
    with_random_weights,
    with_weights,
)

RECIPES = {
    "linear": replace(SMALL, confidence="linear", alpha=0.5, factors=17, solver="exact"),
    "binary": replace(SMALL, confidence="binary", solver="coordinate"),
}
BY_THE_CLOCK = [at.FIRST_LANE + at.THIS_WEEK, at.FIRST_LANE + at.THIS_SEASON, at.FIRST_OWN + at.DUE]
USERS = [0, 1, 2, 3, 17, "nobody"]  # user 0 has more events than are looked back over


@cache
def subject(name):
    kind, recipe = name if name in KINDS else "timed", RECIPES.get(name, SMALL)
    columns, recipe = of_kind(kind, shopping(visits=260, regular=0.3), recipe)
    model = fitted(columns, recipe)
    oracle = DenseBlend(columns, model)
    assert len(oracle.timelines[0]) > at.RECENT
    return model, oracle


def meaningful(oracle):
    """With no times, the signals that count days have no weight and no meaning."""
    return np.setdiff1d(np.arange(at.SIGNALS), [] if oracle.timed else BY_THE_CLOCK)


def assert_close(found, expected, message=""):
    np.testing.assert_allclose(found, expected, rtol=2e-4, atol=2e-4, err_msg=message)


def scores_of(model, user, time=None, **options):
    count = len(model.item_ids)
    return model.predict([user] * count, model.item_ids, times=time and [time] * count, **options)


def weighed(model, signals, events, moment, may_repeat):
    """[item, signal]: what each signal adds to the score of someone with this many events."""
    contexts = [1, np.log(events), 0] if events else [0, 0, 1]
    return signals * (contexts @ scorer_of(model).weights[moment, int(may_repeat)])


@pytest.mark.parametrize("name", [*KINDS, *RECIPES])
def test_each_signal_is_served_as_the_oracle_has_it(name):
    model, oracle = subject(name)
    expected = np.array([oracle.of_user(user) for user in USERS])
    for signal in meaningful(oracle):
        alone = by_signals(model, signal)
        found = [scores_of(alone, user) for user in USERS]
        assert_close(found, expected[:, :, signal], f"signal {signal}")
    if oracle.timed:
        assert expected.any(axis=(0, 1)).all(), "the data leaves a signal untested"


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("in_order", [False, True])
def test_the_weights_are_learned_on_the_same_signals(name, in_order):
    model, oracle = subject(name)
    scorer, users = scorer_of(model), oracle.users[:8]
    askers, _ = scorer._for_users(np.arange(8, dtype=np.int32), Occasion())
    candidates = np.tile(np.arange(len(oracle.items), dtype=np.int32), (8, 1))
    found = scorer.ingredients.signals(askers._replace(in_order=np.full(8, in_order)), candidates)
    expected = np.array([oracle.of_user(user, in_order=in_order) for user in users])
    assert_close(found[..., meaningful(oracle)], expected[..., meaningful(oracle)])


@pytest.mark.parametrize("name", ["timed", *RECIPES])
def test_taste_has_unit_mean_square_whatever_the_solver(name):
    _, oracle = subject(name)
    for signal in range(at.COSINES):
        assert np.mean(oracle.of_user(3)[:, signal] ** 2) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("name", KINDS[1:])
def test_signals_that_the_data_cannot_give_have_no_weight(name):
    assert not scorer_of(subject(name)[0]).weights[..., [*BY_THE_CLOCK, *GROUPS["trending"]]].any()


@pytest.mark.parametrize("may_repeat", [False, True])
def test_the_time_since_the_users_last_event_chooses_the_moment(may_repeat):
    model, oracle = subject("timed")
    model, timeline = with_random_weights(model), oracle.timelines[3]
    last, visit = timeline[-1].time, int(model.recipe.visit_minutes * MINUTE)
    for time, moment in [
        (None, NEXT_VISIT),
        (last, WITHIN_A_VISIT),
        (last + visit - 1, WITHIN_A_VISIT),
        (last + visit, NEXT_VISIT),
        (oracle.newest + 2 * DAY, NEXT_VISIT),
    ]:
        signals = oracle.of_user(3, time, in_order=moment == WITHIN_A_VISIT)
        expected = weighed(model, signals, len(timeline), moment, may_repeat).sum(axis=1)
        assert_close(scores_of(model, 3, time, exclude_seen=not may_repeat), expected)
    cold = weighed(model, oracle.of_user("nobody"), 0, NEXT_VISIT, may_repeat).sum(axis=1)
    assert_close(scores_of(model, "nobody", oracle.newest, exclude_seen=not may_repeat), cold)


def test_with_no_time_even_the_newest_user_is_scored_for_their_next_visit():
    model, oracle = subject("timed")
    model = with_random_weights(model)
    user = next(u for u, events in oracle.timelines.items() if events[-1].time == oracle.newest)
    parts = weighed(model, oracle.of_user(user), len(oracle.timelines[user]), NEXT_VISIT, False)
    assert_close(scores_of(model, user), parts.sum(axis=1))


@pytest.mark.parametrize("name", [*KINDS, "linear"])
def test_a_visitor_is_scored_within_a_visit_on_a_dense_fold_in(name):
    model, oracle = subject(name)
    items, values = [4, 9, 0, 12], [1, 5, -1, 2]
    usable = np.isin(np.arange(at.SIGNALS), meaningful(oracle))
    model = with_weights(model, scorer_of(with_random_weights(model)).weights * usable)
    listed = model.recommend_from_history(items, 99, values=values, exclude_seen=False)
    expected = weighed(model, oracle.of_visitor(items, values), 4, WITHIN_A_VISIT, True).sum(axis=1)
    assert_close(listed.scores, expected[[*map(oracle.items.index, listed.items)]])


def test_recent_items_extend_the_timeline_within_a_visit():
    model, oracle = subject("timed")
    weights = scorer_of(with_random_weights(model)).weights
    weights[..., GROUPS["taste"]] = 0
    model, cart, timeline = with_weights(model, weights), [9, 2, 9], oracle.timelines[3]
    added = [
        timeline[0]._make([oracle.items.index(i), oracle.amount(1), oracle.newest, 1]) for i in cart
    ]
    signals = oracle.signals(timeline + added, np.ones(SMALL.factors), oracle.newest, True)
    expected = weighed(model, signals, len(timeline) + 3, WITHIN_A_VISIT, False).sum(axis=1)
    assert_close(scores_of(model, 3, recent=cart), expected)


def test_an_explanations_groups_are_the_oracles():
    model, oracle = subject("timed")
    model = with_random_weights(model)
    assert sorted(np.concatenate([*GROUPS.values()])) == list(range(at.SIGNALS_WITH_CONTENT))
    for user in (0, 3):
        parts = weighed(model, oracle.of_user(user), len(oracle.timelines[user]), NEXT_VISIT, True)
        for item, found in zip(oracle.items[::3], parts[::3], strict=True):
            expected = {
                name: found[signals].sum() for name, signals in groups_in(at.SIGNALS).items()
            }
            why = model.explain(user, item, exclude_seen=False)
            assert why.groups == pytest.approx(expected, abs=1e-3)
