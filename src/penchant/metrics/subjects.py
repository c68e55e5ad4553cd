"""What the metrics need from the thing that they score, be it a model or a baseline."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from penchant.data.ids import IdIndex
from penchant.data.meanings import Meanings
from penchant.data.pairs import NO_PAIRS, History, Pairs
from penchant.model.listing import Lister
from penchant.model.questions import ask, ask_visitor, predictions, score_table
from penchant.model.ranking import NO_ROWS
from penchant.model.recipe import predicts_ratings
from penchant.model.rules import Rules
from penchant.model.scorer import Asker, Occasion
from penchant.model.state import ModelState
from penchant.model.visitors import with_events


class Subject(ABC):
    """Users are given by id, since they may be unknown; items are given by row.

    Another system's lists have no scores, and are asked for none.
    """

    users: IdIndex
    items: IdIndex
    history: History
    meanings: Meanings
    warm_users: np.ndarray  # bool [user]
    audience: np.ndarray  # float32 [item]: users who endorse the item
    hidden_rows: np.ndarray = NO_ROWS
    predicts_ratings: bool = False

    @abstractmethod
    def lists(
        self, users: np.ndarray, n: int, exclude_seen: bool, threads: int | None
    ) -> Iterator[np.ndarray]:
        """Item rows as [user, place], for some users at a time. Row -1 fills a short list."""

    def scores(self, users: np.ndarray, items: np.ndarray, exclude_seen: bool = True) -> np.ndarray:
        """A new C-ordered float32 [user, item] table that orders items as `lists` does."""
        raise NotImplementedError

    def visit_scores(
        self, user: np.ndarray, since: Pairs, now: int | None, exclude_seen: bool
    ) -> np.ndarray:
        """New float32 scores of all items, for one user who is in the middle of a visit.

        `since` holds the user's events that were not trained on, oldest first and none of weight
        0. `now` is the time of the event that is to be ranked.
        """
        raise NotImplementedError

    def ratings(self, users: np.ndarray, items: np.ndarray, times: np.ndarray | None) -> np.ndarray:
        """A prediction for each pair of ids. Asked only of a subject that predicts ratings."""
        raise NotImplementedError

    def warm(self, user_rows: np.ndarray) -> np.ndarray:
        return (user_rows >= 0) & self.warm_users[user_rows]

    def warm_items(self) -> np.ndarray:
        """Whether anything is known of each item. A cold one is a miss, even if it is listed."""
        return self.audience > 0


class ModelSubject(Subject):
    def __init__(self, state: ModelState) -> None:
        self.state = state
        self.users, self.items, self.history = state.users, state.items, state.history
        self.warm_users, self.audience = state.scorer.warm_users, state.item_table.audience[:, 0]
        self.hidden_rows, self.meanings = state.item_table.hidden_rows, state.meanings
        self.predicts_ratings = predicts_ratings(state.scorer.recipe)

    def warm_items(self) -> np.ndarray:
        return self.state.warm_items()

    def lists(
        self, users: np.ndarray, n: int, exclude_seen: bool, threads: int | None
    ) -> Iterator[np.ndarray]:
        lister = Lister(self.state, n, Rules(exclude_seen))
        return (lists.rows for _, lists in lister.in_chunks(users, threads))

    def scores(self, users: np.ndarray, items: np.ndarray, exclude_seen: bool = True) -> np.ndarray:
        asked = ask(self.state, users, self.users.rows(users), Occasion(None, exclude_seen))
        return score_table(self.state, asked, items)

    def visit_scores(
        self, user: np.ndarray, since: Pairs, now: int | None, exclude_seen: bool
    ) -> np.ndarray:
        """As `recommend_from_history` scores, given the user's earlier events, oldest first."""
        row = self.users.row(user[0])
        past = self.state.scorer.events_of(row) or self.history.of(row)
        past = past if past.weights is None else past[past.weights > 0]
        rows, values = np.append(past.items, since.items), np.append(past.values, since.values)
        if past.times is not None and since.times is not None:
            times = np.append(past.times, since.times)
            order = times.argsort(kind="stable")[: np.count_nonzero(times <= now)]
            rows, values = rows[order], values[order]
        events = Pairs(rows, values, np.ones(len(rows)))
        visitor = Asker(-1, with_events(self.state, NO_PAIRS, events), {}, events)
        asked = ask_visitor(self.state, visitor, Occasion(None, exclude_seen))
        return score_table(self.state, asked, slice(None))[0]

    def ratings(self, users: np.ndarray, items: np.ndarray, times: np.ndarray | None) -> np.ndarray:
        return predictions(self.state, users, items, Occasion(times))
