"""Delimited text: CSV and its relatives.

DuckDB parses, in strict mode and with detection off. What it refuses or cannot do, such as mixed
line endings, stray quotes and other encodings, is first copied out tidily for it. A large file
whose rows are all regular goes to `compiled_parser` instead.
"""

import csv
from array import array
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice
from operator import itemgetter
from pathlib import Path

import numpy as np

from penchant.errors import DataError
from penchant.limits import MAX_COLUMNS, MAX_LINE_LENGTH
from penchant.tables.cells import Cells, Fault
from penchant.tables.engine import EngineError, connection, path_literal, select_cells
from penchant.tables.formulas import unguarded
from penchant.tables.records import QUOTING_DELIMITERS, SPACES, Record, TextFile, split_records
from penchant.tables.selections import from_text, literal
from penchant.tables.table import Scan, Table, Wanted, positional_names
from penchant.tables.temporary import TemporaryFolder
from penchant.tables.text_layout import FENCE, find_layout, first_lines

_BLANKS = " \t\x1a"  # Windows' copy command ends joined files with Ctrl-Z
_COMPILED_FROM = 2**26  # bytes; below this, compiling the kernels costs more than they save


class DelimitedTable(Table):
    from_text = True

    def __init__(
        self, file: TextFile, known: Container[str], delimiter: str | None, scratch: TemporaryFolder
    ) -> None:
        self.name, self._file, self._scratch = file.name, file, scratch
        self._lines = first_lines(file.lines())
        if self._lines and self._lines[0].count("\0") * 3 > len(self._lines[0]):
            raise file.not_text()
        self._delimiter, self._layout = find_layout(self._lines, known, delimiter)
        layout = self._layout
        if layout.width > MAX_COLUMNS:
            raise DataError(
                f"{self.name} has over {MAX_COLUMNS:,} columns. If it is a grid, "
                "reshape it to one row for each event."
            )
        if layout.width == 1:
            raise DataError(
                f"{self.name} does not divide into columns. Check its first lines, or name what "
                "separates them with delimiter= (--delimiter)."
            )
        self._is_fenced = any(line.startswith(FENCE) for line in self._lines[: layout.start])
        self.semicolons = self._delimiter == ";"
        self.headed = layout.header is not None
        used = [at for row in layout.sample for at, cell in enumerate(row[: layout.width]) if cell]
        self.columns = layout.header or positional_names(max([0, *used]) + 1 if used else 0)

    def scan(self, wanted: Sequence[Wanted]) -> Scan:
        scan = self._scan(wanted)
        # Only Penchant's own lists are known to be guarded. Elsewhere '=a may be an id.
        if {"item", "score"} <= set(self.columns):
            for cells in scan.cells:
                cells.others[:] = [cell and unguarded(cell) for cell in cells.others]
        return scan

    def _scan(self, wanted: Sequence[Wanted]) -> Scan:
        if self._suits_duckdb():
            if (regular := self._scan_regular(wanted)) is not None:
                return Scan(regular)
            # Padding accepts short rows; without it, a quoted cell may span lines.
            for padding in (True, False) if self._delimiter in QUOTING_DELIMITERS else (True,):
                with suppress(EngineError):
                    cells = self._select(
                        self._original_rows(padding), wanted, [w[0] for w in wanted]
                    )
                    return Scan(cells)
        copy = self._scratch.new_path()
        broken = self._write_tidy_copy(copy, [each.position for each in wanted])
        options = f"delim=',', parallel=false, max_line_size={8 * MAX_LINE_LENGTH}"
        try:
            cells = self._select(_read_csv(copy, len(wanted), options), wanted, range(len(wanted)))
        except EngineError as error:
            raise DataError(f"{self.name} could not be read: {error}") from None
        copy.unlink()
        return Scan(cells, broken)

    def place(self, row: int) -> str:
        line, _ = next(islice(self._rows(), row, None), ("?", None))
        return f"line {line}"

    def _rows(self) -> Iterator[Record]:
        records = split_records(self._file.lines(), self._delimiter)
        blank = ("", FENCE) if self._is_fenced else ("",)
        for record in islice(records, self._layout.start, None):
            if record[1] is None or "".join(record[1]).strip(_BLANKS) not in blank:
                yield record

    def _suits_duckdb(self) -> bool:
        above = self._lines[: self._layout.start]
        return (
            self._file.is_utf8
            and not self._is_fenced
            and self._delimiter != SPACES
            and (len(self._delimiter) == 1 or self._delimiter == "::")
            # It has its own way to count the rows of a title with quotes in it.
            and not any('"' in line for line in above[:-1])
            and not any(line.count('"') % 2 for line in above)
        )

    def _scan_regular(self, wanted: Sequence[Wanted]) -> list[Cells] | None:
        if self._file.path.stat().st_size < _COMPILED_FROM or not self._delimiter.isascii():
            return None
        from penchant.tables.compiled_parser import scan_regular

        layout, samples = self._layout, [self._filled_sample(each) for each in wanted]
        return scan_regular(
            self._file.path, self._delimiter, layout.start, layout.width, wanted, samples
        )

    def _first_rows(self) -> list[list[str]]:
        return self._layout.sample

    def _filled_sample(self, wanted: Wanted) -> list[str]:
        return list(filter(None, self.sample(wanted.position)))

    def _original_rows(self, padding: bool) -> str:
        """SQL for the file's rows that are not blank. It fails on what DuckDB would misread."""
        width = self._layout.width
        source = _read_csv(
            self._file.path,
            width,
            f"delim={literal(self._delimiter)}, skip={self._layout.start}, "
            f"null_padding={padding}, max_line_size={MAX_LINE_LENGTH}, "
            f"buffer_size={4 * MAX_LINE_LENGTH}",
        )
        names = [f"c{at}" for at in range(width)]
        doubts = ["false"]
        if self._has_quotes:
            # It takes a quote after two spaces as text, and any two stray quotes as a pair.
            doubts = [f"(starts_with({name}, '  ') AND contains({name}, '\"'))" for name in names]
            if self._delimiter not in QUOTING_DELIMITERS:
                doubts += [f"contains({name}, chr(10))" for name in names]
        return f"""{source} WHERE CASE WHEN {" OR ".join(doubts)} THEN error('untidy quotes')
            WHEN c0 >= '!' THEN true ELSE trim(concat({", ".join(names)}), '{_BLANKS}') <> '' END"""

    @cached_property
    def _has_quotes(self) -> bool:
        with open(self._file.path, "rb", buffering=0) as file:
            return any(b'"' in block for block in iter(partial(file.read, 2**16), b""))

    def _select(self, source: str, wanted: Sequence[Wanted], places: Sequence[int]) -> list[Cells]:
        selections = [
            from_text(f"c{place}", each, self._filled_sample(each))
            for each, place in zip(wanted, places, strict=True)
        ]
        with connection() as database:
            return select_cells(database, source, selections)

    def _write_tidy_copy(self, copy: Path, positions: list[int]) -> list[Fault]:
        """Write the columns at `positions`, leaving empty the rows that are broken."""
        width, empty = self._layout.width, [""] * self._layout.width
        unclosed, too_long = array("q"), array("q")

        def rows() -> Iterator[list[str]]:
            for row, (_, cells) in enumerate(self._rows()):
                if cells is None:
                    unclosed.append(row)
                    yield empty
                elif len(cells) == width:
                    yield cells
                elif "".join(cells[width:]).strip(_BLANKS):
                    too_long.append(row)
                    yield empty
                else:
                    yield cells + empty

        pick = itemgetter(*positions) if len(positions) > 1 else lambda row: [row[positions[0]]]
        with open(copy, "w", encoding="utf-8", errors="replace", newline="") as file:
            csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(
                map(pick, rows())
            )
        reasons = (
            (unclosed, "has a quote that is not closed", "Close it, doubling any quote inside"),
            (
                too_long,
                f"has more than {width} cells",
                "Put quotes round text with a separator in it",
            ),
        )
        return [Fault(np.array(found), cause, remedy) for found, cause, remedy in reasons if found]


def _read_csv(path: Path, width: int, options: str) -> str:
    columns = ", ".join(f"c{at}: 'VARCHAR'" for at in range(width))
    return f"""read_csv({path_literal(path)}, columns={{{columns}}}, {options}, header=false,
        auto_detect=false, strict_mode=true, quote='"', escape='"', compression='none',
        hive_partitioning=false)"""
