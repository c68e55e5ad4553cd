"""Lists of items, for a user, for a visitor, for many users or near an item."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from penchant.data.ids import Key, as_given, id_array, id_list, key_of
from penchant.data.pairs import NO_PAIRS
from penchant.errors import SettingsError, UnknownIdError
from penchant.gpu import USE_CPU, find_card, wants_gpu
from penchant.model.arguments import falls_back, known_row, list_length, one_time, paired_ids
from penchant.model.questions import SOURCES, Asked, ask, ask_visitor, pair_scores, refuse_cold
from penchant.model.ranking import PanelRanker, Ranker, Seen, nearest, nothing_seen
from penchant.model.results import Recommendations
from penchant.model.rules import USUAL_RULES, Rules
from penchant.model.scorer import Asker, Occasion, Queries
from penchant.model.state import ModelState
from penchant.model.visitors import recent_rows, visitor_attributes, visitor_events, with_events
from penchant.parallel import Workers, spans

_CHUNK_ENTRIES = 2**18  # list entries worked out before any is handed on
_TILE_USERS = 256  # users who share each panel while it is in the cache


class Lists(NamedTuple):
    """[user, place] arrays. Item row -1 marks the places past the end of a short list."""

    rows: np.ndarray
    scores: np.ndarray
    sources: np.ndarray  # [user]: an index into SOURCES


class Lister:
    """One request's options, checked once and applied to any number of users."""

    def __init__(
        self,
        state: ModelState,
        n: int,
        rules: Rules = USUAL_RULES,
        *,
        recent: Any = None,
        time: Any = None,
        unknown: str = "fallback",
        device: str = "cpu",
    ) -> None:
        self.state, self.rules = state, rules
        self.time, self.falls_back = one_time(time, state.trained_until), falls_back(unknown)
        self.excluded, self.candidates = rules.rows_in(state.item_table)
        self.recent = recent_rows(state, recent, self.falls_back)
        if len(self.recent):
            self.excluded = np.union1d(self.excluded, self.recent)
        eligible = len(state.items if self.candidates is None else self.candidates)
        self.n = max(1, min(list_length(n), eligible))
        if wants_gpu(device) and state.scorer.has_sparse_part:
            name = type(state.scorer.recipe).__name__
            raise SettingsError(f"The GPU does not rank for {name}. Leave device out, or {USE_CPU}")
        self._card = find_card() if wants_gpu(device) else None

    def for_user(self, user: object) -> Recommendations:
        lists = self.for_users([user], np.array([self.state.users.row(user)], np.int32))
        return self.named(lists)[0]

    def for_users(self, users: Any, rows: np.ndarray) -> Lists:
        """`rows` holds the row of each id in `users`, or -1."""
        asked = ask(self.state, users, rows, self.occasion(len(rows)))
        if not self.falls_back:
            refuse_cold(asked, users)
        return self.top(asked, self.state.history.seen(rows))

    def for_visitor(self, items: Any, values: Any, attributes: Any) -> Recommendations:
        state = self.state
        items = id_list(items, "items") if values is None else paired_ids(items, "items")
        for item in () if self.falls_back else items:
            known_row(state.items, "item", item)
        events = visitor_events(state, items, values)
        pairs = with_events(state, NO_PAIRS, events)
        visitor = Asker(-1, pairs, visitor_attributes(state, attributes), events)
        asked = ask_visitor(state, visitor, self.occasion(1))
        if asked.cold[0] and not self.falls_back:
            raise UnknownIdError(
                "The history has nothing to go on. Give an item the visitor liked."
            )
        seen = np.zeros(1, np.int64), np.array([len(pairs)], np.int64), pairs.items
        return self.named(self.top(asked, seen))[0]

    def near_item(self, item: object) -> Recommendations:
        scorer, row = self.state.scorer, known_row(self.state.items, "item", item)
        warm, filters = self.state.item_table.audience[:, 0] > 0, (self.excluded, self.candidates)
        found = nearest(scorer.item_vectors, warm, scorer.recipe.factors, row, self.n, *filters)
        return self._named(*found, "model")

    def top(self, asked: Asked, seen: Seen) -> Lists:
        """Rank the items for each query. Those who are cold get the popular ones."""
        if self.rules.only_seen:
            return self._own_items(asked, seen)
        scorer, by_share, count = self.state.scorer, asked.by_share, len(asked.sources)
        starts, stops, items = seen = seen if self.rules.exclude_seen else nothing_seen(count)

        def by_queries(queries: Queries, seen: Seen) -> tuple[np.ndarray, np.ndarray]:
            rows, products = scorer.top(self._ranker, queries, self.n, seen, self.excluded)
            return rows, scorer.clipped(queries.offsets[:, None] + products)

        if not by_share.any():
            return Lists(*by_queries(asked.queries, seen), asked.sources)
        rows, scores = np.empty((count, self.n), np.int32), np.empty((count, self.n))
        shares = np.full((np.count_nonzero(by_share), 1), self.state.user_share)
        seen = starts[by_share], stops[by_share], items
        rows[by_share], scores[by_share] = self._popular_ranker.top(
            shares, self.n, seen, self.excluded
        )
        if (rest := ~by_share).any():
            seen = starts[rest], stops[rest], items
            rows[rest], scores[rest] = by_queries(asked.queries.take(rest), seen)
        return Lists(rows, scores, asked.sources)

    def named(self, lists: Lists) -> list[Recommendations]:
        """The lists with ids and labels in the place of rows."""
        return [
            self._named(lists.rows[at], lists.scores[at], SOURCES[source])
            for at, source in enumerate(lists.sources.tolist())
        ]

    def in_chunks(self, users: Any, threads: int | None = None) -> Iterator[tuple[Any, Lists]]:
        """(ids, their lists) for a few thousand users at a time. None means everyone."""
        state = self.state
        ids, rows = _resolve_users(state, users)
        if not self.falls_back:  # refuse before anything has been handed on
            for place in np.flatnonzero(~state.warm(rows)):
                one = slice(place, place + 1)
                refuse_cold(ask(state, ids[one], rows[one], self.occasion(1)), ids[one])
        self._ranker  # noqa: B018  # built once, before the threads need it
        with Workers(threads) as workers:
            for start, stop in spans(len(ids), max(1, _CHUNK_ENTRIES // self.n)):
                chunk = slice(start, stop)
                yield ids[chunk], self._in_tiles(ids[chunk], rows[chunk], workers)

    def column_chunks(self, users: Any, threads: int | None = None) -> Iterator[dict[str, Any]]:
        """The columns of `recommend_many` in pieces of bounded size; always at least one piece."""
        empty = True
        for ids, lists in self.in_chunks(users, threads):
            empty = False
            yield _as_columns(self.state, ids, lists)
        if empty:
            none = Lists(np.empty((0, 1), np.int32), np.empty((0, 1)), np.empty(0, np.int8))
            yield _as_columns(self.state, self.state.users.values[:0], none)

    @cached_property
    def _ranker(self) -> Ranker:
        table = self.state.scorer.item_vectors, self.state.scorer.columns, self.candidates
        if self._card is not None:
            from penchant.gpu.ranking import GpuRanker

            return GpuRanker(self._card, *table)
        return self.state.ranker if self.candidates is None else PanelRanker(*table)

    @cached_property
    def _popular_ranker(self) -> Ranker:
        if self.candidates is None:
            return self.state.popular_ranker
        return PanelRanker(self.state.item_table.audience, 1, self.candidates)

    def _own_items(self, asked: Asked, seen: Seen) -> Lists:
        """Each user's seen items that pass the other rules, best first."""
        state, shape = self.state, (len(asked.sources), self.n)
        rows, scores = np.full(shape, -1, np.int32), np.zeros(shape)
        for line, own in enumerate(map(slice, *seen[:2])):
            items = np.setdiff1d(seen[2][own], self.excluded, assume_unique=True)
            if self.candidates is not None:
                items = np.intersect1d(items, self.candidates, assume_unique=True)
            found = pair_scores(state, asked.take(np.full(len(items), line)), items)
            best = np.argsort(-found, kind="stable")[: self.n]
            rows[line, : len(best)], scores[line, : len(best)] = items[best], found[best]
        return Lists(rows, state.scorer.clipped(scores), asked.sources)

    def occasion(self, count: int) -> Occasion:
        times = None if self.time is None else np.full(count, self.time)
        return Occasion(times, self.rules.exclude_seen, self.recent)

    def _in_tiles(self, ids: np.ndarray, rows: np.ndarray, workers: Workers) -> Lists:
        if self._card is not None:  # it does its own tiling
            return self.for_users(ids, rows)
        size = min(_TILE_USERS, -(-len(ids) // workers.count))
        tiles = [slice(*span) for span in spans(len(ids), size)]
        parts = workers.map(lambda tile: self.for_users(ids[tile], rows[tile]), tiles)
        return Lists(*map(np.concatenate, zip(*parts, strict=True)))

    def _named(self, rows: np.ndarray, scores: np.ndarray, source: str) -> Recommendations:
        length = np.count_nonzero(rows >= 0)
        items = self.state.items.take(rows[:length]).tolist()
        labels = self.state.item_table.labels_of(items)
        return Recommendations(items, scores[:length].tolist(), labels, source)


def _resolve_users(state: ModelState, users: Any) -> tuple[np.ndarray, np.ndarray]:
    """Ids as they are handed back, and their rows."""
    if users is None:
        ids = state.users.values
        return ids, state.users.rows(ids)
    users = id_list(users, "users")
    rows = state.users.rows(users)
    unknown = np.flatnonzero(rows < 0)
    if not len(unknown):
        return state.users.take(rows), rows
    ids = np.empty(len(rows), object)
    ids[rows >= 0] = state.users.take(rows[rows >= 0])
    kinds = set(map(type, ids[rows >= 0]))
    ids[unknown] = [_spelled_like(kinds, users[place]) for place in unknown]
    return id_array(ids.tolist()), rows


def _spelled_like(kinds: set[type], user: object) -> Key:
    """An unknown id takes the type of the known ones: Arrow and Polars refuse a mixed column."""
    if kinds == {int}:
        return key_of(user)
    return str(key_of(user)) if kinds == {str} else as_given(user)


def _as_columns(state: ModelState, ids: np.ndarray, lists: Lists) -> dict[str, np.ndarray]:
    filled = lists.rows >= 0
    lengths, rows = filled.sum(axis=1), lists.rows[filled]
    columns = {
        "user": np.repeat(ids, lengths),
        "rank": np.broadcast_to(np.arange(1, filled.shape[1] + 1), filled.shape)[filled],
        "item": state.items.take(rows),
        "score": lists.scores[filled],
        "source": np.repeat(SOURCES[lists.sources], lengths),
    }
    if state.item_table.labels:
        distinct, places = np.unique(rows, return_inverse=True)
        labels = state.item_table.labels_of(state.items.take(distinct))
        columns["label"] = np.array(labels, object)[places]
    return columns
