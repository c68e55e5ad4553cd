"""`penchant move-state`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from penchant.cli.serve import database_url
from penchant.cli.terminal import counted, note
from penchant.errors import SettingsError


def move_state(
    state: Annotated[Path, Argument(metavar="DIR", help="A stopped server's --state folder.")],
) -> None:
    """Copy a single server's state to the empty database at PENCHANT_DATABASE_URL."""
    if (url := database_url()) is None:
        raise SettingsError("Set PENCHANT_DATABASE_URL to the database that should get the state.")

    from penchant.server.store import moving

    count = moving.move_state(state, url)
    note(
        f"Copied the models and {counted(count, 'change')}. Start the replicas with new --state "
        f"folders. Then delete {state}, since users who are forgotten from now on would stay in it."
    )
