"""Machine code entered by `direct` would misread an argument of another type or layout."""

import pickle
import sys
from collections import defaultdict

import numba
import numpy as np
import pytest

import penchant as pc
from penchant.kernels.direct import direct
from tests.contract.subjects import ITEMS, RECIPES, USERS, shop
from tests.online.streams import FAMILIES, part, stream

CATALOGUE = [{"item": item, "shelf": f"s{place % 4}"} for place, item in enumerate(ITEMS)]


def note_types(monkeypatch):
    """Returns the signatures that each entry made from now on is called with."""
    signatures = defaultdict(set)

    def noting(kernel):
        def call(*arguments):
            signatures[kernel.__name__, call].add(tuple(map(numba.typeof, arguments)))
            return kernel(*arguments)

        return call

    for name, module in list(sys.modules.items()):
        if name.startswith("penchant.") and vars(module).get("direct") is direct:
            monkeypatch.setattr(module, "direct", noting)
    return signatures


def change_in_every_way(live):
    events = stream(90)
    live.update([USERS[0]], [ITEMS[0]], values=[4])
    live.update(**part(events, 0, 30))
    live.update(**{name: column[30:60:2] for name, column in events.items()})
    live.update(np.int16([7]), np.int8([9]), values=np.float32([2]), weights=np.int8([1]))
    late = part(events, 60, 90)
    live.update(pc.read({name.removesuffix("s"): column for name, column in late.items()}))
    live.update([2**70], ["newer"], values=[5], times=[1_700_000_000])
    live.set_items([{"item": item, "shelf": "s1"} for item in ("fresh-a", "unsold")])
    live.set_attributes(USERS[1], {"club": "c3"})
    for user in (USERS[2], "nobody"):
        live.forget(user)
    live.update(["guest-c"], ["unsold"], values=[1])


@pytest.mark.parametrize("described", [False, True])
@pytest.mark.parametrize("name", FAMILIES)
def test_every_direct_call_has_the_types_of_the_first(name, described, monkeypatch):
    data = shop(RECIPES[name])
    model = pc.fit(data.with_items(CATALOGUE) if described else data, RECIPES[name])
    assert bool(model._state.scorer.content) == described
    pc.OnlineModel(model)  # imports the family's learner
    signatures = note_types(monkeypatch)
    change_in_every_way(live := pc.OnlineModel(model))
    change_in_every_way(pickle.loads(pickle.dumps(live)))
    assert {len(each) for each in signatures.values()} == {1}
