"""The log of a `Store` in SQLite: every change, in order.

Entries name their user by a salted hash, and ids stand only in `names`. SQLite can leave stale
copies of a deleted row inside pages still in use, so erasing an id means rewriting its whole
table, and `names` is far smaller than `entries`.
"""

import secrets
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from penchant.data.ids import Key, key_of
from penchant.server.clock import now
from penchant.server.errors import DamageError, StateError, StorageError
from penchant.server.store.base import Count
from penchant.server.store.entries import EVENT, FORGET, Entry
from penchant.server.store.hashing import receipt_of, salted_hash
from penchant.tables.dates import MICROSECONDS_A_DAY

FORMAT_VERSION = 2
OLDEST_SQLITE = (3, 30, 0)  # the first with FILTER on an aggregate

_APPLICATION_ID = int.from_bytes(b"PNCH")
_NAMES = "(user BLOB PRIMARY KEY, id TEXT NOT NULL, day INTEGER NOT NULL) WITHOUT ROWID"
_SCHEMA = (
    """CREATE TABLE entries (
        position INTEGER PRIMARY KEY, logged INTEGER NOT NULL, kind TEXT NOT NULL, user BLOB,
        item TEXT, value REAL, weight REAL, time INTEGER, detail TEXT, receipt BLOB)""",
    "CREATE UNIQUE INDEX receipts ON entries (receipt) WHERE receipt IS NOT NULL",
    f"CREATE TABLE names {_NAMES}",
    "CREATE TABLE forgotten (user BLOB PRIMARY KEY, position INTEGER NOT NULL) WITHOUT ROWID",
    """CREATE TABLE facts (salt BLOB NOT NULL, erased_through INTEGER NOT NULL,
        pruned_through INTEGER NOT NULL, newest_pruned INTEGER)""",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    "PRAGMA user_version = 1",
)
# A new log takes this step too. Version 2 has kinds of entry that earlier releases would skip.
_TO_VERSION_2 = (
    """CREATE TABLE counts (
        hour INTEGER, run TEXT, placement TEXT, model TEXT, counted TEXT, total INTEGER NOT NULL,
        PRIMARY KEY (hour, run, placement, model, counted)) WITHOUT ROWID""",
    "PRAGMA user_version = 2",
)
_SETTINGS = (
    *("journal_mode = WAL", "synchronous = FULL", "fullfsync = ON", "secure_delete = ON"),
    *("temp_store = MEMORY", "cache_size = -32768", "journal_size_limit = 16777216"),
)
_IN_USE = "Close the other program that is using it."
_REMEDIES = {
    sqlite3.SQLITE_BUSY: _IN_USE,
    sqlite3.SQLITE_FULL: "Check the free space in the state folder.",
    sqlite3.SQLITE_IOERR: "Check the free space in the state folder, and its disk.",
}
_STEP = 10_000  # entries tidied while writes wait
_STATEMENT_ROWS = 64  # of 10 cells: many builds of SQLite allow only 999 in a statement


