"""Online learning of ratings: solve the touched rows, with every other term held."""

from abc import abstractmethod
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from penchant.data.ids import key_of
from penchant.kernels.arrays import aligned_copy
from penchant.kernels.direct import direct
from penchant.kernels.ledger import Events, record_event
from penchant.model.scorer import Attributes, Scorer
from penchant.model.state import ModelState
from penchant.online.content import LiveContent
from penchant.online.learner import Learner, LiveParts, empty_gathered

# A user's row is solved outright, which costs far more for each pair than a sweep does. So it
# waits for its turn from this size on, and not only from `ledger.LARGE_USER`.
LARGE_RATER = 1_000


class RowLearner(Learner):
    """For a dataclass scorer with `features` and `feature_rows`."""

    scorer: Any
    user_tables: tuple[str, ...]  # the scorer's fields that have a row for each user, or are None
    item_tables: tuple[str, ...]

    def __init__(self, start: ModelState, rows: LiveParts) -> None:
        self.scorer, self._rows = replace(start.scorer), rows  # type: ignore[type-var]
        self._columns = [
            (table, name)
            for table, names in ((rows.users, self.user_tables), (rows.items, self.item_tables))
            for name in names
            if getattr(self.scorer, name) is not None
        ]
        for table, name in self._columns:
            table.add(**{name: getattr(self.scorer, name)})
        self._content = LiveContent(self.scorer.content, rows) if self.scorer.content else None
        self._gathered, self._record_event = empty_gathered(0), direct(record_event)
        self._holders = Counter(cell for each in rows.attributes.values() for cell in each.items())
        self._some_unheld = True  # as far as is known

    def follow_tables(self, first_user: int, first_item: int) -> None:
        scorer = self.scorer
        for table, name in self._columns:
            setattr(scorer, name, table[name])
        if self._content:
            scorer.content = self._content.follow_tables(first_item)
        if scorer.features is not None:  # the separate log may have trained a new item's `x_j`
            new = self._rows.item_ids.values[first_item:]
            scorer.feature_rows[first_item:] = scorer.features.items.rows(new) + 1

    def reserve(self, longest: int) -> None:
        if longest > len(self._gathered.columns):
            self._gathered = empty_gathered(2 * longest)

    def learn(self, events: Events, boost: float) -> None:
        history = self._rows.history
        for index, user in enumerate(events.users.tolist()):
            if self._record_event(history.ledger, history.rule, boost, events, index):
                self._wake(user, item := events.items.item(index))
                if history.user_is_due(user, LARGE_RATER):
                    self._refresh_user(user)
                if history.item_is_due(item):
                    self._refresh_item(item)

    def follow_attributes(self, row: int, old: Attributes, new: Attributes) -> None:
        self._holders.update(new.items())
        for cell in old.items():
            self._holders[cell] -= 1
            if not self._holders[cell]:
                del self._holders[cell]
                self._some_unheld = True
        if self.scorer.recipe.attributes and row >= 0 and self.scorer.warm_users[row]:
            self.reserve(self._rows.history.size(row))
            self._refresh_user(row)

    def drop_unheld_values(self) -> None:
        """Erase the values that no user has. Each keeps its place, under an unused bin number."""
        features = self.scorer.features
        if features is not None and self._some_unheld:
            values = [
                value if isinstance(value[1], int) or value in self._holders else ("", -1 - place)
                for place, value in enumerate(features.vocabulary.values)
            ]
            vocabulary = replace(features.vocabulary, values=values)
            self.scorer.features = replace(features, vocabulary=vocabulary)
        self._some_unheld = False

    def refresh_items(self, rows: np.ndarray) -> None:
        for row in rows.tolist():
            if self._rows.history.item_is_due(row):
                self._refresh_item(row)

    def frozen(self) -> tuple[Scorer, dict[str, np.ndarray]]:
        copies = {name: aligned_copy(table[name]) for table, name in self._columns}
        return replace(self.scorer, **copies, content=self._content and self._content.frozen()), {}

    def _attributes_of(self, row: int) -> Attributes:
        return self._rows.attributes.get(key_of(self._rows.user_ids.values[row]), {})

    def _wake(self, user: int, item: int) -> None:
        """Prepare the two rows of an event for their refresh."""

    @abstractmethod
    def _refresh_user(self, row: int) -> None:
        """Solve the user's row. One that would come out of range stays as it was."""

    @abstractmethod
    def _refresh_item(self, row: int) -> None:
        """The same for an item."""
