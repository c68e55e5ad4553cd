"""A fitted model as two tables, with a row for each user and for each item.

Tasks see them as Arrow and the driver as DataFrames, and they are saved as they are.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as arrow

from penchant.data.pairs import offsets_of
from penchant.errors import ModelFileError
from penchant.families.least_squares.recipes import LeastSquares
from penchant.families.least_squares.row_layout import RowLayout
from penchant.families.least_squares.weights import missing_weights
from penchant.kernels.arrays import aligned_zeros
from penchant.model.weighting import endorsed
from penchant.parallel import balanced_spans
from penchant.spark.backend import Factors, rotated
from penchant.spark.blocks import Block
from penchant.spark.events import UserPairs

BATCH_NUMBERS = 2**20  # factors and pairs in one batch
_LARGEST_FACTOR = 1e12


def user_batches(
    recipe: LeastSquares, names: Sequence[str], block: UserPairs, table: Factors
) -> Iterator[pa.RecordBatch]:
    """The named columns of a block's users."""
    used, history = RowLayout.of(recipe).used, block.history
    for start, stop in balanced_spans(history.offsets, used, BATCH_NUMBERS):
        offsets = history.offsets[start : stop + 1]
        pairs, offsets = history.pairs[offsets[0] : offsets[-1]], offsets - offsets[0]
        columns = {
            "user": _narrow(block.users.take(np.arange(start, stop))),
            "vector": _lists_of(table.rows[start:stop, :used]),
            "warm": np.diff(offsets_of(endorsed(pairs, recipe))[offsets]) > 0,
        }
        for name in (each for each in names if each not in columns):
            flat = getattr(pairs, name)
            if name == "items":
                flat = _narrow(block.items.take(flat))
            elif name != "times":
                flat = flat.astype(np.float64)
            columns[name] = pa.ListArray.from_arrays(offsets.astype(np.int32), flat)
        yield pa.record_batch({name: columns[name] for name in names})


def item_table(
    recipe: LeastSquares, rotation: np.ndarray | None, block: Block, table: Factors
) -> pa.Table:
    missing = table.missing
    if missing is None:
        missing = missing_weights(recipe, block.audience).repeat(len(block.keys))
    vectors = rotated(table.rows, rotation)[:, : RowLayout.of(recipe).used]
    return pa.table(
        {
            "item": _narrow(block.keys),
            "vector": _lists_of(vectors),
            "audience": block.audience,
            "missing": missing,
        }
    )


def item_batches(names: Sequence[str], table: pa.Table) -> list[pa.RecordBatch]:
    return table.select(names).to_batches(2**12) if len(table) else []


def _narrow(keys: pa.Array) -> pa.Array:
    return keys if pa.types.is_integer(keys.type) else keys.cast(pa.string())


def _lists_of(vectors: np.ndarray) -> pa.ListArray:
    offsets = np.arange(len(vectors) + 1, dtype=np.int32) * vectors.shape[1]
    return pa.ListArray.from_arrays(offsets, vectors.ravel())


def lengths_of(lists: pa.ChunkedArray) -> np.ndarray:
    """Measure each list. A null counts as an empty one."""
    return arrow.list_value_length(lists).fill_null(0).to_numpy().astype(np.int64)


def vectors_of(lists: pa.ChunkedArray, layout: RowLayout) -> np.ndarray:
    """A padded factor table, zero for a null. Kernels check no bounds, so this checks sizes."""
    present = lists.is_valid().to_numpy()
    flat = arrow.list_flatten(lists).to_numpy()
    require((lengths_of(lists)[present] == layout.used).all(), "a vector has the wrong length")
    require(np.abs(flat).max(initial=0) <= _LARGEST_FACTOR, "a factor is out of range")
    table = aligned_zeros(len(lists), layout.width)
    table[present, : layout.used] = flat.reshape(-1, layout.used)
    return table


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ModelFileError(f"The model is damaged: {problem}. Copy it again, or fit again.")
