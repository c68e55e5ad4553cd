"""Lists of items, for a user, for a visitor or for many users."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from penchant.data.ids import Key, as_given, id_array, id_list, key_of
from penchant.data.pairs import NO_PAIRS
from penchant.errors import SettingsError, UnknownIdError
from penchant.gpu import USE_CPU, find_card, wants_gpu
from penchant.model.allowed import Allowed
from penchant.model.arguments import falls_back, known_row, list_length, one_time, paired_ids
from penchant.model.arranging import Arranger, Ranked
from penchant.model.questions import SOURCES, Asked, ask, ask_visitor, pair_scores, refuse_cold
from penchant.model.ranking import PanelRanker, Ranker, Seen, nothing_seen
from penchant.model.results import Recommendations
from penchant.model.rules import USUAL_RULES, Rules
from penchant.model.scorer import Asker, Occasion, Queries
from penchant.model.state import ModelState
from penchant.model.visitors import recent_rows, visitor_attributes, visitor_events, with_events
from penchant.parallel import Workers, spans

_CHUNK_ENTRIES = 2**18  # list entries worked out before any is handed on
_TILE_USERS = 256  # users who share each panel while it is in the cache
_MANY_USERS = 1024  # for whom a copy of just the allowed items' vectors pays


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
        self.recent = recent_rows(state, recent, self.falls_back)
        allowed = rules.allowed(state).without(self.recent)
        self._arranger = Arranger(state, rules, allowed, list_length(n))
        self.n = self._arranger.n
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

    def top(self, asked: Asked, seen: Seen) -> Lists:
        """Each query's list, by the rules. Those who are cold get the popular items."""
        count = len(asked.sources)
        if not (self.rules.exclude_seen or self.rules.only_seen):
            seen = nothing_seen(count)
        return Lists(
            *self._arranger.lists(partial(self._ranking, asked, seen), count), asked.sources
        )

    def named(self, lists: Lists) -> list[Recommendations]:
        """The lists with ids and labels in the place of rows."""
        sources = SOURCES[lists.sources].tolist()
        return self.state.item_table.all_named(lists.rows, lists.scores, sources)

    def in_chunks(self, users: Any, threads: int | None = None) -> Iterator[tuple[Any, Lists]]:
        """(ids, their lists) for a few thousand users at a time. None means everyone."""
        state = self.state
        ids, rows = _resolve_users(state, users)
        if not self.falls_back:  # refuse before anything has been handed on
            for place in np.flatnonzero(~state.warm(rows)):
                one = slice(place, place + 1)
                refuse_cold(ask(state, ids[one], rows[one], self.occasion(1)), ids[one])
        if len(ids) >= _MANY_USERS:
            self._arranger.allowed = self._arranger.allowed.as_rows()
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

    def _ranking(
        self, asked: Asked, seen: Seen, lines: np.ndarray | slice, depth: int, allowed: Allowed
    ) -> Ranked:
        """The `arranging.Ranking` of these queries."""
        if not isinstance(lines, slice):
            asked, seen = asked.take(lines), (seen[0][lines], seen[1][lines], seen[2])
        if self.rules.only_seen:
            return self._own_items(asked, seen, depth, allowed)
        scorer, by_share, count = self.state.scorer, asked.by_share, len(asked.sources)
        is_usual, (starts, stops, items) = allowed is self._arranger.allowed, seen

        def by_queries(queries: Queries, seen: Seen) -> Ranked:
            ranker = self._ranker if is_usual else self._ranker_of(allowed)
            rows, products = scorer.top(ranker, queries, depth, seen, allowed.excluded)
            return rows, scorer.clipped(queries.offsets[:, None] + products)

        if not by_share.any():
            return by_queries(asked.queries, seen)
        rows, scores = np.empty((count, depth), np.int32), np.empty((count, depth))
        shares = np.full((np.count_nonzero(by_share), 1), self.state.user_share)
        seen = starts[by_share], stops[by_share], items
        ranker = self._popular_ranker if is_usual else self._popular_ranker_of(allowed)
        rows[by_share], scores[by_share] = ranker.top(shares, depth, seen, allowed.excluded)
        if (rest := ~by_share).any():
            seen = starts[rest], stops[rest], items
            rows[rest], scores[rest] = by_queries(asked.queries.take(rest), seen)
        return rows, scores

    @cached_property
    def _ranker(self) -> Ranker:
        scorer, allowed = self.state.scorer, self._arranger.allowed
        if self._card is not None:
            from penchant.gpu.ranking import GpuRanker

            return GpuRanker(
                self._card, scorer.item_vectors, scorer.columns, allowed.as_rows().rows
            )
        return self._ranker_of(allowed)

    @cached_property
    def _popular_ranker(self) -> Ranker:
        return self._popular_ranker_of(self._arranger.allowed)

    def _ranker_of(self, allowed: Allowed) -> Ranker:
        own = self.state.scorer
        if allowed.rows is not None:
            return PanelRanker(own.item_vectors, own.columns, allowed.rows, own.plain_columns)
        return allowed.masking(self.state.ranker)

    def _popular_ranker_of(self, allowed: Allowed) -> Ranker:
        if allowed.rows is not None:
            return PanelRanker(self.state.item_table.audience, 1, allowed.rows)
        return allowed.masking(self.state.popular_ranker)

    def _own_items(self, asked: Asked, seen: Seen, depth: int, allowed: Allowed) -> Ranked:
        """Each user's seen items that are allowed, best first."""
        state, shape = self.state, (len(asked.sources), depth)
        rows, scores = np.full(shape, -1, np.int32), np.zeros(shape)
        for line, own in enumerate(map(slice, *seen[:2])):
            items = seen[2][own][allowed.admits(seen[2][own])]
            found = pair_scores(state, asked.take(np.full(len(items), line)), items)
            best = np.argsort(-found, kind="stable")[:depth]
            rows[line, : len(best)], scores[line, : len(best)] = items[best], found[best]
        return rows, state.scorer.clipped(scores)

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
    sources = SOURCES[lists.sources]
    return state.item_table.list_columns("user", ids, lists.rows, lists.scores, sources)
