"""Sources whose columns have types: dicts, pandas, Polars, Arrow and Parquet."""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice, zip_longest
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from penchant.errors import DataError
from penchant.tables.cells import cells_of, nested_cells_of, preview
from penchant.tables.engine import EngineError, connection, path_literal, select_cells
from penchant.tables.selections import Selection, from_type
from penchant.tables.table import SAMPLE_COLUMNS, SAMPLE_ROWS, Scan, Table, Wanted


class ColumnTable(Table):
    """Columns that are already in Python's hands. No DuckDB is needed."""

    name = "The table"
    borrowed = True

    def __init__(self, names: Sequence[Any], arrays: Sequence[Any]) -> None:
        self.columns = [str(name) for name in names]
        self.headed = not names or list(names) != list(range(len(names)))
        self._arrays = arrays

    @classmethod
    def of(cls, source: Any) -> "ColumnTable":
        """From a dict of columns, or a pandas frame, whose named index comes first."""
        levels = source.index.names if hasattr(source, "iloc") else []
        index = [name for name in levels if name is not None and name not in source]
        named = [(name, source.index.get_level_values(name)) for name in index]
        named += source.items()
        return cls([name for name, _ in named], [column for _, column in named])

    def _first_rows(self) -> Iterator[list[str]]:
        # An iterator can be read only once, and what is no column is refused by the scan.
        columns = (
            each if isinstance(each, Collection) and getattr(each, "ndim", 1) == 1 else ()
            for each in self._arrays[:SAMPLE_COLUMNS]
        )
        for row in islice(zip_longest(*columns), SAMPLE_ROWS):
            yield list(map(preview, row))

    def scan(self, wanted: Sequence[Wanted]) -> Scan:
        positions = [each.position for each in wanted]
        cells = [
            (nested_cells_of if each.kind == "any" else cells_of)(
                self._arrays[each.position], f"The table's {self.describe(each.position)}"
            )
            for each in wanted
        ]
        if len({each.count for each in cells}) > 1:
            lengths = zip(map(self.describe, positions), cells, strict=True)
            raise DataError(
                "The columns must be of one length, but "
                f"{', '.join(f'{name} has {each.count:,}' for name, each in lengths)}."
            )
        return Scan(cells)


class SqlTable(Table):
    """A source whose schema DuckDB knows."""

    _remedy: str

    @abstractmethod
    def _source(self, database: Any) -> str:
        """What to select from."""

    def _condition(self) -> str:
        return "true"

    def _sample(self, database: Any, source: str, column: str) -> list[str]:
        query = f"SELECT {column}::VARCHAR FROM {source} AND {column} IS NOT NULL LIMIT 100"
        return [text for (text,) in database.sql(query).fetchall()]

    def _first_rows(self) -> list[list[str]]:
        places = range(1, min(len(self.columns), SAMPLE_COLUMNS) + 1)
        texts = ", ".join(f"coalesce(left(TRY_CAST(#{at} AS VARCHAR), 1000), '')" for at in places)
        with self._opened() as (database, source):
            query = f"SELECT {texts} FROM (FROM {source} LIMIT {SAMPLE_ROWS})"
            return list(map(list, database.sql(query).fetchall()))

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, str]]:
        try:
            with connection() as database:
                yield database, self._source(database)
        except EngineError as error:
            raise DataError(f"{self.name} could not be read. {self._remedy} ({error})") from None

    def scan(self, wanted: Sequence[Wanted]) -> Scan:
        with self._opened() as (database, source):
            types = [str(each) for each in database.sql(f"FROM {source}").types]
            names = ", ".join(f"c{at}" for at in range(len(types)))
            source = f"{source} AS cells({names}) WHERE {self._condition()}"
            selections = []
            for each in wanted:
                sampled = each.kind == "time" and types[each.position] == "VARCHAR"
                sample = self._sample(database, source, f"c{each.position}") if sampled else []
                selections.append(self._selection(each, types[each.position], sample))
            return Scan(select_cells(database, source, selections))

    def _selection(self, wanted: Wanted, sql_type: str, sample: list[str]) -> Selection:
        selection = from_type(f"c{wanted.position}", sql_type, wanted, sample)
        if selection is None:
            raise DataError(
                f"{self.name}, {self.describe(wanted.position)} has the type {sql_type[:60]!r}, "
                f"which cannot be read as {wanted.kind}s. Convert it, or choose another column."
            )
        return selection


class ParquetTable(SqlTable):
    _remedy = "It is not a whole Parquet file: export it again."

    def __init__(self, path: Path, name: str) -> None:
        self.name, self._path = name, path
        with self._opened() as (database, source):
            self.columns = list(database.sql(f"FROM {source}").columns)

    def _source(self, database: Any) -> str:
        return f"read_parquet({path_literal(self._path)}, hive_partitioning=false)"


class ArrowTable(SqlTable):
    """Anything with an Arrow C stream. The bare stream spares Polars the need for pyarrow."""

    name = "The table"
    _remedy = "Give it as a dict of columns."

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        with self._opened() as (database, source):
            self.columns = list(database.sql(f"FROM {source}").columns)

    def _source(self, database: Any) -> str:
        database.register(
            "frame", SimpleNamespace(__arrow_c_stream__=self._frame.__arrow_c_stream__)
        )
        return "frame"


def in_memory(source: Any) -> Table | None:
    """The table for anything that is not a path, or None if it is no table."""
    if isinstance(source, Table):
        return source
    if isinstance(source, Mapping) or (hasattr(source, "iloc") and hasattr(source, "columns")):
        return ColumnTable.of(source)
    if hasattr(source, "tocoo") and len(source.shape) == 2:
        matrix = source.tocoo()
        return ColumnTable(["user", "item", "value"], [matrix.row, matrix.col, matrix.data])
    if hasattr(source, "collect_schema"):  # Polars, whose columns of nulls DuckDB refuses
        frame = source.lazy().collect()
        nulls = {name: str for name, dtype in frame.schema.items() if str(dtype) == "Null"}
        return ArrowTable(frame.cast(nulls))
    if hasattr(source, "__arrow_c_stream__"):
        # A reader of batches can be read only once.
        return ArrowTable(source.read_all() if hasattr(source, "read_all") else source)
    return None
