"""The model that stays on the cluster."""

import os
from collections.abc import Iterable
from inspect import signature
from typing import Any

import numpy as np
from pyspark.sql import DataFrame, SparkSession, functions, types

from penchant.data.roles import Column
from penchant.errors import SettingsError
from penchant.families.least_squares.row_layout import RowLayout
from penchant.kernels.problems import ITEMS, USERS
from penchant.memory import require_memory
from penchant.model.arguments import falls_back, list_length, switch
from penchant.model.frozen import Model
from penchant.model.recipe import Recipe
from penchant.spark.local_model import local_model
from penchant.spark.matching import wanted_ids
from penchant.spark.predicting import predictions
from penchant.spark.recommending import recommendations
from penchant.spark.session import checked_frame, prepare, uncache
from penchant.spark.state import ROLES, SparkState
from penchant.spark.storage import load_state, save_state


class SparkModel:
    """What `penchant.spark.fit` and `load` return. Its tables stay on the executors."""

    def __init__(self, state: SparkState) -> None:
        self._state = state

    def __repr__(self) -> str:
        facts = self._state.facts
        return (
            f"<SparkModel: {type(facts.recipe).__name__}, {facts.recipe.factors} factors, "
            f"{facts.users:,} users, {facts.items:,} items>"
        )

    @property
    def recipe(self) -> Recipe:
        """The settings used, with those left to the data filled in."""
        return self._state.facts.recipe

    @property
    def losses(self) -> tuple[float, ...]:
        return self._state.facts.losses

    @property
    def trained_until(self) -> np.datetime64 | None:
        """The newest event's time."""
        newest = self._state.facts.trained_until
        return None if newest is None else np.datetime64(newest, "us")

    @property
    def user_factors(self) -> DataFrame:
        """The columns `user` and `factors`. Products with an item's are in the data's units."""
        return self._factors(USERS)

    @property
    def item_factors(self) -> DataFrame:
        """The columns `item` and `factors`."""
        return self._factors(ITEMS)

    def recommend_many(
        self,
        users: DataFrame | Iterable | None = None,
        n: int = 10,
        *,
        exclude_seen: bool = True,
        exclude: DataFrame | Iterable | None = None,
        candidates: DataFrame | Iterable | None = None,
        unknown: str = "fallback",
        **local_only: Any,
    ) -> DataFrame:
        """The best `n` items for each of `users`, or for everyone, in no order of users.

        Returns the columns user, rank, item, score and source. Ids are given as a list or a
        DataFrame, and a repeated user is served once. An unknown user gets the popular items, or
        `UnknownIdError` with `unknown="error"`. The other options of `Model.recommend_many`, such
        as `where`, are refused.
        """
        for name in local_only:
            if name not in signature(Model.recommend_many).parameters:
                raise TypeError(f"recommend_many() got an unexpected keyword argument {name!r}")
            raise SettingsError(
                f"recommend_many does not take {name} on Spark. "
                "Leave it out, or call it on a local model, such as that of to_local()."
            )
        state = self._state
        return recommendations(
            state,
            wanted_ids(state, USERS, users, "users"),
            list_length(n),
            exclude_seen=switch(exclude_seen, "exclude_seen"),
            exclude=wanted_ids(state, ITEMS, exclude, "exclude"),
            candidates=wanted_ids(state, ITEMS, candidates, "candidates"),
            falls_back=falls_back(unknown),
        )

    def predict(
        self,
        pairs: DataFrame,
        *,
        user: Column = None,
        item: Column = None,
        unknown: str = "fallback",
    ) -> DataFrame:
        """`pairs` with the column `score` added, as `Model.predict` gives it, in no order."""
        pairs = checked_frame(pairs, "pairs")
        return predictions(self._state, pairs, user, item, falls_back(unknown))

    def to_local(self) -> Model:
        """Gather an ordinary model, for `penchant serve`. It must fit on the driver."""
        state, facts = self._state, self._state.facts
        require_memory(
            12 * RowLayout.of(facts.recipe).width * (facts.users + facts.items) + 80 * facts.pairs,
            f"Gathering {facts.users:,} users, {facts.items:,} items and {facts.pairs:,} pairs",
            "Use a larger driver, or write out the lists of recommend_many.",
        )
        user, item = (isinstance(each, types.NumericType) for each in state.shape.id_types)
        users, items = (state.table(side).toArrow() for side in (USERS, ITEMS))
        return local_model(facts, users, items, (user, item))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a new folder of Parquet, on any file system that Spark can reach."""
        save_state(self._state, os.fspath(path))

    def unpersist(self) -> None:
        """Free the executors' memory. A fitted model, and its DataFrames, are then unusable."""
        state = self._state
        state.release()
        while state.catalogues:
            uncache(state.session.sparkContext, state.catalogues.pop())

    def _factors(self, side: int) -> DataFrame:
        role, state = ROLES[side], self._state
        factors = functions.slice("vector", 1, state.facts.recipe.factors)
        if (scale := state.facts.calibration.scale) != 1:
            root = functions.lit(scale**0.5).cast("float")
            factors = functions.transform(factors, lambda factor: factor * root)
        table = state.select(side, [role, "vector"])
        return table.select(state.ids(side).alias(role), factors.alias("factors"))


def load(path: str | os.PathLike[str]) -> SparkModel:
    """Open a folder that `SparkModel.save` wrote, in the active session or a new one.

    The model reads the folder as it is needed, so the folder must stay in place.
    """
    session = SparkSession.builder.getOrCreate()
    prepare(session)
    return SparkModel(load_state(session, os.fspath(path)))
