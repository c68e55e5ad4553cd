"""Excel workbooks."""

import logging
import re
import zipfile
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import Any

from penchant.errors import DataError
from penchant.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES
from penchant.tables.engine import connection
from penchant.tables.selections import Selection, tidied
from penchant.tables.table import SAMPLE_ROWS, Scan, Wanted, positional_names
from penchant.tables.text_layout import TextLayout, layout_of_rows
from penchant.tables.typed_tables import SqlTable

_FILLED_CELL = re.compile(rb' r="([A-Z]{1,9})(\d{1,12})"[^<>/]*>')

# Otherwise its remarks on guessing types go to standard error.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


class WorkbookTable(SqlTable):
    """The sheet whose header has most known names, or else the first that holds a table."""

    from_text = True
    _remedy = "Save it again, or as CSV."

    def __init__(self, path: Path, name: str, known: Container[str]) -> None:
        import fastexcel

        self.name = name
        with self._failing_clearly():
            self._check_size(path)
            self._book = fastexcel.read_excel(path.read_bytes())
            layouts = {sheet: self._layout_of(sheet, known) for sheet in self._book.sheet_names}
            merits = {s: (each.recognised, each.width > 1) for s, each in layouts.items()}
            self._sheet = max(merits, key=merits.__getitem__)
        self._layout = layouts[self._sheet]
        rivals = [sheet for sheet in merits if merits[sheet] == merits[self._sheet]]
        if len(rivals) > 1 and self._layout.recognised >= 2:
            raise DataError(
                f"{name} has tables on several sheets: {', '.join(map(repr, rivals))}. "
                "Save each one that you want as a file of its own."
            )
        self.headed = self._layout.header is not None
        self.columns = self._layout.header or positional_names(self._layout.width)

    def scan(self, wanted: Sequence[Wanted]) -> Scan:
        import fastexcel

        # Text keeps only nine decimals of a number, so a column of one type is read as that type.
        typed = {each.position for each in wanted if self._may_have_one_type(each)}
        dtypes = {at: "string" for at in range(len(self.columns)) if at not in typed}
        with self._failing_clearly():
            try:
                self._body = self._load(self._sheet, self._layout.start, dtypes=dtypes or None)
            except fastexcel.UnsupportedColumnTypeCombinationError:
                self._body = self._load(self._sheet, self._layout.start, dtypes="string")
        return super().scan(wanted)

    def _first_rows(self) -> list[list[str]]:
        return self._layout.sample

    def _may_have_one_type(self, wanted: Wanted) -> bool:
        sample = self.sample(wanted.position)
        # Left to itself, fastexcel takes NA and None for empty cells.
        words = sample if wanted.kind == "id" else [cell[:1] for cell in sample]
        return any(sample) and not (wanted.kind in ("id", "any") and any(map(str.isalpha, words)))

    def place(self, row: int) -> str:
        names = ", ".join(f"c{at}" for at in range(len(self.columns)))
        with self._opened() as (database, source):
            query = f"SELECT ({self._condition()}) AS filled FROM {source} AS cells({names})"
            below = database.sql(query).fetchnumpy()["filled"].nonzero()[0][row]
        return f"sheet {self._sheet!r}, row {self._layout.start + below + 1}"

    def _source(self, database: Any) -> str:
        database.register("sheet", self._body)
        return "sheet"

    def _condition(self) -> str:
        return f"trim(concat({', '.join(f'c{at}' for at in range(len(self.columns)))})) <> ''"

    def _selection(self, wanted: Wanted, sql_type: str, sample: list[str]) -> Selection:
        selection = super()._selection(wanted, sql_type, sample)
        return replace(selection, decode=tidied) if sql_type == "VARCHAR" else selection

    def _load(self, sheet: str, skip: int, **options: Any) -> Any:
        return self._book.load_sheet(
            sheet, header_row=None, skip_rows=skip, schema_sample_rows=None, **options
        )

    def _layout_of(self, sheet: str, known: Container[str]) -> TextLayout:
        head = self._load(sheet, 0, n_rows=SAMPLE_ROWS, dtypes="string")
        if not head.width:
            return layout_of_rows([], known)
        with connection() as database:
            database.register("head", head)
            rows = database.sql("FROM head").fetchall()
        return layout_of_rows(([cell or "" for cell in row] for row in rows), known)

    def _check_size(self, path: Path) -> None:
        with zipfile.ZipFile(path) as archive:
            if "xl/workbook.xml" not in archive.namelist():
                raise DataError(f"{self.name} is a zip archive, not an xlsx workbook. Unpack it.")
            too_large = sum(each.file_size for each in archive.infolist()) > MAX_WORKBOOK_BYTES
            sheets = (name for name in archive.namelist() if name.startswith("xl/worksheets/"))
            too_large = too_large or any(_span(archive, name) > MAX_SHEET_CELLS for name in sheets)
        if too_large:
            raise DataError(
                f"{self.name} unpacks to over {MAX_WORKBOOK_BYTES // 2**30} GiB, or has a sheet "
                f"that spans over {MAX_SHEET_CELLS:,} cells. Save its table as CSV."
            )

    @contextmanager
    def _failing_clearly(self) -> Iterator[None]:
        try:
            yield
        except (DataError, MemoryError):
            raise
        except Exception as error:  # zipfile and fastexcel raise many kinds
            reason = repr(str(error).partition("\n")[0][:200])
            raise DataError(f"{self.name} could not be read. {self._remedy} ({reason})") from None


def _span(archive: zipfile.ZipFile, sheet: str) -> int:
    """The size of the rectangle round a sheet's filled cells. The size it declares may be wrong."""
    width = height = 0
    with archive.open(sheet) as file:
        text = b""
        while block := file.read(2**20):
            text = text[-256:] + block
            cells = _FILLED_CELL.findall(text)
            for letters in set(map(itemgetter(0), cells)):
                width = max(width, sum((c - 64) * 26**at for at, c in enumerate(letters[::-1])))
            height = max([height, *map(int, set(map(itemgetter(1), cells)))])
    return width * height
