"""Saving snapshots, and then tidying away what they make needless in the log."""

import logging
import threading
import time
from collections.abc import Callable, Iterator

from penchant.errors import PenchantError
from penchant.server.clock import now
from penchant.server.errors import DamageError
from penchant.server.settings import Settings
from penchant.server.writer import Writer

logger = logging.getLogger(__name__)

MAX_UNSAVED = 100_000  # changes that bring a snapshot forward, to bound the time to restart

_POLL_SECONDS = 0.25
_RETRY_SECONDS = 30


class Snapshots:
    def __init__(self, writer: Writer, settings: Settings, saved: int) -> None:
        self.saved = saved  # the position of the snapshot on disk
        self.pinned: int | None = None  # a refit still needs the entries after this one
        self.count = 0
        self.failures = 0
        self._writer, self._settings = writer, settings
        self._saved_fit = writer.mark.fitted_at
        self._saving = threading.Lock()

    @property
    def unsaved(self) -> int:
        return self._writer.mark.position - self.saved

    def run(self, stopping: threading.Event) -> None:
        every = self._settings.snapshot_every
        due = time.monotonic() + every
        # Not `save`: replayed changes can wait, and an erasure that a crash cut short should not.
        healthy = self._attempt(self._tidy)
        while not stopping.wait(min(every, _POLL_SECONDS)):
            if time.monotonic() >= due or (healthy and self.unsaved >= MAX_UNSAVED):
                healthy = self.save()
                due = time.monotonic() + (every if healthy else min(every, _RETRY_SECONDS))

    def save(self) -> bool:
        """Save a snapshot and tidy the log. A failure is only reported, as the log holds it all."""
        return self._attempt(self._save_and_tidy)

    def _attempt(self, work: Callable[[], None]) -> bool:
        try:
            with self._saving:
                work()
        except Exception as error:
            self.failures += 1
            if isinstance(error, DamageError):
                logger.error(f"Refusing writes, and forgotten users cannot be erased. {error}")
                return False
            foreseen = isinstance(error, OSError | MemoryError | PenchantError)
            logger.error(f"A snapshot failed, and nothing is lost: {error}", exc_info=not foreseen)
            return False
        return True

    def _save_and_tidy(self) -> None:
        has_changed = self.unsaved > 0 or self._writer.mark.fitted_at != self._saved_fit
        try:
            if has_changed:
                model, mark = self._writer.snapshot()
                self._writer.store.save(model, mark)
                self.saved, self._saved_fit = mark.position, mark.fitted_at
        finally:
            self._tidy()  # pruning may be just what a full disk needs
        self.count += has_changed

    def _tidy(self) -> None:
        store, pinned = self._writer.store, self.pinned
        self._step_through(store.erasing(self.saved))
        through = self.saved if pinned is None else min(self.saved, pinned)
        before = max(0, now() - int(self._settings.retention * 1e6))
        self._step_through(store.pruning(through, before))

    def _step_through(self, steps: Iterator[None]) -> None:
        while self._writer.between_writes(lambda: next(steps, True)) is None:
            pass
