"""The store as a folder: a lock, the SQLite log, and a snapshot that holds its own mark."""

import json
import sqlite3
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from penchant.errors import ModelFileError
from penchant.model.frozen import Model, load, state_of
from penchant.server.errors import StateError
from penchant.server.store.base import Mark
from penchant.server.store.journal import Journal

_MARK = "server.mark"


class Folder(Journal):
    """A `Store` that keeps other servers out until it is closed, or the process dies."""

    def __init__(self, path: Path) -> None:
        self.snapshot_file, log_file = path / "snapshot.penchant", path / "log.sqlite"
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._lock = _locked(path)
        try:
            if self.snapshot_file.exists() and not (log_file.exists() and log_file.stat().st_size):
                raise StateError(
                    f"{log_file} is missing. Restore the folder from a backup, or serve "
                    f"{self.snapshot_file} as MODEL with a new --state folder."
                )
            super().__init__(log_file)
            self._identity = self.hash("", b"log").hex()  # tells this log from every other
            for draft in path.glob(".penchant-*.tmp"):  # a crash leaves these, with ids in them
                draft.unlink()
        except BaseException:
            self._lock.close()
            raise

    def close(self) -> None:
        super().close()
        self._lock.close()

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
