"""Scores for the pairs in a DataFrame."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, functions

from penchant.data.ids import IdIndex
from penchant.data.pairs import NO_PAIRS, History
from penchant.data.roles import Column
from penchant.errors import DataError
from penchant.families.least_squares.row_layout import RowLayout
from penchant.families.least_squares.scorer import LeastSquaresScorer
from penchant.kernels.problems import ITEMS, USERS
from penchant.model import questions
from penchant.model.items import ItemTable
from penchant.model.scorer import Occasion
from penchant.model.state import ModelState
from penchant.spark.columns import by_position, choose
from penchant.spark.factor_frames import vectors_of
from penchant.spark.id_types import canonical, refuse_lost_digits
from penchant.spark.matching import matched, refuse_unknown
from penchant.spark.state import ROLES, SparkState
from penchant.spark.training import Facts


def predictions(
    state: SparkState, pairs: DataFrame, user: Column, item: Column, falls_back: bool
) -> DataFrame:
    if "score" in map(str.lower, pairs.columns):
        raise DataError("The DataFrame already has a column called score. Rename or drop it.")
    chosen = choose(pairs, {"user": user, "item": item})
    joined = by_position(pairs)
    own = joined.columns
    for side, detail in ((USERS, "warm"), (ITEMS, "audience")):
        role = ROLES[side]
        given = chosen[role]
        column = functions.col(own[given.position])
        refuse_lost_digits(by_position(pairs), column, given.type)
        joined = joined.withColumn("key", canonical(column, given.type, given.name))
        table = state.select(side, [role, "vector", detail])
        table = table.withColumnRenamed("vector", f"{role}_vector")
        joined = matched(joined, "key", state, side, table).drop("key", role)
    warm = functions.coalesce("warm", functions.lit(False))
    if not falls_back:
        for role, known in (("item", joined["audience"].isNotNull()), ("user", warm)):
            refuse_unknown(role, joined.where(~known).select(own[chosen[role].position]))

    facts = state.facts

    @functions.pandas_udf("double")
    def score(batches: Iterator[pd.DataFrame]) -> Iterator[pd.Series]:
        for batch in batches:
            yield pd.Series(pair_scores(facts, batch))

    known = functions.struct("user_vector", "item_vector", warm.alias("warm"), "audience")
    return joined.select(*own, score(known)).toDF(*pairs.columns, "score")


@dataclass(eq=False)
class _Excerpt(ModelState):
    """A model of just the rows at hand, so that a local model's rules score them."""

    all_users: int = 1

    @property
    def user_share(self) -> np.float32:
        return np.float32(1 / self.all_users)


def pair_scores(facts: Facts, pairs: pd.DataFrame) -> np.ndarray:
    layout = RowLayout.of(facts.recipe)
    users, items = (
        vectors_of(pa.chunked_array([pa.array(pairs[name], pa.list_(pa.float32()))]), layout)
        for name in ("user_vector", "item_vector")
    )
    warm = pairs["warm"].to_numpy(bool)
    audience = pairs["audience"].to_numpy(np.float32, na_value=-1).reshape(-1, 1)
    scorer = LeastSquaresScorer(facts.recipe, facts.calibration, users, items, warm, users[:0, 0])
    rows = np.arange(len(pairs))
    ids, history = IdIndex(rows), History(np.zeros(len(rows) + 1, np.int64), NO_PAIRS)
    excerpt = _Excerpt(ids, ItemTable(ids, audience), history, scorer, all_users=facts.users)
    item_rows = np.where(audience[:, 0] < 0, -1, rows)
    return questions.predictions(excerpt, rows, item_rows, Occasion())
