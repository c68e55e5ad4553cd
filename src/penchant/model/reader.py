"""The read calls, which frozen and online models share."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from penchant.data.ids import Key, id_list, sort_key
from penchant.errors import UnknownIdError
from penchant.kernels.arrays import read_only
from penchant.model.arguments import falls_back, known_row, list_length, paired_ids, same_length
from penchant.model.listing import SOURCES, Lister, column_chunks, labels_of
from penchant.model.pair_scores import explanation, unclipped_scores
from penchant.model.ranking import nearest, nothing_seen
from penchant.model.recipe import Recipe
from penchant.model.results import Explanation, Recommendations
from penchant.model.state import ModelState
from penchant.model.storage import save_state
from penchant.model.visitors import says_nothing, visitor_attributes, visitor_pairs
from penchant.tables.times import to_microseconds


class Reader:
    def __init__(self, state: ModelState) -> None:
        self._state = state

    def recommend(
        self,
        user: Any,
        n: int = 10,
        *,
        exclude_seen: bool = True,
        exclude: Iterable | None = None,
        candidates: Iterable | None = None,
        time: Any = None,
        unknown: str = "fallback",
    ) -> Recommendations:
        """The user's best `n` items, or fewer if fewer pass the filters.

        A user the model knows nothing about gets the popular items, scored by their share of
        users, or `UnknownIdError` with `unknown="error"`. `time` matters to temporal models only.
        """
        lister = Lister(
            self._state,
            n,
            exclude_seen=exclude_seen,
            exclude=exclude,
            candidates=candidates,
            time=time,
            unknown=unknown,
        )
        lists = lister.for_users([user], np.array([self._state.users.row(user)], np.int32))
        return self._item_list(lists.rows[0], lists.scores[0], SOURCES[lists.sources[0]])

    def recommend_many(
        self,
        users: Iterable | None = None,
        n: int = 10,
        *,
        exclude_seen: bool = True,
        exclude: Iterable | None = None,
        candidates: Iterable | None = None,
        time: Any = None,
        unknown: str = "fallback",
        device: str = "cpu",
    ) -> dict[str, np.ndarray]:
        """`recommend` for each of `users`, or for everyone, on all cores.

        Returns the columns user, rank, item, score and source, and label if the model has labels.
        """
        lister = Lister(
            self._state,
            n,
            exclude_seen=exclude_seen,
            exclude=exclude,
            candidates=candidates,
            time=time,
            unknown=unknown,
            device=device,
        )
        chunks = list(column_chunks(lister, users))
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
        time: Any = None,
        unknown: str = "fallback",
    ) -> Recommendations:
        """A list for a visitor the model has not seen. The model does not change.

        `values` gives a count or rating for each item. Unknown items are left out, and with
        nothing left the list is the popular one; `unknown="error"` raises in both cases.
        `attributes` are for `ExplicitSGD(attributes=True)`: an unknown name is refused, and a
        value that no user had is left out.
        """
        state = self._state
        lister = Lister(
            state,
            n,
            exclude_seen=exclude_seen,
            exclude=exclude,
            candidates=candidates,
            time=time,
            unknown=unknown,
        )
        items = id_list(items, "items") if values is None else paired_ids(items, "items")
        for item in () if lister.falls_back else items:
            known_row(state.items, "item", item)
        pairs = visitor_pairs(state, items, values)
        described = visitor_attributes(state, attributes)
        seen = nothing_seen(1)
        if exclude_seen:
            seen = (seen[0], np.array([len(pairs)], np.int64), pairs.items)

        if not says_nothing(state, pairs) and (
            queries := state.scorer.fold_in(pairs, described, lister.time)
        ):
            rows, scores = lister.by_queries(queries, seen)
            return self._item_list(rows[0], scores[0], "history" if len(pairs) else "attributes")
        if not lister.falls_back:
            raise UnknownIdError(
                "The history has nothing to go on. Give an item the visitor liked."
            )
        rows, scores = lister.by_popularity(seen)
        return self._item_list(rows[0], scores[0], "popular")

    def predict(
        self, users: Iterable, items: Iterable, *, times: Any = None, unknown: str = "fallback"
    ) -> np.ndarray:
        """A score for each pair. Ratings are clipped to the range seen in training.

        A rating model predicts an unknown user or item from the terms it knows. An implicit model
        gives an unknown user the item's share of users, and an unknown item 0.
        """
        user_list, item_list = paired_ids(users, "users"), paired_ids(items, "items")
        same_length(user_list, "users", item_list, "items")
        if times is not None:
            times = to_microseconds(times, "times")
            same_length(user_list, "users", times, "times")
        scores = unclipped_scores(self._state, user_list, item_list, times, falls_back(unknown))
        return self._state.scorer.clipped(scores)

    def similar_items(
        self,
        item: Any,
        n: int = 10,
        *,
        exclude: Iterable | None = None,
        candidates: Iterable | None = None,
    ) -> Recommendations:
        """The items whose factors have the largest cosine to this one's.

        An item that no user likes or has rated has no neighbours, and is nobody's neighbour.
        """
        state = self._state
        filters = Lister(state, n, exclude=exclude, candidates=candidates)
        rows, scores = nearest(
            state.scorer.item_vectors,
            state.audience[:, 0] > 0,
            self.recipe.factors,
            known_row(state.items, "item", item),
            filters.n,
            filters.excluded,
            filters.candidates,
        )
        return self._item_list(rows, scores, "model")

    def similar_users(self, user: Any, n: int = 10) -> Recommendations:
        """The users whose factors have the largest cosine to this one's, under `ids`."""
        state = self._state
        row = known_row(state.users, "user", user)
        vectors, warm = state.scorer.user_vectors, state.scorer.warm_users
        rows, scores = nearest(vectors, warm, self.recipe.factors, row, list_length(n))
        users = state.users.take(rows).tolist()
        return Recommendations(users, scores.tolist(), [None] * len(users), "model")

    def explain(self, user: Any, item: Any) -> Explanation:
        """How much each of the user's past items, and each other term, adds to the score."""
        return explanation(self._state, user, item)

    def history(self, user: Any) -> dict[str, np.ndarray]:
        """The user's pairs: item and value, and weight, time and label where the model has them."""
        state = self._state
        pairs = state.history.of(known_row(state.users, "user", user))
        columns = {"item": state.items.take(pairs.items), "value": pairs.values.astype(np.float64)}
        if pairs.weights is not None:
            columns["weight"] = pairs.weights.astype(np.float64)
        if pairs.times is not None:
            columns["time"] = pairs.times.astype("datetime64[us]")
        if state.side.labels:
            columns["label"] = np.array(labels_of(state, columns["item"]), object)
        return columns

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file that `pc.load` reads. An existing file is replaced only on success."""
        save_state(self._state, path)

    @property
    def user_ids(self) -> np.ndarray:
        return read_only(self._state.users.values)

    @property
    def item_ids(self) -> np.ndarray:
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
        hidden = self._state.side.hidden
        return [hidden[key] for key in sorted(hidden, key=sort_key)]

    @property
    def trained_until(self) -> np.datetime64 | None:
        """The newest event's time in UTC, or None if the events had no times."""
        newest = self._state.trained_until
        return None if newest is None else np.datetime64(newest, "us")

    def __repr__(self) -> str:
        sizes = f"{len(self._state.users):,} users, {len(self._state.items):,} items"
        return f"<{type(self).__name__}: {type(self.recipe).__name__}, {sizes}>"

    def _factors(self, vectors: np.ndarray) -> np.ndarray:
        factors, scale = vectors[:, : self.recipe.factors], self._state.scorer.calibration.scale
        return read_only(factors if scale == 1 else factors * np.float32(scale**0.5))

    def _item_list(self, rows: np.ndarray, scores: np.ndarray, source: str) -> Recommendations:
        length = np.count_nonzero(rows >= 0)
        items = self._state.items.take(rows[:length]).tolist()
        labels = labels_of(self._state, items)
        return Recommendations(items, scores[:length].tolist(), labels, source)
