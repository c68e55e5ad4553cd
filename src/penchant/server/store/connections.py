"""Connections to PostgreSQL that come back by themselves, never hang, and never show the URL."""

import logging
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from penchant.errors import SettingsError
from penchant.server.errors import UnavailableError

logger = logging.getLogger(__name__)

QUICK_SECONDS, SLOW_SECONDS = 10, 600  # for a piece of work, before its connection is cut

_DEFAULTS = {
    "connect_timeout": 3,
    "keepalives_idle": 60,
    "application_name": "penchant",
    "client_encoding": "UTF8",
}
# The driver's messages quote the URL's parts, and a mistyped URL has its password in any of them.
_CAUSES = {
    "password": "it refused the user name or the password",
    "pg_hba.conf": "its pg_hba.conf does not let this user in from here",
    "does not exist": "it has no such user or database",
    "too many": "it has too many connections",
    "resolve": "its host's name is unknown",
    "refused": "nothing listens at its address",
    "timeout": "it does not answer",
    "system is": "it is starting or stopping",
    "certificate": "its certificate was not accepted",
}


class _Line:
    """A connection, and a handle by which another thread can cut it."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.connection = psycopg.connect(autocommit=True, prepare_threshold=None, **options)
        self._socket = socket.socket(fileno=socket.dup(self.connection.fileno()))

    def cut(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.connection.close()
        self._socket.close()


class Connections:
    """A pool that keeps no state in a session, so it works through a pooler too."""

    def __init__(self, url: str) -> None:
        try:
            self._options: dict[str, Any] = {**_DEFAULTS, **conninfo_to_dict(url)}
        except (psycopg.Error, UnicodeError):
            raise SettingsError(
                "PENCHANT_DATABASE_URL must look like postgresql://user:password@host:5432/name. "
                "Percent-encode any @, /, % or space in the password."
            ) from None
        self._idle: list[_Line] = []
        self._deadlines: dict[_Line, float] = {}
        self._was_up: bool | None = None
        self._closed = threading.Event()
        threading.Thread(target=self._cut_overdue, name="deadlines", daemon=True).start()

    def rows(self, query: str, parameters: Any = None, *, slow: bool = False) -> list[Any]:
        """Run one statement, which commits by itself."""
        with self._taken(SLOW_SECONDS if slow else QUICK_SECONDS) as connection:
            cursor = connection.execute(query, parameters)
            return cursor.fetchall() if cursor.description else []

    @contextmanager
    def transaction(self, seconds: float = SLOW_SECONDS) -> Iterator[psycopg.Connection]:
        with self._taken(seconds) as connection, connection.transaction():
            # Its locks must not outlive a replica that has lost power.
            connection.execute("SET LOCAL idle_in_transaction_session_timeout = '60s'")
            yield connection

    def close(self) -> None:
        self._closed.set()
        self._drop_idle()

    @contextmanager
    def _taken(self, seconds: float) -> Iterator[psycopg.Connection]:
        try:
            line = self._line()
            self._deadlines[line] = time.monotonic() + seconds
            try:
                yield line.connection
            except BaseException:
                line.close()
                raise
            finally:
                del self._deadlines[line]
        except psycopg.Error as error:
            self._drop_idle()  # they have most likely been lost too
            problem = (
                f"The database cannot be used: {_cause(error)}. "
                "Check it and PENCHANT_DATABASE_URL, and try again."
            )
            if self._was_up:
                logger.error(problem)
                self._was_up = False
            raise UnavailableError(problem) from None
        self._idle.append(line)
        if self._was_up is False:
            logger.info("The database is back.")
        self._was_up = True

    def _line(self) -> _Line:
        with suppress(IndexError):
            return self._idle.pop()
        return _Line(self._options)

    def _cut_overdue(self) -> None:
        """No setting of the driver's ends a wait for a database that has frozen."""
        while not self._closed.wait(0.5):
            for line, deadline in self._deadlines.copy().items():
                if time.monotonic() > deadline:
                    line.cut()

    def _drop_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()


def _cause(error: psycopg.Error) -> str:
    if error.sqlstate:  # the message could quote an id
        return f"it answered with error {error.sqlstate} ({type(error).__name__})"
    found = (cause for sign, cause in _CAUSES.items() if sign in str(error))
    return next(found, "the connection failed")
