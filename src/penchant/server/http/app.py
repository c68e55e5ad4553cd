"""The HTTP application: its routes, its guards, and what becomes of an error."""

from collections.abc import Awaitable
from functools import cache, partial
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.middleware.errors import ServerErrorMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from penchant.errors import PenchantError
from penchant.server.console import routes as console
from penchant.server.http import schemas
from penchant.server.http.after import After, document_after
from penchant.server.http.deploying import add_deploys
from penchant.server.http.export import add_export
from penchant.server.http.guard import Guard
from penchant.server.http.monitoring import Timing, registry_of
from penchant.server.http.outcomes import add_outcomes
from penchant.server.http.reads import add_reads
from penchant.server.http.shortcuts import Shortcuts
from penchant.server.http.tokens import Tokens
from penchant.server.http.wire import answer, first_problem, refusal, refusal_of
from penchant.server.http.writes import add_writes
from penchant.server.peers import MAX_LAG_SECONDS
from penchant.server.service import Service
from penchant.version import __version__

_BUSIEST = ("GET", "/v1/recommend"), ("POST", "/v1/events")
_REMEDIES = {
    400: "The body is not JSON in UTF-8, or is nested too deeply.",
    404: "There is no such route. /openapi.json lists them.",
    405: "This route takes another method. /openapi.json lists them.",
}


class _Application(FastAPI):
    """Its middleware stands before FastAPI's own, so that the busiest routes pass only ours."""

    front: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.front(scope, receive, send)


def application(service: Service, tokens: Tokens) -> FastAPI:
    app = _Application(
        title="Penchant",
        version=__version__,
        docs_url=None,  # these two pages load their scripts from elsewhere
        redoc_url=None,
        redirect_slashes=False,
        responses={"default": {"model": schemas.Problem, "description": "A refusal"}},
        generate_unique_id_function=lambda route: route.name,
    )
    registry = registry_of(service)
    add_reads(app, service)
    reads = frozenset(_endpoints_of(app))
    add_writes(app, service)
    add_deploys(app, service)
    add_export(app, service)
    add_outcomes(app, service)
    console.add_console(app, service)
    gets = frozenset(route for route in _endpoints_of(app) if route[0] == "GET")

    @app.get("/healthz", response_model=schemas.Health)
    async def health() -> Response:
        """200 if the model is loaded, compiled and keeping up with the log. It needs no token."""
        if problem := service.writer.broken or service.store.damage:
            return refusal(503, str(problem), {"Retry-After": "1"})
        if (lag := service.peers.lag) > MAX_LAG_SECONDS:
            problem = f"This replica is {lag:.0f} s behind the log. Use another meanwhile."
            return refusal(503, problem, {"Retry-After": "1"})
        return answer({"status": "ready"})

    @app.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """Counters and gauges in Prometheus's text format."""
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    for kind in (PenchantError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _refuse)
    paths = frozenset(getattr(route, "path", "") for route in app.routes)
    endpoints = _endpoints_of(app)
    busiest = {route: endpoints[route] for route in _BUSIEST}
    inner: ASGIApp = Shortcuts(partial(FastAPI.__call__, app), busiest, _refuse)
    inner = _head_as_get(After(inner, service.writer, reads | gets))
    inner = Guard(inner, tokens, frozenset({"/healthz", *console.FILES}))
    app.front = ServerErrorMiddleware(Timing(inner, registry, paths), _refuse)

    @cache  # on demand, since it takes a good part of a start's time
    def described() -> dict[str, Any]:
        schema = FastAPI.openapi(app)
        document_after(schema, reads)
        if tokens:
            schemes = {"token": {"type": "http", "scheme": "bearer"}}
            schema["components"]["securitySchemes"], schema["security"] = schemes, [{"token": []}]
        return schema

    app.openapi = described  # type: ignore[method-assign]
    return app


def _endpoints_of(app: FastAPI) -> dict[tuple[str, str], Any]:
    routes = (route for route in app.routes if isinstance(route, APIRoute))
    return {(method, r.path): r.endpoint for r in routes for method in r.methods or ()}


def _head_as_get(app: ASGIApp) -> ASGIApp:
    """Answer HEAD on every GET route. uvicorn still sees HEAD, and so leaves out the body."""

    def routed(scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        is_head = scope.get("method") == "HEAD"
        return app({**scope, "method": "GET"} if is_head else scope, receive, send)

    return routed


async def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        return refusal(422, first_problem(error.errors()))
    if isinstance(error, HTTPException):
        status = error.status_code
        return refusal(status, _REMEDIES.get(status, error.detail), error.headers)
    if isinstance(error, PenchantError):
        return refusal_of(error)
    return refusal(500, "The server failed. Its standard error has the details.")
