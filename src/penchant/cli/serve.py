"""`penchant serve`."""

import logging
import os
import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from penchant.cli.parsing import options_under
from penchant.cli.terminal import note
from penchant.errors import SettingsError
from penchant.extras import require_extra

_upkeep = options_under("Upkeep (a DURATION is like 90s, 15m, 6h or 30d)")
_moving = options_under("A newly trained model")

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def _seconds(text: str) -> float:
    found = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([smhd])", text)
    if not found or not float(found[1]):
        raise BadParameter(f"{text!r} is not a duration. Write it like 90s, 15m, 6h or 30d.")
    return float(found[1]) * _SECONDS[found[2]]


def _duration(flag: str, help: str) -> Any:
    return _upkeep(flag, "DURATION", help, parser=_seconds)


def database_url() -> str | None:
    url = os.environ.get("PENCHANT_DATABASE_URL")
    if url is None:
        return None
    if not url.startswith(("postgresql://", "postgres://")):  # an empty one must not mean SQLite
        raise SettingsError(
            "PENCHANT_DATABASE_URL must begin with postgresql://. Unset it for a single server."
        )
    require_extra("postgres", "psycopg")
    return url


def serve(
    state: Annotated[
        Path,
        Option(
            "--state",
            metavar="DIR",
            help="The folder that keeps what is learned. For a replica, only scratch space.",
        ),
    ],
    model_file: Annotated[
        Path | None,
        Argument(
            metavar="MODEL",
            help="A file that `penchant fit` wrote. Of replicas, only the first needs it.",
        ),
    ] = None,
    host: Annotated[
        str, Option("--host", metavar="ADDRESS", help="Any but loopback needs PENCHANT_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[
        int, Option("--port", metavar="PORT", min=0, max=65535, help="0 picks a free one.")
    ] = 8000,
    new_event_weight: Annotated[
        float | None,
        Option(
            "--new-event-weight",
            metavar="X",
            help="A lasting weight for new events, in place of one that fades.",
        ),
    ] = None,
    refit_every: Annotated[
        Any, _duration("--refit-every", "Refit this often, if anything has changed.")
    ] = None,
    snapshot_every: Annotated[
        Any, _duration("--snapshot-every", "Save a snapshot this often, if anything has changed.")
    ] = "5m",
    retention: Annotated[
        Any, _duration("--retention", "Keep events in the log, and know their ids, this long.")
    ] = "30d",
    expire_visitors: Annotated[
        Any,
        _duration("--expire-visitors", "Drop new users with few items, once this long idle."),
    ] = None,
    roll_out: Annotated[
        bool,
        _moving("--roll-out", None, "If MODEL is new to DIR, move to it and replay newer events."),
    ] = False,
    force: Annotated[
        bool, _moving("--force", None, "Roll out even if events would be lost or counted twice.")
    ] = False,
) -> None:
    """Serve recommendations over HTTP, and learn from events as they arrive.

    Servers that share a PostgreSQL database, named by PENCHANT_DATABASE_URL, are replicas.
    """
    url = database_url()
    if model_file is None and (url is None or roll_out):
        raise BadParameter("give a file that `penchant fit` wrote.", param_hint="MODEL")
    if force and not roll_out:
        raise SettingsError("--force only applies to a roll-out. Add --roll-out, or leave it out.")
    require_extra("server", "fastapi", "uvicorn", "prometheus_client")

    from penchant.server.http.tokens import Tokens
    from penchant.server.running import run
    from penchant.server.settings import Settings

    settings = Settings(
        model_file,
        state,
        snapshot_every,
        retention,
        refit_every,
        new_event_weight,
        roll_out,
        force,
        url,
        expire_visitors=expire_visitors,
    )
    logger, notes = logging.getLogger("penchant.server"), _Notes()
    logger.setLevel(logging.INFO)
    logger.addHandler(notes)
    try:
        run(settings, host, port, Tokens(os.environ))
    finally:
        logger.removeHandler(notes)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            note(self.format(record))
        except OSError:  # standard error may be a file on the very disk that is full
            self.handleError(record)
