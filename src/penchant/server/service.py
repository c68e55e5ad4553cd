"""A durable online model: the store, the writer and the background work, without HTTP."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Self

from penchant.errors import PenchantError
from penchant.online.emphasis import NEW_EVENT_WEIGHT, Emphasis
from penchant.online.hosted import HostedModel
from penchant.server.deploys import Deploys
from penchant.server.errors import BusyError, StateError, StorageError
from penchant.server.expiry import PAUSE_SECONDS, Expiry
from penchant.server.jobs import Jobs
from penchant.server.outcomes import SAVE_SECONDS, Outcomes
from penchant.server.peers import Peers
from penchant.server.refits import Refits
from penchant.server.replica import Live
from penchant.server.settings import Settings
from penchant.server.snapshots import Snapshots
from penchant.server.starting import digest_of_model, learn_fit, open_store, recover
from penchant.server.store.entries import ORIGIN, WEIGHT, Entry
from penchant.server.store.folder import SNAPSHOT_FILE
from penchant.server.store.marks import bookkeeping
from penchant.server.writer import Writer

logger = logging.getLogger(__name__)

# Polling needs no connection of its own, works through a pooler, and gathers entries into batches.
_FOLLOW_SECONDS = 0.02
_REPORT_SECONDS = 0.25


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        if (weight := settings.new_event_weight) is not None:
            NEW_EVENT_WEIGHT.checked("new_event_weight", weight)
        self._stopping, self._closing = threading.Event(), threading.Event()
        self._workers: list[threading.Thread] = []
        with ExitStack() as self._opened:
            self.store = store = open_store(settings)
            self._opened.callback(store.close)
            replica, saved = recover(store, settings)
            digest = digest_of_model(settings)
            learn_fit(replica, settings, digest)
            self.writer = writer = Writer(replica)
            self._opened.callback(writer.close)
            self.peers = peers = Peers(replica, settings.name)
            self._opened.callback(self._leave)
            self._jobs = jobs = Jobs(writer, peers, self._stopping)
            self.snapshots = Snapshots(writer, peers, settings, saved)
            self.refits = Refits(writer, peers, jobs, self.snapshots, settings.refit_every)
            self.deploys = Deploys(writer, peers, jobs, self.snapshots, weight)
            self.outcomes = Outcomes(store)
            self._opened.callback(self._save_outcomes)
            self._keep_up("counting", SAVE_SECONDS, self.outcomes.save)
            if store.is_shared:
                self._keep_up("following", _FOLLOW_SECONDS, lambda: writer.follow().result())
                self._keep_up("reporting", _REPORT_SECONDS, peers.report)
                self._keep_up("preparing", _FOLLOW_SECONDS, jobs.prepare)
            self._obey(settings, digest)
            self._opened = self._opened.pop_all()

    @property
    def live(self) -> Live:
        """For reading. A job replaces it, so take it once for each request."""
        return self.writer.replica.live

    @property
    def model(self) -> HostedModel:
        """For reading. Changes go through `writer`."""
        return self.writer.replica.live.model

    def __enter__(self) -> Self:
        self._workers = [
            _started("snapshots", self.snapshots.run, self._stopping),
            _started("refits", self.refits.run, self._stopping),
            _started(
                "orphans", _repeat, self._stopping, _REPORT_SECONDS, self._jobs.abandon_orphan
            ),
        ]
        if idle := self.settings.expire_visitors:
            step = Expiry(self.writer, self.peers, idle).step
            self._workers.append(_started("expiry", _repeat, self._stopping, PAUSE_SECONDS, step))
        return self

    def __exit__(self, *_: object) -> None:
        with self._opened:
            self._stopping.set()
            self.deploys.close()
            for thread in self._workers:
                thread.join()
            if not self.writer.broken and self.peers.leads:
                self.snapshots.save()

    def _obey(self, settings: Settings, digest: str | None) -> None:
        """Log what MODEL and the flags change, so that every replica makes the change."""
        mark, file = self.writer.mark, settings.model_file
        if file and digest not in (None, mark.origin, mark.fit.digest, mark.rolled_back):
            if not settings.roll_out:
                raise _other_model(settings)
            while True:
                self._jobs.abandon_orphan()
                with suppress(BusyError):  # replicas that restart together all try it
                    self.deploys.deploy(file, settings.force, at_start=True)
                    break
                time.sleep(_REPORT_SECONDS)
        changes = []
        if digest not in (None, self.writer.mark.origin):
            changes.append(bookkeeping(ORIGIN, digest=digest))
        weight = settings.new_event_weight
        if weight is not None and Emphasis(weight) != self.model.state.emphasis:
            changes.append(Entry(WEIGHT, value=weight))
        if changes:
            self.writer.submit(changes).result()

    def _keep_up(self, name: str, seconds: float, work: Callable[[], object]) -> None:
        """Repeat some work until the store is about to close."""
        self._opened.callback(_started(name, _repeat, self._closing, seconds, work).join)
        self._opened.callback(self._closing.set)

    def _save_outcomes(self) -> None:
        with suppress(StorageError):
            self.outcomes.save()

    def _leave(self) -> None:
        with suppress(StorageError):
            self.store.leave(self.peers.id)


def _other_model(settings: Settings) -> StateError:
    place, remedy = "The database", "leave MODEL out"
    if settings.database_url is None:
        place, remedy = str(settings.state), f"give {settings.state / SNAPSHOT_FILE} as MODEL"
    return StateError(
        f"{place} has been learning on top of a different model than {settings.model_file}. "
        "Nothing was changed. Add --roll-out to move to this model and replay the newer events, "
        f"or {remedy} to carry on as before."
    )


def _started(name: str, work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, name=name, daemon=True)
    thread.start()
    return thread


def _repeat(stopping: threading.Event, seconds: float, work: Callable[[], object]) -> None:
    pause = seconds
    while not stopping.wait(pause):
        try:
            work()
            pause = seconds
        except Exception as error:
            if not isinstance(error, PenchantError):  # the store and the writer report those
                logger.exception("Background work failed, and will be tried again.")
            pause = max(seconds, _REPORT_SECONDS)
