"""Calling the busiest routes without FastAPI's routing, which takes longer than they do."""

from collections.abc import Awaitable, Callable, Mapping

from fastapi import Request, Response
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from penchant.errors import PenchantError

Endpoint = Callable[[Request], Awaitable[Response]]
Refuser = Callable[[Request, Exception], Awaitable[Response]]


class Shortcuts:
    """`endpoints` go by method and path, and take only the request. `app` gets the rest."""

    def __init__(
        self, app: ASGIApp, endpoints: Mapping[tuple[str, str], Endpoint], refuse: Refuser
    ) -> None:
        self._app, self._endpoints, self._refuse = app, endpoints, refuse

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        endpoint = self._endpoints.get((scope.get("method", ""), scope.get("path", "")))
        if endpoint is None:
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        try:
            response = await endpoint(request)
        except (PenchantError, HTTPException) as error:
            response = await self._refuse(request, error)
        await response(scope, receive, send)
