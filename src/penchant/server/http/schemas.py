"""The shapes of requests and answers. They check the input, and become /openapi.json."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, WithJsonSchema, create_model

from penchant.data.ids import key_of
from penchant.limits import MAX_ID_LENGTH
from penchant.server import limits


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
Unknown = Literal["fallback", "error"]


class Query(BaseModel):
    """A field that is a list takes a value for each time that the query repeats its name."""

    model_config = ConfigDict(extra="forbid")


class UserQuery(Query):
    user: Id


class ListQuery(UserQuery):
    n: Length = 10
    offset: Offset = 0
    recent: Recent = []
    only_seen: bool = False


class ExplainQuery(UserQuery):
    item: Id
    recent: Recent = []
    exclude_seen: bool = True
    time: Time | None = None


class TrendingQuery(Query):
    n: Length = 10
    days: Days = 7
    exclude: Ids = []
    candidates: Ids = []


class SimilarQuery(Query):
    item: Id
    n: Length = 10


class ItemsQuery(Query):
    item: Annotated[
        list[Id], Field(max_length=limits.MAX_HIDDEN, description="Repeat it for more.")
    ] = []


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class ListRequest(Body):
    """Give either `user`, or a visitor's `history` with its `values` and `attributes`."""

    user: Id | None = None
    history: Ids | None = None
    values: Annotated[list[Number], Field(max_length=limits.MAX_LIST, fail_fast=True)] | None = None
    attributes: Attributes | None = None
    n: Length = 10
    offset: Offset = 0
    recent: Recent | None = None
    only_seen: bool = False
    exclude_seen: bool = True
    exclude: Ids | None = None
    candidates: Ids | None = None
    time: Time | None = None
    unknown: Unknown = "fallback"


class TrendingRequest(Body):
    n: Length = 10
    days: Days = 7
    exclude: Ids | None = None
    candidates: Ids | None = None


class PredictRequest(Body):
    users: Ids
    items: Ids
    times: Annotated[list[Time], Field(max_length=limits.MAX_LIST, fail_fast=True)] | None = None
    time: Annotated[Time | None, Field(description="One for all pairs, in place of times.")] = None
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


class EventsRequest(Body):
    events: Annotated[list[Event], Field(max_length=limits.MAX_EVENTS, fail_fast=True)]


class ItemsRequest(Body):
    items: Ids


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


class Contribution(BaseModel):
    item: str
    amount: float
    label: str | None


# Generated clients know it as "Explanation", which in Python is the library's own class.
ScoreParts = create_model(
    "Explanation",
    score=(float, ...),
    items=(list[Contribution], ...),
    terms=(dict[str, float], ...),
    groups=(dict[str, float], ...),
)


class Scores(BaseModel):
    scores: list[float]


class Receipt(BaseModel):
    accepted: int
    duplicates: int


class HiddenItems(BaseModel):
    items: list[str]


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
