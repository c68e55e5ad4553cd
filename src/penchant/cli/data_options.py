"""The options that say how to read events and side tables."""

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from typer import Argument

from penchant.cli.parsing import options_under
from penchant.cli.terminal import counted, note, printable
from penchant.errors import DataError, SettingsError

if TYPE_CHECKING:
    from penchant.data.interactions import Interactions
    from penchant.data.log import EventLog

_NAMED_COLUMNS = 12

Read = TypeVar("Read")

DataFiles = Annotated[
    list[Path],
    Argument(
        metavar="DATA",
        help="Events: delimited text, Parquet, JSON Lines, xlsx, or a folder of parts.",
    ),
]
_reading, _side = options_under("Reading"), options_under("Side tables")


@dataclass(frozen=True)
class PairOptions:
    """What any file of users and items may need."""

    user: Annotated[
        str | None, _reading("--user", "COL", "The user column: a name, or a position from 0.")
    ] = None
    item: Annotated[str | None, _reading("--item", "COL", "The item column.")] = None
    time: Annotated[str | None, _reading("--time", "COL", "The time column.")] = None
    no_time: Annotated[bool, _reading("--no-time", None, "Ignore times.")] = False
    time_format: Annotated[
        str | None, _reading("--time-format", "FORMAT", "How dates are written, as in %d/%m/%Y.")
    ] = None
    delimiter: Annotated[
        str | None, _reading("--delimiter", "TEXT", "What separates cells, as in ';' or tab.")
    ] = None
    encoding: Annotated[
        str | None, _reading("--encoding", "NAME", "The encoding, if not UTF-8, as in cp1252.")
    ] = None

    def pair_arguments(self) -> dict[str, Any]:
        return {
            "user": self.user,
            "item": self.item,
            "time": _column("time", self.time, self.no_time),
            "time_format": self.time_format,
            "delimiter": self.delimiter,
            "encoding": self.encoding,
        }


@dataclass(frozen=True)
class EventOptions(PairOptions):
    """The arguments of `pc.read`."""

    value: Annotated[
        str | None, _reading("--value", "COL", "The column of ratings, counts or quantities.")
    ] = None
    no_value: Annotated[bool, _reading("--no-value", None, "Count each event as 1.")] = False
    weight: Annotated[
        str | None, _reading("--weight", "COL", "The column of how far to trust each event.")
    ] = None
    event: Annotated[str | None, _reading("--event", "COL", "The column of event types.")] = None
    event_values: Annotated[
        str | None,
        _reading("--event-values", "TYPE=N,...", "Each type's value, as in view=1,buy=5."),
    ] = None
    seen_events: Annotated[
        str | None,
        _reading("--seen-events", "TYPE,...", "The only types that take an item out of lists."),
    ] = None
    like_above: Annotated[
        float | None,
        _reading("--like-above", "X", "Take ratings above this as likes, and others as dislikes."),
    ] = None
    skip_bad_rows: Annotated[
        bool, _reading("--skip-bad-rows", None, "Leave out and count rows that cannot be used.")
    ] = False

    def read(
        self, files: Sequence[Path], *, known_event_values: Mapping[str, float] | None = None
    ) -> "Interactions":
        """Read events and say what was read. `--event` alone uses `known_event_values`."""
        from penchant.data.interactions import log_of
        from penchant.data.reading import read

        event_values = _event_values(self.event_values)
        if event_values is None and self.event is not None:
            event_values = dict(known_event_values or {}) or None
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # the report has them
            data = read(
                files[0] if len(files) == 1 else list(files),
                value=_column("value", self.value, self.no_value),
                weight=self.weight,
                event=self.event,
                event_values=event_values,
                seen_events=None if self.seen_events is None else self.seen_events.split(","),
                like_above=self.like_above,
                on_bad_rows="skip" if self.skip_bad_rows else "error",
                **self.pair_arguments(),
            )
        _report(log_of(data), files)
        return data


