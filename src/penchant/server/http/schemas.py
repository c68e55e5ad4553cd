"""The shapes of requests and answers. They check the input, and become /openapi.json."""

import re
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    WithJsonSchema,
    create_model,
)

from penchant.data.ids import key_of
from penchant.limits import MAX_ID_LENGTH
from penchant.server import limits
from penchant.tables.times import to_microseconds

_PLACEMENT = re.compile(r"[A-Za-z0-9_.-]{1,64}")


def _scalar(given: Any) -> Any:
    if not isinstance(given, str | int | float) or isinstance(given, bool):
        raise ValueError("Give text or a number.")
    if len(str(given)) > limits.MAX_TEXT:
        raise ValueError(f"This is over {limits.MAX_TEXT} characters. Shorten it.")
    try:
        str(given).encode()
    except UnicodeEncodeError:
        raise ValueError("This is not valid Unicode. Check its encoding.") from None
    return given


def _placement(name: str) -> str:
    if not _PLACEMENT.fullmatch(name):
        raise ValueError("Use 1 to 64 letters from a to z, digits, dots, hyphens or underscores.")
    return name


def _as_in(example: str) -> Any:
    return Field(description=f"As in {example}.")


_ID_TEXT = {"type": "string", "minLength": 1, "maxLength": MAX_ID_LENGTH}
_TEXT_OR_NUMBER = {"anyOf": [{"type": "string", "maxLength": limits.MAX_TEXT}, {"type": "number"}]}

Id = Annotated[
    Any, PlainValidator(key_of), WithJsonSchema({"anyOf": [_ID_TEXT, {"type": "integer"}]})
]
Ids = Annotated[list[Id], Field(max_length=limits.MAX_LIST, fail_fast=True)]
Scalar = Annotated[Any, PlainValidator(_scalar), WithJsonSchema(_TEXT_OR_NUMBER)]
Time = Annotated[Scalar, Field(description="ISO 8601, in UTC if it has no zone, or Unix seconds.")]
Text = Annotated[str, Field(max_length=limits.MAX_TEXT)]
Number = Annotated[float, Field(allow_inf_nan=False)]
Attributes = Annotated[dict[Text, Scalar | bool | None], Field(max_length=limits.MAX_ATTRIBUTES)]
Length = Annotated[int, Field(ge=1, le=limits.MAX_N)]
Offset = Annotated[
    int, Field(ge=0, le=limits.MAX_OFFSET, description="Places to skip, for paging.")
]
Days = Annotated[Number, Field(gt=0, description="The window, up to the newest event.")]
Recent = Annotated[Ids, Field(description="Items just acted on, oldest first. None is stored.")]
Placement = Annotated[
    str, AfterValidator(_placement), Field(description="Where it is shown, for /v1/outcomes.")
]
Unknown = Literal["fallback", "error"]


class Query(BaseModel):
    """A field that is a list takes a value for each time that the query repeats its name."""

    model_config = ConfigDict(extra="forbid")


class UserQuery(Query):
    user: Id


class ListFields(BaseModel):
    """What every route that lists items takes, in its query or its body."""

    n: Length = 10
    placement: Placement | None = None


class ListQuery(ListFields, UserQuery):
    offset: Offset = 0
    recent: Recent = ()  # type: ignore[assignment]  # Pydantic would copy a list for each request
    only_seen: bool = False


class ExplainQuery(UserQuery):
    item: Id
    recent: Recent = []
    exclude_seen: bool = True
    time: Time | None = None


class TrendingQuery(ListFields, Query):
    days: Days = 7
    exclude: Ids = []
    candidates: Ids = []


class SimilarQuery(ListFields, Query):
    item: Id


class AudienceQuery(Query):
    item: Id
    n: Length = 10
    exclude_seen: bool = True


class SinceQuery(Query):
    since: Time | None = None

    @property
    def microseconds(self) -> int | None:
        return None if self.since is None else to_microseconds([self.since], "since", True).item()


class ItemQuery(Query):
    item: Id


class ItemsQuery(Query):
    item: Annotated[
        list[Id], Field(max_length=limits.MAX_HIDDEN, description="Repeat it for more.")
    ] = []


class DeployQuery(Query):
    force: bool = False


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class RuleFields(ListFields, Body):
    """What every body that asks for a list takes. `Rules` checks inside them."""

    exclude: Ids | None = None
    candidates: Ids | None = None
    where: Annotated[dict[str, Any] | None, _as_in('{"in_stock": true, "price": {"$lt": 20}}')] = (
        None
    )
    min_users: int | None = None
    boost: Annotated[list[Any] | None, _as_in('[[{"brand": "own"}, 3]]')] = None
    max_per: Annotated[dict[str, Any] | None, _as_in('{"brand": 2}')] = None
    pin: Ids | None = None


