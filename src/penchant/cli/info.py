"""`penchant info`."""

import json
from typing import Any

from penchant.cli.model_options import ModelFile
from penchant.cli.output import Output
from penchant.cli.terminal import printable
from penchant.model.registry import recipe_to_json


def info(model_file: ModelFile, output: Output) -> None:
    """Check a model file, and show its size and settings."""
    output.keep(model_file)

    from penchant.model.summary import read_summary

    summary = read_summary(model_file)
    until = summary.trained_until
    facts = {
        **recipe_to_json(summary.recipe),
        **summary.counts,
        "trained_until": None if until is None else f"{until.astype('M8[s]')}Z",
        "epochs_run": len(summary.losses),
        "loss": summary.losses[-1] if summary.losses else None,
        "format_version": summary.format_version,
        "written_by": summary.written_by,
    }
    if output.is_table:
        width = max(map(len, facts))
        for name, value in facts.items():
            print(f"{name:{width}}  {_readable(value)}")
    else:
        output.write_rows([facts])


def _readable(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return "none" if value is None else json.dumps(value)
    if isinstance(value, float):
        return f"{value:.6g}"
    return f"{value:,}" if isinstance(value, int) else printable(value)
