"""What counts as a hit."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

from penchant.errors import SettingsError
from penchant.model.arguments import list_length


@dataclass(frozen=True)
class Criteria:
    """A hit is a relevant held-out item among the first `k` of its user's list."""

    k: int = 10
    exclude_seen: bool = True
    relevant: float | None = None  # the least value that is; None means any above 0
    # If set, each event that follows its user's last this closely is ranked, within its visit.
    visit_minutes: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "k", list_length(self.k, "k"))
        least: object = 0 if self.relevant is None else self.relevant
        if isinstance(least, bool) or not (isinstance(least, Real) and math.isfinite(least)):
            raise SettingsError(
                f"relevant must be the least value that counts, such as 4; got {least!r:.80}."
            )

    def is_relevant(self, values: Any) -> Any:
        return values > 0 if self.relevant is None else values >= self.relevant
