"""What the model says, in the shapes of the answers."""

from typing import Any

import numpy as np

from penchant.data.ids import Key
from penchant.model.registry import recipe_to_json
from penchant.model.results import Recommendations
from penchant.online.hosted import HostedModel
from penchant.server.clock import time_of_request
from penchant.server.http.wire import iso
from penchant.server.refits import Refits
from penchant.server.service import Service
from penchant.version import __version__

Json = dict[str, Any]


def item_list(found: Recommendations, offset: int = 0) -> Json:
    rows = zip(found.items, found.scores, found.labels, strict=True)
    items = [{"item": str(item), "score": score, "label": label} for item, score, label in rows]
    return {"items": items[offset:], "source": found.source}


def explanation(
    model: HostedModel,
    user: Key,
    item: Key,
    longest: int | None = None,
    *,
    time: Any = None,
    **options: Any,
) -> Json:
    with model.reading() as state:
        found = model.explain(user, item, time=time_of_request(model.recipe, time), **options)
        parts = found.items[:longest]
        labels = state.item_table.labels_of([past for past, _ in parts])
    items = [
        {"item": str(past), "amount": amount, "label": label}
        for (past, amount), label in zip(parts, labels, strict=True)
    ]
    attributes = [
        {"attribute": name, "value": value, "amount": amount}
        for name, value, amount in found.attributes[:longest]
    ]
    splits = {"items": items, "terms": found.terms, "groups": found.groups}
    return {"score": found.score, **splits, "attributes": attributes}


def user_record(model: HostedModel, user: Key) -> Json:
    with model.reading() as state:
        attributes = dict(state.attributes.get(user, {}))
        if attributes and state.users.row(user) < 0:
            return {"items": [], "attributes": attributes}
        history = model.history(user)
    count = len(history["item"])
    columns = {
        "item": map(str, history["item"].tolist()),
        "value": history["value"].tolist(),
        "weight": history["weight"].tolist() if "weight" in history else [1.0] * count,
        "time": map(iso, history.get("time", [None] * count)),
        "label": history.get("label", [None] * count),
    }
    rows = zip(*columns.values(), strict=True)
    return {
        "items": [dict(zip(columns, row, strict=True)) for row in rows],
        "attributes": attributes,
    }


def refit_status(refits: Refits) -> Json:
    return {"running": refits.running, "completed": refits.count, "error": refits.error}


def model_facts(service: Service) -> Json:
    (model, fit), mark = service.live, service.writer.mark
    with model.reading() as state:
        counts = model.counts()
        return {
            "model_id": fit.model_id,
            "fitted_until": iso(None if fit.until is None else np.datetime64(fit.until, "us")),
            "position": mark.position,
            **{name: counts[name] for name in ("users", "items", "pairs", "hidden")},
            "events_applied": mark.events,
            "recipe": recipe_to_json(model.recipe),
            "event_values": state.meanings.event_values,
            "new_event_weight": state.new_event_weight,
            "trained_until": iso(model.trained_until),
            "refit": refit_status(service.refits),
            "version": __version__,
        }
