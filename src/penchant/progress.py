"""A progress bar on standard error, or in a notebook's output."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def _someone_is_watching() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def progress_bar(title: str, total: int, shown: bool | None) -> Iterator[Callable[[str], None]]:
    """Yields `advance(note)`. With `shown=None` the bar shows on a terminal or in a notebook."""
    if not (_someone_is_watching() if shown is None else shown):
        yield lambda note: None
        return
    # A notebook redraws a line on a carriage return, and paints standard error red.
    stream = sys.stdout if "ipykernel" in sys.modules else sys.stderr
    redraws = _someone_is_watching()
    done = longest = 0

    def draw(note: str) -> None:
        nonlocal longest
        filled = 24 * done // max(total, 1)
        line = f"{title} [{'#' * filled:.<24}] {done}/{total} {note}".rstrip()
        longest = max(longest, len(line))
        stream.write(f"\r{line:<{longest}}" if redraws else f"{line}\n")
        stream.flush()

    def advance(note: str) -> None:
        nonlocal done
        done += 1
        draw(note)

    draw("")
    try:
        yield advance
    finally:
        if redraws:
            stream.write("\n")
