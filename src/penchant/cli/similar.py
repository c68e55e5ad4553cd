"""`penchant similar`."""

from typing import Annotated

from typer import Argument, BadParameter, Option

from penchant.cli.model_options import Length, ModelFile, check_item, item_name, load_model
from penchant.cli.output import Output, list_columns
from penchant.cli.recipe_options import Threads
from penchant.cli.rule_options import RuleOptions
from penchant.cli.terminal import note, printable


def similar(
    model_file: ModelFile,
    given: RuleOptions,
    output: Output,
    item: Annotated[
        str | None, Argument(metavar="ITEM", help="The item to find neighbours of.")
    ] = None,
    everything: Annotated[bool, Option("--all", help="A list for every item.")] = False,
    n: Length = 10,
    threads: Threads = None,
) -> None:
    """List the items most like an item, or like each item."""
    if everything == (item is not None):
        raise BadParameter("Give either an item's id or --all.", param_hint="ITEM")
    output.keep(model_file, *given.files)

    from penchant.model.similar import Neighbours

    _, state = load_model(model_file)
    if item is None:
        output.write(Neighbours(state, n, given.rules(state)).column_chunks(threads))
        return
    check_item(state, item)
    found = Neighbours(state, n, given.rules(state)).of(item)
    if output.is_table:
        note(printable(f"Items like {item_name(state, item)}:"))
    output.write([list_columns(found, labelled=bool(state.item_table.labels), source=False)])
    if not state.warm_items()[state.items.row(item)]:
        note("No user likes or has rated this item, so it has no neighbours.")
    elif not found.items:
        note("No item passes the filters.")
