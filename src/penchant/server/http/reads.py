"""The routes that change nothing. Those declared without `async` run in a pool of threads."""

from typing import Any

import numpy as np
from fastapi import FastAPI, Request, Response

from penchant.errors import DataError
from penchant.model.arguments import one_time
from penchant.model.audience import audience_of
from penchant.model.reader import Reader
from penchant.online.hosted import HostedModel
from penchant.server.clock import time_of_request
from penchant.server.http import schemas, views
from penchant.server.http.lists import add_lists
from penchant.server.http.wire import answer, documented, query_of
from penchant.server.service import Service


def add_reads(app: FastAPI, service: Service) -> None:
    add_lists(app, service)

    @app.get("/v1/audience", **documented(schemas.AudienceQuery, schemas.UserList))
    def audience(request: Request) -> Response:
        """The users who are likeliest to want an item."""
        asked, model = query_of(request, schemas.AudienceQuery), service.model
        time = time_of_request(model.recipe)
        found = audience_of(model.reading, **vars(asked), time=time, threads=1)
        rows = zip(found.ids, found.scores, strict=True)
        users = [{"user": str(user), "score": score} for user, score in rows]
        return answer({"users": users, "source": found.source})

    @app.get("/v1/explain", **documented(schemas.ExplainQuery, schemas.ScoreParts))
    def explain(request: Request) -> Response:
        """A score, split among the user's past items and other terms, and by group of signals."""
        asked = query_of(request, schemas.ExplainQuery)
        return answer(views.explanation(service.model, **vars(asked)))

    @app.post("/v1/predict", response_model=schemas.Scores)
    def predict(asked: schemas.PredictRequest) -> Response:
        """A score for each pair of user and item, and with coverage an interval around it."""
        model, pairs = service.model, (asked.users, asked.items)
        options: dict[str, Any] = {"recent": asked.recent, "unknown": asked.unknown}
        options["times"] = _pair_times(model, asked)
        with model.reading() as state:  # so that no event comes between a score and its interval
            reader = Reader(state)
            found = {"scores": reader.predict(*pairs, exclude_seen=asked.exclude_seen, **options)}
            if asked.coverage is not None:
                ends = reader.predict_interval(*pairs, coverage=asked.coverage, **options)
                found["low"], found["high"] = ends
        return answer({name: column.tolist() for name, column in found.items()})

    @app.get("/v1/hidden", response_model=schemas.HiddenItems)
    def hidden(request: Request) -> Response:
        """The items that are kept out of every list."""
        query_of(request, schemas.Query)
        return answer({"items": [str(item) for item in service.model.hidden_items]})

    @app.get("/v1/item", **documented(schemas.ItemQuery, schemas.Item))
    def item(request: Request) -> Response:
        """An item's attributes in the catalogue, as `PUT /v1/items` takes them."""
        asked = query_of(request, schemas.ItemQuery).item
        return answer({"item": str(asked), **service.model.item_attributes(asked)})

    @app.get("/v1/user", **documented(schemas.UserQuery, schemas.User))
    def user(request: Request) -> Response:
        """A user's history and attributes."""
        return answer(views.user_record(service.model, query_of(request, schemas.UserQuery).user))

    @app.get("/v1/model", response_model=schemas.ModelFacts)
    def model() -> Response:
        """The model's size and settings, and whether a refit is running."""
        return answer(views.model_facts(service))


def _pair_times(model: HostedModel, asked: schemas.PredictRequest) -> np.ndarray | list | None:
    if asked.times is not None:
        if asked.time is not None:
            raise DataError("Give one time for all the pairs, or times for each, and not both.")
        return asked.times
    time = one_time(time_of_request(model.recipe, asked.time), model.state.trained_until)
    return None if time is None else np.full(len(asked.users), time, "datetime64[us]")
