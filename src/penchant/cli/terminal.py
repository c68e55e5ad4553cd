"""Text for people. None of it passes through markup, and users' text cannot steer a terminal."""

import math
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len, set_cell_size

if TYPE_CHECKING:  # `main` imports this file, and must run before NumPy loads
    import numpy as np

Chunk = Mapping[str, "np.ndarray"]

# Control codes, line separators, overrides of the writing direction, and undecodable bytes.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_GAP = "  "


def printable(text: object) -> str:
    """`text` on one line, with control codes spelled out."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def note(message: str) -> None:
    """Tell the user something on standard error, away from the results."""
    print(*map(printable, message.split("\n")), sep="\n", file=sys.stderr, flush=True)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def print_table(chunks: Iterable[Chunk]) -> None:
    """Print rows as they come. Columns widen where a later chunk needs it."""
    on_terminal = sys.stdout.isatty()
    widths: dict[str, int] = {}
    for chunk in chunks:
        cells = {name: list(map(_cell, _values(column))) for name, column in chunk.items()}
        heading = not widths
        for name, column in cells.items():
            if heading:
                column.insert(0, printable(name))
            widths[name] = max([widths.get(name, 0), *map(cell_len, column)])
        if on_terminal and "label" in widths:  # ids and numbers are never cut short
            others = sum(width + len(_GAP) for name, width in widths.items() if name != "label")
            room = max(shutil.get_terminal_size().columns - others, 20)
            widths["label"] = min(widths["label"], room)
        aligned = [
            _aligned(column, widths[name], right=chunk[name].dtype.kind in "iuf")
            for name, column in cells.items()
        ]
        lines = [_GAP.join(row).rstrip() for row in zip(*aligned, strict=True)]
        if heading and on_terminal:
            lines.insert(1, _GAP.join("-" * widths[name] for name in cells))
        sys.stdout.writelines(f"{line}\n" for line in lines)


def _values(column: "np.ndarray") -> list[Any]:
    return (column.astype("M8[s]") if column.dtype.kind == "M" else column).tolist()


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:z.4f}"
    return "" if value is None else printable(value)


def _aligned(cells: list[str], width: int, *, right: bool) -> Iterator[str]:
    for cell in cells:
        spare = width - cell_len(cell)
        if spare < 0:
            yield set_cell_size(cell, width - 3) + "..."
        else:
            yield " " * spare + cell if right else cell + " " * spare
