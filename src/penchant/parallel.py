"""The thread pool that runs kernels, and the rule that BLAS keeps to one thread beside it."""

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from numbers import Integral
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from penchant.errors import SettingsError

MAX_THREADS = 1024
_TAPER = 4  # near the end, a range takes one in this many of what is left

Task = TypeVar("Task")
Result = TypeVar("Result")


def available_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            quota, period = map(int, " ".join((cgroup / n).read_text() for n in names).split())
        except (OSError, ValueError):
            continue
        if quota > 0:
            return min(cores or 1, math.ceil(quota / period))
    return cores or 1


def thread_count(threads: int | None) -> int:
    if threads is None:
        return available_cores()
    if isinstance(threads, bool) or not isinstance(threads, Integral):
        raise SettingsError(f"threads must be a whole number, or None for all; got {threads!r}.")
    if not 1 <= threads <= MAX_THREADS:
        raise SettingsError(f"threads must be from 1 to {MAX_THREADS}; got {threads}.")
    return int(threads)


class Workers:
    """Threads that live for one job, so that a forked child inherits none."""

    def __init__(self, threads: int | None = None) -> None:
        self.count = thread_count(threads)
        self._pool = ThreadPoolExecutor(max(self.count - 1, 1), thread_name_prefix="penchant")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()

    def map(self, work: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
        """Results in task order. The caller works too, and so sees Ctrl-C between tasks.

        A task may call this itself.
        """
        results: list[Any] = [None] * len(tasks)
        pending = list(reversed(range(len(tasks))))

        def drain() -> None:
            try:
                while True:
                    try:
                        index = pending.pop()
                    except IndexError:
                        return
                    results[index] = work(tasks[index])
            finally:
                pending.clear()

        helpers = [self._pool.submit(drain) for _ in range(min(self.count, len(tasks)) - 1)]
        try:
            drain()
        finally:
            helpers = [helper for helper in helpers if not helper.cancel()]  # those that began
            wait(helpers)
        for helper in helpers:
            helper.result()
        return results


def spans(count: int, size: int) -> list[tuple[int, int]]:
    """`range(count)` cut into pieces of at most `size`."""
    return [(start, min(start + size, count)) for start in range(0, count, size)]


def balanced_spans(offsets: np.ndarray, row_cost: int, budget: int) -> list[tuple[int, int]]:
    """Ranges of sparse rows that each cost about `budget`, a pair costing 1.

    The cuts do not depend on the number of threads, so neither do sums over them.
    """
    rows = len(offsets) - 1
    cost = offsets + row_cost * np.arange(rows + 1)
    cuts = np.searchsorted(cost, np.arange(0, cost[-1], budget))
    return list(pairwise(np.unique(np.append(cuts, rows)).tolist()))


def tapering_spans(offsets: np.ndarray, row_cost: int, budget: int) -> list[tuple[int, int]]:
    """Like `balanced_spans`, but the last ranges shrink, so that threads finish together."""
    cost = offsets + np.arange(0, row_cost * len(offsets), row_cost)
    total = int(cost[-1])
    tail, least = min(total, _TAPER * budget), -(-budget // 16)
    marks = list(range(0, total - tail, budget))
    while tail > 0:
        marks.append(total - tail)
        tail -= max(tail // _TAPER, least)
    return list(pairwise(sorted({*cost.searchsorted(marks).tolist(), len(offsets) - 1})))


class _BlasLimit:
    """Shared by overlapping jobs: the first one in sets the limit, the last one out lifts it."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.limiter: Any = None


_blas_limit = _BlasLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_blas_limit.reset)


@cache
def _blas_libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _setting_blas() -> Any:
    """A limit on no library. Once a thread has set OpenBLAS's limit, threadpoolctl 3.8 ignores
    all other threads until that one leaves such a block.
    """
    return _blas_libraries().select(user_api=[]).limit()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """BLAS threads would compete with ours, and make sums depend on their number."""
    with _blas_limit.lock:
        if _blas_limit.holders == 0:
            with _setting_blas():
                _blas_limit.limiter = _blas_libraries().limit(limits=1)
        _blas_limit.holders += 1
    try:
        yield
    finally:
        with _blas_limit.lock:
            _blas_limit.holders -= 1
            if _blas_limit.holders == 0:
                with _setting_blas():
                    _blas_limit.limiter.restore_original_limits()
