"""The routes that change the model. Each checks its input whole, and then waits for the log."""

import asyncio
import json
from collections.abc import Iterator

from fastapi import FastAPI, Request, Response
from starlette.concurrency import run_in_threadpool

from penchant.data.ids import Key
from penchant.data.side_tables import SideSource
from penchant.errors import DataError
from penchant.model.recipe import traits_of
from penchant.model.visitors import checked_attributes
from penchant.online.checking import NO_TIME, BadEvent, checked_labels
from penchant.online.hosted import HostedModel
from penchant.server.clock import now
from penchant.server.http import schemas, views
from penchant.server.http.wire import answer, documented, documented_events, events_of, query_of
from penchant.server.limits import MAX_HOURS_AHEAD
from penchant.server.service import Service
from penchant.server.store.entries import (
    ASK_REFIT,
    ATTRIBUTES,
    EVENT,
    FORGET,
    HIDE,
    ITEMS,
    LABEL,
    UNHIDE,
    Entry,
)
from penchant.tables.cells import text_of


def add_writes(app: FastAPI, service: Service) -> None:
    async def commit(entries: list[Entry]) -> Response:
        receipt = await asyncio.wrap_future(service.writer.submit(entries))
        return Response(status_code=204, headers={"Penchant-Position": str(receipt.position)})

    @app.post("/v1/events", response_model=schemas.Receipt, openapi_extra=documented_events())
    async def events(request: Request) -> Response:
        """Learn events in order. One bad event rejects them all."""
        sent = await events_of(request)
        entries = _checked_events(service.model, sent)
        fresh, position = await asyncio.wrap_future(service.writer.submit(entries))
        service.outcomes.credit(_from_lists(sent, entries, fresh))
        accepted = len(fresh)
        duplicates = len(entries) - accepted
        return answer({"accepted": accepted, "duplicates": duplicates, "position": position})

    @app.put("/v1/hidden", status_code=204, **documented(schemas.ItemsQuery))
    async def hide(request: Request, asked: schemas.ItemsRequest | None = None) -> Response:
        """Keep the items in the query or the body out of every list. They need not be known yet."""
        return await commit([Entry(HIDE, item=item) for item in _named_items(request, asked)])

    @app.delete("/v1/hidden", status_code=204, **documented(schemas.ItemsQuery))
    async def unhide(request: Request, asked: schemas.ItemsRequest | None = None) -> Response:
        """Let the items in the query or the body into lists again."""
        return await commit([Entry(UNHIDE, item=item) for item in _named_items(request, asked)])

    @app.put("/v1/labels", status_code=204)
    async def set_labels(asked: schemas.LabelsRequest) -> Response:
        """Give labels to items, known or not. Null removes one."""
        labels = checked_labels(asked.labels)
        return await commit([Entry(LABEL, item=item, detail=text) for item, text in labels.items()])

    @app.put("/v1/items", status_code=204)
    async def set_items(asked: schemas.CatalogueRequest) -> Response:
        """Add items to the catalogue, or change just the attributes named. Null clears one."""
        return await commit(await run_in_threadpool(_checked_items, service.model, asked))

    @app.put("/v1/user", status_code=204, **documented(schemas.UserQuery))
    async def set_attributes(request: Request, asked: schemas.AttributesRequest) -> Response:
        """Replace a user's attributes."""
        user = query_of(request, schemas.UserQuery).user
        described = json.dumps(checked_attributes(asked.attributes))
        return await commit([Entry(ATTRIBUTES, user, detail=described)])

    @app.delete("/v1/user", status_code=204, **documented(schemas.UserQuery))
    async def forget(request: Request) -> Response:
        """Remove a user's id, history, attributes and factors. An unknown user is no error."""
        return await commit([Entry(FORGET, query_of(request, schemas.UserQuery).user)])

    @app.post("/v1/refit", status_code=202, response_model=schemas.RefitStatus)
    async def refit() -> Response:
        """Start a refit in the background. `GET /v1/model` tells when it is over."""
        await commit([Entry(ASK_REFIT)])
        return answer(views.refit_status(service.refits), 202)


def _named_items(request: Request, body: schemas.ItemsRequest | None) -> list[Key]:
    items = query_of(request, schemas.ItemsQuery).item
    if body is None and not items:
        raise DataError('item is missing. Put it in the query, or send {"items": [...]}.')
    return items + (body.items if body else [])


def _from_lists(
    sent: list[schemas.Event], entries: list[Entry], fresh: list[Entry]
) -> Iterator[tuple[object, str | None]]:
    """The list's id and the type of each event that was not a repeat."""
    new_ids = {each.event_id for each in fresh}
    for event, entry in zip(sent, entries, strict=True):
        if event.id is None or event.id in new_ids:
            new_ids.discard(event.id)
            yield event.list_id, entry.detail


def _checked_items(model: HostedModel, asked: schemas.CatalogueRequest) -> list[Entry]:
    change = model.check_items(SideSource(asked.items, None, None, None), asked.kinds, online=True)
    return [Entry(ITEMS, detail=json.dumps(change.as_json()))] if asked.items else []


def _checked_events(model: HostedModel, events: list[schemas.Event]) -> list[Entry]:
    checked, clock = model.check_each([vars(event) for event in events]), now()
    # Events of one instant have no order, so those that we date are kept a microsecond apart.
    entries, step = [], int(traits_of(model.recipe).follows_visits)
    for place, (event, (value, weight, time)) in enumerate(zip(events, checked, strict=True)):
        if time > clock + MAX_HOURS_AHEAD * 3600 * 10**6:
            raise BadEvent(
                place,
                f"time {event.time!r:.80} is over {MAX_HOURS_AHEAD} hours in the future. "
                "Correct it, or leave it out to use the server's clock.",
            )
        time = clock - step * (len(events) - 1 - place) if time == NO_TIME else time
        kind = None if event.event is None else text_of(event.event)
        entries.append(Entry(EVENT, event.user, event.item, value, weight, time, kind, event.id))
    return entries
