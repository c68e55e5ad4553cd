"""A call with one event takes a shorter path, which must lead to the same place."""

import re
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import penchant as pc
from penchant.online.checking import BadEvent
from penchant.online.hosted import HostedModel
from tests.contract.subjects import ITEMS, USERS
from tests.online.streams import FAMILIES, trained

SECONDS = 1_710_000_000
PAIRS = {"user": [USERS[0], USERS[0], USERS[1]], "item": [ITEMS[0], ITEMS[1], ITEMS[0]]}


@cache
def model_of(name):
    if name == "typed":
        meanings = {"event_values": {"view": 1, "buy": 5}, "seen_events": ["buy"]}
        data = pc.read(PAIRS | {"type": ["view", "buy", "view"]}, event="type", **meanings)
    elif name == "liked":
        data = pc.read(PAIRS | {"value": [5, 1, 4]}, like_above=3)
    else:
        return trained(name)
    return pc.fit(data, pc.EALS(factors=2))


def mostly(usual, odd):
    return st.sampled_from(usual * len(odd) + odd)


NUMBERS = [0, -1, 1e7, 1e13, 10**400, float("nan"), float("inf"), True, "2", "x", np.float32(2)]
events = st.fixed_dictionaries(
    {
        "users": mostly([USERS[0], USERS[1], "guest", 7, "7"], [7.0, 2**70, "", None, True]),
        "items": mostly([ITEMS[0], ITEMS[5], "fresh", 9, "9.0"], [2**63, "x" * 2000, None]),
    },
    optional={
        "values": mostly([1, 2.5, 5], [*NUMBERS, 40, None]),
        "weights": mostly([0, 0.5, 1], [*NUMBERS, None]),
        "times": mostly(
            [SECONDS, SECONDS + 0.1234565, SECONDS - 10**7, SECONDS + 10**6],
            [*NUMBERS, 20240131, 1000 * SECONDS, "2024-05-01", None],
        ),
    },
)


def outcome(live, event, column):
    try:
        live.update(**{name: column([cell]) for name, cell in event.items()})
    except pc.DataError as error:
        return str(error)
    return None


@pytest.mark.parametrize("name", [*FAMILIES, "typed", "liked"])
@given(st.lists(st.tuples(events, st.sampled_from(["view", "buy", " buy", "like", 1])), max_size=8))
def test_lists_of_one_give_the_same_model_and_errors_as_other_columns(name, stream):
    quick, general = (pc.OnlineModel(model_of(name)) for _ in range(2))
    for event, kind in stream:
        if name == "typed" and "times" not in event:
            event = event | {"events": kind}
        assert outcome(quick, event, list) == outcome(general, event, tuple)
    assert quick.snapshot().__reduce__() == general.snapshot().__reduce__()


def test_a_plain_event_makes_no_batch(monkeypatch):
    live = pc.OnlineModel(model_of("typed"))
    monkeypatch.setattr(type(live), "_apply", None)
    live.update(["guest"], [9], events=["buy"], weights=[2], times=[SECONDS])
    assert live.history("guest")["value"].tolist() == [5]


@pytest.mark.parametrize("name", ["als", "typed", "liked"])
@given(st.lists(st.tuples(events, st.sampled_from([None, None, "buy", " buy", 1])), max_size=3))
def test_a_host_gets_the_same_numbers_and_errors_from_its_quick_check(name, stream):
    host = HostedModel(model_of(name))
    records = [
        {column.removesuffix("s"): cell for column, cell in event.items()} | {"event": kind}
        for event, kind in stream
    ]
    try:
        batch = host.check_records(records)
    except BadEvent as error:
        with pytest.raises(BadEvent, match=re.escape(str(error))):
            host.check_each(records)
    else:
        expected = zip(batch.values, batch.weights, batch.times, strict=True)
        assert host.check_each(records) == list(expected)