class ListRequest(RuleFields):
    """Give either `user`, or a visitor's `history` with its `values` and `attributes`."""

    user: Id | None = None
    history: Ids | None = None
    values: Annotated[list[Number], Field(max_length=limits.MAX_LIST, fail_fast=True)] | None = None
    attributes: Attributes | None = None
    offset: Offset = 0
    recent: Recent | None = None
    only_seen: bool = False
    exclude_seen: bool = True
    time: Time | None = None
    unknown: Unknown = "fallback"


class TrendingRequest(RuleFields):
    days: Days = 7


class SimilarRequest(RuleFields):
    item: Id


class PredictRequest(Body):
    users: Ids
    items: Ids
    times: Annotated[list[Time], Field(max_length=limits.MAX_LIST, fail_fast=True)] | None = None
    time: Annotated[Time | None, Field(description="One for all pairs, in place of times.")] = None
    coverage: Annotated[
        Number | None, Field(description="For BayesianMF: the share of ratings to hold, as in 0.9.")
    ] = None
    recent: Recent | None = None
    exclude_seen: bool = True
    unknown: Unknown = "fallback"


class Event(Body):
    user: Id
    item: Id
    value: Number | None = None
    event: Annotated[Scalar | None, Field(description="A type that stands for a value.")] = None
    weight: Number | None = None
    time: Time | None = None
    id: Annotated[Id | None, Field(description="Makes it safe to send the event again.")] = None
    list_id: Annotated[Any, Field(description="Of the list that led to the event.")] = None


class EventsRequest(Body):
    events: Annotated[list[Event], Field(max_length=limits.MAX_EVENTS, fail_fast=True)]


class ItemsRequest(Body):
    items: Ids


class CatalogueRequest(Body):
    items: Annotated[
        list[dict[str, Any]],
        Field(
            max_length=limits.MAX_LIST, fail_fast=True, description='Each "item" and attributes.'
        ),
    ]
    kinds: Annotated[dict[str, str] | None, Field(description="Of attributes that are new.")] = None


class LabelsRequest(Body):
    labels: Annotated[dict[Id, Text | None], Field(max_length=limits.MAX_LIST)]


class AttributesRequest(Body):
    attributes: Attributes


class ListedItem(BaseModel):
    item: str
    score: float
    label: str | None


class ItemList(BaseModel):
    items: list[ListedItem]
    source: Literal["model", "history", "attributes", "popular", "trending"]
    list_id: Annotated[str | None, Field(description="If a placement was given.")] = None
    model_id: Annotated[str | None, Field(description="If a placement was given.")] = None


class ListedUser(BaseModel):
    user: str
    score: float


class UserList(BaseModel):
    users: list[ListedUser]
    source: Literal["model"]


class Contribution(BaseModel):
    item: str
    amount: float
    label: str | None


class AttributeAmount(BaseModel):
    attribute: str
    value: str | None
    amount: float


# Generated clients know it as "Explanation", which in Python is the library's own class.
ScoreParts = create_model(
    "Explanation",
    score=(float, ...),
    items=(list[Contribution], ...),
    terms=(dict[str, float], ...),
    groups=(dict[str, float], ...),
    attributes=(list[AttributeAmount], ...),
)


class Scores(BaseModel):
    scores: list[float]
    low: Annotated[list[float] | None, Field(description="With coverage.")] = None
    high: Annotated[list[float] | None, Field(description="With coverage.")] = None


class Receipt(BaseModel):
    accepted: int
    duplicates: int
    position: Annotated[int, Field(description="A read with this as `after` reflects the events.")]


class Deployed(BaseModel):
    model_config = ConfigDict(protected_namespaces=())

    model_id: str
    position: int
    notes: list[str]


class HiddenItems(BaseModel):
    items: list[str]


class Item(BaseModel):
    model_config = ConfigDict(extra="allow")

    item: str


class PastItem(BaseModel):
    item: str
    value: float
    weight: float
    time: str | None
    label: str | None


class User(BaseModel):
    items: list[PastItem]
    attributes: dict[str, str]


class RefitStatus(BaseModel):
    running: bool
    completed: Annotated[int, Field(description="Since the server started.")]
    error: Annotated[str | None, Field(description="Why the last one failed, if it did.")]


class ModelFacts(BaseModel):
    model_config = ConfigDict(protected_namespaces=())

    model_id: Annotated[str, Field(description="The start of the model file's SHA-256.")]
    fitted_until: Annotated[str | None, Field(description="Its training data's newest time.")]
    position: Annotated[int, Field(description="How far along the log this replica is.")]
    users: int
    items: int
    pairs: int
    hidden: int
    events_applied: Annotated[int, Field(description="In the whole life of the state folder.")]
    recipe: dict[str, Any]
    event_values: dict[str, float]
    new_event_weight: float
    trained_until: str | None
    refit: RefitStatus
    version: str


class Health(BaseModel):
    status: Literal["ready"]


class Problem(BaseModel):
    error: Annotated[str, Field(description="The cause and the remedy.")]
