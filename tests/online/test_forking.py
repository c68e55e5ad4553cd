import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import penchant as pc
from penchant.model import listing
from tests.contract.subjects import ITEMS, USERS
from tests.online.streams import answers, gram_errors, stream, trained

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]
PATIENCE = 60

WORK = {
    "update": lambda live: live.update(**stream(500)),
    "hide": lambda live: (live.hide(ITEMS[:9]), live.unhide(ITEMS[:9])),
    "forget": lambda live: (live.update([1] * 40, ITEMS), live.forget(1)),
    "refit": lambda live: live.refit(),
    "read": lambda live: live.recommend(USERS[0], candidates=ITEMS),
}


def child_can_use(live):
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    status = 1
    try:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(PATIENCE)
        assert max(gram_errors(live)) < 1e-9
        assert answers(live) == answers(live.snapshot())
        live.update(["child"], [ITEMS[0]])
        live.refit()
        assert live.recommend("child").source == "model"
        status = 0
    finally:
        os._exit(status)


@pytest.fixture
def live():
    """With every kernel loaded, so that the children need not each do that."""
    model = pc.OnlineModel(trained("eals"))
    for work in WORK.values():
        work(model)
    answers(model)
    return model


@pytest.mark.parametrize("name", WORK)
def test_a_child_forked_during_any_call_has_a_whole_model(live, name):
    done = threading.Event()

    def keep_working():
        while not done.is_set():
            WORK[name](live)

    with ThreadPoolExecutor(1) as pool:
        worker = pool.submit(keep_working)
        try:
            assert all(child_can_use(live) for _ in range(5))
        finally:
            done.set()
    worker.result()


def test_a_child_is_not_held_up_by_a_read_that_was_building_its_ranker(live, monkeypatch):
    inside, done, build = threading.Event(), threading.Event(), listing.PanelRanker

    def stuck(*table):
        inside.set()
        done.wait(PATIENCE * 2)
        return build(*table)

    monkeypatch.setattr(listing, "PanelRanker", stuck)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(WORK["read"], live)
        try:
            assert inside.wait(PATIENCE)
            assert child_can_use(live)
        finally:
            done.set()
