"""`penchant tune`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from penchant.cli.data_options import DataFiles, EventOptions, SideTables
from penchant.cli.output import check_destination
from penchant.cli.recipe_options import RecipeOptions, Threads, given_settings
from penchant.cli.scoring_options import ScoringOptions, describe_cut, note_ratings, scoring_option
from penchant.cli.terminal import counted, note
from penchant.files import replacing
from penchant.model.recipe import Recipe
from penchant.model.registry import recipe_to_json

if TYPE_CHECKING:
    from penchant.evaluation.tuning.trials import Trials


def tune(
    files: DataFiles,
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="FILE", help="The JSON file to write, for fit --recipe."),
    ],
    events: EventOptions,
    tables: SideTables,
    recipe: RecipeOptions,
    scoring: ScoringOptions,
    split: Annotated[
        Literal["last", "time", "random"] | None,
        scoring_option("--split", None, "How to cut validation events. Default: to suit the data."),
    ] = None,
    trials: Annotated[
        int | None,
        Option("--trials", metavar="N", min=1, help="The most trials. Default: 40, or --seconds."),
    ] = None,
    seconds: Annotated[
        float | None, Option("--seconds", metavar="X", help="The most time to search for.")
    ] = None,
    threads: Threads = None,
) -> None:
    """Search for better settings. Those given as flags stay as they are."""
    chosen = recipe.chosen(tables)
    check_destination(output, sources=[*files, *tables.files])

    from penchant.evaluation.tuning.tuner import Tuner

    tuner = Tuner(
        chosen,
        metric=scoring.metric,
        trials=trials,
        seconds=seconds,
        seed=chosen.seed,
        keep=given_settings(recipe.settings),
        criteria=scoring.criteria(),
        threads=threads,
    )
    data = tables.added_to(events.read(files), events, to_split=True)
    parts = tuner.validation_cut(data, split)
    describe_cut(parts)
    if not (recipe.model or recipe.recipe_file):
        note_ratings(data)

    def after_trial(so_far: "Trials") -> None:
        trial, first = so_far.done[-1], so_far.done[0]
        score = "no score" if trial.score is None else f"{tuner.metric} {trial.score:.4f}"
        state = "best so far" if trial is so_far.best else trial.state
        remark = "" if state == "complete" else f", {state}"
        changes = _changes(first.recipe, trial.recipe)
        note(f"Trial {len(so_far.done)}: {score}{remark} ({changes}).")
        if trial is so_far.best:  # an interrupted search still leaves its best
            with replacing(output) as draft:
                draft.write_text(json.dumps(recipe_to_json(trial.recipe), indent=2) + "\n")

    result = tuner.run(parts, after_trial)
    first = result.trials[0]
    start = "" if first.state != "complete" else f", from {first.score:.4f} at the start"
    note(
        f"Best {tuner.metric} in {counted(len(result.trials), 'trial')}: "
        f"{result.score:.4f}{start}.\nSaved {output}. Pass it to `penchant fit --recipe`."
    )


def _changes(start: Recipe, recipe: Recipe) -> str:
    before = asdict(start)
    changed = [f"{name} {value}" for name, value in asdict(recipe).items() if value != before[name]]
    return ", ".join(changed) or "the starting settings"