class Journal:
    def __init__(self, path: Path, may_be_new: bool = True) -> None:
        self._path = path
        self._mutex = threading.RLock()
        self.damage: str | None = None
        with self._translating(), ExitStack() as on_failure:
            self._db = sqlite3.connect(path, 1, isolation_level=None, check_same_thread=False)
            on_failure.callback(self._db.close)
            self._open(may_be_new)
            on_failure.pop_all()

    def _open(self, may_be_new: bool) -> None:
        is_new = not self._value("SELECT count(*) FROM sqlite_master")
        if is_new and not may_be_new:
            raise self._damaged("it has no tables")
        if not is_new and self._value("PRAGMA application_id") != _APPLICATION_ID:
            raise StateError(f"{self._path} is not Penchant's. Give --state a folder of its own.")
        if (version := self._value("PRAGMA user_version")) > FORMAT_VERSION:
            raise StateError(
                f"{self._path} has format version {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade Penchant to open it."
            )
        if self._value("PRAGMA quick_check(1)") != "ok":
            raise self._damaged("it fails SQLite's quick_check")
        for setting in _SETTINGS:
            self._db.execute(f"PRAGMA {setting}")
        if version < FORMAT_VERSION:
            with self._transaction():
                if is_new:
                    for statement in _SCHEMA:
                        self._db.execute(statement)
                    self._db.execute(
                        "INSERT INTO facts VALUES (?, 0, 0, NULL)", [secrets.token_bytes()]
                    )
                for statement in _TO_VERSION_2:
                    self._db.execute(statement)
            self._value("PRAGMA wal_checkpoint(TRUNCATE)")  # so that the main file alone is a log
        self.salt: bytes = self._value("SELECT salt FROM facts")
        self.pruned_through: int = self._value("SELECT pruned_through FROM facts")
        last = "SELECT position, logged FROM entries ORDER BY position DESC LIMIT 1"
        self.position: int
        self._logged: int
        self.position, self._logged = self._db.execute(last).fetchone() or (self.pruned_through, 0)
        if self._value("SELECT count(*) FROM entries") != self.position - self.pruned_through:
            raise self._damaged("some entries are missing")
        # SQLite checks only the shape of its pages, and a long id can fill one of its own.
        names = self._db.execute("SELECT user, id FROM names")
        if any(self.hash(name) != user for user, name in names):
            raise self._damaged("a user's id has changed")

    def close(self) -> None:
        with self._mutex:
            self._db.close()

    def hash(self, key: Key) -> bytes:
        return salted_hash(self.salt, key)

    def log_bytes(self) -> int:
        return sum(file.stat().st_size for file in self._path.parent.glob(f"{self._path.name}*"))

    def append(self, batches: Sequence[Sequence[Entry]]) -> list[list[Entry]]:
        with self._mutex:
            return self._append(batches)

    def _append(self, batches: Sequence[Sequence[Entry]]) -> list[list[Entry]]:
        logged = max(now(), self._logged)  # pruning relies on this never falling
        receipts = [[receipt_of(self.salt, entry) for entry in batch] for batch in batches]
        rows: list[tuple] = []
        names, forgotten = {}, {}
        kept: list[list[Entry]] = [[] for _ in batches]
        with self._transaction():
            seen = self._known([each for batch in receipts for each in batch if each])
            for batch, its_receipts, fresh in zip(batches, receipts, kept, strict=True):
                for entry, receipt in zip(batch, its_receipts, strict=True):
                    if receipt in seen:
                        continue
                    if receipt:
                        seen.add(receipt)
                    position, user = self.position + len(rows) + 1, None
                    fresh.append(entry._replace(position=position, logged=logged))
                    if entry.user is not None:
                        user = self.hash(entry.user)
                        names[user] = (user, str(entry.user), logged // MICROSECONDS_A_DAY)
                    if entry.kind == FORGET:
                        forgotten[user] = (user, position)
                    item = None if entry.item is None else str(entry.item)
                    rows.append((position, logged, entry.kind, user, item, *entry[3:7], receipt))
            self._insert("INSERT INTO entries VALUES {}", rows)
            self._insert("REPLACE INTO forgotten VALUES {}", list(forgotten.values()))
            self._insert(
                "INSERT INTO names VALUES {} "
                "ON CONFLICT (user) DO UPDATE SET day = excluded.day WHERE day < excluded.day",
                list(names.values()),
            )
        self.position += len(rows)
        self._logged = logged
        return kept

    def read(self, after: int, count: int) -> list[Entry]:
        with self._transaction():
            rows = self._db.execute(
                """SELECT kind, id, item, value, weight, time, detail, NULL, position, logged, user
                FROM entries LEFT JOIN names USING (user)
                WHERE position > ? ORDER BY position LIMIT ?""",
                (after, count),
            ).fetchall()
        return [Entry(kind, _key(user), _key(item), *rest) for kind, user, item, *rest in rows]

    def receipts(self, after: int, through: int) -> dict[int, bytes]:
        """The hashes of events' own ids, by position."""
        query = "SELECT position, receipt FROM entries WHERE position > ? AND position <= ?"
        with self._transaction():
            return dict(self._db.execute(query, (after, through)))

    def forgotten(self, after: int = 0) -> dict[bytes, int]:
        query = "SELECT user, position FROM forgotten WHERE position > ?"
        with self._transaction():
            return dict(self._db.execute(query, [after]))

    def newest_pruned(self) -> int | None:
        with self._transaction():
            return self._value("SELECT newest_pruned FROM facts")

    def save_counts(self, rows: Sequence[Count], first_hour: int) -> None:
        with self._transaction():
            self._insert("REPLACE INTO counts VALUES {}", list(rows))
            self._db.execute("DELETE FROM counts WHERE hour < ?", [first_hour])

    def counts(self, first_hour: int) -> list[tuple[str, str, str, int]]:
        query = """SELECT placement, model, counted, sum(total) FROM counts WHERE hour >= ?
            GROUP BY 1, 2, 3 ORDER BY 1, 2, 3"""
        with self._transaction():
            return self._db.execute(query, [first_hour]).fetchall()

    def hourly_counts(self) -> list[Count]:
        with self._transaction():
            return self._db.execute("SELECT * FROM counts").fetchall()

    def erasing(self, saved: int) -> Iterator[None]:
        due = "SELECT * FROM forgotten WHERE position > :done AND position <= :saved"
        with self._transaction():
            bounds = {"saved": saved, "done": self._value("SELECT erased_through FROM facts")}
            last = self._value(f"SELECT max(position) FROM ({due})", bounds)
        if last is None:
            return
        for start in range(self.pruned_through, last, _STEP):
            with self._transaction():
                # The receipt stays, so that a client's late retry cannot bring the user back.
                self._db.execute(
                    f"""UPDATE entries SET user = NULL, item = NULL, value = NULL, weight = NULL,
                        time = NULL, detail = NULL
                    WHERE position > :start AND position <= :start + {_STEP} AND kind != '{FORGET}'
                        AND position < (SELECT position FROM ({due}) WHERE user = entries.user)""",
                    {**bounds, "start": start},
                )
            yield
        with self._transaction():
            self._db.execute(f"CREATE TABLE kept_names {_NAMES}")
            self._db.execute(
                f"""INSERT INTO kept_names SELECT * FROM names WHERE user NOT IN (
                    SELECT user FROM ({due}) EXCEPT SELECT user FROM entries
                    WHERE position > (SELECT min(position) FROM ({due}))
                        AND user IS NOT NULL AND kind != '{FORGET}')""",
                bounds,
            )
            self._db.execute("DROP TABLE names")
            self._db.execute("ALTER TABLE kept_names RENAME TO names")
        with self._mutex, self._translating():
            if self._value("PRAGMA wal_checkpoint(TRUNCATE)"):
                raise StorageError(f"The log cannot be rewritten just now. {_IN_USE}")
        with self._transaction():
            self._db.execute("UPDATE facts SET erased_through = ?", [saved])

    def pruning(self, through: int, before: int) -> Iterator[None]:
        started_at = self.pruned_through
        while True:
            with self._transaction():
                last, newest = self._db.execute(
                    f"""SELECT max(position), max(time) FILTER (WHERE kind = '{EVENT}')
                    FROM entries WHERE position <= ? AND logged < ?""",
                    (min(through, self.pruned_through + _STEP), before),
                ).fetchone()
                if last is None:
                    break
                self._db.execute("DELETE FROM entries WHERE position <= ?", [last])
                self._db.execute(
                    """UPDATE facts SET pruned_through = :last, newest_pruned =
                        coalesce(max(newest_pruned, :newest), newest_pruned, :newest)""",
                    {"last": last, "newest": newest},
                )
            self.pruned_through = last
            yield
        if self.pruned_through > started_at:
            with self._transaction():
                oldest = self._value("SELECT min(logged) FROM (SELECT logged FROM entries LIMIT 1)")
                day = (before if oldest is None else oldest) // MICROSECONDS_A_DAY
                self._db.execute("DELETE FROM names WHERE day < ?", [day])

    def _known(self, receipts: list[bytes]) -> set[bytes]:
        found: set[bytes] = set()
        for part in _parts(receipts):
            query = f"SELECT receipt FROM entries WHERE receipt IN ({_marks(len(part))})"
            found.update(row[0] for row in self._db.execute(query, part))
        return found

    def _insert(self, statement: str, rows: list[tuple]) -> None:
        # executemany would hand the interpreter to the readers and wait for it, row after row.
        for part in _parts(rows):
            values = ",".join([f"({_marks(len(part[0]))})"] * len(part))
            self._db.execute(statement.format(values), [cell for row in part for cell in row])

    def _value(self, query: str, parameters: Any = ()) -> Any:
        return self._db.execute(query, parameters).fetchall()[0][0]

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        if self.damage:  # a write would be acknowledged, and then could not be read or erased
            raise DamageError(self.damage)
        with self._mutex, self._translating(), self._db:
            self._db.execute("BEGIN")
            yield

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            # Python gives no code of SQLite's when stored text is not UTF-8.
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise self._damaged("SQLite cannot read it") from error
            remedy = _REMEDIES.get(code, "Check its permissions, or restore it from a backup.")
            raise StorageError(f"{self._path.name} cannot be used: {error}. {remedy}") from error

    def _damaged(self, sign: str) -> DamageError:
        self.damage = (
            f"{self._path.name} in the state folder is damaged: {sign}. Restore the folder from a "
            "backup, or serve its snapshot as MODEL with a new --state folder and delete the old."
        )
        return DamageError(self.damage)


def _key(text: str | None) -> Key | None:
    return None if text is None else key_of(text)


def _marks(count: int) -> str:
    return ",".join("?" * count)


def _parts(rows: list) -> Iterator[list]:
    """Pieces whose lengths are powers of two, so that few statements need preparing."""
    start = 0
    while start < len(rows):
        size = min(_STATEMENT_ROWS, 1 << (len(rows) - start).bit_length() - 1)
        yield rows[start : start + size]
        start += size
