"""Who may ask, and how much they may send."""

import ipaddress
import re
from functools import lru_cache

from fastapi import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from penchant.server.http.tokens import Tokens, out_of_scope
from penchant.server.http.wire import refusal
from penchant.server.limits import MAX_BODY_BYTES

Headers = dict[bytes, bytes]

_UPLOAD = "PUT", "/v1/model"  # it streams its body to a file, under a limit of its own
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^:\[\]]+))(?::\d+)?")


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    """Refuses large bodies and wrong tokens. With no token the server is on loopback, so this
    refuses a page in the user's own browser that posts to us, or points its own name at us.
    """

    def __init__(self, app: ASGIApp, tokens: Tokens, open_paths: frozenset[str]) -> None:
        self._app = app
        self._tokens = tokens
        self._open_paths = open_paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        headers = dict(scope["headers"])
        reads = scope["method"] in ("GET", "HEAD")
        if not self._tokens:
            refused = _foreign_host(headers) or (None if reads else _cross_site(headers))
        elif scope["path"] in self._open_paths:
            refused = None
        else:
            refused = self._unauthorised(scope, headers)
        if refused:
            await refused(scope, receive, send)
        elif reads or (scope["method"], scope["path"]) == _UPLOAD:
            await self._app(scope, receive, send)
        else:
            await self._with_body(scope, headers, receive, send)

    def _unauthorised(self, scope: Scope, headers: Headers) -> Response | None:
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() == b"bearer" and (name := self._tokens.name_of(given.strip())):
            reason = out_of_scope(name, scope["method"], scope["path"])
            return refusal(403, reason) if reason else None
        message = 'The token is missing or wrong. Send "Authorization: Bearer <PENCHANT_TOKEN>".'
        return refusal(401, message, {"WWW-Authenticate": "Bearer"})

    async def _with_body(
        self, scope: Scope, headers: Headers, receive: Receive, send: Send
    ) -> None:
        declared, body, more = int(headers.get(b"content-length", 0)), bytearray(), True
        while more and max(declared, len(body)) <= MAX_BODY_BYTES:
            message = await receive()
            if message["type"] == "http.disconnect":
                return
            body += message.get("body", b"")
            more = message.get("more_body", False)
        kind = headers.get(b"content-type", b"").partition(b";")[0].strip().lower()

        async def whole_body() -> Message:
            return {"type": "http.request", "body": bytes(body)}

        app = self._app
        if max(declared, len(body)) > MAX_BODY_BYTES:
            app = refusal(413, f"The body is over {MAX_BODY_BYTES:,} bytes. Send it in parts.")
        elif body and kind != b"application/json":
            app = refusal(415, 'Send the body as JSON, with "Content-Type: application/json".')
        await app(scope, whole_body, send)


@lru_cache(maxsize=8)
def _names_loopback(header: bytes) -> bool:
    host = _HOST.fullmatch(header.decode("latin-1").lower())
    return host is not None and is_loopback(host[1] or host[2])


def _foreign_host(headers: Headers) -> Response | None:
    if _names_loopback(headers.get(b"host", b"localhost")):
        return None
    return refusal(
        403,
        "The Host header does not name this machine. Use localhost or 127.0.0.1, or set "
        "PENCHANT_TOKEN to serve under another name.",
    )


def _cross_site(headers: Headers) -> Response | None:
    own = b"http://" + headers.get(b"host", b"").lower()
    same_origin = headers.get(b"origin", own).lower() == own
    if same_origin and headers.get(b"sec-fetch-site", b"none") in (b"same-origin", b"none"):
        return None
    return refusal(403, "A page from another site may not send this. Send it from your backend.")
