"""A blend with a catalogue: its `content` signals, its lists, and how far it favours new items."""

from functools import cache

import numpy as np
import pytest

import penchant as pc
from penchant.kernels import signal_layout as at
from penchant.model.scorer import Occasion
from tests.blend.oracle import DenseBlend
from tests.blend.samples import (
    DAY,
    SMALL,
    START,
    by_signals,
    scorer_of,
    shopping,
    table,
    with_random_weights,
)
from tests.content_oracle import KINDS, dense_features, random_catalogue

USERS = [0, 1, 2, 17, "nobody"]


@cache
def subject():
    columns = shopping(items=150, visits=300, regular=0.2)
    columns = {name: columns[name] for name in ("user", "item", "time")}
    catalogue = random_catalogue(range(260))
    model = pc.fit(pc.read(columns).with_items(catalogue, kinds=KINDS), SMALL)
    oracle, features = DenseBlend(columns, model), dense_features(catalogue)[model.item_ids]
    return model, np.array([oracle.with_content(features, user) for user in USERS])


def test_each_signal_is_served_and_learned_as_the_oracle_has_it():
    model, expected = subject()
    items, scorer = model.item_ids, scorer_of(model)
    assert expected[:, :, at.SIGNALS :].any(axis=(0, 1)).all()
    touched = [*range(at.DIRECTIONS), *range(at.SIGNALS, at.SIGNALS_WITH_CONTENT)]
    for signal in touched:
        alone = by_signals(model, signal)
        found = [alone.predict([user] * len(items), items) for user in USERS]
        np.testing.assert_allclose(found, expected[:, :, signal], atol=3e-4, err_msg=str(signal))
    rows = np.array([*map(model.user_ids.tolist().index, USERS[:-1]), -1])
    askers, _ = scorer._for_users(rows, Occasion())
    everything = np.tile(np.arange(len(items), dtype=np.int32), (len(USERS), 1))
    found = scorer.ingredients.signals(askers, everything)
    np.testing.assert_allclose(found[:, :, touched], expected[:, :, touched], atol=3e-4)
    queries = scorer.queries(rows, Occasion())
    scores = [model.predict([user] * len(items), items) for user in USERS]
    np.testing.assert_allclose(scorer.product_table(queries, slice(None)), scores, atol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_lists_are_exact_and_explanations_add_up(seed):
    model = with_random_weights(subject()[0], seed)
    items, many = model.item_ids, model.recommend_many(n=3, exclude_seen=False)
    for user in model.user_ids.tolist():
        scores = model.predict([user] * len(items), items, exclude_seen=False)
        assert many["score"][many["user"] == user].tolist() == sorted(scores)[:-4:-1]
    for item in items[::13].tolist():
        why = model.explain(1, item)
        assert why.terms["remainder"] == pytest.approx(0, abs=0.02)
        assert sum(why.groups.values()) == pytest.approx(why.score)


@pytest.mark.parametrize("sign", [1, -1])
def test_no_signal_alone_slips_past_the_limits_of_the_codes(sign):
    """Beside other signals, their margins would hide one that is too narrow."""
    model, _ = subject()
    users, items = model.user_ids, model.item_ids
    pairs = users.repeat(len(items)), np.tile(items, len(users))
    for signal in range(at.SIGNALS, at.SIGNALS_WITH_CONTENT):
        alone = by_signals(model, signal, sign)
        scores = alone.predict(*pairs, exclude_seen=False).reshape(len(users), -1)
        best = np.argsort(-scores, kind="stable")[:, :3]
        listed = alone.recommend_many(n=3, exclude_seen=False)
        assert listed["item"].tolist() == items[best].ravel().tolist(), signal


def test_a_words_amount_is_its_part_of_the_cosine():
    model, expected = subject()
    row = np.argmax(expected[1, :, at.FIRST_NEW_LIKENESS + 2])
    why = by_signals(model, at.FIRST_NEW_LIKENESS + 2).explain(1, model.item_ids[row])
    assert why.score > 0.3
    assert sum(amount for *_, amount in why.attributes) == pytest.approx(why.score, abs=1e-5)


@pytest.mark.parametrize("wanted", [True, False])
def test_it_learns_whether_users_want_what_is_new(wanted):
    """Items sell in the days after their release; or the old ones always, and no others ever."""
    rng, rows = np.random.default_rng(0), []
    for day in np.sort(rng.uniform(0, 100, 6000)):
        user, batch = rng.integers(200), int(day + 3 * rng.random()) if wanted else rng.integers(60)
        rows.append((user, 4 * min(batch, 99) + user % 4, int(START + day * DAY)))
    catalogue = {"item": range(412), "shelf": [f"s{item % 4}" for item in range(412)]}
    listed = pc.fit(pc.read(table(rows)).with_items(catalogue), SMALL).recommend_many(n=3)
    new = listed["item"] >= (400 if wanted else 240)
    assert new.mean() > 0.3 if wanted else not new.any()
    assert np.mean(listed["item"] % 4 == listed["user"] % 4) > 0.9
