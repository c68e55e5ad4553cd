"""`penchant update`."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import penchant as pc
from penchant.cli.data_options import EventOptions, SideTables
from penchant.cli.model_options import ModelFile
from penchant.cli.output import check_destination
from penchant.cli.terminal import counted, note
from penchant.errors import DataError, SettingsError
from penchant.model.recipe import traits_of

if TYPE_CHECKING:
    from penchant.data.log import EventLog
    from penchant.model.state import ModelState

_STEP = 10_000  # events between redraws of the progress bar


@dataclass(frozen=True)
class Descriptions(SideTables):
    """The side tables that a trained model can take in."""

    history_log: None = field(default=None, init=False)


def update(
    model: ModelFile,
    files: Annotated[
        list[Path], Argument(metavar="EVENTS", help="New events, in any form that fit reads.")
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="MODEL", help="The file to write; it may be MODEL.")
    ],
    events: EventOptions,
    tables: Descriptions,
    new_event_weight: Annotated[
        float | None,
        Option("--new-event-weight", metavar="X", help="How many times more a new event weighs."),
    ] = None,
    refit: Annotated[
        bool, Option("--refit", help="Then train full epochs on all events, old and new.")
    ] = False,
) -> None:
    """Teach a model new events, without retraining it."""
    check_destination(output, sources=[*files, *tables.files])

    from penchant.data.interactions import log_of
    from penchant.online.checking import BadEvent
    from penchant.online.hosted import HostedModel
    from penchant.online.model import NEW_EVENT_WEIGHT
    from penchant.parallel import spans
    from penchant.progress import progress_bar

    if new_event_weight is not None:
        NEW_EVENT_WEIGHT.checked("--new-event-weight", new_event_weight)
    live = HostedModel(pc.load(model), new_event_weight=new_event_weight)
    state, before = live.state, live.counts()
    _check_tables(tables, state)
    data = events.read(files, known_event_values=state.meanings.event_values)
    log = log_of(tables.added_to(data, events))
    try:
        batch = live.check_scale(live.check_log(log))
    except BadEvent as bad:
        user, item = log.users.take(log.user_rows), log.items.take(log.item_rows)
        raise DataError(
            f"Event {bad.position + 1:,}, of the user {user.item(bad.position)!r:.80} and the "
            f"item {item.item(bad.position)!r:.80}: {bad.problem}"
        ) from None
    _note_doubts(log, state)

    started = time.perf_counter()
    live.take_side_tables(log)
    steps = spans(len(batch), _STEP)
    with progress_bar("Learning", len(steps), None if len(steps) > 1 else False) as advance:
        for start, stop in steps:
            live.learn(batch[start:stop])
            advance(f"{stop:,} events")
    if refit:
        live.refit()
    seconds = time.perf_counter() - started
    live.save(output)
    users, items = (live.counts()[side] - before[side] for side in ("users", "items"))
    note(
        f"Learned {counted(len(batch), 'event')}, with {counted(users, 'new user')} and "
        f"{counted(items, 'new item')},{' and refitted' * refit} in {seconds:.1f} s. "
        f"Saved {output}."
    )


def _check_tables(tables: SideTables, state: "ModelState") -> None:
    for flag, file, used in (
        ("--attributes", tables.attributes, traits_of(state.scorer.recipe).uses_attributes),
        ("--exposure", tables.exposure, state.item_table.exposure),
    ):
        if file is not None and not used:
            raise SettingsError(
                f"The model was fitted without {flag}. Leave it out, or fit again with it."
            )


def _note_doubts(log: "EventLog", state: "ModelState") -> None:
    """Neither is an error, and either could spoil a model unnoticed."""
    newest = state.trained_until
    if newest is not None and log.times is not None and (old := int((log.times <= newest).sum())):
        note(
            f"{old:,} of the events are no newer than the model's newest. "
            "If it has learned them before, they now count twice."
        )
    if state.meanings.event_values and log.values is None:
        note("Each event counts 1. If they have types, name that column with --event.")
