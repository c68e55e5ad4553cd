"""Putting a new model in the live one's place, on every replica at the same position of the log."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from penchant.errors import PenchantError
from penchant.online.hosted import HostedModel
from penchant.server.errors import BusyError, UnavailableError
from penchant.server.peers import Peers
from penchant.server.replica import Standby
from penchant.server.store.base import NEXT
from penchant.server.store.entries import ABANDON, ADOPT, BEGIN
from penchant.server.store.marks import Fit, Job, Mark, bookkeeping
from penchant.server.writer import Writer

BUSY = "Another deploy or rollback is under way. Try again when it is over."

_CLOSE_ENOUGH = 200  # entries that may be left to apply while writes wait
_STEP = 2_000  # entries between looks at whether to go on
_PREPARING_SECONDS = 300  # a replica that takes longer makes its writes wait for the rest


class Jobs:
    def __init__(self, writer: Writer, peers: Peers, stopping: threading.Event) -> None:
        self._writer, self._peers, self._stopping = writer, peers, stopping
        self._tickets: set[str] = set()  # of the jobs that this process is working on

    @contextmanager
    def begun(self, purpose: str) -> Iterator[Job]:
        """Open a job, which is abandoned if the block fails."""
        writer, ticket = self._writer, secrets.token_hex(8)
        self._tickets.add(ticket)
        try:
            self._log(BEGIN, purpose=purpose, replica=self._peers.id, ticket=ticket)
            if (job := writer.mark.job) is None or job.ticket != ticket:
                raise BusyError(BUSY)
            try:
                yield job
            except Exception as error:
                with suppress(PenchantError):  # `abandon_orphan` will see to it
                    self._log(ABANDON, job=job.position, error=reason_of(error))
                raise
        finally:
            self._tickets.discard(ticket)

    def check(self, job: Job) -> None:
        """Raise if there is no point in going on."""
        if self._stopping.is_set():
            raise UnavailableError(f"The server is stopping, so it gave up the {job.purpose}.")
        if self._writer.mark.job != job:
            raise BusyError(f"The {job.purpose} was overtaken by other work. Try it again.")

    def adopt(self, job: Job, model: HostedModel, mark: Mark, fit: Fit | None = None) -> None:
        """End a job by making `model`, which stands at `mark`, the live one."""
        writer, standby = self._writer, Standby(job.position, model, mark)
        self.check(job)
        writer.store.save(model.snapshot(), mark, f"{NEXT}{job.position}")
        writer.replica.standby = standby
        self._peers.wait_until(
            lambda peer: peer.prepared == job.position,
            _PREPARING_SECONDS,
            lambda: self._close_in(job, standby),
        )
        self._close_in(job, standby)
        self._log(ADOPT, job=job.position, fit=fit)
        if writer.mark.fitted_position < job.position:
            self.check(job)

    def prepare(self) -> None:
        """Get ready for another replica's job, once that has saved its model."""
        replica, job = self._writer.replica, self._writer.mark.job
        if job is None or job.replica == self._peers.id:
            return
        is_saved = any(peer.prepared == job.position for peer in self._peers.listed())
        if is_saved and (standby := replica.prepare(job.position)):
            self._close_in(job, standby)

    def abandon_orphan(self) -> None:
        """Close a job that nobody is working on: its replica died, or could not log its failure."""
        if (job := self._writer.mark.job) is None or job.ticket in self._tickets:
            return
        if job.replica == self._peers.id or (
            self._peers.leads and all(peer.id != job.replica for peer in self._peers.report())
        ):
            self._log(ABANDON, job=job.position, error=None)

    def _close_in(self, job: Job, standby: Standby) -> None:
        """If writes come so fast that the gap stops shrinking, they have to wait for the rest."""
        last_gap = None
        self.check(job)
        while (gap := (goal := self._writer.mark.position) - standby.mark.position) > _CLOSE_ENOUGH:
            if last_gap is not None and gap >= last_gap:
                return
            last_gap = gap
            while standby.mark.position < goal:
                self.check(job)  # so `goal` lies before any ADOPT, after which the model is live
                standby.catch_up(self._writer.store, min(goal, standby.mark.position + _STEP))

    def _log(self, kind: str, **said: object) -> None:
        self._writer.submit([bookkeeping(kind, **said)]).result()


def reason_of(error: Exception) -> str | None:
    """Why a job failed, or None if it was only cut short."""
    if isinstance(error, BusyError | UnavailableError):
        return None
    return str(error) if isinstance(error, PenchantError | OSError) else type(error).__name__