@dataclass(frozen=True)
class SideTables:
    """The `with_` methods of `Interactions`. The first column of each table is the id."""

    items: Annotated[
        Path | None, _side("--items", "FILE", "The catalogue: an item's id, then its attributes.")
    ] = None
    items_column: Annotated[
        list[str] | None,
        _side("--items-column", "COL", "An attribute to use; repeat for more. Default: all."),
    ] = None
    kind: Annotated[
        list[str] | None,
        _side(
            "--kind", "NAME=KIND", "Take it as number, flag, category, categories, text or vector."
        ),
    ] = None
    labels: Annotated[
        Path | None, _side("--labels", "FILE", "Items' names. The first column is the id.")
    ] = None
    label_column: Annotated[
        list[str] | None, _side("--label-column", "COL", "The column of names to use.")
    ] = None
    exposure: Annotated[
        Path | None, _side("--exposure", "FILE", "How often each item was shown (eals).")
    ] = None
    exposure_column: Annotated[
        str | None, _side("--exposure-column", "COL", "The column of exposures to use.")
    ] = None
    user_missing_weights: Annotated[
        Path | None,
        _side("--user-missing-weights", "FILE", "When or where each user could see items (eals)."),
    ] = None
    item_missing_weights: Annotated[
        Path | None,
        _side("--item-missing-weights", "FILE", "The same columns for items: when or where shown."),
    ] = None
    attributes: Annotated[
        Path | None, _side("--attributes", "FILE", "Users' attributes (bayes, sgd, svdpp).")
    ] = None
    attribute_column: Annotated[
        list[str] | None,
        _side("--attribute-column", "COL", "An attribute to use; repeat for more. Default: all."),
    ] = None
    history_log: Annotated[
        Path | None,
        _side("--history-log", "FILE", "Other items that users touched, such as views (bayes)."),
    ] = None
    side_encoding: Annotated[
        str | None, _side("--side-encoding", "NAME", "These files' encoding, if not --encoding.")
    ] = None
    side_delimiter: Annotated[
        str | None, _side("--side-delimiter", "TEXT", "What separates these files' cells.")
    ] = None

    def __post_init__(self) -> None:
        for flag, chosen, needed, file in (
            ("--items-column", self.items_column, "--items", self.items),
            ("--kind", self.kind, "--items", self.items),
            ("--label-column", self.label_column, "--labels", self.labels),
            ("--exposure-column", self.exposure_column, "--exposure", self.exposure),
            ("--attribute-column", self.attribute_column, "--attributes", self.attributes),
        ):
            if chosen and file is None:
                raise SettingsError(f"{flag} needs {needed} FILE. Add that, or leave {flag} out.")
        if (self.user_missing_weights is None) != (self.item_missing_weights is None):
            raise SettingsError(
                "--user-missing-weights and --item-missing-weights go together. Give both."
            )
        for file in self.files:
            file.stat()  # a mistyped name is better found before the events are read

    @property
    def files(self) -> list[Path]:
        given = (self.items, self.labels, self.exposure, self.attributes, self.history_log)
        weights = (self.user_missing_weights, self.item_missing_weights)
        return [file for file in (*given, *weights) if file is not None]

    @property
    def kinds(self) -> dict[str, str]:
        return assignments(self.kind or (), "--kind", "title=text")

    def added_to(
        self, data: "Interactions", events: EventOptions, *, to_split: bool = False
    ) -> "Interactions":
        """A fit ignores the times of a history log, but data `to_split` by time needs them."""
        from penchant.data.interactions import log_of

        if self.items is not None:
            columns = self.items_column or None
            add = partial(data.with_items, self.items, columns=columns, kinds=self.kinds)
            data = self._read(add, events, "--items-column")
        if self.labels is not None:
            add = partial(data.with_item_labels, self.labels, columns=self.label_column or None)
            data = self._read(add, events, "--label-column")
        if self.exposure is not None:
            add = partial(data.with_item_exposure, self.exposure, columns=self.exposure_column)
            data = self._read(add, events, "--exposure-column")
        if self.user_missing_weights is not None:
            weights = self.user_missing_weights, self.item_missing_weights
            data = self._read(partial(data.with_missing_weights, *weights), events, "")
        if self.attributes is not None:
            columns = self.attribute_column or None
            add = partial(data.with_user_attributes, self.attributes, columns=columns)
            data = self._read(add, events, "--attribute-column")
        if self.history_log is not None:
            timed = to_split and log_of(data).times is not None
            history = partial(_read_history, self.history_log, events, timed)
            data = data.with_history(self._read(history, events, "--item"))
        _report_side_tables(log_of(data))
        return data

    def read_beside(self, read: Callable[..., Read], events: EventOptions) -> Read:
        """Read one more table as these are read."""
        return self._read(read, events, "columns=")

    def _read(self, read: Callable[..., Read], events: EventOptions, column_flag: str) -> Read:
        """Call `read` with a delimiter and an encoding, and advise these tables' own flags.

        Events and side tables often come from different programs, so --delimiter is tried only
        on a table that cannot be read without it.
        """
        read = partial(read, encoding=self.side_encoding or events.encoding)
        try:
            try:
                return read(delimiter=self.side_delimiter)
            except DataError as error:
                if self.side_delimiter is not None or events.delimiter is None:
                    raise
                try:
                    return read(delimiter=events.delimiter)
                except DataError as other:
                    raise (error if "--delimiter" in str(other) else other) from None
        except DataError as error:
            message = re.sub("--(?=encoding|delimiter)", "--side-", str(error))
            raise DataError(message.replace("columns=", column_flag)) from error


