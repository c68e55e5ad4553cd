"""Ids of any Spark type: to the keys that tasks work on, back again, and into joins."""

from pyspark.sql import Column, DataFrame, functions, types
from pyspark.sql.types import DataType

from penchant.errors import DataError

_INTEGER_WITH_ZEROS = r"^(0|-?[1-9][0-9]*)\.0+\z"
_NESTED = (types.StructType, types.ArrayType)
_SPELLED = (types.StringType, types.BooleanType, types.DateType, types.TimestampNTZType)


def key_type(given: DataType) -> DataType:
    whole = isinstance(given, types.IntegralType | types.TimestampType)
    return types.LongType() if whole else types.StringType()


def readable(column: Column, given: DataType, name: str) -> Column:
    """The column as numbers or text, which the rules for ids then apply to."""
    if isinstance(given, types.IntegralType):
        return column.cast("long")
    if isinstance(given, types.FloatType | types.DoubleType):
        return column
    if isinstance(given, types.TimestampType):
        return functions.unix_micros(column)
    if isinstance(given, types.BinaryType):
        return functions.hex(column)
    if isinstance(given, _NESTED):
        exact = "yyyy-MM-dd'T'HH:mm:ss.SSSSSS"
        options = {"timeZone": "UTC", "timestampFormat": f"{exact}X", "timestampNTZFormat": exact}
        return functions.to_json(column, options)
    if isinstance(given, (*_SPELLED, types.DecimalType, types.NullType)):
        return column.cast("string")
    raise DataError(
        f"The column {name!r} has the type {given.simpleString()[:60]}, which cannot serve as an "
        "id. Cast it to a string, or choose another column."
    )


def restored(key: Column, given: DataType) -> Column:
    """Keys in the type that the ids were given in."""
    if isinstance(given, types.TimestampType):
        return functions.timestamp_micros(key)
    if isinstance(given, types.BinaryType):
        return functions.unhex(key)
    if isinstance(given, _NESTED):
        return functions.from_json(key, given)
    return key.cast(given)


def refuse_lost_digits(frame: DataFrame, column: Column, given: DataType) -> None:
    """Refuse a float id so large that it may have stood for another id."""
    if isinstance(given, types.FloatType | types.DoubleType):
        lost = (functions.abs(column) >= _exact_below(given)) & ~functions.isnan(column)
        for (first,) in frame.where(lost).select(column).take(1):
            raise DataError(
                f"The id {first} is a {given.simpleString()} too large to have kept all its "
                "digits. Give ids as integers or as text."
            )


def _exact_below(given: DataType) -> int:
    return 2 ** (24 if isinstance(given, types.FloatType) else 53)


def canonical(column: Column, given: DataType, name: str) -> Column:
    """Text that is equal exactly where ids are the same, whichever their types."""
    column = readable(column, given, name)
    if isinstance(given, types.FloatType | types.DoubleType):
        exact = functions.abs(column) < _exact_below(given)
        text = functions.when(column % 1 == 0, column.cast("long").cast("string"))
        return functions.when(exact, text.otherwise(column.cast("string")))
    if key_type(given) == types.LongType():
        return column.cast("string")
    return functions.regexp_replace(column, _INTEGER_WITH_ZEROS, "$1")
