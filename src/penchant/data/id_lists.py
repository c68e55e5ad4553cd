"""Reading a list of items from a file, and matching ids from files with those a model knows."""

import re
from pathlib import Path

import numpy as np

from penchant.data.ids import IdIndex
from penchant.errors import DataError
from penchant.limits import MAX_ID_LIST_BYTES
from penchant.tables.bad_rows import BadRows
from penchant.tables.cells import text_of
from penchant.tables.formulas import guarded
from penchant.tables.selections import tidied
from penchant.tables.sources import list_source
from penchant.tables.table import Wanted, plain_name
from penchant.tables.writing import csv_cell


def read_item_list(path: Path, known: IdIndex) -> list[str]:
    """The distinct ids in a file with one on each line, or in a column called item."""
    try:
        with list_source(path, {"item"}, MAX_ID_LIST_BYTES).opened() as table:
            names = [plain_name(name) for name in table.columns]
            if len(names) > 1 and "item" not in names:
                raise DataError(f"{table.name} has no column called item. {table.listing()}")
            if not names:
                return []
            scan = table.scan([Wanted(names.index("item") if len(names) > 1 else 0, "text")])
            BadRows(table, scan.cells[0].count, scan.broken).refuse(skippable=False)
    except DataError as error:  # these options have no flag for the encoding
        raise DataError(re.sub(", or name its encoding.*", ".", str(error))) from error
    ids = (
        each if isinstance(each, str) else text_of(each)
        for each in scan.cells[0].as_others().others
    )
    return as_known(np.array([each for each in dict.fromkeys(ids) if each], object), known).tolist()


def as_known(ids: np.ndarray, known: IdIndex) -> np.ndarray:
    """Replace each unknown id that is a known one as a CSV file shows it: guarded, or trimmed."""
    if ids.dtype != object or known.values.dtype != object:
        return ids
    unknown = np.flatnonzero(known.rows(ids) < 0)
    texts = [each for each in known.values if type(each) is str] if len(unknown) else []
    forms = (csv_cell, guarded, tidied, lambda text: tidied(guarded(text)), str.strip)
    original = {shown: text for form in forms for text in texts if (shown := form(text)) != text}
    ids = ids.copy()
    ids[unknown] = [original.get(each, each) for each in ids[unknown]]
    return ids
