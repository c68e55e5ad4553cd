"""Queries and events in, and JSON out, by shorter paths than FastAPI's own."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, TypeVar, get_origin
from urllib.parse import unquote

import numpy as np
from fastapi import HTTPException, Request, Response
from pydantic import ValidationError
from pydantic_core import to_json

from penchant.errors import DataError, PenchantError, UnknownIdError
from penchant.server import errors
from penchant.server.http.schemas import Event, EventsRequest, Query

Shape = TypeVar("Shape", bound=Query)

# The first that fits counts.
_STATUSES = (
    (UnknownIdError, 404),
    (errors.OverloadedError, 429),
    (errors.BrokenError | errors.DamageError | errors.UnavailableError, 503),
    (errors.StorageError, 507),
    (errors.StateError, 409),
    (PenchantError, 422),
)


def query_of(request: Request, shape: type[Shape]) -> Shape:
    """Parse and check the query. Unlike FastAPI, this refuses repeated names and broken UTF-8."""
    try:
        given = _named_values(request.scope["query_string"].decode())
    except UnicodeDecodeError:
        raise DataError("The query is not UTF-8. Percent-encode ids as UTF-8.") from None
    lists = _list_fields(shape)
    for name, values in given.items():
        if name not in lists:
            if len(values) > 1:
                raise DataError(f"{name!r:.80} is in the query more than once. Give it once.")
            given[name] = values[0]
    try:
        return shape.model_validate(given)
    except ValidationError as error:
        raise DataError(first_problem(error.errors())) from None


def _named_values(query: str) -> dict[str, Any]:
    """As `parse_qs` with blank values kept, in a third of the time."""
    given: dict[str, list[str]] = {}
    for field in query.replace("+", " ").split("&"):
        if field:
            name, _, value = field.partition("=")
            if "%" in field:
                name, value = unquote(name, errors="strict"), unquote(value, errors="strict")
            given.setdefault(name, []).append(value)
    return given


@cache
def _list_fields(shape: type[Query]) -> set[str]:
    return {name for name, of in shape.model_fields.items() if get_origin(of.annotation) is list}


def documented(shape: type[Query], result: type | None = None) -> dict[str, Any]:
    """The options that describe, in /openapi.json, a route that calls `query_of`."""
    schema = shape.model_json_schema()
    parameters = [
        {"name": name, "in": "query", "required": name in schema.get("required", ()), "schema": of}
        for name, of in schema["properties"].items()
    ]
    return {"response_model": result, "openapi_extra": {"parameters": parameters}}


async def events_of(request: Request) -> list[Event]:
    body = await request.body()
    if not body:
        raise DataError("The body is missing. Fill it in.")
    try:
        return EventsRequest.model_validate(json.loads(body)).events
    except json.JSONDecodeError as error:
        raise DataError(f"The body is not JSON: {error.msg}, at character {error.pos}.") from None
    except ValidationError as error:
        raise DataError(first_problem(error.errors())) from None
    except (ValueError, RecursionError):
        raise HTTPException(400) from None


def documented_events() -> dict[str, Any]:
    """The `openapi_extra` of the route that calls `events_of`."""
    schema = EventsRequest.model_json_schema()
    schema["properties"]["events"]["items"] = schema.pop("$defs")["Event"]
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def first_problem(problems: Sequence[Mapping[str, Any]]) -> str:
    """One of Pydantic's findings as a sentence that starts with its place: `events[3].item`."""
    # A misspelled field is also a missing one, and the misspelling says more.
    problem = min(problems, key=lambda each: each["type"] != "extra_forbidden")
    kind, path = problem["type"], problem["loc"]
    if kind == "json_invalid":
        return f"The body is not JSON: {problem['ctx']['error']}, at character {path[-1]}."
    steps = [step for step in path if not str(step).startswith(("function-", "[key]"))]
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step:.80}" for step in steps)
    place = place.removeprefix(".body").lstrip(".") or "The body"
    if kind == "missing":
        return f"{place} is missing. Fill it in."
    if kind == "extra_forbidden":
        return f"{place} is not a known field. /openapi.json lists them."
    if kind in ("model_type", "model_attributes_type"):
        return f"{place} must be a JSON object. /openapi.json describes it."
    return f"{place}: {problem['msg'].removeprefix('Value error, ').rstrip('.')}."


def answer(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(content), status, headers, "application/json")


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    """An error answer. The message may quote input that is not valid Unicode."""
    return answer({"error": message.encode(errors="backslashreplace").decode()}, status, headers)


def refusal_of(error: PenchantError) -> Response:
    status = next(status for kind, status in _STATUSES if isinstance(error, kind))
    return refusal(status, str(error), {"Retry-After": "1"} if status >= 429 else None)


def iso(time: np.datetime64 | None) -> str | None:
    return None if time is None else f"{time}Z".replace(".000000Z", "Z")
