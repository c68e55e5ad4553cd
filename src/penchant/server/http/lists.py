"""The routes that list items. Those declared without `async` run in a pool of threads.

Their common arguments are `schemas.ListFields`, and `listed` makes every answer.
"""

from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.concurrency import run_in_threadpool

from penchant.errors import DataError
from penchant.model.listing import Lister
from penchant.model.results import Recommendations
from penchant.model.rules import Rules
from penchant.model.similar import Neighbours
from penchant.model.trending import trending_items
from penchant.online.hosted import HostedModel
from penchant.server.clock import time_of_request
from penchant.server.http import schemas, views
from penchant.server.http.batching import ListBatcher
from penchant.server.http.wire import answer, documented, query_of
from penchant.server.service import Service

# Under a millisecond or so, a list costs less than handing it to a thread and back.
_QUICK_TABLE = 2**23  # items times factors
_QUICK_LIST = 200

_FALLBACKS = ("popular", "trending")
_RULES = (
    *("exclude_seen", "only_seen", "exclude", "candidates"),
    *("where", "min_users", "boost", "max_per", "pin"),
)


def add_lists(app: FastAPI, service: Service) -> None:
    batcher = ListBatcher(service)

    def listed(asked: schemas.ListFields, found: Recommendations) -> Response:
        shown = views.item_list(found, getattr(asked, "offset", 0))
        if asked.placement:
            fell_back = found.source in _FALLBACKS and not isinstance(
                asked, schemas.TrendingRequest
            )
            shown["model_id"] = model_id = service.live.fit.model_id
            shown["list_id"] = service.outcomes.served(asked.placement, model_id, fell_back)
        return answer(shown)

    @app.get("/v1/recommend", **documented(schemas.ListQuery, schemas.ItemList))
    async def recommend(request: Request) -> Response:
        """A user's best items. An unknown user gets the popular or the trending ones."""
        asked, model = query_of(request, schemas.ListQuery), service.model
        length = asked.offset + asked.n
        if asked.recent or asked.only_seen or not _is_quick(model, length):
            given: dict[str, Any] = vars(asked) | {"recent": list(asked.recent)}
            return await recommend_with_filters(schemas.ListRequest(**given))
        return listed(asked, await batcher.recommend(asked.user, length))

    @app.post("/v1/recommend", response_model=schemas.ItemList)
    async def recommend_with_filters(asked: schemas.ListRequest) -> Response:
        """The best items by the rules, for a user or for a visitor's history."""
        model = service.model
        lists = (asked.history, asked.exclude, asked.candidates, asked.pin)
        size = asked.offset + asked.n + sum(len(each or ()) for each in lists)
        # The first two go through the user's whole history, and the rest through the catalogue.
        slow = asked.recent or asked.only_seen or asked.where or asked.boost or asked.max_per
        if not slow and _is_quick(model, size):
            return listed(asked, recommended(model, asked))
        return listed(asked, await run_in_threadpool(recommended, model, asked))

    @app.get("/v1/trending", **documented(schemas.TrendingQuery, schemas.ItemList))
    def trending(request: Request) -> Response:
        """The items that the most users liked in the last days."""
        given = query_of(request, schemas.TrendingQuery).model_dump(exclude_unset=True)
        return trending_with_filters(schemas.TrendingRequest(**given))

    @app.post("/v1/trending", response_model=schemas.ItemList)
    def trending_with_filters(asked: schemas.TrendingRequest) -> Response:
        """The same, by the rules."""
        rules = _rules_of(asked)
        with service.model.reading() as state:
            found = trending_items(state, asked.n, asked.days, rules)
        return listed(asked, found)

    @app.get("/v1/similar", **documented(schemas.SimilarQuery, schemas.ItemList))
    def similar(request: Request) -> Response:
        """The items most like an item, by the cosine of their factors."""
        given = vars(query_of(request, schemas.SimilarQuery))
        return similar_with_filters(schemas.SimilarRequest(**given))

    @app.post("/v1/similar", response_model=schemas.ItemList)
    def similar_with_filters(asked: schemas.SimilarRequest) -> Response:
        """The same, by the rules."""
        rules = _rules_of(asked)
        with service.model.reading() as state:
            found = Neighbours(state, asked.n, rules).of(asked.item)
        return listed(asked, found)


def recommended(model: HostedModel, asked: schemas.ListRequest) -> Recommendations:
    """The list of a user or a visitor, from its start to the end of the page that is asked for."""
    is_visitor = any(each is not None for each in (asked.history, asked.values, asked.attributes))
    if is_visitor == (asked.user is not None):
        raise DataError("Give either user, or a visitor's history, values and attributes.")
    if is_visitor and (asked.recent or asked.only_seen):
        raise DataError("recent and only_seen need a user. Put a visitor's items in history.")
    length, time = asked.offset + asked.n, time_of_request(model.recipe, asked.time)
    rules = _rules_of(asked)
    with model.reading() as state:
        lister = Lister(state, length, rules, recent=asked.recent, time=time, unknown=asked.unknown)
        if is_visitor:
            return lister.for_visitor(asked.history or [], asked.values, asked.attributes)
        return lister.for_user(asked.user)


def _rules_of(asked: schemas.RuleFields) -> Rules:
    given = vars(asked)
    return Rules(**{name: given[name] for name in _RULES if name in given})


def _is_quick(model: HostedModel, size: int) -> bool:
    return size <= _QUICK_LIST and len(model.state.items) * model.recipe.factors <= _QUICK_TABLE
