"""A served model with missing weights of low rank."""

import penchant as pc
from tests.missing_weights.samples import random_weights, weighed
from tests.oracle import random_events
from tests.server.harness import assert_same_model

EVENTS = [(31, 2), (4, 22), (99, 5)]


def test_they_last_through_a_restart_a_refit_and_a_roll_out(start, trained):
    first, second = (trained(weighed(random_events(), random_weights(seed))) for seed in (0, 1))

    def by_hand(file):
        live = pc.OnlineModel(pc.load(file))
        live.forget(34)
        live.update(*zip(*EVENTS, strict=True))
        return live

    server, expected = start(first), by_hand(first)
    server.call("DELETE", "/v1/user", user=34)  # who has weights and no events
    server.send(*EVENTS)
    server.crash()
    server = start(first)
    assert_same_model(server.service.model, expected)
    server.refit()
    expected.refit()
    assert_same_model(server.service.model, expected)
    server.stop()

    model = start(second, roll_out=True).service.model
    assert_same_model(model, by_hand(second))
    assert set(model.state.missing_weights.users) == set(range(2, 34))
