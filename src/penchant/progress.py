"""A progress bar on standard error, or in a notebook's output."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext


@contextmanager
def progress_bar(title: str, total: int, shown: bool | None) -> Iterator[Callable[..., None]]:
    """Yield `advance(note, done=None)`, which counts one more step, or `done` steps in all.

    With `shown=None` the bar shows on a terminal or in a notebook. A log gets a line a step.
    """
    notebook = "ipykernel" in sys.modules
    watched = notebook or (sys.stderr is not None and sys.stderr.isatty())
    if not (watched if shown is None else shown):
        yield lambda note, done=None: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    # A notebook paints standard error red, and Rich's own display there needs ipywidgets.
    console = Console(stderr=not notebook, force_jupyter=False, force_terminal=watched)
    notes = TextColumn("{task.description}", markup=False)
    columns = title, BarColumn(24), MofNCompleteColumn(), notes
    bar = Progress(
        *columns, console=console, auto_refresh=False, redirect_stdout=False, redirect_stderr=False
    )
    task = bar.add_task("", total=total)

    def advance(note: str, *, done: int | None = None) -> None:
        if done != bar.tasks[0].completed:
            bar.update(task, advance=1, completed=done, description=note, refresh=True)
            if not console.is_interactive:
                console.print(bar)

    with bar if console.is_interactive else nullcontext():
        console.show_cursor()  # a killed job would leave it hidden
        yield advance
