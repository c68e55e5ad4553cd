"""`penchant fit`."""

import time
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
from typer import Option

import penchant as pc
from penchant.cli.data_options import DataFiles, EventOptions, SideTables
from penchant.cli.model_options import note_unknown_items
from penchant.cli.output import check_destination, check_model_name, check_replaces_a_model
from penchant.cli.recipe_options import Device, RecipeOptions, Threads
from penchant.cli.scoring_options import note_ratings
from penchant.cli.terminal import counted, note
from penchant.model.recipe import Recipe, traits_of

if TYPE_CHECKING:
    from penchant.model.state import ModelState


def fit(
    files: DataFiles,
    output: Annotated[
        Path, Option("--output", "-o", metavar="MODEL", help="The model file to write.")
    ],
    events: EventOptions,
    tables: SideTables,
    recipe: RecipeOptions,
    start_from: Annotated[
        Path | None,
        Option("--start-from", metavar="MODEL", help="Start from this model's factors."),
    ] = None,
    validation: Annotated[
        Path | None,
        Option("--validation", metavar="FILE", help="Stop when these events stop gaining."),
    ] = None,
    hide: Annotated[
        list[str] | None,
        Option("--hide", metavar="ITEM", help="Keep this item out of every list; repeat for more."),
    ] = None,
    hide_from: Annotated[
        Path | None, Option("--hide-from", metavar="FILE", help="Hide these, one on each line.")
    ] = None,
    threads: Threads = None,
    device: Device = "cpu",
) -> None:
    """Train a model on a file of events."""
    chosen = recipe.chosen(tables)
    check_model_name(output)
    check_destination(
        output, sources=[*files, *tables.files, recipe.recipe_file, validation, hide_from]
    )
    check_replaces_a_model(output)
    if validation is not None:
        validation.expanduser().stat()  # a mistyped name is better found before the events are read

    from penchant.model.frozen import state_of
    from penchant.training.trainer import check_device

    check_device(device, chosen)
    hidden = _items_to_hide(hide or [], hide_from)
    start = None if start_from is None else pc.load(start_from)
    # Handed over with pop, so that `pc.fit` can free the events once it has merged them.
    data = [tables.added_to(events.read(files), events)]
    _advise(data[0], chosen, is_default=recipe.model is None and recipe.recipe_file is None)
    held_out = None if validation is None else events.read([validation])

    started = time.perf_counter()
    with warnings.catch_warnings(record=True) as cautions:
        warnings.simplefilter("always", UserWarning)
        model = pc.fit(
            data.pop(),
            chosen,
            threads=threads,
            device=device,
            start_from=start,
            validation=held_out,
        )
    seconds = time.perf_counter() - started
    if hidden:
        _hide(state_of(model), hidden)
    model.save(output)
    note(
        f"Trained {type(chosen).__name__} with {counted(chosen.factors, 'factor')} for "
        f"{counted(len(model.losses), 'epoch')} in {seconds:.1f} s. Saved {output}."
    )
    for finding in state_of(model).scorer.findings:
        note(finding)
    for caution in cautions:
        note(str(caution.message))


def _items_to_hide(typed: list[str], file: Path | None) -> list[str]:
    """Read and checked before the events, so that a slip does not cost a fit."""
    from penchant.data.id_lists import read_item_list
    from penchant.data.ids import IdIndex, key_of

    items = typed + ([] if file is None else read_item_list(file, IdIndex(np.arange(0))))
    for item in items:
        key_of(item)
    return items


def _hide(state: "ModelState", items: list[str]) -> None:
    """An item that is not known yet is hidden too, for when it arrives."""
    from penchant.data.id_lists import as_known

    items = as_known(np.array(items, object), state.items).tolist()
    note_unknown_items(state, items, "items to hide")
    state.item_table.hide(items)


def _advise(data: "pc.Interactions", recipe: Recipe, *, is_default: bool) -> None:
    """Say where another model or flag is likely to suit these events better."""
    from penchant.data.interactions import log_of
    from penchant.data.ratings import looks_like_ratings

    log = log_of(data)
    has_times = log.times is not None
    if is_default:
        note_ratings(data)
        if has_times:
            note("The events have times, so --model blend is likely to give better lists.")
    if traits_of(recipe).follows_visits and looks_like_ratings(log):
        note(
            f"The column {log.roles.get('value')!r} looks like ratings, and even a low one counts "
            "as interest. To count the low ones as dislikes, add a rule such as --like-above 3.5."
        )
    if asdict(recipe).get("ordered") is False and not has_times:
        note(
            "The events have no times, so the order of the rows is ignored. "
            "If each user's rows run from oldest to newest, add --ordered."
        )
