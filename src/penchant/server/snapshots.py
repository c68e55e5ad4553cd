"""Saving snapshots, and then tidying away what they make needless in the store."""

import logging
import threading
import time
from collections.abc import Callable, Iterator

from penchant.errors import PenchantError
from penchant.online.hosted import HostedModel
from penchant.server.clock import now
from penchant.server.errors import DamageError, OutOfStepError
from penchant.server.peers import Peers
from penchant.server.roll_out import forget_hashed
from penchant.server.settings import Settings
from penchant.server.store.base import PREVIOUS
from penchant.server.store.marks import Mark
from penchant.server.writer import Writer

logger = logging.getLogger(__name__)

MAX_UNSAVED = 100_000  # changes that bring a snapshot forward, to bound the time to restart

_POLL_SECONDS = 0.25
_RETRY_SECONDS = 30
_PEER_SECONDS = 10  # a replica that takes longer to pass a snapshot may have to load it


class Snapshots:
    """Any replica may save one, and only the leader does so on a schedule, or tidies."""

    def __init__(self, writer: Writer, peers: Peers, settings: Settings, saved: Mark) -> None:
        self.saved = saved  # of the last snapshot that this replica loaded or saved
        self.count = 0
        self.failures = 0
        self._writer, self._peers, self._settings = writer, peers, settings
        self._scrubbed: dict[str, int] = {}  # a model has none of the users forgotten up to here
        self._saving = threading.Lock()

    @property
    def unsaved(self) -> int:
        return self._writer.mark.position - self.saved.position

    def run(self, stopping: threading.Event) -> None:
        every = self._settings.snapshot_every
        due = time.monotonic() + every
        # Not `save`: replayed changes can wait, and an erasure that a crash cut short should not.
        healthy = self._attempt(self._tidy)
        while not stopping.wait(min(every, _POLL_SECONDS)):
            is_due = time.monotonic() >= due or (healthy and self.unsaved >= MAX_UNSAVED)
            if is_due and self._peers.leads:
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
        has_changed = self._writer.between_writes(lambda: self._writer.mark != self.saved)
        try:
            if has_changed:
                model, mark = self._writer.snapshot()
                self._writer.store.save(model, mark)
                self.saved = mark
        finally:
            self._tidy()  # pruning may be just what a full disk needs
        self.count += has_changed

    def _tidy(self) -> None:
        if not self._peers.leads:
            return
        store, saved = self._writer.store, self.saved
        try:
            store.follow(saved, 0)
        except OutOfStepError:  # a database that was restored has an earlier snapshot than this
            return
        # A job's model must get the entries after its start just as they were logged.
        through = saved.job.position if saved.job else saved.position
        self._peers.wait_until(lambda peer: peer.position >= saved.position, _PEER_SECONDS)
        self._step_through(store.erasing(through))
        before = max(0, now() - int(self._settings.retention * 1e6))
        self._step_through(store.pruning(through, before))
        can_return = saved.previous and saved.previous_position >= store.pruned_through
        for name in store.names():
            job = int(name.rpartition("-")[2])
            if can_return and name == f"{PREVIOUS}{saved.previous_position}":
                self._scrub(name, job)
            elif job <= saved.position and not (saved.job and saved.job.position == job):
                store.discard(name)

    def _scrub(self, name: str, job: int) -> None:
        """Take forgotten users out of the model that is kept for a rollback."""
        store = self._writer.store
        forgotten = store.forgotten(self._scrubbed.get(name, job))
        if forgotten and (found := store.load(name)):
            model, mark = HostedModel(found[0]), found[1]
            del found
            since = {user: at for user, at in forgotten.items() if at > mark.position}
            if forget_hashed(model, since, store):
                store.save(model.snapshot(), mark, name)
            self._scrubbed = {name: max(forgotten.values())}

    def _step_through(self, steps: Iterator[None]) -> None:
        if self._writer.store.is_shared:
            for _ in steps:
                pass
        else:  # taking turns on the writer's thread keeps these steps from starving it
            while self._writer.between_writes(lambda: next(steps, True)) is None:
                pass
