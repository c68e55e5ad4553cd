"""Which columns of a DataFrame play which role, by the rules of `pc.read`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame, types
from pyspark.sql.types import DataType

from penchant.data import roles
from penchant.errors import DataError
from penchant.spark.id_types import readable
from penchant.tables.table import Scan, Table, Wanted

_NUMBERS = (types.NumericType, types.StringType, types.BooleanType)
_TIMES = (
    types.NumericType,
    types.StringType,
    types.DateType,
    types.TimestampType,
    types.TimestampNTZType,
)


@dataclass(frozen=True)
class Chosen:
    name: str
    type: DataType
    position: int


class _Header(Table):
    name = "The DataFrame"

    def __init__(self, frame: DataFrame) -> None:
        self.columns = list(frame.columns)
        self.headed = is_headed(frame)

    def scan(self, wanted: Sequence[Wanted]) -> Scan:
        raise TypeError("Only tasks read a DataFrame's cells.")


def is_headed(frame: DataFrame) -> bool:
    """False if the columns are named as `spark.read.csv` names those of a file with no header."""
    return frame.columns != [f"_c{at}" for at in range(len(frame.columns))]


def choose(frame: DataFrame, given: Mapping[str, roles.Column]) -> dict[str, Chosen]:
    """The column of each role that is filled. Roles left out of `given` are not looked for."""
    found = roles.choose_roles(_Header(frame), {**dict.fromkeys(roles.USUAL, False), **given})
    for role in given.keys() & {"user", "item"} - found.keys():
        raise DataError(f"The {role} cannot be switched off. Name its column with {role}=.")
    fields = frame.schema.fields
    return {role: Chosen(fields[at].name, fields[at].dataType, at) for role, at in found.items()}


def by_position(frame: DataFrame) -> DataFrame:
    """Rename the columns c0, c1 and so on, since names may repeat or hold dots."""
    return frame.toDF(*(f"c{at}" for at in range(len(frame.columns))))


def event_columns(frame: DataFrame, chosen: Mapping[str, Chosen]) -> DataFrame:
    """One column for each role, named after it, in a type that tasks can read."""
    frame = by_position(frame)
    return frame.select(
        [
            _cells(role, frame[f"c{each.position}"], each).alias(role)
            for role, each in chosen.items()
        ]
    )


def _cells(role: str, column: Column, chosen: Chosen) -> Column:
    if role in ("user", "item"):
        return readable(column, chosen.type, chosen.name)
    if not isinstance(chosen.type, _TIMES if role == "time" else _NUMBERS):
        raise DataError(
            f"The column {chosen.name!r} has the type {chosen.type.simpleString()[:60]}, which "
            f"cannot be read as the {role}. Cast it, or leave it out with {role}=False."
        )
    return column.cast("double") if isinstance(chosen.type, types.DecimalType) else column
