"""`penchant trending`."""

from typing import Annotated

from typer import Option

from penchant.cli.model_options import Length, ModelFile, load_model
from penchant.cli.output import Output, list_columns
from penchant.cli.rule_options import RuleOptions
from penchant.cli.terminal import note


def trending(
    model_file: ModelFile,
    given: RuleOptions,
    output: Output,
    n: Length = 10,
    days: Annotated[
        float, Option("--days", metavar="X", help="How far to look back from the newest event.")
    ] = 7,
) -> None:
    """List the items that the most users have liked lately."""
    output.keep(model_file, *given.files)

    from penchant.model.trending import DAYS, trending_items

    DAYS.checked("--days", days)
    _, state = load_model(model_file)
    found = trending_items(state, n, days, given.rules(state))
    output.write([list_columns(found, labelled=bool(state.item_table.labels), source=False)])
    if not found.items:
        note("No item passes the filters.")
