"""A list's rules: which items it may hold. Python, the flags and the routes all make one."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from penchant.data.ids import id_list
from penchant.model.arguments import switch
from penchant.model.items import ItemTable


@dataclass(frozen=True, eq=False)
class Rules:
    """The fields are the read calls' arguments of the same names."""

    exclude_seen: bool = True
    exclude: Any = None
    candidates: Any = None
    only_seen: bool = False

    def __post_init__(self) -> None:
        switch(self.exclude_seen, "exclude_seen")
        if switch(self.only_seen, "only_seen"):
            object.__setattr__(self, "exclude_seen", False)

    def rows_in(self, items: ItemTable) -> tuple[np.ndarray, np.ndarray | None]:
        """The sorted rows that are ruled out, and those that may be listed or None for all."""
        excluded = items.hidden_rows
        if self.exclude is not None:
            excluded = np.union1d(excluded, items.rows_of(id_list(self.exclude, "exclude")))
        if self.candidates is None:
            return excluded, None
        return excluded, items.rows_of(id_list(self.candidates, "candidates"))


USUAL_RULES = Rules()
