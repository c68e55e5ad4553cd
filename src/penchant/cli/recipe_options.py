"""The options that choose a recipe, with a flag for each setting that any recipe declares."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, make_dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from penchant.cli.data_options import SideTables
from penchant.cli.parsing import options_under
from penchant.errors import SettingsError
from penchant.model.recipe import Recipe, Spec, specs_of, traits_of
from penchant.model.registry import PRESETS, recipe_from_json
from penchant.parallel import thread_count

DEFAULT_MODEL = "eals"
_MAX_RECIPE_BYTES = 2**16
_FOR_RATINGS = [name for name, each in PRESETS.items() if traits_of(each).predicts_ratings]
_MODEL_HELP = (
    f"For clicks and purchases: {', '.join(name for name in PRESETS if name not in _FOR_RATINGS)}. "
    f"For ratings: {', '.join(_FOR_RATINGS)}. Default: {DEFAULT_MODEL}; blend is usually better, "
    "and for ratings bayes."
)
_choosing, _setting = options_under("Model"), options_under("Settings")


def _limit_reading(context: Context, threads: int | None) -> int | None:
    if threads is not None:
        from penchant.tables.threads import reading_threads

        context.with_resource(reading_threads(thread_count(threads)))
    return threads


# Holds the reading and writing of files to that many threads. The command passes it on to the rest.
Threads = Annotated[
    int | None,
    Option("--threads", metavar="N", help="Cores to use. Default: all.", callback=_limit_reading),
]
Device = Annotated[
    str, Option("--device", metavar="NAME", help="cpu, or cuda with the gpu extra installed.")
]


def flag_of(setting: str) -> str:
    return "--" + setting.replace("_", "-")


def _models_with(setting: str) -> list[str]:
    return [name for name, recipe in PRESETS.items() if setting in specs_of(type(recipe))]


def _defaults(setting: str) -> str:
    """Such as "64", or "10 (eals, ials), 15 (als)"."""
    models: dict[Any, list[str]] = {}
    for model in _models_with(setting):
        models.setdefault(getattr(PRESETS[model], setting), []).append(model)
    shared = len(models) == 1
    return ", ".join(
        str(default) if shared else f"{default} ({', '.join(names)})"
        for default, names in models.items()
        if default is not None
    )


def _setting_option(name: str, spec: Spec) -> Any:
    flag, kind, models = flag_of(name), spec.kind, _models_with(name)
    metavar: str | None = "N" if kind is int else "X"
    remarks = [] if len(models) == len(PRESETS) else [f"For {', '.join(models)}."]
    if spec.choices:
        metavar, remarks = "NAME", [f"One of {', '.join(spec.choices)}.", *remarks]
    if kind is bool:
        flag, metavar = f"{flag}/--no-{flag[2:]}", None
    elif defaults := _defaults(name):
        remarks.append(f"Default: {defaults}.")
    return Annotated[kind | None, _setting(flag, metavar, " ".join([spec.help, *remarks]))]


_SPECS = {
    name: spec
    for recipe in PRESETS.values()
    for name, spec in specs_of(type(recipe)).items()
    if name != "attributes"  # --attributes takes the file, and that switches it on
}
if TYPE_CHECKING:
    Settings = Any
else:
    Settings = make_dataclass(
        "Settings",
        [(name, _setting_option(name, spec), field(default=None)) for name, spec in _SPECS.items()],
    )


def given_settings(settings: Settings) -> dict[str, Any]:
    """The settings that were typed."""
    return {name: value for name, value in vars(settings).items() if value is not None}


@dataclass(frozen=True, kw_only=True)
class RecipeOptions:
    """One recipe: --model or --recipe, and settings on top."""

    model: Annotated[str | None, _choosing("--model", "NAME", _MODEL_HELP)] = None
    recipe_file: Annotated[
        Path | None,
        _choosing(
            "--recipe",
            "FILE",
            "Settings as JSON, such as `penchant tune` writes. Flags override them.",
        ),
    ] = None
    settings: Settings

    def chosen(self, tables: SideTables) -> Recipe:
        if self.model is not None and self.recipe_file is not None:
            raise SettingsError("--model and --recipe each choose the model. Give one.")
        models = [] if self.model is None else [self.model]
        files = [] if self.recipe_file is None else [self.recipe_file]
        (recipe,) = chosen_recipes(models, files, self.settings, tables).values()
        return recipe


def chosen_recipes(
    models: Sequence[str], files: Sequence[Path], settings: Settings, tables: SideTables
) -> dict[str, Recipe]:
    """Recipes by the name typed. A flag applies to those that have it, and one of them must."""
    recipes = {name: _preset(name) for name in models}
    recipes |= {str(file): _recipe_in(file) for file in files}
    recipes = recipes or {DEFAULT_MODEL: PRESETS[DEFAULT_MODEL]}

    changes = given_settings(settings)
    flags = {name: flag_of("no_" * (value is False) + name) for name, value in changes.items()}
    if tables.attributes is not None:
        changes["attributes"], flags["attributes"] = True, "--attributes"
    if tables.history_log is not None:
        if changes.get("history") is False:
            raise SettingsError("--history-log and --no-history contradict each other. Give one.")
        changes["history"], flags["history"] = True, "--history-log"
    for name in changes:
        if not any(name in specs_of(type(recipe)) for recipe in recipes.values()):
            raise _does_not_apply(flags[name], recipes, _models_with(name))
    if tables.exposure is not None and not any(
        traits_of(each).uses_exposure for each in recipes.values()
    ):
        raise _does_not_apply("--exposure", recipes, ["eals"])
    if tables.user_missing_weights is not None:
        if not any(traits_of(each).uses_missing_weights for each in recipes.values()):
            raise _does_not_apply("--user-missing-weights", recipes, ["eals"])
        if "popularity_exponent" in changes:
            raise SettingsError(
                "Missing weights replace the weighting by popularity. Leave out "
                "--popularity-exponent, or multiply the items' weights by their popularity."
            )
    return {name: _changed(recipe, changes) for name, recipe in recipes.items()}


def _does_not_apply(flag: str, chosen: Mapping[str, Recipe], others: list[str]) -> SettingsError:
    return SettingsError(
        f"{flag} does not apply to {' or '.join(chosen)}. "
        f"Leave it out, or use --model {' or '.join(others)}."
    )


def _changed(recipe: Recipe, changes: Mapping[str, Any]) -> Recipe:
    specs = specs_of(type(recipe))
    checked: dict[str, Any] = {
        name: specs[name].checked(flag_of(name), value)
        for name, value in changes.items()
        if name in specs
    }
    return replace(recipe, **checked)


def _preset(name: str) -> Recipe:
    if name.lower() not in PRESETS:
        raise SettingsError(f"--model must be one of {', '.join(PRESETS)}; got {name!r:.80}.")
    return PRESETS[name.lower()]


def _recipe_in(path: Path) -> Recipe:
    with path.open("rb") as file:
        content = file.read(_MAX_RECIPE_BYTES)
    try:
        described = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise SettingsError(
            f'{path} is not a recipe ({error}). Write JSON: {{"kind": "EALS", "factors": 32}}.'
        ) from None
    try:
        return recipe_from_json(described)
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from None
