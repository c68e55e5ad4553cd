"""One server's copy of the model, and how it follows the log. A single server is a replica too."""

import logging
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from penchant.model.frozen import Model, state_of
from penchant.online.hosted import HostedModel
from penchant.online.precompiling import precompile_for
from penchant.server.errors import OutOfStepError, StateError
from penchant.server.store.base import NEXT, Store
from penchant.server.store.entries import ADOPT, Entry, apply
from penchant.server.store.marks import Fit, Mark

logger = logging.getLogger(__name__)

_CHUNK = 2_000


class Live(NamedTuple):
    """The model that answers, and the file that it began as. They are replaced together."""

    model: HostedModel
    fit: Fit


class Standby:
    """A job's model, which follows the log beside the live one until it is adopted."""

    def __init__(self, job: int, model: HostedModel, mark: Mark) -> None:
        self.job, self.model, self.mark = job, model, mark
        self._mutex = threading.Lock()

    def catch_up(self, store: Store, through: int) -> None:
        while self.mark.position < through:
            with self._mutex:
                if (count := min(_CHUNK, through - self.mark.position)) > 0:
                    if not (entries := store.follow(self.mark, count)):
                        raise OutOfStepError("The log has lost its end. Try again.")
                    try:
                        apply(self.model, entries, store.hash)
                    except Exception:
                        self.job = 0  # some were applied, so this model must never be adopted
                        raise
                    self.mark = self.mark.after(entries)


class Replica:
    """One thread at a time may move it on. Any thread may read, and call `prepare`."""

    def __init__(self, store: Store, snapshot: Model, mark: Mark) -> None:
        self.store = store
        self.live, self.mark = Live(HostedModel(snapshot), mark.fit), mark
        self.standby: Standby | None = None
        self._loaded, self._stuck_at = mark, -1  # the last reload, and where it was needed
        self._preparing = threading.Lock()

    def catch_up(self) -> None:
        """Apply all that the log has."""
        while True:
            try:
                self.advance(entries := self.store.follow(self.mark, _CHUNK))
                if len(entries) < _CHUNK:
                    return
            except OutOfStepError:
                self._reload()

    def advance(self, entries: Sequence[Entry]) -> None:
        """Apply the entries that follow the mark. A `StorageError` leaves it part of the way."""
        start = 0
        for place, entry in enumerate(entries):
            if entry.kind == ADOPT:
                self._learn(entries[start:place])
                self._adopt(entry)
                start = place + 1
        self._learn(entries[start:])

    def prepare(self, job: int) -> Standby | None:
        """The model that a job has saved, loaded and compiled. None if the store lacks it."""
        with self._preparing:
            if (standby := self.standby) and standby.job == job:
                return standby
            if (found := self.store.load(f"{NEXT}{job}")) is None:
                return None
            precompile_for(state_of(found[0]))
            self.standby = standby = Standby(job, HostedModel(found[0]), found[1])
            return standby

    def _learn(self, entries: Sequence[Entry]) -> None:
        apply(self.live.model, entries, self.store.hash)
        self.mark = mark = self.mark.after(entries)
        if (standby := self.standby) and not (mark.job and mark.job.position == standby.job):
            self.standby = None

    def _adopt(self, entry: Entry) -> None:
        job, mark = self.mark.job, self.mark.after([entry])
        if job and not mark.job:
            if standby := self.prepare(job.position):
                standby.catch_up(self.store, self.mark.position)
                if standby.job != job.position:
                    return self._adopt(entry)
                self.live = Live(standby.model, mark.fit)
            elif self.store.is_shared:
                raise OutOfStepError("A later snapshot has taken the place of a job's model.")
            else:  # as in a backup that was made just then
                logger.warning(f"The model of a {job.purpose} is missing, so that is undone.")
                mark = replace(self.mark, job=None, position=mark.position, logged=mark.logged)
        self.mark = mark

    def _reload(self) -> None:
        found = self.store.load()
        if found is None or (found[1] == self._loaded and self._stuck_at == self.mark.position):
            raise StateError(
                "The database's snapshot and log do not meet. Restore it from a backup."
            )
        (snapshot, mark), stuck_at = found, self.mark.position
        precompile_for(state_of(snapshot))
        self.live, self.mark = Live(HostedModel(snapshot), mark.fit), mark
        self.standby, self._loaded, self._stuck_at = None, mark, stuck_at
        logger.warning("The log had moved on without this replica, so it loaded the snapshot.")
