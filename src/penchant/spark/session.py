"""What Penchant needs of a Spark session, and the files that it can reach."""

import os
import sys
from typing import Any

from pyspark import SparkContext
from pyspark.sql import DataFrame, SparkSession

from penchant.data.interactions import Interactions, log_of
from penchant.errors import DataError, SettingsError
from penchant.spark.connect import refuse_connect_session
from penchant.version import __version__


def checked_frame(frame: object, name: str) -> DataFrame:
    if isinstance(frame, Interactions) and log_of(frame).missing_weights:
        raise SettingsError(
            "Spark cannot use missing weights of low rank (with_missing_weights). Use pc.fit."
        )
    if isinstance(frame, Interactions) and log_of(frame).catalogue:
        raise SettingsError("Spark cannot use a catalogue (with_items). Use pc.fit.")
    if not isinstance(frame, DataFrame):
        raise DataError(
            f"{name} must be a Spark DataFrame; got {type(frame).__name__}. "
            "Make one with spark.read or spark.createDataFrame."
        )
    if frame.isStreaming:
        raise DataError(f"{name} is a stream. Give a DataFrame that has an end.")
    return frame


def prepare(session: SparkSession) -> None:
    """Refuse a session whose tasks could not run Penchant."""
    refuse_connect_session(session)
    context = session.sparkContext
    if is_local(context) and "PYSPARK_PYTHON" not in os.environ:
        # Spark would take the python3 on the path, which need not be this environment's.
        context.pythonExec = sys.executable

    def describe(_: object) -> tuple[str, str]:  # nested, so that it is sent by value
        try:
            import penchant.spark
        except ImportError as error:
            return sys.executable, f"fails with: {error}"
        return sys.executable, f"has Penchant {penchant.__version__}"

    ((python, found),) = context.parallelize([0], 1).map(describe).collect()
    if found != f"has Penchant {__version__}":
        raise SettingsError(
            f"The executors' Python, {python}, {found}. Install penchant[spark] {__version__} "
            "there, or name another Python in PYSPARK_PYTHON."
        )


def is_local(context: SparkContext) -> bool:
    return context.master == "local" or context.master.startswith("local[")


def uncache(context: SparkContext, rdd_id: int) -> None:
    # `RDD.unpersist` would log a warning about any cut lineage, twice an epoch.
    context._jsc.sc().unpersistRDD(rdd_id, False)


def path_exists(context: SparkContext, path: str) -> bool:
    system, located = _located(context, path)
    return system.exists(located)


def delete_path(context: SparkContext, path: str) -> None:
    system, located = _located(context, path)
    system.delete(located, True)


def _located(context: SparkContext, path: str) -> tuple[Any, Any]:
    located = context._jvm.org.apache.hadoop.fs.Path(path)
    return located.getFileSystem(context._jsc.hadoopConfiguration()), located
