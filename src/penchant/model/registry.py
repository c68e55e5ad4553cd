"""Recipes by name, and as JSON for model files and recipe files."""

from dataclasses import asdict
from typing import Any

from penchant.errors import SettingsError
from penchant.families.least_squares.recipes import EALS, ExplicitALS, ImplicitALS
from penchant.families.sgd.recipe import ExplicitSGD
from penchant.model.recipe import Recipe, specs_of

KINDS: dict[str, type[Recipe]] = {
    kind.__name__: kind for kind in (EALS, ImplicitALS, ExplicitALS, ExplicitSGD)
}

# The names that `--model` takes.
PRESETS: dict[str, Recipe] = {
    "eals": EALS(),
    "ials": ImplicitALS(),
    "als": ExplicitALS(),
    "sgd": ExplicitSGD(),
    "svdpp": ExplicitSGD(history=True),
    "timesvdpp": ExplicitSGD(history=True, temporal=True),
}


def checked_recipe(recipe: object) -> Recipe:
    if not isinstance(recipe, Recipe) or type(recipe) not in KINDS.values():
        raise SettingsError(
            f"recipe must be made by one of {', '.join(KINDS)}, as in pc.EALS(factors=64); "
            f"got {recipe!r:.80}."
        )
    return recipe


def recipe_to_json(recipe: Recipe) -> dict[str, Any]:
    return {"kind": type(recipe).__name__, **asdict(recipe)}


def recipe_from_json(described: object) -> Recipe:
    """Settings that are left out take their defaults."""
    settings = dict(described) if isinstance(described, dict) else {}
    name = settings.pop("kind", None)
    if not isinstance(name, str) or name not in KINDS:
        raise SettingsError(f'A recipe is a JSON object whose "kind" is one of {", ".join(KINDS)}.')
    known = specs_of(KINDS[name])
    if unknown := sorted(settings.keys() - known.keys()):
        raise SettingsError(f"{name} has no setting {unknown[0]!r:.80}. It has {', '.join(known)}.")
    return KINDS[name](**settings)
