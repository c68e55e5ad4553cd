"""Refitting a copy in the background, catching it up with the log, and swapping it in."""

import logging
import threading
import time
from dataclasses import replace

from penchant.errors import DataError, PenchantError
from penchant.model.collapse import collapse_warning
from penchant.model.frozen import state_of
from penchant.online.hosted import HostedModel
from penchant.online.refitting import refitted
from penchant.parallel import available_cores
from penchant.server.clock import now
from penchant.server.snapshots import Snapshots
from penchant.server.store.entries import Entry, apply
from penchant.server.writer import Writer

logger = logging.getLogger(__name__)

_CHUNK = 2_000
_CLOSE_ENOUGH = 200  # entries that may be left to apply while writes wait
_POLL_SECONDS = 0.05


class _Stopping(Exception):
    pass


class Refits:
    def __init__(self, writer: Writer, snapshots: Snapshots, every: float | None) -> None:
        self.count = 0
        self.failures = 0
        self.error: str | None = None  # of the last attempt
        self._writer, self._snapshots, self._every = writer, snapshots, every
        self._asked = self._answered = 0
        self._working = False
        self._tried_at = 0

    @property
    def running(self) -> bool:
        return self._asked > self._answered or self._working

    def request(self) -> None:
        """Ask for a refit. Requests made during one share one more, which covers their events."""
        self._asked += 1

    def run(self, stopping: threading.Event) -> None:
        while not stopping.wait(_POLL_SECONDS):
            asked = self._asked
            if asked > self._answered or self._is_due():
                self._working = True
                self._attempt(stopping)
                self._answered, self._working, self._tried_at = asked, False, now()

    def _is_due(self) -> bool:
        mark = self._writer.mark
        if self._every is None or mark.position == mark.fitted_position:
            return False
        return now() - max(mark.fitted_at, self._tried_at) >= self._every * 1e6

    def _attempt(self, stopping: threading.Event) -> None:
        started = time.monotonic()
        self._snapshots.pinned = self._writer.mark.position
        try:
            self._refit(stopping)
        except _Stopping:
            logger.info("Gave up the refit in order to stop.")
        except Exception as error:
            self.failures += 1
            foreseen = isinstance(error, PenchantError)
            self.error = str(error) if foreseen else type(error).__name__
            logger.error(f"A refit failed, so the model stays: {self.error}", exc_info=not foreseen)
        else:
            self._snapshots.save()
            self.count += 1
            self.error = None
            logger.info(f"Refitted in {time.monotonic() - started:.1f} s.")
        finally:
            self._snapshots.pinned = None

    def _refit(self, stopping: threading.Event) -> None:
        def check_stopping(_: object = None) -> None:
            if stopping.is_set():
                raise _Stopping

        writer, store = self._writer, self._writer.store
        weight = writer.model.state.new_event_weight
        frozen, start = writer.snapshot()
        threads = max(1, available_cores() - 1)  # one is left for requests
        frozen = refitted(frozen, threads=threads, on_epoch=check_stopping)
        scorer = state_of(frozen).scorer
        if warning := collapse_warning(frozen.recipe, scorer.user_vectors, scorer.item_vectors):
            raise DataError(warning)
        model = HostedModel(frozen, new_event_weight=weight)
        del frozen, scorer
        position = start.position

        def take(chunk: list[Entry]) -> None:
            nonlocal position
            apply(model, chunk, store.hash)
            position = chunk[-1].position

        def swap() -> None:
            while chunk := store.read(position, _CHUNK):
                take(chunk)
            writer.model = model
            writer.mark = replace(writer.mark, fitted_position=start.position, fitted_at=now())

        # If writes come so fast that the gap stops shrinking, they have to wait for the rest.
        last_gap = None
        while (gap := writer.mark.position - position) > _CLOSE_ENOUGH:
            if last_gap is not None and gap >= last_gap:
                break
            last_gap, goal = gap, position + gap
            while position < goal:
                check_stopping()
                take(writer.between_writes(lambda: store.read(position, _CHUNK)))
        writer.between_writes(swap)
