import gc
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numba
import pytest
from numba.core.dispatcher import Dispatcher

from penchant.online.precompiling import on_first_compile, precompile
from tests.server.harness import Inside


def test_only_a_real_compile_is_announced_and_only_once():
    ready, notes = numba.njit(lambda x: x + 1), []
    ready(1)
    with on_first_compile(lambda: notes.append("compiling")):
        ready(2)
        assert not notes
        ready(0.5)
        ready(1j)
    assert notes == ["compiling"]


def loaded_kernels():
    kernels = [each for each in gc.get_objects() if type(each) in Dispatcher.__subclasses__()]
    return {
        (each.__name__, str(form))
        for each in kernels
        if each.__module__.startswith("penchant")
        and not each.targetoptions.get("no_cpython_wrapper")
        for form in each.signatures
    }


def kernels_first_used_by_requests(file, state):
    server = Inside(file, state)
    precompile(server.service.model.recipe)
    ready = loaded_kernels()
    for _ in range(2):
        server.get("/v1/trending")
        server.send(*({"user": k % 30, "item": f"TEA-{k:02}", "value": 4} for k in range(300)))
        server.call("PUT", "/v1/hidden", item="TEA-05")
        server.call("DELETE", "/v1/user", user=1002)
        for user in (1001, 1, "stranger"):
            server.get("/console/reasons", user=user, item="TEA-02")
            for options in ({"recent": ["TEA-01"]}, {"exclude_seen": False}):
                server.call("POST", "/v1/recommend", {"user": user, **options})
                server.call("POST", "/v1/predict", {"users": [user], "items": [1], **options})
                server.get("/v1/explain", user=1001, item="TEA-02", **options)
            server.listed(user, only_seen=True)
            server.call("POST", "/v1/recommend", {"user": user, "candidates": ["TEA-01"]})
        server.call("POST", "/v1/recommend", {"history": ["TEA-01"], "values": [5]})
        server.get("/console/item", item="TEA-01")
        assert server.refit()["error"] is None
    server.stop()
    return len(ready), loaded_kernels() - ready


@pytest.mark.slow
@pytest.mark.sqlite
@pytest.mark.parametrize("file", ["shop_file", "ratings_file", "blend_file"])
def test_no_request_has_to_wait_for_the_compiler(request, file, tmp_path):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        job = fresh.submit(kernels_first_used_by_requests, request.getfixturevalue(file), tmp_path)
        ready, late = job.result()
    assert ready > 10
    assert late == set()
