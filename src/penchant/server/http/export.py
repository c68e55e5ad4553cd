"""The route that reads events back out of the log, a page at a time."""

from typing import Annotated, Any

import numpy as np
from fastapi import FastAPI, Request, Response
from pydantic import BaseModel, Field

from penchant.errors import DataError
from penchant.server.http.schemas import SinceQuery
from penchant.server.http.wire import answer, documented, iso, query_of
from penchant.server.service import Service
from penchant.server.store.base import Store
from penchant.server.store.entries import EVENT

PAGE = 5_000  # entries of the log


class EventsQuery(SinceQuery):
    cursor: Annotated[int, Field(ge=0, lt=2**62, description="From the page before.")] = 0


class LoggedEvent(BaseModel):
    user: str
    item: str
    value: float
    weight: float
    time: str
    event: str | None


class EventPage(BaseModel):
    events: list[LoggedEvent]
    cursor: Annotated[int | None, Field(description="For the next page. Null after the last.")]


def add_export(app: FastAPI, service: Service) -> None:
    @app.get("/v1/events", **documented(EventsQuery, EventPage))
    def logged_events(request: Request) -> Response:
        """A page of the logged events later than `since`. An empty one may not be the last."""
        asked = query_of(request, EventsQuery)
        return answer(_page(service.store, asked.microseconds, asked.cursor))


def _page(store: Store, since: int | None, cursor: int) -> dict[str, Any]:
    entries = store.read(cursor, PAGE)
    forgotten, pruned = store.forgotten(cursor), store.newest_pruned()
    if since is not None and pruned is not None and since < pruned:
        raise DataError(
            f"The log has dropped events as late as {_moment(pruned)}, so those since "
            f"{_moment(since)} are not all there. Ask since that time for the rest, and export "
            "more often than --retention."
        )
    events = [
        {
            "user": str(each.user),
            "item": str(each.item),
            "value": each.value,
            "weight": each.weight,
            "time": _moment(each.time),
            "event": each.detail,
        }
        for each in entries
        if each.kind == EVENT and each.time is not None and each.user_hash is not None
        # A forgotten user's events stay in the log until the next snapshot erases them.
        if each.position > forgotten.get(each.user_hash, 0) and (since is None or each.time > since)
    ]
    return {"events": events, "cursor": entries[-1].position if len(entries) == PAGE else None}


def _moment(microseconds: int) -> str | None:
    return iso(np.datetime64(microseconds, "us"))
