"""The console's files, and the private routes that only it needs."""

import math
from collections.abc import Callable
from importlib.resources import files

from fastapi import FastAPI, Request, Response

from penchant.data.ids import Key, key_of
from penchant.errors import UnknownIdError
from penchant.model.recipe import predicts_ratings
from penchant.online.hosted import HostedModel
from penchant.server.clock import time_of_request
from penchant.server.http import schemas, views
from penchant.server.http.views import Json
from penchant.server.http.wire import answer, query_of
from penchant.server.service import Service

FILES = {
    "/": ("index.html", "text/html"),
    "/console/console.css": ("console.css", "text/css"),
    "/console/console.js": ("console.js", "text/javascript"),
    "/console/icon.svg": ("icon.svg", "image/svg+xml"),
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_MATCHES, _LISTED, _REASONS, _HISTORY = 6, 10, 2, 100


class _Search(schemas.Query):
    text: schemas.Text = ""


class _Item(schemas.Query):
    item: schemas.Id


def add_console(app: FastAPI, service: Service) -> None:
    for path, (name, kind) in FILES.items():
        app.get(path, include_in_schema=False)(_file_route(name, kind))

    @app.get("/console/overview", include_in_schema=False)
    def overview() -> Response:
        model = service.model
        with model.reading() as state:
            highest, like_above = state.scorer.calibration.highest, state.meanings.like_above
        rating = highest if predicts_ratings(model.recipe) else None  # what a click sends at first
        if like_above is not None:
            rating = math.floor(like_above) + 1
        return answer({**views.model_facts(service), "rating": rating, "like_above": like_above})

    @app.get("/console/search", include_in_schema=False)
    def search(request: Request) -> Response:
        return answer(_matches(service.model, query_of(request, _Search).text))

    @app.get("/console/user", include_in_schema=False)
    def user(request: Request) -> Response:
        return answer(_user_page(service.model, query_of(request, schemas.UserQuery).user))

    @app.get("/console/item", include_in_schema=False)
    def item(request: Request) -> Response:
        return answer(_item_page(service.model, query_of(request, _Item).item))


def _file_route(name: str, kind: str) -> Callable[[], Response]:
    content = files("penchant.server.console").joinpath("static", name).read_bytes()
    return lambda: Response(content, headers=_HEADERS, media_type=kind)


def _matches(model: HostedModel, text: str) -> Json:
    found: Json = {
        f"{side}s": [
            {side: str(each), "label": label, "pairs": pairs}
            for each, label, pairs in model.search(side, text, _MATCHES)
        ]
        for side in ("user", "item")
    }
    new_user = str(key_of(text)) if text else None
    is_known = any(match["user"] == new_user for match in found["users"])
    return {**found, "new_user": None if is_known else new_user}


def _user_page(model: HostedModel, user: Key) -> Json:
    try:
        record = views.user_record(model, user)
    except UnknownIdError:
        record = {"items": [], "attributes": {}}
    history = sorted(record["items"], key=lambda row: (row["time"] or "").rstrip("Z"), reverse=True)
    time = time_of_request(model.recipe)
    page = views.item_list(model.recommend(user, _LISTED, time=time))
    for row in page["items"]:
        try:
            parts = views.explanation(model, user, row["item"], _REASONS, time=time)
        except UnknownIdError:
            parts = {"items": [], "groups": {}}
        row["reasons"] = [part for part in parts["items"] if part["amount"] > 0]
        row["groups"] = parts["groups"]
    return {
        **page,
        "history": history[:_HISTORY],
        "history_length": len(history),
        "attributes": record["attributes"],
    }


def _item_page(model: HostedModel, item: Key) -> Json:
    with model.reading() as state:
        row = state.items.row(item)
        return {
            "item": str(item),
            "label": state.item_table.labels_of([item])[0],
            "hidden": item in state.item_table.hidden,
            "audience": int(state.item_table.audience[row, 0]) if row >= 0 else 0,
            "similar": views.item_list(model.similar_items(item, 8))["items"] if row >= 0 else [],
        }
