"""The options that say what `evaluate` compares."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from penchant.cli.data_options import EventOptions, SideTables
from penchant.cli.parsing import options_under
from penchant.cli.recipe_options import Settings, chosen_recipes
from penchant.cli.terminal import note
from penchant.errors import SettingsError
from penchant.model.recipe import Recipe

if TYPE_CHECKING:
    from penchant.data.interactions import Interactions
    from penchant.evaluation.comparison.contenders import Contender
    from penchant.evaluation.comparison.standings import Comparison
    from penchant.evaluation.protocols import Cut
    from penchant.metrics.criteria import Criteria

_USUAL_MODELS, _RATING_MODELS = ["blend", "eals", "ials"], ["bayes", "als"]
_choosing = options_under("Models")


@dataclass(frozen=True, kw_only=True)
class Lineup:
    """What to compare."""

    models: Annotated[
        list[str] | None,
        _choosing(
            "--model",
            "NAME",
            "blend, eals, ials, bayes, als, sgd, svdpp or timesvdpp; repeat for more. Default: "
            "blend, eals and ials, and bayes and als too if the values look like ratings.",
        ),
    ] = None
    recipe_files: Annotated[
        list[Path] | None,
        _choosing("--recipe", "FILE", "Settings as JSON, such as `penchant tune` writes."),
    ] = None
    baselines: Annotated[
        list[str] | None,
        _choosing(
            "--baseline",
            "NAME",
            "popular, trending, buy_again, biases, item_neighbours, user_neighbours, bpr or rcd; "
            "repeat for more. Default: those that suit the models and the data.",
        ),
    ] = None
    no_baselines: Annotated[bool, _choosing("--no-baselines", None, "Only the models.")] = False
    lists: Annotated[
        list[Path] | None,
        _choosing(
            "--lists",
            "FILE",
            "Another system's lists, with the columns user, rank and item; repeat for more.",
        ),
    ] = None
    settings: Settings

    def __post_init__(self) -> None:
        if self.baselines and self.no_baselines:
            raise SettingsError("--baseline and --no-baselines contradict each other. Give one.")

    def recipes(self, tables: SideTables, *, rated: bool) -> dict[str, Recipe]:
        usual = [] if self.recipe_files else _USUAL_MODELS + _RATING_MODELS * rated
        return chosen_recipes(self.models or usual, self.recipe_files or [], self.settings, tables)

    def as_in(self, comparison: "Comparison") -> "Lineup":
        """With no more baselines than that had, though less data might leave time for more."""
        names = [each.contender.baseline for each in comparison.results if each.contender.baseline]
        return replace(self, baselines=names, no_baselines=not names)

    def other_systems(
        self, data: "Interactions", events: EventOptions, tables: SideTables
    ) -> list["Contender"]:
        from penchant.data.interactions import log_of
        from penchant.data.ranked_lists import read_lists
        from penchant.evaluation.comparison.contenders import lists_contender

        roles = log_of(data).roles
        return [
            lists_contender(tables.read_beside(partial(read_lists, file, roles), events))
            for file in dict.fromkeys(self.lists or [])
        ]

    def contenders(
        self,
        recipes: dict[str, Recipe],
        parts: "Cut",
        criteria: "Criteria",
        seed: int,
        threads: int | None,
    ) -> list["Contender"]:
        from penchant.evaluation.comparison import contenders

        models, names = contenders.model_contenders(recipes, threads), self.baselines or []
        if not names and not self.no_baselines:
            fitting = contenders.fitting_baselines(models, parts.train, criteria)
            names = [name for name, quick in fitting.items() if quick]
            if slow := [name for name in fitting if name not in names]:
                note(f"Too slow on this much data, unless named by --baseline: {', '.join(slow)}.")
        return models + contenders.baseline_contenders(
            names, models, parts, criteria, seed, threads
        )
