"""The store in PostgreSQL, which replicas share. postgres.sql has its tables."""

import json
import secrets
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path
from typing import Any

import psycopg

from penchant.data.ids import Key, key_of
from penchant.model.frozen import Model
from penchant.server.errors import OutOfStepError, StateError
from penchant.server.store.base import SNAPSHOT, Count, Presence
from penchant.server.store.connections import Connections
from penchant.server.store.entries import EVENT, FORGET, Entry
from penchant.server.store.folder import LOG_FILE, locked
from penchant.server.store.hashing import log_identity, receipt_of, salted_hash
from penchant.server.store.journal import FORMAT_VERSION
from penchant.server.store.marked import clear_scratch, load_marked, save_marked, scratch_file
from penchant.server.store.marks import Mark

_SETUP_LOCK = int.from_bytes(b"PNCH")
_PART_BYTES = 2**22
_STEP = 10_000  # entries pruned in one statement
_ERASING_STEP = 100  # users
_OUTSIDE_BODY = ("kind", "time", "event_id", "position", "logged", "user_hash")
_BODY = [name for name in Entry._fields if name not in _OUTSIDE_BODY]
_COLUMNS = "position, logged, kind, user_hash, time, body"


class Postgres:
    """A `Store` that keeps only its id in its folder, and models on their way in or out."""

    is_shared = True
    damage: str | None = None

    def __init__(self, url: str, folder: Path) -> None:
        if (folder / LOG_FILE).exists():
            raise StateError(
                f"{folder} holds a single server's state, which a replica would not use. Move it "
                f"to the database with `penchant move-state {folder}`, or give another --state."
            )
        with ExitStack() as opened:
            self._folder, self._database = folder, Connections(url)
            opened.callback(self._database.close)
            with self._database.transaction() as connection:
                if not has_tables(connection):
                    make_tables(connection, secrets.token_bytes())
            version, self._salt = self._database.rows("SELECT version, salt FROM penchant.facts")[0]
            if version > FORMAT_VERSION:
                raise StateError(
                    f"The database has format version {version}, and this release reads up to "
                    f"{FORMAT_VERSION}. Upgrade Penchant to open it."
                )
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            opened.callback(locked(folder).close)
            clear_scratch(folder)
            self._log_bytes, self._has_reported = 0, False
            self._opened = opened.pop_all()

    def close(self) -> None:
        self._opened.close()

    @property
    def position(self) -> int:
        return self._fact("position")

    @property
    def pruned_through(self) -> int:
        return self._fact("pruned_through")

    def newest_pruned(self) -> int | None:
        return self._fact("newest_pruned")

    def hash(self, key: Key) -> bytes:
        return salted_hash(self._salt, key)

    def log_bytes(self) -> int:
        """As of the last `report`, so that metrics need no database."""
        return self._log_bytes

    def append(self, batches: Sequence[Sequence[Entry]]) -> list[list[Entry]]:
        offered, rows, seen = [], [], set()
        for number, batch in enumerate(batches):
            for entry in batch:
                if (receipt := receipt_of(self._salt, entry)) and receipt in seen:
                    continue
                seen.add(receipt)
                offered.append((number, entry))
                rows.append(
                    {
                        "kind": entry.kind,
                        "user_hash": None if entry.user is None else self.hash(entry.user).hex(),
                        "time": entry.time,
                        "receipt": receipt.hex() if receipt else None,
                        "body": body_of(entry),
                    }
                )
        query = "SELECT * FROM penchant.append(%s)"
        ((logged, first, places),) = self._database.rows(query, [json.dumps(rows)])
        kept: list[list[Entry]] = [[] for _ in batches]
        for position, place in enumerate(places, first):
            number, entry = offered[place - 1]
            kept[number].append(entry._replace(position=position, logged=logged))
        return kept

    def read(self, after: int, count: int) -> list[Entry]:
        query = f"SELECT {_COLUMNS} FROM penchant.entries WHERE position > %s ORDER BY 1 LIMIT %s"
        return [_entry(*row) for row in self._database.rows(query, [after, count], slow=True)]

    def follow(self, mark: Mark, count: int) -> list[Entry]:
        # The entry at the mark shows whether a failover or a restore has rewritten the log's end.
        rows = self._database.rows(
            f"""SELECT greatest(erased_through, pruned_through), facts.position, listed.*
            FROM penchant.facts LEFT JOIN (
                SELECT {_COLUMNS} FROM penchant.entries WHERE position BETWEEN %s AND %s
            ) AS listed ON true ORDER BY listed.position""",
            [mark.position, mark.position + count],
        )
        tidied, end, first, logged = rows[0][:4]
        is_rewritten = first == mark.position and mark.logged not in (0, logged)
        if is_rewritten or not tidied <= mark.position <= end:
            raise OutOfStepError("This replica has fallen out of step with the log. Try again.")
        return [_entry(*row[2:]) for row in rows if row[2] not in (None, mark.position)]

    def forgotten(self, after: int = 0) -> dict[bytes, int]:
        query = "SELECT user_hash, position FROM penchant.forgotten WHERE position > %s"
        return dict(self._database.rows(query, [after], slow=True))

    def save_counts(self, rows: Sequence[Count], first_hour: int) -> None:
        self._database.rows(
            """WITH dropped AS (DELETE FROM penchant.counts WHERE hour < %s)
            INSERT INTO penchant.counts SELECT * FROM unnest(
                %s::bigint[], %s::text[], %s::text[], %s::text[], %s::text[], %s::bigint[])
            ON CONFLICT (hour, run, placement, model, counted)
            DO UPDATE SET total = greatest(counts.total, excluded.total)""",
            [first_hour, *map(list, zip(*rows, strict=True))],
        )

    def counts(self, first_hour: int) -> list[tuple[str, str, str, int]]:
        query = """SELECT placement, model, counted, sum(total)::bigint FROM penchant.counts
            WHERE hour >= %s GROUP BY 1, 2, 3 ORDER BY 1, 2, 3"""
        return self._database.rows(query, [first_hour])

    def erasing(self, saved: int) -> Iterator[None]:
        # The receipt stays, so that a client's late retry cannot bring the user back.
        query = f"""
            WITH due AS (
                SELECT user_hash, position FROM penchant.entries
                WHERE kind = '{FORGET}' AND body IS NOT NULL AND position <= %s
                ORDER BY position LIMIT {_ERASING_STEP}
            ), erased AS (
                UPDATE penchant.entries SET body = NULL, time = NULL,
                    user_hash = CASE kind WHEN '{FORGET}' THEN entries.user_hash END
                FROM due
                WHERE entries.user_hash = due.user_hash AND entries.position <= due.position
                RETURNING 1
            )
            UPDATE penchant.facts
            SET erased_through = greatest(erased_through, (SELECT max(position) FROM due))
            WHERE (SELECT count(*) FROM erased) > 0 RETURNING 1"""
        while self._database.rows(query, [saved], slow=True):
            yield

    def pruning(self, through: int, before: int) -> Iterator[None]:
        query = f"""
            WITH dropped AS (
                DELETE FROM penchant.entries WHERE logged < %s
                    AND position > (SELECT pruned_through FROM penchant.facts)
                    AND position <= (SELECT least(%s, pruned_through + {_STEP}) FROM penchant.facts)
                RETURNING position, CASE kind WHEN '{EVENT}' THEN time END AS time
            )
            UPDATE penchant.facts SET pruned_through = greatest(pruned_through, last),
                newest_pruned = greatest(newest_pruned, newest)
            FROM (SELECT max(position) AS last, max(time) AS newest FROM dropped) AS found
            WHERE last IS NOT NULL RETURNING 1"""
        while self._database.rows(query, [before, through], slow=True):
            yield

    def save(self, model: Model, mark: Mark, name: str = SNAPSHOT) -> None:
        with scratch_file(self._folder) as file:
            save_marked(model, mark, log_identity(self._salt), file)
            with self._database.transaction() as connection:
                # A replica that has not yet noticed a restore holds entries that the log lacks.
                is_in_log = connection.execute(
                    """SELECT FROM penchant.facts WHERE position >= %(position)s AND NOT EXISTS (
                        SELECT FROM penchant.entries
                        WHERE position = %(position)s AND %(logged)s NOT IN (0, logged))""",
                    {"position": mark.position, "logged": mark.logged},
                ).rowcount
                if not is_in_log:
                    raise OutOfStepError("The database has lost the end of the log.")
                put_model(connection, name, mark.position, file)

    def load(self, name: str = SNAPSHOT) -> tuple[Model, Mark] | None:
        query = "SELECT number, bytes FROM penchant.model_parts WHERE name = %s"
        with scratch_file(self._folder) as file:
            with self._database.transaction() as connection, file.open("wb") as written:
                for number, part in connection.cursor().stream(query, [name], binary=True):
                    written.seek(number * _PART_BYTES)
                    written.write(part)
            if not file.stat().st_size and not (name == SNAPSHOT and self._is_lost()):
                return None
            try:
                return load_marked(file, log_identity(self._salt))
            except StateError as problem:
                raise StateError(
                    f"The model {name!r} in the database {problem}. If the database was replaced, "
                    "start this replica again. Otherwise restore it from a backup."
                ) from problem

    def names(self) -> list[str]:
        query = "SELECT name FROM penchant.models WHERE name != %s"
        return [name for (name,) in self._database.rows(query, [SNAPSHOT])]

    def discard(self, name: str) -> None:
        self._database.rows("DELETE FROM penchant.models WHERE name = %s", [name], slow=True)

    def report(self, presence: Presence) -> list[Presence]:
        if not self._has_reported:
            self._succeed(presence.id)
        rows = self._database.rows(
            """WITH gone AS (
                DELETE FROM penchant.replicas
                WHERE heard < now() - interval '1 hour' AND id != %(id)s
            ), own AS (
                INSERT INTO penchant.replicas VALUES (%(id)s, now(), now(), %(presence)s)
                ON CONFLICT (id) DO UPDATE SET heard = now(), presence = excluded.presence
                RETURNING *
            )
            SELECT presence, extract(epoch FROM now() - heard)::float8,
                (SELECT pg_total_relation_size('penchant.entries'))
            FROM (SELECT * FROM own UNION ALL SELECT * FROM penchant.replicas WHERE id != %(id)s)
                AS listed ORDER BY joined, id""",
            {"id": presence.id, "presence": json.dumps(asdict(presence))},
        )
        self._log_bytes = rows[0][2]
        return [Presence(**said | {"silence": max(0.0, silence)}) for said, silence, _ in rows]

    def leave(self, replica: str) -> None:
        self._database.rows("DELETE FROM penchant.replicas WHERE id = %s", [replica])

    def _succeed(self, replica: str) -> None:
        """Whoever had this folder before is dead, so nobody need wait for them to fall silent."""
        if (file := self._folder / "replica").exists():
            self.leave(file.read_bytes().hex())
        file.write_bytes(bytes.fromhex(replica))
        self._has_reported = True

    def _is_lost(self) -> bool:
        """Whether the log has entries and no snapshot for them to follow."""
        query = """SELECT 1 FROM penchant.facts WHERE position > 0
            AND NOT EXISTS (SELECT FROM penchant.model_parts WHERE name = %s)"""
        return bool(self._database.rows(query, [SNAPSHOT]))

    def _fact(self, name: str) -> Any:
        return self._database.rows(f"SELECT {name} FROM penchant.facts")[0][0]


