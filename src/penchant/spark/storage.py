"""A model to and from a folder of Parquet. docs/spark.md describes the format."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import cast

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession, functions
from pyspark.sql.types import StructType

from penchant.errors import ModelFileError
from penchant.families.least_squares.recipes import LeastSquares
from penchant.kernels.problems import ITEMS, USERS
from penchant.model.recipe import traits_of
from penchant.model.registry import recipe_from_json, recipe_to_json
from penchant.model.storage import checked_calibration, checked_time
from penchant.spark.session import path_exists
from penchant.spark.state import ROLES, FrameTypes, SparkState
from penchant.spark.training import Facts
from penchant.version import __version__

FORMAT = "penchant-spark-model"
FORMAT_VERSION = 1

_TABLES = ("users", "items")
_HEADER = "header"
_UNREADABLE = (PySparkException, Py4JJavaError)


@contextmanager
def _reaching(path: str, purpose: str) -> Iterator[None]:
    try:
        yield
    except _UNREADABLE as error:
        raise ModelFileError(
            f"Spark could not {purpose} {path!r}: {_cause(error)}. Check the path, and that the "
            "driver and every executor can reach it."
        ) from error


def _cause(error: Exception) -> str:
    cause = error.java_exception.toString() if isinstance(error, Py4JJavaError) else str(error)
    return cause.partition("\n")[0][:200]


def save_state(state: SparkState, path: str) -> None:
    with _reaching(path, "save the model to"):
        _write(state, path)


def _write(state: SparkState, path: str) -> None:
    if path_exists(state.session.sparkContext, path):
        raise ModelFileError(
            f"{path} already exists, and a folder cannot be replaced in one step. "
            "Save under a new name, or delete it first."
        )
    facts, shape = state.facts, state.shape
    ids = StructType().add(ROLES[USERS], shape.id_types[USERS])
    header = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "written_by": __version__,
        "recipe": recipe_to_json(facts.recipe),
        "calibration": asdict(facts.calibration),
        "counts": {"users": facts.users, "items": facts.items, "pairs": facts.pairs},
        "losses": facts.losses,
        "trained_until": facts.trained_until,
        "ids": ids.add(ROLES[ITEMS], shape.id_types[ITEMS]).jsonValue(),
        "has_weights": shape.has_weights,
        "has_times": shape.has_times,
    }
    for side, name in enumerate(_TABLES):
        state.table(side).write.parquet(f"{path}/{name}")
    # Last, so that a save that was cut short does not load.
    line = state.session.range(1, numPartitions=1).select(functions.lit(json.dumps(header)))
    line.write.text(f"{path}/{_HEADER}")


def load_state(session: SparkSession, path: str) -> SparkState:
    with _reaching(path, "look for a model at"):
        if not path_exists(session.sparkContext, path):
            raise ModelFileError(f"There is no model at {path}. Check the path.")
        finished = path_exists(session.sparkContext, f"{path}/{_HEADER}")
    if not finished:
        raise ModelFileError(
            f"{path} is not a folder written by SparkModel.save, or the save did not finish. "
            "A single model file opens with pc.load."
        )
    # Spark reads a path as a pattern, under which model[1] would open model1.
    literal = re.sub(r"[\[\]{}*?]", r"\\\g<0>", path)
    try:
        facts, shape = _described(path, session.read.text(f"{literal}/{_HEADER}").first()[0])
        tables = [session.read.parquet(f"{literal}/{name}") for name in _TABLES]
        for side, rows in ((USERS, facts.users), (ITEMS, facts.items)):
            if tables[side].schema.simpleString() != shape.schema(side).simpleString():
                raise ValueError(f"its {_TABLES[side]} have the wrong columns")
            if (found := tables[side].count()) != rows or not rows:
                raise ValueError(f"it holds {found:,} of its {rows:,} {_TABLES[side]}")
    except (
        *_UNREADABLE,
        ArithmeticError,
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        raise ModelFileError(
            f"The model at {path} is damaged: {_cause(error)}. Copy it again, or fit again."
        ) from error

    def select(side: int, names: Sequence[str]) -> DataFrame:
        return tables[side].select(*names)

    return SparkState(session, facts, shape, select, release=lambda: None)


def _described(path: str, line: str) -> tuple[Facts, FrameTypes]:
    header = json.loads(line)
    if header["format"] != FORMAT:
        raise ValueError("its header is of another format")
    if header["version"] > FORMAT_VERSION:
        raise ModelFileError(
            f"The model at {path} was written by a newer release of Penchant, in format version "
            f"{header['version']}. Upgrade Penchant to open it."
        )
    recipe, newest = recipe_from_json(header["recipe"]), header["trained_until"]
    if "spark" not in traits_of(recipe).backends:
        raise ValueError("its recipe does not run on Spark")
    facts = Facts(
        cast(LeastSquares, recipe),
        checked_calibration(header["calibration"]),
        tuple(map(float, header["losses"])),
        None if newest is None else checked_time(newest),
        *(int(header["counts"][name]) for name in (*_TABLES, "pairs")),
    )
    user, item = (each.dataType for each in StructType.fromJson(header["ids"]))
    return facts, FrameTypes((user, item), bool(header["has_weights"]), bool(header["has_times"]))
