"""A model's two tables as an ordinary model."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as arrow

from penchant.data.ids import IdIndex, index_ids, key_of
from penchant.data.pairs import History, Pairs, offsets_of
from penchant.families.least_squares.row_layout import RowLayout
from penchant.families.least_squares.scorer import LeastSquaresScorer
from penchant.families.least_squares.weights import weighs_by_popularity
from penchant.kernels.arrays import aligned_zeros, narrowed
from penchant.model.frozen import Model
from penchant.model.items import ItemTable
from penchant.model.state import ModelState
from penchant.spark.factor_frames import lengths_of, require, vectors_of
from penchant.spark.training import Facts


def local_model(
    facts: Facts, users: pa.Table, items: pa.Table, numeric: tuple[bool, bool]
) -> Model:
    """Build a `Model` from both tables. `numeric` says whether each side's ids were numbers."""
    require(not any(each.null_count for each in users.columns + items.columns), "it has gaps")
    user_ids, user_rows = _indexed(users["user"], numeric[0])
    item_ids, item_rows = _indexed(items["item"], numeric[1])

    def in_rows(column: np.ndarray, rows: np.ndarray) -> np.ndarray:
        placed = aligned_zeros(*column.shape, dtype=column.dtype.type)
        placed[rows] = column
        return placed

    layout = RowLayout.of(facts.recipe)
    missing = in_rows(items["missing"].to_numpy(), item_rows)
    audience = in_rows(items["audience"].to_numpy().astype(np.float32), item_rows)
    require(np.isfinite(missing).all() and min(missing.min(), audience.min()) >= 0, "bad weights")
    scorer = LeastSquaresScorer(
        facts.recipe,
        facts.calibration,
        in_rows(vectors_of(users["vector"], layout), user_rows),
        in_rows(vectors_of(items["vector"], layout), item_rows),
        in_rows(users["warm"].to_numpy(), user_rows),
        missing if weighs_by_popularity(facts.recipe) else missing[:1].copy(),
    )

    counts = lengths_of(users["items"])
    places = arrow.index_in(arrow.list_flatten(users["items"]), items["item"])
    require(not places.null_count, "a user has an item that the model lacks")
    columns = {"items": item_rows[places.to_numpy()]}
    for name in {"values", "weights", "times"}.intersection(users.column_names):
        flat = arrow.list_flatten(users[name]).to_numpy()
        whole = np.array_equal(lengths_of(users[name]), counts) and np.isfinite(flat).all()
        require(whole, f"a user's {name} do not match the items")
        columns[name] = flat if name == "times" else narrowed(flat)
    order = np.argsort(np.repeat(user_rows.astype(np.int64) << 32, counts) | columns["items"])
    history = History(offsets_of(in_rows(counts, user_rows)), Pairs(**columns)[order])
    item_table = ItemTable(item_ids, audience.reshape(-1, 1))
    return Model(
        ModelState(user_ids, item_table, history, scorer, facts.losses, facts.trained_until)
    )


def _indexed(keys: pa.ChunkedArray, numeric: bool) -> tuple[IdIndex, np.ndarray]:
    ids = keys.to_numpy()
    if ids.dtype == object:
        ids = [key_of(each) for each in ids] if numeric else ids.tolist()
    index, rows = index_ids(ids)
    require(len(index) == len(rows), "an id appears twice")
    return index, rows
