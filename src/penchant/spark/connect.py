"""The refusal of Spark Connect, which has no RDDs."""

from importlib import import_module

from penchant.errors import SettingsError

_NO_RDDS = "penchant.spark needs RDDs, which Spark Connect does not offer."


class ConnectClientError(SettingsError, ImportError):
    """Only Spark Connect's client is installed."""


def refuse_connect_client() -> None:
    if not hasattr(import_module("pyspark"), "RDD"):
        raise ConnectClientError(
            f"{_NO_RDDS} Install pyspark in place of pyspark-client, and use a classic session."
        )


def refuse_connect_session(session: object) -> None:
    if type(session).__module__.startswith("pyspark.sql.connect"):
        raise SettingsError(f"{_NO_RDDS} Run it with spark-submit, or in a classic session.")
