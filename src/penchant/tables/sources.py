"""Opening a source (a path, a folder, a list of paths or a dataframe) as tables."""

import bz2
import errno
import gzip
import lzma
import math
import os
import re
import tempfile
import zlib
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

from penchant.errors import DataError, SettingsError
from penchant.limits import MAX_PACKING_RATIO, MAX_PIPE_BYTES, MAX_UNPACKED_BYTES
from penchant.tables.delimited import DelimitedTable
from penchant.tables.json_table import JsonTable
from penchant.tables.lines import LineTable
from penchant.tables.records import SPACES, TextFile
from penchant.tables.table import Table, plain_name
from penchant.tables.temporary import TemporaryFolder
from penchant.tables.typed_tables import ParquetTable, in_memory
from penchant.tables.workbook import WorkbookTable

_EXTENSION = re.compile(
    r"\.(csv|tsv|parquet|pq|jsonl?|ndjson)(\.(gz|bz2|xz|zst|zip))?\Z", re.IGNORECASE
)
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}
_JSON_NAME = re.compile(r".*\.(jsonl?|ndjson)(\.\w+)?", re.IGNORECASE)
_JSON_START = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"')
_PACKINGS: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh\d1AY": bz2, rb"\xfd7zXZ": lzma}
_FOREIGN = {b"\xd0\xcf\x11\xe0": "an old or encrypted Excel file", b"\x28\xb5\x2f\xfd": "zstd data"}
_ZIP, _PARQUET = b"PK\x03\x04", b"PAR1\x15"
_BLOCKS_BEFORE_A_LOOK = 32  # of 1 MiB
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": SPACES, "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class Source:
    """One table of a source, not opened yet."""

    given: Any  # a Path, or a table in memory
    known: Container[str]  # the plain names that mark a row as the header
    delimiter: str | None
    encoding: str
    list_limit: int | None = None  # its most bytes, if it may be a list with one cell on each line

    @contextmanager
    def opened(self) -> Iterator[Table]:
        if isinstance(self.given, Table):
            yield self.given
            return
        name = _shown(self.given)
        with TemporaryFolder() as scratch:
            try:
                yield self._table(self._plain_file(name, scratch), name, scratch)
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EDQUOT):
                    raise DataError(
                        f"Reading {name} takes a plain copy of it, and {tempfile.gettempdir()} has "
                        "no room for one. Free some space, or set TMPDIR to a larger disk."
                    ) from error
                ours = error.filename and os.fspath(error.filename) == os.fspath(self.given)
                remedy = "Check the path" if ours else "Check the disk, and the room in TMPDIR"
                raise DataError(f"Cannot read {name}: {error.strerror}. {remedy}.") from error

    def _plain_file(self, name: str, scratch: TemporaryFolder) -> Path:
        """A file that can be read twice, under a name that DuckDB takes as it is.

        DuckDB can unpack gzip, but on one thread, and without noticing a wrong checksum.
        """
        with open(self.given, "rb") as file:
            start = file.peek(8)
            packing = next((p for magic, p in _PACKINGS.items() if re.match(magic, start)), None)
            whole = os.path.realpath(self.given)
            awkward = not whole.isprintable() or (os.sep == "/" and "\\" in whole)
            limit = self.list_limit or (math.inf if os.path.isfile(whole) else MAX_PIPE_BYTES)
            if packing is None and os.path.isfile(whole) and not awkward:
                self._check_size(name, os.path.getsize(whole), limit)
                return Path(whole)
            with open(copy := scratch.new_path(), "wb") as plain:
                for count, block in enumerate(_blocks(file, packing, name)):
                    self._check_size(name, plain.tell() + len(block), limit)
                    plain.write(block)
                    if count == 0:
                        is_text = not block.startswith((_ZIP, _PARQUET))
                    elif count == _BLOCKS_BEFORE_A_LOOK and is_text:
                        plain.flush()
                        self._table(copy, name, scratch)  # refuses what does not start as a table
        return copy

    def _check_size(self, name: str, size: int, limit: float) -> None:
        if size > limit:
            remedy = (
                "Give a shorter list" if self.list_limit else "Save it as a file, and name that"
            )
            raise DataError(f"{name} is over the limit of {limit:,} bytes. {remedy}.")

    def _table(self, path: Path, name: str, scratch: TemporaryFolder) -> Table:
        with open(path, "rb") as file:
            start = file.read(1024)
        if start[:4] in _FOREIGN:
            raise DataError(f"{name} is {_FOREIGN[start[:4]]}. Save it as CSV, Parquet or xlsx.")
        if start[257:263] in (b"ustar\0", b"ustar ") and b"\0" in start[:257]:
            raise DataError(f"{name} is a tar archive. Unpack it, and name the file or folder.")
        if start.startswith(_ZIP):
            return WorkbookTable(path, name, self.known)
        if start.startswith(_PARQUET) or self.given.suffix.lower() == ".parquet":
            return ParquetTable(path, name)
        text = TextFile(path, name, self.encoding)
        if not self.delimiter and (_JSON_NAME.fullmatch(name) or _JSON_START.match(start)):
            return JsonTable(text, scratch)
        if self.list_limit:
            lines = LineTable(text)
            cells = re.split("[,;\t]", lines.first_line)
            if len(cells) < 2 or not any(plain_name(cell) in self.known for cell in cells):
                return lines
        return DelimitedTable(text, self.known, self.delimiter, scratch)


