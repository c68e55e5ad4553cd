"""`penchant similar`."""

from typing import Annotated

from typer import Argument

from penchant.cli.model_options import Filters, Length, ModelFile, check_item, item_name, load_model
from penchant.cli.output import Output, list_columns
from penchant.cli.terminal import note, printable


def similar(
    model_file: ModelFile,
    item: Annotated[str, Argument(metavar="ITEM", help="The item to find neighbours of.")],
    filters: Filters,
    output: Output,
    n: Length = 10,
) -> None:
    """List the items most like an item."""
    output.keep(model_file, *filters.files)

    from penchant.model.listing import Lister

    _, state = load_model(model_file)
    check_item(state, item)
    found = Lister(state, n, filters.rules(state)).near_item(item)
    if output.is_table:
        note(printable(f"Items like {item_name(state, item)}:"))
    output.write([list_columns(found, labelled=bool(state.item_table.labels), source=False)])
    if not state.item_table.audience[state.items.row(item), 0]:
        note("No user likes or has rated this item, so it has no neighbours.")
    elif not found.items:
        note("No item passes the filters.")
