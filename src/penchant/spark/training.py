"""A fit, from the events in their users' inboxes to the finished tables."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import add

import numpy as np

from penchant.errors import DataError, SettingsError
from penchant.families.least_squares.alternating import Alternation
from penchant.families.least_squares.recipes import LeastSquares
from penchant.families.least_squares.row_layout import RowLayout
from penchant.families.least_squares.weights import (
    needs_typical_value,
    popularity_powers,
    resolved,
    weighs_by_popularity,
)
from penchant.kernels.problems import ITEMS, USERS
from penchant.limits import MAX_IDS
from penchant.model.collapse import collapse_warning
from penchant.model.weighting import Calibration, rule_of
from penchant.spark import survey
from penchant.spark.backend import SparkBackend
from penchant.spark.blocks import Block, item_block, item_shares, user_block
from penchant.spark.events import merge_users
from penchant.spark.factor_frames import item_table
from penchant.spark.shards import Inbox, Shards
from penchant.training.epochs import Epoch, run_epochs
from penchant.training.training_set import NOTHING_TO_LEARN, check_ratings_differ

MAX_TABLE_BYTES = 2**30  # of one block's factors; the JVM's arrays end at twice this


@dataclass(frozen=True)
class Facts:
    """All that the driver knows of a model."""

    recipe: LeastSquares
    calibration: Calibration
    losses: tuple[float, ...]
    trained_until: int | None
    users: int
    items: int
    pairs: int


@dataclass(frozen=True)
class Trained:
    facts: Facts
    pairs: Shards  # of `UserPairs`
    users: Shards  # of `Factors`
    items: Shards  # of Arrow tables
    warning: str | None

    def release(self) -> None:
        for shards in (self.pairs, self.users, self.items):
            shards.release()


def train(
    events: Inbox,
    recipe: LeastSquares,
    on_epoch: Callable[[Epoch], object] | None = None,
    progress: bool | None = None,
) -> Trained:
    """Fit a model. Whatever happens, nothing stays cached but what is returned."""
    spared: tuple[Shards, ...] = ()
    try:
        trained = _train(events, recipe, on_epoch, progress)
        spared = (trained.pairs, trained.users, trained.items)
        return trained
    finally:
        for shards in events.kept.difference(spared):
            shards.release()


def _train(
    events: Inbox,
    recipe: LeastSquares,
    on_epoch: Callable[[Epoch], object] | None,
    progress: bool | None,
) -> Trained:
    count = events.count
    pairs = events.map(partial(merge_users, recipe, count)).keep()
    census = survey.census(pairs, recipe)
    if census.fault:
        raise DataError(census.fault)
    if not census.endorsed:
        raise DataError(NOTHING_TO_LEARN)
    _check_table(recipe, census.most_users, count)
    typical = survey.typical_value(pairs) if needs_typical_value(recipe) else None
    calibration = survey.calibrate(pairs, recipe, census.newest)
    check_ratings_differ(recipe, calibration.lowest, calibration.highest)
    # The rule does not depend on the number of items, which is not known yet.
    rule = rule_of(resolved(recipe, items=1, typical=typical), calibration)

    by_user = pairs.map(partial(user_block, rule, count)).keep()
    by_user.reduce(lambda block: len(block.keys), add)  # computes the blocks, so they are kept
    shares = pairs.send(partial(item_shares, recipe, rule, count))
    by_item = shares.map(partial(item_block, count)).keep()
    items, most_items, total_power = by_item.reduce(partial(_item_sums, recipe), _add_item_sums)
    if items > MAX_IDS:
        raise DataError(f"There are over {MAX_IDS:,} items. Split the data.")
    _check_table(recipe, most_items, count)
    recipe = resolved(recipe, items=items, typical=typical)

    backend = SparkBackend(recipe, (by_user, by_item), total_power)
    trainer = Alternation(backend, recipe)
    losses = run_epochs(trainer, recipe.epochs, on_epoch=on_epoch, progress=progress)

    finish = partial(item_table, recipe, backend.pending[ITEMS])
    catalogue = by_item.map(finish, backend.tables[ITEMS]).keep()
    catalogue.reduce(len, add)
    facts = Facts(
        recipe, calibration, tuple(losses), census.newest, census.users, items, census.pairs
    )
    warning = collapse_warning(recipe, *backend.longest_rows())
    return Trained(facts, pairs, backend.tables[USERS], catalogue, warning)


def _item_sums(recipe: LeastSquares, block: Block) -> tuple[int, int, float]:
    power = 0.0
    if weighs_by_popularity(recipe):
        power = float(popularity_powers(recipe, np.diff(block.offsets)).sum())
    return len(block.keys), len(block.keys), power


def _add_item_sums(a: tuple[int, int, float], b: tuple[int, int, float]) -> tuple[int, int, float]:
    return a[0] + b[0], max(a[1], b[1]), a[2] + b[2]


def _check_table(recipe: LeastSquares, rows: int, count: int) -> None:
    size = 4 * RowLayout.of(recipe).width * rows
    if size > MAX_TABLE_BYTES:
        raise SettingsError(
            f"With blocks={count}, one block's factors would take {size / 2**30:,.1f} GiB, and "
            f"the limit is 1 GiB. Use blocks={2 * count * size // MAX_TABLE_BYTES} or more."
        )
