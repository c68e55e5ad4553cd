"""Where results go, and in what form."""

import errno
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np

from penchant.cli.parsing import options_under
from penchant.cli.terminal import Chunk, counted, note, print_table, printable
from penchant.data.ids import id_array
from penchant.errors import SettingsError

if TYPE_CHECKING:
    from penchant.model.results import Recommendations

_TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx")

output_option = options_under("Output")


@dataclass(frozen=True)
class Output:
    """--format and -o. A destination that cannot work is refused before the command starts."""

    format: Annotated[
        Literal["table", "csv", "json"] | None,
        output_option("--format", None, "A table on a terminal and CSV in a pipe, unless set."),
    ] = None
    output: Annotated[
        Path | None,
        output_option("--output -o", "FILE", "Write a .csv, .tsv, .parquet, .json or .jsonl file."),
    ] = None

    def __post_init__(self) -> None:
        if self.output is None:
            return
        if self.format == "table":
            raise SettingsError("A table is for the screen. Leave out --format table, or -o.")
        named = _suffix(self.output)[1:]
        if self.format not in (None, named) and f".{named}" in _TABLE_SUFFIXES:
            raise SettingsError(
                f"--format {self.format} contradicts the name {self.output}. "
                "Leave --format out, or change the name."
            )
        if self.format is None:
            from penchant.tables.writing import format_of

            format_of(self.output)
        if self.output.is_file() or self.output.is_dir() or not self.output.exists():
            check_destination(self.output)  # a pipe or a device is written in place

    def keep(self, *inputs: Path | None) -> None:
        """Refuse to write over one of the command's own inputs."""
        if self.output is not None and self.output.is_file():
            check_destination(self.output, sources=inputs)

    @property
    def is_table(self) -> bool:
        """Whether a person, not a program, will read the results."""
        if self.format is None:
            return self.output is None and sys.stdout.isatty()
        return self.format == "table"

    @property
    def is_delimited(self) -> bool:
        """Whether the results go out as CSV or TSV."""
        named = _suffix(self.output)[1:] if self.output else "csv"
        return not self.is_table and (self.format or named) in ("csv", "tsv")

    def write(self, chunks: Iterable[Chunk]) -> None:
        """Write dicts of NumPy columns as one table, without holding more than one."""
        if self.is_table:
            print_table(chunks)
            return
        from penchant.tables.writing import write_table

        if self.output is None and sys.stdout.isatty():
            chunks = map(_printable_chunk, chunks)
        rows = write_table(chunks, self.output, self.format)
        if self.output is not None:
            note(f"Wrote {counted(rows, 'row')} to {self.output}.")

    def write_rows(self, rows: Sequence[Mapping[str, Any]]) -> None:
        """Write a few rows of Python values. A key that a row lacks is an empty cell."""
        names = dict.fromkeys(name for row in rows for name in row)
        self.write([{name: _column([row.get(name) for row in rows]) for name in names}])


def check_destination(path: Path, *, sources: Iterable[Path | None] = ()) -> None:
    """Refuse, before the work is done, a file that could not be written or that is an input."""
    target = Path(os.path.realpath(path))
    if target.is_dir():
        raise SettingsError(f"{path} is a folder. Give a file name.")
    if not target.parent.is_dir():
        raise SettingsError(f"There is no folder {path.parent}. Make it, or write somewhere else.")
    if target.exists() and not target.is_file():
        raise SettingsError(f"{path} is not an ordinary file. Give a file name.")
    if not os.access(target.parent, os.W_OK | os.X_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
    for source in sources:
        if source is not None and source.exists() and target.exists() and target.samefile(source):
            raise SettingsError(f"Writing to {path} would replace an input. Choose another name.")


def check_model_name(path: Path) -> None:
    """Refuse a table's name for a model: `fit -o january.csv february.csv` would lose a file."""
    if _suffix(path) in _TABLE_SUFFIXES:
        raise SettingsError(
            f"-o names the model file to write, and {path} looks like a table. "
            "Choose a name such as shop.penchant."
        )


def check_replaces_a_model(path: Path) -> None:
    """Refuse to replace a file that is no model, as data has names like `u.data` too."""
    from penchant.model.archive import begins_like_a_model

    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if not begins_like_a_model(file):
                raise SettingsError(
                    f"-o would replace {path}, which is not a model file. "
                    "Choose another name, or delete it first."
                )


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def list_columns(
    found: "Recommendations", *, labelled: bool, source: bool, side: str = "item"
) -> Chunk:
    """One list, in the columns of `recommend_many` but for the user."""
    columns = {
        "rank": np.arange(1, len(found) + 1),
        side: _column(found.items),
        "score": np.array(found.scores, np.float64),
    }
    if source:
        columns["source"] = np.full(len(found), found.source, object)
    if labelled:
        columns["label"] = np.array(found.labels, object)
    return columns


def _column(values: list[Any]) -> np.ndarray:
    if set(map(type, values)) == {float}:
        return np.array(values)
    return id_array(values)  # int64 if that holds them all exactly, otherwise objects


def _printable_chunk(chunk: Chunk) -> Chunk:
    safe = np.frompyfunc(lambda cell: printable(cell) if isinstance(cell, str) else cell, 1, 1)
    return {name: safe(each) if each.dtype == object else each for name, each in chunk.items()}
