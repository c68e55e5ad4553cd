"""Noticing a collapsed fit without gathering its tables."""

import numpy as np

from penchant.families.least_squares.recipes import LeastSquares
from penchant.model.collapse import collapse_warning
from penchant.spark.backend import Factors
from penchant.spark.shards import Shards


def warning_of(recipe: LeastSquares, tables: list[Shards]) -> str | None:
    """Each side's longest row bounds every score, so those two stand for the tables."""
    user, item = (table.reduce(_longest_row, _longer) for table in tables)
    return collapse_warning(recipe, user, item)


def _longest_row(table: Factors) -> np.ndarray:
    return _longest(table.rows)


def _longer(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return _longest(np.vstack([a, b]))


def _longest(rows: np.ndarray) -> np.ndarray:
    """As a table of one row, or of none for an empty block."""
    return rows[[np.einsum("ij,ij->i", rows, rows).argmax()]] if len(rows) else rows
