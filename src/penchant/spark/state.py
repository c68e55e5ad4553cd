"""What a model on Spark consists of, whether it was just fitted or loaded."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from pyspark.sql import Column, DataFrame, SparkSession, functions, types
from pyspark.sql.types import DataType, StructType

from penchant.kernels.problems import USERS
from penchant.spark.id_types import canonical, key_type, restored
from penchant.spark.training import Facts

ROLES = ("user", "item")


@dataclass(frozen=True)
class FrameTypes:
    """The columns of the two tables."""

    id_types: tuple[DataType, DataType]
    has_weights: bool
    has_times: bool

    def schema(self, side: int) -> StructType:
        user, item = map(key_type, self.id_types)
        vector, numbers = types.ArrayType(types.FloatType()), types.ArrayType(types.DoubleType())
        columns = {
            "item": item,
            "vector": vector,
            "audience": types.LongType(),
            "missing": types.FloatType(),
        }
        if side == USERS:
            columns = {
                "user": user,
                "vector": vector,
                "warm": types.BooleanType(),
                "items": types.ArrayType(item),
                "values": numbers,
                **({"weights": numbers} if self.has_weights else {}),
                **({"times": types.ArrayType(types.LongType())} if self.has_times else {}),
            }
        return StructType([types.StructField(name, kind) for name, kind in columns.items()])


@dataclass(frozen=True)
class SparkState:
    session: SparkSession
    facts: Facts
    shape: FrameTypes
    select: Callable[[int, Sequence[str]], DataFrame]  # some columns of one side's table
    release: Callable[[], None]
    # The RDDs that lists have cached, by id, so that Spark can still drop those nobody holds.
    catalogues: list[int] = field(default_factory=list)

    def table(self, side: int) -> DataFrame:
        return self.select(side, self.shape.schema(side).names)

    def ids(self, side: int) -> Column:
        """A table's keys, in the type that the ids were given in."""
        return restored(functions.col(ROLES[side]), self.shape.id_types[side])

    def canonical_ids(self, side: int) -> Column:
        return canonical(self.ids(side), self.shape.id_types[side], ROLES[side])
