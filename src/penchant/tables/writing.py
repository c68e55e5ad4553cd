"""Writing a table that arrives in chunks, as CSV, JSON or Parquet."""

import errno
import gzip
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np

from penchant.errors import SettingsError
from penchant.files import replacing
from penchant.parallel import spans
from penchant.tables.engine import EngineError, connection, path_literal
from penchant.tables.formulas import guarded
from penchant.tables.selections import literal
from penchant.tables.temporary import TemporaryFolder

Chunk = Mapping[str, np.ndarray]

FORMATS = ("csv", "tsv", "json", "jsonl", "parquet")
_TEXT_ROWS = 2**15
_PARQUET_ROWS = 2**19
_REMEMBERED_CELLS = 2**20

_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|^\s|\s$')


def format_of(path: str | os.PathLike[str]) -> str:
    """The format that a file's extension names."""
    name = os.fspath(path).lower()
    extension = name.removesuffix(".gz").rpartition(".")[2]
    if extension not in FORMATS or name.endswith(".parquet.gz"):
        raise SettingsError(
            f"Cannot tell which format to write {os.fspath(path)!r} in. End its name with "
            f"{', '.join('.' + each for each in FORMATS[:-1])} or .{FORMATS[-1]}."
        )
    return extension


def write_table(
    chunks: Iterable[Chunk],
    destination: str | os.PathLike[str] | None = None,
    format: str | None = None,
) -> int:
    """Write to a file, which is replaced only once whole, or to standard output. Counts the rows.

    Every chunk has the same columns. A reader that closes its pipe ends the writing quietly.
    """
    format = format or ("csv" if destination is None else format_of(destination))
    if format not in FORMATS or (format == "parquet" and destination is None):
        raise SettingsError(f"Cannot write {format!r} there. Use csv or json, or a .parquet file.")
    if destination is None:
        return _write_to_standard_output(chunks, format)
    if os.path.exists(destination) and not os.path.isfile(destination):  # a pipe or a device
        return _write_file(chunks, Path(destination), format, packed=False)
    with replacing(destination) as draft:
        return _write_file(chunks, draft, format, os.fspath(destination).lower().endswith(".gz"))


def _write_file(chunks: Iterable[Chunk], path: Path, format: str, packed: bool) -> int:
    if format == "parquet":
        return _write_parquet(chunks, path)
    opener: Any = partial(gzip.open, compresslevel=3) if packed else open
    with opener(path, "wt", encoding="utf-8", errors="replace", newline="") as file:
        return _write_text(chunks, file.write, format)


def _write_to_standard_output(chunks: Iterable[Chunk], format: str) -> int:
    # Bytes where possible: a table is UTF-8 whatever the locale.
    binary: IO[bytes] | None = getattr(sys.stdout, "buffer", None)

    def write(text: str) -> int:
        return binary.write(text.encode(errors="replace")) if binary else sys.stdout.write(text)

    try:
        sys.stdout.flush()
        rows = _write_text(chunks, write, format)
        sys.stdout.flush()
    except BrokenPipeError:
        # Otherwise Python reports the same error when it flushes at exit.
        with suppress(OSError, ValueError), open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
        return 0
    return rows


def _write_text(chunks: Iterable[Chunk], write: Callable[[str], object], format: str) -> int:
    as_json = format.startswith("json")
    spell = _EscapedCells(_json_cell if as_json else csv_cell)
    between = ",\n" if format == "json" else "\n"
    separator = "\t" if format == "tsv" else ","
    rows, started = 0, False
    for chunk in chunks:
        if not started and not as_json:
            write(separator.join(map(spell.__getitem__, chunk)) + "\n")
        started = True
        template = "{" + ", ".join(f"{spell[n].replace('%', '%%')}: %s" for n in chunk) + "}"
        for start, stop in spans(_length(chunk), _TEXT_ROWS):
            cells = zip(
                *(_spelled(each[start:stop], spell) for each in chunk.values()), strict=True
            )
            text = between.join(map(template.__mod__ if as_json else separator.join, cells))
            write((",\n" if rows else "[\n") + text if format == "json" else text + "\n")
            rows += stop - start
    if format == "json":
        write("\n]\n" if rows else "[]\n")
    return rows


