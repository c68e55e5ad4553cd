"""The HTTP application: its routes, its guards, and what becomes of an error."""

from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from penchant.errors import PenchantError, UnknownIdError
from penchant.server.console import routes as console
from penchant.server.errors import BrokenError, DamageError, OverloadedError, StorageError
from penchant.server.http import schemas
from penchant.server.http.guard import Guard
from penchant.server.http.monitoring import Timing, registry_of
from penchant.server.http.reads import add_reads
from penchant.server.http.wire import answer, first_problem, refusal
from penchant.server.http.writes import add_writes
from penchant.server.service import Service
from penchant.version import __version__

_STATUSES = {
    UnknownIdError: 404,
    OverloadedError: 429,
    BrokenError: 503,
    DamageError: 503,
    StorageError: 507,
}
_REMEDIES = {
    400: "The body is not JSON in UTF-8, or is nested too deeply.",
    404: "There is no such route. /openapi.json lists them.",
    405: "This route takes another method. /openapi.json lists them.",
}


def application(service: Service, token: str | None) -> FastAPI:
    app = FastAPI(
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
    add_writes(app, service)
    console.add_console(app, service)

    @app.get("/healthz", response_model=schemas.Health)
    async def health() -> Response:
        """Answers once the model is loaded and its kernels are compiled. It needs no token."""
        if problem := service.writer.broken or service.store.damage:
            return refusal(503, str(problem), {"Retry-After": "1"})
        return answer({"status": "ready"})

    @app.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """Counters and gauges in Prometheus's text format."""
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    for kind in (PenchantError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _refuse)
    paths = frozenset(getattr(route, "path", "") for route in app.routes)
    app.add_middleware(_head_as_get)
    app.add_middleware(Guard, token, frozenset({"/healthz", *console.FILES}))
    app.add_middleware(Timing, registry, paths)
    if token:
        schema: dict[str, Any] = app.openapi()  # FastAPI keeps this very dict, and serves it
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}]
    return app


def _head_as_get(app: ASGIApp) -> ASGIApp:
    """Answer HEAD on every GET route. uvicorn still sees HEAD, and so leaves out the body."""

    async def routed(scope: Scope, receive: Receive, send: Send) -> None:
        is_head = scope.get("method") == "HEAD"
        await app({**scope, "method": "GET"} if is_head else scope, receive, send)

    return routed


async def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        return refusal(422, first_problem(error.errors()))
    if isinstance(error, HTTPException):
        status = error.status_code
        return refusal(status, _REMEDIES.get(status, error.detail), error.headers)
    if isinstance(error, PenchantError):
        status = _STATUSES.get(type(error), 422)
        return refusal(status, str(error), {"Retry-After": "1"} if status >= 429 else None)
    return refusal(500, "The server failed. Its standard error has the details.")
