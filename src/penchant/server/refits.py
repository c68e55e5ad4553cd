"""Refitting a copy of the model in the background, when that is asked for or due."""

import logging
import threading
import time

from penchant.errors import DataError, PenchantError
from penchant.model.collapse import collapse_warning
from penchant.model.frozen import state_of
from penchant.online.hosted import HostedModel
from penchant.online.refitting import refitted
from penchant.parallel import available_cores
from penchant.server.clock import now
from penchant.server.jobs import Jobs, reason_of
from penchant.server.peers import Peers
from penchant.server.snapshots import Snapshots
from penchant.server.store.marks import REFIT, Job
from penchant.server.writer import Writer

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.05
_RETRY_SECONDS = 1  # after a refit whose end may not have reached the log


class Refits:
    """The leader does the work. Every replica knows from its mark how that is going."""

    def __init__(
        self, writer: Writer, peers: Peers, jobs: Jobs, snapshots: Snapshots, every: float | None
    ) -> None:
        self.failures = 0
        self._writer, self._peers, self._jobs, self._snapshots = writer, peers, jobs, snapshots
        self._every = every
        self._earlier = writer.mark.refits
        self._working = False

    @property
    def running(self) -> bool:
        mark = self._writer.mark
        return bool(mark.refit_asked or (mark.job and mark.job.purpose == REFIT) or self._working)

    @property
    def count(self) -> int:
        """Of those adopted since this server started."""
        return self._writer.mark.refits - self._earlier

    @property
    def error(self) -> str | None:
        return self._writer.mark.refit_error

    def run(self, stopping: threading.Event) -> None:
        while not stopping.wait(_POLL_SECONDS):
            mark = self._writer.mark
            if not mark.job and (mark.refit_asked or self._is_due()) and self._peers.leads:
                self._working = True
                succeeded = self._attempt()
                self._working = False
                stopping.wait(0 if succeeded else _RETRY_SECONDS)

    def _is_due(self) -> bool:
        mark = self._writer.mark
        if self._every is None or mark.changed_position <= mark.fitted_position:
            return False
        return now() - max(mark.fitted_at, mark.refit_failed_at) >= self._every * 1e6

    def _attempt(self) -> bool:
        started = time.monotonic()
        try:
            with self._jobs.begun(REFIT) as job:
                self._refit(job)
        except Exception as error:
            if reason := reason_of(error):
                self.failures += 1
                foreseen = isinstance(error, PenchantError | OSError)
                logger.error(f"A refit failed, so the model stays: {reason}", exc_info=not foreseen)
            else:
                logger.info(f"A refit was cut short, and will be tried again. {error}")
            return False
        self._snapshots.save()
        logger.info(f"Refitted in {time.monotonic() - started:.1f} s.")
        return True

    def _refit(self, job: Job) -> None:
        frozen, mark = self._writer.snapshot()
        threads = max(1, available_cores() - 1)  # one is left for requests
        frozen = refitted(frozen, threads=threads, on_epoch=lambda _: self._jobs.check(job))
        scorer = state_of(frozen).scorer
        if warning := collapse_warning(frozen.recipe, scorer.user_vectors, scorer.item_vectors):
            raise DataError(warning)
        model = HostedModel(frozen)
        del frozen, scorer
        self._jobs.adopt(job, model, mark)
