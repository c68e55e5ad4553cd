"""Calling a running server, for the commands that take `--url`."""

import json
import os
from collections.abc import Mapping
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import IO, Annotated, Any
from urllib.parse import urlencode, urlsplit

from typer import Option

from penchant.errors import PenchantError, SettingsError

ServerUrl = Annotated[
    str,
    Option(
        "--url",
        metavar="URL",
        help="The server, such as http://localhost:8000. PENCHANT_TOKEN is sent, if it is set.",
    ),
]

_CONNECT_SECONDS = 10
_ANSWER_SECONDS = 3600  # a deploy answers only once the new model has replayed the log


def call(
    url: str,
    method: str,
    path: str,
    *,
    query: Mapping[str, Any] | None = None,
    upload: IO[bytes] | None = None,
) -> Any:
    """The JSON of a successful answer. Values of None are left out of the query.

    No redirect is followed and no proxy is used, so the token goes to this address alone.
    """
    connection, prefix = _connection(url)
    fields = {name: value for name, value in (query or {}).items() if value is not None}
    target = f"{prefix}{path}?{urlencode(fields)}".rstrip("?")
    headers = _authorization()
    if upload:
        headers["Content-Type"] = "application/octet-stream"
        headers["Content-Length"] = str(os.fstat(upload.fileno()).st_size)
    place = f"{connection.host}, port {connection.port}"
    with closing(connection):
        try:
            connection.connect()
        except (OSError, UnicodeError) as error:
            raise PenchantError(
                f"Cannot reach {place}: {error}. Check --url, and that the server is running."
            ) from None
        connection.sock.settimeout(_ANSWER_SECONDS)
        try:
            with suppress(ConnectionError):  # a refusal can come before the upload's end
                connection.request(method, target, upload, headers)
            response = connection.getresponse()
            if response.status >= 300:
                raise PenchantError(_refusal(response))
            content = response.read()
        except (HTTPException, ConnectionResetError, TimeoutError) as error:
            raise PenchantError(
                f"No whole answer came from {place} ({type(error).__name__}). "
                "Check --url and the server, and try again."
            ) from None
    try:
        return json.loads(content)
    except ValueError:
        raise PenchantError("The answer is not Penchant's. Check --url.") from None


def _connection(url: str) -> tuple[HTTPConnection, str]:
    """A connection that is not open yet, and the path under which a proxy serves the routes."""
    with suppress(ValueError, KeyError, HTTPException):
        parts = urlsplit(url)
        kind = {"http": HTTPConnection, "https": HTTPSConnection}[parts.scheme]
        if parts.hostname and parts.username is None and parts.path.isascii() and not parts.query:
            port = parts.port or (443 if kind is HTTPSConnection else 80)
            connection = kind(parts.hostname, port, timeout=_CONNECT_SECONDS, blocksize=2**20)
            return connection, parts.path.rstrip("/")
    raise SettingsError(  # it is not quoted, since it may hold a password
        "--url must look like http://localhost:8000. A token goes in PENCHANT_TOKEN."
    )


def _authorization() -> dict[str, str]:
    if not (token := os.environ.get("PENCHANT_TOKEN")):
        return {}
    if not all("!" <= each <= "~" for each in token):
        raise SettingsError("PENCHANT_TOKEN must be ASCII, with no spaces. Copy it again.")
    return {"Authorization": f"Bearer {token}"}


def _refusal(response: HTTPResponse) -> str:
    try:
        return str(json.loads(response.read(2**16))["error"])
    except (ValueError, LookupError, TypeError):
        return (
            f"The answer was {response.status} {response.reason}, and is not Penchant's. "
            "Check --url, and any proxy in between."
        )
