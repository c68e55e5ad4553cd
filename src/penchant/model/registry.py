"""The list of families, and their recipes by name and as JSON. This imports no Numba."""

from dataclasses import asdict
from pkgutil import resolve_name
from typing import Any

from penchant.errors import SettingsError
from penchant.model.family import Family
from penchant.model.recipe import Recipe, specs_of, traits_of

_BUILT_IN = ("least_squares", "sgd", "blend", "bayes")  # folders of `penchant.families`

KINDS: dict[str, type[Recipe]] = {}  # by the name that a model file holds
PRESETS: dict[str, Recipe] = {}  # by the name that `--model` takes
_FAMILIES: dict[type[Recipe], Family] = {}


def register(family: Family) -> None:
    PRESETS.update(family.presets)
    for kind in map(type, family.presets.values()):
        KINDS[kind.__name__], _FAMILIES[kind] = kind, family


for _folder in _BUILT_IN:
    register(resolve_name(f"penchant.families.{_folder}:FAMILY"))

DEFAULT_RECIPE = PRESETS["eals"]


def family_of(recipe: Recipe) -> Family:
    return _FAMILIES[type(recipe)]


def summary_of(recipe: Recipe) -> str:
    """The plain words of the preset that has the most settings in common with this recipe."""
    family, settings = family_of(recipe), asdict(recipe).items()
    shared = {
        name: sum(setting in settings for setting in asdict(preset).items())
        for name, preset in family.presets.items()
        if type(preset) is type(recipe)
    }
    return family.summaries.get(max(shared, key=shared.__getitem__), type(recipe).__name__)


def require_backend(recipe: Recipe, backend: str) -> None:
    """Refuse a recipe that cannot train on "gpu" or "spark"."""
    traits, name = traits_of(recipe), type(recipe).__name__
    if backend in traits.backends:
        return
    able = [type(each).__name__ for each in PRESETS.values() if backend in traits_of(each).backends]
    kinds = " and ".join(filter(None, [", ".join(able[:-1]), able[-1]]))
    where, remedy = {
        "gpu": ("The GPU", 'use device="cpu" (--device cpu)'),
        "spark": ("Spark", "use pc.fit on one machine"),
    }[backend]
    usual = f"{where} trains {kinds}, not {name}. Choose one of those"
    raise SettingsError(f"{traits.refusals.get(backend, usual)}, or {remedy}.")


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
