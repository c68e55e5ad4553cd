"""What a pickle of a model or a recipe calls when it is loaded.

Pickles hold these functions' names and no other, so the functions must never move.
"""

import io
from pkgutil import resolve_name
from typing import Any


def model_from_pickle(content: bytes, online: bool) -> Any:
    """`content` is a model file."""
    model = resolve_name("penchant:load")(io.BytesIO(content))
    return resolve_name("penchant:OnlineModel")(model) if online else model


def recipe_from_pickle(described: dict[str, Any]) -> Any:
    return resolve_name("penchant.model.registry:recipe_from_json")(described)
