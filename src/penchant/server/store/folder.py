"""The store as a folder: a lock, the SQLite log, and a snapshot that holds its own mark."""

import json
import sqlite3
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from penchant.errors import ModelFileError
from penchant.model.frozen import Model, load, state_of
from penchant.server.errors import StateError
from penchant.server.store.base import Mark
from penchant.server.store.entries import Entry
from penchant.server.store.journal import OLDEST_SQLITE, Journal

_MARK = "server.mark"


class Folder(Journal):
    """A `Store` that keeps other servers out until it is closed, or the process dies."""

    def __init__(self, path: Path) -> None:
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            raise StateError(
                f"The server needs SQLite {'.'.join(map(str, OLDEST_SQLITE))} or later, and this "
                f"Python has {sqlite3.sqlite_version}. Use a Python with a newer one, such as uv's."
            )
        self.snapshot_file, log_file = path / "snapshot.penchant", path / "log.sqlite"
        self._acknowledged_file = path / "acknowledged"
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with ExitStack() as opened:
            opened.callback(_locked(path).close)
            has_snapshot = self.snapshot_file.exists()
            if has_snapshot and not (log_file.exists() and log_file.stat().st_size):
                raise StateError(
                    f"{log_file} is missing. Restore the folder from a backup, or serve "
                    f"{self.snapshot_file} as MODEL with a new --state folder."
                )
            super().__init__(log_file, may_be_new=not has_snapshot)
            opened.callback(super().close)
            self._refuse_lost_changes(log_file)
            opened.callback(self._acknowledged_file.unlink, missing_ok=True)
            self._acknowledged = opened.enter_context(open(self._acknowledged_file, "wb", 0))
            self._note_position()
            self._identity = self.hash("", b"log").hex()  # tells this log from every other
            for draft in path.glob(".penchant-*.tmp"):  # a crash leaves these, with ids in them
                draft.unlink()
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

    def save(self, model: Model, mark: Mark) -> None:
        text = json.dumps({"log": self._identity, **asdict(mark)})
        state = state_of(model)
        carried = {**state.carried, _MARK: np.frombuffer(text.encode(), np.uint8)}
        Model(replace(state, carried=carried)).save(self.snapshot_file)

    def load(self) -> tuple[Model, Mark] | None:
        if not self.position and not self.snapshot_file.exists():
            return None
        try:
            model = load(self.snapshot_file)
        except ModelFileError as error:
            raise self._unusable(f"cannot be read ({error.__cause__ or error})") from error
        try:
            facts = json.loads(state_of(model).carried[_MARK].tobytes())
            log, mark = facts.pop("log"), Mark(**facts)
        except (KeyError, TypeError, ValueError):
            raise self._unusable("was not written by a server") from None
        if log != self._identity:
            raise self._unusable("belongs to another state folder")
        if mark.position > self.position:
            raise self._unusable("is newer than the log")
        if mark.position < self.pruned_through:
            raise self._unusable("is older than the log's first entry")
        return model, mark

    def _unusable(self, problem: str) -> StateError:
        return StateError(
            f"{self.snapshot_file} {problem}. Restore the folder from a backup, or add "
            "--roll-out --force to rebuild it from MODEL and what the log still holds."
        )


def _locked(folder: Path) -> sqlite3.Connection:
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
