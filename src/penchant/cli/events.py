"""`penchant events`."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from typer import Option

from penchant.cli.client import ServerUrl, call
from penchant.cli.output import Output
from penchant.errors import DataError
from penchant.tables.formulas import guarded

Page = dict[str, np.ndarray]

_KINDS = {"user": object, "item": object, "value": float, "weight": float, "event": object}


def events(
    url: ServerUrl,
    output: Output,
    since: Annotated[
        str | None,
        Option("--since", metavar="TIME", help="Only events with a later time than this one."),
    ] = None,
) -> None:
    """Export the events in a server's log, as a table that `fit` reads."""
    pages = _pages(url, since)
    output.write(map(_checked_for_csv, pages) if output.is_delimited else pages)


def _checked_for_csv(page: Page) -> Page:
    """CSV guards what looks like a formula, and `fit` drops the spaces round a cell."""
    for given in {*page["user"], *page["item"]}:
        if guarded(given).strip() != given:
            raise DataError(
                f"The id {given!r:.80} would not be read back from CSV as it is. "
                "Write a .parquet or .jsonl file."
            )
    return page


def _pages(url: str, since: str | None) -> Iterator[Page]:
    cursor = 0
    while cursor is not None:
        page = call(url, "GET", "/v1/events", query={"since": since, "cursor": cursor})
        rows, cursor = page["events"], page["cursor"]
        columns = {name: np.array([row[name] for row in rows], of) for name, of in _KINDS.items()}
        columns["time"] = np.array([row["time"].removesuffix("Z") for row in rows], "M8[us]")
        yield columns
