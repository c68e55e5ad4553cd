"""Finding the ids that a caller gives among the model's."""

from numbers import Real
from typing import Any, NamedTuple

from pyspark.sql import Column, DataFrame, functions, types
from pyspark.sql.types import DataType

from penchant.data.ids import id_list, key_of
from penchant.errors import DataError
from penchant.model.arguments import unknown_id
from penchant.spark.columns import by_position, choose
from penchant.spark.id_types import canonical, key_type, readable, refuse_lost_digits
from penchant.spark.session import checked_frame
from penchant.spark.state import ROLES, SparkState


class WantedIds(NamedTuple):
    """Distinct ids: `key` to join on, and `spelling`, which `restored` turns into `type`."""

    frame: DataFrame
    type: DataType
    listed: bool  # they came from the driver, so they are few enough to broadcast

    def filter(self, table: DataFrame, keys: Column, how: str = "left_semi") -> DataFrame:
        own = self.frame.select("key").hint("broadcast" if self.listed else "merge")
        return table.join(own, keys == own["key"], how)


def wanted_ids(state: SparkState, side: int, given: Any, name: str) -> WantedIds | None:
    """Read ids from a list, or from a DataFrame's only column or the one with a usual name."""
    if given is None:
        return None
    role = ROLES[side]
    if listed := not isinstance(given, DataFrame):
        given = _listed(state, side, id_list(given, name), name)
    (chosen,) = choose(
        checked_frame(given, name), {role: 0 if len(given.columns) == 1 else None}
    ).values()
    frame = by_position(given)
    column = frame[f"c{chosen.position}"]
    refuse_lost_digits(frame, column, chosen.type)
    spelling = readable(column, chosen.type, chosen.name).cast(key_type(chosen.type))
    frame = frame.groupBy(canonical(column, chosen.type, chosen.name).alias("key"))
    return WantedIds(frame.agg(functions.min(spelling).alias("spelling")), chosen.type, listed)


def _listed(state: SparkState, side: int, ids: Any, name: str) -> DataFrame:
    """Put ids in a DataFrame, in the model's own type if that holds them all, or else as text."""
    kind = state.shape.id_types[side]
    if isinstance(kind, types.NumericType | types.StringType):
        keys = [key_of(each) for each in ids]
        whole = all(isinstance(each, int) and -(2**63) <= each < 2**63 for each in keys)
        floats = isinstance(kind, types.FloatType | types.DoubleType)
        if whole and isinstance(kind, types.NumericType):
            ids, kind = keys, types.LongType()
        elif floats and all(isinstance(each, Real) for each in ids):
            ids = map(float, keys)  # as text, Python's 1e-05 would miss Spark's 1.0E-5
        else:
            ids, kind = map(str, keys), types.StringType()
    schema = types.StructType().add(ROLES[side], kind)
    try:
        return state.session.createDataFrame([(each,) for each in ids], schema)
    except (TypeError, ValueError) as error:
        raise DataError(
            f"{name} holds an id that is not of this model's type, {kind.simpleString()[:60]}. "
            "Convert it, or give a DataFrame."
        ) from error


def matched(
    frame: DataFrame, key: str, state: SparkState, side: int, table: DataFrame
) -> DataFrame:
    """Each row of `frame` beside the row of a side's table that its canonical `key` names."""
    # The hint keeps Spark from collecting the table on the driver to broadcast it.
    table = table.withColumn(key, state.canonical_ids(side)).hint("merge")
    return frame.join(table, key, "left")


def refuse_unknown(role: str, ids: DataFrame) -> None:
    for (first,) in ids.take(1):
        raise unknown_id(role, first)
