"""`after=`, with which any read waits until this replica has applied a write."""

import asyncio
import json
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from penchant.errors import DataError, PenchantError
from penchant.server.errors import UnavailableError
from penchant.server.http.wire import refusal_of
from penchant.server.peers import MAX_LAG_SECONDS
from penchant.server.writer import Writer

Routes = frozenset[tuple[str, str]]  # methods and paths

_PARAMETER = {
    "name": "after",
    "in": "query",
    "required": False,
    "description": "The position in the answer to a write. This read will reflect that write.",
    "schema": {"type": "integer", "minimum": 0},
}


class After:
    """Takes `after` out of a read's query or JSON body, so that no route need know of it."""

    def __init__(self, app: ASGIApp, writer: Writer, reads: Routes) -> None:
        self._app, self._writer, self._reads = app, writer, reads

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (scope.get("method"), scope.get("path")) not in self._reads:
            return await self._app(scope, receive, send)
        given: list[Any] = []
        if b"after=" in scope["query_string"]:
            fields = scope["query_string"].split(b"&")
            given += [unquote(each[6:]) for each in fields if each.startswith(b"after=")]
            rest = b"&".join(each for each in fields if not each.startswith(b"after="))
            scope = {**scope, "query_string": rest}
        if scope["method"] == "POST":
            message = _without_after(await receive(), given)  # the guard has made it one message

            async def whole_body() -> Message:
                return message

            receive = whole_body
        try:
            for position in given:
                await self._reach(_checked(position))
        except PenchantError as error:
            return await refusal_of(error)(scope, receive, send)
        await self._app(scope, receive, send)

    async def _reach(self, position: int) -> None:
        if self._writer.mark.position >= position:
            return
        try:
            following = asyncio.wrap_future(self._writer.follow(position))
            await asyncio.wait_for(following, MAX_LAG_SECONDS)
        except TimeoutError:
            raise UnavailableError("This replica has not come that far yet. Try again.") from None
        if self._writer.mark.position < position:
            raise DataError(
                f"after={position} lies past the log's end. Give the position in a write's answer."
            )


def document_after(schema: dict[str, Any], reads: Routes) -> None:
    for method, path in reads:
        schema["paths"][path][method.lower()].setdefault("parameters", []).append(_PARAMETER)


def _without_after(message: Message, given: list[Any]) -> Message:
    if b'"after"' in message["body"]:
        with suppress(ValueError, RecursionError):  # the route says what is wrong with it
            body = json.loads(message["body"])
            if isinstance(body, dict) and "after" in body:
                if (position := body.pop("after")) is not None:
                    given.append(position)
                return {**message, "body": json.dumps(body).encode()}
    return message


def _checked(given: Any) -> int:
    text = str(given)
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise DataError("after must be a whole number: the position in the answer to a write.")
    return int(text)
