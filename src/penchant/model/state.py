"""Everything that a model holds. The read calls work on this, frozen or online."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from penchant.data.ids import IdIndex, Key
from penchant.data.meanings import Meanings
from penchant.data.missing_weights import MissingWeights
from penchant.data.pairs import History, key_counts
from penchant.model.allowed import Allowed
from penchant.model.conditions import Condition
from penchant.model.items import ItemTable
from penchant.model.matching import Matcher
from penchant.model.ranking import PanelRanker
from penchant.model.recent_likes import RecentLikes
from penchant.model.recipe import predicts_ratings
from penchant.model.scorer import Attributes, Scorer
from penchant.model.weighting import observed


@dataclass(eq=False)
class ModelState:
    users: IdIndex
    item_table: ItemTable
    history: History
    scorer: Scorer
    losses: tuple[float, ...] = ()
    trained_until: int | None = None  # microseconds
    attributes: dict[Key, Attributes] = field(default_factory=dict)  # of users, with a row or not
    meanings: Meanings = field(default_factory=Meanings)
    # Flat arrays that online learning needs to carry on from here. The file keeps them as they are.
    carried: dict[str, np.ndarray] = field(default_factory=dict)
    recent_likes: RecentLikes | None = None  # made by the first `trending`, and kept up to date
    missing_weights: MissingWeights | None = None  # as given, for rows to come and for refits
    matcher: Matcher | None = None  # made by the first rule that has a condition

    @property
    def items(self) -> IdIndex:
        return self.item_table.ids

    @cached_property
    def ranker(self) -> PanelRanker:
        scorer = self.scorer
        return PanelRanker(scorer.item_vectors, scorer.columns, plain=scorer.plain_columns)

    @cached_property
    def popular_ranker(self) -> PanelRanker:
        return PanelRanker(self.item_table.audience, 1)

    def warm(self, rows: np.ndarray) -> np.ndarray:
        """Whether anything was learned about each of these users. Row -1 is an unknown one."""
        known = rows >= 0
        known[known] = self.scorer.warm_users[rows[known]]
        return known

    def warm_items(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Whether each item's vector means something: a user endorses it, or it is described."""
        warm, content = self.item_table.audience[rows, 0] > 0, self.scorer.content
        return warm | content.described(rows) if content else warm

    @cached_property
    def user_counts(self) -> np.ndarray:
        """For each item, the users whose pair with it is observed."""
        pairs = self.history.pairs
        return key_counts(pairs.items[observed(pairs, self.scorer.recipe)], len(self.items))

    def matching(self, condition: Condition) -> Allowed:
        """The items whose attributes meet a condition."""
        if self.matcher is None or self.matcher.items != len(self.items):
            self.matcher = Matcher(len(self.items))
        return self.matcher.matching(condition, self.item_table.catalogue)

    @cached_property
    def new_event_weight(self) -> float:
        """How many times more a new event weighs, unless the model has been online with another."""
        return 1.0 if predicts_ratings(self.scorer.recipe) else 4.0

    def counts(self) -> dict[str, int]:
        return {
            "users": len(self.users),
            "items": len(self.items),
            "pairs": len(self.history),
            "labels": len(self.item_table.labels),
            "hidden": len(self.item_table.hidden),
        }

    @property
    def user_share(self) -> np.float32:
        """An item's popularity score is its audience times this."""
        return np.float32(1 / max(len(self.users), 1))
