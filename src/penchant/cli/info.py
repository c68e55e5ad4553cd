"""`penchant info`."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from penchant.cli.model_options import ModelFile
from penchant.cli.output import Output
from penchant.cli.terminal import printable
from penchant.model.archive import open_archive
from penchant.model.registry import recipe_from_json, recipe_to_json


def info(model_file: ModelFile, output: Output) -> None:
    """Check a model file, and show its size, settings and findings."""
    output.keep(model_file)
    facts, findings = read_facts(model_file)
    if output.is_table:
        width = max(map(len, facts))
        for name, value in facts.items():
            print(f"{name:{width}}  {_readable(value)}")
        if findings:
            print("", *map(printable, findings), sep="\n")
    else:
        output.write_rows([facts | ({"findings": " ".join(findings)} if findings else {})])


def read_facts(path: Path) -> tuple[dict[str, Any], list[str]]:
    """Read a model file's facts and its fit's findings, without loading the model or Numba."""
    with open_archive(path) as members:
        members.check_integrity()
        header, counted = members.header, ("users", "items", "pairs", "labels", "hidden")
        losses, newest = list(map(float, header["losses"])), header["trained_until"]
        until = None if newest is None else np.datetime64(int(newest), "us").astype("M8[s]")
        attributes = [f"{name} ({kind})" for name, kind in header.get("catalogue", {}).items()]
        weighed = header.get("missing_weights")
        facts = {
            **recipe_to_json(recipe_from_json(header["recipe"])),
            **{name: int(header["counts"][name]) for name in counted},
            **({"like_above": float(header["like_above"])} if "like_above" in header else {}),
            **({"seen_events": ",".join(header["seen_events"])} if "seen_events" in header else {}),
            **({"catalogue": ", ".join(attributes)} if attributes else {}),
            **({"missing_weights": ", ".join(weighed)} if weighed else {}),
            "trained_until": None if until is None else f"{until}Z",
            "epochs_run": len(losses),
            "loss": losses[-1] if losses else None,
            "format_version": header["version"],
            "written_by": str(header["written_by"]),
        }
        return facts, [str(each) for each in header.get("findings", ())]


def _readable(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return "none" if value is None else json.dumps(value)
    if isinstance(value, float):
        return f"{value:.6g}"
    return f"{value:,}" if isinstance(value, int) else printable(value)
