"""What events mean. The data, the training set and the model all carry the same value."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from penchant.errors import SettingsError
from penchant.tables.cells import text_of

NO_TYPE = -1


@dataclass(frozen=True)
class Meanings:
    """The arguments of `read` with these names. A type's code is its place in `event_values`."""

    event_values: dict[str, float] = field(default_factory=dict)
    seen_events: tuple[str, ...] | None = None  # None if every type marks its item as seen
    like_above: float | None = None

    def rules(self) -> dict[str, Any]:
        """`seen_events` and `like_above` by name, where they are set."""
        both = {"seen_events": self.seen_events, "like_above": self.like_above}
        return {name: rule for name, rule in both.items() if rule is not None}

    def type_codes(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.event_values)}

    def code_array(self, codes: Iterable[int]) -> np.ndarray:
        return np.array(list(codes), np.min_scalar_type(-len(self.event_values) - 1))

    def values_of(self, codes: np.ndarray) -> np.ndarray:
        """The value of each event, given its type's code. One with no type counts 1."""
        return np.array([*self.event_values.values(), 1.0])[codes]

    def leaves_unseen(self, kind: str | None) -> bool:
        """Whether an event of this type, or of none, lets its item stay in the user's lists."""
        return kind is not None and self.seen_events is not None and kind not in self.seen_events

    def unseen(self, codes: np.ndarray | None) -> np.ndarray | None:
        """`leaves_unseen` for each of these codes, or None where that would all be false."""
        if codes is None or self.seen_events is None:
            return None
        return np.array([*map(self.leaves_unseen, self.event_values), False])[codes]

    def likes(self, values: np.ndarray) -> np.ndarray:
        """With `like_above`, each rating as 1 or -1. Otherwise the values as they are."""
        if self.like_above is None:
            return values
        return np.where(values > np.float64(self.like_above), 1, -1).astype(values.dtype)


def checked_meanings(event_values: dict[str, float], seen_events: Any, like_above: Any) -> Meanings:
    """`event_values` has been checked already."""
    if like_above is not None:
        is_number = isinstance(like_above, Real) and not isinstance(like_above, bool)
        if not (is_number and abs(like_above) < 1e300):
            raise SettingsError(
                f"like_above (--like-above) must be a rating, such as 3.5; got {like_above!r:.80}."
            )
        if event_values:
            raise SettingsError(
                "like_above (--like-above) is for a column of ratings. With event types, give a "
                "dislike a negative number in event_values."
            )
        like_above = float(like_above)
    if seen_events is not None:
        seen_events = _checked_types(seen_events, event_values)
    return Meanings(event_values, seen_events, like_above)


def _checked_types(given: Any, event_values: Mapping[str, float]) -> tuple[str, ...]:
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise SettingsError(f'seen_events must be a list, as in ["buy"]; got {given!r:.80}.')
    if not event_values:
        raise SettingsError(
            "seen_events (--seen-events) picks among event types. Give those with event= and "
            "event_values= (--event and --event-values)."
        )
    names = sorted(set(map(text_of, given)))
    if unknown := [name for name in names if name not in event_values]:
        raise SettingsError(
            f"seen_events (--seen-events) names {unknown[0]!r:.80}, which has no value. "
            f"Use some of {', '.join(map(repr, event_values)):.200}."
        )
    return tuple(names)
