"""`penchant deploy`."""

from typing import Annotated, Any

from typer import Option

from penchant.cli.client import ServerUrl, call
from penchant.cli.model_options import ModelFile
from penchant.cli.terminal import note, printable
from penchant.model.archive import open_model_file


def deploy(
    model_file: ModelFile,
    url: ServerUrl,
    force: Annotated[
        bool,
        Option("--force", help="Even if it looks badly trained, or events would be lost."),
    ] = False,
) -> None:
    """Move a running server, and all its replicas, to a newly trained model."""
    with open_model_file(model_file) as file:
        query = {"force": "true" if force else None}
        print_outcome(call(url, "PUT", "/v1/model", query=query, upload=file))


def print_outcome(outcome: dict[str, Any]) -> None:
    for each in outcome["notes"]:
        note(each)
    print(f"Model {printable(outcome['model_id'])} is live.")
