"""`penchant.spark.fit`."""

import math
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from penchant.data.roles import Column
from penchant.errors import DataError, SettingsError
from penchant.families.least_squares.recipes import LeastSquares
from penchant.families.least_squares.row_layout import RowLayout
from penchant.kernels.problems import USERS
from penchant.model.recipe import Recipe, Spec
from penchant.model.registry import DEFAULT_RECIPE, checked_recipe, require_backend
from penchant.spark.columns import choose, event_columns, is_headed
from penchant.spark.events import deal_events
from penchant.spark.factor_frames import item_batches, user_batches
from penchant.spark.frames import frame_of, objects_of
from penchant.spark.model import SparkModel
from penchant.spark.session import checked_frame, prepare
from penchant.spark.shards import Inbox
from penchant.spark.state import FrameTypes, SparkState
from penchant.spark.training import Trained, train
from penchant.training.epochs import Epoch, check_callback
from penchant.training.training_set import check_columns

MAX_BLOCKS = 2**15
MAX_BLOCK_EVENTS = 50_000_000  # at up to 28 bytes a pair, a block must fit in one JVM array

_BLOCKS = Spec(int, "Blocks that each side is cut into.", 1, MAX_BLOCKS, optional=True)
_BLOCK_FLOATS = 2**29  # events times factors: at worst, a block receives 2 GiB of rows
_WORTH_A_TASK = 250_000  # events


def fit(
    df: DataFrame,
    recipe: Recipe = DEFAULT_RECIPE,
    *,
    user: Column = None,
    item: Column = None,
    value: Column = None,
    weight: Column = None,
    time: Column = None,
    blocks: int | None = None,
    on_epoch: Callable[[Epoch], object] | None = None,
    progress: bool | None = None,
) -> SparkModel:
    """Train `EALS`, `ImplicitALS` or `ExplicitALS` on a Spark DataFrame of events.

    Columns are named or recognised as in `pc.read`, and `on_epoch` and `progress` are as in
    `pc.fit`. Users and items are each cut into `blocks`, chosen from the number of events and of
    cores if unset. The result is that of `pc.fit` but for rounding, at any number of blocks.
    """
    require_backend(checked_recipe(recipe), "spark")
    recipe = cast(LeastSquares, recipe)
    _BLOCKS.checked("blocks", blocks)
    check_callback(on_epoch)
    session = checked_frame(df, "df").sparkSession
    chosen = choose(
        df, {"user": user, "item": item, "value": value, "weight": weight, "time": time}
    )
    check_columns(recipe, values="value" in chosen, times="time" in chosen)
    events = event_columns(df, chosen)
    prepare(session)

    cores = session.sparkContext.defaultParallelism
    count = block_count(blocks, events.count(), RowLayout.of(recipe).width, cores)
    names = {role: each.name for role, each in chosen.items()}
    guessed = value is None and "value" in chosen and not is_headed(df)
    deal = partial(deal_events, names, count, value_is_guessed=guessed)
    trained = train(Inbox(objects_of(events, deal), count), recipe, on_epoch, progress)
    if trained.warning:
        warnings.warn(trained.warning, stacklevel=2)
    shape = FrameTypes(
        (chosen["user"].type, chosen["item"].type), "weight" in chosen, "time" in chosen
    )
    select = partial(_select, session, trained, shape)
    return SparkModel(SparkState(session, trained.facts, shape, select, trained.release))


def block_count(asked: int | None, events: int, width: int, cores: int) -> int:
    """Choose the fewest blocks that fit in memory and keep the cores busy: few shuffle least."""
    if not events:
        raise DataError("The DataFrame has no events to learn from. Check any filters.")
    if asked is None:
        to_fit = math.ceil(events * max(width, 32) / _BLOCK_FLOATS)
        if to_fit > cores:  # whole waves of tasks, so that no core idles in the last
            return min(math.ceil(to_fit / cores) * cores, MAX_BLOCKS)
        return max(to_fit, min(cores, math.ceil(events / _WORTH_A_TASK)))
    if events > asked * MAX_BLOCK_EVENTS:
        raise SettingsError(
            f"blocks={asked} is too few for {events:,} events: a block holds at most "
            f"{MAX_BLOCK_EVENTS:,}. Use more, or leave blocks unset."
        )
    return int(asked)


def _select(
    session: SparkSession, trained: Trained, shape: FrameTypes, side: int, names: Sequence[str]
) -> DataFrame:
    if not trained.items.kept:
        raise SettingsError("This model has been unpersisted. Load a saved copy, or fit again.")
    if side == USERS:
        batches = trained.pairs.stream(
            partial(user_batches, trained.facts.recipe, names), trained.users
        )
    else:
        batches = trained.items.stream(partial(item_batches, names))
    schema = shape.schema(side)
    return frame_of(session, batches, StructType([schema[name] for name in names]))
