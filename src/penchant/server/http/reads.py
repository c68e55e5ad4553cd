"""The routes that change nothing. Those declared without `async` run in a pool of threads."""

from fastapi import FastAPI, Request, Response
from starlette.concurrency import run_in_threadpool

from penchant.errors import DataError
from penchant.model.listing import Lister
from penchant.model.results import Recommendations
from penchant.model.rules import Rules
from penchant.online.hosted import HostedModel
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
        """A user's best items. An unknown user gets the popular ones."""
        asked, model = query_of(request, schemas.ListQuery), service.model
        length = asked.offset + asked.n
        if _is_quick(model, length):
            found = await batcher.recommend(asked.user, length)
        else:
            found = await run_in_threadpool(model.recommend, asked.user, length)
        return answer(views.item_list(found, asked.offset))

    @app.post("/v1/recommend", response_model=schemas.ItemList)
    async def recommend_with_filters(asked: schemas.ListRequest) -> Response:
        """The best items that pass the filters, for a user or for a visitor's history."""
        model = service.model
        lists = (asked.history, asked.exclude, asked.candidates)
        size = asked.offset + asked.n + sum(len(each or ()) for each in lists)
        if _is_quick(model, size):
            found = _filtered_list(model, asked)
        else:
            found = await run_in_threadpool(_filtered_list, model, asked)
        return answer(views.item_list(found, asked.offset))

    @app.get("/v1/similar", **documented(schemas.SimilarQuery, schemas.ItemList))
    def similar(request: Request) -> Response:
        """The items most like an item, by the cosine of their factors."""
        asked = query_of(request, schemas.SimilarQuery)
        return answer(views.item_list(service.model.similar_items(asked.item, asked.n)))

    @app.get("/v1/explain", **documented(schemas.PairQuery, schemas.ScoreParts))
    def explain(request: Request) -> Response:
        """A score, split among the user's past items and other terms."""
        asked = query_of(request, schemas.PairQuery)
        return answer(views.explanation(service.model, asked.user, asked.item))

    @app.post("/v1/predict", response_model=schemas.Scores)
    def predict(asked: schemas.PredictRequest) -> Response:
        """A score for each pair of user and item."""
        scores = service.model.predict(
            asked.users, asked.items, times=asked.times, unknown=asked.unknown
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
    rules = Rules(asked.exclude_seen, asked.exclude, asked.candidates)
    is_visitor = any(each is not None for each in (asked.history, asked.values, asked.attributes))
    if is_visitor == (asked.user is not None):
        raise DataError("Give either user, or a visitor's history, values and attributes.")
    with model.reading() as state:
        lister = Lister(
            state, asked.offset + asked.n, rules, time=asked.time, unknown=asked.unknown
        )
        if is_visitor:
            return lister.for_visitor(asked.history or [], asked.values, asked.attributes)
        return lister.for_user(asked.user)