def _length(chunk: Chunk) -> int:
    return len(next(iter(chunk.values()), ()))


class _EscapedCells(dict[Any, str]):
    """Each cell's escaped text, remembered because ids and labels repeat."""

    def __init__(self, spell: Callable[[Any], str]) -> None:
        self._spell = spell

    def __missing__(self, cell: Any) -> str:
        if len(self) >= _REMEMBERED_CELLS:
            self.clear()
        spelled = self[cell] = self._spell(cell)
        return spelled


def _spelled(column: np.ndarray, spell: _EscapedCells) -> list[str]:
    if column.dtype.kind in "iu":
        return list(map(str, column.tolist()))
    if column.dtype.kind == "f":
        texts = list(map(repr, _shortest(column).tolist()))
        for row in np.flatnonzero(~np.isfinite(column)):
            texts[row] = spell[None]
        return texts
    if column.dtype.kind == "M":
        column = np.datetime_as_string(column, timezone="UTC")
    return list(map(spell.__getitem__, column.tolist()))


def _shortest(column: np.ndarray) -> np.ndarray:
    """Doubles that print briefly and read back as the same float32: 0.1, not 0.10000000149."""
    doubles = column.astype(np.float64)
    if column.dtype != np.float32:
        return doubles
    with np.errstate(all="ignore"):
        exponents = np.floor(np.log10(np.abs(doubles)))
        shortest = doubles
        for digits in (9, 8, 7, 6):
            scale = 10 ** (digits - 1 - exponents)
            rounded = np.rint(doubles * scale) / scale
            shortest = np.where(rounded.astype(np.float32) == column, rounded, shortest)
    return shortest


def csv_cell(cell: Any) -> str:
    text = guarded(cell) if isinstance(cell, str) else "" if cell is None else str(cell)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _json_cell(cell: Any) -> str:
    return json.dumps(cell.item() if isinstance(cell, np.generic) else cell, ensure_ascii=False)


def _write_parquet(chunks: Iterable[Chunk], path: Path) -> int:
    """DuckDB cannot append to a Parquet file, so pieces are written apart and then joined."""
    rows, pieces = 0, []
    try:
        with TemporaryFolder() as scratch, connection() as database:
            for piece in _regrouped(chunks):
                pieces.append(scratch.new_path())
                database.register("piece", {f"c{at}": c for at, c in enumerate(piece.values())})
                columns = ", ".join(
                    f'c{at}{"::VARCHAR" if column.dtype == object else ""} AS "{name}"'
                    for at, (name, column) in enumerate(piece.items())
                )
                target = literal(str(pieces[-1]))
                database.execute(f"COPY (SELECT {columns} FROM piece) TO {target} (FORMAT parquet)")
                rows += _length(piece)
            if not pieces:
                raise SettingsError("There is nothing to write: Parquet needs at least one column.")
            database.execute(
                f"COPY (FROM read_parquet([{', '.join(map(path_literal, pieces))}], "
                f"hive_partitioning=false)) TO {literal(os.path.abspath(path))} "
                "(FORMAT parquet, USE_TMP_FILE false)"
            )
    except EngineError as error:
        raise OSError(errno.EIO, str(error), str(path)) from error
    return rows


def _regrouped(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Chunks joined to about a Parquet row group's size, with mixed ids as text."""
    held: list[Chunk] = []
    rows = 0
    for chunk in chain(chunks, [None]):
        if chunk is not None:
            held.append(chunk)
            rows += _length(chunk)
        if held and (chunk is None or rows >= _PARQUET_ROWS):
            yield {name: _for_parquet(np.concatenate([c[name] for c in held])) for name in held[0]}
            held, rows = [], 0


def _for_parquet(column: np.ndarray) -> np.ndarray:
    if column.dtype.kind not in "OUT":
        return column
    cells = column.tolist()
    if not set(map(type, cells)) <= {str, type(None)}:
        cells = [None if cell is None else str(cell) for cell in cells]
    return np.array(cells, object)