def sources_in(
    source: Any, known: Container[str], delimiter: str | None, encoding: str | None
) -> list[Source]:
    """The parts of a path, a folder, a list of paths or a table, in order."""
    if isinstance(source, str | os.PathLike):
        parts: list[Any] = _files_at(source)
    elif isinstance(source, list | tuple) and all(isinstance(s, str | os.PathLike) for s in source):
        parts = [path for each in source for path in _files_at(each)]
    else:
        parts = [table] if (table := in_memory(source)) else []
    if not parts:
        raise DataError(
            f"Cannot read this {type(source).__name__}. "
            "Give a path, a list of paths, a dataframe, "
            'a sparse matrix, or a dict of columns such as {"user": [...], "item": [...]}.'
        )
    delimiter, encoding = _checked_delimiter(delimiter), _checked_encoding(encoding)
    return [Source(part, known, delimiter, encoding) for part in parts]


def list_source(path: Path, known: Container[str], limit: int) -> Source:
    """A UTF-8 file of at most `limit` bytes: a table with a header, or a cell on each line."""
    return Source(path, known, None, "UTF-8", limit)


def _files_at(given: str | os.PathLike[str]) -> list[Path]:
    if not os.fspath(given) or "\0" in os.fspath(given):
        raise DataError(f"{os.fspath(given)!r} is not a path. Name a file or a folder.")
    path = Path(os.path.expanduser(given))
    return _parts_in(path) if os.path.isdir(path) else [path]


def _parts_in(path: Path) -> list[Path]:
    for log, kind in _TABLE_LOGS.items():
        if os.path.isdir(path / log):
            raise DataError(
                f"The folder {_shown(path)} is a {kind} table, whose files may hold replaced and "
                "deleted rows. Export it as plain Parquet, or give it as a dataframe."
            )
    parts = [
        part
        for part in path.rglob("*")
        if (_EXTENSION.search(part.name) or part.name.lower().startswith("part-"))
        and not any(step.startswith(("_", ".")) for step in part.relative_to(path).parts)
        and not part.is_dir()
    ]
    if not parts:
        raise DataError(
            f"The folder {_shown(path)} has no CSV, Parquet or JSON parts. Name a file."
        )
    stems: dict[str, Path] = {}
    for part in sorted(parts):
        if (twin := stems.setdefault(_EXTENSION.sub("", str(part)), part)) != part:
            raise DataError(
                f"{_shown(twin)} and {_shown(part)} look like two copies of one part. "
                "Move one out of the folder, or give a list of the files to read."
            )
    # part-2 comes before part-10, since the order of rows settles ties.
    return sorted(parts, key=lambda part: re.sub(r"\d+", lambda n: n[0].zfill(20), str(part)))


def _shown(path: Path) -> str:
    return str(path) if str(path).isprintable() else ascii(str(path))


def _blocks(file: IO[bytes], packing: Any, name: str) -> Iterator[bytes]:
    """The plain contents. Packed bytes are counted as they come, since a pipe has no size."""
    packed = unpacked = 0

    def read(size: int) -> bytes:
        nonlocal packed
        packed += len(block := file.read(size))
        return block

    source = packing.open(SimpleNamespace(read=read)) if packing else file
    size = os.fstat(file.fileno()).st_size

    def next_block() -> bytes:
        try:
            return source.read(2**20)
        except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
            if getattr(error, "errno", None):
                raise
            raise DataError(f"{name} is damaged or cut short. Copy it again.") from error

    while block := next_block():
        unpacked += len(block)
        if packing and unpacked > max(MAX_UNPACKED_BYTES, MAX_PACKING_RATIO * max(size, packed)):
            raise DataError(
                f"{name} unpacks to over {MAX_PACKING_RATIO} times its size. If that is right, "
                "unpack it yourself and give the plain file."
            )
        yield block


def _checked_delimiter(delimiter: Any) -> str | None:
    if delimiter is None:
        return None
    if not isinstance(delimiter, str) or not re.fullmatch(r'[^"\r\n\0]{1,16}', delimiter):
        raise SettingsError(
            f'delimiter (--delimiter) must be text such as ",", "::" or "tab"; got {delimiter!r}.'
        )
    return _DELIMITER_NAMES.get(delimiter, delimiter)


def _checked_encoding(encoding: Any) -> str:
    try:
        "a".encode("UTF-8" if encoding is None else encoding)
    except (LookupError, TypeError, ValueError):
        raise SettingsError(
            f'encoding (--encoding) must be a name such as "cp1252" or "utf-16"; got {encoding!r}.'
        ) from None
    return encoding or "UTF-8"
