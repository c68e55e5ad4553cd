"""What Typer lacks: options declared once for many commands, and ids such as -1."""

import inspect
import re
from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Any

from typer import Option
from typer.core import TyperArgument, TyperCommand, TyperOption


def options_under(heading: str) -> Callable[..., Any]:
    """Return a maker of options that the help lists under `heading`."""

    def option(flags: str, metavar: str | None, help: str, **more: Any) -> Any:
        return Option(*flags.split(), metavar=metavar, help=help, rich_help_panel=heading, **more)

    return option


def with_groups_expanded(command: Callable[..., None]) -> Callable[..., None]:
    """Let `command` take groups: dataclasses whose fields are options, or further groups."""

    def expanded(**given: Any) -> None:
        _call(command, given)

    parameters = _flattened(command)
    expanded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    expanded.__annotations__ = {each.name: each.annotation for each in parameters}
    expanded.__doc__ = command.__doc__
    return expanded


def _parameters(function: Any) -> list[inspect.Parameter]:
    return list(inspect.signature(function, eval_str=True).parameters.values())


def _flattened(function: Any) -> list[inspect.Parameter]:
    flat = []
    for each in _parameters(function):
        if is_dataclass(each.annotation):
            flat += _flattened(each.annotation)
        else:
            flat.append(each.replace(kind=each.KEYWORD_ONLY))
    return flat


def _call(function: Any, given: dict[str, Any]) -> Any:
    arguments = {
        each.name: _call(each.annotation, given)
        if is_dataclass(each.annotation)
        else given[each.name]
        for each in _parameters(function)
    }
    return function(**arguments)


class Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [
            piece.replace("{", "").replace("}", "") for piece in super().collect_usage_pieces(ctx)
        ]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Plain help under headings. Typer's boxed help cuts long flags short."""
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for each in self.get_params(ctx):
            if isinstance(each, TyperArgument):  # its own record shows the Python type
                sections["Arguments"].append((each.metavar or "", each.help or ""))
            elif record := each.get_help_record(ctx):
                heading = getattr(each, "rich_help_panel", None) or "Options"
                sections.setdefault(heading, []).append(record)
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Take `-1` as an argument, and still refuse an unknown option."""
        options = [each for each in self.params if isinstance(each, TyperOption)]
        take_values = {name for each in options if not each.is_flag for name in each.opts}
        take_two = {name for each in options if " " in (each.metavar or "") for name in each.opts}
        named: list[str] = []
        runs: list[tuple[str, list[str]]] = [("", [])]  # arguments, by the option before them
        words = iter(args)
        for word in words:
            if word == "--":
                runs.append((word, list(words)))
            elif re.match(r"-\D", word):
                named.append(word)
                runs.append((word.partition("=")[0], []))
                if word in take_values:
                    if (value := next(words, None)) is None:
                        return super().parse_args(ctx, named)  # which reports the missing value
                    named.append(value)
                if runs[-1][0] in take_two:  # Typer cannot repeat such an option, so join the two
                    named[-1] += f" {next(words, '')}"
            else:
                runs[-1][1].append(word)
        self._refuse_listed_values(ctx, runs)
        return super().parse_args(ctx, [*named, "--", *(word for _, run in runs for word in run)])

    def _refuse_listed_values(self, ctx: Any, runs: list[tuple[str, list[str]]]) -> None:
        """In `MODEL --history A --candidate B C`, C would join the history unnoticed."""
        options = [each for each in self.params if isinstance(each, TyperOption)]
        repeatable = {name for each in options if each.multiple for name in each.opts}
        arguments = len(self.params) - len(options)
        before, total = 0, sum(len(run) for _, run in runs)
        for flag, run in runs:
            spare = before >= arguments - 1 and total - len(run) >= arguments
            if run and flag in repeatable and spare:
                ctx.fail(
                    f"{flag} takes one value, and {run[0]!r:.80} follows it. "
                    f"Repeat {flag} before each value."
                )
            before += len(run)
