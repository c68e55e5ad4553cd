"""The route that tells what came of the lists."""

from typing import Annotated

from fastapi import FastAPI, Request, Response
from pydantic import BaseModel, Field

from penchant.server.http.schemas import SinceQuery
from penchant.server.http.wire import answer, documented, query_of
from penchant.server.service import Service


class Outcome(BaseModel):
    placement: str
    model_id: str
    lists: int
    fallback_share: Annotated[float, Field(description="Of lists that were not personal.")]
    events: Annotated[dict[str, int], Field(description='By type; "event" if they had none.')]


class OutcomeList(BaseModel):
    outcomes: list[Outcome]


def add_outcomes(app: FastAPI, service: Service) -> None:
    @app.get("/v1/outcomes", **documented(SinceQuery, OutcomeList))
    def outcomes(request: Request) -> Response:
        """By placement and model: the lists served, and the events that named one of them."""
        since = query_of(request, SinceQuery).microseconds
        return answer({"outcomes": service.outcomes.since(since)})
