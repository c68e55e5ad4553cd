"""The store as a folder: a lock, the SQLite log, and a file for each model."""

import re
import sqlite3
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from penchant.model.frozen import Model
from penchant.server.errors import StateError
from penchant.server.store.base import NEXT, PREVIOUS, SNAPSHOT, Presence
from penchant.server.store.entries import Entry
from penchant.server.store.hashing import log_identity
from penchant.server.store.journal import OLDEST_SQLITE, Journal
from penchant.server.store.marked import clear_scratch, load_marked, save_marked
from penchant.server.store.marks import Mark

LOG_FILE, SNAPSHOT_FILE = "log.sqlite", f"{SNAPSHOT}.penchant"


class Folder(Journal):
    """A `Store` that keeps other servers out until it is closed, or the process dies."""

    is_shared = False

    def __init__(self, path: Path) -> None:
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            raise StateError(
                f"The server needs SQLite {'.'.join(map(str, OLDEST_SQLITE))} or later, and this "
                f"Python has {sqlite3.sqlite_version}. Use a Python with a newer one, such as uv's."
            )
        self._folder, snapshot_file, log_file = path, path / SNAPSHOT_FILE, path / LOG_FILE
        self._acknowledged_file = path / "acknowledged"
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with ExitStack() as opened:
            opened.callback(locked(path).close)
            has_snapshot = snapshot_file.exists()
            if has_snapshot and not (log_file.exists() and log_file.stat().st_size):
                raise StateError(
                    f"{log_file} is missing. Restore the folder from a backup, or serve "
                    f"{snapshot_file} as MODEL with a new --state folder."
                )
            super().__init__(log_file, may_be_new=not has_snapshot)
            opened.callback(super().close)
            self._refuse_lost_changes(log_file)
            opened.callback(self._acknowledged_file.unlink, missing_ok=True)
            self._acknowledged = opened.enter_context(open(self._acknowledged_file, "wb", 0))
            self._note_position()
            clear_scratch(path)
            self._opened = opened.pop_all()

    def close(self) -> None:
        self._opened.close()

    def append(self, batches: Sequence[Sequence[Entry]]) -> list[list[Entry]]:
        kept = super().append(batches)
        self._note_position()
        return kept

    def _note_position(self) -> None:
        """Record how far the log goes, since SQLite takes a lost or damaged WAL for a short one."""
        with suppress(OSError):  # nor is it synced: a number that is too low does no harm
            self._acknowledged.seek(0)
            self._acknowledged.write(self.position.to_bytes(8))

    def _refuse_lost_changes(self, log_file: Path) -> None:
        file = self._acknowledged_file
        if file.exists() and (lost := int.from_bytes(file.read_bytes()[:8]) - self.position) > 0:
            raise StateError(
                f"The log lacks its last {lost:,} acknowledged changes, so {log_file}-wal was "
                "deleted or damaged, or the log is an older copy. Put that file back, or delete "
                f"{file} to go on without them."
            )

    def follow(self, mark: Mark, count: int) -> list[Entry]:
        return self.read(mark.position, count)  # there is no other replica to agree with

    def report(self, presence: Presence) -> list[Presence]:
        return [presence]

    def leave(self, replica: str) -> None:
        pass

    def save(self, model: Model, mark: Mark, name: str = SNAPSHOT) -> None:
        save_marked(model, mark, log_identity(self.salt), self._file(name))

    def load(self, name: str = SNAPSHOT) -> tuple[Model, Mark] | None:
        file = self._file(name)
        if not file.exists() and not (name == SNAPSHOT and self.position):
            return None
        try:
            model, mark = load_marked(file, log_identity(self.salt))
            if mark.position > self.position:
                raise StateError("is newer than the log")
            if name == SNAPSHOT and mark.position < self.pruned_through:
                raise StateError("is older than the log's first entry")
        except StateError as problem:
            remedy = "Delete it, to go on without it."
            if name == SNAPSHOT:
                remedy = (
                    "Restore the folder from a backup, or add --roll-out --force to rebuild it "
                    "from MODEL and what the log still holds."
                )
            raise StateError(f"{file} {problem}. {remedy}") from problem
        return model, mark

    def names(self) -> list[str]:
        stems = (file.stem for file in self._folder.glob("*.penchant"))
        return [stem for stem in stems if re.fullmatch(f"({NEXT}|{PREVIOUS})[0-9]+", stem)]

    def discard(self, name: str) -> None:
        self._file(name).unlink(missing_ok=True)

    def _file(self, name: str) -> Path:
        return self._folder / f"{name}.penchant"


def locked(folder: Path) -> sqlite3.Connection:
    """SQLite's lock works on every system. The log's own would shut out backups."""
    lock = None
    try:
        lock = sqlite3.connect(folder / "lock", 0, isolation_level=None, check_same_thread=False)
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        if lock:
            lock.close()
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise StateError(
                f"Another server is using {folder}. Stop it, or give --state another folder."
            ) from None
        raise StateError(f"Cannot lock {folder}: {error}. Check its permissions.") from error
    return lock
