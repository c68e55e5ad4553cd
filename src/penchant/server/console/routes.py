"""The console's files, and the private routes that only it needs."""

from collections.abc import Callable
from importlib.resources import files
from pathlib import PurePath
from typing import Annotated

from fastapi import FastAPI, Request, Response
from pydantic import Field

from penchant.server.console import panels
from penchant.server.http import schemas
from penchant.server.http.wire import answer, query_of
from penchant.server.service import Service

_KINDS = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
FILES = {
    "/" if file.name == "index.html" else f"/console/{file.name}": file
    for file in files("penchant.server.console").joinpath("static").iterdir()
    if PurePath(file.name).suffix in _KINDS
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class _Search(schemas.Query):
    text: schemas.Text = ""
    users: schemas.Length = 1
    items: schemas.Length = 1


class _Rows(schemas.Query):
    n: Annotated[int, Field(ge=1)] = 10


class _History(_Rows):
    user: schemas.Id


class _Reasons(schemas.UserQuery):
    item: Annotated[list[schemas.Id], Field(max_length=100, default=[])]
    recent: Annotated[schemas.Ids, Field(default=[])]
    only_seen: bool = False


class _Item(schemas.Query):
    item: schemas.Id


class _Attribute(schemas.Query):
    attribute: schemas.Text


def add_console(app: FastAPI, service: Service) -> None:
    for path, file in FILES.items():
        route = _file_route(file.read_bytes(), _KINDS[PurePath(file.name).suffix])
        app.get(path, include_in_schema=False)(route)

    @app.get("/console/overview", include_in_schema=False)
    def overview() -> Response:
        return answer(panels.overview(service))

    @app.get("/console/search", include_in_schema=False)
    def search(request: Request) -> Response:
        asked = query_of(request, _Search)
        limits = {"user": asked.users, "item": asked.items}
        return answer(panels.matches(service.model, asked.text, limits))

    @app.get("/console/history", include_in_schema=False)
    def history(request: Request) -> Response:
        asked = query_of(request, _History)
        return answer(panels.history(service.model, asked.user, asked.n))

    @app.get("/console/reasons", include_in_schema=False)
    def reasons(request: Request) -> Response:
        asked = query_of(request, _Reasons)
        found = panels.reasons(
            service.model, asked.user, asked.item, asked.recent, not asked.only_seen
        )
        return answer(found)

    @app.get("/console/item", include_in_schema=False)
    def item(request: Request) -> Response:
        return answer(panels.item_page(service.model, query_of(request, _Item).item))

    @app.get("/console/values", include_in_schema=False)
    def values(request: Request) -> Response:
        name = query_of(request, _Attribute).attribute
        return answer(panels.attribute_values(service.model, name))

    @app.get("/console/hidden", include_in_schema=False)
    def hidden(request: Request) -> Response:
        return answer(panels.hidden_items(service.model, query_of(request, _Rows).n))


def _file_route(content: bytes, kind: str) -> Callable[[], Response]:
    return lambda: Response(content, headers=_HEADERS, media_type=kind)
