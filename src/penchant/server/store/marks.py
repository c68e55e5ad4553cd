"""All that a replica knows beside its model. It follows from the log, so replicas agree on it.

A refit, a deploy and a rollback are each a job that makes a new model beside the live one. BEGIN
opens the job, and ADOPT or ABANDON closes it. Only one is open at a time, and an entry that comes
too late for its job does nothing. So replicas that act at once need no lock but the log's order.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from penchant.server.store.entries import (
    ABANDON,
    ADOPT,
    ASK_REFIT,
    BEGIN,
    BOOKKEEPING,
    EVENT,
    ORIGIN,
    Entry,
)

# What a job is for. These words are stored in the log.
REFIT, DEPLOY, ROLLBACK = "refit", "deploy", "rollback"

_MOST_STALLS = 3  # a refit that kills each replica in turn must not be tried for ever


@dataclass(frozen=True)
class Fit:
    """A model file as it was trained. Refits leave this as it is."""

    digest: str  # the file's SHA-256
    until: int | None = None  # microseconds: its training data's newest time
    users: int | None = None  # format 1 did not keep these
    items: int | None = None

    @property
    def model_id(self) -> str:
        return self.digest[:12]


@dataclass(frozen=True)
class Job:
    position: int  # of its BEGIN, by which it is known
    purpose: str
    replica: str  # the id of the one that does the work
    ticket: str  # by which that replica knows it


@dataclass(frozen=True)
class Mark:
    """Where a model stands in the log. It is saved together with the model."""

    origin: str  # the SHA-256 of the MODEL that a server was last started with
    position: int  # of the last entry applied
    events: int  # applied in the store's whole life
    fitted_position: int  # where the job that made the live model began
    fitted_at: int  # microseconds: when it ended
    fit: Fit
    logged: int = 0  # when the last entry was, which tells it from another at its position
    changed_position: int = 0  # of the last entry that changed the model
    job: Job | None = None
    previous: Fit | None = None  # the model that a rollback returns to
    previous_position: int = 0  # where the deploy that replaced it began
    rolled_back: str | None = None  # the digest of the model that the last rollback withdrew
    refit_asked: int = 0  # the position of the last request that no refit has answered
    refit_error: str | None = None  # why the last one failed
    refit_failed_at: int = 0
    refit_stalls: int = 0  # in a row: those that were cut short
    refits: int = 0

    @classmethod
    def from_json(cls, facts: dict[str, Any]) -> Self:
        if "fit" not in facts:  # format 1
            return cls(**facts, fit=Fit(facts["origin"]), changed_position=facts["position"])
        kinds = {"fit": Fit, "previous": Fit, "job": Job}
        nested = {name: kind(**facts[name]) for name, kind in kinds.items() if facts[name]}
        return cls(**facts | nested)

    def after(self, entries: Sequence[Entry]) -> Self:
        if not entries:
            return self
        mark, events, changed = self, self.events, self.changed_position
        for entry in entries:
            if entry.kind in BOOKKEEPING:
                mark = replace(mark, **mark._changes(entry))
            else:
                events, changed = events + (entry.kind == EVENT), entry.position
        last = entries[-1]
        return replace(
            mark,
            position=last.position,
            logged=last.logged,
            events=events,
            changed_position=changed,
        )

    def _changes(self, entry: Entry) -> dict[str, Any]:
        said, job = json.loads(entry.detail or "{}"), self.job
        if entry.kind == ORIGIN:
            return {"origin": said["digest"]}
        if entry.kind == ASK_REFIT:
            return {"refit_asked": entry.position}
        if entry.kind == BEGIN:  # a refit gives way to a deploy or a rollback
            is_free = job is None or job.purpose == REFIT != said["purpose"]
            return {"job": Job(entry.position, **said)} if is_free else {}
        if job is None or job.position != said["job"]:
            return {}
        if entry.kind == ABANDON:
            failure = self._failed_refit(job, said["error"], entry) if job.purpose == REFIT else {}
            return {"job": None, **failure}
        assert entry.kind == ADOPT
        adopted = {"job": None, "fitted_position": job.position, "fitted_at": entry.logged}
        if job.purpose == REFIT:
            return {**adopted, **self._answered(job, None), "refits": self.refits + 1}
        fit = Fit(**said["fit"])
        if job.purpose == ROLLBACK:
            return {**adopted, "fit": fit, "previous": None, "rolled_back": self.fit.digest}
        kept = {"previous": self.fit, "previous_position": job.position}
        return {**adopted, **kept, "fit": fit, "rolled_back": None}

    def _failed_refit(self, job: Job, error: str | None, entry: Entry) -> dict[str, Any]:
        """One that was only cut short has no error, and is tried again."""
        if error is None and self.refit_stalls + 1 < _MOST_STALLS:
            return {"refit_stalls": self.refit_stalls + 1}
        error = error or (
            f"The refit was cut short {_MOST_STALLS} times in a row. Ask again. If servers died "
            "meanwhile, first check that they have memory for three copies of the model."
        )
        return {**self._answered(job, error), "refit_failed_at": entry.logged}

    def _answered(self, job: Job, error: str | None) -> dict[str, Any]:
        asked = self.refit_asked if self.refit_asked > job.position else 0
        return {"refit_asked": asked, "refit_error": error, "refit_stalls": 0}


def bookkeeping(kind: str, **said: Any) -> Entry:
    """An entry for `Mark.after`."""
    return Entry(kind, detail=json.dumps(said, default=asdict))
