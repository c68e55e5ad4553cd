"""`penchant predict`."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Argument, Option

from penchant.cli.data_options import PairOptions
from penchant.cli.model_options import (
    TIME_HELP,
    AsIfSeenListed,
    ModelFile,
    Recent,
    Unknown,
    load_model,
    note_unused_occasion,
)
from penchant.cli.output import Output
from penchant.cli.terminal import counted, note
from penchant.errors import SettingsError
from penchant.model.recipe import traits_of
from penchant.parallel import spans

_CHUNK_ROWS = 2**16


def predict(
    model_file: ModelFile,
    pairs_file: Annotated[
        Path, Argument(metavar="PAIRS", help="A file of users and items, and perhaps times.")
    ],
    reading: PairOptions,
    output: Output,
    recent: Recent = None,
    include_seen: AsIfSeenListed = False,
    at: Annotated[
        str | None,
        Option("--at", metavar="TIME", help=f"{TIME_HELP} It replaces the file's times."),
    ] = None,
    coverage: Annotated[
        float | None,
        Option(
            "--coverage",
            metavar="SHARE",
            help="For bayes: add a low and a high that hold this share of ratings, such as 0.9.",
        ),
    ] = None,
    unknown: Unknown = "fallback",
) -> None:
    """Score each pair of user and item in a file."""
    if at is not None and reading.time is not None:
        raise SettingsError("--at and --time COL each give the pairs' times. Give one.")
    output.keep(model_file, pairs_file)

    from penchant.data.id_lists import as_known
    from penchant.data.interactions import log_of
    from penchant.data.reading import read_pairs
    from penchant.model.arguments import one_time
    from penchant.model.intervals import check_coverage

    model, state = load_model(model_file)
    if coverage is not None:
        check_coverage(coverage, model.recipe)
    arguments, moment = reading.pair_arguments(), one_time(at, state.trained_until)
    if at is not None or (reading.time is None and not traits_of(model.recipe).uses_time):
        arguments["time"] = False  # times that go unused should not stop the reading
    data = read_pairs(pairs_file, **arguments)
    for suggestion in log_of(data).suggestions:
        note(suggestion)
    pairs = data.columns()
    sides = {"user": state.users, "item": state.items}
    pairs |= {side: as_known(pairs[side], ids) for side, ids in sides.items()}
    if moment is not None:
        pairs["time"] = np.full(len(data), moment, "M8[us]")
    ids = pairs["user"], pairs["item"]
    options: dict[str, Any] = {"times": pairs.get("time"), "recent": recent, "unknown": unknown}
    pairs["score"] = model.predict(*ids, exclude_seen=not include_seen, **options)
    if coverage is not None:
        pairs["low"], pairs["high"] = model.predict_interval(*ids, coverage=coverage, **options)
    note_unused_occasion(state, recent, at, "--at")
    output.write(
        {name: column[start:stop] for name, column in pairs.items()}
        for start, stop in spans(max(len(pairs["score"]), 1), _CHUNK_ROWS)
    )

    for side, known in sides.items():
        if count := int(np.count_nonzero(known.rows(pairs[side]) < 0)):
            note(f"The {side} is new to the model in {counted(count, 'pair')}.")
