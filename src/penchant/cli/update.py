"""`penchant update`."""

import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import penchant as pc
from penchant.cli.data_options import EventOptions, SideTables
from penchant.cli.model_options import ModelFile
from penchant.cli.output import check_destination
from penchant.cli.terminal import counted, note, printable
from penchant.errors import DataError, SettingsError
from penchant.model.recipe import traits_of

if TYPE_CHECKING:
    from penchant.data.item_changes import ItemChange
    from penchant.data.log import EventLog
    from penchant.model.state import ModelState
    from penchant.online.checking import CheckedEvents
    from penchant.online.hosted import HostedModel

_STEP = 10_000  # events between redraws of the progress bar


@dataclass(frozen=True)
class Descriptions(SideTables):
    """The side tables that a trained model can take in."""

    history_log: None = field(default=None, init=False)

    def item_change(self, live: "HostedModel", events: EventOptions) -> "ItemChange":
        """What --items changes. It is read by the model's kinds, and an empty cell clears one."""
        from penchant.data.side_tables import SideSource

        def read(delimiter: str | None, encoding: str | None) -> "ItemChange":
            side = SideSource(self.items, self.items_column or None, delimiter, encoding, True)
            return live.check_items(side, self.kinds, online=False)

        return self._read(read, events, "--items-column")


def update(
    model: ModelFile,
    output: Annotated[
        Path, Option("--output", "-o", metavar="MODEL", help="The file to write; it may be MODEL.")
    ],
    events: EventOptions,
    tables: Descriptions,
    files: Annotated[
        list[Path] | None,
        Argument(metavar="[EVENTS]...", help="New events, in any form that fit reads."),
    ] = None,
    new_event_weight: Annotated[
        float | None,
        Option("--new-event-weight", metavar="X", help="A lasting weight for new events."),
    ] = None,
    refit: Annotated[
        bool, Option("--refit", help="Then train full epochs on all events, old and new.")
    ] = False,
) -> None:
    """Teach a model new events, or change its catalogue, without retraining it."""
    if not files and tables.files != [tables.items]:
        raise SettingsError("Name a file of events, or give only --items FILE.")
    check_destination(output, sources=[*(files or ()), *tables.files])

    from penchant.online.emphasis import NEW_EVENT_WEIGHT
    from penchant.online.hosted import HostedModel

    if new_event_weight is not None:
        NEW_EVENT_WEIGHT.checked("--new-event-weight", new_event_weight)
    live = HostedModel(pc.load(model), new_event_weight=new_event_weight)
    before = live.counts()
    _check_tables(tables, live.state)
    change = tables.item_change(live, events) if tables.items else None
    others = replace(tables, items=None, items_column=None, kind=None)
    log, batch = _checked_events(live, files, events, others) if files else (None, None)

    started = time.perf_counter()
    if log is not None:  # first, so that the catalogue's new items find their missing weights
        live.take_side_tables(log)
    if change is not None:
        live.change_items(change)
        names = ", ".join(map(printable, change.attributes))
        note(f"Took attributes for {counted(len(change.ids), 'item')}: {names}.")
        _note_standing(change, live.state)
    if batch is not None:
        _learn(live, batch)
    if refit:
        live.refit()
    seconds = time.perf_counter() - started
    live.save(output)
    users, items = (live.counts()[side] - before[side] for side in ("users", "items"))
    note(
        f"Learned {counted(len(batch or ()), 'event')}, with {counted(users, 'new user')} and "
        f"{counted(items, 'new item')},{' and refitted' * refit} in {seconds:.1f} s. "
        f"Saved {output}."
    )


def _checked_events(
    live: "HostedModel", files: list[Path], events: EventOptions, tables: SideTables
) -> tuple["EventLog", "CheckedEvents"]:
    from penchant.data.interactions import log_of
    from penchant.online.checking import BadEvent

    data = events.read(files, known_event_values=live.state.meanings.event_values)
    log = log_of(tables.added_to(data, events))
    try:
        batch = live.check_scale(live.check_log(log))
    except BadEvent as bad:
        user, item = log.users.take(log.user_rows), log.items.take(log.item_rows)
        raise DataError(
            f"Event {bad.position + 1:,}, of the user {user.item(bad.position)!r:.80} and the "
            f"item {item.item(bad.position)!r:.80}: {bad.problem}"
        ) from None
    _note_doubts(log, live.state)
    return log, batch


def _learn(live: "HostedModel", batch: "CheckedEvents") -> None:
    from penchant.parallel import spans
    from penchant.progress import progress_bar

    steps = spans(len(batch), _STEP)
    with progress_bar("Learning", len(steps), None if len(steps) > 1 else False) as advance:
        for start, stop in steps:
            live.learn(batch[start:stop])
            advance(f"{stop:,} events")


def _check_tables(tables: SideTables, state: "ModelState") -> None:
    for flag, file, used in (
        ("--attributes", tables.attributes, traits_of(state.scorer.recipe).uses_attributes),
        ("--exposure", tables.exposure, state.item_table.exposure),
        ("--user-missing-weights", tables.user_missing_weights, state.missing_weights),
    ):
        if file is not None and not used:
            raise SettingsError(
                f"The model was fitted without {flag}. Leave it out, or fit again with it."
            )


def _note_standing(change: "ItemChange", state: "ModelState") -> None:
    rows, columns = state.items.rows(change.ids.values), state.item_table.catalogue.columns
    marks = (columns[name].online[rows[new.places]] for name, new in change.attributes.items())
    if standing := sum(int(each.sum()) for each in marks):
        note(f"Kept {counted(standing, 'value')} set online, which no file replaces.")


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
