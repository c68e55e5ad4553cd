"""What the console's panels show, beyond what the public routes give."""

from dataclasses import asdict

from penchant.data.catalogue import CategoriesColumn, CodedColumn, FlagColumn
from penchant.data.ids import Key, key_of
from penchant.errors import UnknownIdError
from penchant.model.recipe import predicts_ratings, traits_of
from penchant.online.hosted import HostedModel
from penchant.online.state import LiveState
from penchant.server.console.search import pair_counts, search
from penchant.server.http import views
from penchant.server.http.views import Json
from penchant.server.peers import Peers
from penchant.server.service import Service

_REASONS, _NEIGHBOURS, _SUGGESTIONS = 2, 8, 200


def overview(service: Service) -> Json:
    model = service.model
    traits = traits_of(model.recipe)
    with model.reading() as state:
        own = {
            "predicts_ratings": traits.predicts_ratings,
            "scale": state.scale and [state.scale.lowest, state.scale.highest],
            "like_above": state.meanings.like_above,
            "follows_clicks": traits.uses_browsing or not traits.predicts_ratings,
            "attributes": state.item_table.catalogue.kinds(),
        }
    return {**views.model_facts(service), **own, "replicas": _replicas(service.peers)}


def matches(model: HostedModel, text: str, limits: dict[str, int]) -> Json:
    """`limits` says how many of each side to give."""
    found: Json = {}
    for side, limit in limits.items():
        best, total = search(model, side, text, limit)
        found[side] = {"best": [{**each._asdict(), "id": str(each.id)} for each in best]}
        found[side]["total"] = total
    is_new = text.strip() and not any(each["is_exact"] for each in found["user"]["best"])
    return {**found, "new_user": str(key_of(text.strip())) if is_new else None}


def history(model: HostedModel, user: Key, n: int) -> Json:
    """The user's latest `n` items."""
    record = _record(model, user)
    rows = sorted(record["items"], key=lambda row: (row["time"] or "").rstrip("Z"), reverse=True)
    latest = [{**row, "opinion": _opinion(model.state, row)} for row in rows[:n]]
    return {"items": latest, "total": len(rows), "attributes": record["attributes"]}


def reasons(
    model: HostedModel, user: Key, items: list[Key], recent: list[Key], exclude_seen: bool
) -> list[Json]:
    """For each item, the past items and own attributes that add most, and the score by group."""
    opinions = {row["item"]: _opinion(model.state, row) for row in _record(model, user)["items"]}
    opinions |= dict.fromkeys(map(str, recent), "tried")
    found = []
    for item in items:
        try:
            parts = views.explanation(
                model, user, item, _REASONS, recent=recent, exclude_seen=exclude_seen
            )
        except UnknownIdError:
            parts = {"items": [], "attributes": [], "groups": {}}
        raising = [part for part in parts["items"] if part["amount"] > 0]
        causes = [{**part, "opinion": opinions.get(part["item"])} for part in raising]
        own = [part for part in parts["attributes"] if part["amount"] > 0]
        found.append({"causes": causes, "attributes": own, "groups": parts["groups"]})
    return found


def item_page(model: HostedModel, item: Key) -> Json:
    with model.reading() as state:
        row, [label] = state.items.row(item), state.item_table.labels_of([item])
        hidden = item in state.item_table.hidden
        if row < 0 and label is None and not hidden:
            raise UnknownIdError(f"The model has no item {item!r:.80}. Search for it by name.")
        page: Json = {"item": str(item), "label": label, "hidden": hidden}
        if row < 0:
            return {**page, "pairs": 0, "attributes": {}, "similar": []}
        return {
            **page,
            "pairs": int(pair_counts(state, "item")[row]),
            "attributes": state.item_table.catalogue.attributes(row),
            "similar": views.item_list(model.similar_items(item, _NEIGHBOURS))["items"],
        }


def attribute_values(model: HostedModel, name: str) -> list[str]:
    """Some values to suggest for a rule."""
    with model.reading() as state:
        column = state.item_table.catalogue.columns.get(name)
        if isinstance(column, CodedColumn | CategoriesColumn):
            return sorted(column.vocabulary.entries[:_SUGGESTIONS])
    return ["true", "false"] if isinstance(column, FlagColumn) else []


def hidden_items(model: HostedModel, n: int) -> Json:
    with model.reading() as state:
        ids = state.item_table.hidden_ids()
        rows = zip(ids[:n], state.item_table.labels_of(ids[:n]), strict=True)
    return {"items": [{"item": str(item), "label": name} for item, name in rows], "total": len(ids)}


def _replicas(peers: Peers) -> list[Json]:
    leader = peers.leader.id
    return [
        {**asdict(each), "is_live": each.is_live, "leads": each.id == leader}
        for each in peers.listed()
    ]


def _record(model: HostedModel, user: Key) -> Json:
    try:
        return views.user_record(model, user)
    except UnknownIdError:
        return {"items": [], "attributes": {}}


def _opinion(state: LiveState, pair: Json) -> str | None:
    """What the user made of an item, where that is more than having acted on it."""
    value, scale = pair["value"], state.scale
    if pair["weight"] == 0:
        return "only seen"
    if predicts_ratings(state.scorer.recipe):
        is_low = scale is not None and value < (scale.lowest + scale.highest) / 2
        return f"disliked, rated {value:g}" if is_low else f"rated {value:g}"
    if value < 0:
        return "disliked"
    return None if state.meanings.like_above is None else "liked"
