"""The read calls, which frozen and online models share."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from penchant.data.ids import Key
from penchant.kernels.arrays import read_only
from penchant.model.arguments import (
    falls_back,
    known_row,
    list_length,
    paired_ids,
    same_length,
    switch,
)
from penchant.model.audience import audience_of
from penchant.model.explaining import explanation
from penchant.model.intervals import intervals
from penchant.model.listing import Lister
from penchant.model.questions import predictions
from penchant.model.ranking import nearest
from penchant.model.recipe import Recipe
from penchant.model.results import Explanation, Recommendations, user_list
from penchant.model.rules import Rules
from penchant.model.scorer import Occasion
from penchant.model.similar import Neighbours
from penchant.model.state import ModelState
from penchant.model.storage import save_state
from penchant.model.trending import trending_items
from penchant.model.visitors import recent_rows
from penchant.tables.times import is_dated, to_microseconds


class Reader:
    def __init__(self, state: ModelState) -> None:
        self._state = state

    def recommend(
        self,
        user: Any,
        n: int = 10,
        *,
        recent: Iterable | None = None,
        only_seen: bool = False,
        exclude_seen: bool = True,
        exclude: Iterable | None = None,
        candidates: Iterable | None = None,
        where: Mapping[str, Any] | None = None,
        min_users: int | None = None,
        boost: Sequence | None = None,
        max_per: Mapping[str, int] | None = None,
        pin: Iterable | None = None,
        time: Any = None,
        unknown: str = "fallback",
    ) -> Recommendations:
        """The user's best `n` items, or fewer if fewer pass the filters.

        `recent` holds items that the user has just acted on, oldest first, such as a cart. They
        shape the list and are not in it, and nothing is stored. `only_seen` lists the user's own
        items, to buy again. A user the model knows nothing about gets the popular items, or from a
        `Blend` the trending ones; `unknown="error"` raises `UnknownIdError` instead. `time` matters
        to temporal models, and to a `Blend`, which tells by it whether a visit is still going on.

        Every call that lists items takes the same rules, and applies them in this order:

        - `where={"in_stock": True, "brand": ["a", "b"], "price": {"$lt": 20}}` keeps the items
          whose attributes meet every condition. The operators are `$eq $ne $in $nin $lt $lte $gt
          $gte $and $or`, and an empty cell passes only `$ne` and `$nin`.
        - `min_users=20` keeps the items that at least this many users have acted on.
        - `boost=[({"brand": "own"}, 3)]` divides a matching item's rank by the factor.
        - `max_per={"brand": 2}` passes over an item once its value fills this many places.
        - `pin=["TEA-01"]` puts these first, unless they are hidden, seen or filtered out.
        """
        rules = Rules(
            exclude_seen,
            only_seen=only_seen,
            exclude=exclude,
            candidates=candidates,
            where=where,
            min_users=min_users,
            boost=boost,
            max_per=max_per,
            pin=pin,
        )
        return Lister(self._state, n, rules, recent=recent, time=time, unknown=unknown).for_user(
            user
        )

    def recommend_many(
        self,
        users: Iterable | None = None,
        n: int = 10,
        *,
        recent: Iterable | None = None,
        only_seen: bool = False,
        exclude_seen: bool = True,
        exclude: Iterable | None = None,
        candidates: Iterable | None = None,
        where: Mapping[str, Any] | None = None,
        min_users: int | None = None,
        boost: Sequence | None = None,
        max_per: Mapping[str, int] | None = None,
        pin: Iterable | None = None,
        time: Any = None,
        unknown: str = "fallback",
        device: str = "cpu",
    ) -> dict[str, np.ndarray]:
        """`recommend` for each of `users`, or for everyone, on all cores.

        Returns the columns user, rank, item, score and source, and label if the model has labels.
        """
        rules = Rules(
            exclude_seen,
            only_seen=only_seen,
            exclude=exclude,
            candidates=candidates,
            where=where,
            min_users=min_users,
            boost=boost,
            max_per=max_per,
            pin=pin,
        )
        lister = Lister(
            self._state, n, rules, recent=recent, time=time, unknown=unknown, device=device
        )
        chunks = list(lister.column_chunks(users))
        return {name: np.concatenate([c.pop(name) for c in chunks]) for name in list(chunks[0])}

    def recommend_from_history(
        self,
        items: Iterable,
        n: int = 10,
        *,
        values: Any = None,
        attributes: Mapping[str, Any] | None = None,
        exclude_seen: bool = True,
        exclude: Iterable | None = None,
        candidates: Iterable | None = None,
        where: Mapping[str, Any] | None = None,
        min_users: int | None = None,
        boost: Sequence | None = None,
        max_per: Mapping[str, int] | None = None,
        pin: Iterable | None = None,
        time: Any = None,
        unknown: str = "fallback",
    ) -> Recommendations:
        """A list for a visitor the model has not seen. The model does not change.

        Give `items` oldest first, and in `values` a count or rating for each. Unknown items are
        left out, and with nothing left the list is the fallback; `unknown="error"` raises for both.
        `attributes` are for a model that learned from them: an unknown name is refused, and a
        value that no user had is left out.
        """
        rules = Rules(
            exclude_seen,
            exclude=exclude,
            candidates=candidates,
            where=where,
            min_users=min_users,
            boost=boost,
            max_per=max_per,
            pin=pin,
        )
        lister = Lister(self._state, n, rules, time=time, unknown=unknown)
        return lister.for_visitor(items, values, attributes)

    def predict(
        self,
        users: Iterable,
        items: Iterable,
        *,
        times: Any = None,
        recent: Iterable | None = None,
        exclude_seen: bool = True,
        unknown: str = "fallback",
    ) -> np.ndarray:
        """A score for each pair. Ratings are clipped to the range seen in training.

        A rating model predicts an unknown user or item from the terms it knows. An implicit model
        gives an unknown user the item's share of users, and an unknown item 0. A score is that
        of the list with the same `recent`, `exclude_seen` and time.
        """
        asked = self._pairs(users, items, times, recent, exclude_seen, unknown)
        return predictions(self._state, *asked)

    def predict_interval(
        self,
        users: Iterable,
        items: Iterable,
        *,
        coverage: float = 0.9,
        times: Any = None,
        recent: Iterable | None = None,
        unknown: str = "fallback",
    ) -> tuple[np.ndarray, np.ndarray]:
        """`(low, high)` around each `predict`, meant to hold this share of the ratings given.

        It needs a `BayesianMF`. An interval is wider where the user or item has few ratings, and
        is clipped to the range seen in training.
        """
        asked = self._pairs(users, items, times, recent, True, unknown)
        return intervals(self._state, coverage, *asked)

    def similar_items(
        self,
        item: Any,
        n: int = 10,
        *,
        exclude: Iterable | None = None,
        candidates: Iterable | None = None,
        where: Mapping[str, Any] | None = None,
        min_users: int | None = None,
        boost: Sequence | None = None,
        max_per: Mapping[str, int] | None = None,
        pin: Iterable | None = None,
    ) -> Recommendations:
        """The items whose factors have the largest cosine to this one's.

        An item that no user likes or has rated has no neighbours, and is nobody's neighbour,
        unless the catalogue describes it.
        """
        rules = Rules(
            exclude=exclude,
            candidates=candidates,
            where=where,
            min_users=min_users,
            boost=boost,
            max_per=max_per,
            pin=pin,
        )
        return Neighbours(self._state, n, rules).of(item)

    def trending(
        self,
        n: int = 10,
        *,
        days: float = 7,
        exclude: Iterable | None = None,
        candidates: Iterable | None = None,
        where: Mapping[str, Any] | None = None,
        min_users: int | None = None,
        boost: Sequence | None = None,
        max_per: Mapping[str, int] | None = None,
        pin: Iterable | None = None,
    ) -> Recommendations:
        """The items that the most users liked or rated in the `days` up to the newest event.

        The score is that number of users, and a tie goes to the item with more users overall. A
        few events dated long after the rest count as recent, and do not move the window.
        """
        rules = Rules(
            exclude=exclude,
            candidates=candidates,
            where=where,
            min_users=min_users,
            boost=boost,
            max_per=max_per,
            pin=pin,
        )
        return trending_items(self._state, n, days, rules)

    def audience(self, item: Any, n: int = 10, *, exclude_seen: bool = True) -> Recommendations:
        """The users who are likeliest to want the item, under `ids`.

        A score is that of `predict`, to which a `Blend` adds how active the user has been lately.
        Those who have seen the item are left out, unless `exclude_seen` is False. An item with no
        neighbours has no audience. Every user is scored, on all cores.
        """
        return audience_of(self._reading, item, n, exclude_seen)

    def similar_users(self, user: Any, n: int = 10) -> Recommendations:
        """The users whose factors have the largest cosine to this one's, under `ids`."""
        state = self._state
        row = known_row(state.users, "user", user)
        vectors, warm = state.scorer.user_vectors, state.scorer.warm_users
        rows, scores = nearest(vectors, warm, self.recipe.factors, row, list_length(n))
        return user_list(state.users.take(rows).tolist(), scores.tolist())

    def explain(
        self,
        user: Any,
        item: Any,
        *,
        recent: Iterable | None = None,
        exclude_seen: bool = True,
        time: Any = None,
    ) -> Explanation:
        """How much each of the user's past items, and each other term, adds to the score.

        The score is that of `recommend` with the same options.
        """
        lister = Lister(self._state, 1, Rules(exclude_seen), recent=recent, time=time)
        return explanation(self._state, user, item, lister.occasion(1))

    def history(self, user: Any) -> dict[str, np.ndarray]:
        """The user's pairs: item and value, and weight, time and label where the model has them."""
        state = self._state
        pairs = state.history.of(known_row(state.users, "user", user))
        columns = {"item": state.items.take(pairs.items), "value": pairs.values.astype(np.float64)}
        if pairs.weights is not None:
            columns["weight"] = pairs.weights.astype(np.float64)
        if pairs.times is not None:
            columns["time"] = pairs.times.astype("datetime64[us]")
        if state.item_table.labels:
            columns["label"] = np.array(state.item_table.labels_of(columns["item"]), object)
        return columns

    def item_attributes(self, item: Any) -> dict[str, Any]:
        """The item's value for each attribute in the catalogue, with None for an empty cell."""
        table = self._state.item_table
        return table.catalogue.attributes(known_row(table.ids, "item", item))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file that `pc.load` reads. An existing file is replaced only on success."""
        save_state(self._state, path)

    @property
    def user_ids(self) -> np.ndarray:
        """The id of each row of `user_factors`."""
        return read_only(self._state.users.values)

    @property
    def item_ids(self) -> np.ndarray:
        """The id of each row of `item_factors`."""
        return read_only(self._state.items.values)

    @property
    def user_factors(self) -> np.ndarray:
        """A row for each of `user_ids`. Products with `item_factors` are in the data's units."""
        return self._factors(self._state.scorer.user_vectors)

    @property
    def item_factors(self) -> np.ndarray:
        """A row for each of `item_ids`."""
        return self._factors(self._state.scorer.item_vectors)

    @property
    def recipe(self) -> Recipe:
        """The settings used, with those left to the data filled in."""
        return self._state.scorer.recipe

    @property
    def losses(self) -> tuple[float, ...]:
        """The training loss after each epoch."""
        return self._state.losses

    @property
    def hidden_items(self) -> list[Key]:
        """The items that are kept out of every list."""
        return self._state.item_table.hidden_ids()

    @property
    def trained_until(self) -> np.datetime64 | None:
        """The newest event's time in UTC, or None if the events had no times."""
        newest = self._state.trained_until
        return None if newest is None else np.datetime64(newest, "us")

    def __repr__(self) -> str:
        sizes = f"{len(self._state.users):,} users, {len(self._state.items):,} items"
        return f"<{type(self).__name__}: {type(self.recipe).__name__}, {sizes}>"

    def _reading(self) -> AbstractContextManager[ModelState]:
        """The state, which does not change meanwhile."""
        return nullcontext(self._state)

    def _pairs(
        self, users: Any, items: Any, times: Any, recent: Any, exclude_seen: Any, unknown: Any
    ) -> tuple[Any, Any, Occasion, bool]:
        """The checked ids and occasion of a call about pairs, and whether it falls back."""
        user_ids, item_ids = paired_ids(users, "users"), paired_ids(items, "items")
        same_length(user_ids, "users", item_ids, "items")
        if times is not None:
            times = to_microseconds(times, "times", is_dated(self._state.trained_until))
            same_length(user_ids, "users", times, "times")
        lenient, exclude_seen = falls_back(unknown), switch(exclude_seen, "exclude_seen")
        occasion = Occasion(times, exclude_seen, recent_rows(self._state, recent, lenient))
        return user_ids, item_ids, occasion, lenient

    def _factors(self, vectors: np.ndarray) -> np.ndarray:
        factors, scale = vectors[:, : self.recipe.factors], self._state.scorer.calibration.scale
        return read_only(factors if scale == 1 else factors * np.float32(scale**0.5))