def _read_history(file: Path, events: EventOptions, timed: bool, **text: Any) -> "Interactions":
    shared = ("user", "item", "time", "time_format", "skip_bad_rows")
    options = EventOptions(
        no_value=True, **text, **{name: getattr(events, name) for name in shared}
    )
    if timed:
        try:
            return options.read([file])
        except DataError as error:
            untimed = _read_history(file, events, False, **text)
            note(f"Reading the history log without times. {error}")
            return untimed
    return replace(options, time=None, time_format=None, no_time=True).read([file])


def _column(role: str, named: str | None, ignored: bool) -> str | bool | None:
    if ignored and named is not None:
        raise SettingsError(f"--{role} and --no-{role} contradict each other. Give one.")
    return False if ignored else named


def assignments(texts: Sequence[str], flag: str, example: str) -> dict[str, str]:
    """Texts of the form NAME=VALUE."""
    found = {}
    for text in texts:
        name, _, value = (part.strip() for part in text.partition("="))
        if not name or not value:
            raise SettingsError(f"{flag} takes NAME=VALUE, as in {example}; got {text!r:.80}.")
        if name in found:
            raise SettingsError(f"{flag} names {name!r:.80} twice. Give it once.")
        found[name] = value
    return found


def _event_values(text: str | None) -> dict[str, float] | None:
    if text is None:
        return None
    given = assignments(text.split(","), "--event-values", "view=1,buy=5")
    try:
        return {name: float(value) for name, value in given.items()}
    except ValueError:
        raise SettingsError(
            f"--event-values takes a number for each type, as in view=1,buy=5; got {text!r:.80}."
        ) from None


def _report(log: "EventLog", files: Sequence[Path]) -> None:
    note(
        f"Read {counted(len(log), 'event')} of {counted(len(log.users), 'user')} and "
        f"{counted(len(log.items), 'item')} from "
        f"{files[0] if len(files) == 1 else counted(len(files), 'file')}."
    )
    note(f"Columns: {', '.join(f'{role} = {name}' for role, name in log.roles.items())}.")
    if unused := [repr(name[:60]) for name in log.unused if name]:
        more = f" and {len(unused) - _NAMED_COLUMNS:,} more" * (len(unused) > _NAMED_COLUMNS)
        note(f"Other columns: {', '.join(unused[:_NAMED_COLUMNS])}{more}.")
    for suggestion in log.suggestions:
        note(suggestion)
    if log.skipped:
        causes = "; ".join(f"{cause} ({count:,})" for cause, count in log.skipped.items())
        note(f"Skipped {counted(sum(log.skipped.values()), 'row')}: {causes}.")


def _report_side_tables(log: "EventLog") -> None:
    """Say how many ids each side table matched, so that a wrong table is noticed."""
    if log.catalogue is not None:
        ids, columns = log.catalogue.ids, log.catalogue.catalogue.columns
        matched = int((log.items.rows(ids.values) >= 0).sum())
        note(
            f"A catalogue for {matched:,} of {counted(len(log.items), 'item')}, and "
            f"{len(ids) - matched:,} more with no events."
        )
        kinds = (f"{printable(name)} ({each.described()})" for name, each in columns.items())
        note(f"Attributes: {', '.join(kinds)}.")
    if log.labels is not None:
        matched = int((log.items.rows(list(log.labels)) >= 0).sum())
        note(f"Labels for {matched:,} of {counted(len(log.items), 'item')}.")
    if given := log.missing_weights:
        users = int((log.users.rows(list(given.users)) >= 0).sum())
        items = int((log.items.rows(list(given.items)) >= 0).sum())
        note(
            f"Missing weights in {counted(len(given.columns), 'column')} for {users:,} of "
            f"{counted(len(log.users), 'user')} and {items:,} of {counted(len(log.items), 'item')}."
        )
    if log.attributes is not None:
        matched = int((log.users.rows(log.attributes.users.values) >= 0).sum())
        names = ", ".join(log.attributes.columns)
        note(f"Attributes for {matched:,} of {counted(len(log.users), 'user')}: {names}.")
