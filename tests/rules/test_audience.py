from dataclasses import asdict
from unittest.mock import patch

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import penchant as pc
from penchant.model import audience
from tests.rules.shops import FORMS, shop


@pytest.mark.parametrize(("name", "form"), FORMS)
@pytest.mark.parametrize("exclude_seen", [True, False])
def test_it_is_the_users_with_the_best_predictions(name, form, exclude_seen):
    model, item = shop(name, form).model, "i001"
    users = model.user_ids.tolist()
    wanted = [u for u in users if not exclude_seen or item not in model.history(u)["item"]]
    assert exclude_seen == (len(wanted) < len(users))
    scores = model.predict(wanted, [item] * len(wanted), exclude_seen=exclude_seen)
    if name == "blend":
        scores += model._state.scorer.activity(model._state.users.rows(wanted))
    with patch.multiple(audience, _BLOCK=7, _SPARSE_BLOCK=7):
        found = model.audience(item, 1000, exclude_seen=exclude_seen)
        assert model.audience(item, 3, exclude_seen=exclude_seen).ids == found.ids[:3]
    assert dict(zip(found.ids, found.scores, strict=True)) == dict(zip(wanted, scores, strict=True))
    assert found.scores == sorted(scores, reverse=True)


def activity_in(model, item):
    found = model.audience(item, 1000, exclude_seen=False)
    plain = model.predict(found.ids, [item] * len(found), exclude_seen=False)
    return dict(zip(found.ids, np.exp(found.scores - plain), strict=True))


def test_a_blend_counts_each_users_events_and_the_recent_ones_more():
    users = np.random.default_rng(0).integers(20, size=400)
    events = {"user": users, "item": np.arange(400) * 7 % 31}
    recipe = pc.Blend(factors=6, epochs=2)
    untimed = pc.fit(pc.read(events), recipe)
    assert activity_in(untimed, 3) == pytest.approx(dict(enumerate(np.bincount(users))))

    timed = pc.fit(pc.read(events | {"time": 1.7e9 + 3600 * np.arange(400)}), recipe)
    counts = np.bincount(users, 0.5 ** (np.arange(400)[::-1] / 50))  # 50 is an eighth of them
    assert activity_in(timed, 3) == pytest.approx(dict(enumerate(counts)), rel=1e-4)

    live = pc.OnlineModel(timed)
    live.update(["new"], [5])
    expected = {"new": 1} | dict(enumerate(counts))
    assert activity_in(live, 3) == pytest.approx(expected, rel=0.01)  # one event older
    assert live.snapshot().audience(3) == live.audience(3)


def test_cold_users_and_items_take_no_part():
    events = {"user": [1, 2, 2, 3], "item": list("aabc"), "value": [1, 1, 1, -1]}
    model = pc.fit(pc.read(events), pc.EALS(factors=2))
    assert model.audience("b").ids == [1]
    assert model.audience("c").ids == []
    with pytest.raises(pc.UnknownIdError):
        model.audience("d")
    with pytest.raises(pc.SettingsError, match="n must be"):
        model.audience("a", 0)


def test_a_user_who_is_forgotten_meanwhile_costs_no_other_their_place(monkeypatch):
    live = pc.OnlineModel(shop("eals", "frozen").model)
    leaving = [3]

    def reading():
        calls.append(None)
        if len(calls) == 4:
            live.forget(leaving.pop())
        return live._reading()

    calls = []
    monkeypatch.setattr(audience, "_BLOCK", 7)
    found = audience.audience_of(reading, "i001", 1000, False, threads=1)
    assert not leaving
    assert sorted(found.ids) == sorted(live.user_ids)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_columns_suit_any_dataframe_library(frame):
    found = pc.Recommendations([7, "b"], [0.5, 0.25], [None, "Bee"], "model")
    assert pa.table(frame(found.columns())).to_pydict() == {
        "rank": [1, 2],
        "item": ["7", "b"],
        "score": [0.5, 0.25],
        "source": ["model", "model"],
        "label": [None, "Bee"],
    }
    assert len(frame(pc.Recommendations([], [], [], "model").columns())) == 0


def test_a_list_of_users_says_so_and_is_otherwise_like_any():
    model = shop("eals", "frozen").model
    for found in (model.audience("i001"), model.similar_users(1)):
        assert list(found.columns()) == ["rank", "user", "score", "source"]
        assert found.columns()["user"] == found.ids
        assert found == pc.Recommendations(**asdict(found))


def test_text_stays_text_in_a_notebook():
    page = pc.Recommendations(["<i>"], [0.5], ["<script>&"], "<b>")._repr_html_()
    assert "<td>1</td><td>&lt;i&gt;</td><td>0.5000</td><td>&lt;script&gt;&amp;</td>" in page
    assert "<b>" not in page
    long = pc.Recommendations(list(range(500)), [0.0] * 500, [None] * 500, "model")._repr_html_()
    assert (long.count("<tr>"), "the first 100 of 500" in long) == (101, True)
