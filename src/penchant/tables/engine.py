"""Running DuckDB, and collecting its results as `Cells`."""

import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from penchant.tables.arrow_stream import ArrowColumn, StreamError, batches
from penchant.tables.cell_builder import CellBatch, CellBuilder, narrowest
from penchant.tables.cells import Cells
from penchant.tables.selections import Selection, literal
from penchant.tables.threads import reading_thread_count


class EngineError(Exception):
    """DuckDB refused its input. The text is the first line of its message, safe to print."""


@contextmanager
def connection() -> Iterator[Any]:
    """A database that lives for one job, reaches no network and writes no file unasked."""
    import duckdb

    config: dict[str, Any] = {
        "threads": reading_thread_count(),
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "enable_external_file_cache": False,
        "temp_directory": "",
        "arrow_large_buffer_size": True,
    }
    try:
        with duckdb.connect(config=config) as database:
            # With the default buffer, the other threads wait while Python takes a batch.
            database.execute("SET streaming_buffer_size = '64MB'; SET TimeZone = 'UTC'")
            database.execute("SET enable_progress_bar = false")
            yield database
    except (duckdb.OutOfMemoryException, duckdb.InterruptException) as error:
        stopped = (
            MemoryError if isinstance(error, duckdb.OutOfMemoryException) else KeyboardInterrupt
        )
        raise stopped from error
    except (duckdb.Error, StreamError, UnicodeError) as error:
        raise EngineError(repr(str(error).partition("\n")[0][:300])[1:-1]) from error


def path_literal(path: Path) -> str:
    """`path` for a DuckDB reader, which would otherwise take it as a pattern or an address."""
    return literal(glob.escape(os.path.abspath(path)))


def select_cells(database: Any, source: str, selections: Sequence[Selection]) -> list[Cells]:
    """Stream the selections from `source`, the text of a FROM clause, in order."""
    casts, guarded, results = ["*"], ["*"], []
    for at, selection in enumerate(selections):
        other = f"coalesce({selection.other}, '')"
        if selection.typed:
            guard = (selection.guard or "true").format(f"cast{at}")
            casts.append(f"{selection.typed} AS cast{at}")
            guarded.append(f"CASE WHEN {guard} THEN cast{at} END AS typed{at}")
            results.append(f"typed{at}")
            other = f"CASE WHEN typed{at} IS NULL THEN {other} END"
        results += [other, selection.clock] if selection.clock else [other]
    query = source
    for expressions in (casts, guarded, results):
        query = f"(SELECT {', '.join(expressions)} FROM {query})"
    builders = [CellBuilder() for _ in selections]
    with closing(batches(database.sql(query))) as stream:
        for rows, columns in stream:
            remaining = iter(columns)
            for builder, selection in zip(builders, selections, strict=True):
                builder.add(_batch(selection, rows, remaining))
    return [builders.pop(0).cells(selection.decode) for selection in selections]


def _batch(selection: Selection, rows: int, columns: Iterator[ArrowColumn]) -> CellBatch:
    typed = next(columns) if selection.typed else None
    other = next(columns)
    nulls = np.ones(rows, bool) if typed is None else typed.nulls()
    values = None
    if typed is not None and (nulls is None or not nulls.all()):
        values = typed.values()
        if nulls is not None:
            values[nulls] = 0
        values = narrowest(values, selection.single)
    return CellBatch(
        rows,
        values,
        None if typed is None else nulls,
        None if nulls is None else other.texts(nulls),
        next(columns).values() if selection.clock else None,
    )
