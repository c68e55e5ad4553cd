"""JSON Lines, and a JSON array of objects."""

import json
import re
from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from penchant.errors import DataError
from penchant.limits import MAX_COLUMNS, MAX_LINE_LENGTH
from penchant.tables.cells import Cells, Fault, preview
from penchant.tables.engine import EngineError, connection, path_literal, select_cells
from penchant.tables.records import TextFile
from penchant.tables.selections import Selection, from_text, literal
from penchant.tables.table import SAMPLE_COLUMNS, SAMPLE_ROWS, Scan, Table, Wanted
from penchant.tables.temporary import TemporaryFolder
from penchant.tables.text_layout import COMMENT

_SAMPLE_RECORDS = 1000
_BETWEEN_OBJECTS = re.compile(r"[\s,\[\ufeff]*")
_NOT_JSON = (ValueError, RecursionError)


class JsonTable(Table):
    from_text = True

    def __init__(self, file: TextFile, scratch: TemporaryFolder) -> None:
        self.name, self._file, self._scratch = file.name, file, scratch
        try:
            with open(file.path, encoding=file.encoding) as text:
                start = text.read(MAX_LINE_LENGTH).lstrip("\ufeff").strip()
        except UnicodeError:
            raise file.not_text() from None
        self._is_array = start.startswith("[")
        found = _array_objects(start) if self._is_array else (each for _, each in self._records())
        self._sample = [each for each in islice(found, _SAMPLE_RECORDS) if each is not None]
        if not self._sample and start.strip("[] \n"):
            raise DataError(
                f"{self.name} is neither JSON Lines nor a JSON array of objects. Write one object "
                'on each line, such as {"user": 1, "item": "A10"}, in UTF-8 or the named encoding.'
            )
        self.columns = list({key: None for each in self._sample for key in each})[:MAX_COLUMNS]

    def survey(self) -> None:
        objects: Iterator[dict[str, Any] | None] = (each for _, each in self._records())
        if self._is_array:
            objects = _array_objects(self._as_utf8().read_text("utf-8", errors="replace"))
        shapes: dict[tuple[str, ...], int] = {}
        codes = (shapes.setdefault(tuple(each or ()), len(shapes)) for each in objects)
        self._shape_of_row, self._shapes = np.fromiter(codes, np.int32), list(shapes)
        self.columns = list({key: None for each in shapes for key in each})[:MAX_COLUMNS]

    def rows_with(self, position: int, count: int) -> np.ndarray:
        if count != len(self._shape_of_row) or () in self._shapes:  # DuckDB is more lenient
            raise DataError(f"{self.name} is not valid JSON. Export it again.")
        key = self.columns[position]
        return np.array([key in each for each in self._shapes], bool)[self._shape_of_row]

    def scan(self, wanted: Sequence[Wanted]) -> Scan:
        keys = [self.columns[each.position] for each in wanted]
        try:
            form = "array" if self._is_array else "newline_delimited"
            return Scan(self._select(self._as_utf8(), form, keys, wanted))
        except EngineError as error:
            if self._is_array:
                reason = str(error).replace(f' in file "{self._file.path.absolute()}"', "")
                raise DataError(
                    f"{self.name} is not a valid JSON array. Export it again. ({reason})"
                ) from None
        copy, broken = self._scratch.new_path(), array("q")
        with open(copy, "w", encoding="utf-8", errors="replace") as file:
            for row, (_, record) in enumerate(self._records()):
                if record is None:
                    broken.append(row)
                kept = {f"k{at}": record.get(key) for at, key in enumerate(keys)} if record else {}
                print(json.dumps(kept, ensure_ascii=False), file=file)
        try:
            keys = [f"k{at}" for at in range(len(keys))]
            cells = self._select(copy, "newline_delimited", keys, wanted)
        except EngineError as error:
            raise DataError(f"{self.name} could not be read: {error}") from None
        fault = Fault(np.array(broken), "is not a JSON object", "Write one object on each line")
        return Scan(cells, [fault] if broken else [])

    def _first_rows(self) -> Iterator[list[str]]:
        for record in self._sample[:SAMPLE_ROWS]:
            yield [preview(record.get(key)) for key in self.columns[:SAMPLE_COLUMNS]]

    def place(self, row: int) -> str:
        if self._is_array:
            return f"object {row + 1}"
        line, _ = next(islice(self._records(), row, None), ("?", None))
        return f"line {line}"

    def _records(self) -> Iterator[tuple[int, dict[str, Any] | None]]:
        for number, line in enumerate(self._file.lines(), 1):
            if line.strip() and not COMMENT.match(line):
                record = _decoded(line.lstrip("\ufeff").rstrip().removesuffix(","))
                yield number, record if isinstance(record, dict) else None

    def _as_utf8(self) -> Path:
        if self._file.is_utf8:
            return self._file.path
        copy = self._scratch.new_path()
        with open(self._file.path, encoding=self._file.encoding) as text, open(copy, "wb") as file:
            try:
                while block := text.read(MAX_LINE_LENGTH):
                    file.write(block.encode())
            except UnicodeError:
                raise self._file.not_text() from None
        return copy

    def _select(
        self, path: Path, form: str, keys: list[str], wanted: Sequence[Wanted]
    ) -> list[Cells]:
        distinct = list(dict.fromkeys(keys))
        columns = ", ".join(f"{literal(key)}: 'JSON'" for key in distinct)
        source = f"""read_json({path_literal(path)}, format='{form}', records=true,
            columns={{{columns}}}, compression='uncompressed', hive_partitioning=false)
            AS objects({", ".join(f"c{at}" for at in range(len(distinct)))})"""
        selections = [
            self._selection(f"c{distinct.index(key)}", each)
            for key, each in zip(keys, wanted, strict=True)
        ]
        with connection() as database:
            return select_cells(database, source, selections)

    def _selection(self, column: str, wanted: Wanted) -> Selection:
        cells = (each.get(self.columns[wanted.position]) for each in self._sample)
        sample = [str(cell) for cell in cells if isinstance(cell, str | int | float)]
        raw = f"({column}::VARCHAR)"
        if wanted.kind in ("id", "text", "any"):
            # Kept as JSON, so that a float, a list or `true` is not mistaken for text.
            return replace(from_text(raw, wanted, sample), decode=_decoded)
        text = f"(CASE WHEN starts_with({raw}, '\"') THEN {column} ->> '$' ELSE {raw} END)"
        return from_text(text, wanted, sample)


def _decoded(text: str) -> Any:
    try:
        return json.loads(text)
    except _NOT_JSON:
        return None


def _array_objects(start: str) -> Iterator[dict[str, Any] | None]:
    """The objects that lie whole within the start of an array."""
    at, decoder = 0, json.JSONDecoder()
    with suppress(*_NOT_JSON):
        while between := _BETWEEN_OBJECTS.match(start, at):
            record, at = decoder.raw_decode(start, between.end())
            yield record if isinstance(record, dict) else None
