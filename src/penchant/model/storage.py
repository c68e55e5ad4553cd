"""A model's state to and from the members of its file. docs/model-file.md describes them."""

import json
import math
import os
from dataclasses import asdict
from typing import Any

import numpy as np

from penchant.data.ids import IdIndex, Key, key_of
from penchant.data.pairs import History, Pairs
from penchant.limits import MAX_VALUE, MAX_WEIGHT
from penchant.model.archive import Members, open_archive, require, write_archive
from penchant.model.family import scorer_kind
from penchant.model.packing import pack_ids, pack_texts, unpack_ids, unpack_keys, unpack_texts
from penchant.model.registry import recipe_from_json, recipe_to_json
from penchant.model.scorer import Attributes
from penchant.model.state import ModelState, SideData
from penchant.model.weighting import Calibration
from penchant.version import __version__

_CARRIED = "carried."
_FLOATS = (np.float32, np.float64)
_TIME_RANGE = 2**62  # the difference of two times fits in 64 bits
_LARGEST_SUM = MAX_VALUE * 2**40


def save_state(state: ModelState, path: str | os.PathLike[str]) -> None:
    side, pairs = state.side, state.history.pairs
    header = {
        "written_by": __version__,
        "recipe": recipe_to_json(state.scorer.recipe),
        "calibration": asdict(state.scorer.calibration),
        "counts": {
            "users": len(state.users),
            "items": len(state.items),
            "pairs": len(pairs),
            "labels": len(side.labels),
            "hidden": len(side.hidden),
        },
        "losses": state.losses,
        "trained_until": state.trained_until,
        "event_values": side.event_values,
    }
    arrays = {
        **pack_ids("users", state.users.values),
        **pack_ids("items", state.items.values),
        **pack_history("history", state.history),
        "audience": state.audience,
        **state.scorer.arrays(),
        **pack_ids("labels.ids", side.labels),
        **pack_texts("labels", side.labels.values()),
        **pack_ids("exposure.ids", side.exposure),
        "exposure": np.array(list(side.exposure.values()), np.float64),
        **pack_ids("attributes.ids", side.attributes),
        **pack_texts("attributes", (json.dumps(dict(each)) for each in side.attributes.values())),
        **pack_ids("hidden", side.hidden.values()),
        **{_CARRIED + name: array for name, array in state.carried.items()},
    }
    write_archive(path, header, arrays)


def load_state(path: str | os.PathLike[str]) -> ModelState:
    with open_archive(path) as members:
        header = members.header
        recipe = recipe_from_json(header["recipe"])
        users, items = IdIndex(unpack_ids(members, "users")), IdIndex(unpack_ids(members, "items"))
        require(len(items), "it has no items")
        calibration = checked_calibration(header["calibration"])
        newest = header["trained_until"]
        return ModelState(
            users,
            items,
            unpack_history(members, "history", len(users), len(items)),
            scorer_kind(recipe).restore(recipe, calibration, members, len(users), len(items)),
            members.array("audience", np.float32, (len(items), 1), low=0),
            _unpack_side(members),
            tuple(map(float, header["losses"])),
            None if newest is None else checked_time(newest),
            {
                name.removeprefix(_CARRIED): members.array(name)
                for name in members.names
                if name.startswith(_CARRIED)
            },
        )


def pack_history(name: str, history: History) -> dict[str, np.ndarray]:
    columns = {"offsets": history.offsets, **history.pairs.columns()}
    return {f"{name}.{column}": array for column, array in columns.items()}


def unpack_history(members: Members, name: str, users: int, items: int) -> History:
    offsets = members.offsets(f"{name}.offsets", users)
    shape = (int(offsets[-1]),)

    def optional(column: str, dtypes: Any, low: float, high: float) -> np.ndarray | None:
        if f"{name}.{column}" not in members.names:
            return None
        return members.array(f"{name}.{column}", dtypes, shape, low=low, high=high)

    rows = members.array(f"{name}.items", np.int32, shape, low=0, high=items - 1)
    falls = np.flatnonzero(rows[1:] <= rows[:-1]) + 1
    require((offsets[offsets.searchsorted(falls)] == falls).all(), f"{name} is out of order")
    pairs = Pairs(
        rows,
        members.array(f"{name}.values", _FLOATS, shape, low=-_LARGEST_SUM, high=_LARGEST_SUM),
        optional("weights", _FLOATS, 0, MAX_WEIGHT),
        optional("times", np.int64, -_TIME_RANGE, _TIME_RANGE),
        optional("boosts", np.float32, 0, MAX_WEIGHT),
    )
    return History(offsets, pairs)


def checked_time(time: Any) -> int:
    require(type(time) is int and abs(time) < _TIME_RANGE, "a time is out of range")
    return time


def checked_calibration(described: dict[str, Any]) -> Calibration:
    numbers = {name: float(value) for name, value in described.items() if name != "newest"}
    calibration = Calibration(checked_time(described["newest"]), **numbers)
    require(
        all(abs(number) <= 4 * MAX_VALUE for number in numbers.values())
        and min(calibration.scale, calibration.mean_weight) > 0
        and calibration.lowest <= calibration.highest,
        "its rating scale is out of range",
    )
    return calibration


def _unpack_side(members: Members) -> SideData:
    labelled, exposed = unpack_keys(members, "labels.ids"), unpack_keys(members, "exposure.ids")
    exposure = members.array("exposure", np.float64, (len(exposed),), low=0).tolist()
    event_values = {name: float(value) for name, value in members.header["event_values"].items()}
    require(all(map(math.isfinite, event_values.values())), "an event value is not finite")
    return SideData(
        labels=dict(zip(labelled, unpack_texts(members, "labels", len(labelled)), strict=True)),
        exposure=dict(zip(exposed, exposure, strict=True)),
        attributes=_unpack_attributes(members),
        hidden={key_of(each): each for each in unpack_ids(members, "hidden").tolist()},
        event_values=event_values,
    )


def _unpack_attributes(members: Members) -> dict[Key, Attributes]:
    users = unpack_keys(members, "attributes.ids")
    texts = unpack_texts(members, "attributes", len(users))
    parsed = {text: json.loads(text) for text in set(texts)}
    require(
        all(isinstance(value, str) for each in parsed.values() for value in each.values()),
        "an attribute is not text",
    )
    return {user: parsed[text] for user, text in zip(users, texts, strict=True)}
