"""A list's rules: which items it may hold, and in what order.

Python, the flags and the routes all make one `Rules`, which is checked once and handed down whole.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, cast

import numpy as np

from penchant.data.ids import id_list
from penchant.errors import SettingsError
from penchant.limits import MAX_BOOST, MAX_BOOSTS, MAX_CAPS, MAX_IDS, MAX_PINS
from penchant.model.allowed import Allowed
from penchant.model.arguments import list_length, switch
from penchant.model.conditions import Condition, ConditionParser, shown
from penchant.model.recipe import Spec
from penchant.model.state import ModelState

_MIN_USERS = Spec(int, "The fewest users that a listed item has.", 0, MAX_IDS)
_FACTOR = Spec(float, "What a matching item's rank is divided by.", 1 / MAX_BOOST, MAX_BOOST)


class Boost(NamedTuple):
    condition: Condition
    factor: float


class Rules:
    """The arguments are those of the read calls. Attributes are checked against a model later."""

    def __init__(
        self,
        exclude_seen: bool = True,
        *,
        only_seen: bool = False,
        exclude: Any = None,
        candidates: Any = None,
        where: Any = None,
        min_users: Any = None,
        boost: Any = None,
        max_per: Any = None,
        pin: Any = None,
    ) -> None:
        self.only_seen = switch(only_seen, "only_seen")
        self.exclude_seen = switch(exclude_seen, "exclude_seen") and not self.only_seen
        self.exclude = () if exclude is None else id_list(exclude, "exclude")
        self.candidates = None if candidates is None else id_list(candidates, "candidates")
        parser = ConditionParser()
        self.where = None if where is None else parser.parse(where, "where")
        self.min_users = 0 if min_users is None else _MIN_USERS.checked("min_users", min_users)
        self.boosts = [] if boost is None else _boosts(boost, parser)
        self.caps = {} if max_per is None else _caps(max_per)
        self.pins = () if pin is None else _pins(pin)

    @property
    def rearranges(self) -> bool:
        """Whether the list can be other than the start of the filtered ranking."""
        return bool(self.boosts or self.caps or len(self.pins))

    def allowed(self, state: ModelState) -> Allowed:
        """The items that pass the filters that are the same for every user."""
        table = state.item_table
        allowed = Allowed() if self.where is None else state.matching(self.where)
        allowed = allowed._replace(excluded=table.hidden_rows)
        if len(self.exclude):
            allowed = allowed.without(table.rows_of(self.exclude))
        if self.candidates is not None:
            allowed = allowed.only(table.rows_of(self.candidates))
        if self.min_users:
            allowed = allowed.where(np.asarray(state.user_counts >= self.min_users))
        return allowed


def _boosts(given: Any, parser: ConditionParser) -> list[Boost]:
    if isinstance(given, list | tuple) and len(given) > MAX_BOOSTS:
        raise SettingsError(f"boost takes at most {MAX_BOOSTS} pairs. Join those of one factor.")
    if not isinstance(given, list | tuple) or not all(
        isinstance(each, list | tuple) and len(each) == 2 for each in given
    ):
        raise SettingsError(
            'boost takes a list of pairs, each a condition and a factor, as in [[{"brand": "own"}, '
            f"3]]; got {shown(given)}."
        )
    return [
        Boost(parser.parse(where, "boost"), cast(float, _FACTOR.checked("A boost", factor)))
        for where, factor in given
    ]


def _caps(given: Any) -> dict[str, int]:
    if not isinstance(given, Mapping):
        raise SettingsError(
            f'max_per takes attributes with their places, as in {{"brand": 2}}; got {shown(given)}.'
        )
    if len(given) > MAX_CAPS:
        raise SettingsError(f"max_per takes at most {MAX_CAPS} attributes. Give fewer.")
    return {name: list_length(most, f"max_per for {shown(name)}") for name, most in given.items()}


def _pins(given: Any) -> Any:
    if isinstance(given, set | frozenset) and len(given) > 1:
        raise SettingsError("pin is a set, which has no order. Give a list.")
    if len(pins := id_list(given, "pin")) > MAX_PINS:
        raise SettingsError(f"pin takes at most {MAX_PINS:,} items. Give fewer.")
    return pins


USUAL_RULES = Rules()
