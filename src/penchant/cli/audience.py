"""`penchant audience`."""

from typing import Annotated

from typer import Argument, Option

from penchant.cli.model_options import Length, ModelFile, check_item, item_name, load_model
from penchant.cli.output import Output, list_columns
from penchant.cli.terminal import note, printable


def audience(
    model_file: ModelFile,
    item: Annotated[str, Argument(metavar="ITEM", help="The item to find users for.")],
    output: Output,
    n: Length = 10,
    include_seen: Annotated[
        bool, Option("--include-seen", help="Also list the users who have seen the item.")
    ] = False,
) -> None:
    """List the users who are likeliest to want an item."""
    output.keep(model_file)
    model, state = load_model(model_file)
    check_item(state, item)
    found = model.audience(item, n, exclude_seen=not include_seen)
    if output.is_table:
        note(printable(f"Users for {item_name(state, item)}:"))
    output.write([list_columns(found, labelled=False, source=False, side="user")])
    if not state.warm_items()[state.items.row(item)]:
        note("No user likes or has rated this item, so it has no audience.")
    elif not found.ids:
        note("Every user has seen this item. Add --include-seen to list them.")
