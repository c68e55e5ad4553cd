"""A model's state to and from the members of its file. docs/model-file.md describes them."""

import json
import math
from dataclasses import asdict
from typing import Any

import numpy as np

from penchant.data.ids import IdIndex, Key
from penchant.data.meanings import Meanings, checked_meanings
from penchant.data.missing_weights import MissingWeights
from penchant.data.pairs import History, Pairs
from penchant.limits import MAX_MISSING_COLUMNS, MAX_VALUE, MAX_WEIGHT
from penchant.model.archive import Members, Place, open_archive, require, write_archive
from penchant.model.items import ItemTable
from penchant.model.packing import pack_ids, pack_texts, unpack_ids, unpack_keys, unpack_texts
from penchant.model.recipe import Recipe, traits_of
from penchant.model.registry import family_of, recipe_from_json, recipe_to_json
from penchant.model.scorer import Attributes
from penchant.model.state import ModelState
from penchant.model.weighting import Calibration
from penchant.version import __version__

_CARRIED = "carried."
_FORMAT_1_KINDS = ("EALS", "ImplicitALS", "ExplicitALS", "ExplicitSGD")
_MISSING_TABLES = ("missing_weights.users", "missing_weights.items")
_FLOATS = (np.float32, np.float64)
_TIME_RANGE = 2**62  # the difference of two times fits in 64 bits
_LARGEST_SUM = MAX_VALUE * 2**40


def save_state(state: ModelState, place: Place) -> None:
    header = {
        "written_by": __version__,
        "recipe": recipe_to_json(state.scorer.recipe),
        "calibration": asdict(state.scorer.calibration),
        "counts": state.counts(),
        "losses": state.losses,
        "trained_until": state.trained_until,
        "event_values": state.meanings.event_values,
        **state.meanings.rules(),
        **({"findings": state.scorer.findings} if state.scorer.findings else {}),
        **({"catalogue": kinds} if (kinds := state.item_table.catalogue.kinds()) else {}),
    }
    arrays = {
        **pack_ids("users", state.users.values),
        **state.item_table.arrays(),
        **pack_history("history", state.history),
        **state.scorer.arrays(),
        **pack_ids("attributes.ids", state.attributes),
        **pack_texts("attributes", (json.dumps(dict(each)) for each in state.attributes.values())),
        **{_CARRIED + name: array for name, array in state.carried.items()},
    }
    if given := state.missing_weights:
        header["missing_weights"] = given.columns
        arrays |= _pack_missing_weights(given)
    write_archive(place, _oldest_format(state), header, arrays)


def _oldest_format(state: ModelState) -> int:
    """The first format that holds the model whole, so that older releases open what they can."""
    fits_first = (
        type(state.scorer.recipe).__name__ in _FORMAT_1_KINDS
        and not state.meanings.rules()
        and not state.item_table.catalogue
    )
    return 1 if fits_first and not state.missing_weights else 2


def load_state(place: Place) -> ModelState:
    with open_archive(place) as members:
        header = members.header
        recipe = recipe_from_json(header["recipe"])
        users, item_table = IdIndex(unpack_ids(members, "users")), ItemTable.restore(members)
        sizes = len(users), len(item_table.ids)
        require(len(item_table.ids), "it has no items")
        calibration = checked_calibration(header["calibration"])
        newest = header["trained_until"]
        return ModelState(
            users,
            item_table,
            unpack_history(members, "history", *sizes),
            family_of(recipe).load("scorer").restore(recipe, calibration, members, *sizes),
            tuple(map(float, header["losses"])),
            None if newest is None else checked_time(newest),
            _unpack_attributes(members),
            _unpack_meanings(header),
            {
                name.removeprefix(_CARRIED): members.array(name)
                for name in members.names
                if name.startswith(_CARRIED)
            },
            missing_weights=_unpack_missing_weights(members, recipe),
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
        optional("unseen", np.bool_, 0, 1),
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


def _unpack_meanings(header: dict[str, Any]) -> Meanings:
    event_values = {name: float(value) for name, value in header["event_values"].items()}
    require(all(map(math.isfinite, event_values.values())), "an event value is not finite")
    return checked_meanings(event_values, header.get("seen_events"), header.get("like_above"))


def _pack_missing_weights(given: MissingWeights) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    for name, table in zip(_MISSING_TABLES, (given.users, given.items), strict=True):
        arrays |= pack_ids(f"{name}.ids", table)
        arrays[name] = np.array(list(table.values()), np.float64).reshape(-1, len(given.columns))
    return arrays


def _unpack_missing_weights(members: Members, recipe: Recipe) -> MissingWeights | None:
    if not (columns := tuple(map(str, members.header.get("missing_weights", ())))):
        return None
    usable = traits_of(recipe).uses_missing_weights and len(columns) <= MAX_MISSING_COLUMNS
    require(usable, "its missing weights do not suit it")
    tables = []
    for name in _MISSING_TABLES:
        keys = unpack_keys(members, f"{name}.ids")
        rows = members.array(name, np.float64, (len(keys), len(columns)), low=0, high=MAX_VALUE)
        tables.append(dict(zip(keys, rows, strict=True)))
    return MissingWeights(columns, *tables)


def _unpack_attributes(members: Members) -> dict[Key, Attributes]:
    users = unpack_keys(members, "attributes.ids")
    texts = unpack_texts(members, "attributes", len(users))
    parsed = {text: json.loads(text) for text in set(texts)}
    require(
        all(isinstance(value, str) for each in parsed.values() for value in each.values()),
        "an attribute is not text",
    )
    return {user: parsed[text] for user, text in zip(users, texts, strict=True)}