def has_tables(connection: psycopg.Connection) -> bool:
    """The answer holds until the transaction ends."""
    connection.execute("SELECT pg_advisory_xact_lock(%s)", [_SETUP_LOCK])
    query = "SELECT FROM pg_tables WHERE schemaname = 'penchant' AND tablename = 'facts'"
    return connection.execute(query).rowcount > 0


def make_tables(connection: psycopg.Connection, salt: bytes) -> None:
    connection.execute(files(__package__).joinpath("postgres.sql").read_bytes())
    connection.execute("INSERT INTO penchant.facts VALUES (%s, %s)", [FORMAT_VERSION, salt])


def put_model(connection: psycopg.Connection, name: str, position: int, file: Path) -> None:
    """Replace a model by a later one. Of two snapshots at one position, the first stays."""
    is_later = connection.execute(
        """INSERT INTO penchant.models VALUES (%s, %s)
        ON CONFLICT (name) DO UPDATE SET position = excluded.position
        WHERE models.position < excluded.position OR models.name != %s""",
        [name, position, SNAPSHOT],
    ).rowcount
    if is_later:
        connection.execute("DELETE FROM penchant.model_parts WHERE name = %s", [name])
        with file.open("rb") as opened:
            for number, part in enumerate(iter(lambda: opened.read(_PART_BYTES), b"")):
                query = "INSERT INTO penchant.model_parts VALUES (%s, %s, %b)"
                connection.execute(query, [name, number, part])


def body_of(entry: Entry) -> str | None:
    """The fields that have no column of their own. None for an entry that has been erased."""
    fields = {name: value for name in _BODY if (value := getattr(entry, name)) is not None}
    return json.dumps(fields, separators=(",", ":")) if fields else None


def _entry(
    position: int, logged: int, kind: str, user: bytes | None, time: int | None, body: str | None
) -> Entry:
    fields = json.loads(body) if body else {}
    for side in ("user", "item"):
        if side in fields:
            fields[side] = key_of(fields[side])
    return Entry(kind, time=time, position=position, logged=logged, user_hash=user, **fields)
