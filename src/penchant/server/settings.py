"""How a server was asked to run."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    """Durations are in seconds. The command line holds the defaults."""

    model_file: Path | None  # a replica can do without
    state: Path
    snapshot_every: float
    retention: float
    refit_every: float | None = None
    new_event_weight: float | None = None
    roll_out: bool = False
    force: bool = False
    database_url: str | None = field(default=None, repr=False)  # it may hold a password
    name: str = "server"  # in the list of replicas
    expire_visitors: float | None = None
