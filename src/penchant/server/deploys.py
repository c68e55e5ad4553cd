"""Moving to a newly trained model while serving, and back to the one before."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from penchant.model.frozen import state_of
from penchant.model.state import ModelState
from penchant.online.hosted import HostedModel
from penchant.online.precompiling import precompile_for
from penchant.server.errors import BusyError, StateError, StorageError
from penchant.server.jobs import BUSY, Jobs
from penchant.server.peers import MAX_LAG_SECONDS, Peers
from penchant.server.roll_out import RollOut, digest_of, forget_hashed, lost_types
from penchant.server.snapshots import Snapshots
from penchant.server.store.base import PREVIOUS, chunks
from penchant.server.store.entries import apply
from penchant.server.store.marks import DEPLOY, ROLLBACK, Mark
from penchant.server.writer import Writer

logger = logging.getLogger(__name__)


class Deploys:
    """Each call returns notes for the user, once every live replica has made the change."""

    def __init__(
        self, writer: Writer, peers: Peers, jobs: Jobs, snapshots: Snapshots, weight: float | None
    ) -> None:
        self._writer, self._peers, self._jobs, self._snapshots = writer, peers, jobs, snapshots
        self._weight = weight
        self._working = threading.Lock()

    def deploy(self, file: Path, force: bool, *, at_start: bool = False) -> list[str]:
        """`at_start` is for `--roll-out`, which only warns of a model that looks badly trained."""
        writer, store = self._writer, self._writer.store

        def doubt(live: ModelState, mark: Mark) -> str | None:
            if mark.events and not force:
                new.refuse_losses(live, store)
            if (defect := new.defect(mark.fit, live)) and not (force or at_start):
                raise StateError(f"{defect} To deploy it all the same, add --force.")
            return defect

        with self._alone():
            digest = digest_of(file)
            if digest == writer.mark.fit.digest:  # so a retry keeps the way back
                return ["This model is already live, so nothing was changed."]
            new = RollOut(file, digest, self._weight)
            doubt(writer.replica.live.model.state, writer.mark)
            precompile_for(new.model.state)
            with self._jobs.begun(DEPLOY) as job:
                previous, mark = writer.snapshot()
                if mark.fit == new.fit:
                    raise BusyError("Another replica has just deployed this model.")
                new.replay(store, mark.position, state_of(previous), lambda: self._jobs.check(job))
                defect = doubt(state_of(previous), mark)  # the log may have been pruned meanwhile
                store.save(previous, mark, f"{PREVIOUS}{job.position}")
                del previous
                self._jobs.adopt(job, new.model, mark, new.fit)
            logger.info(f"Rolled out {file if at_start else new.fit.model_id}. {new.summary}")
            warnings = [defect, *new.notes] if defect else new.notes
            for warning in warnings:
                logger.warning(warning)
            self._settle()
            return [new.summary, *warnings]

    def roll_back(self) -> list[str]:
        writer, store = self._writer, self._writer.store
        with self._alone():
            self._refuse_no_way_back(writer.mark)
            with self._jobs.begun(ROLLBACK) as job:
                self._refuse_no_way_back(mark := writer.mark)
                if (found := store.load(f"{PREVIOUS}{mark.previous_position}")) is None:
                    raise StateError("The previous model is missing. Deploy its file instead.")
                model, start = HostedModel(found[0]), found[1].position
                del found
                precompile_for(model.state)
                forgotten = store.forgotten(start)
                forget_hashed(model, forgotten, store)
                for chunk in chunks(store, start, mark.position):
                    self._jobs.check(job)
                    kept = [e for e in chunk if e.position > forgotten.get(e.user_hash or b"", 0)]
                    apply(model, kept, store.hash)
                self._refuse_no_way_back(mark)  # the log may have been pruned meanwhile
                lost = lost_types(writer.replica.live.model.state, model.state)
                self._jobs.adopt(job, model, mark, mark.previous)
            logger.info(f"Rolled back from {mark.fit.model_id} to {writer.mark.fit.model_id}.")
            warnings = [
                f"This model lacks the event type {kind!r:.80}, so it refuses every batch that has "
                "one. Stop sending that type, or deploy a model that has it."
                for kind in lost
            ]
            for warning in warnings:
                logger.warning(warning)
            self._settle()
            return warnings

    def close(self) -> None:
        """Wait for the work under way to notice that the server is stopping, and allow no more."""
        self._working.acquire()

    @contextmanager
    def _alone(self) -> Iterator[None]:
        if not self._working.acquire(blocking=False):
            raise BusyError(BUSY)
        try:
            self._writer.follow().result()
            yield
        finally:
            self._working.release()

    def _refuse_no_way_back(self, mark: Mark) -> None:
        if mark.previous is None:
            raise StateError(
                "There is no model to return to: none was deployed, or the last deploy has been "
                "rolled back. Deploy the file of the model that you want."
            )
        if mark.previous_position < self._writer.store.pruned_through:
            raise StateError(
                "The last deploy is older than the retention window, so the model before it "
                "cannot catch up. Deploy a newly trained model instead."
            )

    def _settle(self) -> None:
        position = self._writer.mark.position
        with suppress(StorageError):  # the change is made, whatever becomes of this
            self._peers.wait_until(lambda peer: peer.position >= position, MAX_LAG_SECONDS)
        self._snapshots.save()
