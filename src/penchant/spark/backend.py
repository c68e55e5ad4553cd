"""Half-epochs over blocks: send the rows that are needed, solve, and sum the Gram matrices."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from penchant.families.least_squares.cpu_backend import solve_rows
from penchant.families.least_squares.recipes import LeastSquares
from penchant.families.least_squares.row_layout import RowLayout
from penchant.families.least_squares.weights import (
    missing_weights,
    popularity_powers,
    row_penalties,
    weighs_by_popularity,
)
from penchant.kernels.arrays import aligned_zeros
from penchant.kernels.dense import eigenbasis, gram, rotate
from penchant.kernels.problems import ITEMS, USERS, Effort, RowProblems, constant
from penchant.spark.blocks import Block, Routes
from penchant.spark.keys import hashes_of
from penchant.spark.shards import Shards, task_workers


@dataclass(frozen=True, eq=False)
class Factors:
    """A block's rows, with all that sending them takes, so that its pairs need not be read."""

    rows: np.ndarray
    missing: np.ndarray | None  # for the items of eALS: the weight of each one's missing cells
    routes: Routes
    objective: float = 0.0
    penalty: float = 0.0


class _Sums(NamedTuple):
    gram: np.ndarray
    objective: float
    penalty: float


class SparkBackend:
    """Holds both sides' blocks and tables, users first.

    Rotating the side that is not being solved would rewrite its table. Its rotation stays
    `pending` instead, and is applied wherever its rows are read.
    """

    def __init__(
        self, recipe: LeastSquares, blocks: tuple[Shards, Shards], total_power: float
    ) -> None:
        """Start both tables. `total_power` is the sum of `popularity_powers` over all items."""
        self.recipe = recipe
        self.blocks = blocks
        self.tables = [
            blocks[side].map(partial(_start, recipe, side, total_power)).keep()
            for side in (USERS, ITEMS)
        ]
        self.pending: list[np.ndarray | None] = [None, None]
        self._grams = [table.reduce(_sums, _add_sums).gram for table in self.tables]

    def half_epoch(
        self, side: int, solver: str, effort: Effort, growth: float = 1.0
    ) -> tuple[float, float]:
        other = 1 - side
        assert self.pending[other] is None, "sides take turns, so its Gram matrix is current"
        curvature, own_rotation = self._grams[other], self.pending[side]
        if solver == "cg":
            curvature, rotation = eigenbasis(growth**2 * curvature, self.recipe.factors)
            own_rotation = rotation if own_rotation is None else own_rotation @ rotation
            own_rotation, self.pending[other] = own_rotation / growth, rotation * growth
        inbox = self.tables[other].send(partial(_parcels, self.pending[other]))
        solve = partial(_solve, self.recipe, side, solver, effort, curvature, own_rotation)
        solved = self.blocks[side].map(solve, self.tables[side], inbox=inbox).keep()
        self._grams[side], objective, penalty = solved.reduce(_sums, _add_sums)
        self.tables[side].release()
        self.tables[side], self.pending[side] = solved, None
        return objective, penalty

    def longest_rows(self) -> list[np.ndarray]:
        """Find each side's longest row. The two bound every score, so they stand for the tables."""
        return [table.reduce(lambda own: _longest(own.rows), _longest) for table in self.tables]


def rotated(rows: np.ndarray, rotation: np.ndarray | None) -> np.ndarray:
    """Copy rows, aligned as the kernels need them, and apply any rotation."""
    table = aligned_zeros(*rows.shape)
    table[:] = rows
    if rotation is not None:
        with task_workers() as workers:
            rotate(table, rotation, workers)
    return table


def _start(recipe: LeastSquares, side: int, total_power: float, block: Block) -> Factors:
    layout, counts = RowLayout.of(recipe), np.diff(block.offsets)
    rows = layout.starting_rows(side, recipe.seed, hashes_of(block.keys))
    rows[counts == 0, : layout.factors] = 0
    missing = None
    if side == ITEMS and weighs_by_popularity(recipe):
        shares = popularity_powers(recipe, counts) / total_power
        missing = (recipe.missing_weight * shares).astype(np.float32)
    return Factors(rows, missing, block.routes)


class _Parcel:
    """The rows that one block sends to another. It arrives as (rows, missing weights).

    Spark holds many messages before it writes any, so the rows are picked only as it does.
    """

    def __init__(self, table: Factors, wanted: np.ndarray) -> None:
        self.table, self.wanted = table, wanted

    def __reduce__(self) -> tuple[Any, ...]:
        rows, missing = self.table.rows, self.table.missing
        parts = [rows.take(self.wanted, axis=0), None if missing is None else missing[self.wanted]]
        return tuple, (parts,)


def _parcels(rotation: np.ndarray | None, table: Factors) -> Iterator[tuple[int, _Parcel]]:
    if rotation is not None:
        table = replace(table, rows=rotated(table.rows, rotation))
    offsets, rows = table.routes
    for block in np.flatnonzero(np.diff(offsets)).tolist():
        yield block, _Parcel(table, rows[offsets[block] : offsets[block + 1]])


def _solve(
    recipe: LeastSquares,
    side: int,
    solver: str,
    effort: Effort,
    curvature: np.ndarray,
    rotation: np.ndarray | None,
    block: Block,
    table: Factors,
    parcels: Iterable[tuple[int, tuple[np.ndarray, np.ndarray | None]]],
) -> Factors:
    if not len(block.columns):  # every row is cold, and stays so
        return table
    layout, needed = RowLayout.of(recipe), int(block.arrivals[-1])
    other, other_missing = aligned_zeros(needed, layout.width), constant(1)
    own_missing = table.missing
    if not weighs_by_popularity(recipe):
        own_missing = missing_weights(recipe, block.audience)
    elif own_missing is None:
        own_missing, other_missing = constant(1), np.empty(needed, np.float32)
    for sender, (rows, missing) in parcels:
        place = slice(block.arrivals[sender], block.arrivals[sender + 1])
        other[place] = rows
        if missing is not None:
            other_missing[place] = missing

    problems = RowProblems(
        block.offsets,
        block.columns,
        block.weights,
        block.targets,
        own_missing,
        other_missing,
        row_penalties(recipe, np.diff(block.offsets)),
        layout.fixed(side),
    )
    own = rotated(table.rows, rotation)
    with task_workers() as workers:
        objective, penalty = solve_rows(problems, own, other, curvature, solver, effort, workers)
    return replace(table, rows=own, objective=objective, penalty=penalty)


def _sums(table: Factors) -> _Sums:
    weights = constant(1) if table.missing is None else table.missing
    with task_workers() as workers:
        return _Sums(gram(table.rows, weights, workers), table.objective, table.penalty)


def _add_sums(a: _Sums, b: _Sums) -> _Sums:
    return _Sums(a.gram + b.gram, a.objective + b.objective, a.penalty + b.penalty)


def _longest(*tables: np.ndarray) -> np.ndarray:
    """Find the longest row, as a table of one row, or of none if all are empty."""
    rows = np.vstack(tables) if len(tables) > 1 else tables[0]
    return rows[[np.einsum("ij,ij->i", rows, rows).argmax()]] if len(rows) else rows
