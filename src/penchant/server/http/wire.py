"""Queries and events in, and JSON out, by shorter paths than FastAPI's own."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, TypeVar, get_origin
from urllib.parse import parse_qs

import numpy as np
from fastapi import HTTPException, Request, Response
from pydantic import ValidationError
from pydantic_core import to_json

from penchant.errors import DataError
from penchant.server.http.schemas import Event, EventsRequest, Query

Shape = TypeVar("Shape", bound=Query)


def query_of(request: Request, shape: type[Shape]) -> Shape:
    """Parse and check the query. Unlike FastAPI, this refuses repeated names and broken UTF-8."""
    try:
        text = request.scope["query_string"].decode()
        given = parse_qs(text, keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise DataError("The query is not UTF-8. Percent-encode ids as UTF-8.") from None
    lists = _list_fields(shape)
    for name, values in given.items():
        if len(values) > 1 and name not in lists:
            raise DataError(f"{name!r:.80} is in the query more than once. Give it once.")
    fields = {name: values if name in lists else values[0] for name, values in given.items()}
    try:
        return shape.model_validate(fields)
    except ValidationError as error:
        raise DataError(first_problem(error.errors())) from None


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


def iso(time: np.datetime64 | None) -> str | None:
    return None if time is None else f"{time}Z".replace(".000000Z", "Z")
