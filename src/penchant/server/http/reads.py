"""The routes that change nothing. Those declared without `async` run in a pool of threads."""

import numpy as np
from fastapi import FastAPI, Request, Response
from starlette.concurrency import run_in_threadpool

from penchant.errors import DataError
from penchant.model.arguments import one_time
from penchant.model.listing import Lister
from penchant.model.results import Recommendations
from penchant.model.rules import Rules
from penchant.online.hosted import HostedModel
from penchant.server.clock import time_of_request
from penchant.server.http import schemas, views
from penchant.server.http.batching import ListBatcher
from penchant.server.http.wire import answer, documented, query_of
from penchant.server.service import Service

# Under a millisecond or so, a list costs less than handing it to a thread and back.
_QUICK_TABLE = 2**23  # items times factors
_QUICK_LIST = 200


def add_reads(app: FastAPI, service: Service) -> None:
    batcher = ListBatcher(service)

    @app.get("/v1/recommend", **documented(schemas.ListQuery, schemas.ItemList))
    async def recommend(request: Request) -> Response:
        """A user's best items. An unknown user gets the popular or the trending ones."""
        asked, model = query_of(request, schemas.ListQuery), service.model
        length = asked.offset + asked.n
        if asked.recent or asked.only_seen or not _is_quick(model, length):
            return await recommend_with_filters(schemas.ListRequest(**vars(asked)))
        return answer(views.item_list(await batcher.recommend(asked.user, length), asked.offset))

    @app.post("/v1/recommend", response_model=schemas.ItemList)
    async def recommend_with_filters(asked: schemas.ListRequest) -> Response:
        """The best items that pass the filters, for a user or for a visitor's history."""
        model = service.model
        lists = (asked.history, asked.exclude, asked.candidates)
        size = asked.offset + asked.n + sum(len(each or ()) for each in lists)
        # These two go through the user's whole history, which may be long.
        if not (asked.recent or asked.only_seen) and _is_quick(model, size):
            found = _filtered_list(model, asked)
        else:
            found = await run_in_threadpool(_filtered_list, model, asked)
        return answer(views.item_list(found, asked.offset))

    @app.get("/v1/trending", **documented(schemas.TrendingQuery, schemas.ItemList))
    def trending(request: Request) -> Response:
        """The items that the most users liked in the last days."""
        asked = query_of(request, schemas.TrendingQuery).model_dump(exclude_unset=True)
        return answer(views.item_list(service.model.trending(**asked)))

    @app.post("/v1/trending", response_model=schemas.ItemList)
    def trending_with_filters(asked: schemas.TrendingRequest) -> Response:
        """The same, with room for long filters."""
        return answer(views.item_list(service.model.trending(**vars(asked))))

    @app.get("/v1/similar", **documented(schemas.SimilarQuery, schemas.ItemList))
    def similar(request: Request) -> Response:
        """The items most like an item, by the cosine of their factors."""
        asked = query_of(request, schemas.SimilarQuery)
        return answer(views.item_list(service.model.similar_items(asked.item, asked.n)))

    @app.get("/v1/explain", **documented(schemas.ExplainQuery, schemas.ScoreParts))
    def explain(request: Request) -> Response:
        """A score, split among the user's past items and other terms, and by group of signals."""
        asked = query_of(request, schemas.ExplainQuery)
        return answer(views.explanation(service.model, **vars(asked)))

    @app.post("/v1/predict", response_model=schemas.Scores)
    def predict(asked: schemas.PredictRequest) -> Response:
        """A score for each pair of user and item."""
        model = service.model
        scores = model.predict(
            asked.users,
            asked.items,
            times=_pair_times(model, asked),
            recent=asked.recent,
            exclude_seen=asked.exclude_seen,
            unknown=asked.unknown,
        )
        return answer({"scores": scores.tolist()})

    @app.get("/v1/hidden", response_model=schemas.HiddenItems)
    def hidden(request: Request) -> Response:
        """The items that are kept out of every list."""
        query_of(request, schemas.Query)
        return answer({"items": [str(item) for item in service.model.hidden_items]})

    @app.get("/v1/user", **documented(schemas.UserQuery, schemas.User))
    def user(request: Request) -> Response:
        """A user's history and attributes."""
        return answer(views.user_record(service.model, query_of(request, schemas.UserQuery).user))

    @app.get("/v1/model", response_model=schemas.ModelFacts)
    def model() -> Response:
        """The model's size and settings, and whether a refit is running."""
        return answer(views.model_facts(service))


def _is_quick(model: HostedModel, size: int) -> bool:
    return size <= _QUICK_LIST and len(model.state.items) * model.recipe.factors <= _QUICK_TABLE


def _filtered_list(model: HostedModel, asked: schemas.ListRequest) -> Recommendations:
    rules = Rules(asked.exclude_seen, asked.exclude, asked.candidates, asked.only_seen)
    is_visitor = any(each is not None for each in (asked.history, asked.values, asked.attributes))
    if is_visitor == (asked.user is not None):
        raise DataError("Give either user, or a visitor's history, values and attributes.")
    if is_visitor and (asked.recent or asked.only_seen):
        raise DataError("recent and only_seen need a user. Put a visitor's items in history.")
    length, time = asked.offset + asked.n, time_of_request(model.recipe, asked.time)
    with model.reading() as state:
        lister = Lister(state, length, rules, recent=asked.recent, time=time, unknown=asked.unknown)
        if is_visitor:
            return lister.for_visitor(asked.history or [], asked.values, asked.attributes)
        return lister.for_user(asked.user)


def _pair_times(model: HostedModel, asked: schemas.PredictRequest) -> np.ndarray | list | None:
    if asked.times is not None:
        if asked.time is not None:
            raise DataError("Give one time for all the pairs, or times for each, and not both.")
        return asked.times
    time = one_time(time_of_request(model.recipe, asked.time), model.state.trained_until)
    return None if time is None else np.full(len(asked.users), time, "datetime64[us]")
