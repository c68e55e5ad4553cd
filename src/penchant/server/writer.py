"""The one thread that writes: first to the log, then to the model, and only then an answer."""

import logging
import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from penchant.model.frozen import Model
from penchant.server.errors import BrokenError, OverloadedError, StateError, StorageError
from penchant.server.limits import MAX_WAITING
from penchant.server.replica import Replica
from penchant.server.store.entries import Entry
from penchant.server.store.marks import Mark

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

# A commit takes the interpreter from the readers many times over, however little it holds. So
# after one that several requests shared, the next waits a moment for company.
_PAUSE_SECONDS = 0.005
_FEW = 8  # changes


class Receipt(NamedTuple):
    accepted: list[Entry]  # the changes that were not repeats
    position: int  # a model that stands here has them all, and those that they repeat


class Writer:
    """Logs changes and applies them. Those that arrive during one commit share the next."""

    def __init__(self, replica: Replica) -> None:
        self.replica, self.store = replica, replica.store
        self.broken: BrokenError | None = None
        self.waiting = 0
        self.duplicates = 0
        self.failures = 0
        self._failing = self._crowded = False
        self._queue: list[tuple[Sequence[Entry], Future[Receipt]]] = []
        self._mutex = threading.Lock()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="writer")

    @property
    def mark(self) -> Mark:
        return self.replica.mark

    def submit(self, entries: Sequence[Entry]) -> Future[Receipt]:
        """Queue changes. The future is done once they are durable and applied."""
        future: Future[Receipt] = Future()
        with self._mutex:
            if self.waiting + len(entries) > MAX_WAITING:
                raise OverloadedError(
                    f"Over {MAX_WAITING:,} changes are waiting to be stored. Send this again soon."
                )
            self.waiting += len(entries)
            self._queue.append((entries, future))
            if len(self._queue) == 1:
                self._thread.submit(self._flush)
        return future

    def follow(self, position: float = math.inf) -> Future[None]:
        """Apply what other replicas have logged, unless the model has come this far by then."""
        return self._thread.submit(lambda: self._apply() if self.mark.position < position else None)

    def between_writes(self, work: Callable[[], Result]) -> Result:
        """Run `work` while the model and its mark stand still."""

        def checked() -> Result:
            if self.broken:
                raise self.broken
            return work()

        return self._thread.submit(checked).result()

    def snapshot(self) -> tuple[Model, Mark]:
        return self.between_writes(lambda: (self.replica.live.model.snapshot(), self.mark))

    def close(self) -> None:
        self._thread.shutdown()

    def _flush(self) -> None:
        if self._crowded and self.waiting < _FEW:
            time.sleep(_PAUSE_SECONDS)
        with self._mutex:
            queue, self._queue = self._queue, []
        self._crowded = len(queue) > 1
        wanted = [each for each in queue if each[1].set_running_or_notify_cancel()]
        try:
            kept = self._write([entries for entries, _ in wanted])
        except Exception as error:
            self.failures += len(wanted)
            for _, future in wanted:
                future.set_exception(error)
        else:
            for (entries, future), fresh in zip(wanted, kept, strict=True):
                self.duplicates += len(entries) - len(fresh)
                future.set_result(Receipt(fresh, self.mark.position))
        with self._mutex:
            self.waiting -= sum(len(entries) for entries, _ in queue)

    def _write(self, batches: list[Sequence[Entry]]) -> list[list[Entry]]:
        if self.broken:
            raise self.broken
        try:
            kept = self.store.append(batches)
        except StorageError as error:
            if not self._failing:
                logger.error(f"Refusing writes. {error}")
            self._failing = True
            raise
        entries = [entry for batch in kept for entry in batch]
        if self._failing and entries:
            logger.info("Accepting writes again.")
            self._failing = False
        self._apply(None if self.store.is_shared else entries)
        return kept

    def _apply(self, entries: list[Entry] | None = None) -> None:
        """Apply these entries if they are the next ones, or else all that the log has."""
        if self.broken:
            raise self.broken
        try:
            if entries and entries[0].position == self.mark.position + 1:
                self.replica.advance(entries)
            else:
                self.replica.catch_up()
        except StorageError:
            raise
        except StateError as error:
            self.broken = BrokenError(f"The server stopped. {error}")
            raise self.broken from error
        except Exception as error:
            logger.exception("A logged change could not be applied.")
            self.broken = BrokenError(
                f"The server stopped because a logged change could not be applied "
                f"({type(error).__name__}). Nothing is lost: start it again."
            )
            raise self.broken from error
