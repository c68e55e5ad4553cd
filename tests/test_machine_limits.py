import threading

import pytest

from penchant.memory import available_bytes
from penchant.parallel import Workers, available_cores


def test_a_containers_quota_limits_the_cores(tmp_path):
    unlimited = available_cores(tmp_path)
    (tmp_path / "cpu.max").write_text("max 100000\n")
    assert available_cores(tmp_path) == unlimited
    (tmp_path / "cpu.max").write_text("50000 100000\n")
    assert available_cores(tmp_path) == 1


def test_a_containers_limit_bounds_the_memory(tmp_path):
    (tmp_path / "memory.stat").write_text("anon 400\nfile 9000\n")
    (tmp_path / "memory.max").write_text("max\n")
    assert available_bytes(tmp_path) > 10**6
    (tmp_path / "memory.max").write_text("1000\n")
    assert available_bytes(tmp_path) == 600


def test_workers_keep_order_and_pass_errors_on():
    with Workers(3) as workers:
        assert workers.map(lambda task: task * 2, range(50)) == list(range(0, 100, 2))
        with pytest.raises(ZeroDivisionError):
            workers.map(lambda task: 1 / (task - 20), range(50))


@pytest.mark.parametrize("threads", [1, 2, 3])
def test_a_task_may_share_out_work_of_its_own(threads):
    everyone = threading.Barrier(threads)  # so that no thread is left free to help

    def outer(number):
        everyone.wait(60)
        return workers.map(lambda other: number * other, range(5))

    with Workers(threads) as workers:
        tables = workers.map(outer, range(threads))
    assert tables == [[number * other for other in range(5)] for number in range(threads)]
