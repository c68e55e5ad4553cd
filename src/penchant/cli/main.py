"""The entry point: the list of commands, and what becomes of a failure."""

import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from penchant.cli.parsing import Command, with_groups_expanded
from penchant.cli.terminal import note
from penchant.errors import PenchantError
from penchant.version import __version__

# Each is a module of this package with a function of the same name.
COMMANDS = (
    *("fit", "recommend", "predict", "similar", "trending", "audience", "explain", "export"),
    *("update", "evaluate", "tune", "serve", "deploy", "rollback", "events", "move-state", "info"),
)
_SHORT_COMMANDS = ("recommend", "similar", "trending", "explain", "info")
INTERRUPTED = 130  # as a shell reports Ctrl-C


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command and exit: 0 on success, 1 on failure, 2 for a malformed command line."""
    # Penchant has its own threads. OpenBLAS would start more as it loads, and they spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed, as by `2>&-`
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
    arguments = sys.argv[1:] if arguments is None else arguments
    # Imports make many objects and no garbage. Searching them, as they load and again at exit,
    # is a good part of a short command's time.
    if arguments and arguments[0] in _SHORT_COMMANDS:
        gc.set_threshold(1_000_000)
    code = run(arguments)
    if "triton" not in sys.modules:  # which reports frozen objects as leaks
        gc.freeze()
    sys.exit(code)


def run(arguments: Sequence[str]) -> int:
    """`main`, returning the exit code."""
    try:
        try:
            _application(arguments)(list(arguments), prog_name="penchant")
        except SystemExit as exit:
            code = exit.code if isinstance(exit.code, int) else int(exit.code is not None)
            if isinstance(exit.__context__, BrokenPipeError):
                raise exit.__context__ from None
            if code == INTERRUPTED:
                raise KeyboardInterrupt from None
        sys.stdout.flush()
        return code
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        _discard_output()
        return 0
    except KeyboardInterrupt:
        note("Interrupted.")
        return INTERRUPTED
    except (PenchantError, OSError, MemoryError, UnicodeEncodeError) as error:
        note(f"Error: {_message(error)}")
        try:
            sys.stdout.flush()
        except OSError:
            _discard_output()
        return 1


def _message(error: Exception) -> str:
    if isinstance(error, PenchantError):
        return str(error)
    if isinstance(error, UnicodeEncodeError):
        return (
            f"{error.object[error.start : error.end]!a:.80} cannot be written as {error.encoding}. "
            "Write to a file with -o, or set PYTHONIOENCODING=utf-8."
        )
    if isinstance(error, OSError):
        cause = error.strerror or str(error)
        if error.filename is None:
            return f"{cause}."
        return f"{cause}: {error.filename}. Check the path, its permissions and the free space."
    return "Out of memory. Use fewer factors, fewer events or a larger machine."


def _discard_output() -> None:
    """Keep Python from failing on standard output again as it exits."""
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), sys.stdout.fileno())


def _application(arguments: Sequence[str]) -> typer.Typer:
    application = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    application.callback()(_penchant)
    # Building every command's options would slow the one that runs.
    for name in [name for name in arguments[:1] if name in COMMANDS] or COMMANDS:
        module = name.replace("-", "_")
        command = getattr(import_module(f"penchant.cli.{module}"), module)
        application.command(name, cls=Command)(with_groups_expanded(command))
    return application


def _print_version(asked: bool) -> None:
    if asked:
        print(f"penchant {__version__}")
        raise typer.Exit


def _penchant(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    """Recommendations from clicks, purchases and ratings.

    Start with `penchant fit orders.csv -o shop.penchant`,
    then `penchant recommend shop.penchant USER`.
    """
