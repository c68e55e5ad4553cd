"""What a model's read calls return."""

from dataclasses import dataclass, field

from penchant.data.ids import Key


@dataclass(frozen=True)
class Recommendations:
    """A ranked list, best first. `labels` holds None for an item without one.

    `source` says what the list rests on: "model", "history", "attributes", "popular" or
    "trending".
    """

    items: list[Key]
    scores: list[float]
    labels: list[str | None]
    source: str

    @property
    def ids(self) -> list[Key]:
        """`items` by another name, for lists of users."""
        return self.items

    def __len__(self) -> int:
        return len(self.items)


@dataclass(frozen=True)
class Explanation:
    """An unclipped score, split into amounts that add up to it.

    `items` pairs each past item with its amount, largest first. `terms` holds the rest:
    "biases", "history", "attributes", "time", "popularity" and "trending" where they apply, and
    always "remainder". `groups` splits the same score another way: for a `Blend`, into "popular",
    "trending", "taste", "recent", "together" and "repeat"; for other models, into "taste" and
    their other terms.
    """

    score: float
    items: list[tuple[Key, float]]
    terms: dict[str, float]
    groups: dict[str, float] = field(default_factory=dict)
