"""A text file with one cell on each line."""

from collections.abc import Sequence

from penchant.tables.cells import cells_of
from penchant.tables.records import TextFile
from penchant.tables.table import Scan, Table, Wanted, positional_names
from penchant.tables.text_layout import first_lines


class LineTable(Table):
    """Its scan holds each distinct line once."""

    headed = False

    def __init__(self, file: TextFile) -> None:
        self.name, self._file, self.columns = file.name, file, positional_names(1)
        self.first_line = next(filter(str.strip, first_lines(file.lines())), "")

    def scan(self, wanted: Sequence[Wanted]) -> Scan:
        return Scan([cells_of(dict.fromkeys(map(str.strip, self._file.lines())).keys(), self.name)])
