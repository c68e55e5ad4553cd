"""Online learning for `ExplicitSGD`: solve the touched rows, with every other term held."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from penchant.data.ids import key_of
from penchant.families.sgd.recipe import start_deviation
from penchant.families.sgd.scorer import ITEM_TABLES, USER_TABLES, SgdScorer
from penchant.kernels.arrays import aligned_copy
from penchant.kernels.incremental import LARGEST
from penchant.kernels.ledger import Events, record_event
from penchant.kernels.problems import ITEMS
from penchant.kernels.starting import start_rows
from penchant.model.scorer import Attributes
from penchant.model.state import ModelState
from penchant.online.learner import Learner, LiveParts, empty_gathered
from penchant.parallel import single_threaded_blas

# A user's row is solved outright, which costs far more for each pair than a sweep does. So it
# waits for its turn from this size on, and not only from `ledger.LARGE_USER`.
LARGE_RATER = 1_000


class SgdLearner(Learner):
    scorer: SgdScorer
    events_per_turn = 4

    def __init__(self, start: ModelState, rows: LiveParts) -> None:
        assert isinstance(start.scorer, SgdScorer)
        self.scorer, self._rows = replace(start.scorer), rows
        self._columns = [
            (table, name)
            for table, names in ((rows.users, USER_TABLES), (rows.items, ITEM_TABLES))
            for name in names
            if getattr(self.scorer, name) is not None
        ]
        for table, name in self._columns:
            table.add(**{name: getattr(self.scorer, name)})
        self._gathered = empty_gathered(0)
        self._holders = Counter(cell for each in rows.attributes.values() for cell in each.items())
        self._some_unheld = True  # as far as is known

    def follow_tables(self, first_user: int, first_item: int) -> None:
        scorer = self.scorer
        for table, name in self._columns:
            setattr(scorer, name, table[name])
        if scorer.features is not None:  # the separate log may have trained a new item's `x_j`
            new = self._rows.item_ids.values[first_item:]
            scorer.feature_rows[first_item:] = scorer.features.items.rows(new) + 1

    def reserve(self, longest: int) -> None:
        if longest > len(self._gathered.columns):
            self._gathered = empty_gathered(2 * longest)

    def learn(self, events: Events, boost: float) -> None:
        history = self._rows.history
        with single_threaded_blas():  # once, and not for each solve
            for index in range(len(events.users)):
                if record_event(history.ledger, history.rule, boost, events, index):
                    user, item = int(events.users[index]), int(events.items[index])
                    self._wake(user, item)
                    if history.user_is_due(user, LARGE_RATER):
                        self._refresh_user(user)
                    self.refresh_items(events.items[index : index + 1])

    def follow_attributes(self, row: int, old: Attributes, new: Attributes) -> None:
        self._holders.update(new.items())
        for cell in old.items():
            self._holders[cell] -= 1
            if not self._holders[cell]:
                del self._holders[cell]
                self._some_unheld = True
        if self.scorer.recipe.attributes and row >= 0 and self.scorer.warm_users[row]:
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
        scorer, history = self.scorer, self._rows.history
        for row in rows.tolist():
            if history.item_is_due(row):
                raters = history.raters(row, self._gathered)
                _soundly([scorer.item_vectors[row]], scorer.refresh_item, row, raters)

    def frozen(self) -> tuple[SgdScorer, dict[str, np.ndarray]]:
        copies = {name: aligned_copy(table[name]) for table, name in self._columns}
        return replace(self.scorer, **copies), {}  # type: ignore[arg-type]

    def _refresh_user(self, row: int) -> None:
        scorer, rows = self.scorer, self._rows
        attributes = rows.attributes.get(key_of(rows.user_ids.values[row]), {})
        changed = [scorer.user_vectors[row], scorer.user_biases[row : row + 1]]
        _soundly(changed, scorer.refresh_user, row, rows.history.of(row), attributes)

    def _wake(self, user: int, item: int) -> None:
        """Give the item its starting values if both rows are zero, as neither could move."""
        scorer, recipe = self.scorer, self.scorer.recipe
        vectors = scorer.item_vectors[item : item + 1]
        if not vectors[:, : recipe.factors].any() and not scorer.user_vectors[user].any():
            hashes = self._rows.items["hashes"][item : item + 1]
            start_rows(vectors, recipe.factors, start_deviation(recipe), recipe.seed, ITEMS, hashes)


def _soundly(changed: list[np.ndarray], refresh: Callable[..., None], *arguments: object) -> None:
    """Put the arrays back as they were if the refresh leaves them out of range."""
    before = [each.copy() for each in changed]
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
        refresh(*arguments)
    if not all(np.abs(each).max() <= LARGEST for each in changed):
        for each, old in zip(changed, before, strict=True):
            each[:] = old
