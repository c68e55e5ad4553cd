"""Copying a single server's state folder into PostgreSQL, whole or not at all."""

from contextlib import closing
from pathlib import Path

import psycopg

from penchant.server.errors import StateError
from penchant.server.store.base import SNAPSHOT, chunks
from penchant.server.store.connections import Connections
from penchant.server.store.folder import LOG_FILE, Folder
from penchant.server.store.postgres import body_of, has_tables, make_tables, put_model

_COPYING_SECONDS = 86400


def move_state(path: Path, url: str) -> int:
    """Returns the number of entries copied. The folder keeps them too."""
    if not (path / LOG_FILE).exists():
        raise StateError(f"{path} has no {LOG_FILE}. Give the --state folder of a single server.")
    with closing(Connections(url)) as database, closing(Folder(path)) as folder:
        positions = {}
        for name in (SNAPSHOT, *folder.names()):  # loading checks them
            if (found := folder.load(name)) is None:
                raise StateError(f"{path} has no model yet. Start a replica with MODEL instead.")
            positions[name] = found[1].position
            del found
        with database.transaction(_COPYING_SECONDS) as connection:
            _start_afresh(connection, folder.salt)
            for name, position in positions.items():
                put_model(connection, name, position, path / f"{name}.penchant")
            _copy_log(folder, connection)
        return folder.position - folder.pruned_through


def _start_afresh(connection: psycopg.Connection, salt: bytes) -> None:
    if not has_tables(connection):
        return make_tables(connection, salt)
    # A replica that was started with no MODEL leaves empty tables behind.
    query = "UPDATE penchant.facts SET salt = %s WHERE NOT EXISTS (SELECT FROM penchant.models)"
    if not connection.execute(query, [salt]).rowcount:
        raise StateError(
            "The database already holds a server's state, and nothing was changed. "
            "Give PENCHANT_DATABASE_URL an empty database."
        )


def _copy_log(folder: Folder, connection: psycopg.Connection) -> None:
    logged = 0
    with connection.cursor().copy("COPY penchant.entries FROM STDIN") as copy:
        for chunk in chunks(folder, 0, folder.position):
            receipts = folder.receipts(chunk[0].position - 1, chunk[-1].position)
            for each in chunk:
                place, logged = each.position, each.logged
                cells = each.user_hash, each.time, receipts[place]
                copy.write_row((place, logged, each.kind, *cells, body_of(each)))
    tables: dict[str, list] = {
        "forgotten": list(folder.forgotten().items()),
        "counts": folder.hourly_counts(),
    }
    for table, rows in tables.items():
        with connection.cursor().copy(f"COPY penchant.{table} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
    connection.execute(
        """UPDATE penchant.facts
        SET position = %s, logged = %s, pruned_through = %s, newest_pruned = %s""",
        [folder.position, logged, folder.pruned_through, folder.newest_pruned()],
    )
