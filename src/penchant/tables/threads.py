"""The threads that reading and writing may use."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from penchant.parallel import Workers, spans, thread_count

_BLOCK = 2**16

_threads: ContextVar[int | None] = ContextVar("threads", default=None)


@contextmanager
def reading_threads(threads: int | None) -> Iterator[None]:
    """Hold the reading and writing of files to `threads` threads; None is all cores."""
    token = _threads.set(threads)
    try:
        yield
    finally:
        _threads.reset(token)


def reading_thread_count() -> int:
    return thread_count(_threads.get())


def for_blocks(rows: int, work: Callable[[slice], object]) -> None:
    """Do NumPy work on a long column in pieces that stay in the cache."""
    blocks = [slice(*span) for span in spans(rows, _BLOCK)]
    if len(blocks) > 1:
        with Workers(reading_thread_count()) as workers:
            workers.map(work, blocks)
    elif blocks:
        work(blocks[0])
